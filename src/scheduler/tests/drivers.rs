//! Giving asks back, the protocol, and the driver share.

use super::*;

fn one_node() -> (World, ApplicationId) {
    let mut world = World::new(&[("n1", "/r1", size(8192, 8))], json!({"root.q": {}}));
    let id = world.outside(json!({"queue": "root.q"}));
    (world, id)
}

fn driver(memory: u32, cpu: u32) -> Value {
    json!({"driver": {"resources": size(memory, cpu), "command": ["drive"]}})
}

#[test]
fn a_container_lost_before_delivery_gives_its_ask_back() {
    let (mut world, a) = one_node();
    world.wish(a, json!([ask("x", 1, json!({}))])).unwrap();
    assert_eq!((world.pending(a), world.used("root.q")), (1, 0));
    world.step();
    assert_eq!(
        (world.pending(a), world.used("root.q"), world.held(a)[0].state),
        (0, 1024, ContainerState::Granted)
    );
    world.remove_node("n1");
    assert_eq!((world.pending(a), world.used("root.q")), (1, 0));
    world.add_node("n1", "/r1", size(8192, 8));
    assert_eq!((world.pending(a), world.used("root.q")), (0, 1024));
    let news = world.news(a);
    assert_eq!(
        (news.granted.iter().map(|one| one.id.0).collect::<Vec<_>>(), news.ended.len()),
        (vec![2], 0)
    );
}

#[test]
fn an_ask_that_comes_back_keeps_its_places() {
    let (mut world, a) = one_node();
    world.add_node("n2", "/r2", size(8192, 8));
    world.ask(a, json!([ask("x", 1, json!({"hosts": ["n2"], "racks": ["/r2"]}))]));
    world.remove_node("n2");
    assert_eq!((world.pending(a), world.why(a)), (1, json!("locality")));
    world.add_node("n2", "/r2", size(8192, 8));
    assert_eq!(world.nodes_of(a), ["n2"]);
}

#[test]
fn the_give_back_adds_to_a_count_that_has_changed() {
    let mut world = World::new(&[("n1", "/r1", size(1024, 1))], json!({}));
    let a = world.outside(json!({}));
    world.ask(a, json!([ask("x", 3, json!({}))]));
    assert_eq!(world.pending(a), 2);
    world.ask(a, json!([ask("x", 6, json!({}))]));
    assert_eq!(world.pending(a), 5);
    world.remove_node("n1");
    assert_eq!(world.pending(a), 6);
}

#[test]
fn a_container_lost_after_delivery_gives_nothing_back() {
    for has_started in [false, true] {
        let (mut world, a) = one_node();
        world.ask(a, json!([ask("x", 1, json!({}))]));
        world.news(a);
        if has_started {
            world.heartbeats();
        }
        world.remove_node("n1");
        assert_eq!((world.pending(a), world.news(a).ended[0].ending), (0, Some(Ending::NodeLost)));
    }
}

#[test]
fn preemption_and_then_node_loss_give_back_once() {
    let (mut world, a) = one_node();
    world.ask(a, json!([ask("x", 1, json!({}))]));
    world.book(5, 60, size(8192, 8), 1);
    assert_eq!(
        (world.containers[&ContainerId(1)].ending, world.pending(a)),
        (Some(Ending::Preempted), 1)
    );
    world.remove_node("n1");
    assert_eq!(world.pending(a), 1);
}

#[test]
fn an_undelivered_driver_is_replaced_within_its_attempt_and_nothing_passes_to_the_next() {
    let mut world = World::new(&[("n1", "/r1", size(8192, 8))], json!({}));
    let a = world.submit(driver(1024, 1), json!({}));
    world.add_node("n2", "/r1", size(8192, 8));
    world.remove_node("n1");
    assert_eq!((world.applications[&a].attempt, world.nodes_of(a)), (1, vec!["n2"]));

    world.heartbeats();
    let token = world.scheduler.driver_token(a);
    world.ask(a, json!([ask("x", 20, json!({}))]));
    world.exit(ContainerId(2), 1);
    assert_eq!((world.applications[&a].attempt, world.held(a).len(), world.pending(a)), (2, 1, 0));
    assert_ne!(world.scheduler.driver_token(a), token);
    world.exit(world.held(a)[0].id, 3);
    assert_eq!(
        (world.state(a), world.applications[&a].exit_code),
        (ApplicationState::Failed, Some(3))
    );
}

#[test]
fn a_repeated_call_gets_the_same_answer_and_a_restart_loses_no_news() {
    let (mut world, a) = one_node();
    world.ask(a, json!([ask("x", 2, json!({}))]));
    let answer = world.news(a);
    let call = |sequence| Wishes {
        sequence,
        asks: from(json!([ask("x", 5, json!({}))])),
        ..Wishes::default()
    };
    world.scheduler.allocate(a, call(1)).unwrap();
    assert_eq!((world.scheduler.answer(a, 1, true), world.pending(a)), (Ok(Some(answer)), 0));
    for stale in [0, 3] {
        assert!(matches!(world.scheduler.allocate(a, call(stale)), Err(Error::OutOfStep(_))));
    }
    world.exit(ContainerId(1), 0);
    world.restart();
    let news = world.news(a);
    assert_eq!((news.granted[0].id.0, news.ended[0].id.0, world.pending(a)), (2, 1, 0));
    world.now = second(601);
    world.step();
    assert_eq!(world.state(a), ApplicationState::Failed);
}

#[test]
fn the_driver_share_is_charged_once_for_each_attempt() {
    let queues =
        json!({"root": {"policy": "fair"}, "root.q1": {"driver_share": "20%", "policy": "fair"}});
    let mut world = World::new(&[("n1", "/r1", size(20480, 20))], queues);
    let other = world.outside(json!({}));
    world.ask(other, json!([ask("x", 1, json!({}))]));
    let start = |world: &mut World, memory, cpu| {
        world.submit(driver(memory, cpu), json!({"queue": "root.q1"}))
    };
    let kill = |world: &mut World, id| {
        world.scheduler.kill(id, String::new()).unwrap();
        world.step();
    };
    let expect = |world: &World, apps: &[(ApplicationId, usize)], charged| {
        assert_eq!(
            apps.iter().map(|(id, _)| (*id, world.held(*id).len())).collect::<Vec<_>>(),
            apps
        );
        assert_eq!(world.drivers("root.q1"), charged);
    };
    let app1 = start(&mut world, 1024, 1);
    expect(&world, &[(app1, 1)], 1024);
    let app2 = start(&mut world, 1024, 1);
    expect(&world, &[(app2, 1)], 2048);
    let app3 = start(&mut world, 1024, 1);
    expect(&world, &[(app3, 0)], 2048);
    assert_eq!(world.why(app3), "driver_share");
    world.ask(app1, json!([ask("worker", 1, json!({}))]));
    expect(&world, &[(app1, 2)], 2048);
    kill(&mut world, app1);
    expect(&world, &[(app1, 0), (app3, 1)], 2048);
    let app4 = start(&mut world, 2048, 2);
    let app5 = start(&mut world, 2048, 2);
    expect(&world, &[(app4, 0), (app5, 0)], 2048);
    kill(&mut world, app4);
    expect(&world, &[(app5, 0)], 2048);
    kill(&mut world, app2);
    kill(&mut world, app3);
    expect(&world, &[(app2, 0), (app3, 0), (app5, 1)], 2048);

    // Its driver expires undelivered, and comes back with no second test or charge.
    world.scheduler.stop(world.held(app5)[0].id, Ending::Expired, world.now);
    assert_eq!((world.pending(app5), world.scheduler.apps[&app5].containers.len()), (1, 0));
    world.step();
    expect(&world, &[(app5, 1)], 2048);
    let app6 = start(&mut world, 1860, 2);
    expect(&world, &[(app6, 0)], 2048);
    kill(&mut world, app6);
    kill(&mut world, app5);
    expect(&world, &[], 0);
}

#[test]
fn in_an_ordinary_leaf_even_the_first_driver_is_held_to_the_share() {
    let queues = json!({"root.q1": {}, "root.q2": {"driver_share": "40%"}, "root.q3": {"maximum": size(10240, 4)}, "root.q4": {}, "root.q5": {}});
    let mut world = World::new(&[("n1", "/r1", size(8192, 10))], queues);
    for queue in ["root.q3", "root.q4", "root.q5"] {
        let id = world.outside(json!({"queue": queue}));
        world.ask(id, json!([ask("x", 1, json!({}))]));
        assert_eq!((world.used(queue), world.drivers(queue)), (1024, 0));
    }
    let app1 = world.submit(driver(1024, 1), json!({"queue": "root.q1"}));
    assert_eq!((world.held(app1).len(), world.drivers("root.q1")), (1, 1024));
    let app2 = world.submit(driver(1024, 1), json!({"queue": "root.q2"}));
    assert_eq!((world.why(app2), world.drivers("root.q2")), (json!("driver_share"), 0));
    world.scheduler.kill(app2, String::new()).unwrap();
    let app3 = world.submit(driver(1024, 3), json!({"queue": "root.q3"}));
    assert_eq!(
        json!(world.scheduler.why_waiting(app3).map(crate::wire::Waiting::from)),
        json!({"reason": "driver_share", "queue": "root.q3", "resource": "cpu"})
    );
    for cpu in [6, 5] {
        assert!(matches!(
            world.try_submit("ada", with(driver(1024, cpu), json!({"queue": "root.q3"}))),
            Err(Error::NeverFits(_))
        ));
    }
    // A driver that the share blocks keeps no room from others.
    world.until(30);
    assert!(world.scheduler.hosts.iter().all(|host| !host.set_aside.has_any()));
}

#[test]
fn the_charge_follows_moves_restarts_and_the_end_of_a_reservation() {
    let mut world = World::new(&[("n1", "/r1", size(8192, 8))], json!({"root.a": {}}));
    let reservation = world.book(0, 60, size(2048, 2), 2);
    let [first, second] = [3072, 1024]
        .map(|memory| world.submit(driver(memory, 1), json!({"reservation": reservation})));
    assert_eq!((world.held(first).len(), world.why(second)), (1, json!("driver_share")));
    world.heartbeats();
    world.ask(first, json!([ask("worker", 1, json!({}))]));
    world.restart();
    assert_eq!(world.drivers("root.default.1"), 3072);
    world.scheduler.kill(second, String::new()).unwrap();
    world.until(60);
    assert_eq!(world.drivers("root.default.default"), 3072);
    world.scheduler.move_to(first, &"root.a".parse().unwrap()).unwrap();
    world.step();
    assert_eq!((world.drivers("root.default.default"), world.drivers("root.a")), (0, 3072));
    world.exit(ContainerId(1), 0);
    assert_eq!((world.state(first), world.drivers("root.a")), (ApplicationState::Succeeded, 0));
}
