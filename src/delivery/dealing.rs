//! Shares a target's nodes out among its plans, so that none promises what is not there, or what
//! another has.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashMap;

use super::totals;
use crate::{
    model::{
        LabelName, NodeName, NodeSettings, PlanName, PlanSettings, PlanVersion, Resources,
        TargetKind, Timestamp, has_labels,
    },
    plan::{Plan, Running},
};

/// What a target has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Nodes {
    /// In order of name. One that is out of service has zero of everything.
    pub all: Vec<NodeSettings>,
    /// What puts a node out of service for each plan that does not tolerate it.
    pub taints: HashMap<NodeName, Vec<LabelName>>,
}

impl From<Vec<NodeSettings>> for Nodes {
    fn from(all: Vec<NodeSettings>) -> Self {
        Self { all, taints: HashMap::default() }
    }
}

impl Nodes {
    /// What the plans have of a target, for one that has not been heard from.
    pub fn as_dealt(target: TargetKind, plans: &BTreeMap<PlanName, PlanVersion>) -> Self {
        let own = plans.values().filter(|plan| plan.settings.target.kind() == target);
        let mut nodes: Vec<_> = own.flat_map(|plan| &plan.settings.nodes).cloned().collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes.into()
    }

    pub fn get(&self, name: &NodeName) -> Option<&NodeSettings> {
        let found = self.all.binary_search_by(|node| node.name.cmp(name));
        Some(&self.all[found.ok()?])
    }
}

pub type Plans = BTreeMap<PlanName, Arc<PlanSettings>>;

pub struct Dealer<'a> {
    pub target: TargetKind,
    pub nodes: &'a Nodes,
    pub running: &'a Running,
    /// The plans as they were until now.
    pub current: &'a BTreeMap<PlanName, PlanVersion>,
    /// What is booked in them, if any plan [weighs that](weighs_bookings). One that is missing
    /// counts as full.
    pub booked: &'a BTreeMap<PlanName, Plan>,
    pub now: Timestamp,
}

impl Dealer<'_> {
    /// Takes all plans as they were stated, and leaves those of this target with what they really
    /// have. A node goes to the plan that lists it, or else to the one that asks for the most of
    /// its labels. Totals take their amounts from the others, and `follow = {}` gets the rest.
    pub fn deal(&self, plans: &mut Plans) {
        let listing = plans.values().filter(|plan| plan.follow.is_none());
        let listed: BTreeSet<_> =
            listing.flat_map(|plan| &plan.nodes).map(|one| &one.name).collect();
        let unlisted = self.nodes.all.iter().filter(|node| !listed.contains(&node.name));
        let mut left: Vec<_> = unlisted.cloned().collect();
        let mut own: Vec<_> =
            plans.iter_mut().filter(|(_, plan)| plan.target.kind() == self.target).collect();
        own.sort_by_cached_key(|(name, plan)| self.turn_of(name, plan, &left));

        let mut shares = BTreeMap::new();
        for (name, plan) in &mut own {
            if let Some(labels) = &plan.follow {
                let claimed =
                    left.extract_if(.., |node| has_labels(&node.labels, labels)).collect();
                self.hand_over(claimed, plan);
            } else if plan.capacity.is_some() {
                let share = self.standing_share(name, plan, &left).unwrap_or_else(|| {
                    self.new_share(name, plan, &left, |other| !shares.contains_key(other))
                });
                take(&share, &mut left);
                shares.insert(*name, share);
            }
            self.bring_maintenance(name, plan);
        }
        let takes_rest = |plan: &PlanSettings| plan.follow.as_ref().is_some_and(BTreeMap::is_empty);
        let with_the_rest = own.iter().find(|(_, plan)| takes_rest(plan));
        let with_the_rest = with_the_rest.map(|(_, plan)| Arc::clone(plan));
        for (name, plan) in own {
            let mut real = match shares.get(name) {
                Some(share) => totals::on_nodes(plan, share, with_the_rest.as_deref(), self.now),
                None => self.as_far_as_there(plan),
            };
            if real != **plan {
                real.stated = Some(plan.clone());
                *plan = real.into();
            }
        }
    }

    /// Smaller for the plan that is served first. A total that can keep its share does.
    fn turn_of(
        &self,
        name: &PlanName,
        plan: &PlanSettings,
        nodes: &[NodeSettings],
    ) -> (Reverse<usize>, bool, bool) {
        let labels = plan.follow.as_ref().map_or(0, BTreeMap::len);
        (Reverse(labels), plan.follow.is_some(), self.standing_share(name, plan, nodes).is_none())
    }

    fn hand_over(&self, mut nodes: Vec<NodeSettings>, plan: &mut Arc<PlanSettings>) {
        for node in &mut nodes {
            let mut taints = self.nodes.taints.get(&node.name).into_iter().flatten();
            if taints.any(|taint| !plan.target.tolerates(taint)) {
                node.capacity = node.capacity.at_most(&Resources::default());
            }
        }
        if nodes != plan.nodes {
            let plan = Arc::make_mut(plan);
            let is_there = |name: &NodeName| nodes.iter().any(|node| node.name == *name);
            plan.capacity_changes.retain(|change| change.node.as_ref().is_none_or(is_there));
            plan.nodes = nodes;
        }
    }

    /// Maintenance belongs to a node, and comes with it from the plan that had it until now.
    fn bring_maintenance(&self, name: &PlanName, plan: &mut Arc<PlanSettings>) {
        let others = self.current.iter().filter(|(other, _)| *other != name);
        let others = others.map(|(_, other)| other.settings.as_stated());
        let others = others.filter(|other| other.target.kind() == self.target);
        for change in others.flat_map(|other| &other.capacity_changes) {
            let Some(node) = change.node.as_ref().and_then(|node| plan.node(node)) else {
                continue;
            };
            let is_maintenance = change.add.is_empty()
                && change.remove.iter().all(|(resource, _)| node.capacity.get(resource) > 0);
            if is_maintenance
                && self.now < change.interval().end
                && !plan.capacity_changes.contains(change)
            {
                Arc::make_mut(plan).capacity_changes.push(change.clone());
            }
        }
    }

    /// What a total can have of the nodes that are `left`. Only an operator's own change takes
    /// what the plans that are `unserved` have promised: a lost node does not pass the loss on.
    fn new_share(
        &self,
        name: &PlanName,
        plan: &PlanSettings,
        left: &[NodeSettings],
        unserved: impl Fn(&PlanName) -> bool,
    ) -> Vec<NodeSettings> {
        let mut nodes = left.to_vec();
        let had = self.current.get(name).and_then(|had| had.settings.stated.as_ref());
        if had.is_some_and(|had| had.capacity == plan.capacity) {
            let others = self.current.iter().filter(|(other, _)| *other != name && unserved(other));
            for (_, other) in
                others.filter(|(_, other)| other.settings.target.kind() == self.target)
            {
                for node in &mut nodes {
                    let promised = self.most_promised(other, &node.name);
                    node.capacity -= &node.capacity.at_most(&promised);
                }
            }
        }
        let need = totals::need(plan, self.now);
        self.put_best_first(name, &need, &mut nodes);
        let mut share = totals::allot(&need, &nodes);
        share.retain(|part| !part.capacity.is_zero());
        share.sort_by(|a, b| a.name.cmp(&b.name));
        share
    }

    fn most_promised(&self, plan: &PlanVersion, node: &NodeName) -> Resources {
        match self.booked.get(&plan.name) {
            Some(booked) => booked.most_promised_on(node, self.now),
            None => plan.settings.node(node).map(|node| node.capacity.clone()).unwrap_or_default(),
        }
    }

    /// What a total has had until now, if that is what it needs and is still there.
    fn standing_share(
        &self,
        name: &PlanName,
        plan: &PlanSettings,
        left: &[NodeSettings],
    ) -> Option<Vec<NodeSettings>> {
        let had = &self.current.get(name)?.settings;
        if plan.capacity.is_none() || had.nominal() != totals::need(plan, self.now) {
            return None;
        }
        let kept = had.nodes.iter().map(|part| {
            let node = &left[left.binary_search_by(|node| node.name.cmp(&part.name)).ok()?];
            let capacity = part.capacity.clone();
            node.capacity.covers(&capacity).then(|| NodeSettings { capacity, ..node.clone() })
        });
        kept.collect::<Option<Vec<_>>>().filter(|share| !share.is_empty())
    }

    /// First the nodes that the plan has or works on. Then the largest, so that a total is not
    /// split needlessly, and of those last the ones with others' open slots.
    fn put_best_first(&self, name: &PlanName, need: &Resources, nodes: &mut [NodeSettings]) {
        let had = self.current.get(name).into_iter().flat_map(|plan| &plan.settings.nodes);
        let had = had.map(|node| &node.name);
        let own = self.booked.get(name);
        let is_own = |id| own.is_some_and(|plan| plan.reservation(id).is_some());
        let at_work = self.running.iter().filter(|(_, ids)| ids.iter().copied().any(is_own));
        let familiar: BTreeSet<_> = had.chain(at_work.map(|(node, _)| node)).collect();
        let near = self.booked.values().flat_map(Plan::near);
        let busy: BTreeSet<_> =
            near.flat_map(|one| &one.allocation).filter_map(|one| one.node.as_ref()).collect();
        nodes.sort_by_cached_key(|node| {
            let is_new = !familiar.contains(&node.name);
            let part = totals::in_proportion(need, &node.capacity);
            let size: Vec<_> = part.iter().map(|(_, amount)| amount).collect();
            (is_new, Reverse(size), is_new && busy.contains(&node.name))
        });
    }

    /// A plan with nodes, less what they do not have. Capacity to come is taken on trust only
    /// until it is due.
    fn as_far_as_there(&self, plan: &PlanSettings) -> PlanSettings {
        let mut real = plan.clone();
        let mut beyond = BTreeMap::new();
        // Nodes that are followed are in the plan with all that they have.
        let listed = if plan.follow.is_none() { &mut real.nodes[..] } else { &mut [] };
        for node in listed {
            let there = self.nodes.get(&node.name);
            let mut there = there.map(|node| node.capacity.clone()).unwrap_or_default();
            node.capacity = node.capacity.at_most(&there);
            there.add_times(&node.capacity, -1);
            beyond.insert(Some(node.name.clone()), there);
        }
        for change in &mut real.capacity_changes {
            if totals::is_due(change, plan, self.now) {
                let there = beyond.entry(change.node.clone()).or_default();
                change.add = change.add.at_most(there);
                there.add_times(&change.add, -1);
            }
        }
        real
    }
}

/// Takes a total's share out of the nodes that are `left`.
fn take(share: &[NodeSettings], left: &mut [NodeSettings]) {
    for part in share {
        let found = left.binary_search_by(|node| node.name.cmp(&part.name));
        let node = &mut left[found.expect("a share is of these nodes")];
        let taken = node.capacity.at_most(&part.capacity);
        node.capacity.add_times(&taken, -1);
    }
}

/// Whether its nodes are chosen by what the plans have booked: those of a total are.
pub fn weighs_bookings(plan: &PlanSettings) -> bool {
    plan.capacity.is_some() && plan.target.delivers()
}

/// When time alone next calls for a new deal: as capacity to come is due, and when it ends.
pub fn next_deal(plan: &Arc<PlanSettings>, last_deal: Timestamp) -> Timestamp {
    let changes = plan.as_stated().capacity_changes.iter();
    let additions = changes.filter(|change| plan.target.delivers() && !change.add.is_empty());
    let edges = additions.flat_map(|change| [change.start - plan.grace, change.interval().end]);
    edges.filter(|edge| *edge > last_deal).min().unwrap_or(Timestamp::MAX)
}
