//! The days that a typed time may name.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Weekday};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Days {
    /// None was named.
    Any,
    Every(Weekday),
    /// The first after today.
    Next(Weekday),
    /// The last before today.
    Last(Weekday),
    /// Counted from the present one: `tomorrow` is day 1, and `last month` is month -1.
    Counted(Unit, i32),
    /// With no day, it is the whole month.
    Date {
        year: Option<i32>,
        month: u32,
        day: Option<u32>,
        weekday: Option<Weekday>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Day,
    /// From Monday on.
    Week,
    Month,
    Year,
}

/// The longest wait for a 29 February.
const LEAP_YEARS_APART: i32 = 8;

impl Days {
    /// What it may mean around a date, in order. Each is a first day, and the day after the last.
    pub(super) fn around(self, near: NaiveDate, today: NaiveDate) -> Vec<(NaiveDate, NaiveDate)> {
        let days = |from: NaiveDate, range: std::ops::RangeInclusive<i64>, weekday: Option<_>| {
            let all = range.map(|count| from + TimeDelta::days(count));
            let named = all.filter(|day| weekday.is_none_or(|weekday| weekday == day.weekday()));
            named.map(|day| Unit::Day.counted(day, 0)).collect()
        };
        match self {
            Self::Any => days(near, -2..=2, None),
            Self::Every(weekday) => days(near, -8..=8, Some(weekday)),
            Self::Next(weekday) => days(today, 1..=7, Some(weekday)),
            Self::Last(weekday) => days(today, -7..=-1, Some(weekday)),
            Self::Counted(unit, count) => vec![unit.counted(today, count)],
            Self::Date { year, month, day, .. } => {
                let years = match year {
                    Some(year) => year..=year,
                    None => near.year() - LEAP_YEARS_APART..=near.year() + LEAP_YEARS_APART,
                };
                let unit = if day.is_some() { Unit::Day } else { Unit::Month };
                let dates =
                    years.filter_map(|year| NaiveDate::from_ymd_opt(year, month, day.unwrap_or(1)));
                dates.map(|date| unit.counted(date, 0)).collect()
            }
        }
    }

    pub(super) fn check_weekday(self, date: NaiveDate) -> Result<(), String> {
        match self {
            Self::Date { weekday: Some(said), .. } if said != date.weekday() => {
                Err(format!("{date} is a {}, not a {said}", date.weekday()))
            }
            _ => Ok(()),
        }
    }
}

impl Unit {
    /// The one that lies so many after that of the date.
    fn counted(self, date: NaiveDate, count: i32) -> (NaiveDate, NaiveDate) {
        let by_days = |start: NaiveDate, length: i32| {
            let first = start + TimeDelta::days((count * length).into());
            (first, first + TimeDelta::days(length.into()))
        };
        let by_months = |days_gone: u32, length: u32| {
            let start = date - TimeDelta::days(days_gone.into());
            let first = add_months(start.into(), count * length as i32).date();
            (first, first + Months::new(length))
        };
        match self {
            Self::Day => by_days(date, 1),
            Self::Week => by_days(date.week(Weekday::Mon).first_day(), 7),
            Self::Month => by_months(date.day0(), 1),
            Self::Year => by_months(date.ordinal0(), 12),
        }
    }
}

/// Every distance is within a hundred years, so this stays in range.
pub fn add_months(local: NaiveDateTime, months: i32) -> NaiveDateTime {
    let count = Months::new(months.unsigned_abs());
    if months < 0 { local - count } else { local + count }
}
