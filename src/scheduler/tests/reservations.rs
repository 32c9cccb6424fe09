//! Delivery. The plan's grace period is 10 seconds.

use super::*;

pub fn gpus(count: u32) -> Value {
    json!({"gpu": count})
}

pub fn two_nodes() -> World {
    World::new(&[("n1", "/r1", gpus(4)), ("n2", "/r1", gpus(4))], json!({}))
}

pub fn preempted(world: &World) -> Vec<i64> {
    world
        .containers
        .values()
        .filter(|one| one.ending == Some(Ending::Preempted))
        .map(|one| one.id.0)
        .collect()
}

#[test]
fn borrowers_are_warned_one_grace_period_ahead_and_are_gone_at_the_start() {
    for restart_at in [None, Some(50), Some(95)] {
        let mut world = two_nodes();
        let borrower = world.submit(job(gpus(1), 8, 1), json!({}));
        let reservation = world.book(100, 50, gpus(4), 2);
        let holder = world.submit(job(gpus(4), 2, 2), json!({"reservation": reservation}));
        for at in [50, 89, 90, 95, 99] {
            world.until(at);
            if restart_at == Some(at) {
                world.restart();
            }
            assert_eq!(
                (world.held(borrower).len(), world.why(holder)),
                (if at < 90 { 8 } else { 0 }, json!("slot_not_open"))
            );
        }
        assert!(world.containers.values().all(|one| one.ends_at == Some(second(100))));
        world.until(100);
        assert_eq!((world.nodes_of(holder), world.pending(borrower)), (vec!["n1", "n2"], 8));
        world
            .held(holder)
            .iter()
            .map(|one| one.id)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|container| world.exit(container, 0));
        world.until(105);
        assert_eq!(world.held(borrower).len(), 8);
    }
}

#[test]
fn those_who_lose_the_least_leave_and_only_on_the_promised_node() {
    let mut world = two_nodes();
    for count in [1, 2, 1, 4] {
        world.submit(job(gpus(count), 1, 1), json!({}));
    }
    world.heartbeats();
    let reservation = world.try_book(20, 50, gpus(2), 1).unwrap();
    world.until(20);
    let expected = if reservation.allocation[0].node == "n1".parse().ok() { [2] } else { [4] };
    assert_eq!(preempted(&world), expected);
}

#[test]
fn unused_room_is_lent_and_taken_back_with_grace() {
    let mut world = two_nodes();
    let reservation = world.book(0, 100, gpus(4), 2);
    let borrower = world.submit(job(gpus(4), 2, 1), json!({}));
    world.until(4);
    assert_eq!(world.held(borrower).len(), 0);
    world.until(20);
    assert_eq!(world.held(borrower).len(), 2);
    let holder = world.submit(job(gpus(4), 1, 1), json!({"reservation": reservation}));
    world.until(29);
    assert_eq!(world.why(holder), "reclaiming");
    world.until(30);
    assert_eq!((world.held(holder).len(), preempted(&world).len()), (1, 1));
    let greedy = world.submit(job(gpus(4), 2, 2), json!({"reservation": reservation}));
    world.until(60);
    assert_eq!((world.why(greedy), preempted(&world).len()), (json!("reservation_full"), 1));
}

#[test]
fn room_is_kept_for_five_seconds_however_short_the_grace() {
    let mut world = two_nodes();
    world.set_plan(json!({"grace": "1s"}));
    world.book(0, 100, gpus(4), 2);
    let borrower = world.submit(job(gpus(4), 1, 1), json!({}));
    for (at, held) in [(4, 0), (5, 1)] {
        world.until(at);
        assert_eq!(world.held(borrower).len(), held, "at {at}");
    }
}

#[test]
fn back_to_back_the_first_keeps_its_whole_slot_and_the_second_starts_on_time() {
    let mut world = World::new(&[("n1", "/r1", gpus(8))], json!({}));
    let borrower = world.submit(job(gpus(4), 1, 1), json!({}));
    let slots = [20, 50].map(|start| world.book(start, 30, gpus(4), 1));
    let [first, second] = slots
        .map(|reservation| world.submit(job(gpus(4), 1, 1), json!({"reservation": reservation})));
    let phase = |world: &mut World| {
        world.scheduler.orders(&"n1".parse().unwrap(), 1).unwrap().containers[1].phase
    };
    world.until(39);
    assert_eq!(phase(&mut world), Phase::Run);
    world.until(49);
    assert_eq!(phase(&mut world), Phase::Notice);
    world.until(50);
    assert_eq!([borrower, first, second].map(|id| world.held(id).len()), [1, 0, 1]);
    assert_eq!(
        (preempted(&world), world.applications[&first].queue.as_str()),
        (vec![2], "root.default.default")
    );
}

#[test]
fn at_the_end_work_moves_or_stops_as_the_plan_says() {
    for (at_end, state) in [("move", ApplicationState::Running), ("stop", ApplicationState::Killed)]
    {
        let mut world = two_nodes();
        world.set_plan(json!({"grace": "10s", "at_end": at_end}));
        let slots = [world.book(0, 20, gpus(1), 1), world.book(500, 20, gpus(1), 1)];
        let apps = slots.map(|reservation| {
            world.submit(job(gpus(1), 1, 1), json!({"reservation": reservation}))
        });
        world.until(19);
        assert_eq!(
            apps.map(|id| world.state(id)),
            [ApplicationState::Running, ApplicationState::Waiting]
        );
        world.cancel(slots[1]);
        world.until(20);
        assert_eq!(apps.map(|id| world.state(id)), [state; 2]);
    }
}

#[test]
fn a_hundred_slots_at_one_instant_are_all_delivered_in_the_first_pass() {
    let mut world = World::new(&[("n1", "/r1", gpus(100))], json!({}));
    for _ in 0..100 {
        let reservation = world.book(20, 20, gpus(1), 1);
        world.submit(job(gpus(1), 1, 1), json!({"reservation": reservation}));
    }
    world.now = second(20);
    world.step();
    assert_eq!(world.containers.len(), 100);
}

#[test]
fn a_slot_whose_node_is_lost_goes_to_another_or_is_at_risk() {
    let mut world = two_nodes();
    let slots = [world.book(100, 20, gpus(4), 1), world.book(200, 20, gpus(4), 2)];
    let [small, large] = [(slots[0], 1), (slots[1], 2)].map(|(reservation, count)| {
        world.submit(job(gpus(4), count, count), json!({"reservation": reservation}))
    });
    world.silent.insert("n1".parse().unwrap());
    world.until(100);
    assert_eq!(world.nodes_of(small), ["n2"]);
    world.until(200);
    assert_eq!(world.why(large), "reservation_at_risk");
    world.exit(ContainerId(1), 0);
    world.silent.clear();
    world.heartbeats();
    assert_eq!(world.held(large).len(), 2);
}

#[test]
fn an_idle_slot_is_warned_half_way_and_use_starts_the_count_again() {
    let mut world = two_nodes();
    world.set_plan(json!({"idle": "30s"}));
    let reservation = world.book(10, 500, gpus(4), 1);
    world.until(20);
    world.submit(job(gpus(1), 1, 1), json!({"reservation": reservation}));
    world.until(60);
    world.exit(ContainerId(1), 0);
    for (at, is_warned, is_due) in
        [(74, false, false), (75, true, false), (89, true, false), (90, true, true)]
    {
        world.until(at);
        assert_eq!(
            (
                world.events.contains(&"reservation.idle".parse().unwrap()),
                world.scheduler.idle() == [reservation]
            ),
            (is_warned, is_due)
        );
    }
}

#[test]
fn each_occurrence_ends_what_runs_and_leaves_what_waits_for_the_next() {
    let mut world = two_nodes();
    world.set_plan(json!({"grace": "2s", "at_end": "stop"}));
    let stages = json!([{"resources": gpus(4), "duration": "10s"}]);
    let reservation = world.book_series(json!({"earliest_start": second(10), "stages": stages, "recurrence": {"every": "30s", "count": 2}}));
    let apps =
        [(); 3].map(|()| world.submit(job(gpus(4), 1, 1), json!({"reservation": reservation})));
    use ApplicationState::{Killed, Running, Waiting};
    for (at, states) in [
        (10, [Running, Waiting, Waiting]),
        (39, [Killed, Waiting, Waiting]),
        (40, [Killed, Running, Waiting]),
        (50, [Killed; 3]),
    ] {
        world.until(at);
        assert_eq!(apps.map(|id| world.state(id)), states);
    }
}
