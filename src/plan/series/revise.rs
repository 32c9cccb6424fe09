//! Changing a series whose keys stay the same: its size, its end, or single occurrences. Every
//! occurrence that the change does not name keeps its start.

use std::{collections::BTreeSet, sync::Arc};

use super::{invalid, replace::as_it_began};
use crate::{
    model::{
        Duration, Interval, Invalid, Occurrence, Rejection, Reservation, Schedule, Terms, Timestamp,
    },
    plan::{
        carry::Carried,
        decision::Decision,
        search::Effort,
        trial::{Candidate, Stop, Trial},
        update::grows,
    },
};

/// What becomes of each occurrence that a change touches.
#[derive(Default)]
struct Revision {
    /// As they were, to be counted out.
    leaving: Vec<Occurrence>,
    /// They have begun, and stay as they are.
    begun: Vec<Occurrence>,
    /// They need no new room: they have not grown, or hold none anyway.
    staying: Vec<Occurrence>,
    /// As they were. They need more room where they are.
    growing: Vec<Occurrence>,
    /// The keys of those that are new, moved or back.
    arriving: Vec<Timestamp>,
}

/// A resize differs from an update in that windows give way, and a running occurrence is extended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Update,
    Resize,
}

/// One change to a series.
struct Change<'a> {
    old: &'a Reservation,
    terms: &'a Terms,
    schedule: Arc<Schedule>,
    /// The keys that the timelines count once it is made.
    counted: Interval,
    manner: Manner,
    now: Timestamp,
}

impl Decision<'_> {
    pub(super) fn revise_series(
        &mut self,
        old: &Reservation,
        mut terms: Terms,
    ) -> Result<Reservation, Rejection> {
        keep_past_exceptions(old, &mut terms, self.now);
        self.revise(old, &terms, Manner::Update)
    }

    pub(in crate::plan) fn resize_series(
        &mut self,
        old: &Reservation,
        terms: Terms,
    ) -> Result<Reservation, Rejection> {
        self.revise(old, &terms, Manner::Resize)
    }

    fn revise(
        &mut self,
        old: &Reservation,
        terms: &Terms,
        manner: Manner,
    ) -> Result<Reservation, Rejection> {
        let change = self.change(old, terms, manner)?;
        let mut revision = self.revision(&change)?;
        self.plan.count_out(&old.terms, &revision.leaving, self.now);
        // What is at risk needs no room to grow, but may get it back, so the policy binds it.
        if grows(&old.terms, terms)
            && let Some(refusal) = self.plan.against_policy(terms, &revision.staying, self.now)
        {
            self.plan.count_in(&old.terms, &revision.leaving, self.now);
            return Err(refusal.into());
        }
        self.plan.count_in(terms, &revision.staying, self.now);
        let mut trial = Trial::new(self, old.id, terms, Effort::Full);
        let next = trial.place_revision(&change, &mut revision);
        let next = trial.end(next).inspect_err(|_| {
            self.plan.count_out(terms, &revision.staying, self.now);
            self.plan.count_in(&old.terms, &revision.leaving, self.now);
        })?;
        let uncounted = change.schedule.next(change.counted.end);
        self.plan.rolling.set(old.id, uncounted.unwrap_or(Timestamp::MAX));
        Ok(next)
    }

    fn change<'a>(
        &self,
        old: &'a Reservation,
        terms: &'a Terms,
        manner: Manner,
    ) -> Result<Change<'a>, Invalid> {
        let schedule = revised_schedule(old, terms)?;
        let mut counted = self.rolling.keys(old.id);
        if counted.end == Timestamp::MAX {
            let last = schedule_of(old).previous(Timestamp::MAX);
            let after_last = last.map_or(Timestamp::MIN, |last| last + Duration::TICK);
            counted.end = self.bound(&old.terms, self.now).max(after_last);
        }
        if goes_further(old, &schedule) || grows(&old.terms, terms) {
            let keys: Vec<_> = schedule.keys(counted.since(self.now)).collect();
            self.check_steps(terms, &schedule, &keys)?;
        }
        Ok(Change { old, terms, schedule, counted, manner, now: self.now })
    }

    fn revision(&self, change: &Change) -> Result<Revision, Invalid> {
        let Change { old, terms, now, .. } = *change;
        let mut revision = Revision::default();
        let named = change.named_keys();
        let mut touched = Vec::new();
        if old.terms.stages != terms.stages || old.terms.deadline != terms.deadline {
            touched = self.counted_occurrences(old)?;
            touched.retain(|one| !named.contains(&one.key));
        }
        for key in named {
            touched.extend(revision.note_named(change, key)?);
        }

        let has_grown = grows(&old.terms, terms);
        let mut stages = old.terms.stages.iter().zip(&terms.stages);
        let is_extended =
            change.manner == Manner::Resize && stages.any(|(was, is)| is.duration > was.duration);
        for was in touched {
            let has_begun = was.has_begun(now);
            if has_begun && !(is_extended && now < was.span().end) {
                revision.begun.push(as_it_began(was, &old.terms, terms, now)?);
                continue;
            }
            revision.leaving.push(was.clone());
            if has_grown && !was.at_risk {
                revision.growing.push(was);
                continue;
            }
            let stays = Occurrence { allocation: self.carried(change, &was)?.allocation(), ..was };
            if stays.span().end > change.deadline(stays.key) {
                return Err(change.outside_its_window(stays.key));
            }
            revision.staying.push(stays);
        }
        Ok(revision)
    }

    /// One that runs may follow earlier terms, and only gets longer.
    fn carried(&self, change: &Change, was: &Occurrence) -> Result<Carried, Invalid> {
        let Change { old, terms, now, .. } = *change;
        if !was.has_begun(now) {
            return self.carry(&was.allocation, &old.terms, terms, now);
        }
        let mut own = old.terms.once_within(was.span());
        for (index, stage) in (0..).zip(&mut own.stages) {
            let live =
                was.allocation.iter().filter(|one| one.stage == index && one.resources.is_none());
            stage.containers = live.map(|placement| placement.containers).sum();
        }
        let mut longer = own.clone();
        for (stage, asked) in longer.stages.iter_mut().zip(&terms.stages) {
            stage.duration = asked.duration;
        }
        self.carry(&was.allocation, &own, &longer, now)
    }
}

impl Revision {
    /// Takes in a key that the change names. Returns its occurrence if that has begun, and so stays
    /// although the series no longer goes that far.
    fn note_named(
        &mut self,
        change: &Change,
        key: Timestamp,
    ) -> Result<Option<Occurrence>, Invalid> {
        let Change { old, terms, counted, now, .. } = *change;
        let is_on_schedule = change.schedule.has(key);
        match old.occurrence(key) {
            Some(was) if was.has_begun(now) && is_on_schedule => {
                let start = was.span().start;
                return Err(invalid(format!(
                    "occurrence {key} began at {start}; it can only be released"
                )));
            }
            Some(was) if was.has_begun(now) => return Ok(Some(was)),
            Some(was) if counted.contains(key) => self.leaving.push(was),
            _ => {}
        }
        let is_wanted = is_on_schedule && !terms.is_skipped(key);
        if is_wanted && (counted.contains(key) || terms.moved(key).is_some()) {
            self.arriving.push(key);
        }
        Ok(None)
    }
}

impl Trial<'_, '_> {
    /// Takes the room that a revision needs, and returns the next version.
    fn place_revision(
        &mut self,
        change: &Change,
        revision: &mut Revision,
    ) -> Result<Reservation, Stop> {
        let Change { old, terms, now, .. } = *change;
        let tasks = self.decision.tasks(terms);
        for was in &revision.growing {
            let carried = self.decision.carried(change, was)?;
            let deadline = change.deadline(was.key);
            let end = carried.rest().map(|one| one.end).fold(old.window_of(was.key).end, Ord::max);
            let window = Interval::new(now, end.min(deadline));
            let searches =
                self.decision.searches_in_place(&carried, terms, &tasks, window, deadline)?;
            if searches.is_empty() {
                return Err(change.outside_its_window(was.key).into());
            }
            self.add(Candidate { key: was.key, begun: carried.begun, searches })?;
        }
        let mut placed = self.place_crowded()?;
        placed.extend(revision.staying.iter().cloned());

        let mut next = Reservation { terms: terms.clone(), ..old.next_version(now) };
        if old.terms.stages == terms.stages {
            next.set_schedule(change.schedule.clone());
            revision.leaving.iter().for_each(|was| next.forget_occurrence(was.key));
        } else {
            let pattern = self.decision.new_pattern(change, &placed)?;
            if change.manner == Manner::Resize {
                make_time(&mut next.terms, &change.schedule, &pattern, &placed, now);
            }
            next.set_pattern(change.schedule.clone(), pattern, []);
        }
        revision.begun.drain(..).chain(placed).for_each(|one| next.set_occurrence(one));

        let soonest = self.decision.bookable().start;
        for &key in &revision.arriving {
            self.add(match terms.moved(key) {
                Some(window) => self.decision.moved_candidate(terms, key, window, None)?,
                None => self.decision.pattern_candidate(&next, &change.schedule, key, soonest)?,
            })?;
        }
        self.place_crowded()?.into_iter().for_each(|one| next.set_occurrence(one));
        next.sum_up(now);
        Ok(next)
    }
}

impl Decision<'_> {
    /// The next occurrence that followed the old pattern and has its new room. If there is none
    /// within the horizon, it is the old pattern in the new size.
    fn new_pattern(&self, change: &Change, placed: &[Occurrence]) -> Result<Occurrence, Invalid> {
        let Change { old, terms, now, .. } = *change;
        let follows = |one: &&Occurrence| {
            let is_usual =
                terms.is_regular(one.key) && terms.has_usual_window(&change.schedule, one.key);
            is_usual
                && !one.at_risk
                && !one.has_begun(now)
                && one.span().start == old.by_pattern(one.key).span().start
        };
        if let Some(first) = placed.iter().filter(follows).min_by_key(|one| one.key) {
            return Ok(first.clone());
        }
        let key = change.schedule.next(change.counted.end).unwrap_or(change.counted.end);
        let carried = self.carry(&old.by_pattern(key).allocation, &old.terms, terms, now)?;
        let pattern = Occurrence { key, allocation: carried.allocation(), at_risk: false };
        if pattern.span().end > change.deadline(key) {
            return Err(change.outside_its_window(key));
        }
        Ok(pattern)
    }
}

impl Change<'_> {
    /// The keys that it skips, moves, brings back, adds at the end or takes off there.
    fn named_keys(&self) -> BTreeSet<Timestamp> {
        let was = &self.old.terms;
        let exception = |terms: &Terms, key| (terms.is_skipped(key), terms.moved(key));
        let exceptions = was.exceptions().chain(self.terms.exceptions());
        let mut keys: BTreeSet<_> =
            exceptions.filter(|key| exception(was, *key) != exception(self.terms, *key)).collect();
        let schedules = [schedule_of(self.old), &self.schedule];
        let [old_last, new_last] = schedules.map(|one| one.previous(self.counted.end));
        let shared_until =
            old_last.min(new_last).map_or(Timestamp::MIN, |last| last + Duration::TICK);
        for schedule in schedules {
            keys.extend(schedule.keys(self.counted.since(shared_until)));
        }
        keys
    }

    /// When an occurrence must have ended.
    fn deadline(&self, key: Timestamp) -> Timestamp {
        let window = || {
            self.terms.moved(key).unwrap_or_else(|| self.terms.regular_window(&self.schedule, key))
        };
        match self.manner {
            Manner::Resize => Timestamp::MAX,
            // What it had stays allowed, unless the window is what changes.
            Manner::Update if self.terms.deadline >= self.old.terms.deadline => window()
                .end
                .max(self.old.occurrence(key).map_or(Timestamp::MIN, |was| was.span().end)),
            Manner::Update => window().end,
        }
    }

    fn outside_its_window(&self, key: Timestamp) -> Invalid {
        Invalid::new("deadline", format!("occurrence {key} would end after its window"))
    }
}

fn schedule_of(series: &Reservation) -> &Arc<Schedule> {
    &series.series.as_ref().expect("it is a series").schedule
}

pub(super) fn repeats_alike(old: &Terms, new: &Terms) -> bool {
    matches!((&old.recurrence, &new.recurrence), (Some(was), Some(is)) if was.repeats_like(is))
}

/// Whether both recur, and their keys differ only in where they end.
pub fn keeps_keys(old: &Terms, new: &Terms) -> bool {
    old.earliest_start == new.earliest_start && repeats_alike(old, new)
}

/// For terms that keep the keys of a series. It goes by the same clocks.
pub fn revised_schedule(old: &Reservation, terms: &Terms) -> Result<Arc<Schedule>, Invalid> {
    let was = schedule_of(old);
    let recurrence = terms.recurrence.as_ref().expect("the terms recur");
    if old.terms.recurrence.as_ref().is_some_and(|old| old.has_same_keys(recurrence)) {
        return Ok(was.clone());
    }
    Ok(recurrence.check(terms.earliest_start, was.clocks().cloned())?.into())
}

/// Whether a revised schedule has keys after the last of the old one.
pub fn goes_further(old: &Reservation, revised: &Arc<Schedule>) -> bool {
    let was = schedule_of(old);
    let goes_on_after = |last: Timestamp| revised.next(last + Duration::TICK).is_some();
    !Arc::ptr_eq(was, revised)
        && was.backwards().is_some_and(|mut keys| keys.next().is_none_or(goes_on_after))
}

/// What has passed is history, whatever the new terms say of it.
fn keep_past_exceptions(old: &Reservation, terms: &mut Terms, now: Timestamp) {
    let (Some(was), Some(is)) = (&old.terms.recurrence, &mut terms.recurrence) else { return };
    if was.has_same_keys(is) {
        for key in old.terms.exceptions().filter(|key| old.window_of(*key).end <= now) {
            is.except(key, was.moves.get(&key).copied());
        }
    }
}

/// Moves each deadline that an occurrence would overrun.
fn make_time(
    terms: &mut Terms,
    schedule: &Schedule,
    pattern: &Occurrence,
    placed: &[Occurrence],
    now: Timestamp,
) {
    let coming = placed.iter().filter(|one| !one.has_begun(now));
    for one in [pattern].into_iter().chain(coming) {
        let end = one.span().end;
        let moved = terms.recurrence.as_mut().and_then(|rule| rule.moves.get_mut(&one.key));
        if let Some(window) = moved {
            window.deadline = window.deadline.max(end);
            continue;
        }
        let has_time = terms.regular_window(schedule, one.key).end;
        if end > has_time.max(one.key + pattern.span().length()) || one == pattern {
            let least = terms.earliest_start + terms.least_time();
            terms.deadline = (terms.deadline + (end - has_time).max(Duration::ZERO)).max(least);
        }
    }
}
