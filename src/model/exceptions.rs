//! Which occurrence is which, once a series has got other times.

use super::{Clocks, Duration, Invalid, Recurrence, Reservation, Schedule, Timestamp, Zone};

/// Times that lie this near each other are the same occurrence, in whatever zone the owner lives.
const NEAR: Duration = Duration::HOUR.times(6);

/// Finds the keys of an old schedule in a new one.
pub struct Counterparts<'a> {
    pub schedule: &'a Schedule,
    /// Whose days count for a series that has no zone of its own.
    pub zone: &'a Zone,
    /// The rule or the period is the same, so an occurrence may also have gone to another day.
    pub repeats_alike: bool,
}

impl Counterparts<'_> {
    /// The key on the same day or else the nearest, unless the new series leaves that time out.
    pub fn of(&self, old: Timestamp) -> Option<Timestamp> {
        let distance = |key: &Timestamp| (*key - old).max(old - *key);
        let mut around: Vec<_> =
            self.schedule.previous(old).into_iter().chain(self.schedule.next(old)).collect();
        around.sort_by_key(distance);
        let reach = self
            .schedule
            .period()
            .map_or(NEAR, |period| Duration::from_millis(period.millis() / 2));
        let nearest = around.first().copied().filter(|key| distance(key) <= reach);
        if reach < NEAR {
            return nearest;
        }
        let same_day = around.iter().copied().find(|key| self.are_on_one_day(old, *key));
        let near = nearest.filter(|key| self.schedule.clocks().is_none() && distance(key) <= NEAR);
        near.or(same_day).or(nearest.filter(|_| self.repeats_alike))
    }

    /// The same, if the start of a daily or rarer series has moved by `shift` within its day.
    pub fn on_its_day(&self, old: Timestamp, shift: Duration) -> Option<Timestamp> {
        let is_daily = self.repeats_alike && self.schedule.period() >= Some(Duration::DAY);
        let new = self.of(old).filter(|new| is_daily && self.are_on_one_day(old, *new))?;
        (self.schedule.between(new, old) + shift == Duration::ZERO).then_some(new)
    }

    fn are_on_one_day(&self, one: Timestamp, other: Timestamp) -> bool {
        let days = self.schedule.clocks().cloned().unwrap_or_else(|| Clocks::of(self.zone, one));
        days.shown(one).midnight() == days.shown(other).midnight()
    }
}

impl Recurrence {
    /// Gives each skip and move another key.
    pub fn rekey(&mut self, new: impl Fn(Timestamp) -> Timestamp) {
        self.skip = self.skip.iter().map(|key| new(*key)).collect();
        self.moves = self.moves.iter().map(|(key, window)| (new(*key), *window)).collect();
    }

    /// Gives the skips and moves that it has kept from the `old` version the keys that their
    /// occurrences now have, and drops those that the series no longer reaches.
    pub fn carry_exceptions(
        &mut self,
        first: Timestamp,
        old: &Reservation,
        zone: &Zone,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let Some(was) = old.terms.recurrence.as_deref() else { return Ok(()) };
        let schedule = Schedule::new(self, first, None)?;
        let repeats_alike = self.repeats_like(was);
        let counterparts = Counterparts { schedule: &schedule, zone, repeats_alike };
        let keeps_keys = repeats_alike && first == old.terms.earliest_start;
        let is_kept = |key: &Timestamp| self.skip.contains(key) || self.moves.contains_key(key);
        let stale: Vec<_> =
            old.terms.exceptions().filter(|key| is_kept(key) && !schedule.has(*key)).collect();
        for key in stale {
            let window = self.moves.get(&key).copied();
            self.reinstate(key);
            // One that was moved to before the new end is still wanted.
            let start = window.map_or(key, |window| key.min(window.earliest_start));
            let is_after_end = schedule.next(start).is_none() && self.until < Some(start);
            let is_coming = old.occurrence(key).is_some_and(|one| !one.has_begun(now));
            match counterparts.of(key).filter(|_| !keeps_keys) {
                Some(new) => self.except(new, window),
                None if window.is_some() && is_coming && !is_after_end => {
                    let detail = format!(
                        "occurrence {key} was moved, and the new series has none in its place; \
                         skip it first"
                    );
                    return Err(Invalid::new("recurrence.move", detail));
                }
                None => {}
            }
        }
        Ok(())
    }
}
