//! Reservations as the scheduler has them: a leaf each, and seats on nodes.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use super::{
    Scheduler, Timer,
    amounts::{Size, Vector},
    claims::{Claim, LINGER, Seat},
    nodes::{Host, NodeId},
    tree::QueueId,
    usage::Usage,
};
use crate::{
    follower::{Owed, Snapshot},
    model::{
        AtEnd, Duration, Interval, Placement, QueuePath, Reservation, ReservationId, Timestamp,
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
            let size = self
                .columns
                .size(placement.size(&reservation.as_ref().expect("it has placements").terms));
            if placement.start <= now {
                owed.add(&size, placement.containers.into());
            }
            self.seat(id, placement, size, &old);
            let edges = [
                placement.start,
                placement.start + LINGER.min(grace),
                placement.end - grace,
                placement.end,
            ];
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

    /// Where the plan names no node that is in service, any that is not promised will do: first
    /// the one that it had, then one that it uses, then one with room to spare.
    fn seat(
        &mut self,
        id: ReservationId,
        placement: &Placement,
        size: Size,
        old: &[(NodeId, Claim)],
    ) {
        let is_ready = |node: &NodeId| self.hosts[*node].record.state() == NodeState::Ready;
        let named = placement
            .node
            .as_ref()
            .and_then(|name| self.host_ids.get(name))
            .copied()
            .filter(is_ready);
        let mut choices: Vec<_> = named.map(|node| (node, i64::MAX)).into_iter().collect();
        if named.is_none() {
            let had = |node| {
                let seats =
                    old.iter().filter(|(was, _)| *was == node).flat_map(|(_, claim)| &claim.seats);
                seats
                    .filter(|seat| {
                        (seat.stage, seat.interval.start) == (placement.stage, placement.start)
                    })
                    .map(|seat| i64::from(seat.containers))
                    .sum()
            };
            let ready: Vec<_> = (0..self.hosts.len()).filter(is_ready).collect();
            choices.extend(
                old.iter().filter(|(node, _)| is_ready(node)).map(|(node, _)| (*node, had(*node))),
            );
            if choices.iter().map(|(_, count)| count).sum::<i64>() < placement.containers.into() {
                let mut others: Vec<_> = ready
                    .iter()
                    .map(|node| {
                        (
                            *node,
                            self.hosts[*node].spare(self.now).fits(&size)
                                + self.used_by(id, *node).fits(&size),
                        )
                    })
                    .collect();
                others.sort_by_cached_key(|(node, _)| Reverse(self.used_by(id, *node).has_any()));
                choices.extend(
                    others.into_iter().chain(ready.into_iter().map(|node| (node, i64::MAX))),
                );
            }
        }
        let (slot, mut left) =
            (self.slots.get_mut(&id).expect("it is being seated"), i64::from(placement.containers));
        for (node, most) in choices {
            let host = &mut self.hosts[node];
            let starts = host
                .claims
                .iter()
                .flat_map(|claim| &claim.seats)
                .map(|seat| seat.interval.start)
                .chain([placement.start]);
            let instants = starts
                .map(|start| start.max(self.now))
                .filter(|instant| placement.interval().contains(*instant));
            let unpromised = instants
                .map(|instant| host.capacity.above(&host.owed(instant)).fits(&size))
                .min()
                .unwrap_or(0);
            let containers = left.min(most).min(if named.is_some() { left } else { unpromised });
            if containers == 0 {
                continue;
            }
            left -= containers;
            if host.claims.iter().all(|claim| claim.reservation != id) {
                host.claims.push(Claim {
                    reservation: id,
                    seats: Vec::new(),
                    used: Vector::default(),
                    grace: slot.grace,
                    recall: None,
                });
                slot.nodes.push(node);
            }
            let seat = Seat {
                interval: placement.interval(),
                stage: placement.stage,
                size: size.clone(),
                containers: containers as u32,
            };
            host.claims
                .iter_mut()
                .filter(|claim| claim.reservation == id)
                .for_each(|claim| claim.seats.push(seat.clone()));
        }
    }

    /// After a node has changed, seats may have to leave it, or may find room on it.
    pub(super) fn reseat_around(&mut self, node: NodeId) {
        let is_affected = |slot: &&Slot| {
            let seated = slot
                .nodes
                .iter()
                .flat_map(|node| &self.hosts[*node].claims)
                .filter(|claim| claim.reservation == slot.id);
            let mut ahead = slot.reservation.iter().flat_map(|reservation| {
                reservation.owed_during(Interval::starting(self.now, slot.grace + Duration::TICK))
            });
            let name = Some(&self.hosts[node].record.name);
            let seats: u32 =
                seated.flat_map(|claim| &claim.seats).map(|seat| seat.containers).sum();
            let (wanted, is_named) = ahead.by_ref().fold((0, false), |(sum, named), placement| {
                (sum + placement.containers, named || placement.node.as_ref() == name)
            });
            is_named || seats < wanted || slot.nodes.contains(&node)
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
