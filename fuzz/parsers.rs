//! Feeds a parser whatever libFuzzer makes up. It must not panic, hang or run out of memory, and
//! what it takes must read back the same. Start it with `fuzz/run`.

#![no_main]

use std::{
    fmt::{Debug, Display},
    str::FromStr,
    sync::LazyLock,
};

use earmark::{
    cli::when::{Clock, When, show_in},
    model::{
        Duration, Interval, PlanName, Resources, Schedule, Timestamp,
        cluster::{Constraint, Spec},
    },
    replay::log::Log,
};

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("EARMARK_FUZZ").unwrap());

fn reads_back<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse::<T>().unwrap(), value, "{value}");
    }
}

fn is_shown_as_it_was_read(when: &When) {
    let zone: earmark::model::Zone = "Europe/Berlin".parse().unwrap();
    let clock = Clock { now: "2027-10-30T22:30:00Z".parse().unwrap(), zone: Some(zone.clone()) };
    let start = clock.exact_start(when, clock.now);
    let end = clock.end(when, clock.now);
    let past = clock.past_span(when).map(|span| span.start);
    for instant in [start, end, past].into_iter().flatten() {
        let shown = show_in(&zone, instant);
        assert_eq!(clock.end(&shown.parse().unwrap(), clock.now).unwrap(), instant, "{shown}");
    }
}

fn rises_from_its_start(rule: &str) {
    let start = "2027-10-30T22:30:00Z".parse().unwrap();
    let recurrence = serde_json::json!({"rule": rule, "time_zone": "Europe/Berlin"});
    if let Ok(recurrence) = serde_json::from_value(recurrence)
        && let Ok(schedule) = Schedule::new(&recurrence, start, None)
    {
        let keys: Vec<_> = schedule.keys(Interval::ALWAYS).take(50).collect();
        assert!(keys.is_sorted_by(|a, b| a < b), "{keys:?}");
        assert!(keys.iter().all(|key| *key >= start && schedule.has(*key)), "{keys:?}");
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match PARSER.as_str() {
        "amounts" => {
            reads_back::<Duration>(&text);
            // Their text for people is rounded, and their JSON is not.
            if let Some(amounts) =
                serde_json::from_slice::<Resources>(bytes).ok().or(text.parse().ok())
            {
                amounts.to_string().parse::<Resources>().ok();
                let json = serde_json::to_string(&amounts).unwrap();
                assert_eq!(serde_json::from_str::<Resources>(&json).unwrap(), amounts);
            }
        }
        "constraints" => {
            reads_back::<Constraint>(&text);
            reads_back::<Spec>(&text);
        }
        "logs" => {
            for job in Log::read(bytes).into_iter().flat_map(|log| log.jobs) {
                let start = Timestamp::from_millis(0);
                job.request(&PlanName::default(), start);
                assert!(job.window(start).length() > job.duration());
            }
        }
        "rules" => rises_from_its_start(&text),
        "times" => {
            reads_back::<Duration>(&text);
            reads_back::<Timestamp>(&text);
            if let Ok(when) = text.parse() {
                is_shown_as_it_was_read(&when);
            }
        }
        other => panic!("there is no parser {other}"),
    }
});
