//! Containers that name no memory.

use super::*;

const GIB: i64 = 1 << 30;

fn node() -> World {
    let mut world = World::new(&[], json!({}));
    let spec = json!({"capacity": {"cpu": 8, "memory": "4Gi"}, "enforces_limits": true});
    world.scheduler.register(&"n1".parse().unwrap(), from(spec)).unwrap();
    world.step();
    world
}

fn shared(world: &mut World) -> (i64, i64) {
    let orders = world.scheduler.orders(&"n1".parse().unwrap(), 1).unwrap();
    orders.shared_memory.map(|shared| (shared.now, shared.soon)).unwrap()
}

#[test]
fn they_share_what_is_neither_granted_nor_owed() {
    let mut world = node();
    world.submit(job(json!({"memory": "1Gi"}), 1, 1), json!({}));
    world.book(20, 20, json!({"memory": "2Gi"}), 1);
    for (at, now, soon) in [(9, 3, 3), (10, 3, 1), (30, 1, 1), (40, 3, 3)] {
        world.until(at);
        assert_eq!(shared(&mut world), (now * GIB, soon * GIB), "at {at}");
    }
}

#[test]
fn a_borrower_leaves_with_grace_and_stays_away_while_all_memory_is_booked() {
    let mut world = node();
    let borrower = world.submit(job(json!({"cpu": 1}), 1, 1), json!({}));
    world.book(20, 20, json!({"memory": "4Gi"}), 1);
    for (at, held) in [(9, 1), (10, 0), (39, 0), (40, 1)] {
        world.until(at);
        assert_eq!(world.held(borrower).len(), held, "at {at}");
    }
    assert_eq!(world.containers[&ContainerId(1)].ends_at, Some(second(20)));
}

#[test]
fn what_booked_work_holds_of_it_is_not_lent() {
    let mut world = node();
    let slot = world.book(0, 100, json!({"cpu": 1}), 1);
    world.submit(job(json!({"cpu": 1}), 1, 1), json!({"reservation": slot}));
    let report = Report { booked_work_memory: Some(3 * GIB), ..Report::default() };
    world.scheduler.report(&"n1".parse().unwrap(), &report).unwrap();
    let borrower = world.submit(job(json!({"memory": "1Gi"}), 4, 1), json!({}));
    assert_eq!(world.held(borrower).len(), 1);
}

#[test]
fn borrowers_leave_when_booked_work_grows_into_what_they_were_granted() {
    let mut world = node();
    let slot = world.book(0, 100, json!({"cpu": 1}), 1);
    let borrower = world.submit(job(json!({"memory": "1Gi"}), 4, 1), json!({}));
    world.submit(job(json!({"cpu": 1}), 1, 1), json!({"reservation": slot}));
    let name = "n1".parse().unwrap();
    let shared = world.scheduler.orders(&name, 1).unwrap().shared_memory.unwrap();
    assert_eq!((shared.now, shared.booked_now), (0, 4 * GIB));
    let report = Report { booked_work_memory: Some(GIB + 1), ..Report::default() };
    world.scheduler.report(&name, &report).unwrap();
    world.step();
    assert_eq!(world.held(borrower).len(), 2);
}

#[test]
fn what_has_yielded_waits_until_there_is_as_much_as_it_held() {
    for is_booked in [false, true] {
        let mut world = node();
        let slot = world.book(0, 100, json!({"cpu": 1}), 1);
        let more = if is_booked { json!({"reservation": slot}) } else { json!({}) };
        let large = world.submit(job(json!({"cpu": 1}), 1, 1), more);
        world.book(20, 20, json!({"memory": "2Gi"}), 1);
        world.until(15);
        let yielded = json!([{"id": "1", "held": 3 * GIB}]);
        let report: crate::wire::Report =
            from(json!({"ended": [{"id": "1", "exit_code": 143}], "yielded": yielded}));
        world.scheduler.report(&"n1".parse().unwrap(), &report.into()).unwrap();
        let small = world.submit(job(json!({"cpu": 1}), 1, 1), json!({}));
        assert_eq!(world.held(small).len(), 1);
        for (at, held) in [(16, 0), (39, 0), (40, 1)] {
            world.until(at);
            assert_eq!(world.held(large).len(), held, "at {at}, booked: {is_booked}");
        }
    }
}
