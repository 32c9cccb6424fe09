//! What lasts for one decision only: its time, the work spent on it, and whom it has touched.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::Arc,
};

use super::{
    Plan,
    resident::{Resident, ResidentName},
};
use crate::model::{
    Allocation, Occurrence, Reservation, ReservationEvent, ReservationId, Status, Timestamp,
};

/// The work that a quick decision may take, in looks at a timeline: some milliseconds.
const QUICK_WORK: usize = 12_000;

/// When a decision is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub now: Timestamp,
    /// Nothing new is placed before this instant, because borrowers have the room until then.
    pub not_before: Timestamp,
}

impl Moment {
    /// With no borrowers in the way.
    pub fn at(now: Timestamp) -> Self {
        Self { now, not_before: Timestamp::MIN }
    }
}

/// What became of a reservation without its owner's doing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repair {
    pub event: ReservationEvent,
    /// The version that it replaces.
    pub before: Arc<Reservation>,
    pub reservation: Arc<Reservation>,
    /// It lost its time, not just its nodes.
    pub is_hit: bool,
}

/// Why a resident changes without its owner's doing.
#[derive(Debug, Clone)]
pub(super) struct Amendment {
    pub event: ReservationEvent,
    pub reason: String,
    pub is_hit: bool,
}

impl Amendment {
    /// Of several to one reservation, its owner is told the gravest.
    fn gravity(&self) -> (bool, bool) {
        (self.event == ReservationEvent::AtRisk, self.is_hit)
    }
}

/// For each reservation whose next version is in the making: its last one, and the reason.
pub(super) type Amended = BTreeMap<ReservationId, (Arc<Reservation>, Amendment)>;

pub(super) struct Decision<'a> {
    pub plan: &'a mut Plan,
    pub now: Timestamp,
    pub not_before: Timestamp,
    /// All looks at timelines so far, by which steps that make many searches bound themselves.
    pub work: usize,
    /// Only in a quick decision. Once none is left, every search fails.
    pub work_left: Option<usize>,
    /// Nobody reads the refusal of what is only tried out.
    pub explains: bool,
    /// Who has lost their room, and awaits repair.
    pub unseated: BTreeSet<ResidentName>,
    pub amended: Amended,
    /// In the order of their versions.
    pub repairs: Vec<Repair>,
}

impl Deref for Decision<'_> {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        self.plan
    }
}

impl<'a> Decision<'a> {
    #[inline]
    pub fn new(plan: &'a mut Plan, Moment { now, not_before }: Moment) -> Self {
        Self {
            plan,
            now,
            not_before,
            work: 0,
            work_left: None,
            explains: true,
            unseated: BTreeSet::new(),
            amended: Amended::new(),
            repairs: Vec::new(),
        }
    }

    /// One that gives up rather than search long, move others or explain a refusal.
    #[inline]
    pub fn quick(plan: &'a mut Plan, moment: Moment) -> Self {
        Self { work_left: Some(QUICK_WORK), ..Self::new(plan, moment) }
    }

    /// To be asked before a step that may take long. A quick decision gives up there.
    pub fn gives_up(&mut self) -> bool {
        if let Some(left) = &mut self.work_left {
            *left = 0;
        }
        self.has_given_up()
    }

    #[inline]
    pub fn has_given_up(&self) -> bool {
        self.work_left == Some(0)
    }

    /// Notes a resident's new allocation, or with `None` that it is at risk. All that is done to
    /// one reservation before [`Self::seal`] makes one version.
    pub fn amend(&mut self, resident: &Resident, allocation: Option<Allocation>, why: Amendment) {
        let id = resident.id;
        let current = self.plan.agenda.listed(id);
        let (_, gravest) = self.amended.entry(id).or_insert_with(|| (current.clone(), why.clone()));
        if why.gravity() > gravest.gravity() {
            *gravest = why;
        }

        let at_risk = allocation.is_none();
        let allocation = allocation.unwrap_or_else(|| resident.allocation.clone());
        match resident.occurrence {
            Some(key) => {
                let series = self.plan.agenda.get_mut(id).expect("a resident is on the agenda");
                Arc::make_mut(series).set_occurrence(Occurrence { key, allocation, at_risk });
            }
            None => {
                let draft = Reservation { status: Status::placed(at_risk), ..(**current).clone() };
                self.plan.keep(draft.with_allocation(allocation).into(), self.now);
            }
        }
    }

    /// Gives each reservation that has been amended its next version.
    pub fn seal(&mut self) {
        while let Some((id, (before, why))) = self.amended.pop_first() {
            let mut next = self.agenda.listed(id).next_version(self.now);
            next.reason = Some(why.reason.into());
            self.rewrite_pattern(&mut next, self.now);
            next.sum_up(self.now);
            self.keep_repaired(why.event, before, next, why.is_hit);
        }
    }

    pub fn keep_repaired(
        &mut self,
        event: ReservationEvent,
        before: Arc<Reservation>,
        next: Reservation,
        is_hit: bool,
    ) {
        let reservation = self.plan.keep(next.into(), self.now);
        self.repairs.push(Repair { event, before, reservation, is_hit });
    }
}
