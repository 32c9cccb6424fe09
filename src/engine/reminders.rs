//! Tells owners, one grace period ahead, that a reservation starts or ends.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use super::Turn;
use crate::{
    model::{
        Duration, Event, Interval, PlanName, Reminder, Reservation, ReservationId, Timestamp,
        UserName,
    },
    plan::{self, Plan},
};

/// An entry for an older version stays until it is due or they pile up, and is then dropped.
#[derive(Default)]
pub struct Reminders {
    due: BinaryHeap<Reverse<(Timestamp, ReservationId, u32)>>,
    sweep_at: usize,
}

fn current(
    plans: &BTreeMap<PlanName, Plan>,
    id: ReservationId,
    version: u32,
) -> Option<(&Reservation, Duration)> {
    let found = plan::find(plans, id).map(|(plan, found)| (&**found, plan.settings().grace));
    found.filter(|(reservation, _)| reservation.version == version)
}

/// The starts and ends of its occurrences that lie in the interval, each with its event.
fn edges(
    reservation: &Reservation,
    interval: Interval,
) -> impl Iterator<Item = (Timestamp, Reminder)> {
    let spans = reservation
        .occurrences(Interval::new(interval.start - Duration::TICK, interval.end))
        .map(|one| one.span());
    let edges =
        spans.flat_map(|span| [(span.start, Reminder::StartsSoon), (span.end, Reminder::EndsSoon)]);
    edges.filter(move |(edge, _)| interval.contains(*edge))
}

impl Reminders {
    /// Sets the reminder for its first start or end from `since` on.
    pub fn add(&mut self, reservation: &Reservation, grace: Duration, since: Timestamp) {
        let start = reservation.next_start(since);
        let end = edges(
            reservation,
            Interval::ALWAYS.since(since).until(start.unwrap_or(Timestamp::MAX)),
        )
        .map(|(edge, _)| edge)
        .min();
        let next = end.or(start).filter(|_| !reservation.status.is_cancelled());
        self.due
            .extend(next.map(|edge| Reverse((edge - grace, reservation.id, reservation.version))));
    }

    /// Takes in this turn's changes, and tells what is due. Returns when more will be.
    pub fn tell(&mut self, plans: &BTreeMap<PlanName, Plan>, turn: &mut Turn) -> Timestamp {
        for change in turn.recorded() {
            match &change.event {
                Event::Reservation { after: changed, .. } => {
                    plans.get(&changed.terms.plan).into_iter().for_each(|plan| {
                        self.add(changed, plan.settings().grace, turn.now + Duration::TICK)
                    });
                }
                // Its grace period may have changed.
                Event::Plan(version) if change.by != UserName::SERVER => {
                    self.renew(plans, &version.name, turn.now)
                }
                _ => {}
            }
        }
        while let Some(&Reverse((due, id, version))) =
            self.due.peek().filter(|next| next.0.0 <= turn.now)
        {
            self.due.pop();
            let Some((reservation, grace)) = current(plans, id, version) else { continue };
            for (at, what) in edges(reservation, Interval::starting(due + grace, Duration::TICK)) {
                let plan = reservation.terms.plan.clone();
                turn.record(&UserName::SERVER, Event::Reminder { what, plan, reservation: id, at });
            }
            self.add(reservation, grace, (due + grace + Duration::TICK).max(turn.now));
        }
        if self.due.len() > self.sweep_at {
            self.due.retain(|Reverse((_, id, version))| current(plans, *id, *version).is_some());
            self.sweep_at = 2 * self.due.len() + 1024;
        }
        self.due.peek().map_or(Timestamp::MAX, |next| next.0.0)
    }

    /// Sets a plan's reminders anew, taking those that were due by `told_until` as given.
    pub fn renew(
        &mut self,
        plans: &BTreeMap<PlanName, Plan>,
        name: &PlanName,
        told_until: Timestamp,
    ) {
        let Some(plan) = plans.get(name) else { return };
        self.due.retain(|Reverse((_, id, _))| plan.reservation(*id).is_none());
        let grace = plan.settings().grace;
        plan.reservations().for_each(|reservation| {
            self.add(reservation, grace, told_until + grace + Duration::TICK)
        });
    }
}
