//! Containers that name no memory share what is neither granted nor owed on their node.
//!
//! Only a node knows how much they hold, so it is told the amount and has them yield. The
//! scheduler keeps borrowers away from nodes where next to nothing is left.

use super::{
    Scheduler,
    amounts::{Parts, Vector},
    containers::Held,
    nodes::{Host, NodeId},
};
use crate::model::{
    Amount, ResourceName, Timestamp,
    cluster::{Ending, SharedMemory},
};

/// Hardly a program starts in less.
const LEAST: Amount = 32 << 20;

impl Scheduler {
    fn memory_in(&self, amounts: &Vector) -> Amount {
        self.columns.find(&ResourceName::MEMORY).map_or(0, |column| amounts.get(column))
    }

    pub(super) fn as_memory(&self, bytes: Amount) -> Vector {
        let column = self.columns.find(&ResourceName::MEMORY);
        Vector::of(column.map(|column| (column, bytes)).as_slice(), 1)
    }

    fn names_memory(&self, size: &Parts) -> bool {
        let memory = self.columns.find(&ResourceName::MEMORY);
        size.iter().any(|(column, _)| Some(*column) == memory)
    }

    /// With less than this to share, a node counts as having none.
    fn least_memory(&self, host: &Host) -> Amount {
        LEAST.min(self.memory_in(&host.nominal) / 8)
    }

    fn shared_at(&self, host: &Host, instant: Timestamp) -> Amount {
        let mut taken = host.used.clone();
        for claim in &host.claims {
            taken.add_vector(&claim.room_at(instant).above(&claim.used), 1);
        }
        self.memory_in(&host.nominal.above(&taken))
    }

    fn unbooked_at(&self, host: &Host, instant: Timestamp) -> Amount {
        self.memory_in(&host.nominal.above(&host.owed(instant)))
    }

    fn shared_soon(&self, host: &Host) -> Amount {
        let shared = host.turning_points(self.now).map(|instant| self.shared_at(host, instant));
        shared.min().unwrap_or_default()
    }

    /// Whether a borrower of this size has memory to start in.
    #[inline]
    pub(super) fn has_memory_for(&self, size: &Parts, node: NodeId) -> bool {
        let host = &self.hosts[node];
        self.names_memory(size) || self.shared_soon(host) >= self.least_memory(host)
    }

    /// Whether it would have, if other borrowers left.
    pub(super) fn could_have_memory_for(&self, size: &Parts, node: NodeId) -> bool {
        self.names_memory(size) || self.all_booked_from(&self.hosts[node]).is_none()
    }

    fn all_booked_from(&self, host: &Host) -> Option<Timestamp> {
        let points = host.turning_points(self.now);
        points.filter(|instant| self.unbooked_at(host, *instant) < self.least_memory(host)).min()
    }

    fn sharing<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Held> {
        self.staying_on(host).filter(|held| !self.names_memory(&held.size))
    }

    /// What the borrowers that name no memory are sure to hold.
    pub(super) fn least_borrowed_memory(&self, host: &Host) -> Vector {
        let is_shared = self.sharing(host).any(|held| self.reservation_of(held).is_none());
        self.as_memory(if is_shared { self.least_memory(host) } else { 0 })
    }

    /// Where all memory is booked, the borrowers that name none must leave.
    pub(super) fn clear_booked_memory(&mut self, node: NodeId) {
        let host = &self.hosts[node];
        let Some(booked_from) = self.all_booked_from(host) else { return };
        let is_opening = host.claims.iter().any(|claim| claim.is_opening(self.now));
        let grace = host.claims.iter().map(|claim| claim.grace).min().unwrap_or_default();
        let due = if booked_from > self.now || is_opening { booked_from } else { self.now + grace };
        let borrowers = self.sharing(host).filter(|held| self.reservation_of(held).is_none());
        for id in borrowers.map(|held| held.record.id).collect::<Vec<_>>() {
            self.stop(id, Ending::Preempted, due);
        }
    }

    /// For a node's orders. A reservation's container is never left with nothing: the least that
    /// it needs then comes from what the node keeps for itself.
    pub(super) fn shared_memory(&self, node: NodeId) -> Option<SharedMemory> {
        let host = &self.hosts[node];
        if !host.record.spec.enforces_limits || self.memory_in(&host.nominal) == 0 {
            return None;
        }
        let holders = self.sharing(host).filter(|held| self.reservation_of(held).is_some());
        let floor = LEAST * holders.count() as Amount;
        let now = self.shared_at(host, self.now).max(floor);
        Some(SharedMemory { now, soon: self.shared_soon(host).max(floor) })
    }
}
