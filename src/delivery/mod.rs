//! The one place that knows what plans owe, and how that is delivered.
//!
//! A target only observes and acts. It is handed a [`Snapshot`] of what is owed, describes each
//! node as a [`Balance`] with its [`Occupant`]s, and asks:
//!
//! | Question | Answer |
//! |---|---|
//! | Which plan has which nodes? | [`Dealer`] |
//! | What is owed on which node, and when? | [`Slot`], and [`Withdrawal`] for maintenance |
//! | What is kept free, lent or called back? | [`Claim`], [`Balance::lendable`] |
//! | Who must leave, and by when? | [`Balance::departures`], with a [`Choice`] of victims |
//! | What was delivered, and is a slot idle? | [`Usage`], [`History`] |
//!
//! The rules are for one node or one slot, so a target may ask about all or only about what has
//! changed. They keep no record of what was done, so a restart is an ordinary pass.

mod amounts;
mod balance;
mod claim;
mod dealing;
mod departures;
mod history;
mod maintenance;
mod slot;
#[cfg(test)]
mod tests;
mod totals;
mod usage;
mod victims;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use self::{
    amounts::Amounts,
    balance::Balance,
    claim::Claim,
    dealing::{Dealer, Nodes, Plans, next_deal},
    departures::Departure,
    history::{Entries, History, Sighting},
    maintenance::{Outage, Withdrawal},
    slot::{Berth, Slot},
    usage::{Findings, Reading, Record, Usage},
    victims::{Choice, Occupant, Standing},
};
use crate::{
    model::{
        Duration, Groups, PlanName, PlanSettings, PlanVersion, QueuePath, Queues, Reservation,
        ReservationId, Resources, TargetKind, Timestamp,
    },
    plan::Plan,
};

/// All that one target owes now or soon. It is replaced whole, so nobody sees half of a change.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub target: TargetKind,
    pub version: u64,
    /// Replaced whenever a queue, a group or a plan's settings change.
    pub settings: Arc<Settings>,
    pub plans: BTreeMap<PlanName, Arc<Owed>>,
}

#[derive(Debug, Default)]
pub struct Settings {
    pub queues: Queues,
    pub groups: Groups,
}

/// What one plan owes.
#[derive(Debug)]
pub struct Owed {
    pub name: PlanName,
    /// Where it hangs in the built-in scheduler's tree. Other targets have only a root.
    pub queue: QueuePath,
    pub settings: Arc<PlanSettings>,
    pub capacity: Resources,
    /// The reservations that are active or start within the grace period, oldest first.
    pub near: Vec<Arc<Reservation>>,
    capacity_until: Timestamp,
    near_revision: u64,
}

impl Snapshot {
    pub fn configure(&mut self, settings: Settings) {
        (self.version, self.settings) = (self.version + 1, settings.into());
    }

    /// Takes in what has changed in the plans, in which time must have passed until now.
    /// Returns when the next pass is due.
    pub fn follow(&mut self, plans: &BTreeMap<PlanName, Plan>, now: Timestamp) -> Timestamp {
        let before = self.plans.len();
        let is_followed = |plan: &Plan| plan.settings().target.kind() == self.target;
        self.plans.retain(|name, _| plans.get(name).is_some_and(is_followed));
        let mut changed = self.plans.len() != before;
        let mut due = Timestamp::MAX;
        for (name, plan) in plans {
            let is_current = self.plans.get(name).is_some_and(|owed| owed.is_current(plan, now));
            if is_followed(plan) && !is_current {
                self.plans.insert(name.clone(), Owed::by(plan, now).into());
                changed = true;
            }
            due = due.min(plan.next_due());
        }
        self.version += u64::from(changed);
        self.plans.values().map(|owed| owed.capacity_until).fold(due, Timestamp::min)
    }
}

impl Owed {
    fn by(plan: &Plan, now: Timestamp) -> Self {
        let (capacity, capacity_until) = plan.capacity_at(now);
        let PlanVersion { name, settings, .. } = plan.version().clone();
        let queue = settings.queue(&name).unwrap_or_else(QueuePath::root);
        Self {
            name,
            queue,
            settings,
            capacity,
            near: plan.near().cloned().collect(),
            capacity_until,
            near_revision: plan.near_revision(),
        }
    }

    fn is_current(&self, plan: &Plan, now: Timestamp) -> bool {
        now < self.capacity_until
            && self.near_revision == plan.near_revision()
            && Arc::ptr_eq(&self.settings, &plan.version().settings)
    }
}

/// The reservations that applications wait for. One may end without ever having been near: by a
/// cancellation, or while the server stood still.
#[derive(Debug, Default)]
pub struct Awaited {
    ids: BTreeSet<ReservationId>,
    checks: BTreeSet<(Timestamp, ReservationId)>,
}

impl Awaited {
    pub fn add(&mut self, id: ReservationId) {
        self.ids.insert(id);
        self.changed(id);
    }

    pub fn changed(&mut self, id: ReservationId) {
        self.checks.extend(self.ids.contains(&id).then_some((Timestamp::MIN, id)));
    }

    pub fn next_due(&self) -> Timestamp {
        self.checks.first().map_or(Timestamp::MAX, |(due, _)| *due)
    }

    /// Those that will never be owed anything again.
    pub fn take_over(
        &mut self,
        plans: &BTreeMap<PlanName, Plan>,
        now: Timestamp,
    ) -> Vec<ReservationId> {
        let mut over = Vec::new();
        while self.next_due() <= now
            && let Some((_, id)) = self.checks.pop_first()
        {
            let delivered =
                plans.iter().filter(|(name, plan)| plan.settings().queue(name).is_some());
            match delivered
                .filter_map(|(_, plan)| plan.reservation(id))
                .find(|found| found.is_live(now))
            {
                Some(live) => self.checks.extend([(live.span.end.max(now + Duration::TICK), id)]),
                None => over.extend(self.ids.take(&id)),
            }
        }
        over
    }
}
