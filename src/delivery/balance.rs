//! One node: what it has, what is used, and what it owes to reservations and to maintenance.
//!
//! The built-in scheduler keeps a balance for each node, and asks about those that have changed.
//! A target that sees its whole cluster in each pass makes them afresh.

use std::collections::BTreeSet;

use super::{
    amounts::{Amounts, total},
    claim::Claim,
    maintenance::Outage,
};
use crate::model::{Duration, ReservationId, Timestamp};

#[derive(Debug, Default)]
pub struct Balance<A> {
    /// What it has when it is wholly in service.
    pub nominal: A,
    /// What it has now.
    pub capacity: A,
    /// By all of its occupants, also those that are stopping.
    pub used: A,
    pub claims: Vec<Claim<A>>,
    pub outages: Vec<Outage<A>>,
}

impl<A: Amounts> Balance<A> {
    /// Whether borrowers may have to leave it.
    #[inline]
    pub fn is_spoken_for(&self) -> bool {
        !(self.claims.is_empty() && self.outages.is_empty())
    }

    pub fn claim(&self, reservation: ReservationId) -> Option<&Claim<A>> {
        self.claims.iter().find(|claim| claim.reservation == reservation)
    }

    pub fn claim_mut(&mut self, reservation: ReservationId) -> Option<&mut Claim<A>> {
        self.claims.iter_mut().find(|claim| claim.reservation == reservation)
    }

    /// What reservations have here at an instant.
    pub fn owed_at(&self, instant: Timestamp) -> A {
        self.sum(|claim| claim.room_at(instant))
    }

    /// Adds something up over the claims.
    pub fn sum(&self, amounts: impl Fn(&Claim<A>) -> A) -> A {
        total(self.claims.iter().map(amounts))
    }

    /// The least that a borrower gets here to leave for a reservation.
    pub fn shortest_grace(&self) -> Option<Duration> {
        self.claims.iter().map(|claim| claim.grace).min()
    }

    /// Now, and each later instant at which a berth opens.
    pub fn turning_points(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> + use<A> {
        let starts = self.claims.iter().flat_map(Claim::starts);
        let later: BTreeSet<_> = starts.filter(|start| *start > now).collect();
        std::iter::once(now).chain(later)
    }

    /// What a new borrower may have. It is negative where borrowers must leave.
    #[inline]
    pub fn lendable(&self, now: Timestamp) -> A {
        let mut lendable = self.capacity.clone();
        lendable -= &self.used;
        if self.is_spoken_for() {
            lendable -= &self.kept_free(now);
            lendable -= &self.withdrawn_soon();
        }
        lendable
    }

    /// The most that reservations are about to need beyond what they use. A target that cannot
    /// pass room from one occupant to the next in one step has to keep borrowers out of this.
    pub fn wanted(&self, now: Timestamp) -> A {
        self.most(now, |instant| self.wanted_at(instant, now))
    }

    /// The same, less what the work of slots that end by then will hand over.
    fn kept_free(&self, now: Timestamp) -> A {
        self.most(now, |instant| {
            let mut wanted = self.wanted_at(instant, now);
            if instant > now {
                wanted -= &self.sum(|claim| claim.outstaying_at(instant));
            }
            wanted
        })
    }

    fn wanted_at(&self, instant: Timestamp, now: Timestamp) -> A {
        self.sum(|claim| claim.unlendable_at(instant, now).above(&claim.used))
    }

    fn most(&self, now: Timestamp, at: impl Fn(Timestamp) -> A) -> A {
        self.turning_points(now).fold(A::default(), |most, instant| most.at_least(&at(instant)))
    }

    /// What is clear for a claim's work at this moment.
    pub fn free_for(&self, claim: &Claim<A>, now: Timestamp) -> A {
        let mut free = self.capacity.above(&self.used).above(&self.withdrawn_at(now));
        // What has just been cleared for another is not for one whose own room is still lent.
        if !claim.is_opening(now) {
            for other in self.claims.iter().filter(|other| other.is_opening(now)) {
                free -= &other.unused_at(now);
            }
        }
        free
    }

    /// What maintenance takes now or within the grace period.
    pub fn withdrawn_soon(&self) -> A {
        self.withdrawn_by(|_| true)
    }

    pub fn withdrawn_at(&self, instant: Timestamp) -> A {
        self.withdrawn_by(|outage| outage.interval.contains(instant))
    }

    pub(super) fn withdrawn_by(&self, is_counted: impl Fn(&Outage<A>) -> bool) -> A {
        let mut withdrawn = A::default();
        for outage in self.outages.iter().filter(|outage| is_counted(outage)) {
            match &outage.part {
                Some(part) => withdrawn += part,
                None => return self.nominal.clone(),
            }
        }
        withdrawn
    }
}
