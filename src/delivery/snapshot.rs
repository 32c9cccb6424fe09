//! What the plans owe a target.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    model::{
        Groups, PlanName, PlanSettings, PlanVersion, QueuePath, Queues, Reservation, Resources,
        TargetKind, Timestamp,
    },
    plan::Plan,
};

/// All that one target owes now or soon. It is replaced whole, so nobody sees half of a change.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub target: TargetKind,
    pub version: u64,
    /// Replaced whenever a queue, a group or a plan's settings change.
    pub settings: Arc<QueuesAndGroups>,
    pub plans: BTreeMap<PlanName, Arc<Owed>>,
}

#[derive(Debug, Default)]
pub struct QueuesAndGroups {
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
    pub capacity_until: Timestamp,
    /// The reservations that are active, start within the target's lookahead or are booked for
    /// jobs, oldest first.
    pub near: Vec<Arc<Reservation>>,
    near_revision: u64,
}

impl Snapshot {
    pub fn configure(&mut self, settings: QueuesAndGroups) {
        self.settings = settings.into();
        self.version += 1;
    }

    /// Takes what a plan owes now, to whichever target. `None` if the plan is gone.
    pub fn post(&mut self, plan: &PlanName, owed: Option<Arc<Owed>>) {
        let has_changed = match owed {
            Some(owed) if owed.settings.target.kind() == self.target => {
                self.plans.insert(plan.clone(), owed);
                true
            }
            _ => self.plans.remove(plan).is_some(),
        };
        self.version += u64::from(has_changed);
    }
}

impl Owed {
    /// The plan must have been advanced to `now`.
    pub fn by(plan: &Plan, now: Timestamp) -> Self {
        let (capacity, capacity_until) = plan.capacity_at(now);
        let PlanVersion { name, settings, .. } = plan.version().clone();
        Self {
            queue: settings.queue(&name).unwrap_or_else(QueuePath::root),
            name,
            settings,
            capacity,
            capacity_until,
            near: plan.near().cloned().collect(),
            near_revision: plan.near_revision(),
        }
    }

    /// Whether the plan that it was taken from still owes just this.
    pub fn is_current(&self, plan: &Plan, now: Timestamp) -> bool {
        Arc::ptr_eq(&self.settings, &plan.version().settings)
            && self.near_revision == plan.near_revision()
            && now < self.capacity_until
    }

    pub fn has_risk(&self) -> bool {
        self.near.iter().any(|near| near.status.is_at_risk())
    }
}
