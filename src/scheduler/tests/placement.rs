//! Constraints, locality, and asks that name unknown places.

use super::*;
use crate::model::cluster::{Ask, RejectionReason, Spec};

fn four_nodes() -> World {
    World::new(
        &[("h1", "/r1"), ("h2", "/r1"), ("h3", "/r2"), ("h4", "/r2")]
            .map(|(name, rack)| (name, rack, size(8192, 8))),
        json!({}),
    )
}

fn tagged(tag: &str, containers: u32, more: Value) -> Value {
    with(ask(tag, containers, json!({"tags": [tag], "tries": 1})), more)
}

/// Two applications, each with a driver on h2, whose `foo` needs a `bar` on its node.
fn rivals(priorities: [i32; 2]) -> (World, [ApplicationId; 2]) {
    let mut world = four_nodes();
    let apps = [("ada", priorities[0]), ("bob", priorities[1])].map(|(owner, priority)| {
        let driver = json!({"resources": size(1024, 1), "hosts": ["h2"], "command": ["drive"]});
        world.try_submit(owner, json!({"driver": driver, "priority": priority, "constraints": {"foo": "IN,NODE,bar"}})).unwrap()
    });
    assert_eq!(world.used("root.default"), 2048);
    (world, apps)
}

fn foo_then_bar(world: &mut World, apps: [ApplicationId; 2]) {
    apps.into_iter().for_each(|id| {
        world.wish(id, json!([tagged("foo", 1, json!({})), tagged("bar", 1, json!({}))])).unwrap()
    });
}

fn grants(world: &World) -> Vec<(i64, &str)> {
    world
        .containers
        .values()
        .filter(|one| !one.shape.tags.is_empty())
        .map(|one| (one.application.0, one.shape.ask.as_str()))
        .collect()
}

#[test]
fn constraint_asks_are_served_in_order_of_application_priority() {
    let (mut world, apps) = rivals([5, 8]);
    foo_then_bar(&mut world, apps);
    assert_eq!(apps.map(|id| world.pending(id)), [2, 2]);
    world.step();
    assert_eq!(grants(&world), [(2, "bar"), (2, "foo"), (1, "bar"), (1, "foo")]);
    for id in apps {
        let news = world.news(id);
        assert!(news.granted[0].node == news.granted[1].node && news.rejected.is_empty());
    }
    assert_eq!(world.used("root.default"), 6144);
}

#[test]
fn scarce_room_goes_to_the_present_priority_and_then_to_the_older() {
    for (priorities, raised, winner) in [([5, 8], None, 1), ([5, 5], None, 0), ([5, 8], Some(9), 0)]
    {
        let (mut world, apps) = rivals(priorities);
        for (host, count) in [("h1", 6), ("h2", 6), ("h3", 8), ("h4", 8)] {
            let filler = world.outside(json!({}));
            world
                .ask(filler, json!([ask("fill", count, json!({"hosts": [host], "strict": true}))]));
        }
        foo_then_bar(&mut world, apps);
        raised
            .into_iter()
            .for_each(|priority| world.scheduler.set_priority(apps[0], priority).unwrap());
        world.step();
        assert_eq!(grants(&world), [(apps[winner].0, "bar"), (apps[winner].0, "foo")]);
        let reasons: Vec<_> =
            world.news(apps[1 - winner]).rejected.iter().map(|rejected| rejected.reason).collect();
        assert_eq!(reasons, [RejectionReason::CouldNotPlace; 2]);
    }
}

#[test]
fn a_namespace_chooses_whose_tags_count() {
    for (namespace, is_placed) in [
        ("", false),
        ("self/", false),
        ("not-self/", true),
        ("all/", true),
        ("app-id/1/", true),
        ("app-id/2/", false),
        ("app-tag/prod/", true),
        ("app-tag/test/", false),
    ] {
        let mut world = four_nodes();
        let other = world.outside(json!({"tags": ["prod"]}));
        let own = world.outside(json!({}));
        world.ask(other, json!([tagged("bar", 1, json!({"hosts": ["h3"]}))]));
        world.ask(
            own,
            json!([tagged("foo", 1, json!({"constraint": format!("IN,NODE,{namespace}bar")}))]),
        );
        assert_eq!(
            (world.nodes_of(own) == ["h3"], world.news(own).rejected.is_empty()),
            (is_placed, is_placed),
            "{namespace}"
        );
    }
}

#[test]
fn what_anti_affinity_cannot_place_is_rejected_after_its_tries() {
    let mut world = four_nodes();
    let a = world.outside(json!({}));
    world.ask(a, json!([ask("x", 5, json!({"tags": ["x"], "constraint": "NOTIN,NODE,x"}))]));
    assert_eq!((world.nodes_of(a), world.pending(a)), (vec!["h1", "h2", "h3", "h4"], 1));
    assert_eq!(world.why(a), "constraint");
    world.until(2);
    assert_eq!(
        (json!(crate::wire::Convert::convert(world.news(a).rejected.clone())), world.pending(a)),
        (json!([{"ask": "x", "containers": 1, "reason": "could_not_place_on_node"}]), 0)
    );

    world.set_queues(json!({"root.default": {"maximum": {"cpu": 4}}}));
    world.ask(a, json!([tagged("y", 1, json!({}))]));
    assert_eq!(world.news(a).rejected[0].reason, RejectionReason::CouldNotSchedule);
}

#[test]
fn nested_constraints_of_asks_and_queues_all_hold() {
    let mut world = four_nodes();
    world.set_queues(
        json!({"root": {"constraints": {"db": "OR(IN,RACK,db:NOTIN,RACK,all/taken)"}}}),
    );
    let other = world.outside(json!({}));
    let a = world.outside(json!({}));
    world.ask(other, json!([tagged("taken", 1, json!({}))]));
    let spec: Spec =
        "db=2,NOTIN,NODE,db:web=5,AND(IN,RACK,db:CARDINALITY,NODE,web,0,1)".parse().unwrap();
    world.ask(a, json!(spec.asks(&Ask::new(from(size(1024, 1)), 1)).collect::<Vec<_>>()));
    assert_eq!(
        (world.nodes_of(a), world.pending(a)),
        (vec!["h3", "h4", "h3", "h3", "h4", "h4"], 1)
    );
}

#[test]
fn an_ask_waits_for_its_host_then_for_its_rack_and_then_goes_anywhere() {
    let mut world = World::new(
        &[("far", "/r2"), ("h1", "/r1"), ("near", "/r1")]
            .map(|(name, rack)| (name, rack, size(1024, 1))),
        json!({}),
    );
    let a = world.outside(json!({}));
    world.ask(a, json!([ask("x", 3, json!({"hosts": ["h1"]}))]));
    for (at, nodes) in
        [(2, &["h1"][..]), (3, &["h1", "near"]), (5, &["h1", "near"]), (6, &["h1", "near", "far"])]
    {
        world.until(at);
        assert_eq!(world.nodes_of(a), nodes);
    }
}

fn three_nodes() -> (World, ApplicationId) {
    let mut world = World::new(
        &[
            ("h3", "/r2", size(16384, 16)),
            ("h2", "/r1", size(8192, 8)),
            ("h1", "/r1", size(1024, 1)),
        ],
        json!({}),
    );
    let id = world.outside(json!({}));
    (world, id)
}

#[test]
fn unknown_places_are_named_and_only_a_strict_ask_is_cut() {
    let ghost = json!({"hosts": ["ghost"], "racks": ["/void"]});
    for (count, places, unknown, nodes) in [
        (1, json!({"hosts": ["h1"], "racks": ["/r1"]}), json!([]), &["h1"][..]),
        (
            2,
            json!({"hosts": ["ghost"], "racks": ["/r1"]}),
            json!([[["ghost"], [], 2]]),
            &["h2", "h2"],
        ),
        (2, ghost.clone(), json!([[["ghost"], ["/void"], 2]]), &["h3", "h3"]),
        (
            2,
            json!({"hosts": ["h2", "ghost"], "racks": ["/r1", "/void"]}),
            json!([[["ghost"], ["/void"], 2]]),
            &["h2", "h2"],
        ),
        (2, with(ghost.clone(), json!({"strict": true})), json!([[["ghost"], ["/void"], 0]]), &[]),
        (
            2,
            json!({"hosts": ["h1", "ghost"], "strict": true}),
            json!([[["ghost"], [], 1]]),
            &["h1"],
        ),
        (2, json!({"hosts": ["ghost"], "strict": true}), json!([[["ghost"], [], 0]]), &[]),
    ] {
        let (mut world, a) = three_nodes();
        world.ask(a, json!([ask("x", count, places.clone())]));
        let named: Value = world
            .news(a)
            .trimmed
            .iter()
            .map(|one| json!([one.hosts, one.racks, one.containers]))
            .collect();
        assert_eq!(
            (named, &world.nodes_of(a)[..], world.pending(a)),
            (unknown, nodes, 0),
            "{places}"
        );
    }
}

#[test]
fn unknown_places_never_change_a_relaxed_count() {
    let ghost = json!({"hosts": ["ghost"], "racks": ["/void"]});
    let (mut world, a) = three_nodes();
    world.wish(a, json!([ask("x", 10, json!({}))])).unwrap();
    world.ask(a, json!([ask("x", 10, ghost.clone())]));
    assert_eq!(world.held(a).len(), 10);

    let (mut world, a) = three_nodes();
    world.ask(
        a,
        json!([
            ask("x", 2, ghost.clone()),
            ask("y", 2, with(ghost, json!({"resources": size(2048, 1)})))
        ]),
    );
    assert_eq!((world.held(a).len(), world.used("root.default")), (4, 6144));
}

#[test]
fn an_ask_is_cancelled_though_its_host_has_left_and_a_bad_call_changes_nothing() {
    let (mut world, a) = three_nodes();
    let on_h3 = |count| ask("x", count, json!({"hosts": ["h3"], "racks": ["/r2"]}));
    world.ask(a, json!([on_h3(1)]));
    world.remove_node("h3");
    let oversized = ask("y", 1, json!({"resources": size(9000, 1)}));
    assert!(matches!(world.wish(a, json!([on_h3(0), oversized])), Err(Error::NeverFits(_))));
    assert_eq!(world.pending(a), 1);
    world.ask(a, json!([on_h3(0)]));
    assert_eq!(world.pending(a), 0);
}

#[test]
fn after_a_restart_a_host_that_has_not_reported_is_still_known() {
    let (mut world, a) = three_nodes();
    world.restart();
    world.ask(a, json!([ask("x", 2, json!({"hosts": ["h1", "ghost"], "strict": true}))]));
    assert_eq!((world.pending(a), world.held(a).len()), (1, 0));
    world.heartbeats();
    assert_eq!(world.nodes_of(a), ["h1"]);
}
