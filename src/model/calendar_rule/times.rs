//! Follows a rule, one period at a time, by asking of each day whether the rule names it.

use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, Timelike};

use super::{
    CalendarRule,
    Frequency::{Daily, Hourly, Monthly, Weekly, Yearly},
    NthWeekday, first_release,
};

/// A series lasts at most a hundred years, so no rule costs more than a look at this many days.
const REACH: Days = Days::new(100 * 366);

/// What the clock shows at each occurrence, in order.
pub struct Times {
    rule: CalendarRule,
    start: NaiveDateTime,
    last_day: NaiveDate,
    /// The first day of the next year, month or week to look at, or for a finer rule the next day.
    next_period: Option<NaiveDate>,
    /// What is left of the period before that.
    found: std::vec::IntoIter<NaiveDateTime>,
}

impl CalendarRule {
    /// Its occurrences from `start` on, which is a whole second.
    pub fn times(mut self, start: NaiveDateTime) -> Result<Times, String> {
        self.complete_from(start);
        let last_day = start.date().checked_add_days(REACH).ok_or("starts too far ahead")?;
        let next_period = self.period_of(start.date());
        Ok(Times { rule: self, start, last_day, next_period, found: Vec::new().into_iter() })
    }

    /// What a rule leaves open is as at its start.
    fn complete_from(&mut self, start: NaiveDateTime) {
        let names_no_day = self.weeks.is_empty()
            && self.year_days.is_empty()
            && self.month_days.is_empty()
            && self.weekdays.is_empty();
        if names_no_day && self.frequency == Yearly && self.months.is_empty() {
            self.months.push(start.month());
        }
        if names_no_day && matches!(self.frequency, Yearly | Monthly) {
            self.month_days.push(start.day() as i32);
        }
        if names_no_day && self.frequency == Weekly {
            self.weekdays.push(NthWeekday { nth: None, weekday: start.weekday() });
        }
        if self.hours.is_empty() {
            self.hours =
                if self.frequency == Hourly { (0..24).collect() } else { vec![start.hour()] };
        }
        self.hours.sort_unstable();
        self.hours.dedup();
    }

    fn period_of(&self, day: NaiveDate) -> Option<NaiveDate> {
        match self.frequency {
            Yearly => day.with_ordinal(1),
            Monthly => day.with_day(1),
            // That version counted positions in the first week from the day of the start.
            Weekly if self.is_as_first_released => Some(day),
            Weekly => day.week(self.week_start).checked_first_day(),
            Daily | Hourly => Some(day),
        }
    }

    fn periods_after(&self, period: NaiveDate, count: u32) -> Option<NaiveDate> {
        match self.frequency {
            Yearly => period.checked_add_months(Months::new(count.checked_mul(12)?)),
            Monthly => period.checked_add_months(Months::new(count)),
            Weekly => {
                let first_day = period.week(self.week_start).checked_first_day()?;
                first_day.checked_add_days(Days::new(u64::from(count) * 7))
            }
            Daily => period.checked_add_days(Days::new(count.into())),
            // Its interval picks among the hours of each day.
            Hourly => period.succ_opt(),
        }
    }

    fn names(&self, day: NaiveDate) -> bool {
        (self.months.is_empty() || self.months.contains(&day.month()))
            && Place::in_month(day).is_among(&self.month_days)
            && Place::in_year(day).is_among(&self.year_days)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(|one| self.is_on(one, day)))
            && (self.weeks.is_empty() || self.is_in_weeks(day))
    }

    fn is_on(&self, wanted: &NthWeekday, day: NaiveDate) -> bool {
        let counts_in_year = self.frequency == Yearly && self.months.is_empty();
        let place = if counts_in_year { Place::in_year } else { Place::in_month };
        day.weekday() == wanted.weekday && place(day).in_weeks().is_among(wanted.nth.as_slice())
    }

    fn is_in_weeks(&self, day: NaiveDate) -> bool {
        if self.is_as_first_released
            && let Some(answer) = first_release::is_in_weeks(day, self.week_start, &self.weeks)
        {
            return answer;
        }
        // A week belongs to the year that has four of its days, and so its middle one.
        let middle = day.week(self.week_start).first_day() + Days::new(3);
        Place::in_year(middle).in_weeks().is_among(&self.weeks)
    }
}

impl Times {
    fn in_period(&self, period: NaiveDate, next: NaiveDate) -> Vec<NaiveDateTime> {
        let rule = &self.rule;
        let minute = rule.minute.unwrap_or(self.start.minute());
        let second = rule.second.unwrap_or(self.start.second());
        let mut named = Vec::new();
        for day in period.iter_days().take_while(|day| *day < next).filter(|day| rule.names(*day)) {
            let hours = rule.hours.iter().filter(|hour| self.is_in_step(day, **hour));
            named.extend(hours.filter_map(|hour| day.and_hms_opt(*hour, minute, second)));
        }
        // The true period of an hourly rule is an hour, in which each time is alone.
        let set_size = if rule.frequency == Hourly { 1 } else { named.len() };
        let is_picked =
            |index: usize| Place::of(index % set_size, set_size).is_among(&rule.positions);
        let picked = (0..named.len()).filter(|index| is_picked(*index)).map(|index| named[index]);
        picked.filter(|time| *time >= self.start).collect()
    }

    fn is_in_step(&self, day: NaiveDate, hour: u32) -> bool {
        if self.rule.frequency != Hourly {
            return true;
        }
        let days = (day - self.start.date()).num_days();
        let hours = days * 24 + i64::from(hour) - i64::from(self.start.hour());
        hours % i64::from(self.rule.interval) == 0
    }
}

impl Iterator for Times {
    type Item = NaiveDateTime;

    fn next(&mut self) -> Option<NaiveDateTime> {
        while self.found.len() == 0 {
            let period = self.next_period.filter(|period| *period <= self.last_day)?;
            self.found = self.in_period(period, self.rule.periods_after(period, 1)?).into_iter();
            self.next_period = self.rule.periods_after(period, self.rule.interval);
        }
        self.found.next()
    }
}

/// Where something stands in a row: how many come before it, and how many after.
#[derive(Clone, Copy)]
struct Place {
    before: i32,
    after: i32,
}

impl Place {
    fn of(index: usize, length: usize) -> Self {
        Self { before: index as i32, after: (length - 1 - index) as i32 }
    }

    fn in_month(day: NaiveDate) -> Self {
        Self::of(day.day0() as usize, day.num_days_in_month().into())
    }

    fn in_year(day: NaiveDate) -> Self {
        Self::of(day.ordinal0() as usize, if day.leap_year() { 366 } else { 365 })
    }

    /// A day's place among the days with the same weekday.
    fn in_weeks(self) -> Self {
        Self { before: self.before / 7, after: self.after / 7 }
    }

    /// 1 is the first, and -1 the last. With no numbers, any place will do.
    fn is_among(self, numbers: &[i32]) -> bool {
        numbers.is_empty()
            || numbers.contains(&(self.before + 1))
            || numbers.contains(&-(self.after + 1))
    }
}
