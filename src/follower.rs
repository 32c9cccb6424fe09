//! Turns plans into entitlements. It keeps no record of what it did, so a restart is an ordinary
//! pass, and it asks to be woken at the next change point.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    model::{PlanName, QueuePath, Reservation, Resources, Timestamp},
    plan::Plan,
};

/// All that is owed at one instant. It is replaced whole, so nobody sees half of a change.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub version: u64,
    pub plans: BTreeMap<PlanName, Arc<Owed>>,
}

/// What one plan with the `builtin` target owes.
#[derive(Debug)]
pub struct Owed {
    pub queue: QueuePath,
    pub capacity: Resources,
    /// The active reservations, oldest first, each with its entitlement.
    pub entitlements: Vec<(Arc<Reservation>, Resources)>,
    capacity_until: Timestamp,
}

impl Snapshot {
    /// Lets time pass in the plans, and takes in what that or anything else has changed.
    /// Returns when the next pass is due.
    pub fn follow(&mut self, plans: &mut BTreeMap<PlanName, Plan>, now: Timestamp) -> Timestamp {
        let before = self.plans.len();
        self.plans.retain(|name, _| {
            plans.get(name).is_some_and(|plan| plan.settings().queue(name).is_some())
        });
        let mut changed = self.plans.len() != before;
        let mut due = Timestamp::MAX;
        for (name, plan) in plans {
            plan.advance(now);
            let resized = self.plans.get(name).is_some_and(|owed| owed.capacity_until <= now);
            if plan.take_stirred() || resized {
                self.plans.extend(Owed::by(plan, now).map(|owed| (name.clone(), Arc::new(owed))));
                changed = true;
            }
            due = due.min(plan.next_due());
        }
        self.version += u64::from(changed);
        self.plans.values().map(|owed| owed.capacity_until).fold(due, Timestamp::min)
    }
}

impl Owed {
    fn by(plan: &Plan, now: Timestamp) -> Option<Self> {
        let (capacity, capacity_until) = plan.capacity_at(now);
        let entitlements = plan
            .near()
            .filter(|near| near.span.contains(now))
            .map(|active| (active.clone(), active.entitlement(now)));
        Some(Self {
            queue: plan.settings().queue(&plan.version().name)?,
            entitlements: entitlements.collect(),
            capacity,
            capacity_until,
        })
    }

    /// What no reservation is owed, which goes to the default leaf.
    pub fn rest(&self) -> Resources {
        let mut rest = self.capacity.clone();
        self.entitlements.iter().for_each(|(_, owed)| rest.add_times(owed, -1));
        rest
    }
}
