//! The calendar of one pool: what is free when, and what has been promised.
//!
//! Everything here is synchronous and is handed the time, so the server, the replay tool and the
//! tests drive the same planner. A call that fails leaves the plan as it was.

mod admit;
mod agenda;
mod agent;
mod availability;
mod budget;
mod calendar;
mod carry;
mod changes;
mod cost;
mod demand;
mod direction;
mod explain;
mod grid;
mod limits;
mod offers;
mod pool;
mod quota;
mod repair;
mod reseat;
mod reshape;
mod room;
mod search;
mod seating;
mod series;
mod sites;
mod task;
mod tenant;
#[cfg(test)]
mod tests;
mod timeline;
mod trial;
mod update;
mod vacancy;
mod waitlist;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use self::{
    agenda::Agenda,
    agent::Hold,
    demand::Columns,
    grid::Grid,
    pool::Pool,
    quota::Quotas,
    series::Rolling,
    tenant::{Amendment, TenantName},
    waitlist::Claim,
};
pub use self::{
    availability::{Availability, MOST_STEPS, past_availability},
    calendar::{Viewer, calendar},
    offers::{Offer, Offers},
    reseat::Running,
    tenant::Repair,
};
use crate::model::{
    Allocation, Duration, Groups, Interval, Placement, PlanName, PlanSettings, PlanVersion,
    Reservation, ReservationId, Resources, Status, Terms, Timestamp, scatter,
};

/// How many reservations leave before the timelines drop their past, which touches every node.
const RETIRED_PER_SWEEP: usize = 64;

#[derive(Debug, Clone)]
pub struct Plan {
    version: PlanVersion,
    columns: Columns,
    grid: Grid,
    /// As if nothing were booked.
    capacity: Pool,
    free: Pool,
    quotas: Quotas,
    agenda: Agenda,
    rolling: Rolling,
    /// When the series are next compared with their zones and the limits.
    review_due: Timestamp,
    /// What each waiting reservation keeps from those behind it.
    claims: BTreeMap<ReservationId, Claim>,
    /// When those who wait or are at risk are next tried, and where room has appeared since last.
    retry_due: Timestamp,
    freed: Option<Interval>,
    /// Where the target runs reservations' work. `None` if that is not known.
    running: Option<Arc<Running>>,
    retired: usize,
    floor: Timestamp,
    /// All looks at timelines so far, by which calls that make many searches bound their work.
    work: usize,
    /// Within one call: who has lost their room and awaits repair, and what has been done to whom.
    unseated: BTreeSet<TenantName>,
    amended: BTreeMap<ReservationId, (Arc<Reservation>, Amendment)>,
    repairs: Vec<Repair>,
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
            agenda: Agenda::new(&version),
            grid: Grid::of(settings),
            rolling: Rolling::default(),
            review_due: Timestamp::MIN,
            claims: BTreeMap::new(),
            retry_due: Timestamp::MAX,
            freed: None,
            running: None,
            work: 0,
            unseated: BTreeSet::new(),
            amended: BTreeMap::new(),
            repairs: Vec::new(),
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
        let next = Some(self.rolling.next_key()).filter(|key| *key < Timestamp::MAX);
        let roll =
            next.map_or(Timestamp::MAX, |key| key - self.settings().horizon + Duration::TICK);
        self.agenda.next_due().min(self.retry_due).min(roll)
    }

    /// Whether what the near reservations are owed may have changed since the last call.
    pub fn take_stirred(&mut self) -> bool {
        self.agenda.take_stirred()
    }

    /// Lets time pass: starts and ends reservations, and forgets what no rule looks back on. It
    /// may change reservations: see [`Self::take_repairs`].
    #[inline]
    pub fn advance(&mut self, now: Timestamp) {
        self.catch_up(now);
        if self.retry_due <= now {
            self.retry(now);
        }
        self.retired += self.agenda.advance(now, |series| self.rolling.remove(series));
        if self.retired >= RETIRED_PER_SWEEP.max(self.settings().nodes.len()) {
            self.retired = 0;
            self.free.forget_before(now);
            self.quotas.forget_before(now - self.settings().lookback());
        }
    }

    /// Nothing may be placed before the series have been counted as far as it could reach.
    #[inline]
    fn catch_up(&mut self, now: Timestamp) {
        if self.review_due <= now {
            self.review_series(now);
        }
        if self.rolling.next_key() < now + self.settings().horizon {
            self.roll(now);
        }
    }

    /// Takes in a stored reservation as it is, whether or not it fits. Series and the waitlist
    /// are taken up by the next [`Self::advance`].
    pub fn load(&mut self, reservation: Arc<Reservation>, now: Timestamp) {
        let Reservation { id, terms, allocation, .. } = &*reservation;
        if reservation.series.is_none() {
            self.charge(terms, allocation, Timestamp::MIN, 1);
            self.occupy(terms, allocation, now, i64::from(!reservation.status.is_at_risk()));
        }
        if matches!(reservation.status, Status::Waiting | Status::AtRisk) {
            self.freed = Some(Interval::ALWAYS);
            self.retry_due = now;
        }
        self.agenda.insert(reservation.clone(), now);
        if reservation.series.is_some() && self.agenda.get(*id).is_some() {
            self.rolling.set(*id, Timestamp::MIN);
            self.review_due = Timestamp::MIN;
        }
    }

    /// Counts what is still to come of an allocation, or with a `sign` of -1 takes it out. What is
    /// at risk holds no room, but is still charged to its owner.
    fn count(
        &mut self,
        terms: &Terms,
        allocation: &Allocation,
        at_risk: bool,
        now: Timestamp,
        sign: i64,
    ) {
        if sign < 0 {
            self.note_freed(allocation);
        }
        self.charge(terms, allocation, now, sign);
        self.occupy(terms, allocation, now, if at_risk { 0 } else { sign });
    }

    fn occupy(&mut self, terms: &Terms, allocation: &Allocation, since: Timestamp, sign: i64) {
        for placement in allocation.iter().filter(|_| sign != 0) {
            let size = self.columns.known(placement.size(terms));
            let count = -sign * i64::from(placement.containers);
            self.free.add(
                placement.interval().since(since),
                &size,
                count,
                self.position(placement),
            );
        }
    }

    fn charge(&mut self, terms: &Terms, allocation: &Allocation, since: Timestamp, sign: i64) {
        let accounts = self.quotas.accounts(&terms.owner);
        for placement in allocation.iter().filter(|_| !accounts.is_empty()) {
            let size = self.columns.known(placement.size(terms));
            let count = sign * i64::from(placement.containers);
            self.quotas.charge(&accounts, placement.interval().since(since), &size, count);
        }
    }

    fn keep(&mut self, reservation: Reservation, now: Timestamp) -> Arc<Reservation> {
        let reservation = Arc::new(reservation);
        self.agenda.insert(reservation.clone(), now);
        if self.agenda.get(reservation.id).is_none() {
            self.rolling.remove(reservation.id);
        }
        reservation
    }

    fn keep_and_seal(&mut self, reservation: Reservation, now: Timestamp) -> Arc<Reservation> {
        let reservation = self.keep(reservation, now);
        self.seal(now);
        reservation
    }

    fn position(&self, placement: &Placement) -> Option<usize> {
        self.free.position(placement.node.as_ref()?)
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

/// A reservation, and that one of the plans which has it.
pub fn find(
    plans: &BTreeMap<PlanName, Plan>,
    id: ReservationId,
) -> Option<(&Plan, &Arc<Reservation>)> {
    plans.values().find_map(|plan| Some((plan, plan.reservation(id)?)))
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
