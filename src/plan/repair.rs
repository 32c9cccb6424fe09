//! Finding room again for promises that have lost theirs.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    Plan, Repair,
    room::Guest,
    search::{Effort, Search},
    tenant::{Amendment, Tenant},
};
use crate::model::{Allocation, Duration, Interval, Placement, ReservationEvent, Timestamp};

/// The work after which one round of repairs no longer moves others to make room, and that after
/// which it no longer looks for juniors to take room from.
const MOST_WORK_ON_MOVES: usize = 2_000_000;
const MOST_WORK: usize = 8_000_000;
const RETRY_AFTER: Duration = Duration::MINUTE;

/// Why tenants are without room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Capacity,
    /// The horizon has brought two series together.
    Clash,
    /// They have been at risk for a while.
    Retry,
}

impl Plan {
    /// Gives room that has become free to those at risk, and then to those who wait.
    pub fn restore(&mut self, now: Timestamp) -> Vec<Repair> {
        self.catch_up(now);
        self.retry(now);
        self.take_repairs()
    }

    /// What has begun may fit by now just because less of it is left.
    pub(super) fn retry(&mut self, now: Timestamp) {
        let (freed, future) = (self.freed.take(), Interval::ALWAYS.since(now));
        let has_hope = |one: &Tenant| {
            one.span.start < now || freed.is_some_and(|freed| freed.overlaps(one.terms.window()))
        };
        let scope = if freed.is_some() { future } else { Interval::starting(now, Duration::TICK) };
        let all = self.agenda.at_risk().flat_map(|one| self.tenants_of(one, scope));
        let hopeful = all.filter(|one| one.status.is_at_risk() && has_hope(one)).collect();
        self.retry_due = Timestamp::MAX;
        self.repair(hopeful, Cause::Retry, now);
        self.serve_waitlist(now);
    }

    /// Passing time alone can bring room, as the horizon and the policy's lead times move on.
    pub(super) fn retry_by(&mut self, due: Timestamp, now: Timestamp) {
        self.retry_due = self.retry_due.min(due).min(now + RETRY_AFTER);
    }

    pub(super) fn note_freed(&mut self, allocation: &Allocation) {
        self.freed =
            self.freed.into_iter().chain(Placement::span(allocation)).reduce(Interval::hull);
    }

    /// The tenants hold no room, but are charged. Each gets room in its turn, or is put at risk.
    pub(super) fn repair(&mut self, tenants: Vec<Tenant>, cause: Cause, now: Timestamp) {
        use ReservationEvent::{AtRisk, Moved, Restored};

        let began = self.work;
        // Retries come with every cancellation, so they must be brief.
        let most_on_moves = MOST_WORK_ON_MOVES / if cause == Cause::Retry { 100 } else { 1 };
        self.unseated.extend(tenants.iter().map(Tenant::name));
        let mut queue: BTreeMap<_, _> = tenants.into_iter().map(|t| (t.seniority(), t)).collect();
        while let Some((_, old)) = queue.pop_first() {
            let effort =
                if self.work - began < most_on_moves { Effort::Full } else { Effort::Quick };
            // On a total, seating by seniority has left no junior in a senior's way.
            let may_bump = !old.status.is_at_risk()
                && (cause == Cause::Clash || self.free.has_nodes())
                && self.work - began < MOST_WORK;
            let loose = self.untied(&old, now);
            let allocation =
                self.seat(&loose, true, now).or_else(|| self.rehouse(&loose, effort, now));
            let allocation = allocation.or_else(|| {
                let (allocation, bumped) = may_bump.then(|| self.bump_juniors(&loose, now))??;
                self.unseated.extend(bumped.iter().map(Tenant::name));
                queue.extend(bumped.into_iter().map(|junior| (junior.seniority(), junior)));
                Some(allocation)
            });
            self.unseated.remove(&old.name());
            let is_hit = !allocation.as_ref().is_some_and(|new| loose.has_same_times(new));
            let allocation = allocation.map(|new| old.continued_as(new, now));
            let had_no_nodes = old.allocation.iter().all(|placement| placement.node.is_none());
            let (event, what) = match (&allocation, old.status.is_at_risk(), cause) {
                (None, true, _) => continue,
                (Some(same), false, _) if *same == old.allocation => continue,
                (Some(_), true, _) => (Restored, "the plan has room for it again"),
                (None, false, Cause::Capacity) => (AtRisk, "the plan no longer has room for it"),
                (None, false, _) => (AtRisk, "the plan has no room for it"),
                (Some(_), false, _) if is_hit => (Moved, "the plan has no room at its old time"),
                (Some(_), false, _) if had_no_nodes => (Moved, "the plan now has nodes"),
                (Some(_), false, _) => (Moved, "its old nodes have no room for it"),
            };
            let which = old.occurrence.map(|key| format!("occurrence {key}: "));
            let reason = which.unwrap_or_default() + what;
            let is_hit = is_hit && !old.status.is_at_risk();
            self.amend(&old, allocation, Amendment { event, reason, is_hit }, now);
        }
        self.seal(now);
        if self.agenda.at_risk().any(|one| one.is_live(now)) {
            self.retry_by(self.capacity_at(now).1, now);
        }
    }

    /// Moves the tenant if it is movable, or others if they are.
    fn rehouse(&mut self, old: &Tenant, effort: Effort, now: Timestamp) -> Option<Allocation> {
        let terms = &old.terms;
        if old.span.start < now {
            let search = Search { effort, ..self.same_time(old, now)? };
            // Making room for it leaves exactly the room that it needs.
            let holds = self.hold_or_make_room(Guest { id: old.id, terms, search: &search }, now);
            self.give_back(terms, holds.ok()?, now);
            return self.seat(old, true, now);
        }
        let window = self.window(terms, Some(old), now).ok().filter(|_| terms.movable);
        let elsewhere = window.and_then(|w| self.search(terms, w.since(self.soonest(now))).ok());
        let searches = elsewhere
            .into_iter()
            .chain(self.same_time(old, now).filter(|_| effort == Effort::Full));
        searches.map(|search| Search { effort, ..search }).find_map(|search| {
            self.relocate(old, |plan| {
                let holds =
                    plan.hold_or_make_room(Guest { id: old.id, terms, search: &search }, now);
                Some(plan.allocation(&holds.ok()?))
            })
        })
    }

    /// Seats a tenant at the cost of the most junior of those that hold room at its time.
    /// Also returns who has lost theirs.
    fn bump_juniors(&mut self, old: &Tenant, now: Timestamp) -> Option<(Allocation, Vec<Tenant>)> {
        let (mut juniors, _) = self.tenants(old.span.since(now), Timestamp::MIN, true);
        juniors.retain(|other| other.seniority() > old.seniority());
        juniors.sort_by_key(|junior| Reverse(junior.seniority()));
        let (mut lifted, mut allocation) = (0, None);
        while allocation.is_none() && lifted < juniors.len() {
            let more = juniors.len().min(lifted + 1 + lifted / 4);
            juniors[lifted..more]
                .iter()
                .for_each(|t| self.occupy(&t.terms, &t.allocation, now, -1));
            (lifted, allocation) = (more, self.seat(old, true, now));
        }
        juniors.truncate(lifted);
        juniors.reverse();
        juniors.retain(|junior| self.seat(junior, false, now).is_none());
        Some((allocation?, juniors))
    }
}
