//! Random iCalendar rules, beside an implementation that shares nothing with ours. `.ci/rules` runs it.

use std::process::Command;

use earmark::model::{Interval, Schedule, Timestamp};
use serde::Deserialize;
use serde_json::json;

const CASES: usize = 3000;

/// The `most` first times of a rule from `start` on, and before `until`.
#[derive(Deserialize)]
struct Case {
    rule: String,
    start: Timestamp,
    until: Timestamp,
    most: usize,
    times: Vec<Timestamp>,
}

#[test]
fn random_rules_have_the_times_that_dateutil_gives_them() {
    let seed = std::env::var("EARMARK_TEST_SEED").unwrap_or("1".into());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules/draw.py");
    let drawn = Command::new("python3").args([script, &seed, &CASES.to_string()]).output().unwrap();
    assert!(drawn.status.success(), "{}", String::from_utf8_lossy(&drawn.stderr));
    let mut with_times = 0;
    for line in String::from_utf8(drawn.stdout).unwrap().lines() {
        let Case { rule, start, until, most, times } = serde_json::from_str(line).unwrap();
        let recurrence = serde_json::from_value(json!({"rule": rule})).unwrap();
        let schedule = Schedule::new(&recurrence, start, None).expect(&rule);
        let ours: Vec<_> = schedule.keys(Interval::new(start, until)).take(most).collect();
        assert_eq!(ours, times, "{rule} from {start}");
        with_times += usize::from(!times.is_empty());
    }
    assert!(with_times > CASES / 2, "only {with_times} rules had any time");
}
