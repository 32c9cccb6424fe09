//! A change alters what it names, and nothing else.

use super::*;

fn pool(gpu: u32) -> Value {
    json!({"capacity": {"gpu": gpu}, "horizon": "10d"})
}

/// So many gangs of one container that takes all of a pool of four.
fn in_turn(gangs: u32, hours: f64, window: (f64, f64)) -> Value {
    let stage = with(stage(4, gangs, hours), json!({"gang": 1}));
    with(gpus(1, hours, window), json!({"stages": [stage]}))
}

fn counted(count: u32, request: Value) -> Value {
    with(request, json!({"recurrence": {"every": "1d", "count": count}}))
}

#[test]
fn an_occurrence_within_the_notice_outlives_each_change() {
    let mut world = World::new(with(pool(4), json!({"notice": "6h"})));
    world.book(counted(2, gpus(2, 1.0, (10.0, 11.0))));
    world.at(9.0).resize(1, json!({"containers": 1})).unwrap();
    assert_eq!(world.all_slots(1, 99.0), [(10.0, 11.0, 1), (34.0, 35.0, 1)]);
    world.resize(1, json!({"extend_by": "30m"})).unwrap();
    world.update(1, counted(3, gpus(1, 1.5, (10.0, 11.5)))).unwrap();
    assert_eq!(world.all_slots(1, 99.0), [(10.0, 11.5, 1), (34.0, 35.5, 1), (58.0, 59.5, 1)]);
    world.update(1, counted(2, gpus(3, 1.5, (10.5, 12.0)))).unwrap();
    assert_eq!(world.all_slots(1, 99.0), [(10.5, 12.0, 3), (34.5, 36.0, 3)]);
}

#[test]
fn a_change_that_comes_too_late_for_the_next_occurrence_is_refused() {
    let mut world = World::new(pool(4));
    world.book(gpus(4, 4.0, (8.0, 12.0)));
    world.book(counted(3, gpus(4, 1.0, (8.0, 13.0))));
    world.at(11.5).cancel(1);
    for request in [gpus(4, 2.0, (8.0, 13.0)), gpus(4, 1.0, (7.0, 8.0))] {
        let Err(Rejection::Invalid(invalid)) = world.update(2, counted(3, request)) else {
            panic!()
        };
        assert!(
            invalid.detail.contains("too late for the occurrence at 1970-01-01T12:00"),
            "{invalid}"
        );
    }
    world.resize(2, json!({"extend_by": "1h"})).unwrap();
    assert_eq!(world.all_slots(2, 99.0), [(12.0, 14.0, 4), (36.0, 38.0, 4), (60.0, 62.0, 4)]);
}

#[test]
fn starts_stay_when_earlier_room_has_come_free() {
    let mut world = World::new(pool(4));
    world.book(gpus(4, 3.0, (24.0, 27.0)));
    world.book(counted(2, gpus(4, 1.0, (24.0, 32.0))));
    world.book(gpus(4, 1.0, (24.0, 40.0)));
    world.cancel(1);
    assert_eq!(world.update(3, gpus(2, 2.0, (24.0, 44.0))), Ok(vec![(28.0, 30.0, 2)]));
    world.cancel(3);
    world.resize(2, json!({"extend_by": "30m"})).unwrap();
    world.update(2, counted(3, gpus(3, 1.5, (24.0, 32.0)))).unwrap();
    assert_eq!(world.all_slots(2, 99.0), [(27.0, 28.5, 3), (51.0, 52.5, 3), (75.0, 76.5, 3)]);
    assert_eq!(world.get(2).terms.deadline, hour(32.0));
}

#[test]
fn gangs_in_turn_keep_the_first_start_however_they_are_resized() {
    let mut world = World::new(pool(4));
    world.book(with(in_turn(3, 2.0, (0.0, 10.0)), json!({"prefer": "latest"})));
    assert_eq!(world.resize(1, json!({"containers": 2})), Ok(vec![(4.0, 6.0, 1), (6.0, 8.0, 1)]));
    assert_eq!(
        world.resize(1, json!({"extend_by": "30m"})),
        Ok(vec![(4.0, 6.5, 1), (6.5, 9.0, 1)])
    );
    world.at(5.0);
    assert_eq!(
        world.resize(1, json!({"extend_by": "1h"})),
        Ok(vec![(4.0, 7.5, 1), (7.5, 11.0, 1)])
    );
    assert_eq!(
        world.resize(1, json!({"shorten_by": "1h"})),
        Ok(vec![(4.0, 6.5, 1), (7.5, 10.0, 1)])
    );
    assert_eq!(world.resize(1, json!({"containers": 1})), Ok(vec![(4.0, 6.5, 1)]));
}

#[test]
fn a_running_occurrence_is_extended_with_the_rest_or_not_at_all() {
    let mut world = World::new(pool(4));
    world.book(counted(2, gpus(4, 1.0, (10.0, 11.0))));
    world.book(gpus(1, 1.0, (12.0, 13.0)));
    world.at(10.5).resize(1, json!({"containers": 3})).unwrap();
    world.resize(1, json!({"extend_by": "1h"})).unwrap();
    assert_eq!(world.all_slots(1, 99.0), [(10.0, 12.0, 4), (34.0, 36.0, 3)]);
    assert!(matches!(world.resize(1, json!({"extend_by": "1h"})), Err(Rejection::Refused(_))));
    world.at(35.0).resize(1, json!({"extend_by": "1h"})).unwrap();
    assert_eq!(world.all_slots(1, 99.0), [(10.0, 12.0, 4), (34.0, 37.0, 3)]);
}

#[test]
fn a_series_grows_by_moving_several_others_or_none() {
    let mut world = World::new(pool(4));
    world.book(counted(3, gpus(4, 1.0, (10.0, 11.0))));
    for start in [11.0, 35.0] {
        world.book(with(gpus(4, 1.0, (start, start + 5.0)), json!({"movable": true})));
    }
    world.book(gpus(4, 1.0, (59.0, 60.0)));
    assert!(matches!(world.resize(1, json!({"extend_by": "1h"})), Err(Rejection::Refused(_))));
    assert_eq!(world.events, []);
    world.cancel(4);
    world.resize(1, json!({"extend_by": "1h"})).unwrap();
    assert_eq!(world.events, [(2, "moved"), (3, "moved")]);
}

#[test]
fn what_has_lost_its_node_can_still_shrink() {
    let mut world = World::new(nodes(&[2, 2]));
    world.book(gpus(4, 4.0, (0.0, 4.0)));
    assert_eq!(world.at(1.0).reshape(nodes(&[2])), [(1, "at_risk")]);
    assert_eq!(world.resize(1, json!({"shorten_by": "1h"})), Ok(vec![(0.0, 3.0, 2); 2]));
    world.resize(1, json!({"containers": 2})).unwrap();
    assert_eq!(world.events, [(1, "restored")]);
}

#[test]
fn a_release_hands_back_only_what_runs() {
    let mut world = World::new(pool(4));
    let stages = json!({"stages": [stage(4, 1, 2.0), stage(2, 1, 2.0)], "combine": "order_no_gap"});
    world.book(with(gpus(1, 4.0, (10.0, 14.0)), stages));
    assert!(!world.at(9.0).release(1));
    assert!(world.at(11.0).release(1));
    assert_eq!(world.all_slots(1, 99.0), [(10.0, 11.0, 1), (12.0, 14.0, 1)]);
    assert!(!world.get(1).status.is_cancelled() && !world.release(1));
    world.book(gpus(4, 1.0, (11.0, 12.0)));
    assert!(world.at(13.0).release(1));
    assert_eq!(world.get(1).status, Status::Released);
}

#[test]
fn a_wider_window_lets_what_is_at_risk_escape() {
    let mut world = World::new(pool(4));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    let outage = json!({"capacity_changes": [{"start": hour(10.0), "end": hour(12.0)}]});
    assert_eq!(world.reshape(with(pool(4), outage)), [(1, "at_risk")]);
    assert_eq!(world.update(1, gpus(3, 1.0, (10.0, 12.0))), Ok(vec![(10.0, 11.0, 3)]));
    assert_eq!(world.update(1, gpus(3, 1.0, (10.0, 14.0))), Ok(vec![(12.0, 13.0, 3)]));
    assert!(!world.get(1).status.is_at_risk());
}

#[test]
fn occurrences_at_risk_grow_with_the_rest_but_only_within_the_policy() {
    let settings = with(pool(4), json!({"quota": {"peak": {"gpu": 3}}}));
    let mut world = World::new(settings.clone());
    world.book(counted(2, gpus(2, 1.0, (10.0, 11.0))));
    world.reshape(with(settings, json!({"capacity_changes": [{"start": hour(1.0)}]})));
    assert!(matches!(world.resize(1, json!({"containers": 4})), Err(Rejection::Refused(_))));
    world.resize(1, json!({"containers": 3})).unwrap();
    assert_eq!(world.all_slots(1, 99.0), [(10.0, 11.0, 3), (34.0, 35.0, 3)]);
    assert!(world.get(1).status.is_at_risk());
}

#[test]
fn a_later_time_of_day_adds_nothing_to_a_count() {
    let mut world = World::new(pool(4));
    world.book(counted(3, gpus(1, 1.0, (10.0, 11.0))));
    world.at(12.0).update(1, counted(3, gpus(1, 1.0, (20.0, 21.0)))).unwrap();
    assert_eq!(world.all_slots(1, 99.0), [(10.0, 11.0, 1), (44.0, 45.0, 1), (68.0, 69.0, 1)]);
}

#[test]
fn a_refused_extension_blames_only_what_is_in_its_way() {
    let mut world = World::new(pool(4));
    for start in [50.0, 51.0, 10.0] {
        world.book(gpus(4, 1.0, (start, start + 1.0)));
    }
    let Err(Rejection::Refused(refusal)) = world.resize(1, json!({"extend_by": "30m"})) else {
        panic!("it has no room");
    };
    assert_eq!(Vec::from_iter(refusal.shortfall.iter().map(|one| one.start)), [hour(51.0)]);
}
