//! Turns one comparison after another into history, and notices slots that lie idle.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Comparison, Use};
use crate::model::{
    Duration, Event, Reminder, ReservationId, Resources, Timestamp,
    cluster::{Delivery, Ending, Rows, Run},
};

#[derive(Debug, Default)]
pub struct Ledger {
    /// By occupant.
    runs: HashMap<String, Run>,
    slots: BTreeMap<ReservationId, Slot>,
}

#[derive(Debug, Default)]
struct Slot {
    /// What was last put on record as asked for and delivered.
    recorded: Option<(Resources, Resources)>,
    idle_since: Option<Timestamp>,
    is_warned: bool,
}

/// What the plans are to record and to act on.
#[derive(Debug, Default)]
pub struct Entries {
    pub rows: Rows,
    pub warnings: Vec<Event>,
    /// What the idle rule releases.
    pub idle: Vec<ReservationId>,
}

impl Entries {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.warnings.is_empty() && self.idle.is_empty()
    }
}

impl Ledger {
    /// Carries on from the runs that have no end on record.
    pub fn new(open: Vec<Run>) -> Self {
        let runs = open.into_iter().map(|run| (run.occupant.clone(), run)).collect();
        Self { runs, slots: BTreeMap::new() }
    }

    /// Adds what has changed to `entries`, and returns when the idle rule is next due. Of a dry
    /// run, which evicts and delivers nothing, it notes only who is present.
    pub fn note(
        &mut self,
        real: &Comparison,
        dry_run: &Comparison,
        entries: &mut Entries,
        now: Timestamp,
    ) -> Timestamp {
        let mut gone = std::mem::take(&mut self.runs);
        self.runs.reserve(gone.len());
        for (occupant, plan, reservation) in real.present.iter().chain(&dry_run.present) {
            let Some(node) = occupant.node() else { continue };
            let is_same = |run: &Run| run.plan == **plan && run.resources == occupant.size;
            let known = gone
                .get(&occupant.id)
                .is_some_and(is_same)
                .then(|| gone.remove_entry(&occupant.id));
            let (id, run) = known.flatten().unwrap_or_else(|| {
                let run = Run {
                    occupant: occupant.id.clone(),
                    namespace: occupant.namespace.clone(),
                    name: occupant.name.clone(),
                    plan: (*plan).clone(),
                    node: node.clone(),
                    reservation: *reservation,
                    resources: occupant.size.clone(),
                    started_at: now,
                    ended_at: None,
                    ending: None,
                };
                entries.rows.runs.push(run.clone());
                (occupant.id.clone(), run)
            });
            self.runs.insert(id, run);
        }
        for eviction in real.evictions.iter().filter(|one| one.occupant.leaves_at.is_none()) {
            if let Some(run) = self.runs.get_mut(&eviction.occupant.id)
                && run.ending.replace(Ending::Preempted).is_none()
            {
                entries.rows.runs.push(run.clone());
            }
        }
        entries.rows.runs.extend(gone.into_values().map(|run| Run {
            ended_at: Some(now.max(run.started_at)),
            ending: run.ending.or(Some(Ending::Exited)),
            ..run
        }));

        let is_open = |id: &ReservationId| real.uses.get(id).is_some_and(|one| one.is_open);
        for (id, mut closed) in self.slots.extract_if(.., |id, _| !is_open(id)) {
            closed.record(id, Default::default(), entries, now);
        }
        let open = real.uses.iter().filter(|(_, one)| one.is_open);
        let dues = open.map(|(id, one)| {
            let slot = self.slots.entry(*id).or_default();
            slot.record(*id, (one.asked.clone(), one.delivered.clone()), entries, now);
            slot.watch_idle(one, entries, now)
        });
        dues.min().unwrap_or(Timestamp::MAX)
    }
}

impl Slot {
    fn record(
        &mut self,
        id: ReservationId,
        present: (Resources, Resources),
        entries: &mut Entries,
        now: Timestamp,
    ) {
        if self.recorded.as_ref() != Some(&present) {
            let (asked, delivered) = self.recorded.insert(present).clone();
            entries.rows.deliveries.push(Delivery { reservation: id, at: now, asked, delivered });
        }
    }

    fn watch_idle(&mut self, slot: &Use, entries: &mut Entries, now: Timestamp) -> Timestamp {
        let is_idle = slot.asked.is_zero() && slot.shortfall.is_none();
        let Some(limit) = slot.plan.settings.idle.filter(|_| is_idle) else {
            (self.idle_since, self.is_warned) = (None, false);
            return Timestamp::MAX;
        };
        let since = *self.idle_since.get_or_insert(now);
        let (warning, release) = (since + Duration::from_millis(limit.millis() / 2), since + limit);
        if warning <= now && !std::mem::replace(&mut self.is_warned, true) {
            entries.warnings.push(Event::Reminder {
                what: Reminder::Idle,
                plan: slot.plan.name.clone(),
                reservation: slot.reservation.id,
                at: release,
            });
        }
        entries.idle.extend((release <= now).then_some(slot.reservation.id));
        [warning, release].into_iter().find(|at| *at > now).unwrap_or(Timestamp::MAX)
    }
}
