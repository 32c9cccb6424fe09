//! Giving residents other nodes at the same times, as delivery has chosen them.

use std::sync::Arc;

use super::{
    Outcome, Plan,
    counting::tidy,
    decision::{Amendment, Decision, Moment, Repair},
    resident::{Resident, has_same_times},
};
use crate::model::{Allocation, Reservation, ReservationEvent, Timestamp};

pub(super) const REASON: &str = "its nodes changed, so that less running work is lost";

impl Plan {
    /// The new allocations must fit together.
    pub fn change_nodes(
        &mut self,
        changes: Vec<(Resident, Allocation)>,
        now: Timestamp,
    ) -> Vec<Repair> {
        let mut decision = Decision::new(self, Moment::at(now));
        for (resident, _) in &changes {
            decision.lift(resident);
            decision.plan.retries.note_freed(&resident.allocation);
        }
        for (resident, allocation) in changes {
            let allocation = tidy(allocation);
            let seated = Reservation { allocation, ..Reservation::clone(&resident) };
            assert!(
                has_same_times(&resident.allocation, &seated.allocation)
                    && decision.seat_where_it_was(&seated),
                "reservation {} has no room on the nodes chosen for it",
                resident.id
            );
            let event = ReservationEvent::Seated;
            // Why a series is at risk is the graver news.
            let whole = decision.agenda.listed(resident.id);
            let risk = whole.reason.as_deref().filter(|_| whole.status.is_at_risk());
            let why = Amendment { event, reason: risk.unwrap_or(REASON).into(), is_hit: false };
            decision.amend(&resident, Some(seated.allocation), why);
        }
        decision.seal();
        if decision.retries.is_anyone_due() {
            decision.plan.retries.no_later_than(now, now);
        }
        decision.repairs
    }

    /// Adds changes of nodes to an outcome of which nobody has heard yet. Its own reservation needs no
    /// further version for that, so the reply to its owner has the nodes that it gets.
    pub fn join(&mut self, outcome: &mut Outcome, mut changes: Vec<Repair>, now: Timestamp) {
        let asked = outcome.reservation.clone();
        // If it has had a later version since, a change of its nodes is one more like any other.
        let own = changes.iter().position(|change| Arc::ptr_eq(&change.before, &asked));
        if let Some(own) = own {
            let seated = Arc::unwrap_or_clone(changes.remove(own).reservation);
            let joined =
                Reservation { version: asked.version, reason: asked.reason.clone(), ..seated };
            outcome.reservation = self.keep(joined.into(), now);
        }
        outcome.repairs.extend(changes);
    }
}
