//! What a zone's clocks show over the life of a series.
//!
//! A series is stored with the offsets by which it was planned. So it reads the same on every
//! machine and in every year, and new zone data changes it only by a new version.

use chrono::{DateTime, NaiveDateTime};
use serde::{Deserialize, Serialize};

use super::{Duration, Interval, Timestamp, Zone};

/// In order. The first holds for all earlier time too, and the last for all later time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clocks(Vec<Setting>);

/// From when, and by how much the clocks are then ahead of UTC, both in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Setting(i64, i64);

impl Setting {
    fn since(self) -> Timestamp {
        Timestamp::from_millis(self.0)
    }

    fn offset(self) -> Duration {
        Duration::from_millis(self.1)
    }
}

/// A time by the clock, counted as if it were UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shown(Timestamp);

impl Shown {
    pub fn after(self, length: Duration) -> Self {
        Self(self.0 + length)
    }

    pub fn since(self, earlier: Self) -> Duration {
        self.0 - earlier.0
    }

    pub fn midnight(self) -> Self {
        Self(self.0.round_down(Duration::DAY))
    }
}

impl From<NaiveDateTime> for Shown {
    fn from(time: NaiveDateTime) -> Self {
        Self(time.and_utc().into())
    }
}

impl From<Shown> for NaiveDateTime {
    fn from(shown: Shown) -> Self {
        DateTime::from(shown.0).naive_utc()
    }
}

impl Clocks {
    /// By the zone's present data, for as long as a series can last.
    pub fn of(zone: &Zone, start: Timestamp) -> Self {
        let life = Interval::starting(start, Duration::LONGEST);
        // The day before shows whether the first time is one that comes twice.
        let first = start - Duration::DAY;
        let changes = zone.changes(first).take_while(|change| *change < life.end);
        let settings = [first].into_iter().chain(changes);
        Self::tidy(settings.map(|at| Setting(at.millis(), zone.offset(at).millis())))
    }

    fn tidy(settings: impl Iterator<Item = Setting>) -> Self {
        let mut settings: Vec<_> = settings.collect();
        settings.dedup_by_key(|setting| setting.offset());
        Self(settings)
    }

    pub fn offset(&self, instant: Timestamp) -> Duration {
        let passed = self.0.partition_point(|setting| setting.since() <= instant);
        self.0[passed.saturating_sub(1)].offset()
    }

    pub fn shown(&self, instant: Timestamp) -> Shown {
        Shown(instant + self.offset(instant))
    }

    /// As iCalendar has it: the first of a time that comes twice, and for one that the clocks
    /// skip, by the offset from before.
    pub fn instant(&self, Shown(time): Shown) -> Timestamp {
        let passed = self.0[1..].partition_point(|next| {
            let before = self.offset(next.since() - Duration::TICK);
            next.since() + before.max(next.offset()) <= time
        });
        time - self.0[passed].offset()
    }

    /// How far its offsets lie apart.
    pub fn sway(&self) -> Duration {
        let offsets = || self.0.iter().map(|setting| setting.offset());
        offsets().max().unwrap_or_default() - offsets().min().unwrap_or_default()
    }

    /// Whether both show the same all through the interval.
    pub fn agree(&self, other: &Self, during: Interval) -> bool {
        let changes = self.0.iter().chain(&other.0).map(|setting| setting.since());
        let mut instants = changes.chain([during.start]).filter(|at| during.contains(*at));
        instants.all(|at| self.offset(at) == other.offset(at))
    }

    /// These, but with other offsets from the first of some instants to a day after the last.
    pub fn corrected(&self, offsets: impl Iterator<Item = (Timestamp, Duration)>) -> Self {
        let known: Vec<_> =
            offsets.map(|(at, offset)| Setting(at.millis(), offset.millis())).collect();
        let Some(&first) = known.first() else { return self.clone() };
        let last = known[known.len() - 1];
        self.followed_by(&Self(known), first.since())
            .followed_by(self, last.since() + Duration::DAY)
    }

    /// These before the instant, and the newer ones from then on.
    pub fn followed_by(&self, newer: &Self, instant: Timestamp) -> Self {
        let before = self.0.iter().filter(|setting| setting.since() < instant);
        let switch = Setting(instant.millis(), newer.offset(instant).millis());
        let after = newer.0.iter().filter(|setting| setting.since() > instant);
        Self::tidy(before.chain([&switch]).chain(after).copied())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn it_shows_what_its_zone_does(
            name in select(vec!["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca"]),
            change in 0..12_usize,
            minutes in -150..150_i64,
        ) {
            let zone: Zone = name.parse().unwrap();
            let start: Timestamp = "2019-01-01T00:00:00Z".parse().unwrap();
            let clocks = Clocks::of(&zone, start);
            let instant = zone.changes(start).nth(change).unwrap_or(start) + Duration::MINUTE.times(minutes);
            prop_assert_eq!(NaiveDateTime::from(clocks.shown(instant)), zone.local(instant));
            // An hour on by the clock may be a time that is skipped.
            let shown = clocks.shown(instant).after(Duration::HOUR);
            prop_assert_eq!(clocks.instant(shown), zone.instant(shown.into()));
        }
    }
}
