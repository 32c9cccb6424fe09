//! Turns plans into what the built-in scheduler owes. It keeps no record of what it did, so a
//! restart is an ordinary pass, and it asks to be woken at the next change point.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    model::{
        Duration, Groups, PlanName, PlanSettings, QueuePath, Queues, Reservation, ReservationId,
        Resources, Timestamp,
    },
    plan::Plan,
};

/// All that is owed now or soon. It is replaced whole, so nobody sees half of a change.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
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

/// What one plan with the `builtin` target owes.
#[derive(Debug)]
pub struct Owed {
    pub queue: QueuePath,
    pub settings: Arc<PlanSettings>,
    pub capacity: Resources,
    /// The reservations that are active or start within the grace period, oldest first.
    pub near: Vec<Arc<Reservation>>,
    capacity_until: Timestamp,
}

impl Snapshot {
    pub fn configure(&mut self, settings: Settings) {
        (self.version, self.settings) = (self.version + 1, settings.into());
    }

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
        let (queue, settings) =
            (plan.settings().queue(&plan.version().name)?, plan.version().settings.clone());
        Some(Self {
            queue,
            settings,
            capacity,
            near: plan.near().cloned().collect(),
            capacity_until,
        })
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
