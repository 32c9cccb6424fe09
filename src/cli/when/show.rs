//! Writes times so that, typed again, they mean the same instant.

use chrono::{NaiveTime, Timelike};

use super::zone::users_zone;
use crate::model::{Duration, Timestamp, Zone};

pub fn show(instant: Timestamp) -> String {
    match users_zone() {
        Ok(zone) => show_in(&zone, instant),
        Err(_) => show_in(&Zone::UTC, instant) + " UTC",
    }
}

pub fn shown_zone() -> Zone {
    users_zone().unwrap_or_default()
}

pub fn show_in(zone: &Zone, instant: Timestamp) -> String {
    let local = zone.local(instant);
    let is_whole_minute = local.second() == 0 && local.nanosecond() == 0;
    let time = local.format(if is_whole_minute { "%a %F %R" } else { "%a %F %T%.f" });
    if zone.shows_once(local) {
        return time.to_string();
    }
    format!("{time} {}", offset(zone.offset(instant)))
}

pub(super) fn offset(ahead: Duration) -> String {
    let minutes = ahead.millis().abs() / Duration::MINUTE.millis();
    format!(
        "{}{:02}:{:02}",
        if ahead < Duration::ZERO { '-' } else { '+' },
        minutes / 60,
        minutes % 60
    )
}

/// The last instant of a day is shown as that day.
pub fn show_last(instant: Timestamp) -> String {
    let zone = shown_zone();
    if zone.local(instant + Duration::TICK).time() == NaiveTime::MIN {
        return zone.local(instant).format("%a %F").to_string();
    }
    show(instant)
}

/// Leaves out the second date if it is the same.
pub fn show_span(start: Timestamp, end: Timestamp) -> String {
    let date = shown_zone().local(start).format("%a %F ").to_string();
    format!("{} to {}", show(start), show(end).trim_start_matches(&date))
}

/// Rewrites the times in a message from the server, which knows only UTC.
pub fn localise(message: &str) -> String {
    let time = regex_lite::Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").expect("the pattern is valid");
    time.replace_all(message, |found: &regex_lite::Captures| {
        found[0].parse().map_or(found[0].into(), show)
    })
    .into()
}
