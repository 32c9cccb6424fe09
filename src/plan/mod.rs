//! The calendar of one pool: what is free when, and what has been promised.
//!
//! Everything here is synchronous and is handed the time, so the server, the replay tool and the
//! tests drive the same planner. Every call returns all that it changed, and one that fails leaves
//! the plan as it was. A clone is a cheap snapshot, on which questions are answered and long
//! changes prepared while the original goes on booking.
//!
//! | To see how | Start at |
//! |---|---|
//! | A booking or a change is decided | `ask`, then `admit` |
//! | Room is found, or made | `search` and `agent`; `room` |
//! | It is counted | `counting`, in the `pool`, the `quota` and the `agenda` |
//! | Those who lack room get some | `repair`, `retry` and `waitlist` |
//! | Delivery reads it, changes nodes, and books jobs | `calendar`, `node_changes` and `jobs` |
//! | Work is done on a snapshot | `offers`, `rehearsal` and `reshaping` |

mod admit;
mod agenda;
mod agent;
mod availability;
mod budget;
mod calendar;
mod carry;
mod census;
mod changes;
mod cost;
mod counting;
mod decision;
mod demand;
mod direction;
mod explain;
mod grid;
mod jobs;
mod limits;
mod node_changes;
mod offers;
mod petition;
mod pool;
mod quota;
mod rehearsal;
mod repair;
mod reseat;
mod reshape;
mod reshaping;
mod resident;
mod retry;
mod room;
mod search;
mod seating;
mod series;
mod shared_map;
mod sites;
mod task;
#[cfg(test)]
mod tests;
mod timeline;
mod trial;
mod update;
mod vacancy;
mod waitlist;

use std::sync::Arc;

use self::{
    agenda::Agenda, decision::Decision, demand::Columns, grid::Grid, pool::Pool, quota::Quotas,
    retry::Retries, series::Rolling, shared_map::SharedMap, waitlist::Lien,
};
pub use self::{
    availability::{Availability, MOST_STEPS, past_availability},
    calendar::Calendar,
    decision::{Moment, Repair},
    jobs::{Answers, Bid, Bids, Choices, Declined, Start},
    offers::{Offer, Offers},
    petition::{Outcome, Petition},
    rehearsal::Rehearsal,
    reseat::Running,
    reshaping::Reshaping,
    resident::{MOST_RESIDENTS, Resident, ResidentName},
};
use crate::model::{
    Duration, Groups, PlanSettings, PlanVersion, Reservation, ReservationId, Resources, Timestamp,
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
    liens: SharedMap<ReservationId, Lien>,
    retries: Retries,
    /// Where the target runs reservations' work. `None` if that is not known.
    running: Option<Arc<Running>>,
    /// Since the last sweep.
    retired: usize,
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
            agenda: Agenda::new(settings),
            grid: Grid::of(settings),
            rolling: Rolling::default(),
            review_due: Timestamp::MIN,
            liens: SharedMap::default(),
            retries: Retries::default(),
            running: None,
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

    /// By id.
    pub fn reservations(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.agenda.all()
    }

    /// The reservations that are active, start within the grace period or are booked for jobs, if a
    /// target follows this plan.
    pub fn near(&self) -> impl Iterator<Item = &Arc<Reservation>> {
        self.agenda.near()
    }

    pub fn is_near(&self, id: ReservationId) -> bool {
        self.agenda.is_near(id)
    }

    /// It differs whenever what the near reservations are owed may have changed, as under new
    /// settings.
    pub fn near_revision(&self) -> u64 {
        self.agenda.near_revision()
    }

    /// The capacity at an instant, and when it next changes.
    pub fn capacity_at(&self, instant: Timestamp) -> (Resources, Timestamp) {
        let (amounts, until) = self.capacity.total.at(instant);
        (self.columns.resources(&amounts), until)
    }

    /// When [`Self::advance`] next has something to do.
    #[inline]
    pub fn next_due(&self) -> Timestamp {
        self.agenda.next_due().min(self.retries.due()).min(self.series_due())
    }

    /// Lets time pass: starts and ends reservations, tries again for those who lack room, and
    /// forgets what no rule looks back on.
    #[inline]
    pub fn advance(&mut self, now: Timestamp) -> Vec<Repair> {
        let mut repairs = self.count_series(now);
        if self.retries.due() <= now {
            repairs.extend(self.retry(now));
        }
        self.retire(now);
        repairs
    }

    /// When the series next need [`Self::count_series`].
    #[inline]
    fn series_due(&self) -> Timestamp {
        match self.rolling.next_key() {
            None => Timestamp::MAX,
            Some(key) => self.review_due.min(key - self.settings().horizon + Duration::TICK),
        }
    }

    /// Nothing may be placed before the series have been counted as far as it could reach.
    #[inline]
    fn count_series(&mut self, now: Timestamp) -> Vec<Repair> {
        if now < self.series_due() {
            return Vec::new();
        }
        let mut decision = Decision::new(self, Moment::at(now));
        if decision.review_due <= now {
            decision.review_series();
        }
        decision.roll();
        decision.repairs
    }

    #[inline]
    fn retire(&mut self, now: Timestamp) {
        while let Some(retired) = self.agenda.retire_next(now) {
            if retired.series.is_some() {
                self.rolling.remove(retired.id);
            }
            self.retired += 1;
        }
        if self.retired >= RETIRED_PER_SWEEP.max(self.settings().nodes.len()) {
            self.retired = 0;
            self.free.forget_before(now);
            self.quotas.forget_before(self.remembered(now).start);
        }
    }
}
