//! The instants at which a booking may start: multiples of a step, by the clocks of a zone.

use crate::model::{Duration, Interval, PlanSettings, Timestamp, Zone};

#[derive(Debug, Clone)]
pub struct Grid {
    step: Duration,
    /// `None` where plain arithmetic will do.
    zone: Option<Zone>,
}

impl Grid {
    /// A booking may start at any instant.
    pub const FINE: Self = Self { step: Duration::TICK, zone: None };

    pub fn of(settings: &PlanSettings) -> Self {
        let step = settings.granularity.unwrap_or(Duration::TICK);
        let has_offsets = step > Duration::TICK && settings.time_zone != Zone::UTC;
        Self { step, zone: has_offsets.then(|| settings.time_zone.clone()) }
    }

    /// Whether a booking may start at any instant.
    #[inline]
    pub fn is_fine(&self) -> bool {
        self.step == Duration::TICK
    }

    pub fn has(&self, instant: Timestamp) -> bool {
        self.round_up(instant) == instant
    }

    /// Whether two instants lie whole steps apart by the clock.
    pub fn are_in_step(&self, one: Timestamp, other: Timestamp) -> bool {
        let shown = |at: Timestamp| self.zone.as_ref().map_or(at, |zone| at + zone.offset(at));
        (shown(one) - shown(other)).millis() % self.step.millis() == 0
    }

    pub fn round_up(&self, instant: Timestamp) -> Timestamp {
        let Some(zone) = &self.zone else { return instant.round_up(self.step) };
        if self.skips_a_step(zone, instant) {
            return instant;
        }
        let offset = zone.offset(instant);
        let next = (instant + offset).round_up(self.step) - offset;
        match zone.changes(instant).next() {
            Some(change) if change <= next => self.round_up(change),
            _ => next,
        }
    }

    pub fn round_down(&self, instant: Timestamp) -> Timestamp {
        let Some(zone) = &self.zone else { return instant.round_down(self.step) };
        let offset = zone.offset(instant);
        let last = (instant + offset).round_down(self.step) - offset;
        match zone.last_change(instant).filter(|change| last < *change) {
            Some(change) if self.skips_a_step(zone, change) => change,
            Some(change) => self.round_down(change - Duration::TICK),
            None => last,
        }
    }

    /// Where the clocks jump over a multiple, as some do over midnight, the jump stands in for it.
    fn skips_a_step(&self, zone: &Zone, instant: Timestamp) -> bool {
        let before = instant + zone.offset(instant - Duration::TICK);
        before.round_up(self.step) < instant + zone.offset(instant)
    }

    /// The part of the window from its first slot of that length to its last.
    #[inline]
    pub fn align(&self, window: Interval, length: Duration) -> Interval {
        if self.is_fine() {
            return window;
        }
        Interval::new(self.round_up(window.start), self.round_down(window.end - length) + length)
    }

    /// Every start in the window.
    pub fn starts(&self, window: Interval) -> impl Iterator<Item = Timestamp> {
        let next = |start: &Timestamp| Some(self.round_up(*start + Duration::TICK));
        std::iter::successors(Some(self.round_up(window.start)), next)
            .take_while(move |start| *start < window.end)
    }
}

#[cfg(test)]
mod tests {
    use chrono::Timelike;
    use proptest::{prelude::*, sample::select};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn rounding_finds_what_reading_the_clock_each_quarter_hour_does(
            name in select(vec!["Asia/Kolkata", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"]),
            hours in select(vec![1, 2, 6, 24]),
            change in 0..4_usize,
            minutes in -1800..1800_i64,
        ) {
            let zone: Zone = name.parse().unwrap();
            let year: Timestamp = "2023-01-01T00:00:00Z".parse().unwrap();
            let around = zone.changes(year).nth(change).unwrap_or(year);
            let instant = around + Duration::MINUTE.times(minutes);
            let period = |at: Timestamp| (zone.local(at).date(), zone.local(at).hour() / hours);
            let is_start = |at: &Timestamp| {
                let is_round = zone.local(*at).num_seconds_from_midnight().is_multiple_of(3600 * hours);
                is_round || period(*at) > period(*at - Duration::TICK)
            };
            let quarters = (-250..250).map(|index| around + Duration::MINUTE.times(15 * index));
            let starts: Vec<_> = quarters.filter(is_start).collect();

            let step = Duration::HOUR.times(hours.into());
            let grid = Grid { step, zone: Some(zone.clone()) };
            prop_assert_eq!(Some(&grid.round_up(instant)), starts.iter().find(|at| **at >= instant));
            prop_assert_eq!(Some(&grid.round_down(instant)), starts.iter().rfind(|at| **at <= instant));
        }
    }
}
