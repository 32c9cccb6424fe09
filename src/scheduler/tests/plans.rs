//! What plans have of the nodes, and what becomes of open slots when that changes.

use super::{
    reservations::{gpus, preempted, two_nodes},
    *,
};
use crate::model::{Interval, ResourceName};

fn nodes_of(world: &World, plan: &str) -> Value {
    let nodes = &world.plans[&plan.parse().unwrap()].settings().nodes;
    nodes.iter().map(|node| json!([node.name, node.capacity])).collect()
}

fn gpus_at(world: &World, plan: &str, at: i64) -> i64 {
    world.plans[&plan.parse().unwrap()].capacity_at(second(at)).0.get(&ResourceName::GPU)
}

/// Each placement's start, end and node.
fn history(world: &World, id: ReservationId) -> Value {
    let reservation = world.reservation(id).unwrap();
    let placements = reservation.owed_during(Interval::ALWAYS.until(second(500)));
    placements
        .map(|one| json!([one.start.millis() / 1000, one.end.millis() / 1000, one.node]))
        .collect()
}

#[test]
fn a_total_takes_its_amounts_from_the_plan_that_has_the_rest() {
    let mut world = two_nodes();
    world.apply("lab", json!({"capacity": gpus(6), "grace": "10s"}));
    assert_eq!(nodes_of(&world, "lab"), json!([["n1", gpus(4)], ["n2", gpus(2)]]));
    assert_eq!(nodes_of(&world, "default"), json!([["n1", gpus(0)], ["n2", gpus(2)]]));
    assert!(world.try_book_in("lab", 20, 20, gpus(3), 2).is_none());
    assert!(world.try_book(20, 20, gpus(3), 1).is_none());

    world.submit(job(gpus(1), 8, 1), json!({}));
    let slots = [("lab", 3), ("default", 1)].map(|(plan, count)| {
        let booked = world.try_book_in(plan, 20, 20, gpus(2), count).unwrap();
        world.submit(job(gpus(2), count, count), json!({"reservation": booked.id}))
    });
    world.until(20);
    assert_eq!(slots.map(|id| world.held(id).len()), [3, 1]);
}

#[test]
fn a_total_keeps_its_proportions_on_each_node_and_its_nodes_as_others_join() {
    let node = json!({"cpu": 96, "gpu": 8});
    let mut world =
        World::new(&[("b", "/r1", json!({"cpu": 96})), ("c", "/r1", node.clone())], json!({}));
    world.apply("lab", json!({"capacity": {"cpu": 16, "gpu": 16}}));
    world.add_node("d", "/r1", node.clone());
    world.add_node("a", "/r1", node);
    let half = json!({"cpu": 8, "gpu": 8});
    assert_eq!(nodes_of(&world, "lab"), json!([["c", half], ["d", half]]));
}

#[test]
fn the_changes_of_a_total_add_up_and_it_shares_the_outages_of_its_nodes() {
    let mut world = two_nodes();
    let less = |start, end| json!({"start": second(start), "end": second(end), "remove": gpus(2)});
    world.apply(
        "lab",
        json!({"capacity": gpus(6), "capacity_changes": [less(100, 300), less(200, 400)]}),
    );
    world.set_plan(json!({"capacity_changes": [{"start": second(500), "node": "n1"}]}));
    assert_eq!(
        [0, 100, 200, 300, 400, 500].map(|at| gpus_at(&world, "lab", at)),
        [6, 4, 2, 4, 6, 2]
    );
}

#[test]
fn a_total_shares_an_outage_of_all_nodes_and_what_the_rest_has_too_little_of() {
    let mut world = two_nodes();
    world.apply("lab", json!({"capacity": gpus(7)}));
    let less = |start, end| json!({"start": second(start), "end": second(end), "node": "n2", "remove": gpus(1)});
    let all = json!({"start": second(500), "end": second(600)});
    world.set_plan(json!({"capacity_changes": [less(100, 300), less(200, 400), all]}));
    assert_eq!(
        [0, 100, 200, 300, 400, 500, 600].map(|at| gpus_at(&world, "lab", at)),
        [7, 7, 6, 7, 7, 0, 7]
    );
    let slot = world.try_book_in("lab", 210, 20, gpus(1), 6).unwrap();
    let job = world.submit(job(gpus(1), 6, 6), json!({"reservation": slot.id}));
    world.until(210);
    assert_eq!(world.held(job).len(), 6);
}

#[test]
fn maintenance_goes_with_a_node_to_another_plan() {
    let mut world = two_nodes();
    world.set_plan(json!({"capacity_changes": [{"start": second(100), "node": "n1"}]}));
    world.apply("lab", json!({"nodes": [{"name": "n1", "capacity": gpus(4)}]}));
    assert_eq!([0, 100].map(|at| gpus_at(&world, "lab", at)), [4, 0]);
    world.apply("lab", json!({"capacity": gpus(1), "target": {"kind": "none"}}));
    assert_eq!([0, 100].map(|at| gpus_at(&world, "default", at)), [8, 4]);
}

#[test]
fn a_total_that_loses_a_node_takes_nothing_that_another_plan_has_promised() {
    let mut world = two_nodes();
    world.apply("lab", json!({"capacity": gpus(4)}));
    let slot = world.book(100, 20, gpus(3), 1);
    world.remove_node("n1");
    assert_eq!(nodes_of(&world, "lab"), json!([["n2", gpus(1)]]));
    assert!(!world.reservation(slot).unwrap().status.is_at_risk());
}

#[test]
fn a_total_that_fits_on_one_node_is_not_split() {
    let mut world = World::new(&[("a", "/r1", gpus(2)), ("b", "/r1", gpus(8))], json!({}));
    world.apply("lab", json!({"capacity": gpus(4)}));
    assert_eq!(nodes_of(&world, "lab"), json!([["b", gpus(4)]]));
}

#[test]
fn a_listed_node_counts_with_no_more_than_it_has() {
    let mut world = two_nodes();
    let listed = ["n1", "n3"].map(|name| json!({"name": name, "capacity": gpus(8)}));
    world.apply("lab", json!({"nodes": listed}));
    assert_eq!(nodes_of(&world, "lab"), json!([["n1", gpus(4)], ["n3", gpus(0)]]));
    let booked = world.try_book_in("lab", 100, 20, gpus(4), 1).unwrap().id;
    world.silent.insert("n1".parse().unwrap());
    world.until(40);
    assert!(world.reservation(booked).unwrap().status.is_at_risk());
    world.add_node("n3", "/r1", gpus(16));
    assert_eq!(history(&world, booked), json!([[100, 120, "n3"]]));
    assert_eq!(gpus_at(&world, "lab", 100), 8);
}

#[test]
fn an_open_slot_moves_with_its_history_once_none_of_its_work_is_left_on_its_node() {
    let mut world = two_nodes();
    let slot = world.book(10, 200, gpus(4), 1);
    let holder = world.submit(job(gpus(4), 1, 1), json!({"reservation": slot}));
    let borrower = world.submit(job(gpus(4), 1, 1), json!({}));
    world.until(20);
    assert_eq!((world.nodes_of(holder), world.nodes_of(borrower)), (vec!["n1"], vec!["n2"]));
    world.silent.insert("n1".parse().unwrap());
    world.until(59);
    assert_eq!(history(&world, slot), json!([[10, 50, "n1"], [50, 210, "n2"]]));
    assert_eq!((world.why(holder), preempted(&world).len()), (json!("reclaiming"), 1));
    world.until(60);
    assert_eq!(world.nodes_of(holder), ["n2"]);

    world.silent.clear();
    world.scheduler.kill(borrower, String::new()).unwrap();
    world.scheduler.drain(&"n2".parse().unwrap(), None, true).unwrap();
    world.now = second(61);
    world.until(70);
    assert!(world.reservation(slot).unwrap().status.is_at_risk());
    world.exit(world.held(holder)[0].id, 0);
    world.step();
    assert_eq!(history(&world, slot), json!([[10, 50, "n1"], [50, 70, "n2"], [70, 210, "n1"]]));
}

#[test]
fn the_open_occurrence_of_a_series_moves_too() {
    let mut world = two_nodes();
    let stages = json!([{"resources": gpus(4), "duration": "100s"}]);
    let series = world.book_series(json!({"earliest_start": second(10), "stages": stages, "recurrence": {"every": "200s", "count": 2}}));
    world.until(20);
    world.remove_node("n1");
    assert_eq!(history(&world, series), json!([[10, 20, "n1"], [20, 110, "n2"], [210, 310, "n2"]]));
}

#[test]
fn a_node_whose_worker_has_stopped_gets_no_work_and_keeps_its_bookings_for_a_restart() {
    let mut world = two_nodes();
    let slot = world.book(100, 20, gpus(4), 2);
    let borrower = world.submit(job(gpus(4), 2, 1), json!({}));
    let name = "n1".parse().unwrap();
    world.stop_worker(&name);
    world.until(10);
    assert_eq!(
        (world.nodes_of(borrower), world.reservation(slot).unwrap().version),
        (vec!["n2"], 1)
    );
    world.resume_worker(&name);
    world.until(11);
    assert_eq!(world.nodes_of(borrower), ["n2", "n1"]);
}
