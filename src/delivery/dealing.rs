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
pub struct Inventory {
    /// In order of name. One that is out of service has zero of everything.
    pub all: Vec<NodeSettings>,
    /// What puts a node out of service for each plan that does not tolerate it.
    pub taints: HashMap<NodeName, Vec<LabelName>>,
}

impl From<Vec<NodeSettings>> for Inventory {
    fn from(all: Vec<NodeSettings>) -> Self {
        Self { all, taints: HashMap::default() }
    }
}

impl Inventory {
    /// What the plans have of a target, for one that has not been heard from.
    pub fn as_dealt(target: TargetKind, plans: &BTreeMap<PlanName, PlanVersion>) -> Self {
        let own = plans.values().filter(|plan| plan.settings.target.kind() == target);
        let mut nodes: Vec<_> = own.flat_map(|plan| &plan.settings.nodes).cloned().collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes.into()
    }

    pub fn get(&self, name: &NodeName) -> Option<&NodeSettings> {
        Some(&self.all[position(&self.all, name)?])
    }
}

/// Where a node is among some that are in order of name.
fn position(nodes: &[NodeSettings], name: &NodeName) -> Option<usize> {
    nodes.binary_search_by(|node| node.name.cmp(name)).ok()
}

pub type Plans = BTreeMap<PlanName, Arc<PlanSettings>>;

/// The part of each node that each total has.
type Shares = BTreeMap<PlanName, Vec<NodeSettings>>;

pub struct Dealer<'a> {
    pub target: TargetKind,
    pub nodes: &'a Inventory,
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
        let mut left = self.unlisted(plans);
        let mut own: Vec<_> =
            plans.iter_mut().filter(|(_, plan)| plan.target.kind() == self.target).collect();
        own.sort_by_key(|(_, plan)| Reverse(plan.follow.as_ref().map_or(0, BTreeMap::len)));
        for (_, plan) in &mut own {
            if let Some(labels) = plan.follow.as_ref().filter(|labels| !labels.is_empty()) {
                let nodes = left.extract_if(.., |node| has_labels(&node.labels, labels)).collect();
                self.hand_over(nodes, plan);
            }
        }
        let totals = own.iter().filter(|(_, plan)| plan.capacity.is_some());
        let shares = self.share_out(totals.map(|(name, plan)| (*name, &***plan)), &mut left);
        for (name, plan) in &mut own {
            if takes_the_rest(plan) {
                self.hand_over(std::mem::take(&mut left), plan);
            }
            self.bring_maintenance(name, plan);
        }

        let with_the_rest = own.iter().find(|(_, plan)| takes_the_rest(plan));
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

    /// The target's nodes that no plan lists.
    fn unlisted(&self, plans: &Plans) -> Vec<NodeSettings> {
        let listing = plans.values().filter(|plan| plan.follow.is_none());
        let listed: BTreeSet<_> =
            listing.flat_map(|plan| &plan.nodes).map(|node| &node.name).collect();
        self.nodes.all.iter().filter(|node| !listed.contains(&node.name)).cloned().collect()
    }

    /// Takes each total's share out of what is `left`. Those that can keep theirs go first.
    fn share_out<'a>(
        &self,
        totals: impl Iterator<Item = (&'a PlanName, &'a PlanSettings)>,
        left: &mut [NodeSettings],
    ) -> Shares {
        let mut shares = Shares::new();
        let mut unserved = Vec::new();
        for (name, plan) in totals {
            match self.standing_share(name, plan, left) {
                Some(share) => {
                    take(&share, left);
                    shares.insert(name.clone(), share);
                }
                None => unserved.push((name, plan)),
            }
        }
        for (name, plan) in unserved {
            let share = self.new_share(name, plan, left, &shares);
            take(&share, left);
            shares.insert(name.clone(), share);
        }
        shares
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
    /// what the plans that are not yet `served` have promised: a lost node does not pass the loss on.
    fn new_share(
        &self,
        name: &PlanName,
        plan: &PlanSettings,
        left: &[NodeSettings],
        served: &Shares,
    ) -> Vec<NodeSettings> {
        let mut nodes = left.to_vec();
        let had = self.current.get(name).and_then(|had| had.settings.stated.as_ref());
        if had.is_some_and(|had| had.capacity == plan.capacity) {
            let is_unserved = |other: &&PlanVersion| {
                other.settings.target.kind() == self.target
                    && other.name != *name
                    && !served.contains_key(&other.name)
            };
            for other in self.current.values().filter(is_unserved) {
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
        if had.nominal() != totals::need(plan, self.now) {
            return None;
        }
        let kept = had.nodes.iter().map(|part| {
            let node = &left[position(left, &part.name)?];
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
            there -= &node.capacity;
            beyond.insert(Some(node.name.clone()), there);
        }
        for change in &mut real.capacity_changes {
            if totals::is_due(change, plan, self.now) {
                let there = beyond.entry(change.node.clone()).or_default();
                change.add = change.add.at_most(there);
                *there -= &change.add;
            }
        }
        real
    }
}

fn takes_the_rest(plan: &PlanSettings) -> bool {
    plan.follow.as_ref().is_some_and(BTreeMap::is_empty)
}

/// Takes a total's share out of the nodes that are `left`.
fn take(share: &[NodeSettings], left: &mut [NodeSettings]) {
    for part in share {
        let node = &mut left[position(left, &part.name).expect("a share is of these nodes")];
        node.capacity -= &node.capacity.at_most(&part.capacity);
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
