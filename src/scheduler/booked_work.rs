//! Applications on reservations: where their containers go, and what they ask of their slots.
//!
//! What follows from their asking, such as who must leave and when a slot is idle, is for
//! [`crate::delivery`] to say.

use super::{
    Scheduler, Timer,
    state::{App, Booking, JobProgress, NodeId, Vector},
};
use crate::{
    delivery::{Amounts, Claim, Reading, Record},
    model::{
        Event, Reminder, ReservationId, UserName,
        cluster::{Delivery, Waiting},
    },
};

/// A node of a claim, while what waits is shared out.
struct Share {
    node: NodeId,
    room: Vector,
    wanted: Vector,
}

impl Scheduler {
    /// A reservation's container goes where it has a claim, and only there.
    pub(super) fn choose_booked(
        &self,
        reservation: ReservationId,
        app: &App,
        ask: usize,
    ) -> Result<NodeId, Waiting> {
        let booking = &self.bookings[&reservation];
        let want = &app.wants[ask];
        let mut why = self.why_full(reservation, booking);
        let preferred = want.ask.hosts.iter().filter_map(|name| self.host_ids.get(name));
        for &node in preferred.chain(&booking.nodes) {
            let host = &self.hosts[node];
            let Some(claim) = host.balance.claim(reservation) else { continue };
            if !claim.unused_at(self.now).covers(&want.size) {
                continue;
            }
            let obstacle = if !self.allows(app, ask, node) {
                Waiting::Constraint
            } else if !host.takes_work() || !self.has_booked_memory_for(want, host) {
                Waiting::NoRoom
            } else if host.balance.free_for(claim, self.now).covers(&want.size) {
                return Ok(node);
            } else if claim.is_calling_back() {
                Waiting::Reclaiming
            } else {
                continue;
            };
            // That room is on its way is the best news there is.
            if why != Waiting::Reclaiming {
                why = obstacle;
            }
        }
        Err(why)
    }

    /// Why a container waits if no claim has room for it.
    fn why_full(&self, reservation: ReservationId, booking: &Booking) -> Waiting {
        if booking.owed.has_any() {
            if booking.nodes.is_empty() {
                Waiting::NoRoom
            } else {
                Waiting::ReservationFull { reservation }
            }
        } else if booking.reservation.as_ref().is_some_and(|one| one.is_at_risk(self.now)) {
            Waiting::ReservationAtRisk { reservation }
        } else {
            Waiting::SlotNotOpen { reservation }
        }
    }

    fn claim_on(&self, node: NodeId, id: ReservationId) -> &Claim<Vector> {
        self.hosts[node].balance.claim(id).expect("a booking's nodes have its claims")
    }

    /// Calls back as much lent room as the reservation's applications could use, and no more.
    pub(super) fn call_back(&mut self, id: ReservationId) {
        let Some(booking) = self.bookings.get(&id) else { return };
        let Some(leaf) = booking.leaf().map(|leaf| &self.tree[leaf]) else { return };
        let mut shares = self.shares_of(id, booking);
        if leaf.wanting > 0 {
            for app in leaf.members.iter().map(|member| &self.apps[member]) {
                for ask in app.wanted().filter(|ask| self.check_limits(app, *ask, 1).is_ok()) {
                    self.share_out(app, ask, &mut shares);
                }
            }
        }
        for Share { node, wanted, .. } in shares {
            let claim = self.hosts[node].balance.claim_mut(id);
            if claim.expect("a booking's nodes have its claims").call_back(wanted) {
                self.review_node(node);
            }
        }
    }

    /// Staying with the nodes already chosen spares the borrowers of the others.
    fn shares_of(&self, id: ReservationId, booking: &Booking) -> Vec<Share> {
        let mut nodes = booking.nodes.clone();
        nodes.sort_by_cached_key(|node| {
            let balance = &self.hosts[*node].balance;
            let is_full = !balance.capacity.above(&balance.used).has_any();
            (!self.claim_on(*node, id).is_calling_back(), is_full)
        });
        let share = |node| {
            let claim = self.claim_on(node, id);
            Share { node, room: claim.room_at(self.now), wanted: claim.used.clone() }
        };
        nodes.into_iter().map(share).collect()
    }

    /// Adds as many whole gangs of an ask as the shares still have room for.
    fn share_out(&self, app: &App, ask: usize, shares: &mut [Share]) {
        let size = &app.wants[ask].size;
        let gang = i64::from(app.step(ask));
        let allowed = shares.iter_mut().filter(|share| self.allows(app, ask, share.node));
        let places: Vec<_> =
            allowed.map(|share| (share.room.above(&share.wanted).count(size), share)).collect();
        let most: i64 = places.iter().map(|(count, _)| count).sum();
        let mut left = most.min(app.pending(ask).into()) / gang * gang;
        for (count, share) in places {
            let taken = count.min(left);
            share.wanted.add(size, taken);
            left -= taken;
        }
    }

    /// Takes a reading of a slot, and passes on what it calls for.
    pub(super) fn note_usage(&mut self, id: ReservationId) {
        let Some(booking) = self.bookings.get(&id) else { return };
        let reading = self.read(id, booking);
        let leaf = booking.leaf();
        let now = self.now;
        let usage = &mut self.booking_mut(id).usage;
        let findings = usage.note(&reading, now);
        self.changes.has_idle |= usage.is_to_be_released(now);
        if let Some(Record { asked, delivered }) = findings.record {
            self.changes.rows.deliveries.push(Delivery {
                reservation: id,
                at: now,
                asked: self.columns.resources(&asked),
                delivered: self.columns.resources(&delivered),
            });
        }
        if let Some(at) = findings.warning {
            let plan = leaf.and_then(|leaf| self.tree[leaf].plan.clone());
            let plan = plan.expect("an idle rule is a plan's");
            let warning = Event::Reminder { what: Reminder::Idle, plan, reservation: id, at };
            self.changes.events.push((UserName::SERVER, warning));
        }
        if let Some(due) = findings.due {
            self.wake(due, Timer::Booking(id));
        }
    }

    fn read(&self, id: ReservationId, booking: &Booking) -> Reading<Vector> {
        let mut reading = Reading {
            owed: booking.owed.clone(),
            idle_limit: booking.idle_limit,
            ..Reading::default()
        };
        if let Some(leaf) = booking.leaf() {
            for app in self.tree[leaf].members.iter().map(|member| &self.apps[member]) {
                reading.asked += &app.all_pending();
                reading.delivered += &app.usage;
            }
        } else if booking.has_progress(JobProgress::Promised) {
            reading.asked += &booking.owed;
        } else {
            for node in &booking.nodes {
                reading.delivered += &self.claim_on(*node, id).used;
            }
        }
        reading.asked += &reading.delivered;
        reading
    }
}
