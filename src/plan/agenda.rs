//! A plan's reservations, and when each next needs attention.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
    sync::Arc,
};

use foldhash::HashMap;

use crate::model::{Duration, Reservation, ReservationId, Timestamp};

#[derive(Debug)]
pub struct Agenda {
    reservations: HashMap<ReservationId, Arc<Reservation>>,
    /// An entry for an older version stays until it is due, and is then ignored.
    due: BinaryHeap<Reverse<(Timestamp, ReservationId, u32)>>,
    retention: Duration,
    /// For a plan that a target follows: its grace period, and what runs or starts within that.
    near: Option<(Duration, BTreeSet<ReservationId>)>,
    stirred: bool,
    at_risk: BTreeSet<ReservationId>,
}

impl Agenda {
    pub fn new(retention: Duration, grace: Option<Duration>) -> Self {
        Self {
            reservations: HashMap::default(),
            due: BinaryHeap::new(),
            retention,
            near: grace.map(|grace| (grace, BTreeSet::new())),
            stirred: grace.is_some(),
            at_risk: BTreeSet::new(),
        }
    }

    pub fn get(&self, id: ReservationId) -> Option<&Arc<Reservation>> {
        self.reservations.get(&id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.reservations.values()
    }

    pub fn near(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.near.iter().flat_map(|(_, ids)| ids).map(|id| &self.reservations[id])
    }

    pub fn at_risk(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.at_risk.iter().map(|id| &self.reservations[id])
    }

    pub fn next_due(&self) -> Timestamp {
        self.due.peek().map_or(Timestamp::MAX, |Reverse((due, ..))| *due)
    }

    pub fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.stirred)
    }

    /// Adds a reservation, or replaces its last version.
    #[inline]
    pub fn insert(&mut self, reservation: Arc<Reservation>, now: Timestamp) {
        let id = reservation.id;
        self.at_risk.remove(&id);
        if !self.schedule(&reservation, now) {
            self.reservations.remove(&id);
            return;
        }
        self.at_risk.extend(reservation.at_risk.then_some(id));
        self.reservations.insert(id, reservation);
        if self.due.len() > 2 * self.reservations.len() + 64 {
            let reservations = &self.reservations;
            self.due.retain(|Reverse((_, id, version))| {
                reservations.get(id).is_some_and(|current| current.version == *version)
            });
        }
    }

    /// Returns how many reservations it let go.
    #[inline]
    pub fn advance(&mut self, now: Timestamp) -> usize {
        let before = self.reservations.len();
        while self.next_due() <= now {
            let Some(Reverse((_, id, version))) = self.due.pop() else { break };
            let Some(reservation) = self.reservations.remove(&id) else { continue };
            if reservation.version != version || self.schedule(&reservation, now) {
                self.reservations.insert(id, reservation);
            } else {
                self.at_risk.remove(&id);
            }
        }
        before - self.reservations.len()
    }

    /// Notes whether it is near and when to look again. Returns whether it is worth keeping.
    #[inline]
    fn schedule(&mut self, reservation: &Reservation, now: Timestamp) -> bool {
        let end = if reservation.cancelled { reservation.updated_at } else { reservation.span.end };
        let mut due = end + self.retention;
        if let Some((grace, near)) = &mut self.near {
            if reservation.is_live(now) && reservation.span.start <= now + *grace {
                near.insert(reservation.id);
                self.stirred = true;
            } else {
                self.stirred |= near.remove(&reservation.id);
            }
            let edges = reservation.allocation.iter().flat_map(|piece| {
                [piece.start - *grace, piece.start, piece.end - *grace, piece.end]
            });
            due = edges.filter(|edge| *edge > now).min().unwrap_or(due);
        }
        if due > now {
            self.due.push(Reverse((due, reservation.id, reservation.version)));
        }
        due > now
    }
}
