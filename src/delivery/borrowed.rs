//! Whether a new booking needs room that is lent at this moment.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::dealing::Nodes;
use crate::{
    model::{Allocation, Interval, NodeName, Placement, Resources, Terms, Timestamp},
    plan::Plan,
};

/// Whether borrowers would have to leave for this allocation, sooner than their grace allows.
pub fn displaces_borrowers(
    plan: &Plan,
    terms: &Terms,
    allocation: &Allocation,
    nodes: &Nodes,
    borrowed: &HashMap<NodeName, Resources>,
    now: Timestamp,
) -> bool {
    let soon = Interval::starting(now, plan.settings().grace);
    let early: Vec<_> = allocation.iter().filter(|placement| placement.start < soon.end).collect();
    // By node: what is left once everyone has theirs.
    let mut left = BTreeMap::<_, Resources>::new();
    let mut take = |placement: &Placement, terms| {
        let left = left.entry(placement.node.clone()).or_default();
        left.add_times(placement.size(terms), -i64::from(placement.containers));
    };
    for placement in &early {
        take(placement, terms);
    }
    for near in plan.near() {
        for placement in near.owed_during(soon) {
            take(&placement, &near.terms);
        }
    }
    for (name, left) in &mut left {
        let Some(node) = name.as_ref().and_then(|name| nodes.get(name)) else { continue };
        *left += &node.capacity;
        if let Some(borrowed) = borrowed.get(&node.name) {
            *left -= borrowed;
        }
    }
    early.iter().any(|placement| {
        let mut needed = placement.size(terms).iter();
        needed.any(|(resource, _)| left[&placement.node].get(resource) < 0)
    })
}
