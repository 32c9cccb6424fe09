//! Who has to leave a node, and by when.
//!
//! It keeps no record. Those who have been told are the first choice the next time, so asking
//! again, also after a restart, gives the same answer.

use std::collections::BTreeSet;

use super::{
    amounts::Amounts,
    balance::Balance,
    victims::{Choice, Occupant, Standing},
};
use crate::model::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Departure<Id> {
    pub occupant: Id,
    /// When it must be gone. It may have been told so already, or to go sooner.
    pub by: Timestamp,
    /// Whether `by` is a grace period from now, because room is called back. Otherwise it is the
    /// instant at which the room is owed.
    pub is_for_call_back: bool,
}

/// The node must fit all that it will have at `instant`, and who is in the way of that is killed
/// at `deadline`. That is later only for room that is called back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    deadline: Timestamp,
    instant: Timestamp,
}

/// Those who have no room of their own at some need, in the order in which they give way.
struct Candidates<'a, Id, A> {
    gone_by_then: Vec<&'a Occupant<Id, A>>,
    leaving_later: Vec<&'a Occupant<Id, A>>,
    /// Borrowers were spared on the strength of their going.
    outstaying: Vec<&'a Occupant<Id, A>>,
    borrowers: Vec<&'a Occupant<Id, A>>,
}

impl<A: Amounts> Balance<A> {
    /// Makes sure that at each instant at which room is due, enough will have been killed by then.
    /// Where a claim has too little room for its `occupants`, the first of them get it.
    pub fn departures<Id: Ord + Copy>(
        &self,
        occupants: impl IntoIterator<Item = Occupant<Id, A>>,
        choice: Choice,
        now: Timestamp,
    ) -> Vec<Departure<Id>> {
        let mut departures = Vec::<Departure<Id>>::new();
        let needs = self.needs(now);
        if needs.is_empty() {
            return departures;
        }
        let mut occupants: Vec<_> = occupants.into_iter().collect();
        let mut listed = BTreeSet::new();
        for need in needs {
            let victims = self.in_the_way(need, &occupants, choice, now);
            for one in &mut occupants {
                if victims.contains(&one.id) && listed.insert(one.id) {
                    let by = need.deadline;
                    one.leaves_at = Some(one.leaves_at.map_or(by, |told| told.min(by)));
                    let is_for_call_back = need.instant < by;
                    departures.push(Departure { occupant: one.id, by, is_for_call_back });
                }
            }
        }
        departures
    }

    /// Those for which more room is due than is used, the most urgent first.
    fn needs(&self, now: Timestamp) -> Vec<Need> {
        let calling_back = self.claims.iter().filter(|claim| claim.is_calling_back());
        let graces: BTreeSet<_> = calling_back.map(|claim| now + claim.grace).collect();
        let maintenance = self.outages.iter().map(|outage| outage.deadline.max(now));
        let mut needs = BTreeSet::new();
        for instant in self.turning_points(now).chain(maintenance) {
            needs.insert(Need { instant, deadline: instant });
            needs.extend(graces.range(instant..).map(|&deadline| Need { instant, deadline }));
        }
        let is_unmet =
            |need: &Need| self.unmet(*need, now).has_any() || self.withdrawn_for(*need).has_any();
        needs.into_iter().filter(is_unmet).collect()
    }

    fn unmet(&self, need: Need, now: Timestamp) -> A {
        self.sum(|claim| claim.due_at(need.instant, need.deadline, now).above(&claim.used))
    }

    fn withdrawn_for(&self, need: Need) -> A {
        self.withdrawn_by(|outage| outage.interval.since(outage.deadline).contains(need.instant))
    }

    fn in_the_way<Id: Ord + Copy>(
        &self,
        need: Need,
        occupants: &[Occupant<Id, A>],
        choice: Choice,
        now: Timestamp,
    ) -> BTreeSet<Id> {
        let (candidates, mut load) = self.look_ahead(need, occupants, now);
        let withdrawn = self.withdrawn_for(need);
        load += &withdrawn;
        // A node that is drained or has shrunk may be overfull, which alone makes nobody leave.
        let for_claims = load.above(&self.capacity).only(&self.unmet(need, now));
        let for_maintenance = load.above(&self.nominal).only(&withdrawn);
        let mut short = for_claims.at_least(&for_maintenance);
        let Candidates { gone_by_then, leaving_later, outstaying, borrowers } = candidates;
        let groups = [gone_by_then, leaving_later, outstaying, borrowers];
        let victims = choice.pick(&mut short, groups, &self.nominal, need.deadline);
        victims.iter().map(|victim| victim.id).collect()
    }

    /// Who could give way for a need, and what they and the reservations would take if nobody did.
    fn look_ahead<'a, Id>(
        &self,
        need: Need,
        occupants: &'a [Occupant<Id, A>],
        now: Timestamp,
    ) -> (Candidates<'a, Id, A>, A) {
        let mut candidates = Candidates::new();
        let mut load = A::default();
        let rooms: Vec<_> = self.claims.iter().map(|claim| claim.room_at(need.instant)).collect();
        let mut taken = vec![A::default(); rooms.len()];
        for one in occupants {
            let is_gone = one.leaves_at.is_some_and(|end| end <= need.deadline);
            if let Standing::Booked(claim) = one.standing
                && !is_gone
            {
                if one.size.fits_in(&rooms[claim].above(&taken[claim])) {
                    taken[claim] += &one.size;
                    continue;
                }
                // Booked work keeps its whole slot, and is dealt with when that ends.
                if need.instant > now && one.size.fits_in(&self.claims[claim].room_at(now)) {
                    continue;
                }
            }
            load += &one.size;
            candidates.add(one, need.deadline);
        }
        for (claim, taken) in self.claims.iter().zip(&taken) {
            load += &taken.at_least(&claim.due_at(need.instant, need.deadline, now));
        }
        (candidates, load)
    }
}

impl<'a, Id, A> Candidates<'a, Id, A> {
    fn new() -> Self {
        Self {
            gone_by_then: Vec::new(),
            leaving_later: Vec::new(),
            outstaying: Vec::new(),
            borrowers: Vec::new(),
        }
    }

    fn add(&mut self, one: &'a Occupant<Id, A>, deadline: Timestamp) {
        let group = match (one.leaves_at, one.standing) {
            (Some(end), _) if end <= deadline => &mut self.gone_by_then,
            (Some(_), _) => &mut self.leaving_later,
            (None, Standing::Booked(_) | Standing::Outstaying) => &mut self.outstaying,
            (None, Standing::Borrower) => &mut self.borrowers,
        };
        group.push(one);
    }
}
