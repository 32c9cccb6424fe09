//! Tells owners, one grace period ahead, that a reservation starts or ends.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    model::{Duration, Event, Interval, Reminder, Reservation, ReservationId, Timestamp, UserName},
    plan::Plan,
    runtime::Turn,
};

/// So many old entries are not worth a sweep.
const FEW: usize = 1024;

/// One plan's. An entry for an older version stays until it is due or they pile up.
pub struct Reminders {
    grace: Duration,
    entries: BinaryHeap<Reverse<Entry>>,
    sweep_at: usize,
    /// By an earlier load, in order. The first that are told after this one leave them out.
    given: Vec<(ReservationId, Timestamp)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// The start or end to remind of.
    edge: Timestamp,
    id: ReservationId,
    version: u32,
}

impl Entry {
    fn current(self, plan: &Plan) -> Option<&Reservation> {
        let reservation = plan.reservation(self.id)?;
        (reservation.version == self.version).then_some(reservation)
    }
}

/// The starts and ends of its occurrences that lie in the interval.
fn edges(
    reservation: &Reservation,
    interval: Interval,
) -> impl Iterator<Item = (Timestamp, Reminder)> {
    let touching = Interval::new(interval.start - Duration::TICK, interval.end);
    let spans = reservation.occurrences(touching).map(|occurrence| occurrence.span());
    let edges =
        spans.flat_map(|span| [(span.start, Reminder::StartsSoon), (span.end, Reminder::EndsSoon)]);
    edges.filter(move |(edge, _)| interval.contains(*edge))
}

impl Reminders {
    /// Of the starts and ends from `since` on.
    pub fn of(plan: &Plan, since: Timestamp) -> Self {
        let mut reminders = Self {
            grace: plan.settings().grace,
            entries: BinaryHeap::new(),
            sweep_at: 0,
            given: Vec::new(),
        };
        for reservation in plan.reservations() {
            reminders.add(reservation, since);
        }
        reminders.sweep_at = 2 * reminders.entries.len() + FEW;
        reminders
    }

    /// The reservations with a reminder that is due.
    pub fn due_by(&self, now: Timestamp) -> Vec<ReservationId> {
        let due = self.entries.iter().filter(|Reverse(entry)| entry.edge - self.grace <= now);
        due.map(|Reverse(entry)| entry.id).collect()
    }

    /// Takes reservations, each with a start or end that it has been reminded of.
    pub fn leave_out(&mut self, mut given: Vec<(ReservationId, Timestamp)>) {
        given.sort_unstable();
        self.given = given;
    }

    pub fn add_changed(&mut self, reservation: &Reservation, now: Timestamp) {
        self.add(reservation, now + Duration::TICK);
    }

    /// For a version with the same times as one that has been told all that is due.
    pub fn add_untold(&mut self, reservation: &Reservation, now: Timestamp) {
        self.add(reservation, now + self.grace + Duration::TICK);
    }

    /// Sets the reminder for its first start or end from `since` on.
    fn add(&mut self, reservation: &Reservation, since: Timestamp) {
        if reservation.status.is_cancelled() {
            return;
        }
        let start = reservation.next_start(since);
        let before_start = Interval::ALWAYS.since(since).until(start.unwrap_or(Timestamp::MAX));
        let end = edges(reservation, before_start).map(|(edge, _)| edge).min();
        if let Some(edge) = end.or(start) {
            let Reservation { id, version, .. } = *reservation;
            self.entries.push(Reverse(Entry { edge, id, version }));
        }
    }

    pub fn next_due(&self) -> Timestamp {
        self.entries.peek().map_or(Timestamp::MAX, |Reverse(next)| next.edge - self.grace)
    }

    /// Tells what is due.
    pub fn tell(&mut self, plan: &Plan, turn: &mut Turn) {
        while self.next_due() <= turn.now
            && let Some(Reverse(entry)) = self.entries.pop()
        {
            let is_set_twice = self.entries.peek() == Some(&Reverse(entry));
            let reservation = match entry.current(plan) {
                Some(reservation) if !is_set_twice => reservation,
                _ => continue,
            };
            for (at, what) in edges(reservation, Interval::starting(entry.edge, Duration::TICK)) {
                if self.given.binary_search(&(entry.id, at)).is_ok() {
                    continue;
                }
                let plan = reservation.terms.plan.clone();
                let event = Event::Reminder { what, plan, reservation: entry.id, at };
                turn.record(&UserName::SERVER, event);
            }
            self.add(reservation, (entry.edge + Duration::TICK).max(turn.now));
        }
        self.given = Vec::new();
        if self.entries.len() > self.sweep_at {
            self.entries.retain(|Reverse(entry)| entry.current(plan).is_some());
            self.sweep_at = 2 * self.entries.len() + FEW;
        }
    }
}
