//! Jobs with time limits. The plan's grace period is 10 seconds.

use super::{
    reservations::{gpus, preempted, two_nodes},
    *,
};

fn one_node(queues: Value) -> World {
    World::new(&[("n1", "/r1", gpus(4))], queues)
}

fn limited(count: u32, seconds: i64) -> Value {
    with(job(gpus(count), 1, 1), json!({"time_limit": format!("{seconds}s")}))
}

impl World {
    fn run_for(&mut self, owner: &str, count: u32, seconds: i64) -> ApplicationId {
        self.try_submit(owner, limited(count, seconds)).unwrap()
    }

    /// The second at which it is promised to start.
    fn promise(&mut self, id: ApplicationId) -> Option<i64> {
        match self.scheduler.why_waiting(id)? {
            Waiting::Promised { start, .. } => Some(start.millis() / 1000),
            _ => None,
        }
    }

    fn started(&self, id: ApplicationId) -> Option<i64> {
        self.applications[&id].started_at.map(|at| at.millis() / 1000)
    }

    fn live_bookings(&self) -> usize {
        let all = self.plans.values().flat_map(Plan::reservations);
        all.filter(|one| one.is_live(self.now)).count()
    }
}

#[test]
fn it_is_booked_for_its_limit_gets_notice_and_is_stopped_also_across_restarts() {
    for restart_at in [None, Some(30), Some(55)] {
        let mut world = one_node(json!({}));
        world.set_plan(json!({"grace": "10s", "notice": "1h", "granularity": "1h"}));
        world.until(1);
        let id = world.run_for("ada", 4, 59);
        let next = world.run_for("bob", 4, 100);
        assert_eq!(world.scheduler.safe_until(id), Some(second(60)));
        for (at, phase) in
            [(30, Phase::Run), (49, Phase::Run), (50, Phase::Notice), (55, Phase::Notice)]
        {
            world.skip_to(at);
            if restart_at == Some(at) {
                world.restart();
            }
            let order =
                world.scheduler.orders(&"n1".parse().unwrap(), 1).unwrap().containers.remove(0);
            assert_eq!((order.phase, order.ends_at), (phase, Some(second(60))));
            assert_eq!((world.promise(next), world.live_bookings()), (Some(60), 2));
        }
        world.skip_to(60);
        let stopped = &world.applications[&id];
        assert_eq!(stopped.reason.as_deref(), Some("it reached its time limit of 59s"));
        assert_eq!((stopped.state, world.started(next)), (ApplicationState::Killed, Some(60)));
    }
}

#[test]
fn no_later_booking_gets_its_room_until_it_ends() {
    let mut world = one_node(json!({}));
    let id = world.run_for("ada", 4, 100);
    assert_eq!(world.try_book(50, 10, gpus(1), 1), None);
    world.skip_to(20);
    world.complete(id);
    assert_eq!(world.live_bookings(), 0);
    world.book(50, 10, gpus(4), 1);
}

#[test]
fn a_short_job_fills_the_gap_and_a_promise_only_moves_up() {
    let mut world = one_node(json!({}));
    let slots = [100, 200].map(|start| world.book(start, 100, gpus(4), 1));
    let long = world.run_for("ada", 4, 150);
    let short = world.run_for("bob", 4, 100);
    assert_eq!((world.promise(long), world.started(short)), (Some(300), Some(0)));
    world.cancel(slots[1]);
    assert_eq!(world.promise(long), Some(200));
    world.skip_to(30);
    world.complete(short);
    assert_eq!(world.promise(long), Some(200));
    let untimed = world.submit(job(gpus(4), 1, 1), json!({}));
    assert_eq!(world.scheduler.safe_until(untimed), Some(second(90)));
    world.cancel(slots[0]);
    assert_eq!(world.promise(long), Some(200));
    world.complete(untimed);
    assert_eq!(world.started(long), Some(30));
}

#[test]
fn it_evicts_nobody_that_its_queue_could_not_and_does_not_starve() {
    let mut world = one_node(json!({}));
    let small = [0; 2].map(|_| world.submit(job(gpus(2), 1, 1), json!({})));
    let id = world.run_for("ada", 4, 100);
    world.skip_to(100);
    assert_eq!((world.why(id), world.live_bookings()), (json!("no_room"), 0));
    let later = world.submit(job(gpus(2), 1, 1), json!({}));
    for one in small {
        world.complete(one);
    }
    assert_eq!((world.started(id), world.started(later)), (Some(100), None));
    assert_eq!(preempted(&world), [0; 0]);
}

#[test]
fn promised_room_is_not_lent_to_work_that_would_have_to_leave_for_it() {
    let mut world = one_node(json!({}));
    world.run_for("ada", 2, 100);
    let wide = world.run_for("bob", 4, 100);
    let untimed = world.submit(job(gpus(1), 1, 1), json!({}));
    assert_eq!((world.promise(wide), world.why(untimed)), (Some(100), json!("booked_ahead")));
    world.skip_to(210);
    assert_eq!((world.started(wide), preempted(&world)), (Some(100), vec![]));
    assert!(world.started(untimed) >= Some(200));
}

#[test]
fn a_sweep_holds_two_promises_and_others_get_theirs() {
    let mut world = one_node(json!({}));
    let sweep: Vec<_> = (0..30).map(|_| world.run_for("ada", 4, 100)).collect();
    let other = world.run_for("bob", 4, 100);
    let promises = [sweep[1], sweep[2], other, sweep[3]].map(|id| world.promise(id));
    assert_eq!(promises, [Some(100), Some(200), Some(300), None]);
    assert_eq!(world.why(sweep[3]), "behind_others");
    world.book(400, 100, gpus(4), 1);
}

#[test]
fn each_gang_of_a_job_is_booked_by_itself() {
    let mut world = two_nodes();
    let id = world.submit(job(gpus(4), 7, 1), json!({"time_limit": "100s"}));
    assert_eq!((world.held(id).len(), world.live_bookings()), (2, 4));
    while world.state(id) != ApplicationState::Succeeded {
        world.skip_to(world.now.millis() / 1000 + 60);
        world.complete(id);
    }
    assert_eq!((world.now, world.live_bookings()), (second(240), 0));
}

#[test]
fn sweeps_in_two_queues_keep_to_their_weights() {
    let mut world =
        World::new(&[("n1", "/r1", gpus(8))], json!({"root.a": {"weight": 3}, "root.b": {}}));
    let mut sweeps = Vec::new();
    for (owner, queue) in [("bob", "root.b"), ("ada", "root.a")] {
        let more = json!({"queue": queue, "time_limit": "81s"});
        sweeps.push(world.try_submit(owner, with(job(gpus(1), 1000, 1), more)).unwrap());
    }
    let mut held = [0; 2];
    for round in 1..=48 {
        world.skip_to(10 * round);
        let oldest = world.containers.values().find(|one| one.ending.is_none()).unwrap().id;
        world.exit(oldest, 0);
        if round > 24 {
            held = [0, 1].map(|which| held[which] + world.held(sweeps[which]).len());
        }
    }
    assert!(held[1] >= 2 * held[0] && held[0] + held[1] == 8 * 24, "{held:?}");
}

#[test]
fn a_queue_takes_its_guarantee_from_it_and_for_it() {
    let limits = [json!(null), json!("1h")];
    for (first_limit, second_limit) in itertools::iproduct!(&limits, &limits) {
        let mut world =
            one_node(json!({"root.a": {"guarantee": "100%"}, "root.b": {"grace": "5s"}}));
        let sweep =
            world.submit(job(gpus(4), 3, 1), json!({"queue": "root.b", "time_limit": first_limit}));
        world.skip_to(20);
        let owed = world
            .submit(job(gpus(4), 1, 1), json!({"queue": "root.a", "time_limit": second_limit}));
        world.skip_to(200);
        assert_eq!((world.started(owed), world.held(sweep).len()), (Some(25), 0));
        assert_eq!(preempted(&world), [1]);
    }
}

#[test]
fn promises_count_against_the_limits_of_its_queue() {
    let mut world = one_node(json!({"root.a": {"maximum": {"gpu": 3}}}));
    world.book(50, 100, gpus(4), 1);
    let in_queue = json!({"queue": "root.a"});
    let long = world.submit(limited(2, 100), in_queue.clone());
    let other = world.submit(limited(2, 100), in_queue);
    assert_eq!((world.promise(long), world.why(other)), (Some(150), json!("queue_maximum")));
}

#[test]
fn a_limit_within_the_grace_period_gets_its_notice_half_way() {
    let mut world = one_node(json!({}));
    world.set_plan(json!({"grace": "30s"}));
    world.run_for("ada", 4, 20);
    for (at, phase) in [(0, Phase::Run), (9, Phase::Run), (10, Phase::Notice)] {
        world.skip_to(at);
        let orders = world.scheduler.orders(&"n1".parse().unwrap(), 1).unwrap();
        assert_eq!(orders.containers[0].phase, phase, "at {at}");
    }
}

#[test]
fn it_counts_in_its_owners_quota() {
    let mut world = two_nodes();
    world.set_plan(json!({"grace": "10s", "quota": {"peak": {"gpu": 4}}}));
    let jobs = [0; 2].map(|_| world.run_for("ada", 4, 100));
    assert_eq!((world.started(jobs[0]), world.promise(jobs[1])), (Some(0), Some(100)));
    let too_large = world.try_submit("bob", with(job(gpus(4), 2, 2), json!({"time_limit": "1m"})));
    assert_eq!(world.why(too_large.unwrap()), "quota");
    let other = world.run_for("eve", 4, 100);
    assert_eq!(world.started(other), Some(0));
}

#[test]
fn a_quota_that_is_lifted_holds_nobody_back() {
    let mut world = two_nodes();
    world.set_plan(json!({"grace": "10s", "quota": {"peak": {"gpu": 2}}}));
    let too_large = world.run_for("ada", 4, 100);
    assert_eq!(world.why(too_large), "quota");
    world.scheduler.kill(too_large, String::new()).unwrap();
    world.set_plan(json!({"grace": "10s"}));
    world.book(50, 500, gpus(4), 2);
    // These are all the promises that one user gets, so the next can only take free room.
    let long = [0; 2].map(|_| world.run_for("ada", 4, 100));
    assert!(long.iter().all(|id| world.promise(*id).is_some()));
    let short = world.run_for("ada", 4, 20);
    world.skip_to(2);
    assert_eq!(world.started(short), Some(1));
}

#[test]
fn a_promise_keeps_to_the_nodes_that_its_job_allows_and_is_made_anew_if_they_are_lost() {
    let mut world = two_nodes();
    world.run_for("ada", 4, 100);
    world.run_for("ada", 4, 200);
    let mut request = limited(4, 50);
    request["job"]["avoid"] = json!(["n1"]);
    let picky = world.try_submit("bob", request).unwrap();
    assert_eq!(world.promise(picky), Some(200));
    world.remove_node("n2");
    world.skip_to(30);
    assert_eq!(world.promise(picky), None);
    world.add_node("n3", "/r1", gpus(4));
    world.skip_to(300);
    assert!(
        world
            .containers
            .values()
            .filter(|one| one.application == picky)
            .all(|one| one.node.as_str() == "n3")
    );
    assert!(world.started(picky).is_some());
}

#[test]
fn a_job_that_is_killed_while_its_plan_is_asked_leaves_no_booking() {
    let mut world = one_node(json!({}));
    world.is_slow = true;
    let id = world.run_for("ada", 4, 100);
    let untimed = world.submit(job(gpus(4), 1, 1), json!({}));
    world.scheduler.kill(id, String::new()).unwrap();
    world.step();
    assert_eq!(world.why(untimed), "being_booked");
    world.is_slow = false;
    world.step();
    assert_eq!((world.live_bookings(), world.started(untimed)), (0, Some(0)));
}

#[test]
fn queues_and_plans_set_a_default_and_a_longest_limit() {
    let queues = json!({"root.a": {"max_time_limit": "2h"}, "root.a.x": {"default_time_limit": "10m"}, "root.a.y": {}, "root.b": {}});
    let mut world = one_node(queues);
    let limit_in = |world: &mut World, queue: &str, stated: Value| {
        let id = world.try_submit(
            "ada",
            with(job(gpus(1), 1, 1), json!({"queue": queue, "time_limit": stated})),
        );
        id.map(|id| json!(world.applications[&id].request.time_limit))
            .map_err(|error| error.to_string())
    };
    assert_eq!(limit_in(&mut world, "root.b", json!(null)), Ok(json!(null)));
    let moved = world.scheduler.move_to(ApplicationId(1), &from(json!("root.a.y")));
    assert!(moved.unwrap_err().to_string().contains("needs one, of at most 2h"));
    assert_eq!(limit_in(&mut world, "root.a.x", json!(null)), Ok(json!("10m")));
    assert_eq!(limit_in(&mut world, "root.a.y", json!(null)), Ok(json!("2h")));
    assert!(
        limit_in(&mut world, "root.a.x", json!("3h")).unwrap_err().contains("3h is over the 2h")
    );
    world.set_plan(json!({"default_time_limit": "30m", "max_time_limit": "1h"}));
    assert_eq!(limit_in(&mut world, "root.a.y", json!(null)), Ok(json!("30m")));
    assert!(limit_in(&mut world, "root.b", json!("2h")).unwrap_err().contains("2h is over the 1h"));
}

#[test]
fn a_job_that_only_another_plans_nodes_could_hold_is_refused() {
    let mut world = World::new(&[("n1", "/r1", gpus(2)), ("n2", "/r1", gpus(4))], json!({}));
    world.apply("large", json!({"nodes": [{"name": "n2", "capacity": gpus(4)}]}));
    assert!(matches!(world.try_submit("ada", limited(4, 100)), Err(Error::NeverFits(_))));
    let id = world.submit(limited(4, 100), json!({"queue": "root.large"}));
    assert_eq!(world.held(id)[0].plan, "large".parse().ok());
}

#[test]
fn a_driver_and_work_on_a_reservation_are_only_stopped() {
    let mut world = two_nodes();
    let reservation = world.book(0, 500, gpus(4), 1);
    let booked = world.submit(limited(4, 50), json!({"reservation": reservation}));
    let driver =
        json!({"driver": {"resources": gpus(1), "command": ["drive"]}, "time_limit": "50s"});
    let driver = world.submit(driver, json!({}));
    world.skip_to(49);
    assert_eq!(
        ([booked, driver].map(|id| world.held(id).len()), world.live_bookings()),
        ([1, 1], 1)
    );
    world.skip_to(50);
    assert_eq!([booked, driver].map(|id| world.state(id)), [ApplicationState::Killed; 2]);
}

#[test]
fn a_job_that_can_never_start_keeps_nobody_from_a_promise() {
    let mut world = two_nodes();
    world.scheduler.drain(&"n2".parse().unwrap(), None, true).unwrap();
    let mut stuck = job(gpus(1), 1, 1);
    stuck["job"] = with(stuck["job"].take(), json!({"hosts": ["n2"], "strict": true}));
    world.submit(stuck, json!({}));
    let jobs = [0; 2].map(|_| world.run_for("ada", 4, 100));
    world.skip_to(20);
    assert_eq!(world.promise(jobs[1]), Some(100));
}

#[test]
fn a_promise_changes_nodes_rather_than_evict_a_borrower_that_was_spared() {
    let mut world = two_nodes();
    let first = world.book(100, 100, gpus(4), 1);
    let second = world.book(100, 100, gpus(4), 1);
    let promised = world.run_for("ada", 4, 500);
    let borrower = world.submit(job(gpus(4), 1, 1), json!({}));
    world.skip_to(40);
    world.submit(job(gpus(4), 1, 1), json!({}));
    assert_eq!((world.promise(promised), world.nodes_of(borrower)), (Some(200), vec!["n1"]));
    world.skip_to(50);
    world.cancel(second);
    world.skip_to(300);
    assert_eq!((world.seats_of(first), world.started(promised)), (vec!["n2".into()], Some(200)));
    assert_eq!(world.nodes_of(promised), ["n2"]);
    assert_eq!(world.applications[&borrower].attempt, 1);
}

#[test]
fn a_reservation_is_no_way_round_the_longest_limit() {
    let mut world = two_nodes();
    world.set_plan(json!({"grace": "10s", "max_time_limit": "1h"}));
    let reservation = world.book(0, 20, gpus(4), 1);
    let jobs = ["1h", "2h"].map(|limit| {
        world.submit(job(gpus(1), 1, 1), json!({"reservation": reservation, "time_limit": limit}))
    });
    world.skip_to(30);
    assert_eq!(
        jobs.map(|id| world.state(id)),
        [ApplicationState::Running, ApplicationState::Killed]
    );
}
