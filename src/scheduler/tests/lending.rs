//! Where unbooked work goes, and which nodes a booking takes in the end. The grace is 10 seconds.

use super::{
    reservations::{gpus, preempted, two_nodes},
    *,
};

fn nodes(count: usize) -> World {
    let names = ["n1", "n2", "n3", "n4"].map(|name| (name, "/r1", gpus(4)));
    World::new(&names[..count], json!({}))
}

/// A job of so many GPUs on that node.
fn run_on(world: &mut World, node: &str, count: u32) -> ApplicationId {
    let mut request = job(gpus(count), 1, 1);
    request["job"] = with(request["job"].take(), json!({"hosts": [node], "strict": true}));
    world.submit(request, json!({}))
}

#[test]
fn a_job_and_a_slot_share_two_nodes_in_either_order() {
    for is_booked_first in [false, true] {
        let mut world = two_nodes();
        let early = is_booked_first.then(|| world.book(100, 50, gpus(4), 1));
        let borrower = world.submit(job(gpus(4), 1, 1), json!({}));
        let reservation = early.unwrap_or_else(|| world.book(100, 50, gpus(4), 1));
        let holder = world.submit(job(gpus(4), 1, 1), json!({"reservation": reservation}));
        world.skip_to(100);
        assert_eq!((world.held(borrower).len(), world.held(holder).len()), (1, 1));
        assert_eq!(preempted(&world), [0; 0]);
        let version = world.reservation(reservation).unwrap().version;
        assert_eq!(version, if is_booked_first { 1 } else { 2 });
    }
}

#[test]
fn later_bookings_make_way_also_within_the_freeze() {
    let mut world = two_nodes();
    let borrower = run_on(&mut world, "n1", 4);
    let first = world.book(100, 100, gpus(4), 1);
    let second = world.book(150, 100, gpus(4), 1);
    assert_eq!([world.seats_of(first), world.seats_of(second)], [["n1"], ["n2"]]);
    world.skip_to(120);
    assert_eq!([world.seats_of(first), world.seats_of(second)], [["n2"], ["n1"]]);
    world.complete(borrower);
    world.skip_to(200);
    assert_eq!(preempted(&world), [0; 0]);
}

#[test]
fn a_whole_gang_counts_and_frees_all_of_its_nodes() {
    // At second 100 the gang has run for 100 on two nodes, and the others for 70 and 60 on one.
    for (wanted, victims) in [(1, vec![4]), (2, vec![3, 4]), (3, vec![1, 2, 4])] {
        let mut world = nodes(4);
        world.submit(job(gpus(4), 2, 2), json!({}));
        for at in [30, 40] {
            world.skip_to(at);
            world.submit(job(gpus(4), 1, 1), json!({}));
        }
        world.book(100, 50, gpus(4), wanted);
        world.skip_to(95);
        let stopping = world.containers.values().filter(|one| one.ending.is_some());
        assert_eq!(stopping.map(|one| one.id.0).collect::<Vec<_>>(), victims);
    }
}

#[test]
fn work_that_would_outlast_its_slot_is_spared_too() {
    let mut world = two_nodes();
    let slots = [20, 50].map(|start| world.book(start, 30, gpus(4), 1));
    assert_eq!(world.seats_of(slots[0]), world.seats_of(slots[1]));
    let first = world.submit(job(gpus(4), 1, 1), json!({"reservation": slots[0]}));
    world.skip_to(60);
    assert_eq!((world.held(first).len(), world.seats_of(slots[1])), (1, vec!["n2".into()]));
}

#[test]
fn one_occurrence_of_a_series_takes_other_nodes_and_keeps_to_one_rack() {
    let mut world = World::new(
        &[
            ("n1", "/r1", gpus(4)),
            ("n2", "/r1", gpus(4)),
            ("n3", "/r2", gpus(4)),
            ("n4", "/r2", gpus(4)),
        ],
        json!({}),
    );
    run_on(&mut world, "n1", 4);
    let stage =
        json!({"resources": gpus(4), "containers": 2, "same_rack": true, "duration": "20s"});
    let series = world.book_series(json!({
        "earliest_start": second(100), "deadline": second(120), "stages": [stage],
        "recurrence": {"every": "1h", "count": 3},
    }));
    world.skip_to(100);
    let booked = world.reservation(series).unwrap();
    let first_nodes = booked.occurrences_in_order(crate::model::Interval::ALWAYS).map(|one| {
        one.allocation
            .iter()
            .map(|piece| piece.node.clone().unwrap().to_string())
            .collect::<Vec<_>>()
    });
    assert_eq!(first_nodes.collect::<Vec<_>>(), [["n3", "n4"], ["n1", "n2"], ["n1", "n2"]]);
    assert_eq!(preempted(&world), [0; 0]);
}

#[test]
fn unbooked_work_goes_where_it_lasts_longest_and_is_told_how_long() {
    let mut world = nodes(3);
    for (start, containers) in [(1000, 1), (2000, 2), (3000, 3)] {
        world.book(start, 500, gpus(4), containers);
    }
    let jobs = [0; 3].map(|_| {
        world.skip_to(world.now.millis() / 1000 + 100);
        world.submit(job(gpus(4), 1, 1), json!({}))
    });
    assert_eq!(jobs.map(|id| world.nodes_of(id)[0].to_owned()), ["n3", "n2", "n1"]);
    // The oldest is worth less than the other two, who are in the way by then.
    let safe_until = jobs.map(|id| world.scheduler.safe_until(id));
    assert_eq!(safe_until, [1990, 1990, 990].map(|at| Some(second(at))));
}

#[test]
fn a_job_that_is_the_cheaper_to_lose_is_not_called_safe() {
    let mut world = two_nodes();
    let large = run_on(&mut world, "n1", 4);
    world.skip_to(10);
    let small = run_on(&mut world, "n2", 1);
    assert_eq!(world.scheduler.safe_until(small), None);
    world.book(100, 50, gpus(4), 1);
    assert_eq!([large, small].map(|id| world.scheduler.safe_until(id)), [Some(second(90)); 2]);
    world.skip_to(100);
    assert_eq!(preempted(&world), [2]);
}

#[test]
fn a_small_job_leaves_whole_nodes_free() {
    let mut world = nodes(3);
    run_on(&mut world, "n3", 1);
    let small = world.submit(job(gpus(1), 2, 2), json!({}));
    assert_eq!(world.nodes_of(small), ["n3", "n3"]);
}

#[test]
fn a_job_that_has_lost_a_long_run_waits_for_room_that_lasts_as_long_unless_it_saved_its_work() {
    for (exit_code, restarts_at) in [(143, 1400), (0, 1100)] {
        let mut world = nodes(1);
        let borrower = world.submit(job(gpus(4), 1, 1), json!({}));
        world.book(1000, 100, gpus(4), 1);
        world.book(1300, 100, gpus(4), 1);
        let holders = [1, 2]
            .map(|id| world.submit(job(gpus(4), 1, 1), json!({"reservation": ReservationId(id)})));
        world.skip_to(995);
        world.exit(ContainerId(1), exit_code);
        for (holder, end) in holders.into_iter().zip([1100, 1400]) {
            world.skip_to(end - 1);
            world.now = second(end);
            world.complete(holder);
            assert_eq!(world.held(borrower).len(), usize::from(end >= restarts_at), "at {end}");
            if end < restarts_at {
                assert_eq!(world.why(borrower), "would_not_last");
            }
        }
    }
}

#[test]
fn a_booking_of_a_few_bytes_is_seated_like_any_other() {
    let memory = |amount: &str| json!({"memory": amount});
    let mut world =
        World::new(&[("n1", "/r1", memory("64Gi")), ("n2", "/r1", memory("64Gi"))], json!({}));
    world.submit(job(memory("64Gi"), 1, 1), json!({}));
    let reservation = world.book(100, 50, memory("8"), 1000);
    world.skip_to(100);
    assert_eq!((world.seats_of(reservation), preempted(&world)), (vec!["n2".into()], vec![]));
}
