//! Rules and grids in zones. In Berlin the clocks went forward on 28 March 2021, and back on
//! 31 October.

use super::*;
use crate::model::{Clocks, RefusalCode, Schedule, Zone};

fn berlin(time: &str) -> Timestamp {
    let zone: Zone = "Europe/Berlin".parse().unwrap();
    zone.instant(format!("2021-{time}:00").parse().unwrap())
}

fn world_in_march(settings: Value) -> World {
    let mut world = World::new(with(json!({"capacity": {"gpu": 4}}), settings));
    world.now = berlin("03-20T12:00");
    world
}

fn between(start: Timestamp, end: Timestamp, hours: f64) -> Value {
    with(gpus(4, hours, (0.0, 0.0)), json!({"earliest_start": start, "deadline": end}))
}

fn daily(request: Value) -> Value {
    with(request, json!({"recurrence": {"rule": "FREQ=DAILY", "time_zone": "Europe/Berlin"}}))
}

fn span_on(series: &Reservation, key: &str) -> Interval {
    series.occurrence(berlin(key)).unwrap().span()
}

#[test]
fn a_rules_window_closes_by_the_clock() {
    // The first night, too, may be the short one, and the long one may lie beyond the horizon.
    for (first, next) in [("03-25", "03-26"), ("03-27", "03-28")] {
        let mut world = world_in_march(json!({"horizon": "30d"}));
        let night =
            between(berlin(&format!("{first}T20:00")), berlin(&format!("{next}T08:00")), 4.0);
        let series = world.try_book(with(daily(night), json!({"prefer": "latest"}))).unwrap();
        for (key, morning) in [("03-27", "03-28"), ("03-28", "03-29"), ("10-30", "10-31")] {
            let end = berlin(&format!("{morning}T08:00"));
            let expected = Interval::ending(end, Duration::HOUR.times(4));
            assert_eq!(span_on(&series, &format!("{key}T20:00")), expected, "{first} {key}");
        }
    }
}

#[test]
fn on_the_short_night_an_occurrence_starts_sooner_or_keeps_an_exact_start() {
    let mut world = world_in_march(json!({"horizon": "30d"}));
    let latest = with(
        between(berlin("03-25T20:00"), berlin("03-26T04:00"), 4.0),
        json!({"prefer": "latest"}),
    );
    let series = world.try_book(daily(latest)).unwrap();
    assert_eq!(
        span_on(&series, "03-27T20:00"),
        Interval::new(berlin("03-27T23:00"), berlin("03-28T04:00"))
    );
    world.cancel(1);
    let series =
        world.try_book(daily(between(berlin("03-25T01:00"), berlin("03-25T05:00"), 4.0))).unwrap();
    assert_eq!(
        span_on(&series, "03-28T01:00"),
        Interval::new(berlin("03-28T01:00"), berlin("03-28T06:00"))
    );
}

#[test]
fn a_rule_must_leave_each_occurrence_its_time_as_a_period_must() {
    let mut world = world_in_march(json!({}));
    let long = between(berlin("03-22T09:00"), berlin("03-24T09:00"), 30.0);
    let invalid = world.invalid(daily(long));
    assert_eq!(invalid.detail, "repeats after 1d, but the stages need 1d6h");
}

#[test]
fn the_grid_follows_the_clocks_of_the_plans_zone() {
    let mut world = world_in_march(json!({"granularity": "1d", "time_zone": "Europe/Berlin"}));
    let midnights = ["03-27T00:00", "03-28T00:00", "03-30T00:00"].map(berlin);
    for midnight in midnights {
        let booked = world.try_book(between(berlin("03-26T12:00"), berlin("04-30T00:00"), 24.0));
        assert_eq!(booked.unwrap().span.start, midnight);
    }
    let latest = with(
        between(berlin("03-21T00:00"), berlin("04-05T13:00"), 24.0),
        json!({"prefer": "latest"}),
    );
    assert_eq!(world.try_book(latest).unwrap().span.start, berlin("04-04T00:00"));

    let mut world = World::new(
        json!({"capacity": {"gpu": 4}, "granularity": "1h", "time_zone": "Asia/Kolkata"}),
    );
    assert_eq!(world.book(gpus(4, 1.0, (3.5, 4.5))), [(3.5, 4.5, 4)]);
    let invalid = world.invalid(with(gpus(4, 1.0, (6.0, 7.0)), json!({"if_full": "wait"})));
    assert_eq!(invalid.field, "earliest_start");
    assert!(invalid.detail.contains("1h by the clocks of Asia/Kolkata"), "{invalid}");
    assert!(invalid.detail.ends_with("T05:30:00Z and 1970-01-01T06:30:00Z"), "{invalid}");
}

#[test]
fn a_series_follows_new_rules_for_its_zone() {
    let mut world = world_in_march(json!({"horizon": "30d"}));
    let booked =
        world.try_book(daily(between(berlin("03-22T09:00"), berlin("03-22T10:00"), 1.0))).unwrap();
    // As if it had been planned by data in which Berlin has no summer time.
    let mut old = Reservation::clone(&booked);
    let winter = Clocks::of(&"Africa/Lagos".parse().unwrap(), world.now);
    let rule = old.terms.recurrence.as_mut().unwrap();
    rule.skip.insert(berlin("03-30T10:00"));
    let schedule = Schedule::new(rule, booked.terms.earliest_start, Some(winter)).unwrap();
    old.set_schedule(schedule.into());
    assert_eq!(span_on(&old, "03-29T10:00").start, berlin("03-29T10:00"));

    world.now = berlin("03-24T09:30");
    let old = Arc::new(old);
    world.stored.insert(old.id, old.clone());
    world.plan = Plan::loaded(world.plan.version().clone(), &world.groups, vec![old], world.now);
    let repairs = world.plan.advance(world.now);
    world.record(repairs);
    assert_eq!(world.events, [(1, "moved")]);
    let series = world.get(1);
    let starts =
        series.occurrences_in_order(Interval::new(berlin("03-27T00:00"), berlin("04-01T00:00")));
    let expected = ["03-27T09:00", "03-28T09:00", "03-29T09:00", "03-31T09:00"].map(berlin);
    assert_eq!(starts.map(|one| one.span().start).collect::<Vec<_>>(), expected);
    let at_nine = between(berlin("03-29T09:00"), berlin("03-29T10:00"), 1.0);
    assert_eq!(world.refusal(at_nine).code, RefusalCode::NoRoom);
}

#[test]
fn whole_days_that_overlap_on_the_short_one_are_told_so() {
    let mut world = world_in_march(json!({"horizon": "30d"}));
    let day = between(berlin("03-22T00:00"), berlin("03-23T00:00"), 24.0);
    let refusal = world.refusal(daily(day));
    assert_eq!(refusal.code, RefusalCode::NoRoom);
    assert!(refusal.detail.ends_with("ask for 23h or less"), "{}", refusal.detail);
}
