use super::*;

/// Submits jobs of one-container gangs before the node joins, so that all compete from the start.
fn shares(capacity: Value, queues: Value, jobs: &[(&str, &str, Value)]) -> (World, Vec<usize>) {
    let mut world = World::new(&[], queues);
    let submit = |(owner, queue, size): &(&str, &str, Value)| {
        world.try_submit(owner, with(job(size.clone(), 100, 1), json!({"queue": queue}))).unwrap()
    };
    let ids: Vec<_> = jobs.iter().map(submit).collect();
    world.add_node("n1", "/r1", capacity);
    let held = ids.iter().map(|id| world.held(*id).len()).collect();
    (world, held)
}

#[test]
fn guarantees_come_first_and_weights_divide_the_rest_up_to_maximums() {
    let gpu = || json!({"gpu": 1});
    let jobs = [("ada", "root.a", gpu()), ("bob", "root.b.x", gpu()), ("cy", "root.b.y", gpu())];
    for (a, b, expected) in [
        (json!({}), json!({}), [6, 3, 3]),
        (json!({}), json!({"weight": 2}), [4, 4, 4]),
        (json!({"guarantee": {"gpu": 10}}), json!({}), [10, 1, 1]),
        (json!({}), json!({"maximum": "20%"}), [10, 1, 1]),
        (json!({"maximum": {"gpu": 2}}), json!({"user_limit": "25%"}), [2, 3, 3]),
        (json!({"maximum": {"gpu": 2}}), json!({"max_running": 1}), [2, 10, 0]),
    ] {
        let queues = json!({"root.a": a, "root.b": b, "root.b.x": {}, "root.b.y": {}});
        assert_eq!(shares(json!({"gpu": 12}), queues.clone(), &jobs).1, expected, "{queues}");
    }
}

#[test]
fn each_policy_orders_a_leaf_in_its_own_way() {
    let jobs = [("ada", "root.q", size(4, 1)), ("bob", "root.q", size(1, 3))];
    for (policy, expected) in [("fifo", [4, 1]), ("drf", [3, 2])] {
        assert_eq!(
            shares(size(18, 9), json!({"root.q": {"policy": policy}}), &jobs).1,
            expected,
            "{policy}"
        );
    }
    let jobs = [("ada", "root.q", size(1, 1)), ("bob", "root.q", json!({"cpu": 1}))];
    for (policy, expected) in [("drf", [6, 6]), ("fair", [4, 8])] {
        assert_eq!(
            shares(size(12, 12), json!({"root.q": {"policy": policy}}), &jobs).1,
            expected,
            "{policy}"
        );
    }
}

#[test]
fn a_closed_queue_refuses_and_each_limit_is_named() {
    let mut world = World::new(&[("n1", "/r1", json!({"gpu": 8}))], json!({"root.q": {}}));
    let request = with(job(json!({"gpu": 1}), 1, 1), json!({"queue": "root.q"}));
    world.submit(request.clone(), json!({}));
    for closed in [
        json!({"root": {"state": "stopped"}, "root.q": {}}),
        json!({"root.q": {"max_applications": 1}}),
    ] {
        world.set_queues(closed);
        assert!(matches!(world.try_submit("ada", request.clone()), Err(Error::QueueClosed(_))));
    }
    assert!(matches!(
        world.try_submit("ada", with(request.clone(), json!({"queue": "root"}))),
        Err(Error::Invalid(_))
    ));
    world.set_queues(json!({"root.q": {"max_running_per_user": 1}}));
    let id = world.submit(request, json!({}));
    assert_eq!(world.why(id), "application_limit");
    for (limit, reason) in [("maximum", "queue_maximum"), ("user_limit", "user_limit")] {
        world.set_queues(json!({"root.q": {limit: {"gpu": 1}}}));
        assert_eq!(world.why(id), reason);
    }
    world.scheduler.move_to(id, &"root.default".parse().unwrap()).unwrap();
    world.step();
    assert_eq!(world.held(id).len(), 1);
}

#[test]
fn a_queue_takes_back_its_guarantee_and_no_more() {
    for (preemptible, expected) in [(true, (6, 1)), (false, (8, 0))] {
        let queues = json!({"root.a": {"guarantee": "25%"}, "root.b": {"grace": "5s", "preemptible": preemptible}});
        let mut world = World::new(
            &[("n1", "/r1", json!({"gpu": 4})), ("n2", "/r1", json!({"gpu": 4}))],
            queues,
        );
        let borrower = world.submit(job(json!({"gpu": 1}), 20, 1), json!({"queue": "root.b"}));
        world.heartbeats();
        let owed = world.submit(job(json!({"gpu": 2}), 3, 1), json!({"queue": "root.a"}));
        world.until(4);
        assert_eq!(world.why(owed), if preemptible { "reclaiming" } else { "no_room" });
        world.until(5);
        assert_eq!((world.held(borrower).len(), world.held(owed).len()), expected);
        world.until(60);
        assert_eq!((world.held(borrower).len(), world.held(owed).len()), expected);
    }
}

#[test]
fn percentages_divide_what_reservations_leave_and_no_maximum_cuts_a_promise() {
    let queues = json!({"root.a": {"guarantee": "100%"}, "root.default": {"maximum": {"gpu": 1}}});
    let mut world = World::new(&[("n1", "/r1", json!({"gpu": 8}))], queues);
    let reservation = world.book(0, 100, json!({"gpu": 6}), 1);
    let holder = world.submit(job(json!({"gpu": 6}), 1, 1), json!({"reservation": reservation}));
    let other = world.submit(job(json!({"gpu": 1}), 8, 1), json!({"queue": "root.a"}));
    world.until(90);
    assert_eq!((world.held(holder).len(), world.held(other).len()), (1, 2));
}
