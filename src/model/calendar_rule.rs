//! Recurrence rules of iCalendar (RFC 5545), followed on a wall clock that knows no zone.

use chrono::{NaiveDateTime, TimeZone};
use rrule::{Frequency, RRule, RRuleSetIter, Unvalidated};

/// A rule such as `FREQ=WEEKLY;BYDAY=MO,WE`.
pub struct CalendarRule {
    /// Its `COUNT` and `UNTIL`, which [`Self::times`] leaves to the caller.
    pub count: Option<usize>,
    pub until: Option<Until>,
    repeats: RRule<Unvalidated>,
}

/// The last second in which an occurrence may start.
#[derive(Debug, Clone, Copy)]
pub enum Until {
    Utc(NaiveDateTime),
    Local(NaiveDateTime),
}

/// What the clock shows at each occurrence, in order.
pub struct Times(RRuleSetIter);

impl CalendarRule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_uppercase();
        let (mut parts, mut count, mut until) = (Vec::new(), None, None);
        for part in text.trim_start_matches("RRULE:").split(';').filter(|part| !part.is_empty()) {
            let was_given = match part.split_once('=') {
                Some(("COUNT", value)) => {
                    count.replace(value.parse().map_err(|_| "COUNT is not a number")?).is_some()
                }
                Some(("UNTIL", value)) => until.replace(Until::parse(value)?).is_some(),
                _ => {
                    parts.push(part);
                    false
                }
            };
            if was_given {
                return Err(format!("{part} is given twice"));
            }
        }
        let repeats: RRule<Unvalidated> =
            parts.join(";").parse().map_err(|error| format!("{error}"))?;
        if matches!(repeats.get_freq(), Frequency::Minutely | Frequency::Secondly)
            || repeats.get_by_minute().len().max(repeats.get_by_second().len()) > 1
        {
            return Err("may repeat at most once an hour; use `every` for shorter periods".into());
        }
        Ok(Self { count, until, repeats })
    }

    /// Its occurrences from `start` on, which is a whole second.
    pub fn times(self, start: NaiveDateTime) -> Result<Times, String> {
        let set = self.repeats.build(rrule::Tz::UTC.from_utc_datetime(&start));
        Ok(Times(set.map_err(|error| error.to_string())?.limit().into_iter()))
    }
}

impl Until {
    fn parse(value: &str) -> Result<Self, String> {
        let time = value.strip_suffix('Z').unwrap_or(value);
        let time = if time.contains('T') { time.into() } else { format!("{time}T235959") };
        let shown =
            NaiveDateTime::parse_from_str(&time, "%Y%m%dT%H%M%S").ok().filter(|_| time.len() == 15);
        let shown = shown.ok_or("UNTIL is not a time such as 20270301T180000Z")?;
        Ok(if value.ends_with('Z') { Self::Utc(shown) } else { Self::Local(shown) })
    }
}

impl Iterator for Times {
    type Item = NaiveDateTime;

    fn next(&mut self) -> Option<NaiveDateTime> {
        self.0.next().map(|time| time.naive_utc())
    }
}
