//! Containers that name no memory share what is neither granted nor owed on their node. Those on
//! reservations may also grow into what borrowers were granted, who must then leave.
//!
//! Only a node knows how much they have, so it is told the amounts and has them yield. The
//! scheduler keeps them away from nodes where too little is left.

use super::{
    Scheduler,
    state::{Grant, Host, NodeId, Parts, Vector, Want},
};
use crate::{
    delivery::Amounts,
    model::{
        Amount, ResourceName, Timestamp,
        cluster::{Ending, SharedMemory, Yielded},
    },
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
        LEAST.min(self.memory_in(&host.balance.nominal) / 8)
    }

    fn shared_at(&self, host: &Host, instant: Timestamp) -> Amount {
        let mut taken = host.balance.sum(|claim| claim.unused_at(instant));
        taken += &host.balance.used;
        self.memory_in(&host.balance.nominal.above(&taken))
    }

    /// What would be shared if all borrowers left.
    fn unbooked_at(&self, host: &Host, instant: Timestamp) -> Amount {
        let mut taken = host.balance.sum(|claim| claim.outstaying_at(instant));
        taken += &host.balance.owed_at(instant);
        self.memory_in(&host.balance.nominal.above(&taken))
    }

    fn shared_soon(&self, host: &Host) -> Amount {
        let shared =
            host.balance.turning_points(self.now).map(|instant| self.shared_at(host, instant));
        shared.min().unwrap_or_default()
    }

    fn unbooked_soon(&self, host: &Host) -> Amount {
        let unbooked =
            host.balance.turning_points(self.now).map(|instant| self.unbooked_at(host, instant));
        unbooked.min().unwrap_or_default()
    }

    /// How much must be shared for one more container to start, beside the booked work there.
    fn memory_to_start(&self, want: &Want, host: &Host) -> Amount {
        self.memory_in(&host.booked_work_memory) + want.yielded_memory.max(self.least_memory(host))
    }

    /// Whether a borrower has memory to start in.
    #[inline]
    pub(super) fn has_memory_for(&self, want: &Want, node: NodeId) -> bool {
        let host = &self.hosts[node];
        self.names_memory(&want.size) || self.shared_soon(host) >= self.memory_to_start(want, host)
    }

    /// Whether it would have, if other borrowers left.
    pub(super) fn could_have_memory_for(&self, want: &Want, node: NodeId) -> bool {
        let host = &self.hosts[node];
        self.names_memory(&want.size)
            || self.unbooked_soon(host) >= self.memory_to_start(want, host)
    }

    /// A reservation's container always has, until it is known to need more than the least.
    pub(super) fn has_booked_memory_for(&self, want: &Want, host: &Host) -> bool {
        want.yielded_memory <= LEAST || self.unbooked_soon(host) >= self.memory_to_start(want, host)
    }

    pub(super) fn note_yielded(&mut self, yielded: &Yielded) {
        let Grant { record, node, .. } = &self.containers[&yielded.id];
        let memory = yielded.held.min(self.memory_in(&self.hosts[*node].balance.nominal));
        let app = self.apps.get_mut(&record.application).expect("it has a container");
        if let Some(ask) = app.find(record) {
            let want = &mut app.wants[ask];
            want.yielded_memory = want.yielded_memory.max(memory);
        }
    }

    fn all_booked_from(&self, host: &Host) -> Option<Timestamp> {
        let points = host.balance.turning_points(self.now);
        points.filter(|instant| self.unbooked_at(host, *instant) < self.least_memory(host)).min()
    }

    fn sharing<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Grant> {
        self.staying_on(host).filter(|grant| !self.names_memory(&grant.size))
    }

    /// What the borrowers that name no memory are sure to have.
    pub(super) fn least_borrowed_memory(&self, host: &Host) -> Vector {
        let is_shared = self.sharing(host).any(|grant| self.reservation_of(grant).is_none());
        self.as_memory(if is_shared { self.least_memory(host) } else { 0 })
    }

    /// The part of that for each of them.
    pub(super) fn least_memory_of_each(&self, host: &Host) -> Amount {
        let sharers = self.sharing(host).filter(|grant| self.reservation_of(grant).is_none());
        (self.least_memory(host) as u64).div_ceil(sharers.count().max(1) as u64) as Amount
    }

    /// Where all memory is booked, the borrowers that name none must leave.
    pub(super) fn clear_booked_memory(&mut self, node: NodeId) {
        let host = &self.hosts[node];
        let Some(booked_from) = self.all_booked_from(host) else { return };
        let is_opening = host.balance.claims.iter().any(|claim| claim.is_opening(self.now));
        let grace = host.balance.shortest_grace().unwrap_or_default();
        let due = if booked_from > self.now || is_opening { booked_from } else { self.now + grace };
        let borrowers = self.sharing(host).filter(|grant| self.reservation_of(grant).is_none());
        for id in borrowers.map(|grant| grant.record.id).collect::<Vec<_>>() {
            self.stop(id, Ending::Preempted, due);
        }
    }

    /// Where booked work has grown into what borrowers were granted, they must leave.
    pub(super) fn clear_for_booked_work(&mut self, node: NodeId) {
        let host = &self.hosts[node];
        let Some(grace) = host.balance.shortest_grace() else { return };
        if !host.booked_work_memory.has_any() {
            return;
        }
        let mut load = host.booked_work_memory.clone();
        for grant in self.staying_on(host) {
            load.add(&grant.size, 1);
        }
        let mut short = self.as_memory(self.memory_in(&load.above(&host.balance.nominal)));
        for id in self.cheapest(host, &mut short, self.borrowers_on(host)) {
            self.stop(id, Ending::Preempted, self.now + grace);
        }
    }

    /// For a node's orders. A reservation's container is never left with nothing: the least that
    /// it needs then comes from what the node keeps for itself.
    pub(super) fn shared_memory(&self, node: NodeId) -> Option<SharedMemory> {
        let host = &self.hosts[node];
        if !host.record.spec.enforces_limits || self.memory_in(&host.balance.nominal) == 0 {
            return None;
        }
        let booked = self.sharing(host).filter(|grant| self.reservation_of(grant).is_some());
        let floor = LEAST * booked.count() as Amount;
        Some(SharedMemory {
            now: self.shared_at(host, self.now),
            soon: self.shared_soon(host),
            booked_now: self.unbooked_at(host, self.now).max(floor),
            booked_soon: self.unbooked_soon(host).max(floor),
        })
    }
}
