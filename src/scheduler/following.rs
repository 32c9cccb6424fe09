//! Following what the plans owe: a leaf for each reservation, its claims on nodes, and maintenance.
//!
//! The rules are those of [`crate::delivery`]. This only keeps each node's balance up to date, so
//! that a pass need look at no node that has not changed.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use super::{
    Scheduler, Timer,
    state::{Booking, Holder, JobProgress, NodeId, QueueId, Vector},
};
use crate::{
    delivery::{Amounts, Berth, Claim, Outage, Owed, Slot, Snapshot, Withdrawal},
    model::{
        AtEnd, Duration, QueuePath, Reservation, ReservationId, Timestamp,
        cluster::{ApplicationState, NodeState},
    },
};

/// How long room stays free after it opens, for an owner who has yet to submit.
pub(super) const LINGER: Duration = Duration::SECOND.times(5);

impl Booking {
    fn slot(&self, now: Timestamp) -> Option<Slot> {
        if self.has_progress(JobProgress::Spent) {
            return None;
        }
        Some(Slot::of(self.reservation.as_ref()?, self.grace, LINGER, now))
    }
}

impl Scheduler {
    /// Takes in what is owed. `over` are reservations that will never be owed anything again.
    pub fn follow(&mut self, snapshot: &Snapshot, last: Option<&Snapshot>, over: &[ReservationId]) {
        if last.is_none_or(|last| !Arc::ptr_eq(&last.settings, &snapshot.settings)) {
            self.configure(&snapshot.settings.queues, &snapshot.plans);
        }
        let plans = snapshot.plans.values();
        let near: BTreeSet<_> = plans.flat_map(|owed| &owed.near).map(|one| one.id).collect();
        // What ends goes first, so that nothing is ever promised twice.
        let was_near = self.bookings.iter().filter(|(_, booking)| booking.reservation.is_some());
        let mut gone: Vec<_> =
            was_near.map(|(id, _)| *id).filter(|id| !near.contains(id)).collect();
        gone.extend(over);
        for id in gone {
            if self.bookings.get(&id).is_some_and(|booking| booking.job().is_some()) {
                self.forget_job_booking(id);
            } else if let Some(booking) = self.bookings.get_mut(&id) {
                booking.reservation = None;
                booking.is_over |= over.contains(&id);
                self.review_booking(id);
            }
        }
        for owed in snapshot.plans.values() {
            for reservation in &owed.near {
                self.take_in(owed, reservation);
            }
        }
    }

    fn take_in(&mut self, owed: &Owed, reservation: &Arc<Reservation>) {
        let is_known = |booking: &Booking| {
            booking.reservation.as_ref().is_some_and(|known| Arc::ptr_eq(known, reservation))
                && booking.grace == owed.settings.grace
                && (booking.idle_limit == owed.settings.idle || booking.job().is_some())
        };
        if self.bookings.get(&reservation.id).is_some_and(is_known) {
            return;
        }
        if let Some(application) = reservation.terms.application {
            return self.take_in_for_job(owed, reservation, application);
        }
        let path = owed.queue.child(reservation.id);
        let leaf = self.ensure_leaf(reservation.id, &path);
        let booking = self.booking_mut(reservation.id);
        booking.reservation = Some(reservation.clone());
        booking.grace = owed.settings.grace;
        booking.idle_limit = owed.settings.idle;
        self.tree[leaf].path = path;
        self.tree[leaf].plan = Some(owed.name.clone());
        self.review_booking(reservation.id);
    }

    /// The queue of a reservation's applications.
    pub(super) fn ensure_leaf(&mut self, id: ReservationId, path: &QueuePath) -> QueueId {
        let booking = self.bookings.entry(id).or_insert_with(|| {
            let leaf = self.tree.add(path.clone(), Some(id));
            let of_plan = self.tree.lineage(leaf).next().map(|plan| plan.policy);
            if let Some(policy) = of_plan {
                self.tree[leaf].settings.policy = policy;
            }
            Booking::new(Holder::Leaf(leaf), self.tree.grace(leaf))
        });
        booking.leaf().expect("no application names the booking of a job")
    }

    pub(super) fn booking_mut(&mut self, id: ReservationId) -> &mut Booking {
        self.bookings.get_mut(&id).expect("a booking stays while anything names it")
    }

    /// Works out afresh what a reservation is owed, and lets its work go if that has ended.
    pub(super) fn review_booking(&mut self, id: ReservationId) {
        let Some(booking) = self.bookings.get(&id) else { return };
        let leaf = booking.leaf();
        let slot = booking.slot(self.now);
        let is_under_way = slot.as_ref().is_some_and(|slot| slot.is_under_way);
        // Each occurrence of a series has an end of its own.
        let has_ended = (booking.is_under_way && !is_under_way) || booking.is_over;
        self.booking_mut(id).is_under_way = is_under_way;
        match slot {
            Some(slot) => {
                self.replace_claims(id, &slot.berths);
                self.wake(slot.next_change, Timer::Booking(id));
            }
            None => self.replace_claims(id, &[]),
        }
        self.touched.bookings.insert(id);
        if !is_under_way {
            // It may be forgotten before the next pass.
            self.note_usage(id);
        }
        if let Some(leaf) = leaf {
            if has_ended {
                self.empty_leaf(id, leaf);
            }
            self.forget_if_unused(id, leaf);
        }
    }

    fn replace_claims(&mut self, id: ReservationId, berths: &[Berth]) {
        let mut old = Vec::new();
        for node in std::mem::take(&mut self.booking_mut(id).nodes) {
            let claims = &mut self.hosts[node].balance.claims;
            let removed = claims.extract_if(.., |claim| claim.reservation == id);
            old.extend(removed.map(|claim| (node, claim)));
        }
        let mut owed = Vector::default();
        for berth in berths {
            let room = Vector::of(&self.columns.size(&berth.size), berth.containers.into());
            if berth.interval.contains(self.now) {
                owed += &room;
            }
            if let Some(claim) = self.claim_for(id, berth) {
                claim.add(berth, room);
            }
        }
        let booking = &self.bookings[&id];
        self.tree.is_stale |= booking.leaf().is_some() && booking.owed != owed;
        self.booking_mut(id).owed = owed;
        for (node, before) in old {
            if before.used.has_any() {
                // Its containers are told when their room ends.
                self.alert(node);
            }
            match self.hosts[node].balance.claim_mut(id) {
                Some(claim) => claim.called_back = before.called_back,
                None => self.review_node(node),
            }
        }
        for node in self.bookings[&id].nodes.clone() {
            self.review_node(node);
        }
    }

    /// There is no claim on a node that is out of service. Its plan is about to find another.
    fn claim_for(&mut self, id: ReservationId, berth: &Berth) -> Option<&mut Claim<Vector>> {
        let node = *self.host_ids.get(berth.node.as_ref()?)?;
        let host = &self.hosts[node];
        if host.record.state() != NodeState::Ready {
            return None;
        }
        if host.balance.claim(id).is_none() {
            let mut claim = Claim::<Vector>::new(id, self.bookings[&id].grace);
            for grant in self.grants_on(host).filter(|one| self.reservation_of(one) == Some(id)) {
                claim.used.add(&grant.size, 1);
            }
            self.hosts[node].balance.claims.push(claim);
            self.booking_mut(id).nodes.push(node);
        }
        self.hosts[node].balance.claim_mut(id)
    }

    /// After a node has changed, claims may have to leave it, or may be back on it.
    pub(super) fn review_bookings_on(&mut self, node: NodeId) {
        let name = Some(&self.hosts[node].record.name);
        let is_there = |slot: Slot| slot.berths.iter().any(|berth| berth.node.as_ref() == name);
        let affected = self.bookings.iter().filter(|(_, booking)| {
            booking.nodes.contains(&node) || booking.slot(self.now).is_some_and(is_there)
        });
        for id in affected.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.review_booking(id);
        }
    }

    /// Moves or stops the applications of a slot that has ended, as its plan says.
    fn empty_leaf(&mut self, id: ReservationId, leaf: QueueId) {
        let is_over = std::mem::take(&mut self.booking_mut(id).is_over);
        let leaf = &self.tree[leaf];
        let of_plan = leaf.path.parent().and_then(|plan| self.leaf(&plan).ok());
        let home = of_plan.filter(|home| self.tree[*home].at_end == AtEnd::Move);
        // What has no containers waits for the next occurrence, if there may be one.
        let members = leaf.members.iter().copied();
        let leaving: Vec<_> = members.filter(|one| is_over || self.apps[one].is_running).collect();
        for application in leaving {
            let limit = self.apps[&application].record.request.time_limit;
            match home.filter(|home| self.allows_time_limit(*home, limit)) {
                Some(home) => self.transfer(application, home),
                None => {
                    let reason = format!("reservation {id} ended");
                    self.finish(application, ApplicationState::Killed, None, Some(reason));
                }
            }
        }
    }

    fn forget_if_unused(&mut self, id: ReservationId, leaf: QueueId) {
        if let Some(Booking { reservation: None, .. }) = self.bookings.get(&id)
            && self.tree[leaf].members.is_empty()
        {
            self.tree[leaf].is_retired = true;
            self.tree.tidy(leaf);
            self.bookings.remove(&id);
        }
    }

    /// Works out each node's outages afresh.
    pub(super) fn review_maintenance(&mut self) {
        let mut outages = HashMap::<NodeId, Vec<_>>::default();
        let with_changes = self.plans.values().filter(|plan| !plan.capacity_changes.is_empty());
        for plan in with_changes.cloned().collect::<Vec<_>>() {
            let (near, next_change) = Withdrawal::near_in(&plan, self.now);
            if next_change < Timestamp::MAX {
                self.wake(next_change, Timer::Maintenance);
            }
            for Withdrawal { node, part, interval } in near {
                let Some(&node) = self.host_ids.get(&node) else { continue };
                let part = part.map(|part| Vector::of(&self.columns.known(&part), 1));
                let has = &self.hosts[node].balance.outages;
                let outage = Outage::new(interval, part, plan.grace, has, self.now);
                outages.entry(node).or_default().push(outage);
            }
        }
        for node in 0..self.hosts.len() {
            let new = outages.remove(&node).unwrap_or_default();
            if !(new.is_empty() && self.hosts[node].balance.outages.is_empty()) {
                self.hosts[node].balance.outages = new;
                self.drop_set_asides_on(node);
                self.review_node(node);
            }
        }
    }
}
