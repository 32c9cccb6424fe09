//! How version 0.1 numbered the week around New Year. Series that it booked keep their days by this.

use chrono::{Datelike, Days, NaiveDate, Weekday};

/// Whether it took a day for one of `weeks`, if that day is in a week of another year and it
/// could get that wrong.
pub fn is_in_weeks(day: NaiveDate, week_start: Weekday, weeks: &[i32]) -> Option<bool> {
    let middle = day.week(week_start).first_day() + Days::new(3);
    if middle.year() > day.year() {
        return Some(weeks.contains(&1));
    }
    let days_to_first_whole_week = week_start.days_since(middle.with_ordinal(1)?.weekday());
    if middle.year() == day.year() || days_to_first_whole_week >= 4 {
        return None;
    }
    // It counted the weeks of the year before with the days of this one.
    let year_length = if day.leap_year() { 366 } else { 365 };
    let days_left_over = (year_length - (middle + Days::new(4)).ordinal0()) % 7;
    let last_week = if days_left_over >= 4 { 53 } else { 52 };
    Some(weeks.contains(&-1) || weeks.contains(&last_week))
}
