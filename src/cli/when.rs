//! Times as people type and read them, in their own zone.

use chrono::{
    DateTime, Datelike, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeZone, Timelike, Utc,
    Weekday,
};

use crate::model::{Duration, Label, Timestamp};

const EXAMPLES: &str =
    "try 18:00, \"tomorrow 08:00\", \"friday 6pm\", \"2027-03-01 18:00\" or \"in 2h\"";

pub fn parse(text: &str) -> Result<Timestamp, String> {
    parse_at(text, Local::now())
}

fn parse_at<Zone: TimeZone>(text: &str, now: DateTime<Zone>) -> Result<Timestamp, String> {
    let text = text.trim().to_lowercase().replace(',', " ");
    let wait =
        if text == "now" { Ok(Duration::ZERO) } else { text.trim_start_matches("in ").parse() };
    if let Ok(wait) = wait {
        return Ok(Timestamp::from(now.to_utc()) + wait);
    }
    let iso = text.replacen('t', " ", 1);
    if let Some(exact) = ["%F %T%.f %#z", "%F %R %#z"]
        .iter()
        .find_map(|format| DateTime::parse_from_str(&iso, format).ok())
    {
        return Ok(exact.to_utc().into());
    }
    let is_iso = NaiveDate::parse_and_remainder(&text, "%Ft").is_ok();
    let words: Vec<_> = if is_iso { &iso } else { &text }.split_whitespace().collect();
    let local = (0..=words.len()).filter(|_| !words.is_empty()).find_map(|split| {
        let time = time_of_day(&words[split..].concat())?;
        Some(day(&words[..split].join(" "), time, now.naive_local())?.and_time(time))
    });
    in_zone(local.ok_or(format!("that is not a time; {EXAMPLES}"))?, &now.timezone())
}

fn time_of_day(text: &str) -> Option<NaiveTime> {
    let text = match text {
        "" => "00:00".into(),
        "noon" => "12:00".into(),
        _ if text.contains(':') => text.into(),
        _ => text.replace("am", ":00am").replace("pm", ":00pm"),
    };
    ["%R", "%T", "%I:%M%p"].iter().find_map(|format| NaiveTime::parse_from_str(&text, format).ok())
}

/// A weekday, or no day at all, means the next time that it is that `time`.
fn day(text: &str, time: NaiveTime, now: NaiveDateTime) -> Option<NaiveDate> {
    let mut coming = now.date().iter_days().filter(|day| day.and_time(time) >= now);
    match (text, text.parse::<Weekday>()) {
        ("", _) => coming.next(),
        (_, Ok(weekday)) => coming.find(|day| day.weekday() == weekday),
        ("yesterday", _) => now.date().pred_opt(),
        ("today", _) => Some(now.date()),
        ("tomorrow", _) => now.date().succ_opt(),
        _ => ["%F", "%a %F", "%d %B %Y", "%B %d %Y"].iter().find_map(|format| {
            NaiveDate::parse_from_str(text, format).ok().filter(|date| date.year() >= 1970)
        }),
    }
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

/// The name of the user's zone.
pub fn zone() -> Option<Label> {
    let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok())?;
    name.trim_start_matches(':').parse::<chrono_tz::Tz>().ok()?.name().parse().ok()
}

pub fn local(instant: Timestamp) -> DateTime<Local> {
    DateTime::<Utc>::from(instant).into()
}

pub fn show(instant: Timestamp) -> String {
    let time = local(instant);
    time.format(if time.second() == 0 { "%a %F %R" } else { "%a %F %T" }).to_string()
}

/// Rewrites the times in a message from the server, which knows only UTC.
pub fn localise(message: &str) -> String {
    let time = regex_lite::Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").expect("the pattern is valid");
    time.replace_all(message, |found: &regex_lite::Captures| {
        found[0].parse().map_or(found[0].into(), show)
    })
    .into()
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
            ("monday 9:30", "2027-03-08T07:30:00Z"),
            ("Thu 2027-04-01 18:00", "2027-04-01T16:00:00Z"),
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
            "01-04-27",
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
