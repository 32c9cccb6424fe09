//! Reads a typed time. A word that is not understood refuses it, and is never passed over.

use std::{str::FromStr, sync::LazyLock};

use chrono::{Month, NaiveDate, NaiveTime, TimeDelta, Weekday};
use jiff::Span;
use regex_lite::Regex;

use super::{
    Distance, Part, When,
    days::{Days, Unit},
};
use crate::model::{Duration, Zone};

type Result<T> = std::result::Result<T, String>;

const EXAMPLES: &str = "try 18:00, \"friday 6pm\", \"3 Feb\", \"2027-03-01 18:00\" or \"in 2h\"";
const MOST_MONTHS: i32 = 100 * 12;
/// Until then, an hour after midnight still belongs to `tonight`.
const DAWN: TimeDelta = TimeDelta::hours(6);
const NOON: TimeDelta = TimeDelta::hours(12);

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?ix){text}")).expect("the pattern is sound")
}

static DISTANCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?: (?<ahead> in\s | (?:now\s?)?\+ ) | (?<back> (?:now\s?)?- ) )? \s?
          (?<length> [p.\d].*? )
          (?: (?<ago> \sago ) | (?<later> \sfrom\snow ) )?$",
    )
});
static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?: ^ | \s | (?<date> \d{4}-\d\d-\d\d ) t )
          (?<time> noon | midday | midnight
                 | \d\d? (?: :\d\d )? (?: :\d\d )? \s? [ap]\.?m\.?
                 | \d\d? :\d\d (?<seconds> :\d\d (?: \.\d+ )? )? )
          (?<zone> \s? (?: z | utc | gmt | (?:utc|gmt)? [+-]\d\d? (?: :?\d\d )? | [a-z]+/\S+ ) )?
          (?: \s | $ )",
    )
});
static ZONE_ABBREVIATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ (?: [a-z] | [a-z]e | nz | ak ) [sd]t $ | ^ [cew]et $ | ^ [cemp]t $")
});
static ISO_DATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ (\d{4}) [-/] (\d\d?) (?: [-/] (\d\d?) )? $"));
static OTHER_DATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ \d\d? [-/.] \d\d? (?: [-/.] | $ )"));

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.eq_ignore_ascii_case("now") {
            return Ok(Self::Ahead(Distance::default()));
        }
        relative(&text).unwrap_or_else(|| on_calendar(&text.replace(',', " ")))
    }
}

/// None if it is not counted from now.
fn relative(text: &str) -> Option<Result<When>> {
    let found = DISTANCE.captures(text)?;
    let has = |name| found.name(name).is_some();
    let length = &found["length"];
    match (has("ahead") || has("later"), has("back") || has("ago")) {
        (true, false) => Some(distance(length).map(When::Ahead)),
        (false, true) => Some(distance(length).map(When::Back)),
        // Without a unit, as in 18:00:00 or 3-4, it is rather a time or a date.
        (false, false) if length.ends_with(char::is_alphabetic) => {
            distance(length).ok().map(When::Away).map(Ok)
        }
        _ => None,
    }
}

fn distance(text: &str) -> Result<Distance> {
    let exact = || text.parse::<Duration>().map_err(|error| error.to_string());
    let Ok(span) = text.to_lowercase().parse::<Span>() else {
        return Ok(Distance { rest: exact()?, ..Distance::default() });
    };
    let months = i32::from(span.get_years()) * 12 + span.get_months();
    let days = span.get_weeks() * 7 + span.get_days();
    // A duration has no months, so they are taken out before it is read.
    let without_months = match months {
        0 => exact()?,
        1..=MOST_MONTHS => span.years(0).months(0).to_string().parse().or_else(|_| exact())?,
        _ => return Err("it is negative or longer than 100 years".into()),
    };
    Ok(Distance { months, days, rest: without_months - Duration::DAY.times(days.into()) })
}

fn on_calendar(text: &str) -> Result<When> {
    let mut part = Part::Whole;
    let mut zone = None;
    let mut ahead = TimeDelta::zero();
    if let Some(found) = TIME_OF_DAY.captures(text) {
        part = Part::At(time_of_day(&found["time"])?);
        match found.name("zone").map(|zone| zone.as_str()) {
            None => {}
            Some(name) if name.contains('/') => {
                zone = Some(name.trim().parse::<Zone>().map_err(|error| error.to_string())?);
            }
            // Only a full timestamp is plainly no range, as 09:00-12:00 is.
            Some(text)
                if text.starts_with('-')
                    && found.name("date").or(found.name("seconds")).is_none() =>
            {
                return Err(
                    "that looks like two times; if it is an offset, put a space before it".into()
                );
            }
            Some(text) => {
                zone = Some(Zone::UTC);
                ahead = offset(text.trim().trim_start_matches(char::is_alphabetic))?;
            }
        }
    }
    let rest = TIME_OF_DAY.replace(text, "$date ").to_lowercase();
    let is_filler = |word: &&str| ["at", "on", "the", "of"].contains(word);
    let words: Vec<_> = rest.split_whitespace().filter(|word| !is_filler(word)).collect();
    if let Some(name) = words.iter().find(|word| ZONE_ABBREVIATION.is_match(word)) {
        let name = name.to_uppercase();
        return Err(format!("zones share names such as {name}; give UTC, +01:00 or Europe/Berlin"));
    }
    let days = match (&words[..], part) {
        ([], Part::Whole) => return Err(format!("it is empty; {EXAMPLES}")),
        (["tonight"] | ["this", "evening"], Part::Whole) => {
            part = Part::Evening;
            Days::Counted(Unit::Day, 0)
        }
        (["tonight"] | ["this", "evening"], Part::At(time)) => match time {
            _ if time < DAWN => Days::Any,
            _ if time > NOON => Days::Counted(Unit::Day, 0),
            _ => return Err("that hour is not at night; write it as in 9pm or 21:00".into()),
        },
        _ => days(&words)?,
    };
    let is_one_day = !matches!(
        days,
        Days::Counted(Unit::Week | Unit::Month | Unit::Year, _) | Days::Date { day: None, .. }
    );
    if part != Part::Whole && !is_one_day {
        return Err(format!("a time of day needs one day; {EXAMPLES}"));
    }
    if let Part::At(time) = &mut part {
        *time -= ahead;
    }
    Ok(When::Calendar { days, part, zone })
}

fn time_of_day(text: &str) -> Result<TimeDelta> {
    let mut text = text.to_lowercase().replace(' ', "");
    match &*text {
        "noon" | "midday" => return Ok(NOON),
        "midnight" | "24:00" | "24:00:00" => return Ok(TimeDelta::hours(24)),
        _ => {}
    }
    if let Some(half) = text.find(['a', 'p']) {
        let minutes = if text.contains(':') { "" } else { ":00" };
        text = format!("{}{minutes}{}m", &text[..half], &text[half..=half]);
    }
    let formats = ["%R", "%T%.f", "%I:%M%p", "%I:%M:%S%p"];
    let time = formats.iter().find_map(|format| NaiveTime::parse_from_str(&text, format).ok());
    time.map(|time| time - NaiveTime::MIN).ok_or(format!("no day has the time {text}"))
}

/// `+2`, `-05:30` or `+0530`, and nothing for UTC itself.
fn offset(text: &str) -> Result<TimeDelta> {
    let digits = text.replace(['+', '-', ':'], "");
    let number: i64 = digits.parse().unwrap_or(0);
    let (hours, minutes) =
        if digits.len() > 2 { (number / 100, number % 100) } else { (number, 0) };
    if hours > 14 || minutes > 59 {
        return Err(format!("no zone has the offset {text}"));
    }
    let ahead = TimeDelta::minutes(hours * 60 + minutes);
    Ok(if text.starts_with('-') { -ahead } else { ahead })
}

fn days(words: &[&str]) -> Result<Days> {
    Ok(match words {
        [] => Days::Any,
        ["yesterday"] => Days::Counted(Unit::Day, -1),
        ["today"] => Days::Counted(Unit::Day, 0),
        ["tomorrow"] => Days::Counted(Unit::Day, 1),
        ["day", "after", "tomorrow"] => Days::Counted(Unit::Day, 2),
        [.., "morning" | "afternoon" | "evening" | "night"] => {
            return Err("name the hour, as in \"tomorrow 9am\"".into());
        }
        ["last", word] => {
            weekday(word).map_or_else(|| counted(word, -1), |day| Ok(Days::Last(day)))?
        }
        ["this", word] => {
            weekday(word).map_or_else(|| counted(word, 0), |day| Ok(Days::Every(day)))?
        }
        ["next", word] => {
            weekday(word).map_or_else(|| counted(word, 1), |day| Ok(Days::Next(day)))?
        }
        [first, rest @ ..] => match weekday(first) {
            Some(weekday) if rest.is_empty() => Days::Every(weekday),
            Some(weekday) => date(rest, Some(weekday))?,
            None => date(words, None)?,
        },
    })
}

fn weekday(word: &str) -> Option<Weekday> {
    match word.trim_end_matches('.') {
        "tues" => Some(Weekday::Tue),
        "thur" | "thurs" => Some(Weekday::Thu),
        word => word.parse().ok(),
    }
}

fn month(word: &str) -> Option<u32> {
    let month: Month =
        word.trim_end_matches('.').replace("sept", "sep").parse().or(word.parse()).ok()?;
    Some(month.number_from_month())
}

fn counted(word: &str, count: i32) -> Result<Days> {
    match word {
        "week" => Ok(Days::Counted(Unit::Week, count)),
        "month" => Ok(Days::Counted(Unit::Month, count)),
        "year" => Ok(Days::Counted(Unit::Year, count)),
        _ => Err(not_understood(word)),
    }
}

/// `2027-02-03`, or a month's name with a day and a year in any order.
fn date(words: &[&str], weekday: Option<Weekday>) -> Result<Days> {
    let mut year = None;
    let mut found_month = None;
    let mut day = None;
    for word in words {
        let digits = ["st", "nd", "rd", "th", "."].iter().find_map(|end| word.strip_suffix(end));
        let digits = digits.unwrap_or(word);
        if word.starts_with('+') {
            return Err(not_understood(word));
        }
        let number = digits.parse::<u32>().ok();
        match (ISO_DATE.captures(word), month(word), number) {
            (Some(iso), ..) if (year, found_month, day) == (None, None, None) => {
                year = iso[1].parse().ok();
                found_month = iso[2].parse().ok();
                day = iso.get(3).and_then(|day| day.as_str().parse().ok());
            }
            (_, Some(month), _) if found_month.is_none() => found_month = Some(month),
            (.., Some(number)) if digits.len() == 4 && year.is_none() => year = Some(number as i32),
            (.., Some(number)) if digits.len() <= 2 && day.is_none() => day = Some(number),
            _ => return Err(not_understood(word)),
        }
    }
    let month = found_month.ok_or_else(|| not_understood(&words.join(" ")))?;
    let leap_year = 2000;
    if NaiveDate::from_ymd_opt(year.unwrap_or(leap_year), month, day.unwrap_or(1)).is_none() {
        return Err("the calendar has no such day".into());
    }
    Ok(Days::Date { year, month, day, weekday })
}

fn not_understood(word: &str) -> String {
    if OTHER_DATE.is_match(word) {
        format!("{word:.64} can be read in several ways; {EXAMPLES}")
    } else {
        format!("\"{word:.64}\" is not understood; {EXAMPLES}")
    }
}
