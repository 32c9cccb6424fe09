use super::*;
use crate::model::{RefusalCode, State};

fn pool(gpu: u32) -> Value {
    json!({"capacity": {"gpu": gpu}, "horizon": "4d"})
}

impl World {
    /// The start of each occurrence in the first hours, negated if it is at risk.
    fn starts(&self, id: i64, hours: f64) -> Vec<f64> {
        let found = self.get(id);
        found
            .occurrences_in_order(Interval::ALWAYS.until(hour(hours)))
            .map(|one| slots(&one.allocation)[0].0 * if one.at_risk { -1.0 } else { 1.0 })
            .collect()
    }
}

#[test]
fn occurrences_share_the_one_offset_that_suits_all() {
    let mut world = World::new(pool(4));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    world.book(gpus(4, 1.0, (59.0, 60.0)));
    let refusal = world.refusal(every("1d", gpus(4, 1.0, (11.0, 12.0))));
    assert_eq!((refusal.shortfall[0].start, refusal.is_proved), (hour(59.0), true));
    world.book(every("1d", gpus(4, 1.0, (10.0, 14.0))));
    assert_eq!(world.starts(3, 80.0), [12.0, 36.0, 60.0]);
}

#[test]
fn an_open_ended_series_keeps_its_room_across_midnight_for_good() {
    let mut world = World::new(pool(4));
    world.book(every("1d", gpus(4, 2.0, (23.0, 25.0))));
    world.at(2400.0).refusal(gpus(1, 1.0, (2495.0, 2496.0)));
    world.refusal(gpus(1, 1.0, (2400.0, 2401.0)));
    let series = world.get(1);
    assert_eq!((series.version, series.entitlement(world.now).to_string()), (1, "gpu=4".into()));
    assert!(series.entitlement(hour(2401.0)).is_empty());
}

#[test]
fn a_counted_series_ends() {
    let mut world = World::new(pool(4));
    world.book(with(gpus(4, 1.0, (1.0, 2.0)), json!({"recurrence": {"every": "2h", "count": 3}})));
    world.book(gpus(4, 9.0, (6.0, 15.0)));
    assert_eq!(
        (world.starts(1, 99.0), world.get(1).state(hour(6.0))),
        (vec![1.0, 3.0, 5.0], State::Ended)
    );
}

#[test]
fn when_series_meet_the_junior_yields_though_it_got_there_first() {
    let mut world = World::new(pool(4));
    world.book(every("100h", gpus(4, 2.0, (11.0, 13.0))));
    world.book(every("96h", gpus(4, 2.0, (14.0, 16.0))));
    assert_eq!(world.at(14.5).events, []);
    assert_eq!(world.at(15.5).events, [(2, "at_risk")]);
    assert_eq!(
        (world.starts(1, 120.0), world.starts(2, 120.0)),
        (vec![11.0, 111.0], vec![14.0, -110.0])
    );
    world.cancel(1);
    assert_eq!(world.events, [(2, "restored")]);
}

#[test]
fn maintenance_touches_only_the_occurrence_that_it_meets() {
    let mut world = World::new(pool(8));
    world.book(every("1d", gpus(4, 1.0, (10.0, 11.0))));
    world.book(with(every("1d", gpus(4, 1.0, (10.0, 14.0))), json!({"movable": true})));
    let outage = json!({"capacity_changes": [{"start": hour(34.0), "end": hour(35.0)}]});
    assert_eq!(world.reshape(with(pool(8), outage)), [(1, "at_risk"), (2, "moved")]);
    assert_eq!(
        (world.starts(1, 72.0), world.starts(2, 72.0)),
        (vec![10.0, -34.0, 58.0], vec![10.0, 35.0, 58.0])
    );
    assert!(!world.get(1).is_at_risk(hour(35.0)));
}

#[test]
fn a_series_whose_node_has_left_settles_on_another() {
    let on = |names: &[&str]| {
        let node = |name| json!({"name": name, "capacity": {"gpu": 4}});
        json!({"nodes": names.iter().map(node).collect::<Vec<_>>(), "horizon": "4d"})
    };
    let mut world = World::new(on(&["a", "b"]));
    world.book(every("1d", gpus(4, 1.0, (10.0, 11.0))));
    assert_eq!(world.at(30.0).reshape(on(&["b"])), [(1, "moved")]);
    assert_eq!(world.at(500.0).events, []);
    let node =
        |key| world.get(1).occurrence(hour(key)).unwrap().allocation[0].node.clone().unwrap();
    assert_eq!((node(10.0).as_str(), node(490.0).as_str()), ("a", "b"));
}

#[test]
fn a_change_spares_what_has_begun_and_a_release_spares_the_rest() {
    let mut world = World::new(pool(4));
    world.book(every("1d", gpus(4, 2.0, (10.0, 12.0))));
    world.at(35.0).update(1, every("1d", gpus(2, 1.0, (15.0, 16.0)))).unwrap();
    assert!(world.release(1));
    let all = Vec::from_iter(world.get(1).occurrences_in_order(Interval::ALWAYS).take(4));
    let all: Vec<_> = all.iter().flat_map(|one| slots(&one.allocation)).collect();
    assert_eq!(all, [(10.0, 12.0, 4), (34.0, 35.0, 4), (39.0, 40.0, 2), (63.0, 64.0, 2)]);
    world.at(50.0).cancel(1);
    assert_eq!(world.starts(1, 999.0), [10.0, 34.0, 39.0]);
}

#[test]
fn occurrences_count_against_each_other_in_an_average() {
    let mut world = World::new(with(pool(4), json!({"quota": {"average": "25%"}})));
    assert_eq!(
        world.refusal(every("2h", gpus(4, 1.0, (0.0, 2.0)))).code,
        RefusalCode::QuotaExceeded
    );
    world.book(every("4h", gpus(4, 1.0, (0.0, 2.0))));
}

#[test]
fn a_series_makes_room_and_has_limits() {
    let mut world = World::new(pool(4));
    world.book(with(gpus(4, 1.0, (34.0, 40.0)), json!({"movable": true})));
    world.book(every("1d", gpus(4, 1.0, (10.0, 11.0))));
    assert_eq!(world.events, [(1, "moved")]);
    assert_eq!(world.invalid_field(every("1h", gpus(1, 2.0, (0.0, 2.0)))), "recurrence");
    assert_eq!(world.invalid_field(every("2s", gpus(1, 0.0001, (0.0, 1.0)))), "recurrence");
}

#[test]
fn a_followed_plan_wakes_for_each_occurrence() {
    let mut world = World::new(with(
        pool(4),
        json!({"target": {"kind": "builtin"}, "grace": "1h", "horizon": "99d"}),
    ));
    world
        .book(with(gpus(4, 2.0, (10.0, 12.0)), json!({"recurrence": {"every": "1d", "count": 2}})));
    let mut wakes = Vec::new();
    while world.plan.next_due() <= hour(36.0) {
        let due = world.plan.next_due().max(world.now);
        let revision = world.plan.near_revision();
        assert_eq!(world.plan.advance(due), []);
        if world.plan.near_revision() != revision {
            wakes.push((due.millis() as f64 / 3_600_000.0, world.plan.near().count()));
        }
    }
    let day = |day: f64| [(day + 9.0, 1), (day + 10.0, 1), (day + 11.0, 1), (day + 12.0, 0)];
    assert_eq!(wakes, [day(0.0), day(24.0)].concat());
}
