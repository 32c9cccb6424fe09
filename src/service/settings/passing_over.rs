//! A deal does not wait for a plan that is not serving. That plan stays as it is, and catches up
//! once it is loaded.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    delivery::Plans,
    model::{NodeName, PlanName, PlanSettings, PlanVersion, Resources},
};

/// Undoes the deal for the plans that are `passed_over`. Their promises stand, so nobody else may
/// yet gain anything on a node of which they were to lose some.
pub fn pass_over(
    passed_over: &BTreeSet<PlanName>,
    current: &BTreeMap<PlanName, PlanVersion>,
    dealt: &mut Plans,
) {
    let mut contested = BTreeSet::new();
    for name in passed_over {
        let (Some(old), Some(new)) = (current.get(name), dealt.get_mut(name)) else { continue };
        let left = capacities(new);
        for node in &old.settings.nodes {
            if !left.get(&node.name).is_some_and(|left| left.covers(&node.capacity)) {
                contested.insert(&node.name);
            }
        }
        *new = old.settings.clone();
    }
    if contested.is_empty() {
        return;
    }
    for (name, plan) in dealt.iter_mut().filter(|(_, plan)| plan.target.delivers()) {
        let had = current.get(name).map(|old| capacities(&old.settings)).unwrap_or_default();
        let mut real = PlanSettings::clone(plan);
        for node in real.nodes.iter_mut().filter(|node| contested.contains(&node.name)) {
            let had = had.get(&node.name).copied().cloned().unwrap_or_default();
            node.capacity = node.capacity.at_most(&had);
        }
        if real != **plan {
            real.stated = Some(plan.as_stated().clone());
            *plan = Arc::new(real);
        }
    }
}

fn capacities(plan: &PlanSettings) -> BTreeMap<&NodeName, &Resources> {
    plan.nodes.iter().map(|node| (&node.name, &node.capacity)).collect()
}
