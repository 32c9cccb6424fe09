//! What a reservation has on one node, and when that room may be lent.
//!
//! A seat is kept free from one grace period before it opens until a moment after. From then on
//! what its owner does not use is lent, and is taken back, with grace, when the owner asks.

use std::collections::BTreeSet;

use super::{
    Scheduler,
    amounts::{Size, Vector},
    app::App,
    nodes::{Host, NodeId},
};
use crate::model::{Duration, Interval, ReservationId, Timestamp, cluster::Waiting};

/// How long room stays free after it opens, for an owner who has yet to submit.
pub const LINGER: Duration = Duration::SECOND.times(5);

/// What one reservation has on one node.
#[derive(Debug)]
pub struct Claim {
    pub reservation: ReservationId,
    pub seats: Vec<Seat>,
    pub used: Vector,
    pub grace: Duration,
    /// While its leaf wants more here: when room that was lent must be back, and how much it
    /// would then use in all.
    pub recall: Option<(Timestamp, Vector)>,
}

#[derive(Debug, Clone)]
pub struct Seat {
    pub interval: Interval,
    /// Until then it is kept free, whether or not its owner has asked.
    pub kept_until: Timestamp,
    pub size: Size,
    pub containers: u32,
}

impl Claim {
    pub fn room_at(&self, instant: Timestamp) -> Vector {
        let mut room = Vector::default();
        self.seats
            .iter()
            .filter(|seat| seat.interval.contains(instant))
            .for_each(|seat| room.add(&seat.size, seat.containers.into()));
        room
    }

    /// When a seat must be free of borrowers, unless they may have it.
    pub fn due(&self, seat: &Seat, now: Timestamp) -> Option<Timestamp> {
        let due = if now < seat.kept_until {
            Some(seat.interval.start)
        } else {
            self.recall.as_ref().map(|(at, _)| *at)
        };
        due.map(|due| due.max(now)).filter(|due| *due < seat.interval.end)
    }

    /// The part of its room at an instant that may not be lent.
    pub fn room_due(&self, instant: Timestamp, now: Timestamp) -> Vector {
        let room = self.room_at(instant);
        let is_new = |seat: &Seat| seat.interval.contains(instant) && now < seat.kept_until;
        match &self.recall {
            _ if self.seats.iter().any(is_new) => room,
            Some((_, wanted)) => room.above(&room.above(wanted)),
            None => Vector::default(),
        }
    }

    pub fn is_opening(&self, now: Timestamp) -> bool {
        self.seats.iter().any(|seat| seat.interval.start <= now && now < seat.kept_until)
    }
}

impl Host {
    /// What reservations have here at an instant.
    pub fn owed(&self, instant: Timestamp) -> Vector {
        let mut owed = Vector::default();
        self.claims.iter().for_each(|claim| owed.add_vector(&claim.room_at(instant), 1));
        owed
    }

    /// Now, and each later instant at which a seat opens.
    pub fn turning_points(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
        let seats = self.claims.iter().flat_map(|claim| &claim.seats);
        let starts = seats.map(|seat| seat.interval.start).filter(|start| *start > now);
        starts.collect::<BTreeSet<_>>().into_iter().chain([now])
    }

    /// What may not be lent, beyond what the holders use: the most that they are due at any instant.
    pub fn kept(&self, now: Timestamp) -> Vector {
        let mut kept = Vector::default();
        for instant in self.turning_points(now) {
            let mut then = Vector::default();
            for claim in &self.claims {
                then.add_vector(&claim.room_due(instant, now).above(&claim.used), 1);
                if instant > now {
                    then.add_vector(&claim.used.above(&claim.room_at(instant)), -1);
                }
            }
            kept.add_vector(&then.above(&kept), 1);
        }
        kept
    }
}

impl Scheduler {
    /// Calls back as much lent room as the slot's applications could use, and no more.
    pub(super) fn recall(&mut self, id: ReservationId) {
        let (now, Some(slot)) = (self.now, self.slots.get(&id)) else { return };
        let claim = |node: NodeId| {
            self.hosts[node]
                .claims
                .iter()
                .find(|claim| claim.reservation == id)
                .expect("a slot's nodes have its claims")
        };
        let mut nodes: Vec<_> = slot
            .nodes
            .iter()
            .map(|node| (*node, claim(*node).room_at(now), claim(*node).used.clone()))
            .collect();
        // Staying with the nodes already chosen spares the borrowers of the others.
        nodes.sort_by_key(|(node, ..)| {
            (
                claim(*node).recall.is_none(),
                !self.hosts[*node].capacity.above(&self.hosts[*node].used).has_any(),
            )
        });
        let leaf = &self.tree[slot.leaf];
        for app in leaf
            .members
            .iter()
            .take(if leaf.wanting > 0 { usize::MAX } else { 0 })
            .map(|member| &self.apps[member])
        {
            for ask in app.wanted().filter(|ask| self.check_limits(app, *ask, 1).is_ok()) {
                let (size, gang) = (&app.wants[ask].size, i64::from(app.step(ask)));
                let fits: Vec<_> =
                    nodes
                        .iter()
                        .map(|(node, room, used)| {
                            if self.allows(app, ask, *node) {
                                room.above(used).fits(size)
                            } else {
                                0
                            }
                        })
                        .collect();
                let mut left = fits.iter().sum::<i64>().min(app.pending(ask).into()) / gang * gang;
                for ((_, _, wanted), fits) in nodes.iter_mut().zip(fits) {
                    wanted.add(size, fits.min(left));
                    left -= fits.min(left);
                }
            }
        }
        for (node, _, wanted) in nodes {
            let claim = self.hosts[node]
                .claims
                .iter_mut()
                .find(|claim| claim.reservation == id)
                .expect("a slot's nodes have its claims");
            let earlier = claim
                .recall
                .as_ref()
                .filter(|(_, before)| !wanted.above(before).has_any())
                .map(|(at, _)| *at);
            let recall =
                (wanted != claim.used).then(|| (earlier.unwrap_or(now + claim.grace), wanted));
            if std::mem::replace(&mut claim.recall, recall) != claim.recall {
                self.freed(node);
            }
        }
    }

    /// A holder's container goes on its own seats, and only there.
    pub(super) fn choose_seat(
        &self,
        reservation: ReservationId,
        app: &App,
        ask: usize,
    ) -> Result<NodeId, Waiting> {
        let (slot, want, now) = (&self.slots[&reservation], &app.wants[ask], self.now);
        let mut why = match &slot.reservation {
            Some(booked) if booked.is_at_risk(now) && !slot.owed.has_any() => {
                Waiting::ReservationAtRisk { reservation }
            }
            _ if !slot.owed.has_any() => Waiting::SlotNotOpen { reservation },
            _ if slot.nodes.is_empty() => Waiting::NoRoom,
            _ => Waiting::ReservationFull { reservation },
        };
        let preferred = want.ask.hosts.iter().filter_map(|name| self.host_ids.get(name));
        for &node in preferred.chain(&slot.nodes) {
            let host = &self.hosts[node];
            let Some(claim) = host.claims.iter().find(|claim| claim.reservation == reservation)
            else {
                continue;
            };
            if !claim.room_at(now).above(&claim.used).holds(&want.size) {
                continue;
            }
            // What has just been cleared for another is not for one whose own room is still lent.
            let mut free = host.capacity.above(&host.used).above(&host.withheld_at(now));
            for other in
                host.claims.iter().filter(|other| other.is_opening(now) && !claim.is_opening(now))
            {
                free.add_vector(&other.room_at(now).above(&other.used), -1);
            }
            let is_usable = host.takes_work() && self.has_booked_memory_for(want, host);
            match (self.allows(app, ask, node), is_usable, free.holds(&want.size)) {
                (true, true, true) => return Ok(node),
                (true, true, false) if claim.recall.is_some() => why = Waiting::Reclaiming,
                (true, true, false) => {}
                _ if why == Waiting::Reclaiming => {}
                (false, ..) => why = Waiting::Constraint,
                (true, false, _) => why = Waiting::NoRoom,
            }
        }
        Err(why)
    }
}
