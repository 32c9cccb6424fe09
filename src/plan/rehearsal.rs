//! Searching on a snapshot, so that a hard request holds up nobody else's.
//!
//! The plan goes on booking meanwhile. So what was found is only a proposal, which the plan checks
//! against its books as they then are. Checking costs little, and rarely fails.

use std::sync::Arc;

use super::{
    Outcome, Petition, Plan,
    admit::Cause,
    agenda::rank,
    counting::tidy,
    decision::{Decision, Moment, Repair},
    resident::has_same_times,
    room::made_way_for,
    waitlist::MOST_WAITING,
};
use crate::model::{
    Duration, IfFull, Interval, Invalid, Occurrence, Placement, PlanSettings, Rejection,
    Reservation, ReservationId, Resources, Status, Terms, Timestamp,
};

/// A booking has no id until it is confirmed, and ranks behind all that have one.
const LAST_ID: ReservationId = ReservationId(i64::MAX);
/// What is to start at once is placed at the time of its search. It stands if that was so recent.
const MOST_LATE: Duration = Duration::SECOND;

/// What a decision would have been at one moment.
#[derive(Debug, Clone)]
pub struct Rehearsal {
    petition: Petition,
    at: Timestamp,
    settings: Arc<PlanSettings>,
    /// Its repairs are the moves that make room.
    outcome: Outcome,
}

impl Plan {
    /// With full effort. The id of a booking plays no part.
    pub fn rehearse(&self, mut petition: Petition, moment: Moment) -> Result<Rehearsal, Rejection> {
        if let Petition::Book { id, .. } = &mut petition {
            *id = LAST_ID;
        }
        let outcome =
            Decision::new(&mut self.scratch(moment.now), moment).answer(petition.clone())?;
        Ok(Rehearsal { petition, at: moment.now, settings: self.version.settings.clone(), outcome })
    }

    /// Takes what was rehearsed if that is still valid, and otherwise decides anew.
    pub fn confirm(
        &mut self,
        petition: Petition,
        rehearsal: Rehearsal,
        moment: Moment,
    ) -> Result<Outcome, Rejection> {
        self.change(moment.now, |plan| {
            let mut decision = Decision::new(plan, moment);
            let Outcome { event, before, reservation, .. } = &rehearsal.outcome;
            if let Some(id) = rehearsal.subject_of(&petition, moment.now)
                && let Ok(next) = decision.admit(
                    reservation.terms.clone(),
                    Cause::Rehearsed { id, rehearsal: &rehearsal },
                )
            {
                return Ok(decision.conclude(*event, before.clone(), next));
            }
            decision.answer(petition)
        })
    }

    /// A copy on which to try things out.
    pub(super) fn scratch(&self, now: Timestamp) -> Self {
        let mut copy = self.clone();
        copy.count_series(now);
        copy
    }
}

impl Rehearsal {
    pub(super) fn before(&self) -> Option<&Reservation> {
        self.outcome.before.as_deref()
    }

    /// The reservation that is asked about, if this is a rehearsal of that. What searches for
    /// nothing is better decided anew.
    fn subject_of(&self, petition: &Petition, now: Timestamp) -> Option<ReservationId> {
        // A window that was left to its defaults has moved on with the clock.
        let is_same_edge = |was: Timestamp, is: Timestamp| is == was || is == was + (now - self.at);
        let is_same = |was: &Terms, is: &Terms| {
            is_same_edge(was.earliest_start, is.earliest_start)
                && is_same_edge(was.deadline, is.deadline)
                && is.within(was.window()) == *was
        };
        match (&self.petition, petition) {
            (
                Petition::Book { terms: was, within: offered, .. },
                Petition::Book { id, terms, within },
            ) => (is_same(was, terms) && offered == within).then_some(*id),
            (
                Petition::Update { id: of, terms: was, within: offered },
                Petition::Update { id, terms, within },
            ) => (of == id && is_same(was, terms) && offered == within).then_some(*id),
            (was, Petition::Resize { id, .. }) if was == petition => Some(*id),
            _ => None,
        }
    }
}

/// The occurrences in which two versions differ.
struct Difference<'a> {
    leaving: Vec<Occurrence>,
    arriving: Vec<Occurrence>,
    old_terms: &'a Terms,
    new_terms: &'a Terms,
}

impl Decision<'_> {
    /// Takes the room that was rehearsed, and moves whoever made way. If anything has come between,
    /// it leaves the plan as it was.
    pub(super) fn perform(
        &mut self,
        id: ReservationId,
        rehearsal: &Rehearsal,
    ) -> Result<Reservation, Rejection> {
        let outdated = || Invalid::new("rehearsal", "the plan has changed since").into();
        let Outcome { before, reservation, repairs, .. } = &rehearsal.outcome;
        let mut next = Reservation { id, updated_at: self.now, ..(**reservation).clone() };
        if before.is_none() {
            let start = if next.status.was_placed() { next.span.start } else { self.now };
            next.accepted_at = self.now.min(start);
        }
        if !self.is_as_rehearsed(rehearsal) || !resize_later(&mut next, rehearsal.at, self.now) {
            return Err(outdated());
        }
        let unchanged = self.plan.clone();
        let mut liens = Vec::new();
        if next.terms.if_full == IfFull::Wait
            && rehearsal.before().is_none_or(|old| !old.status.was_placed())
        {
            liens = self.liens_before(rank(&next));
        }
        self.plan.impose_liens(&liens);
        if !self.exchange(&next, rehearsal) {
            *self.plan = unchanged;
            return Err(outdated());
        }
        self.plan.lift_liens(&liens);

        for Repair { event, before, reservation, is_hit } in repairs {
            let reason = Some(made_way_for(id, *is_hit).into());
            let moved = Reservation { reason, updated_at: self.now, ..(**reservation).clone() };
            self.keep_repaired(*event, before.clone(), moved, *is_hit);
        }
        // The next round gives one that waits its lien, or the room that has appeared since.
        if next.status == Status::Waiting || self.retries.is_anyone_due() {
            self.plan.retries.no_later_than(self.now, self.now);
        }
        Ok(next)
    }

    /// Whether the settings, and all whom it changes, are still what they were.
    fn is_as_rehearsed(&self, rehearsal: &Rehearsal) -> bool {
        let Outcome { before, reservation, repairs, .. } = &rehearsal.outcome;
        let is_current = |version: &Arc<Reservation>| {
            self.reservation(version.id) == Some(version) && version.is_live(self.now)
        };
        let is_turned_away =
            reservation.status == Status::Waiting && self.agenda.count_waiting() >= MOST_WAITING;
        Arc::ptr_eq(&rehearsal.settings, &self.version.settings)
            && before.iter().chain(repairs.iter().map(|repair| &repair.before)).all(is_current)
            && reservation.is_live(self.now)
            && !is_turned_away
    }

    /// Counts the rehearsed versions in place of the present ones, as far as they are allowed.
    fn exchange(&mut self, next: &Reservation, rehearsal: &Rehearsal) -> bool {
        let since = rehearsal.at;
        let own = self.difference(rehearsal.before(), next, since);
        let moves = rehearsal.outcome.repairs.iter();
        let moves: Vec<_> =
            moves.map(|one| self.difference(Some(&one.before), &one.reservation, since)).collect();
        let mut moved = moves.iter().flat_map(|one| one.leaving.iter().chain(&one.arriving));
        if moved.any(|one| one.span().start < self.thaw()) || !self.is_in_time(&own, rehearsal) {
            return false;
        }
        for difference in moves.iter().chain([&own]) {
            for one in &difference.leaving {
                self.plan.strike_out(difference.old_terms, one, self.now);
            }
        }
        // No policy objects to other nodes at the same times.
        let (same_times, other_times): (Vec<_>, Vec<_>) =
            moves.iter().partition(|one| one.keeps_its_times());
        same_times.iter().all(|one| self.arrive(one, false))
            && other_times.into_iter().chain([&own]).all(|one| self.arrive(one, true))
    }

    /// From now on, the books are to count a series as far as the horizon.
    fn difference<'a>(
        &mut self,
        old: Option<&'a Reservation>,
        new: &'a Reservation,
        since: Timestamp,
    ) -> Difference<'a> {
        let coming = Interval::ALWAYS.since(since);
        let mut leaving = old.map(|old| self.counted(old, coming)).unwrap_or_default();
        self.plan.rolling.remove(new.id);
        self.plan.roll_to_horizon(new, self.now);
        let mut arriving = self.counted(new, coming);
        leaving.sort_by_key(|one| one.key);
        arriving.sort_by_key(|one| one.key);

        let old_terms = &old.unwrap_or(new).terms;
        if old_terms.stages == new.terms.stages {
            let is_among = |one: &Occurrence, all: &[Occurrence]| {
                all.binary_search_by_key(&one.key, |other| other.key)
                    .is_ok_and(|at| all[at] == *one)
            };
            let (staying, new): (Vec<_>, _) =
                arriving.into_iter().partition(|one| is_among(one, &leaving));
            leaving.retain(|one| !is_among(one, &staying));
            arriving = new;
        }
        Difference { leaving, arriving, old_terms, new_terms: &new.terms }
    }

    /// Whether nothing new starts too soon, and nothing that was delivered meanwhile is changed.
    fn is_in_time(&self, own: &Difference, rehearsal: &Rehearsal) -> bool {
        let meanwhile = Interval::new(rehearsal.at, self.now);
        let soonest = self.bookable().start - meanwhile.length().min(MOST_LATE);
        let had_start = |start| placements(&own.leaving).any(|old| old.start == start);
        let runs = placements(&own.leaving).any(|old| old.is_running(self.now));
        let is_allowed = |one: &Placement| {
            one.start >= soonest || had_start(one.start) || (runs && one.start == self.now)
        };
        let is_change = rehearsal.before().is_some();
        placements(&own.arriving).all(is_allowed)
            && (!is_change
                || delivered(&own.leaving, own.old_terms, meanwhile)
                    == delivered(&own.arriving, own.new_terms, meanwhile))
    }

    /// Counts what arrives, up to the first placement that lacks room or breaks a rule.
    fn arrive(&mut self, difference: &Difference, obeys_policy: bool) -> bool {
        let terms = difference.new_terms;
        for one in &difference.arriving {
            self.plan.charge(terms, &one.clone().until(self.now).allocation);
            for placement in one.allocation.iter().filter(|placement| placement.end > self.now) {
                let slot = placement.interval().since(self.now);
                let size = self.columns.known(placement.size(terms));
                let room = self.free.room_on(self.position(placement), slot, &size);
                if !one.at_risk && room < placement.containers {
                    return false;
                }
                let mut agent = self.plan.agent(&terms.owner, self.now);
                agent.obeys_policy = obeys_policy;
                if !agent.policy_allows(&size, placement.containers, slot) {
                    return false;
                }
                let part = Occurrence { allocation: [placement.clone()].into(), ..*one };
                self.plan.count_in(terms, &[part], self.now);
            }
        }
        true
    }
}

impl Difference<'_> {
    fn keeps_its_times(&self) -> bool {
        let mut pairs = self.leaving.iter().zip(&self.arriving);
        self.leaving.len() == self.arriving.len()
            && pairs.all(|(old, new)| has_same_times(&old.allocation, &new.allocation))
    }
}

/// A running gang that changes its size is split into what it had and what it gets. This moves such
/// a split from the time of the rehearsal to now, and returns whether the gang runs that long.
fn resize_later(next: &mut Reservation, rehearsed_at: Timestamp, now: Timestamp) -> bool {
    let ends_at_split = |one: &Placement| one.resources.is_some() && one.end == rehearsed_at;
    if next.series.is_some() || !next.allocation.iter().any(ends_at_split) {
        return true;
    }
    for placement in &mut next.allocation {
        if ends_at_split(placement) {
            placement.end = now;
        } else if placement.start == rehearsed_at {
            placement.start = now;
        }
    }
    next.allocation = tidy(std::mem::take(&mut next.allocation));
    next.allocation.iter().all(|placement| placement.start < placement.end)
}

fn placements(occurrences: &[Occurrence]) -> impl Iterator<Item = &Placement> {
    occurrences.iter().flat_map(|one| &one.allocation)
}

/// What runs in the interval: when, where, and of what size.
fn delivered<'a>(
    occurrences: &'a [Occurrence],
    terms: &'a Terms,
    interval: Interval,
) -> Vec<(Placement, &'a Resources)> {
    let clipped = |one: &'a Placement| {
        let Interval { start, end } = one.interval().within(interval);
        (start < end)
            .then(|| (Placement { start, end, resources: None, ..one.clone() }, one.size(terms)))
    };
    placements(occurrences).filter_map(clipped).collect()
}
