//! Recurrence rules of iCalendar (RFC 5545), followed on a wall clock that knows no zone.
//!
//! The crate `rrule` will not do: it misreads some valid rules, such as `BYDAY=MO,1FR`, refuses
//! others, and brings zone data of its own.

mod first_release;
mod parse;
#[cfg(test)]
mod tests;
mod times;

use chrono::{NaiveDateTime, Weekday};

pub use self::times::Times;

/// A rule such as `FREQ=WEEKLY;BYDAY=MO,WE`. An empty list is a part that was not given, and a
/// negative number counts from the end.
#[derive(Debug)]
pub struct CalendarRule {
    /// Its `COUNT` and `UNTIL`, which [`Self::times`] leaves to the caller.
    pub count: Option<usize>,
    pub until: Option<Until>,
    frequency: Frequency,
    interval: u32,
    week_start: Weekday,
    months: Vec<u32>,
    weeks: Vec<i32>,
    year_days: Vec<i32>,
    month_days: Vec<i32>,
    weekdays: Vec<NthWeekday>,
    hours: Vec<u32>,
    minute: Option<u32>,
    second: Option<u32>,
    /// Which of all the times in one period count.
    positions: Vec<i32>,
    /// Version 0.1 booked a few rules in a way that no valid rule can say. The migration
    /// marked those with `X-EARMARK=0.1`, so that their occurrences stay where they were promised.
    is_as_first_released: bool,
}

/// The last second in which an occurrence may start.
#[derive(Debug, Clone, Copy)]
pub enum Until {
    Utc(NaiveDateTime),
    Local(NaiveDateTime),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Frequency {
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// `MO` is every Monday, and `2MO` the second of a month or a year.
#[derive(Debug, Clone, Copy)]
struct NthWeekday {
    nth: Option<i32>,
    weekday: Weekday,
}
