//! Reservations as the scheduler has them: a leaf each, and seats on nodes.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Scheduler, Timer,
    amounts::Vector,
    claims::{Claim, LINGER, Seat},
    nodes::{Host, NodeId},
    tree::QueueId,
    usage::Usage,
};
use crate::{
    delivery::{Owed, Snapshot, kept_until},
    model::{
        AtEnd, Duration, Interval, NodeName, QueuePath, Reservation, ReservationId, Timestamp,
        cluster::{ApplicationState, NodeState},
    },
};

#[derive(Debug)]
pub struct Slot {
    id: ReservationId,
    pub leaf: QueueId,
    /// `None` while it is more than a grace period away.
    pub reservation: Option<Arc<Reservation>>,
    pub grace: Duration,
    /// What it is owed now.
    pub owed: Vector,
    pub nodes: Vec<NodeId>,
    has_opened: bool,
    /// Set until its work has left, once it will never be owed anything again.
    is_over: bool,
    pub usage: Usage,
}

impl Slot {
    /// When the room that it has on a node now runs out.
    pub fn end_on(&self, host: &Host, now: Timestamp) -> Option<Timestamp> {
        let claim = host.claims.iter().find(|claim| claim.reservation == self.id)?;
        let mut seats: Vec<_> = claim.seats.iter().map(|seat| seat.interval).collect();
        seats.sort_unstable();
        Some(
            seats
                .into_iter()
                .fold(now, |end, seat| if seat.start <= end { end.max(seat.end) } else { end }),
        )
    }
}

impl Scheduler {
    /// Takes in what is owed. `over` are reservations that will never be owed anything again.
    pub fn follow(&mut self, snapshot: &Snapshot, last: Option<&Snapshot>, over: &[ReservationId]) {
        if last.is_none_or(|last| !Arc::ptr_eq(&last.settings, &snapshot.settings)) {
            self.configure(&snapshot.settings.queues, &snapshot.plans);
        }
        let near = || {
            snapshot
                .plans
                .values()
                .flat_map(|owed| owed.near.iter().map(move |reservation| (owed, reservation)))
        };
        let ids: BTreeSet<_> = near().map(|(_, reservation)| reservation.id).collect();
        // What shrinks or ends goes first, so that nothing is ever promised twice.
        let gone =
            self.slots.iter().filter(|(id, slot)| slot.reservation.is_some() && !ids.contains(id));
        for id in gone.map(|(id, _)| *id).chain(over.iter().copied()).collect::<Vec<_>>() {
            if let Some(slot) = self.slots.get_mut(&id) {
                slot.reservation = None;
                slot.is_over |= over.contains(&id);
                self.reseat(id);
            }
        }
        near().for_each(|(owed, reservation)| self.take_in(owed, reservation));
    }

    fn take_in(&mut self, owed: &Owed, reservation: &Arc<Reservation>) {
        let is_known = |slot: &Slot| {
            slot.reservation.as_ref().is_some_and(|known| Arc::ptr_eq(known, reservation))
                && (slot.grace, slot.usage.limit) == (owed.settings.grace, owed.settings.idle)
        };
        if !self.slots.get(&reservation.id).is_some_and(is_known) {
            let path = owed.queue.child(reservation.id);
            let slot = self.slot(reservation.id, &path);
            (slot.reservation, slot.grace) = (Some(reservation.clone()), owed.settings.grace);
            slot.usage.limit = owed.settings.idle;
            let leaf = slot.leaf;
            (self.tree[leaf].path, self.tree[leaf].plan) =
                (path, Some(reservation.terms.plan.clone()));
            self.reseat(reservation.id);
        }
    }

    pub(super) fn slot(&mut self, id: ReservationId, leaf: &QueuePath) -> &mut Slot {
        self.slots.entry(id).or_insert_with(|| {
            let leaf = self.tree.add(leaf.clone(), Some(id));
            let policy = self.tree.lineage(leaf).next().map(|plan| plan.policy);
            self.tree[leaf].settings.policy = policy.unwrap_or(self.tree[leaf].settings.policy);
            let (grace, owed, nodes) = (self.tree.grace(leaf), Vector::default(), Vec::new());
            Slot {
                id,
                leaf,
                reservation: None,
                grace,

                owed,
                nodes,
                has_opened: false,
                is_over: false,
                usage: Usage::default(),
            }
        })
    }

    /// Works out a slot's seats afresh, and lets its work go if it has ended.
    pub(super) fn reseat(&mut self, id: ReservationId) {
        let (now, Some(slot)) = (self.now, self.slots.get_mut(&id)) else { return };
        let (grace, reservation) = (slot.grace, slot.reservation.clone());
        let ahead = Interval::starting(now, grace + Duration::TICK);
        let placements: Vec<_> =
            reservation.iter().flat_map(|reservation| reservation.owed_during(ahead)).collect();
        // Each occurrence of a series is a slot of its own, with an end of its own.
        let is_active = reservation
            .iter()
            .flat_map(|reservation| reservation.occurrences(ahead))
            .any(|one| one.span().contains(now));
        let has_ended =
            (std::mem::replace(&mut slot.has_opened, is_active) && !is_active) || slot.is_over;
        let mut old = Vec::new();
        for node in std::mem::take(&mut slot.nodes) {
            let claims = self.hosts[node].claims.extract_if(.., |claim| claim.reservation == id);
            old.extend(claims.map(|claim| (node, claim)));
        }
        let mut owed = Vector::default();
        for placement in &placements {
            let reservation = reservation.as_ref().expect("it has placements");
            let size = self.columns.size(placement.size(&reservation.terms));
            if placement.start <= now {
                owed.add(&size, placement.containers.into());
            }
            let kept_until = kept_until(reservation, placement, LINGER.min(grace));
            let containers = placement.containers;
            let seat = Seat { interval: placement.interval(), kept_until, size, containers };
            self.seat(id, placement.node.as_ref(), seat);
            let edges = [placement.start, kept_until, placement.end - grace, placement.end];
            edges
                .into_iter()
                .filter(|edge| *edge > now)
                .for_each(|edge| self.wake(edge, Timer::Slot(id)));
        }
        if let Some(next) = reservation
            .iter()
            .flat_map(|reservation| reservation.owed_during(Interval::starting(now, Duration::DAY)))
            .map(|later| later.start - grace)
            .filter(|at| *at > now)
            .min()
        {
            self.wake(next, Timer::Slot(id));
        }
        let slot = self.slots.get_mut(&id).expect("it was there above");
        self.tree.is_stale |= slot.owed != owed;
        slot.owed = owed;
        for node in slot.nodes.clone() {
            let used = self.used_by(id, node);
            let claim = self.hosts[node]
                .claims
                .iter_mut()
                .find(|claim| claim.reservation == id)
                .expect("it has just been seated");
            (claim.used, claim.recall) = (
                used,
                old.iter()
                    .find(|(was, _)| *was == node)
                    .and_then(|(_, claim)| claim.recall.clone()),
            );
        }
        for (node, claim) in &old {
            self.freed(*node);
            if claim.used.has_any() {
                self.alert(*node);
            }
        }
        self.slots[&id].nodes.clone().into_iter().for_each(|node| self.freed(node));
        self.touched.slots.insert(id);
        if !is_active {
            self.note_usage(id);
        }
        if has_ended {
            self.vacate(id);
        }
        if let Some(slot) = self
            .slots
            .get(&id)
            .filter(|slot| slot.reservation.is_none() && self.tree[slot.leaf].members.is_empty())
        {
            self.tree[slot.leaf].is_retired = true;
            self.tree.tidy(slot.leaf);
            self.slots.remove(&id);
        }
    }

    fn used_by(&self, id: ReservationId, node: NodeId) -> Vector {
        let mut used = Vector::default();
        let there = self.hosts[node].containers.iter().map(|container| &self.containers[container]);
        there
            .filter(|held| self.apps[&held.record.application].record.reservation == Some(id))
            .for_each(|held| used.add(&held.size, 1));
        used
    }

    /// There is no seat on a node that is out of service. Its plan is about to find another.
    fn seat(&mut self, id: ReservationId, node: Option<&NodeName>, seat: Seat) {
        let Some(&node) = node.and_then(|name| self.host_ids.get(name)) else { return };
        let host = &mut self.hosts[node];
        if host.record.state() != NodeState::Ready {
            return;
        }
        if let Some(claim) = host.claims.iter_mut().find(|claim| claim.reservation == id) {
            return claim.seats.push(seat);
        }
        let slot = self.slots.get_mut(&id).expect("it is being seated");
        slot.nodes.push(node);
        host.claims.push(Claim {
            reservation: id,
            seats: vec![seat],
            used: Vector::default(),
            grace: slot.grace,
            recall: None,
        });
    }

    /// After a node has changed, seats may have to leave it, or may be back on it.
    pub(super) fn reseat_around(&mut self, node: NodeId) {
        let name = Some(&self.hosts[node].record.name);
        let is_affected = |slot: &&Slot| {
            let ahead = Interval::starting(self.now, slot.grace + Duration::TICK);
            let mut placements = slot.reservation.iter().flat_map(|one| one.owed_during(ahead));
            slot.nodes.contains(&node)
                || placements.any(|placement| placement.node.as_ref() == name)
        };
        let affected: Vec<_> =
            self.slots.values().filter(is_affected).map(|slot| slot.id).collect();
        affected.into_iter().for_each(|id| self.reseat(id));
    }

    fn vacate(&mut self, id: ReservationId) {
        let leaf = &self.tree[self.slots[&id].leaf];
        let home = leaf
            .path
            .parent()
            .and_then(|plan| self.leaf(&plan).ok())
            .filter(|home| self.tree[*home].at_end == AtEnd::Move);
        // What has no containers waits for the next occurrence, if there may be one.
        let is_over = self.slots[&id].is_over;
        let leaving: Vec<_> = leaf
            .members
            .iter()
            .copied()
            .filter(|member| is_over || self.apps[member].is_running)
            .collect();
        self.slots.entry(id).and_modify(|slot| slot.is_over = false);
        for application in leaving {
            match home {
                Some(home) => self.transfer(application, home),
                None => self.finish(
                    application,
                    ApplicationState::Killed,
                    None,
                    Some(format!("reservation {id} ended")),
                ),
            }
        }
    }
}
