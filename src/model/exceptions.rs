//! Which occurrence is which, once a series has got other times.
//!
//! An occurrence stays on its day. A rule has a zone that says where days end, but a period has
//! none. So a skip of a series by period follows the zone of whoever asks for the change if that
//! is known, and otherwise only where no zone is needed. It never follows a guess.

use super::{Duration, Invalid, Recurrence, Schedule, Terms, Timestamp, Window, Zone};

/// Times that lie this near each other are the same occurrence, in whatever zone the owner lives.
const NEAR: Duration = Duration::HOUR.times(6);

/// Finds the keys of an old schedule in a new one.
pub struct Counterparts<'a> {
    pub schedule: &'a Schedule,
    /// Whose days count where a series by period needs a zone.
    pub zone: &'a Zone,
    /// The rule or the period is the same, so an occurrence may also have gone to another day.
    pub repeats_alike: bool,
}

/// Which key stands for the old one depends on where days end.
struct NeedsZone;

impl Counterparts<'_> {
    /// The key that stands for the old one, unless the new series leaves that time out.
    pub fn of(&self, old: Timestamp) -> Option<Timestamp> {
        let within = |zone| counterpart(self.schedule, self.repeats_alike, zone, old);
        within(None).or_else(|NeedsZone| within(Some(self.zone))).ok().flatten()
    }

    /// The same, if the start of a daily or rarer series has moved by `shift` within its day.
    pub fn on_its_day(&self, old: Timestamp, shift: Duration) -> Option<Timestamp> {
        let new = self.of(old)?;
        let keeps_its_day = self.repeats_alike
            && self.schedule.period() >= Some(Duration::DAY)
            && are_on_one_day(self.schedule, Some(self.zone), old, new)
            && self.schedule.between(new, old) + shift == Duration::ZERO;
        keeps_its_day.then_some(new)
    }
}

/// The key on the same day. Of a series with many a day, or with none that day, it is the nearest.
fn counterpart(
    schedule: &Schedule,
    repeats_alike: bool,
    zone: Option<&Zone>,
    old: Timestamp,
) -> Result<Option<Timestamp>, NeedsZone> {
    let around = neighbours(schedule, old);
    let period = schedule.period().unwrap_or(NEAR.times(2));
    let nearest = around.first().copied().filter(|key| distance(*key, old).times(2) <= period);
    if period < NEAR.times(2) {
        return Ok(nearest);
    }
    let may_change_day = repeats_alike && period > Duration::DAY;
    let on_another_day = if may_change_day { nearest } else { None };
    if schedule.clocks().is_some() || zone.is_some() {
        let on_its_day = around.into_iter().find(|key| are_on_one_day(schedule, zone, old, *key));
        return Ok(on_its_day.or(on_another_day));
    }
    if nearest.is_some_and(|key| distance(key, old) <= NEAR) {
        return Ok(nearest);
    }
    let mut within_a_day = around.into_iter().filter(|key| distance(*key, old) < Duration::DAY);
    if within_a_day.all(|key| Some(key) == on_another_day) {
        Ok(on_another_day)
    } else {
        Err(NeedsZone)
    }
}

/// The keys on either side of the instant, the nearer first.
fn neighbours(schedule: &Schedule, instant: Timestamp) -> Vec<Timestamp> {
    let mut keys: Vec<_> =
        schedule.previous(instant).into_iter().chain(schedule.next(instant)).collect();
    keys.sort_by_key(|key| distance(*key, instant));
    keys
}

fn distance(one: Timestamp, other: Timestamp) -> Duration {
    (one - other).max(other - one)
}

/// By the schedule's own clocks if it has any, and else by the zone's.
fn are_on_one_day(
    schedule: &Schedule,
    zone: Option<&Zone>,
    one: Timestamp,
    other: Timestamp,
) -> bool {
    match schedule.clocks() {
        Some(clocks) => clocks.shown(one).midnight() == clocks.shown(other).midnight(),
        None => zone.is_some_and(|zone| zone.local(one).date() == zone.local(other).date()),
    }
}

/// The version of a series that a request replaces.
pub struct Replaced<'a> {
    pub terms: &'a Terms,
    /// Whether the moved occurrence with this key has yet to begin.
    pub is_coming: &'a dyn Fn(Timestamp) -> bool,
    /// That of whoever asks for the change, if it is known.
    pub zone: Option<&'a Zone>,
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
        old: Replaced,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        let Some(was) = old.terms.recurrence.as_deref() else { return Ok(()) };
        let schedule = Schedule::new(self, first, None)?;
        // What lies beyond the new end must not be taken for the last occurrence.
        let mut endless = self.clone();
        endless.forget_end();
        let endless = Schedule::new(&endless, first, schedule.clocks().cloned())?;
        let repeats_alike = self.repeats_like(was);
        let shift = first - old.terms.earliest_start;

        let is_kept = |key: &Timestamp| self.skip.contains(key) || self.moves.contains_key(key);
        let stale = old.terms.exceptions().filter(|key| is_kept(key) && !schedule.has(*key));
        for key in stale.collect::<Vec<_>>() {
            let window = self.moves.get(&key).copied();
            self.reinstate(key);
            let is_wanted = window.is_some_and(|window| {
                (old.is_coming)(key) && !self.ends_before(&schedule, key, window)
            });
            let found = match counterpart(&endless, repeats_alike, old.zone, key) {
                Ok(Some(new)) if old.zone.is_none() && goes_against(&endless, new - key, shift) => {
                    Err(NeedsZone)
                }
                found => found,
            };
            let matters = |new: Timestamp| schedule.has(new) && now < new + Duration::DAY;
            match found {
                Ok(Some(new)) if schedule.has(new) => self.except(new, window),
                Err(NeedsZone)
                    if is_wanted || neighbours(&endless, key).into_iter().any(matters) =>
                {
                    return Err(ambiguous(&endless, key, window));
                }
                _ if is_wanted => return Err(left_out(key)),
                _ => {}
            }
        }
        Ok(())
    }

    /// One that was moved to before the new end is still wanted.
    fn ends_before(&self, schedule: &Schedule, key: Timestamp, window: Window) -> bool {
        let start = key.min(window.earliest_start);
        schedule.next(start).is_none() && self.until < Some(start)
    }
}

/// A start that goes from 23:00 back to 01:00 may keep its day, though the nearest key is the next
/// day's.
fn goes_against(schedule: &Schedule, step: Duration, shift: Duration) -> bool {
    let is_within_a_day = Duration::ZERO - Duration::DAY < shift && shift < Duration::DAY;
    let is_daily = schedule.clocks().is_none() && schedule.period() == Some(Duration::DAY);
    is_daily && is_within_a_day && step != shift
}

fn ambiguous(schedule: &Schedule, key: Timestamp, window: Option<Window>) -> Invalid {
    let choices: Vec<_> = neighbours(schedule, key).iter().map(Timestamp::to_string).collect();
    let detail = format!(
        "a period has no time zone that would tell the day of occurrence {key}; \
         give its new key, such as {}, or leave it out",
        choices.join(" or ")
    );
    Invalid::new(if window.is_some() { "recurrence.move" } else { "recurrence.skip" }, detail)
}

fn left_out(key: Timestamp) -> Invalid {
    let detail = format!(
        "occurrence {key} was moved, and the new series has none in its place; skip it first"
    );
    Invalid::new("recurrence.move", detail)
}
