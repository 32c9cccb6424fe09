//! Bringing the tree in line with the settings, and ranking its queues.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Scheduler,
    state::{QueueId, Vector},
};
use crate::{
    delivery::{Amounts, Owed},
    model::{AtEnd, PlanName, Policy, QueuePath, QueueSettings, Queues},
};

type Plans = BTreeMap<PlanName, Arc<Owed>>;

impl Scheduler {
    /// Replaces the queues. `plans` are those that hang in the tree, each with its default leaf.
    pub(super) fn configure(&mut self, queues: &Queues, plans: &Plans) {
        self.replace_queues(queues, plans);
        // A node on which a total has a share counts for the plan with the rest of it.
        let mut totals_first: Vec<_> = plans.values().collect();
        totals_first.sort_by_key(|owed| owed.settings.as_stated().capacity.is_none());
        self.node_plans.clear();
        for owed in totals_first {
            for node in &owed.settings.nodes {
                self.node_plans.insert(node.name.clone(), owed.name.clone());
            }
        }
        self.plans =
            plans.iter().map(|(name, owed)| (name.clone(), owed.settings.clone())).collect();
        let limited = self.apps.values().filter(|app| app.record.request.time_limit.is_some());
        for id in limited.map(|app| app.record.id).collect::<Vec<_>>() {
            self.review_plan_of(id);
        }
        self.review_maintenance();
        self.tree.is_stale = true;
        self.refresh_shares();
        self.reorder_all();
    }

    fn replace_queues(&mut self, queues: &Queues, plans: &Plans) {
        let mut wanted: BTreeMap<_, _> = queues
            .iter()
            .map(|(path, settings)| (path.clone(), (settings.clone(), None)))
            .collect();
        wanted.entry(QueuePath::root()).or_default();
        for (name, owed) in plans {
            let (settings, plan) = wanted.entry(owed.queue.clone()).or_default();
            *plan = Some(name.clone());
            let leaf = QueueSettings { policy: settings.policy, ..QueueSettings::default() };
            wanted.insert(owed.queue.child("default"), (leaf, Some(name.clone())));
        }
        let unwanted = self.tree.ids.iter().filter(|(path, _)| !wanted.contains_key(path));
        let unwanted: Vec<_> = unwanted.map(|(_, id)| *id).collect();
        for (path, (settings, plan)) in wanted {
            let id = self.tree.ensure(path);
            let queue = &mut self.tree[id];
            queue.at_end = plan.as_ref().map_or(AtEnd::Move, |name| plans[name].settings.at_end);
            queue.settings = settings;
            queue.plan = plan;
            queue.is_retired = false;
        }
        for id in &unwanted {
            self.tree[*id].is_retired = true;
        }
        for id in unwanted.into_iter().rev() {
            self.tree.tidy(id);
        }
    }

    pub(super) fn refresh_shares(&mut self) {
        if std::mem::take(&mut self.tree.is_stale) {
            let mut owed = Vector::default();
            // A job's booking counts in its queue instead.
            for booking in self.bookings.values().filter(|booking| booking.leaf().is_some()) {
                owed += &booking.owed;
            }
            self.tree.resolve_all(&self.total.above(&owed), &self.total, &self.columns);
            self.touched.pass = true;
        }
    }

    /// How much of the cluster some usage is. It only orders turns, so a float will do.
    #[inline]
    pub(super) fn portion(&self, usage: &Vector, policy: Policy) -> f64 {
        let portions = usage
            .iter()
            .map(|(column, amount)| amount as f64 / self.total.get(column).max(1) as f64);
        if policy == Policy::Fair {
            portions.fold(0.0, |sum, portion| sum + portion)
        } else {
            portions.fold(0.0, f64::max)
        }
    }

    /// Queues below their guarantee come first, the furthest below leading. The rest go by weight.
    #[inline]
    pub(super) fn rank(&mut self, id: QueueId, policy: Policy) -> f64 {
        let queue = &self.tree[id];
        let rank = queue.rank.unwrap_or_else(|| {
            let guaranteed = queue.guarantee.iter().filter(|(_, amount)| *amount > 0);
            let filled = guaranteed
                .map(|&(column, amount)| queue.load.usage.get(column) as f64 / amount as f64)
                .reduce(f64::max);
            let by_weight =
                || self.portion(&queue.load.usage, policy) / f64::from(queue.settings.weight);
            filled.filter(|filled| *filled < 1.0).map_or_else(by_weight, |filled| filled - 1.0)
        });
        *self.tree[id].rank.insert(rank)
    }
}
