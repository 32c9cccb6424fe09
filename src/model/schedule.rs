//! When the windows of a series open.

use std::fmt;

use parking_lot::{Mutex, MutexGuard};

use super::{
    Clocks, Duration, Interval, Invalid, Recurrence, RuleText, Shown, Timestamp, Zone,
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
    Rule(Box<Rule>),
}

struct Rule {
    clocks: Clocks,
    /// Rules count in whole seconds.
    fraction: Duration,
    /// A rule can only be followed from its start, so what it has yielded is kept.
    yielded: Mutex<Yielded>,
}

struct Yielded {
    rest: Times,
    keys: Vec<Timestamp>,
    /// The keys whose times the clocks skip, with those times.
    skipped: Vec<(Timestamp, Shown)>,
}

fn wrong(field: &str, detail: impl Into<String>) -> Invalid {
    Invalid::new(format!("recurrence{field}"), detail)
}

impl Recurrence {
    /// The zone whose clocks its rule follows.
    pub fn zone(&self) -> Result<Zone, Invalid> {
        let named = self.time_zone.as_ref().map_or(Ok(Zone::UTC), |name| name.as_str().parse());
        named.map_err(|_| wrong(".time_zone", "is not a zone such as Europe/Berlin"))
    }
}

impl Schedule {
    /// A rule follows the `clocks` if they are given, and else its zone's present data.
    pub fn new(
        recurrence: &Recurrence,
        first: Timestamp,
        clocks: Option<Clocks>,
    ) -> Result<Self, Invalid> {
        let schedule = match (recurrence.every, &recurrence.rule) {
            (Some(Duration::ZERO), None) => {
                return Err(wrong(".every", "must be longer than zero"));
            }
            (Some(_), None) if recurrence.time_zone.is_some() => {
                return Err(wrong(".time_zone", "needs a `rule`; `every` is an exact period"));
            }
            (Some(period), None) => Self {
                first,
                count: recurrence.count.map(|count| count as usize),
                until: recurrence.until,
                keys: Keys::Every(period),
            },
            (None, Some(rule)) => {
                let clocks = match clocks {
                    Some(clocks) => clocks,
                    None => Clocks::of(&recurrence.zone()?, first),
                };
                Self::by_rule(recurrence, rule, first, clocks)
                    .map_err(|detail| wrong(".rule", detail))?
            }
            _ => return Err(wrong("", "give either `every` or `rule`")),
        };
        if schedule.count.is_some_and(|count| !(1..=MAX_OCCURRENCES).contains(&count)) {
            return Err(wrong(".count", format!("must be from 1 to {MAX_OCCURRENCES}")));
        }
        Ok(schedule)
    }

    fn by_rule(
        recurrence: &Recurrence,
        text: &RuleText,
        first: Timestamp,
        clocks: Clocks,
    ) -> Result<Self, String> {
        let rule = CalendarRule::parse(text.as_str())?;
        if rule.count.is_some() && recurrence.count.is_some() {
            return Err("has COUNT, so leave out `count`".into());
        }
        if rule.until.is_some() && recurrence.until.is_some() {
            return Err("has UNTIL, so leave out `until`".into());
        }
        let last_second = rule.until.map(|until| match until {
            Until::Utc(time) => time.and_utc().into(),
            Until::Local(time) => clocks.instant(time.into()),
        });
        let count = rule.count.or(recurrence.count.map(|count| count as usize));
        let until = last_second.map(|second| second + Duration::SECOND - Duration::TICK);
        let whole = first.round_down(Duration::SECOND);
        let rest = rule.times(clocks.shown(whole).into())?;
        let yielded = Mutex::new(Yielded { rest, keys: Vec::new(), skipped: Vec::new() });
        let rule = Rule { clocks, fraction: first - whole, yielded };
        // `first` may be the second of two instants with the same time by the clock.
        if let Some(key) = rule.go_on(<[_]>::is_empty).keys.first_mut() {
            *key = first.max(*key);
        }
        Ok(Self { first, count, until: until.or(recurrence.until), keys: Keys::Rule(rule.into()) })
    }

    pub fn is_counted(&self) -> bool {
        self.count.is_some()
    }

    /// Only a rule has any.
    pub fn clocks(&self) -> Option<&Clocks> {
        match &self.keys {
            Keys::Every(_) => None,
            Keys::Rule(rule) => Some(&rule.clocks),
        }
    }

    /// The time by the clock for which a rule gave this key, even if the clocks skip it.
    pub fn shown(&self, key: Timestamp) -> Option<Shown> {
        let Keys::Rule(rule) = &self.keys else { return None };
        let yielded = rule.go_on(|keys| keys.last() < Some(&key));
        let found = yielded.skipped.binary_search_by_key(&key, |(key, _)| *key);
        Some(found.map_or(rule.clocks.shown(key), |index| yielded.skipped[index].1))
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
            Keys::Rule(rule) => {
                let yielded = rule.go_on(|keys| keys.len() <= index && keys.last() <= Some(&last));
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
            Keys::Rule(rule) => {
                let most = self.count.unwrap_or(usize::MAX);
                let yielded = rule.go_on(|keys| keys.len() < most && keys.last() < Some(&instant));
                yielded.keys.partition_point(|key| *key < instant)
            }
        }
    }

    /// How many keys come before the instant.
    fn count_before(&self, instant: Timestamp) -> usize {
        let end = self.until.map_or(instant, |until| instant.min(until + Duration::TICK));
        self.index(end).min(self.count.unwrap_or(usize::MAX))
    }

    pub fn keys(&self, within: Interval) -> impl Iterator<Item = Timestamp> {
        let first = if within.is_empty() { 0 } else { self.index(within.start) };
        (first..).map_while(|index| self.key(index)).take_while(move |key| within.contains(*key))
    }

    /// How many keys lie in the interval. For a period it takes no longer if they are many.
    pub fn count(&self, within: Interval) -> usize {
        self.count_before(within.end).saturating_sub(self.count_before(within.start))
    }

    /// Whether some stretch of that length, from `since` on, has more than so many keys.
    pub fn has_more_than(&self, most: usize, length: Duration, since: Timestamp) -> bool {
        let since = since.max(self.first);
        if matches!(self.keys, Keys::Every(_)) {
            return self.count(Interval::starting(since, length)) > most;
        }
        // A rule repeats at most once an hour, but may be sparse at first and dense later.
        let hours = length.millis() / Duration::HOUR.millis() + 2;
        let keys = || self.keys(Interval::ALWAYS.since(since));
        hours as usize > most && keys().zip(keys().skip(most)).any(|(a, b)| b - a < length)
    }

    pub fn has(&self, key: Timestamp) -> bool {
        self.key(self.index(key)) == Some(key)
    }

    /// The first key from the instant on.
    pub fn next(&self, instant: Timestamp) -> Option<Timestamp> {
        self.key(self.index(instant))
    }

    /// The last key before the instant.
    pub fn previous(&self, instant: Timestamp) -> Option<Timestamp> {
        self.key(self.count_before(instant).checked_sub(1)?)
    }

    /// From the last key to the first, unless the series is open-ended.
    pub fn backwards(&self) -> Option<impl Iterator<Item = Timestamp>> {
        let after = self.until.map(|until| self.index(until + Duration::TICK));
        let count = after.into_iter().chain(self.count).min()?;
        Some((0..count).rev().filter_map(|index| self.key(index)))
    }

    /// The shortest time by the clock from one of the first keys to the next.
    pub fn period(&self) -> Option<Duration> {
        match &self.keys {
            Keys::Every(period) => Some(*period),
            Keys::Rule(rule) => {
                let keys: Vec<_> =
                    rule.go_on(|keys| keys.len() < 16).keys.iter().take(16).copied().collect();
                self.shortest_gap(&keys)
            }
        }
    }

    /// The shortest time by the clock from one of these keys to the next.
    pub fn shortest_gap(&self, keys: &[Timestamp]) -> Option<Duration> {
        if let Keys::Every(period) = self.keys {
            return Some(period);
        }
        let times: Vec<_> = keys.iter().filter_map(|key| self.shown(*key)).collect();
        let gaps = times.windows(2).map(|pair| pair[1].since(pair[0]));
        gaps.filter(|gap| *gap > Duration::ZERO).min()
    }

    /// The instant that is so much later than a key: by the clock for a rule, and else exactly.
    pub fn after(&self, key: Timestamp, length: Duration) -> Timestamp {
        match self.clocks().zip(self.shown(key)) {
            Some((clocks, shown)) => clocks.instant(shown.after(length)),
            None => key + length,
        }
    }

    /// How much later than a key an instant is, measured in the same way.
    pub fn between(&self, key: Timestamp, instant: Timestamp) -> Duration {
        match self.clocks().zip(self.shown(key)) {
            Some((clocks, shown)) => clocks.shown(instant).since(shown),
            None => instant - key,
        }
    }
}

impl Rule {
    fn go_on(&self, wants_more: impl Fn(&[Timestamp]) -> bool) -> MutexGuard<'_, Yielded> {
        let mut yielded = self.yielded.lock();
        while wants_more(&yielded.keys)
            && let Some(time) = yielded.rest.next()
        {
            let shown = Shown::from(time).after(self.fraction);
            let key = self.clocks.instant(shown);
            if yielded.keys.last() < Some(&key) {
                yielded.keys.push(key);
                if self.clocks.shown(key) != shown {
                    yielded.skipped.push((key, shown));
                }
            }
        }
        yielded
    }
}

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
        let recurrence: Recurrence = serde_json::from_value(recurrence).unwrap();
        let schedule = recurrence.check(first.parse().unwrap(), None)?;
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
            (json!({"rule": "FREQ=DAILY;INTERVAL=0"}), ".rule"),
            (json!({"rule": "FREQ=MONTHLY;BYMONTH=2;BYMONTHDAY=30"}), ""),
        ] {
            let invalid = keys("2027-03-01T10:00:00Z", recurrence.clone()).unwrap_err();
            assert_eq!(invalid.field, format!("recurrence{field}"), "{recurrence}");
        }
    }
}
