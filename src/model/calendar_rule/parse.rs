//! Reads a rule. Each complaint names the part that is wrong.

use std::{collections::BTreeMap, fmt::Display, ops::RangeInclusive, str::FromStr};

use chrono::{NaiveDateTime, Weekday};

use super::{
    CalendarRule,
    Frequency::{self, Daily, Hourly, Monthly, Weekly, Yearly},
    NthWeekday, Until,
};

type Parsed<T> = Result<T, String>;

/// The values that are still to be read, by the name of their part.
struct Parts<'a>(BTreeMap<&'a str, &'a str>);

impl CalendarRule {
    pub fn parse(text: &str) -> Parsed<Self> {
        let text = text.trim().to_ascii_uppercase();
        let mut parts = Parts::of(text.strip_prefix("RRULE:").unwrap_or(&text))?;
        let by_parts = parts.0.keys().filter(|name| name.starts_with("BY")).count();
        let rule = Self {
            frequency: parts.one("FREQ", frequency)?.ok_or("needs FREQ, as in FREQ=WEEKLY")?,
            count: parts.one("COUNT", positive)?.map(|count| count as usize),
            until: parts.one("UNTIL", until)?,
            interval: parts.one("INTERVAL", positive)?.unwrap_or(1),
            week_start: parts.one("WKST", weekday)?.unwrap_or(Weekday::Mon),
            months: parts.list("BYMONTH", |text| number(text, 1..=12))?,
            weeks: parts.list("BYWEEKNO", |text| nth(text, 53))?,
            year_days: parts.list("BYYEARDAY", |text| nth(text, 366))?,
            month_days: parts.list("BYMONTHDAY", |text| nth(text, 31))?,
            weekdays: parts.list("BYDAY", nth_weekday)?,
            hours: parts.list("BYHOUR", |text| number(text, 0..=23))?,
            minute: parts.sixtieth("BYMINUTE")?,
            second: parts.sixtieth("BYSECOND")?,
            positions: parts.list("BYSETPOS", |text| nth(text, 366))?,
            is_as_first_released: parts.one("X-EARMARK", first_release)?.is_some(),
        };
        if let Some(name) = parts.0.keys().next() {
            return Err(format!("{name:?} is not a part of a rule"));
        }
        if by_parts == 1 && !rule.positions.is_empty() {
            return Err("BYSETPOS needs another part to pick from, such as BYDAY".into());
        }
        rule.check_combination()?;
        Ok(rule)
    }

    /// What section 3.3.10 of the RFC forbids.
    fn check_combination(&self) -> Result<(), &'static str> {
        let has_nth_weekday = self.weekdays.iter().any(|day| day.nth.is_some());
        if self.count.is_some() && self.until.is_some() {
            Err("may have COUNT or UNTIL, but not both")
        } else if !self.weeks.is_empty() && self.frequency != Yearly {
            Err("BYWEEKNO needs FREQ=YEARLY")
        } else if !self.year_days.is_empty() && !matches!(self.frequency, Hourly | Yearly) {
            Err("BYYEARDAY needs FREQ=YEARLY or FREQ=HOURLY")
        } else if !self.month_days.is_empty() && self.frequency == Weekly {
            Err("BYMONTHDAY does not go with FREQ=WEEKLY")
        } else if has_nth_weekday && !matches!(self.frequency, Monthly | Yearly) {
            Err("a number in BYDAY needs FREQ=MONTHLY or FREQ=YEARLY; INTERVAL=2 skips a week")
        } else if has_nth_weekday && !self.weeks.is_empty() && !self.is_as_first_released {
            Err("a number in BYDAY does not go with BYWEEKNO")
        } else {
            Ok(())
        }
    }
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Parsed<Self> {
        let mut parts = BTreeMap::new();
        for part in text.split(';').filter(|part| !part.is_empty()) {
            let Some((name, value)) = part.split_once('=') else {
                return Err(format!("{part:?} is not a part such as FREQ=WEEKLY"));
            };
            if parts.insert(name, value).is_some() {
                return Err(format!("{name} is given twice"));
            }
        }
        Ok(Self(parts))
    }

    fn one<T>(&mut self, name: &str, read: impl Fn(&str) -> Parsed<T>) -> Parsed<Option<T>> {
        self.0.remove(name).map(|value| in_part(name, value, &read)).transpose()
    }

    fn list<T>(&mut self, name: &str, read: impl Fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = self.0.remove(name).into_iter().flat_map(|value| value.split(','));
        items.map(|item| in_part(name, item, &read)).collect()
    }

    /// The one minute of each hour, or the one second of that minute.
    fn sixtieth(&mut self, name: &str) -> Parsed<Option<u32>> {
        let mut values = self.list(name, |text| number(text, 0..=59))?;
        values.dedup();
        match values[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(format!("{name}: give one value; use `every` for periods below an hour")),
        }
    }
}

fn in_part<T>(name: &str, value: &str, read: impl Fn(&str) -> Parsed<T>) -> Parsed<T> {
    read(value).map_err(|complaint| format!("{name}: {value:?} {complaint}"))
}

fn frequency(text: &str) -> Parsed<Frequency> {
    match text {
        "HOURLY" => Ok(Hourly),
        "DAILY" => Ok(Daily),
        "WEEKLY" => Ok(Weekly),
        "MONTHLY" => Ok(Monthly),
        "YEARLY" => Ok(Yearly),
        "MINUTELY" | "SECONDLY" => {
            Err("is too often; use `every` for periods below an hour".into())
        }
        _ => Err("is not one of HOURLY, DAILY, WEEKLY, MONTHLY, YEARLY".into()),
    }
}

fn number<T: FromStr + PartialOrd + Display>(text: &str, range: RangeInclusive<T>) -> Parsed<T> {
    match text.parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => Err(format!("is not a number from {} to {}", range.start(), range.end())),
    }
}

fn positive(text: &str) -> Parsed<u32> {
    number(text, 1..=u32::MAX)
}

fn nth(text: &str, most: i32) -> Parsed<i32> {
    match number(text, -most..=most) {
        Ok(0) | Err(_) => Err(format!("is not a number from 1 to {most}, or from -1 to -{most}")),
        Ok(nth) => Ok(nth),
    }
}

fn weekday(text: &str) -> Parsed<Weekday> {
    match text {
        "MO" => Ok(Weekday::Mon),
        "TU" => Ok(Weekday::Tue),
        "WE" => Ok(Weekday::Wed),
        "TH" => Ok(Weekday::Thu),
        "FR" => Ok(Weekday::Fri),
        "SA" => Ok(Weekday::Sat),
        "SU" => Ok(Weekday::Sun),
        _ => Err("is not one of MO, TU, WE, TH, FR, SA, SU".into()),
    }
}

fn nth_weekday(text: &str) -> Parsed<NthWeekday> {
    let complaint = |_| "is not a day such as MO, 2MO or -1FR; list several as in MO,TU,WE";
    let day = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '+' || c == '-');
    let nth = match &text[..text.len() - day.len()] {
        "" => None,
        digits => Some(nth(digits, 53).map_err(complaint)?),
    };
    Ok(NthWeekday { nth, weekday: weekday(day).map_err(complaint)? })
}

/// A time in UTC, or a time or a whole day by the clock.
fn until(text: &str) -> Parsed<Until> {
    let time = text.strip_suffix('Z').unwrap_or(text);
    let time = if time.contains('T') { time.into() } else { format!("{time}T235959") };
    match NaiveDateTime::parse_from_str(&time, "%Y%m%dT%H%M%S") {
        // The format alone would let digits be left out.
        Ok(shown) if time.len() == 15 && text.ends_with('Z') => Ok(Until::Utc(shown)),
        Ok(shown) if time.len() == 15 => Ok(Until::Local(shown)),
        _ => Err("is not a time such as 20270301T180000Z".into()),
    }
}

fn first_release(text: &str) -> Parsed<()> {
    if text == "0.1" { Ok(()) } else { Err("is not 0.1".into()) }
}
