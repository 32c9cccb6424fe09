//! When the windows of a series open.

use std::{fmt, sync::Mutex};

use super::{
    Duration, Interval, Invalid, Recurrence, Timestamp, Zone,
    calendar_rule::{CalendarRule, Times, Until},
};

/// The most that a series may have within a plan's horizon: every five minutes for a year.
pub const MAX_OCCURRENCES: usize = 110_000;

/// The keys of a series, in order.
pub struct Schedule {
    first: Timestamp,
    count: Option<usize>,
    until: Option<Timestamp>,
    keys: Keys,
}

enum Keys {
    Every(Duration),
    /// A rule can only be followed from its start, so what it has yielded is kept.
    Rule(Box<Mutex<Yielded>>),
}

struct Yielded {
    local_times: Times,
    zone: Zone,
    /// Rules count in whole seconds.
    fraction: Duration,
    keys: Vec<Timestamp>,
}

impl Schedule {
    pub fn new(recurrence: &Recurrence, first: Timestamp) -> Result<Self, Invalid> {
        let wrong = |field: &str, detail: &str| Invalid::new(format!("recurrence{field}"), detail);
        let Recurrence { every, rule, time_zone, count, mut until, .. } = recurrence.clone();
        let mut count = count.map(|count| count as usize);
        let keys = match (every, rule) {
            (Some(Duration::ZERO), None) => {
                return Err(wrong(".every", "must be longer than zero"));
            }
            (Some(_), None) if time_zone.is_some() => {
                return Err(wrong(".time_zone", "needs a `rule`; `every` is an exact period"));
            }
            (Some(period), None) => Keys::Every(period),
            (None, Some(rule)) => {
                let zone = time_zone.map_or(Ok(Zone::UTC), |name| name.as_str().parse());
                let zone =
                    zone.map_err(|_| wrong(".time_zone", "is not a zone such as Europe/Berlin"))?;
                let yielded = Yielded::new(rule.as_str(), zone, first, &mut count, &mut until);
                Keys::Rule(Box::new(yielded.map_err(|detail| wrong(".rule", &detail))?.into()))
            }
            _ => return Err(wrong("", "give either `every` or `rule`")),
        };
        if count.is_some_and(|count| !(1..=MAX_OCCURRENCES).contains(&count)) {
            return Err(wrong(".count", &format!("must be from 1 to {MAX_OCCURRENCES}")));
        }
        let schedule = Self { first, count, until, keys };
        schedule.key(0).ok_or_else(|| wrong("", "has no occurrence from `earliest_start` on"))?;
        Ok(schedule)
    }

    /// A series stops after a hundred years, which bounds the work of following a rule.
    fn key(&self, index: usize) -> Option<Timestamp> {
        if self.count.is_some_and(|count| index >= count) {
            return None;
        }
        let last = self.until.unwrap_or(Timestamp::MAX).min(self.first + Duration::LONGEST);
        let key = match &self.keys {
            Keys::Every(period) => {
                let after = period.millis().checked_mul(index as i64)?;
                self.first + Duration::from_millis(after.min(Duration::LONGEST.millis() + 1))
            }
            Keys::Rule(yielded) => {
                let mut yielded = yielded.lock().expect("following a rule does not panic");
                yielded.go_on(|keys| keys.len() <= index && keys.last() <= Some(&last));
                *yielded.keys.get(index)?
            }
        };
        (key <= last).then_some(key)
    }

    /// How many keys would come before the instant, if the series did not end.
    fn index(&self, instant: Timestamp) -> usize {
        let instant = instant.clamp(self.first, self.first + Duration::LONGEST + Duration::TICK);
        match &self.keys {
            Keys::Every(period) => {
                ((instant - self.first).round_up(*period).millis() / period.millis()) as usize
            }
            Keys::Rule(yielded) => {
                let mut yielded = yielded.lock().expect("following a rule does not panic");
                let most = self.count.unwrap_or(usize::MAX);
                yielded.go_on(|keys| keys.len() < most && keys.last() < Some(&instant));
                yielded.keys.partition_point(|key| *key < instant)
            }
        }
    }

    pub fn keys(&self, within: Interval) -> impl Iterator<Item = Timestamp> {
        let first = if within.is_empty() { 0 } else { self.index(within.start) };
        (first..).map_while(|index| self.key(index)).take_while(move |key| within.contains(*key))
    }

    pub fn has(&self, key: Timestamp) -> bool {
        self.key(self.index(key)) == Some(key)
    }

    /// From the last key to the first, unless the series is open-ended.
    pub fn backwards(&self) -> Option<impl Iterator<Item = Timestamp>> {
        let after = self.until.map(|until| self.index(until + Duration::TICK));
        let count = after.into_iter().chain(self.count).min()?;
        Some((0..count).rev().filter_map(|index| self.key(index)))
    }

    /// The shortest time by the clock from one of the first keys to the next.
    pub fn period(&self) -> Option<Duration> {
        let yielded = match &self.keys {
            Keys::Every(period) => return Some(*period),
            Keys::Rule(yielded) => yielded,
        };
        let mut yielded = yielded.lock().expect("following a rule does not panic");
        yielded.go_on(|keys| keys.len() < 16);
        let local = |key: &Timestamp| yielded.zone.local(*key);
        let gaps = yielded.keys[..yielded.keys.len().min(16)].windows(2);
        let gaps = gaps.map(|pair| (local(&pair[1]) - local(&pair[0])).num_milliseconds());
        gaps.filter(|gap| *gap > 0).min().map(Duration::from_millis)
    }
}

impl Yielded {
    /// Takes `COUNT` and `UNTIL` out of the rule.
    fn new(
        text: &str,
        zone: Zone,
        first: Timestamp,
        count: &mut Option<usize>,
        until: &mut Option<Timestamp>,
    ) -> Result<Self, String> {
        let rule = CalendarRule::parse(text)?;
        if rule.count.is_some() && count.is_some() || rule.until.is_some() && until.is_some() {
            return Err("its end is given twice".into());
        }
        let last_second = rule.until.map(|until| match until {
            Until::Utc(shown) => Zone::UTC.instant(shown),
            Until::Local(shown) => zone.instant(shown),
        });
        *count = count.or(rule.count);
        *until = until.or(last_second.map(|second| second + Duration::SECOND - Duration::TICK));
        let whole = first.round_down(Duration::SECOND);
        let local_times = rule.times(zone.local(whole))?;
        let mut yielded = Self { local_times, zone, fraction: first - whole, keys: Vec::new() };
        yielded.go_on(<[_]>::is_empty);
        // `first` may be the second of two instants with the same time by the clock.
        yielded.keys.iter_mut().for_each(|key| *key = first.max(*key));
        Ok(yielded)
    }

    fn go_on(&mut self, wants_more: impl Fn(&[Timestamp]) -> bool) {
        while wants_more(&self.keys)
            && let Some(local) = self.local_times.next()
        {
            let key = self.zone.instant(local) + self.fraction;
            self.keys.extend((self.keys.last() < Some(&key)).then_some(key));
        }
    }
}

/// A schedule follows from the terms, which are compared anyway.
impl PartialEq for Schedule {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Schedule {}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schedule from {:?}", self.first)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn keys(first: &str, recurrence: Value) -> Result<Vec<String>, Invalid> {
        let schedule =
            Schedule::new(&serde_json::from_value(recurrence).unwrap(), first.parse().unwrap())?;
        Ok(schedule
            .keys(Interval::ALWAYS)
            .take(3)
            .map(|key| key.to_string()[5..16].into())
            .collect())
    }

    #[test]
    fn a_rule_follows_the_clocks_of_its_zone() {
        for (zone, first, expected) in [
            (
                "Europe/Berlin",
                "2027-03-27T09:00:00+01:00",
                ["03-27T08:00", "03-28T07:00", "03-29T07:00"],
            ),
            (
                "Europe/Berlin",
                "2027-03-27T02:30:00+01:00",
                ["03-27T01:30", "03-28T01:30", "03-29T00:30"],
            ),
            (
                "Europe/Berlin",
                "2027-10-30T02:30:00+02:00",
                ["10-30T00:30", "10-31T00:30", "11-01T01:30"],
            ),
            (
                "America/Santiago",
                "2027-09-04T00:00:00-04:00",
                ["09-04T04:00", "09-05T04:00", "09-06T03:00"],
            ),
        ] {
            let daily = json!({"rule": "FREQ=DAILY", "time_zone": zone});
            assert_eq!(keys(first, daily).unwrap(), expected, "{first}");
        }
    }

    #[test]
    fn a_series_ends_by_count_or_time_in_either_spelling() {
        for recurrence in [
            json!({"every": "1d", "count": 2}),
            json!({"every": "1d", "until": "2027-03-02T10:00:00.5Z"}),
            json!({"rule": "freq=daily;count=2"}),
            json!({"rule": "RRULE:FREQ=DAILY;UNTIL=20270302T100000Z"}),
            json!({"rule": "FREQ=DAILY;UNTIL=20270302", "time_zone": "Asia/Tokyo"}),
            json!({"rule": "FREQ=WEEKLY;BYDAY=MO,TU", "count": 2}),
        ] {
            let found = keys("2027-03-01T10:00:00.5Z", recurrence.clone());
            assert_eq!(found.unwrap(), ["03-01T10:00", "03-02T10:00"], "{recurrence}");
        }
    }

    #[test]
    fn a_bad_recurrence_names_its_field() {
        for (recurrence, field) in [
            (json!({}), ""),
            (json!({"every": "1h", "rule": "FREQ=DAILY"}), ""),
            (json!({"every": "0s"}), ".every"),
            (json!({"every": "1h", "count": 0}), ".count"),
            (json!({"every": "1h", "until": "2020-01-01T00:00:00Z"}), ""),
            (json!({"rule": "FREQ=DAILY", "time_zone": "Mars/Olympus"}), ".time_zone"),
            (json!({"rule": "daily"}), ".rule"),
            (json!({"rule": "FREQ=SECONDLY"}), ".rule"),
            (json!({"rule": "FREQ=DAILY;COUNT=2", "count": 3}), ".rule"),
            (json!({"rule": "FREQ=DAILY;INTERVAL=0"}), ""),
            (json!({"rule": "FREQ=MONTHLY;BYMONTH=2;BYMONTHDAY=30"}), ""),
        ] {
            let invalid = keys("2027-03-01T10:00:00Z", recurrence.clone()).unwrap_err();
            assert_eq!(invalid.field, format!("recurrence{field}"), "{recurrence}");
        }
    }
}
