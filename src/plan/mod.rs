//! The calendar of one pool: what is free when, and what has been promised.
//!
//! Everything here is synchronous and is handed the time, so the server, the replay tool and the
//! tests drive the same planner. A call that fails leaves the plan as it was.

mod admit;
mod agenda;
mod agent;
mod availability;
mod budget;
mod demand;
mod direction;
mod explain;
mod limits;
mod offers;
mod pool;
mod quota;
mod reshape;
#[cfg(test)]
mod tests;
mod timeline;
mod update;

use std::sync::Arc;

use self::{
    agenda::Agenda,
    agent::{Agent, Hold, Holds},
    budget::Budget,
    demand::Columns,
    pool::Pool,
    quota::Quotas,
};
pub use self::{
    availability::{Availability, MOST_STEPS, past_availability},
    offers::Offer,
    reshape::Repair,
};
use crate::model::{
    Allocation, Duration, Groups, Interval, Placement, PlanSettings, PlanVersion, Reservation,
    ReservationId, Resources, Timestamp, UserName,
};

/// How many reservations leave before the timelines drop their past, which touches every node.
const RETIRED_PER_SWEEP: usize = 64;

#[derive(Debug)]
pub struct Plan {
    version: PlanVersion,
    columns: Columns,
    /// As if nothing were booked.
    capacity: Pool,
    free: Pool,
    quotas: Quotas,
    agenda: Agenda,
    retired: usize,
    floor: Timestamp,
}

impl Plan {
    /// A plan with nothing booked. The settings must have passed their check.
    pub fn new(version: PlanVersion, groups: &Groups) -> Self {
        let settings = &version.settings;
        let columns = Columns::of(&settings.nominal());
        let capacity = Pool::new(settings, &columns);
        Self {
            free: capacity.clone(),
            capacity,
            quotas: Quotas::new(settings, &columns, groups),
            agenda: Agenda::new(
                settings.retention(),
                settings.queue(&version.name).map(|_| settings.grace),
            ),
            floor: Timestamp::MIN,
            retired: 0,
            columns,
            version,
        }
    }

    pub fn version(&self) -> &PlanVersion {
        &self.version
    }

    pub fn settings(&self) -> &PlanSettings {
        &self.version.settings
    }

    /// Ended reservations stay only as long as [`PlanSettings::retention`] says.
    pub fn reservation(&self, id: ReservationId) -> Option<&Arc<Reservation>> {
        self.agenda.get(id)
    }

    /// In no particular order.
    pub fn reservations(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.agenda.all()
    }

    /// The reservations that are active or start within the grace period, if a target follows
    /// this plan.
    pub fn near(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.agenda.near()
    }

    /// Until the next call, nothing new is placed before this instant: borrowers have the room.
    pub fn hold_back(&mut self, floor: Timestamp) {
        self.floor = floor;
    }

    /// The capacity at an instant, and when it next changes.
    pub fn capacity_at(&self, instant: Timestamp) -> (Resources, Timestamp) {
        let (amounts, until) = self.capacity.total.at(instant);
        (self.columns.resources(&amounts), until)
    }

    /// When [`Self::advance`] next has something to do.
    pub fn next_due(&self) -> Timestamp {
        self.agenda.next_due()
    }

    /// Whether what the near reservations are owed may have changed since the last call.
    pub fn take_stirred(&mut self) -> bool {
        self.agenda.take_stirred()
    }

    /// Lets time pass: starts and ends reservations, and forgets what no rule looks back on.
    #[inline]
    pub fn advance(&mut self, now: Timestamp) {
        self.retired += self.agenda.advance(now);
        if self.retired >= RETIRED_PER_SWEEP.max(self.settings().nodes.len()) {
            self.retired = 0;
            self.free.forget_before(now);
            self.quotas.forget_before(now - self.settings().lookback());
        }
    }

    /// Takes in a stored reservation as it is, whether or not it fits.
    pub fn load(&mut self, reservation: Arc<Reservation>, now: Timestamp) {
        self.count(&reservation, Interval::ALWAYS, now, 1);
        self.agenda.insert(reservation, now);
    }

    /// Counts the part of an allocation that lies in `part`, or with a `sign` of -1 takes it out.
    /// A reservation at risk holds no room, but is still charged to its owner.
    fn count(&mut self, reservation: &Reservation, part: Interval, now: Timestamp, sign: i64) {
        self.charge(reservation, part, sign);
        for placement in reservation.allocation.iter().filter(|_| !reservation.at_risk) {
            let size = self.columns.known(placement.size(&reservation.terms));
            let count = -sign * i64::from(placement.containers);
            let interval = placement.interval().within(part).since(now);
            self.free.add(interval, &size, count, self.position(placement));
        }
    }

    fn charge(&mut self, reservation: &Reservation, part: Interval, sign: i64) {
        let accounts = self.quotas.accounts(&reservation.terms.owner);
        for placement in reservation.allocation.iter().filter(|_| !accounts.is_empty()) {
            let size = self.columns.known(placement.size(&reservation.terms));
            let count = sign * i64::from(placement.containers);
            self.quotas.charge(&accounts, placement.interval().within(part), &size, count);
        }
    }

    fn position(&self, placement: &Placement) -> Option<usize> {
        self.free.position(placement.node.as_ref()?)
    }

    #[inline]
    fn agent(&mut self, owner: &UserName, obeys_policy: bool, now: Timestamp) -> Agent<'_> {
        Agent {
            granularity: self.granularity(),
            accounts: self.quotas.accounts(owner),
            pool: &mut self.free,
            quotas: &mut self.quotas,
            obeys_policy,
            now,
            budget: Budget::default(),
            holds: Holds::new(),
            stuck: None,
        }
    }

    fn granularity(&self) -> Duration {
        self.settings().granularity.unwrap_or(Duration::TICK)
    }

    #[inline]
    fn placement(&self, hold: &Hold) -> Placement {
        Placement {
            stage: hold.stage,
            start: hold.interval.start,
            end: hold.interval.end,
            containers: hold.containers,
            node: hold.node.map(|node| self.settings().nodes[node].name.clone()),
            resources: None,
        }
    }
}

/// Puts placements in order of start, and makes one of those that differ only in count.
#[inline]
fn tidy(mut allocation: Allocation) -> Allocation {
    if allocation.len() > 1 {
        allocation.sort_by(|a, b| {
            (a.start, a.stage, a.end, &a.node).cmp(&(b.start, b.stage, b.end, &b.node))
        });
        allocation.dedup_by(|next, kept| {
            let alike = *kept == Placement { containers: kept.containers, ..next.clone() };
            kept.containers += if alike { next.containers } else { 0 };
            alike
        });
    }
    allocation
}
