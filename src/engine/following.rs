//! The plans' side of delivery: it hands the scheduler what is owed, and learns of nodes and borrowers.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Planning, Turn};
use crate::{
    follower::Snapshot,
    model::{NodeSettings, PlanName, PlanSettings, Terms, Timestamp, has_labels},
    plan::Plan,
};

#[derive(Default)]
pub struct Following {
    pub snapshot: Snapshot,
    nodes: Arc<Vec<NodeSettings>>,
}

impl Following {
    /// Gives each plan that follows labels its nodes. A node goes to the plan that lists it, or
    /// else to the one that asks for the most of its labels.
    pub fn deal_nodes(&self, plans: &mut BTreeMap<PlanName, Arc<PlanSettings>>) {
        let (mut following, listing): (Vec<_>, Vec<_>) =
            plans.values_mut().partition(|plan| plan.follow.is_some());
        let listed: BTreeSet<_> =
            listing.iter().flat_map(|plan| &plan.nodes).map(|node| &node.name).collect();
        let mut left: Vec<_> =
            self.nodes.iter().filter(|node| !listed.contains(&node.name)).collect();
        following.sort_by_key(|plan| Reverse(plan.follow.as_ref().map(BTreeMap::len)));
        for plan in following {
            let claimed = left.extract_if(.., |node| {
                plan.follow.iter().all(|wanted| has_labels(&node.labels, wanted))
            });
            let nodes: Vec<_> = claimed.cloned().collect();
            if nodes != plan.nodes {
                let plan = Arc::make_mut(plan);
                plan.capacity_changes.retain(|change| {
                    change
                        .node
                        .as_ref()
                        .is_none_or(|name| nodes.iter().any(|node| node.name == *name))
                });
                plan.nodes = nodes;
            }
        }
    }

    pub fn respect_grace(&self, plan: &mut Plan, _: &Terms, _: Timestamp) {
        plan.hold_back(Timestamp::MIN);
    }
}

impl Planning {
    /// Returns when the next pass is due.
    pub(super) fn follow(&mut self, turn: &mut Turn) -> Timestamp {
        self.following.snapshot.follow(&mut self.plans, turn.now)
    }
}
