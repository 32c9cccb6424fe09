//! What one reservation has on one node, and when that may be lent.
//!
//! A berth is kept free from one grace period before it opens until a moment after. From then on
//! what its owner does not use is lent. When the owner asks for it, it is called back, and its
//! borrowers get a whole grace period.

use super::{amounts::Amounts, slot::Berth};
use crate::model::{Duration, Interval, ReservationId, Timestamp};

/// Berths of one reservation on one node, any of which its work there may use.
#[derive(Debug)]
pub struct Claim<A> {
    pub reservation: ReservationId,
    pub grace: Duration,
    /// What its work has on the node.
    pub used: A,
    /// While its work waits for more here: all that it would then use. Otherwise nothing.
    pub called_back: A,
    parts: Vec<Part<A>>,
}

/// A berth in the target's own amounts.
#[derive(Debug)]
struct Part<A> {
    room: A,
    interval: Interval,
    kept_until: Timestamp,
}

impl<A: Amounts> Claim<A> {
    pub fn new(reservation: ReservationId, grace: Duration) -> Self {
        let none = A::default;
        Self { reservation, grace, used: none(), called_back: none(), parts: Vec::new() }
    }

    /// `room` is what all of the berth's containers take.
    pub fn add(&mut self, berth: &Berth, room: A) {
        self.parts.push(Part { room, interval: berth.interval, kept_until: berth.kept_until });
    }

    /// Takes note of all that its work would use here, if it could. Returns whether that is news.
    pub fn call_back(&mut self, wanted: A) -> bool {
        let called_back = if wanted.fits_in(&self.used) { A::default() } else { wanted };
        std::mem::replace(&mut self.called_back, called_back) != self.called_back
    }

    pub fn is_calling_back(&self) -> bool {
        self.called_back.has_any()
    }

    pub fn room_at(&self, instant: Timestamp) -> A {
        let mut room = A::default();
        for part in self.parts_at(instant) {
            room += &part.room;
        }
        room
    }

    pub fn unused_at(&self, instant: Timestamp) -> A {
        self.room_at(instant).above(&self.used)
    }

    /// What its work has now beyond the room that it will have then.
    pub fn outstaying_at(&self, instant: Timestamp) -> A {
        self.used.above(&self.room_at(instant))
    }

    /// Whether a berth has just opened, and is still kept free.
    pub fn is_opening(&self, now: Timestamp) -> bool {
        self.is_kept(now, now)
    }

    /// When the room that it has now runs out.
    pub fn end(&self, now: Timestamp) -> Timestamp {
        let mut end = now;
        while let Some(later) = self.parts_at(end).map(|part| part.interval.end).max() {
            end = later;
        }
        end
    }

    /// Whether it is time to tell its work that the end is near.
    pub fn is_ending(&self, now: Timestamp) -> bool {
        self.end(now) - self.grace <= now
    }

    /// What its work is about to take, beyond what it has.
    pub fn awaited(&self, now: Timestamp) -> A {
        let instants = self.starts().filter(|start| *start > now).chain([now]);
        let wanted = instants.map(|instant| self.unlendable_at(instant, now).above(&self.used));
        wanted.fold(A::default(), |most, wanted| most.at_least(&wanted))
    }

    /// What may not be lent of the room that it has at an instant.
    pub(super) fn unlendable_at(&self, instant: Timestamp, now: Timestamp) -> A {
        let room = self.room_at(instant);
        if self.is_kept(instant, now) { room } else { room.at_most(&self.called_back) }
    }

    /// The part of that for which borrowers may be killed at the `deadline`.
    pub(super) fn due_at(&self, instant: Timestamp, deadline: Timestamp, now: Timestamp) -> A {
        let unlendable = self.unlendable_at(instant, now);
        if self.is_kept(instant, now) {
            unlendable
        } else if deadline < now + self.grace {
            A::default()
        } else {
            // Nobody leaves for room that will have run out by the time they are gone.
            unlendable.at_most(&self.room_at(deadline))
        }
    }

    pub(super) fn starts(&self) -> impl Iterator<Item = Timestamp> {
        self.parts.iter().map(|part| part.interval.start)
    }

    fn is_kept(&self, instant: Timestamp, now: Timestamp) -> bool {
        self.parts_at(instant).any(|part| now < part.kept_until)
    }

    fn parts_at(&self, instant: Timestamp) -> impl Iterator<Item = &Part<A>> {
        self.parts.iter().filter(move |part| part.interval.contains(instant))
    }
}
