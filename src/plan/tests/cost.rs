//! What one request may cost.

use super::*;
use crate::model::{RefusalCode, Schedule};

fn seconds(count: usize) -> Value {
    json!({"stages": vec![json!({"resources": {"gpu": 1}, "duration": "1s"}); count], "combine": "order"})
}

#[test]
fn the_limits_bind_the_product_over_a_whole_horizon() {
    let mut world = World::new(json!({"capacity": {"gpu": 4}}));
    let last_second = json!({
        "earliest_start": hour(8760.0) - Duration::SECOND,
        "stages": [{"resources": {"gpu": 1}, "duration": "1ms"}],
    });
    assert!(world.invalid(every("10ms", last_second)).detail.contains("over 110000 occurrences"));
    assert!(world.invalid(every("5m", seconds(20))).detail.contains("limit of 500000 placements"));
    let sweep = json!({"stages": [{"resources": {"gpu": 4}, "containers": 500_001, "gang": 1, "duration": "1s"}]});
    assert_eq!(world.invalid_field(sweep), "stages");

    // Its first year has one day, and every second year after that has all.
    let rule = "FREQ=YEARLY;INTERVAL=2;BYDAY=MO,TU,WE,TH,FR,SA,SU;BYHOUR=0,4,8,12,16,20";
    let mut late =
        with(seconds(100), json!({"earliest_start": hour(8736.0), "recurrence": {"rule": rule}}));
    late["stages"][0] =
        json!({"resources": {"gpu": 4}, "containers": 200, "gang": 1, "duration": "1s"});
    assert_eq!(world.invalid_field(late), "recurrence");

    let mut world = World::new(nodes(&[1; 100]));
    let wide = json!({"stages": [stage(1, 100, 0.5)]});
    assert_eq!(world.invalid_field(every("1h", wide)), "recurrence");
}

#[test]
fn a_search_stops_where_a_full_plan_splits_a_request_into_too_many_placements() {
    let capacity: Value = (0..63).map(|n| (format!("r{n}"), json!(1))).collect();
    let capacity = with(capacity, json!({"gpu": 100_000}));
    let mut world = World::new(json!({"capacity": capacity, "horizon": "30d"}));
    world.book(gpus(99_999, 720.0, (0.0, 720.0)));
    let sweep = json!({"stages": [{"resources": {"gpu": 1}, "containers": 62_501, "gang": 1, "duration": "1s"}]});
    let refusal = world.refusal(sweep);
    assert_eq!(refusal.code, RefusalCode::SearchLimit);
    assert!(refusal.detail.contains("62500 placements"), "{}", refusal.detail);
}

#[test]
fn a_stored_series_beyond_the_limits_is_ended_and_a_horizon_cannot_make_one() {
    let settings = json!({"capacity": {"gpu": 4}, "horizon": "1h"});
    let mut world = World::new(settings.clone());
    let brief = json!({"stages": [{"resources": {"gpu": 1}, "duration": "1ms"}], "earliest_start": hour(0.5)});
    let booked = world.try_book(every("10s", brief)).unwrap();
    let longer = World::version(with(settings, json!({"horizon": "365d"})), world.now);
    assert_eq!(world.plan.check_series(&longer.settings, world.now).unwrap_err().field, "horizon");

    let mut dense = Reservation::clone(&booked);
    let rule = dense.terms.recurrence.as_mut().unwrap();
    rule.every = Some(Duration::from_millis(2));
    let schedule = Schedule::new(rule, hour(0.5), None).unwrap();
    dense.set_schedule(schedule.into());
    let version = world.plan.version().clone();
    let mut plan = Plan::loaded(version, &world.groups, vec![dense.into()], world.now);
    let [repair] = &plan.advance(world.now)[..] else { panic!() };
    assert_eq!(repair.reservation.span.end, hour(0.5) + Duration::from_millis(219_999));
}
