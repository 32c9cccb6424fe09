use super::*;
use crate::model::Resize;

fn pool(gpu: u32) -> Value {
    json!({"capacity": {"gpu": gpu}})
}

#[test]
fn a_refused_update_keeps_the_old_room() {
    let mut world = World::new(pool(4));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    world.book(gpus(4, 1.0, (11.0, 12.0)));
    assert!(matches!(world.update(1, gpus(4, 1.5, (10.0, 11.5))), Err(Rejection::Refused(_))));
    world.refusal(gpus(1, 0.5, (10.5, 11.0)));
    assert_eq!(world.update(1, gpus(4, 1.5, (9.0, 11.5))), Ok(vec![(9.0, 10.5, 4)]));
}

#[test]
fn a_running_reservation_can_grow_shrink_and_end_but_not_move() {
    let mut world = World::new(pool(8));
    world.book(gpus(4, 4.0, (10.0, 20.0)));
    world.at(11.0);
    assert_eq!(world.update(1, gpus(4, 8.0, (10.0, 20.0))), Ok(vec![(10.0, 18.0, 4)]));
    assert!(matches!(world.update(1, gpus(4, 8.0, (12.0, 20.0))), Err(Rejection::Invalid(_))));
    assert_eq!(
        world.update(1, gpus(2, 8.0, (10.0, 20.0))),
        Ok(vec![(10.0, 11.0, 4), (11.0, 18.0, 2)])
    );
    assert_eq!(
        world.update(1, gpus(6, 7.0, (10.0, 20.0))),
        Ok(vec![(10.0, 11.0, 4), (11.0, 17.0, 6)])
    );
    world.at(12.0).cancel(1);
    assert_eq!(slots(&world.get(1).allocation), [(10.0, 11.0, 4), (11.0, 12.0, 6)]);
    assert_eq!(world.book(gpus(8, 6.0, (12.0, 18.0))), [(12.0, 18.0, 8)]);
}

#[test]
fn a_tighter_policy_evicts_nothing_and_lets_a_booking_shrink() {
    let mut world = World::new(pool(8));
    world.book(gpus(8, 2.0, (10.0, 12.0)));
    let tight = json!({"quota": {"peak": "25%"}, "max_length": "1h"});
    assert_eq!(world.reshape(with(pool(8), tight)), []);
    assert_eq!(world.update(1, gpus(6, 2.0, (10.0, 12.0))), Ok(vec![(10.0, 12.0, 6)]));
    assert!(world.update(1, gpus(7, 2.0, (10.0, 12.0))).is_err());
    assert!(world.update(1, gpus(6, 2.0, (11.0, 13.0))).is_err());
}

#[test]
fn lost_capacity_moves_what_can_move_and_marks_the_rest_until_it_returns() {
    let mut world = World::new(pool(8));
    world.book(with(gpus(4, 1.0, (10.0, 14.0)), json!({"movable": true})));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    assert_eq!(world.at(8.0).reshape(pool(6)), [(1, "moved")]);
    assert_eq!(slots(&world.get(1).allocation), [(11.0, 12.0, 4)]);
    assert_eq!(world.reshape(pool(3)), [(1, "at_risk"), (2, "at_risk")]);
    assert_eq!(world.reshape(pool(4)), [(1, "restored"), (2, "restored")]);
}

#[test]
fn a_cancellation_restores_the_junior_that_was_put_at_risk() {
    let mut world = World::new(pool(8));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    world.book(with(gpus(4, 1.0, (10.0, 11.0)), json!({"priority": 1})));
    assert_eq!(world.reshape(pool(4)), [(1, "at_risk")]);
    world.cancel(2);
    assert!(!world.get(1).status.is_at_risk());
}

#[test]
fn the_rest_of_what_is_at_risk_is_restored_when_maintenance_ends() {
    let mut world = World::new(pool(4));
    world.book(gpus(4, 4.0, (10.0, 14.0)));
    let outage = json!({"capacity_changes": [{"start": hour(9.0), "end": hour(11.0)}]});
    assert_eq!(world.reshape(with(pool(4), outage)), [(1, "at_risk")]);
    assert_eq!(world.at(10.999).events, []);
    assert_eq!(world.at(11.0).events, [(1, "restored")]);
}

#[test]
fn a_container_leaves_a_lost_node_only_before_it_starts() {
    let nodes = |names: &[&str]| {
        let nodes: Vec<_> =
            names.iter().map(|name| json!({"name": name, "capacity": {"gpu": 2}})).collect();
        json!({"nodes": nodes})
    };
    let mut world = World::new(nodes(&["a", "b"]));
    world.book(gpus(1, 4.0, (0.0, 4.0)));
    world.book(gpus(1, 1.0, (2.0, 3.0)));
    assert_eq!(world.at(1.0).reshape(nodes(&["b"])), [(1, "at_risk"), (2, "moved")]);
    assert_eq!(world.get(2).allocation[0].node.as_ref().unwrap().as_str(), "b");
}

#[test]
fn the_past_is_counted_against_the_capacity_of_its_time() {
    let mut world = World::new(pool(4));
    world.book(gpus(3, 2.0, (0.0, 2.0)));
    let first = world.plan.version().clone();
    world.at(1.0).reshape(pool(6));
    let versions = [first, world.plan.version().clone()];
    let past = past_availability(&versions, &[world.get(1)], Interval::new(hour(0.0), hour(3.0)));
    let shown: Vec<_> =
        past.iter().map(|step| format!("{} of {}", step.free, step.capacity)).collect();
    assert_eq!(shown, ["gpu=1 of gpu=4", "gpu=3 of gpu=6", "gpu=6 of gpu=6"]);
}

#[test]
fn the_audit_finds_each_kind_of_fault() {
    let mut world = World::new(with(pool(4), json!({"quota": {"average": "10%"}})));
    let good = world.try_book(gpus(3, 3.0, (1.0, 5.0))).unwrap();
    let findings = |other: Reservation| {
        let all = [good.clone(), Arc::new(Reservation { id: ReservationId(2), ..other })];
        let findings = audit(world.plan.version(), &world.groups, &all, world.now);
        findings.into_iter().map(|finding| finding.detail).collect::<Vec<_>>().join("; ")
    };
    let changed = |change: fn(&mut Placement)| {
        let mut allocation = good.allocation.clone();
        change(&mut allocation[0]);
        findings(Reservation::clone(&good).with_allocation(allocation))
    };
    assert!(changed(|_| {}).contains("has 4 of gpu, but 6 is booked"));
    assert!(changed(|_| {}).contains("too much gpu is booked by ada"));
    assert!(changed(|p| p.containers = 1).contains("wrong number of containers"));
    assert!(changed(|p| p.end = hour(3.0)).contains("shorter than asked"));
    assert!(changed(|p| (p.start, p.end) = (hour(4.0), hour(7.0))).contains("outside its window"));
    assert!(changed(|p| p.node = "x".parse().ok()).contains("x has 0 of gpu"));
}

#[test]
fn what_is_at_risk_can_be_shortened_and_may_then_fit() {
    let mut world = World::new(pool(4));
    world.book(gpus(4, 8.0, (10.0, 20.0)));
    world.at(11.0);
    let outage = json!({"capacity_changes": [{"start": hour(14.0), "end": hour(15.0)}]});
    assert_eq!(world.reshape(with(pool(4), outage)), [(1, "at_risk")]);
    let resize = Resize { shorten_by: Some(Duration::HOUR.times(2)), ..Resize::default() };
    for (end, at_risk) in [(16.0, true), (14.0, false)] {
        let shortened = world.change(Petition::Resize { id: ReservationId(1), resize });
        assert_eq!(
            (shortened, world.get(1).status.is_at_risk()),
            (Ok(vec![(10.0, end, 4)]), at_risk)
        );
    }
}
