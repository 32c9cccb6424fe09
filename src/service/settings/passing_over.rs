//! A deal does not wait for a plan that is not serving, if that can be helped. The plan stays as it
//! is, and catches up once it is loaded.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    delivery::Plans,
    model::{NodeName, PlanName, PlanSettings, PlanVersion, Resources},
};

/// The plans that are not serving.
pub struct Absent {
    /// They are waited for only if another plan is to get a node of theirs.
    pub loading: BTreeSet<PlanName>,
    pub failed: BTreeSet<PlanName>,
}

impl Absent {
    pub fn contains(&self, name: &PlanName) -> bool {
        self.loading.contains(name) || self.failed.contains(name)
    }

    /// Those that are `named` in the change are not passed over.
    pub fn pass_over(
        &self,
        named: &BTreeSet<PlanName>,
        current: &BTreeMap<PlanName, PlanVersion>,
        dealt: &mut Plans,
    ) {
        let mut without_waiting = dealt.clone();
        let has_withheld = undo(&(&self.loading - named), current, &mut without_waiting);
        if !has_withheld {
            *dealt = without_waiting;
        }
        undo(&(&self.failed - named), current, dealt);
    }
}

/// Undoes the deal for the plans that are `passed_over`. Their promises stand, so nobody else may
/// yet gain anything on a node of which they were to lose some. Returns whether anybody
/// would have.
fn undo(
    passed_over: &BTreeSet<PlanName>,
    current: &BTreeMap<PlanName, PlanVersion>,
    dealt: &mut Plans,
) -> bool {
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
        return false;
    }
    let mut has_withheld = false;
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
            has_withheld = true;
        }
    }
    has_withheld
}

fn capacities(plan: &PlanSettings) -> BTreeMap<&NodeName, &Resources> {
    plan.nodes.iter().map(|node| (&node.name, &node.capacity)).collect()
}
