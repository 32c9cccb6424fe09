//! A plan that is given as a total, put on nodes: only what a node has can be delivered.

use std::collections::BTreeSet;

use crate::model::{
    Amount, CapacityChange, Interval, NodeName, NodeSettings, PlanSettings, Resources, Timestamp,
};

/// Whether a change is in force, or begins within the grace period.
pub fn is_due(change: &CapacityChange, plan: &PlanSettings, now: Timestamp) -> bool {
    change.start - plan.grace <= now && now < change.interval().end
}

/// The total, with the capacity to come that is due.
pub fn need(plan: &PlanSettings, now: Timestamp) -> Resources {
    let mut need = stated_total(plan);
    for change in plan.capacity_changes.iter().filter(|change| is_due(change, plan, now)) {
        need += &change.add;
    }
    need
}

/// It also names, at zero, the resources that are still wholly to come.
fn stated_total(plan: &PlanSettings) -> Resources {
    let mut total = plan.capacity.clone().unwrap_or_default();
    for (resource, _) in plan.capacity_changes.iter().flat_map(|change| change.add.iter()) {
        total.add(resource, 0);
    }
    total
}

/// The part of each node that makes up so much, or as much as they have. Each gives its resources
/// in the proportions of the whole where it can, since a container needs them side by side.
pub fn allot(wanted: &Resources, nodes: &[NodeSettings]) -> Vec<NodeSettings> {
    let mut left = wanted.clone();
    let mut parts = nodes.to_vec();
    for part in &mut parts {
        part.capacity = in_proportion(&left, &part.capacity);
        left -= &part.capacity;
    }
    for (part, node) in parts.iter_mut().zip(nodes) {
        let more = left.at_most(&node.capacity.above(&part.capacity));
        part.capacity += &more;
        left -= &more;
    }
    parts
}

/// The largest fraction of `wanted` that is there.
pub fn in_proportion(wanted: &Resources, there: &Resources) -> Resources {
    let needed = wanted.iter().filter(|(_, amount)| *amount > 0);
    let fractions = needed.map(|(name, amount)| (i128::from(there.get(name)), i128::from(amount)));
    let (has, of) = fractions.fold((1, 1), |a, b| if b.0 * a.1 < a.0 * b.1 { b } else { a });
    let scaled = |amount: Amount| (i128::from(amount) * has / of) as Amount;
    wanted.iter().map(|(name, amount)| (name.clone(), scaled(amount))).collect()
}

/// The plan with its share as its nodes. It also has the maintenance of those nodes in the plan
/// that has the rest of them.
pub fn on_nodes(
    plan: &PlanSettings,
    share: &[NodeSettings],
    with_the_rest: Option<&PlanSettings>,
    now: Timestamp,
) -> PlanSettings {
    let total = stated_total(plan);
    let nodes = allot(&total, share);
    let mut capacity_changes = removals(plan, &nodes, now);
    capacity_changes.extend(additions(plan, share, &nodes, now));
    if let Some(other) = with_the_rest {
        capacity_changes.extend(inherited(other, share, now));
    }
    let capacity = nodes.is_empty().then(|| total.at_most(&Resources::default()));
    PlanSettings { capacity, nodes, capacity_changes, ..plan.clone() }
}

/// What a total's own changes take from its `usual` part of each node.
pub fn removals(
    plan: &PlanSettings,
    usual: &[NodeSettings],
    now: Timestamp,
) -> Vec<CapacityChange> {
    let total = stated_total(plan);
    let mut removals = Vec::new();
    for stretch in Stretch::all(plan.capacity_changes.iter(), now) {
        let left = total.at_most(&stretch.total(plan));
        for (then, usual) in allot(&left, usual).iter().zip(usual) {
            let remove = usual.capacity.above(&then.capacity);
            if !remove.is_empty() {
                removals.push(CapacityChange { remove, ..stretch.change(&usual.name) });
            }
        }
    }
    removals
}

/// What its capacity to come adds on each node, as far as its `share` is more than the `usual`.
fn additions(
    plan: &PlanSettings,
    share: &[NodeSettings],
    usual: &[NodeSettings],
    now: Timestamp,
) -> Vec<CapacityChange> {
    let total = stated_total(plan);
    let mut spare = share.to_vec();
    for (part, usual) in spare.iter_mut().zip(usual) {
        part.capacity -= &usual.capacity;
    }
    let mut additions = Vec::new();
    for stretch in Stretch::all(plan.capacity_changes.iter(), now) {
        for part in allot(&stretch.total(plan).above(&total), &spare) {
            let add = part.capacity.positive();
            if !add.is_empty() {
                additions.push(CapacityChange { add, ..stretch.change(&part.name) });
            }
        }
    }
    additions
}

/// The outages that `other` has on the nodes of a share, and what it removes beyond its own part.
fn inherited(other: &PlanSettings, share: &[NodeSettings], now: Timestamp) -> Vec<CapacityChange> {
    let is_shared = |node: &NodeName| share.iter().any(|part| part.name == *node);
    let outages = other.capacity_changes.iter().filter(|change| change.is_outage());
    let mut inherited: Vec<_> =
        outages.filter(|change| change.node.as_ref().is_none_or(is_shared)).cloned().collect();
    for node in other.nodes.iter().filter(|node| is_shared(&node.name)) {
        let changes = other.capacity_changes.iter();
        let on_node = changes.filter(|change| change.node.as_ref() == Some(&node.name));
        for stretch in Stretch::all(on_node, now) {
            let remove = stretch.removed().above(&node.capacity);
            if !remove.is_empty() {
                inherited.push(CapacityChange { remove, ..stretch.change(&node.name) });
            }
        }
    }
    inherited
}

/// A time in which the same changes are in force.
struct Stretch<'a> {
    interval: Interval,
    in_force: Vec<&'a CapacityChange>,
}

impl<'a> Stretch<'a> {
    /// Those that are still to end, and in which any change is in force.
    fn all(changes: impl Iterator<Item = &'a CapacityChange> + Clone, now: Timestamp) -> Vec<Self> {
        let edges: BTreeSet<_> =
            changes.clone().flat_map(|one| [one.start, one.interval().end]).collect();
        let mut stretches = Vec::new();
        for (&start, &end) in edges.iter().zip(edges.iter().skip(1)) {
            let in_force: Vec<_> =
                changes.clone().filter(|one| one.interval().contains(start)).collect();
            if now < end && !in_force.is_empty() {
                stretches.push(Self { interval: Interval::new(start, end), in_force });
            }
        }
        stretches
    }

    fn removed(&self) -> Resources {
        let mut removed = Resources::default();
        for change in &self.in_force {
            removed += &change.remove;
        }
        removed
    }

    /// What a total then comes to.
    fn total(&self, plan: &PlanSettings) -> Resources {
        if self.in_force.iter().any(|change| change.is_outage()) {
            return Resources::default();
        }
        let mut total = stated_total(plan);
        for change in &self.in_force {
            total += &change.add;
        }
        total.above(&self.removed())
    }

    /// A node's change for this time, as yet without its amounts.
    fn change(&self, node: &NodeName) -> CapacityChange {
        let Interval { start, end } = self.interval;
        CapacityChange {
            start,
            end: (end < Timestamp::MAX).then_some(end),
            node: Some(node.clone()),
            add: Resources::default(),
            remove: Resources::default(),
            reason: self.in_force.iter().find_map(|one| one.reason.clone()),
        }
    }
}
