//! Entering allocations in the books. Each is counted twice: it holds room in the pool, and it is
//! charged to its owner's accounts. What is at risk holds no room, but is still charged.

use std::sync::Arc;

use super::{Plan, resident::Resident};
use crate::model::{
    Allocation, Interval, Occurrence, Placement, Reservation, ReservationId, Status, Terms,
    Timestamp,
};

fn plus(placement: &Placement) -> i64 {
    i64::from(placement.containers)
}

fn minus(placement: &Placement) -> i64 {
    -i64::from(placement.containers)
}

impl Plan {
    pub(super) fn take_room(&mut self, terms: &Terms, allocation: &[Placement], now: Timestamp) {
        self.add_to_pool(terms, allocation, now, minus);
    }

    pub(super) fn free_room(&mut self, terms: &Terms, allocation: &[Placement], now: Timestamp) {
        self.add_to_pool(terms, allocation, now, plus);
    }

    /// Charges the whole of an allocation, even what has passed.
    pub(super) fn charge(&mut self, terms: &Terms, allocation: &[Placement]) {
        self.add_to_accounts(terms, allocation, Timestamp::MIN, plus);
    }

    pub(super) fn refund(&mut self, terms: &Terms, allocation: &[Placement]) {
        self.add_to_accounts(terms, allocation, Timestamp::MIN, minus);
    }

    /// Counts what is still to come of some occurrences.
    pub(super) fn count_in(&mut self, terms: &Terms, occurrences: &[Occurrence], now: Timestamp) {
        for one in occurrences {
            self.add_to_accounts(terms, &one.allocation, now, plus);
            if !one.at_risk {
                self.take_room(terms, &one.allocation, now);
            }
        }
    }

    /// Takes out what is still to come of them. What has been delivered stays charged.
    pub(super) fn count_out(&mut self, terms: &Terms, occurrences: &[Occurrence], now: Timestamp) {
        for one in occurrences {
            self.retries.note_freed(&one.allocation);
            self.add_to_accounts(terms, &one.allocation, now, minus);
            if !one.at_risk {
                self.free_room(terms, &one.allocation, now);
            }
        }
    }

    /// Takes an occurrence out as if it had never been.
    pub(super) fn strike_out(&mut self, terms: &Terms, occurrence: &Occurrence, now: Timestamp) {
        self.retries.note_freed(&occurrence.allocation);
        self.refund(terms, &occurrence.allocation);
        if !occurrence.at_risk {
            self.free_room(terms, &occurrence.allocation, now);
        }
    }

    fn add_to_pool(
        &mut self,
        terms: &Terms,
        allocation: &[Placement],
        since: Timestamp,
        count: fn(&Placement) -> i64,
    ) {
        for placement in allocation {
            let size = self.columns.known(placement.size(terms));
            let node = self.position(placement);
            self.free.add(placement.interval().since(since), &size, count(placement), node);
        }
    }

    fn add_to_accounts(
        &mut self,
        terms: &Terms,
        allocation: &[Placement],
        since: Timestamp,
        count: fn(&Placement) -> i64,
    ) {
        let accounts = self.quotas.accounts(&terms.owner);
        if accounts.is_empty() {
            return;
        }
        for placement in allocation {
            let size = self.columns.known(placement.size(terms));
            self.quotas.charge(
                &accounts,
                placement.interval().since(since),
                &size,
                count(placement),
            );
        }
    }

    /// The time that some rule can still look back on, and all after it.
    pub(super) fn remembered(&self, now: Timestamp) -> Interval {
        Interval::ALWAYS.since(now - self.settings().lookback())
    }

    /// Those of a reservation's occurrences in the interval that the books count.
    pub(super) fn counted(&self, reservation: &Reservation, interval: Interval) -> Vec<Occurrence> {
        reservation.occurrences_among(self.rolling.keys(reservation.id), interval).collect()
    }

    /// Makes a version the current one. The caller has counted it.
    #[inline]
    pub(super) fn keep(
        &mut self,
        reservation: Arc<Reservation>,
        now: Timestamp,
    ) -> Arc<Reservation> {
        if reservation.version > 1 && reservation.status != Status::Waiting {
            self.liens.remove(&reservation.id);
        }
        self.agenda.count_version(reservation.version);
        if !self.agenda.insert(reservation.clone(), now) {
            self.rolling.remove(reservation.id);
        }
        reservation
    }

    /// Puts a reservation on the agenda and charges it. Returns what of it is still to be seated.
    pub(super) fn enter(
        &mut self,
        reservation: &Arc<Reservation>,
        now: Timestamp,
    ) -> Vec<Resident> {
        if self.agenda.insert(reservation.clone(), now) {
            self.roll_to_horizon(reservation, now);
        }
        for one in self.counted(reservation, self.remembered(now)) {
            self.charge(&reservation.terms, &one.allocation);
        }
        self.residents_of(reservation, Interval::ALWAYS.since(now))
    }

    /// Leaves no trace of a reservation.
    pub(super) fn erase(&mut self, id: ReservationId, now: Timestamp) {
        let Some(reservation) = self.agenda.remove(id) else { return };
        for one in self.counted(&reservation, self.remembered(now)) {
            self.strike_out(&reservation.terms, &one, now);
        }
        self.rolling.remove(id);
        self.liens.remove(&id);
    }

    /// That of its node in the pool.
    pub(super) fn position(&self, placement: &Placement) -> Option<usize> {
        self.free.position(placement.node.as_ref()?)
    }
}

/// Puts placements in order of start, and makes one of those that differ only in count.
#[inline]
pub(super) fn tidy(mut allocation: Allocation) -> Allocation {
    if allocation.len() > 1 {
        allocation.sort_by(|a, b| {
            (a.start, a.stage, a.end, &a.node).cmp(&(b.start, b.stage, b.end, &b.node))
        });
        allocation.dedup_by(|next, kept| {
            let is_alike = *kept == Placement { containers: kept.containers, ..next.clone() };
            if is_alike {
                kept.containers += next.containers;
            }
            is_alike
        });
    }
    allocation
}
