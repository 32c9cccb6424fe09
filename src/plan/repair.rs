//! Finding room again for promises that have lost theirs.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    agenda::FIRST_RANK,
    decision::{Amendment, Decision},
    resident::{MOST_RESIDENTS, Resident, has_same_times},
    room::Guest,
    search::{Effort, Search},
};
use crate::model::{Allocation, ReservationEvent, Timestamp};

pub(super) const ON_OTHER_NODES: &str = "its old nodes have no room for it";

/// How residents have lost their room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    Capacity,
    /// The horizon has brought two series together.
    Clash,
    /// They have been at risk for a while.
    Earlier,
}

/// How much trouble is taken over repairs.
#[derive(Clone, Copy)]
pub(super) struct Diligence {
    /// Of the searches that may move others.
    pub effort: Effort,
    /// The work of the decision after which nobody is moved to make room.
    pub moving_until: usize,
    /// The work after which no junior loses their room to a senior either.
    pub bumping_until: usize,
}

impl Diligence {
    /// Some seconds at worst.
    pub const FULL: Self =
        Self { effort: Effort::Full, moving_until: 2_000_000, bumping_until: 8_000_000 };
    /// For when the plan's bookings wait.
    pub const BRIEF: Self =
        Self { effort: Effort::Brief, moving_until: 10_000, bumping_until: 40_000 };
}

impl Decision<'_> {
    /// The residents hold no room, but are charged. Each gets room in its turn, or is put at risk.
    pub(super) fn repair(&mut self, residents: Vec<Resident>, loss: Loss, diligence: Diligence) {
        self.house_in_turn(residents, loss, diligence);
        self.end_repairs();
    }

    pub(super) fn end_repairs(&mut self) {
        self.seal();
        if self.agenda.at_risk(FIRST_RANK).any(|one| one.is_live(self.now)) {
            let (_, capacity_changes_at) = self.capacity_at(self.now);
            self.plan.retries.no_later_than(capacity_changes_at, self.now);
        }
    }

    pub(super) fn house_in_turn(
        &mut self,
        residents: Vec<Resident>,
        loss: Loss,
        diligence: Diligence,
    ) {
        self.unseated.extend(residents.iter().map(Resident::name));
        let mut queue: BTreeMap<_, _> =
            residents.into_iter().map(|one| (one.seniority(), one)).collect();
        while let Some((_, old)) = queue.pop_first() {
            let effort =
                if self.work < diligence.moving_until { diligence.effort } else { Effort::Quick };
            // On a total, seating by seniority has left no junior in a senior's way.
            let may_bump = !old.status.is_at_risk()
                && (loss == Loss::Clash || self.free.has_nodes())
                && self.work < diligence.bumping_until;
            let untied = self.untied(&old, self.now);
            let mut found =
                self.seat_on_any_nodes(&untied).or_else(|| self.rehouse(&untied, effort));
            if found.is_none()
                && may_bump
                && let Some((allocation, bumped)) = self.bump_juniors(&untied)
            {
                self.unseated.extend(bumped.iter().map(Resident::name));
                queue.extend(bumped.into_iter().map(|junior| (junior.seniority(), junior)));
                found = Some(allocation);
            }
            self.unseated.remove(&old.name());
            let keeps_time =
                found.as_ref().is_some_and(|new| has_same_times(&untied.allocation, new));
            let allocation = found.map(|new| old.continued_as(new, self.now));
            if let Some(amendment) = amendment(&old, allocation.as_ref(), keeps_time, loss) {
                self.amend(&old, allocation, amendment);
            }
        }
    }

    /// Moves the resident if it is movable, or others if they are.
    fn rehouse(&mut self, old: &Resident, effort: Effort) -> Option<Allocation> {
        let now = self.now;
        let terms = &old.terms;
        if old.span.start < now {
            let search = Search { effort, ..self.same_time(old, now)? };
            // Making room for it leaves exactly the room that it needs.
            let holds =
                self.hold_or_make_room(Guest { id: old.id, terms, search: &search }).ok()?;
            self.plan.give_back(terms, holds, now);
            return self.seat_on_any_nodes(old);
        }
        let mut searches = Vec::new();
        if terms.movable
            && let Ok(window) = self.window(terms, Some(old))
        {
            searches.extend(self.search(terms, window.since(self.soonest(now))).ok());
        }
        if effort != Effort::Quick {
            searches.extend(self.same_time(old, now));
        }
        searches.into_iter().find_map(|search| {
            let search = &Search { effort, ..search };
            self.relocate(old, |decision| {
                decision.hold_or_make_room(Guest { id: old.id, terms, search }).ok()
            })
        })
    }

    /// Seats a resident at the cost of the most junior of those that hold room at its time.
    /// Also returns who has lost theirs.
    fn bump_juniors(&mut self, old: &Resident) -> Option<(Allocation, Vec<Resident>)> {
        let during = old.span.since(self.now);
        let mut juniors = self.residents(during, Timestamp::MIN, true, MOST_RESIDENTS);
        juniors.retain(|other| other.seniority() > old.seniority());
        juniors.sort_by_cached_key(|junior| Reverse(junior.seniority()));
        let mut lifted = 0;
        let mut allocation = None;
        while allocation.is_none() && lifted < juniors.len() {
            let more = juniors.len().min(lifted + 1 + lifted / 4);
            for junior in &juniors[lifted..more] {
                self.lift(junior);
            }
            lifted = more;
            allocation = self.seat_on_any_nodes(old);
        }
        juniors.truncate(lifted);
        juniors.reverse();
        juniors.retain(|junior| !self.seat_where_it_was(junior));
        Some((allocation?, juniors))
    }
}

/// What its owner is told of a resident's new allocation, or of its having none, if anything.
fn amendment(
    old: &Resident,
    allocation: Option<&Allocation>,
    keeps_time: bool,
    loss: Loss,
) -> Option<Amendment> {
    use ReservationEvent::{AtRisk, Moved, Restored};

    let was_at_risk = old.status.is_at_risk();
    let had_no_nodes = old.allocation.iter().all(|placement| placement.node.is_none());
    let (event, what) = match allocation {
        None if was_at_risk => return None,
        None if loss == Loss::Capacity => (AtRisk, "the plan no longer has room for it"),
        None => (AtRisk, "the plan has no room for it"),
        Some(_) if was_at_risk => (Restored, "the plan has room for it again"),
        Some(same) if *same == old.allocation => return None,
        Some(_) if !keeps_time => (Moved, "the plan has no room at its old time"),
        Some(_) if had_no_nodes => (Moved, "the plan now has nodes"),
        Some(_) => (Moved, ON_OTHER_NODES),
    };
    let which = old.occurrence.map(|key| format!("occurrence {key}: "));
    let reason = which.unwrap_or_default() + what;
    Some(Amendment { event, reason, is_hit: !keeps_time && !was_at_risk })
}
