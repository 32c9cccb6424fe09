//! Turns what a target sees, one pass after another, into rows and warnings.
//!
//! This is for a target that sees its whole cluster in each pass. The built-in scheduler has rows
//! of its own for its containers, and keeps each [`Usage`] beside its reservation.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::usage::{Reading, Record, Usage};
use crate::model::{
    Event, NodeName, PlanName, Reminder, ReservationId, Resources, Timestamp,
    cluster::{Delivery, Ending, Rows, Run},
};

#[derive(Debug, Default)]
pub struct History {
    /// Those with no end yet, by occupant.
    runs: HashMap<String, Run>,
    slots: BTreeMap<ReservationId, Usage<Resources>>,
}

/// What the plans are to record and to act on.
#[derive(Debug, Default)]
pub struct Entries {
    pub rows: Rows,
    pub warnings: Vec<Event>,
    /// What the idle rule releases.
    pub idle: Vec<ReservationId>,
}

/// An occupant of a plan's node, as a pass sees it.
#[derive(Debug)]
pub struct Sighting<'a> {
    /// Never used again for another.
    pub id: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub plan: &'a PlanName,
    pub node: &'a NodeName,
    pub reservation: Option<ReservationId>,
    pub size: &'a Resources,
    /// Whether this pass tells it to leave.
    pub is_preempted: bool,
}

impl Entries {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.warnings.is_empty() && self.idle.is_empty()
    }

    fn add(
        &mut self,
        reservation: ReservationId,
        record: Option<Record<Resources>>,
        at: Timestamp,
    ) {
        if let Some(Record { asked, delivered }) = record {
            self.rows.deliveries.push(Delivery { reservation, at, asked, delivered });
        }
    }
}

impl Sighting<'_> {
    fn continues(&self, run: &Run) -> bool {
        run.plan == *self.plan && run.resources == *self.size
    }

    fn start(&self, now: Timestamp) -> Run {
        Run {
            occupant: self.id.into(),
            namespace: self.namespace.into(),
            name: self.name.into(),
            plan: self.plan.clone(),
            node: self.node.clone(),
            reservation: self.reservation,
            resources: self.size.clone(),
            started_at: now,
            ended_at: None,
            ending: None,
        }
    }
}

impl History {
    /// Carries on from the runs that have no end on record.
    pub fn new(open: Vec<Run>) -> Self {
        let runs = open.into_iter().map(|run| (run.occupant.clone(), run)).collect();
        Self { runs, slots: BTreeMap::new() }
    }

    /// Takes all who are on the plans' nodes. Whoever is not among them has ended.
    pub fn note_occupants<'a>(
        &mut self,
        sightings: impl IntoIterator<Item = &'a Sighting<'a>>,
        entries: &mut Entries,
        now: Timestamp,
    ) {
        let mut unseen = std::mem::take(&mut self.runs);
        self.runs.reserve(unseen.len());
        for seen in sightings {
            let is_known = unseen.get(seen.id).is_some_and(|run| seen.continues(run));
            let known = if is_known { unseen.remove_entry(seen.id) } else { None };
            let (id, mut run) = known.unwrap_or_else(|| (seen.id.into(), seen.start(now)));
            let is_newly_preempted = seen.is_preempted && run.ending.is_none();
            if is_newly_preempted {
                run.ending = Some(Ending::Preempted);
            }
            if !is_known || is_newly_preempted {
                entries.rows.runs.push(run.clone());
            }
            self.runs.insert(id, run);
        }
        for mut run in unseen.into_values() {
            run.ended_at = Some(now.max(run.started_at));
            run.ending.get_or_insert(Ending::Exited);
            entries.rows.runs.push(run);
        }
    }

    /// Takes a reading of each reservation that is near. Any other is owed nothing. Returns when
    /// the idle rule is next due.
    pub fn note_slots<'a>(
        &mut self,
        readings: impl IntoIterator<Item = (ReservationId, &'a PlanName, &'a Reading<Resources>)>,
        entries: &mut Entries,
        now: Timestamp,
    ) -> Timestamp {
        let mut unread = std::mem::take(&mut self.slots);
        let mut due = Timestamp::MAX;
        for (reservation, plan, reading) in readings {
            let mut usage = unread.remove(&reservation).unwrap_or_default();
            let findings = usage.note(reading, now);
            entries.add(reservation, findings.record, now);
            if let Some(at) = findings.warning {
                let plan = plan.clone();
                entries.warnings.push(Event::Reminder {
                    what: Reminder::Idle,
                    plan,
                    reservation,
                    at,
                });
            }
            if usage.is_to_be_released(now) {
                entries.idle.push(reservation);
            }
            due = due.min(findings.due.unwrap_or(Timestamp::MAX));
            self.slots.insert(reservation, usage);
        }
        for (reservation, mut usage) in unread {
            entries.add(reservation, usage.note(&Reading::default(), now).record, now);
        }
        due
    }

    /// Ends all that is open, for a target that is no longer followed.
    pub fn close_all(&mut self, entries: &mut Entries, now: Timestamp) {
        self.note_occupants([], entries, now);
        self.note_slots([], entries, now);
    }
}
