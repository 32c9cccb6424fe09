//! What plans take out of service. It is cleared like a slot: with grace, by its start.

use std::borrow::Cow;

use super::totals;
use crate::model::{
    CapacityChange, Duration, Interval, NodeName, PlanSettings, Resources, Timestamp,
};

/// What one change of a plan's capacity takes of one node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Withdrawal {
    pub node: NodeName,
    /// `None` is all of it.
    pub part: Option<Resources>,
    pub interval: Interval,
}

/// A withdrawal that is in force or near, as a node's balance has it.
#[derive(Debug)]
pub struct Outage<A> {
    pub interval: Interval,
    /// `None` is the whole node.
    pub part: Option<A>,
    /// When those in its way are killed: at its start, unless that leaves less than their grace.
    pub(super) deadline: Timestamp,
}

impl Withdrawal {
    /// Those that are in force or begin within the plan's grace period, and when that next changes.
    pub fn near_in(plan: &PlanSettings, now: Timestamp) -> (Vec<Self>, Timestamp) {
        let mut near = Vec::new();
        let mut next_change = Timestamp::MAX;
        for change in own_changes(plan, now).iter() {
            let Interval { start, end } = change.interval();
            let edges = [start - plan.grace, start, end].into_iter();
            next_change = edges.filter(|edge| *edge > now).fold(next_change, Timestamp::min);
            if totals::is_due(change, plan, now) {
                near.extend(Self::by(change, plan));
            }
        }
        (near, next_change)
    }

    /// Those that are still to end, and were not there `before`.
    pub fn new_in(plan: &PlanSettings, before: Option<&PlanSettings>, now: Timestamp) -> Vec<Self> {
        let old = before.map(|before| own_changes(before, now)).unwrap_or_default();
        let all = own_changes(plan, now);
        let new = all.iter().filter(|one| now < one.interval().end && !old.contains(one));
        // One outage of every node already clears all that any other change could.
        match new.clone().find(|one| one.is_outage() && one.node.is_none()) {
            Some(whole) => Self::by(whole, plan),
            None => new.flat_map(|change| Self::by(change, plan)).collect(),
        }
    }

    fn by(change: &CapacityChange, plan: &PlanSettings) -> Vec<Self> {
        let part = if change.is_outage() {
            None
        } else if change.remove.is_zero() {
            return Vec::new();
        } else {
            Some(&change.remove)
        };
        let interval = change.interval();
        let of = |node: &NodeName| Self { node: node.clone(), part: part.cloned(), interval };
        match &change.node {
            Some(node) => vec![of(node)],
            None => plan.nodes.iter().map(|node| of(&node.name)).collect(),
        }
    }
}

/// A total's settings also have the maintenance of the plan that it shares nodes with. That plan
/// withdraws it, so it is left out here.
fn own_changes(plan: &PlanSettings, now: Timestamp) -> Cow<'_, [CapacityChange]> {
    match &plan.stated {
        Some(total) if total.capacity.is_some() => totals::removals(total, &plan.nodes, now).into(),
        _ => Cow::Borrowed(&plan.capacity_changes),
    }
}

impl<A> Outage<A> {
    /// If it is among those that the node already `has`, it keeps its deadline.
    pub fn new(
        interval: Interval,
        part: Option<A>,
        grace: Duration,
        has: &[Self],
        now: Timestamp,
    ) -> Self {
        let deadline = match has.iter().find(|known| known.interval == interval) {
            Some(known) => known.deadline,
            None => (now + grace).min(interval.end - Duration::TICK),
        };
        Self { interval, part, deadline }
    }
}
