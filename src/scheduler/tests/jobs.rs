use super::*;

fn two_nodes() -> World {
    World::new(&[("n1", "/r1", json!({"gpu": 4})), ("n2", "/r1", json!({"gpu": 4}))], json!({}))
}

#[test]
fn a_gang_starts_whole_and_fails_whole() {
    let mut world = two_nodes();
    let small = world.submit(job(json!({"gpu": 1}), 1, 1), json!({}));
    let gang = world.submit(job(json!({"gpu": 2}), 4, 4), json!({"retries": 1}));
    assert_eq!((world.held(gang).len(), world.why(gang)), (0, json!("no_room")));
    world.exit(ContainerId(1), 0);
    assert_eq!((world.state(small), world.held(gang).len()), (ApplicationState::Succeeded, 4));
    let orders = world.scheduler.orders(&"n2".parse().unwrap(), 1).unwrap().containers;
    assert_eq!(
        orders.iter().map(|order| (order.rank, &*order.master)).collect::<Vec<_>>(),
        [(2, "n1"), (3, "n1")]
    );

    world.heartbeats();
    world.exit(ContainerId(3), 7);
    world.until(29);
    assert_eq!(world.held(gang).len(), 0);
    world.until(30);
    assert_eq!((world.held(gang).len(), world.applications[&gang].attempt), (4, 2));
    world.exit(world.held(gang)[0].id, 9);
    assert_eq!(
        (world.state(gang), world.applications[&gang].exit_code),
        (ApplicationState::Failed, Some(9))
    );
}

#[test]
fn a_lost_node_costs_no_try_and_only_its_own_gangs() {
    let mut world = two_nodes();
    let id = world.submit(job(json!({"gpu": 2}), 4, 2), json!({}));
    world.until(1);
    world.silent.insert("n2".parse().unwrap());
    world.until(30);
    assert_eq!(world.held(id).len(), 4);
    world.until(31);
    assert_eq!((world.nodes_of(id), world.pending(id)), (vec!["n1", "n1"], 2));
    world.silent.clear();
    world.heartbeats();
    assert_eq!(world.held(id).iter().map(|one| one.index).collect::<Vec<_>>(), [0, 1, 2, 3]);
    world
        .held(id)
        .iter()
        .map(|one| one.id)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|container| world.exit(container, 0));
    assert_eq!(world.state(id), ApplicationState::Succeeded);
}

#[test]
fn after_a_restart_nodes_have_minutes_to_report_and_work_carries_on() {
    let mut world = two_nodes();
    let id = world.submit(job(json!({"gpu": 4}), 2, 2), json!({}));
    let reservation = world.book(500, 60, json!({"gpu": 4}), 2);
    world.heartbeats();
    world.silent = world.nodes.keys().cloned().collect();
    world.restart();
    let late = world.submit(job(json!({"gpu": 1}), 1, 1), json!({}));
    world.until(60);
    world.silent.clear();
    world.until(200);
    assert_eq!(
        (world.held(id).len(), world.applications[&id].attempt, world.held(late).len()),
        (2, 1, 0)
    );
    assert_eq!(world.plan().reservation(reservation).unwrap().version, 1);
}

#[test]
fn a_large_container_is_not_starved_by_small_ones() {
    let mut world = two_nodes();
    let stream = world.submit(job(json!({"gpu": 1}), 1000, 1), json!({}));
    let large = world.submit(job(json!({"gpu": 4}), 1, 1), json!({"priority": 1}));
    for at in 1..=20 {
        world.until(at);
        world.exit(world.held(stream)[0].id, 0);
    }
    assert_eq!((world.held(large).len(), world.held(stream).len()), (1, 4));
}

#[test]
fn a_draining_node_finishes_its_work_and_gets_no_more() {
    let mut world = two_nodes();
    let id = world.submit(job(json!({"gpu": 4}), 4, 1), json!({}));
    world.scheduler.drain(&"n1".parse().unwrap(), None, true).unwrap();
    world.heartbeats();
    assert_eq!(world.nodes_of(id), ["n1", "n2"]);
    world.exit(ContainerId(1), 0);
    assert_eq!(world.nodes_of(id), ["n2"]);
    world.scheduler.drain(&"n1".parse().unwrap(), None, false).unwrap();
    world.step();
    assert_eq!(world.nodes_of(id), ["n2", "n1"]);
}

#[test]
fn a_new_session_of_a_node_loses_only_what_the_old_one_was_told_of() {
    let mut world = World::new(&[("n1", "/r1", json!({"gpu": 4}))], json!({}));
    let told = world.submit(job(json!({"gpu": 1}), 1, 1), json!({}));
    world.heartbeats();
    let untold = world.submit(job(json!({"gpu": 1}), 1, 1), json!({}));
    let spec = from(json!({"capacity": {"gpu": 4}, "session": "next"}));
    world.scheduler.register(&"n1".parse().unwrap(), spec).unwrap();
    world.step();
    assert_eq!([told, untold].map(|id| world.applications[&id].attempt), [2, 1]);
}
