//! Times as people type and read them, in their own zone.

use chrono::{DateTime, Local, NaiveDateTime, NaiveTime, TimeZone, Timelike, Utc};
use interim::Dialect;

use crate::model::{Duration, Timestamp};

const EXAMPLES: &str =
    "try 18:00, \"tomorrow 08:00\", \"friday 6pm\", \"2027-03-01 18:00\" or \"in 2h\"";

pub fn parse(text: &str) -> Result<Timestamp, String> {
    parse_at(text, Local::now())
}

fn parse_at<Zone: TimeZone>(text: &str, now: DateTime<Zone>) -> Result<Timestamp, String> {
    let text = text.trim().to_lowercase();
    if let Ok(exact) = text.parse() {
        return Ok(exact);
    }
    if let Ok(wait) = text.trim_start_matches("in ").parse::<Duration>() {
        return Ok(Timestamp::from(now.to_utc()) + wait);
    }
    if text.contains('/') || text.split_whitespace().any(|word| word.matches('.').count() > 1) {
        return Err("that date can be read in two ways; write it as YYYY-MM-DD".into());
    }
    if text == "now" {
        return Ok(now.to_utc().into());
    }
    // Reading on a clock with no zone keeps a time of day the same across a change of clocks.
    let wall = now.naive_local();
    let read = |text: &str| {
        interim::parse_date_string(text, wall.and_utc(), Dialect::Us)
            .ok()
            .map(|time| time.naive_utc())
    };
    let is_time_of_day =
        text.contains([':', 'a', 'p']) && text.chars().all(|c| "0123456789:. apm".contains(c));
    let names_a_zone = text.split_once(':').is_some_and(|(_, rest)| rest.contains(['+', '-', 'z']));
    let mut local = read(&text)
        .filter(|_| text.parse::<u64>().is_err())
        .ok_or(format!("that is not a time; {EXAMPLES}"))?;
    if names_a_zone {
        return Ok(local.and_utc().into());
    } else if is_time_of_day && local < wall {
        local += chrono::Duration::days(1);
    } else if matches!(&*text, "today" | "tomorrow" | "yesterday") {
        local = local.date().and_time(NaiveTime::MIN);
    }
    in_zone(local, &now.timezone())
}

fn in_zone(local: NaiveDateTime, zone: &impl TimeZone) -> Result<Timestamp, String> {
    let found = zone.from_local_datetime(&local).single().map(|time| time.to_utc().into());
    found.ok_or_else(|| {
        format!(
            "the clocks change at {local}, so give its offset, as in {}+01:00",
            local.format("%FT%T")
        )
    })
}

pub fn local(instant: Timestamp) -> DateTime<Local> {
    DateTime::<Utc>::from(instant).into()
}

pub fn show(instant: Timestamp) -> String {
    let time = local(instant);
    time.format(if time.second() == 0 { "%a %F %R" } else { "%a %F %T" }).to_string()
}

/// Leaves out the second date if it is the same.
pub fn show_span(start: Timestamp, end: Timestamp) -> String {
    let (start, end) = (show(start), show(end));
    let date = start.rsplit_once(' ').map_or("", |(date, _)| date);
    format!("{start} to {}", end.trim_start_matches(date).trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let monday_noon = DateTime::parse_from_rfc3339("2027-03-01T12:00:00+02:00").unwrap();
        parse_at(text, monday_noon).map(|time| time.to_string())
    }

    #[test]
    fn times_are_read_in_the_zone_of_the_user() {
        for (text, expected) in [
            ("now", "2027-03-01T10:00:00Z"),
            ("in 1h30m", "2027-03-01T11:30:00Z"),
            ("+2d", "2027-03-03T10:00:00Z"),
            ("18:00", "2027-03-01T16:00:00Z"),
            ("8am", "2027-03-02T06:00:00Z"),
            ("08:00", "2027-03-02T06:00:00Z"),
            ("tomorrow", "2027-03-01T22:00:00Z"),
            ("Tomorrow 08:00", "2027-03-02T06:00:00Z"),
            ("friday 6pm", "2027-03-05T16:00:00Z"),
            ("2027-04-01", "2027-03-31T22:00:00Z"),
            ("2027-04-01 18:00", "2027-04-01T16:00:00Z"),
            ("2027-04-01T18:00", "2027-04-01T16:00:00Z"),
            ("1 April 2027 18:00", "2027-04-01T16:00:00Z"),
            ("2027-04-01T18:00Z", "2027-04-01T18:00:00Z"),
            ("2027-04-01 18:00 +05:00", "2027-04-01T13:00:00Z"),
            ("2027-04-01T18:00:00-05:00", "2027-04-01T23:00:00Z"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn doubtful_times_are_refused() {
        for text in [
            "01/04/2027",
            "1.4.2027",
            "2030",
            "soon",
            "",
            "25:00",
            "2027-02-30",
            "tomorrow 08:00 PST",
        ] {
            assert!(read(text).is_err(), "{text}: {:?}", read(text));
        }
    }
}
