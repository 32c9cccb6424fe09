//! Turns plans into what a target owes, and compares that with what runs there. It keeps no record
//! of what it did, so a restart is an ordinary pass, and it asks to be woken at the next change point.
//!
//! The built-in scheduler takes a [`Snapshot`] as it is. Any other scheduler knows nothing of
//! reservations, so [`compare`] works out what has to change there, in terms that suit them all.

mod clearing;
mod compare;
mod dealing;
mod ledger;
mod occupant;
mod room;
#[cfg(test)]
mod tests;
mod totals;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use self::{
    compare::{Allowance, Comparison, Eviction, Use, compare},
    dealing::{Dealer, Nodes, Plans, next_deal},
    ledger::{Entries, Ledger},
    occupant::{Occupant, Place, Standing},
};
use crate::{
    model::{
        Duration, Groups, Placement, PlanName, PlanSettings, PlanVersion, QueuePath, Queues,
        Reservation, ReservationId, Resources, TargetKind, Timestamp,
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
}

impl Snapshot {
    pub fn configure(&mut self, settings: Settings) {
        (self.version, self.settings) = (self.version + 1, settings.into());
    }

    /// Lets time pass in the plans, and takes in what that or anything else has changed.
    /// Returns when the next pass is due.
    pub fn follow(&mut self, plans: &mut BTreeMap<PlanName, Plan>, now: Timestamp) -> Timestamp {
        let before = self.plans.len();
        let is_followed = |plan: &Plan| plan.settings().target.kind() == self.target;
        self.plans.retain(|name, _| plans.get(name).is_some_and(is_followed));
        let mut changed = self.plans.len() != before;
        let mut due = Timestamp::MAX;
        for (name, plan) in plans {
            plan.advance(now);
            let resized = self.plans.get(name).is_some_and(|owed| owed.capacity_until <= now);
            if is_followed(plan) && (plan.take_stirred() || resized) {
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
        }
    }
}

/// Until when a placement's room is kept free for an owner who has yet to ask for it. Room that it
/// got only once it was open was not cleared ahead, so the borrowers there keep their grace.
pub fn kept_until(reservation: &Reservation, placement: &Placement, linger: Duration) -> Timestamp {
    let was_open = reservation.version > 1 && placement.start <= reservation.updated_at;
    if was_open { Timestamp::MIN } else { placement.start + linger }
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
