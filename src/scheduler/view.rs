//! What the scheduler shows of itself.

use std::collections::BTreeMap;

use super::{
    Result, Scheduler, Timer,
    state::{Grant, Queue, Vector},
};
use crate::{
    delivery::{Amounts, NodeWork, Stake, Work},
    model::{
        Amount, AtEnd, NodeName, PlanName, QueuePath, QueueSettings, ReservationId, ResourceName,
        Resources, State, Timestamp, UserName,
        cluster::{ApplicationId, Node, NodeState},
    },
};

#[derive(Debug, Clone, Default)]
pub struct QueueView {
    pub settings: QueueSettings,
    pub plan: Option<PlanName>,
    pub reservation: Option<(ReservationId, UserName)>,
    pub entitlement: Option<Resources>,
    /// Of it and all below it.
    pub used: Resources,
    pub pending: Resources,
    pub drivers: Resources,
    pub applications: u32,
}

#[derive(Debug, Clone)]
pub struct NodeLoad {
    pub node: Node,
    pub state: NodeState,
    pub used: Resources,
    pub containers: usize,
    pub in_maintenance: Resources,
}

impl Scheduler {
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.host_ids.values().map(|node| &self.hosts[*node].record)
    }

    pub fn node(&self, name: &NodeName) -> Result<NodeLoad> {
        let host = &self.hosts[self.host_id(name)?];
        Ok(NodeLoad {
            node: host.record.clone(),
            state: host.state(self.now),
            used: self.columns.resources(&host.balance.used),
            containers: host.containers.len(),
            in_maintenance: self.columns.resources(&host.balance.withdrawn_at(self.now)),
        })
    }

    /// What is on a node that takes work, if anything.
    pub fn work_on(&self, name: &NodeName) -> Option<NodeWork> {
        let host = &self.hosts[*self.host_ids.get(name)?];
        if !host.takes_work() || host.containers.is_empty() {
            return None;
        }
        let least_memory = self.least_memory_of_each(host);
        let work = self.grants_on(host).map(|grant| self.as_work(grant, least_memory));
        let awaited = host
            .balance
            .claims
            .iter()
            .map(|claim| (claim.reservation, self.columns.resources(&claim.awaited(self.now))));
        Some(NodeWork {
            capacity: self.columns.resources(&host.balance.capacity),
            work: work.collect(),
            awaited: awaited.filter(|(_, size)| !size.is_empty()).collect(),
        })
    }

    /// A borrower that names no memory is sure of `least_memory`.
    fn as_work(&self, grant: &Grant, least_memory: Amount) -> Work {
        let app = &self.apps[&grant.record.application];
        let reservation = self.reservation_of(grant);
        let mut size = grant.record.shape.resources.clone();
        if reservation.is_none() && least_memory > 0 && size.get(&ResourceName::MEMORY) == 0 {
            size.add(&ResourceName::MEMORY, least_memory);
        }
        let outlasts = |id| {
            let plan = self.bookings[&id].leaf().and_then(|leaf| self.tree[leaf].plan.as_ref());
            plan.and_then(|plan| self.plans.get(plan))
                .is_some_and(|plan| plan.at_end == AtEnd::Move)
        };
        let stake = reservation.is_none_or(outlasts).then(|| {
            let (first, held) = app.lost_with(&grant.record, &grant.size);
            let held = self.columns.resources(&held);
            Stake { gang: first.0 as u64, held, since: grant.record.granted_at }
        });
        Work { size, reservation, stake, leaves_at: grant.record.ends_at }
    }

    pub fn is_at_risk(&self, id: ReservationId) -> bool {
        let reservation = self.bookings.get(&id).and_then(|booking| booking.reservation.as_ref());
        reservation.is_some_and(|reservation| reservation.status.is_at_risk())
    }

    pub fn reservations_at_work_on(&self, name: &NodeName) -> Vec<ReservationId> {
        let Some(node) = self.host_ids.get(name) else { return Vec::new() };
        if self.bookings.is_empty() {
            return Vec::new();
        }
        let staying = self.staying_on(&self.hosts[*node]);
        staying.filter_map(|grant| self.reservation_of(grant)).collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = &QueuePath> {
        self.tree.ids.keys()
    }

    /// The settings that bear on a queue or a reservation's leaf, nearest first, each with its plan.
    pub fn lineage(
        &self,
        path: &QueuePath,
    ) -> impl Iterator<Item = (&QueueSettings, Option<&PlanName>)> {
        let queues =
            path.ancestry().filter_map(|path| Some(&self.tree[*self.tree.ids.get(&path)?]));
        queues.map(|queue| (&queue.settings, queue.plan.as_ref()))
    }

    /// Whether the application has containers, may still get some, or has output on its way.
    pub fn is_at_work(&self, id: ApplicationId) -> bool {
        self.apps
            .get(&id)
            .is_some_and(|app| !app.record.state.is_over() || !app.containers.is_empty())
            || self.sending.values().any(|sender| *sender == id)
    }

    pub fn has_applications(&self, path: &QueuePath) -> bool {
        self.tree.ids.get(path).is_some_and(|id| self.tree[*id].load.applications > 0)
    }

    /// The tree, with a leaf for each active reservation.
    pub fn queues(&self) -> BTreeMap<QueuePath, QueueView> {
        let mut views = BTreeMap::new();
        for id in self.tree.ids.values() {
            self.show(&self.tree[*id], &mut views);
        }
        for booking in self.bookings.values() {
            if let Some(reservation) = &booking.reservation
                && let Some(leaf) = booking.leaf()
                && reservation.state(self.now) == State::Active
            {
                let view = self.show(&self.tree[leaf], &mut views);
                view.reservation = Some((reservation.id, reservation.terms.owner.clone()));
                view.entitlement = Some(reservation.entitlement(self.now));
            }
        }
        views
    }

    /// Adds a queue's view, and counts its applications there and in all above it.
    fn show<'a>(
        &self,
        queue: &Queue,
        views: &'a mut BTreeMap<QueuePath, QueueView>,
    ) -> &'a mut QueueView {
        let mut used = Vector::default();
        let mut pending = Vector::default();
        for app in queue.members.iter().map(|member| &self.apps[member]) {
            used += &app.usage;
            pending += &app.all_pending();
        }
        for path in queue.path.ancestry() {
            let view = views.entry(path).or_default();
            view.used += &self.columns.resources(&used);
            view.pending += &self.columns.resources(&pending);
            view.applications += queue.members.len() as u32;
        }
        let view = views.entry(queue.path.clone()).or_default();
        view.settings = queue.settings.clone();
        view.plan = queue.plan.clone();
        view.drivers = self.columns.resources(&queue.drivers);
        view
    }

    /// The reservations that their plans' idle rules release.
    pub fn idle(&self) -> Vec<ReservationId> {
        let due = self.bookings.iter().filter(|(_, one)| one.usage.is_to_be_released(self.now));
        due.map(|(id, _)| *id).collect()
    }

    /// What reservations are owed and want, but do not have. It names every resource.
    pub fn undelivered(&self) -> Resources {
        let mut short = Vector::default();
        for booking in self.bookings.values() {
            short += &booking.usage.undelivered();
        }
        let columns = 0..self.columns.count();
        columns.map(|column| (self.columns.name(column), short.get(column))).collect()
    }

    /// What one reservation is owed and wants, but does not have, if anything.
    pub fn undelivered_to(&self, id: ReservationId) -> Option<Resources> {
        let short = self.bookings.get(&id)?.usage.undelivered();
        short.has_any().then(|| self.columns.resources(&short))
    }

    /// When a slot next needs attention, if that is the next thing to do.
    pub fn next_change_point(&self) -> Timestamp {
        match self.timers.first() {
            Some((due, Timer::Booking(_))) => *due,
            _ => Timestamp::MAX,
        }
    }
}
