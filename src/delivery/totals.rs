//! A plan that is given as a total, put on nodes: only what a node has can be delivered.

use std::collections::BTreeSet;

use super::dealing::{at_most, is_due};
use crate::model::{
    Amount, CapacityChange, Interval, NodeName, NodeSettings, PlanSettings, Resources, Timestamp,
};

/// The total, with the capacity to come that is due.
pub fn need(plan: &PlanSettings, now: Timestamp) -> Resources {
    let mut need = plan.capacity.clone().unwrap_or_default();
    for change in &plan.capacity_changes {
        need.add_times(&change.add, is_due(change, plan, now).into());
    }
    need
}

/// The part of each node that makes up so much, or as much as they have. Each gives its resources
/// in the proportions of the whole where it can, since a container needs them side by side.
pub fn allot(wanted: &Resources, nodes: &[NodeSettings]) -> Vec<NodeSettings> {
    let mut left = wanted.clone();
    let mut parts = nodes.to_vec();
    for part in &mut parts {
        part.capacity = in_proportion(&left, &part.capacity);
        left.add_times(&part.capacity, -1);
    }
    for (part, node) in parts.iter_mut().zip(nodes) {
        let more = at_most(&left, &above(&node.capacity, &part.capacity));
        part.capacity.add_times(&more, 1);
        left.add_times(&more, -1);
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

/// How far `amounts` is above `other`, where it is.
fn above(amounts: &Resources, other: &Resources) -> Resources {
    let differences = amounts.iter().map(|(name, amount)| (name.clone(), amount - other.get(name)));
    differences.filter(|(_, difference)| *difference > 0).collect()
}

/// The plan with its share as its nodes. It also has the maintenance of those nodes in the plan
/// that has the rest of them.
pub fn on_nodes(
    plan: &PlanSettings,
    share: &[NodeSettings],
    with_the_rest: Option<&PlanSettings>,
    now: Timestamp,
) -> PlanSettings {
    let mut total = plan.capacity.clone().unwrap_or_default();
    plan.capacity_changes.iter().for_each(|change| total.add_times(&change.add, 0));
    let nodes = allot(&total, share);
    let mut capacity_changes = changes_by_node(plan, share, &nodes, now);
    if let Some(other) = with_the_rest {
        let is_shared = |node: &NodeName| share.iter().any(|part| part.name == *node);
        let outages = other.capacity_changes.iter().filter(|change| change.is_outage());
        capacity_changes
            .extend(outages.filter(|change| change.node.as_ref().is_none_or(is_shared)).cloned());
        let shared = other.nodes.iter().filter(|node| is_shared(&node.name));
        capacity_changes.extend(shared.flat_map(|node| removed_beyond(node, other, now)));
    }
    let capacity = nodes.is_empty().then(|| at_most(&total, &Resources::default()));
    PlanSettings { capacity, nodes, capacity_changes, ..plan.clone() }
}

/// What a plan takes out of service on a node, as far as that is more than its own part.
fn removed_beyond(node: &NodeSettings, plan: &PlanSettings, now: Timestamp) -> Vec<CapacityChange> {
    let changes = plan.capacity_changes.iter();
    let changes: Vec<_> = changes.filter(|one| one.node.as_ref() == Some(&node.name)).collect();
    let beyond = stretches(&changes, now).into_iter().map(|(stretch, in_force)| {
        let mut removed = Resources::default();
        in_force.iter().for_each(|change| removed.add_times(&change.remove, 1));
        let remove = above(&removed, &node.capacity);
        CapacityChange { remove, ..during(stretch, &in_force, &node.name) }
    });
    beyond.filter(|change| !change.remove.is_empty()).collect()
}

/// The times still to end in which the same changes are in force, each with those changes.
fn stretches<'a>(
    changes: &[&'a CapacityChange],
    now: Timestamp,
) -> Vec<(Interval, Vec<&'a CapacityChange>)> {
    let edges: BTreeSet<_> =
        changes.iter().flat_map(|one| [one.start, one.interval().end]).collect();
    let all = edges.iter().zip(edges.iter().skip(1)).map(|(a, b)| Interval::new(*a, *b));
    let with_changes = all.filter(|stretch| now < stretch.end).map(|stretch| {
        let in_force = changes.iter().filter(|one| one.interval().contains(stretch.start));
        (stretch, in_force.copied().collect())
    });
    with_changes.collect()
}

/// A node's change for a stretch, as yet without its amounts.
fn during(stretch: Interval, in_force: &[&CapacityChange], node: &NodeName) -> CapacityChange {
    CapacityChange {
        start: stretch.start,
        end: Some(stretch.end).filter(|end| *end < Timestamp::MAX),
        node: Some(node.clone()),
        add: Resources::default(),
        remove: Resources::default(),
        reason: in_force.iter().find_map(|one| one.reason.clone()),
    }
}

/// For each stretch in which the total differs, how each node then differs from its `usual` part.
fn changes_by_node(
    plan: &PlanSettings,
    share: &[NodeSettings],
    usual: &[NodeSettings],
    now: Timestamp,
) -> Vec<CapacityChange> {
    let stated: Vec<_> = plan.capacity_changes.iter().collect();
    let mut changes = Vec::new();
    for (stretch, in_force) in stretches(&stated, now) {
        for (then, usual) in allot(&total_under(plan, &in_force), share).into_iter().zip(usual) {
            let change = CapacityChange {
                add: above(&then.capacity, &usual.capacity),
                remove: above(&usual.capacity, &then.capacity),
                ..during(stretch, &in_force, &then.name)
            };
            if !(change.add.is_empty() && change.remove.is_empty()) {
                changes.push(change);
            }
        }
    }
    changes
}

fn total_under(plan: &PlanSettings, changes: &[&CapacityChange]) -> Resources {
    let mut total = plan.capacity.clone().unwrap_or_default();
    for change in changes {
        if change.is_outage() {
            return Resources::default();
        }
        total.add_times(&change.add, 1);
        total.add_times(&change.remove, -1);
    }
    above(&total, &Resources::default())
}
