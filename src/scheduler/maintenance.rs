//! What plans take out of service. It is cleared like a slot: with grace, by its start.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{
    Scheduler, Timer,
    amounts::Vector,
    nodes::{Host, NodeId},
};
use crate::model::{
    CapacityChange, Duration, Interval, NodeName, PlanSettings, Resources, TargetKind, Timestamp,
    cluster::{Cleared, NodeState},
};

/// What one change of a plan's capacity takes of one node.
#[derive(Debug, Clone)]
pub struct Withdrawal {
    node: NodeName,
    /// `None` is all of it.
    part: Option<Resources>,
}

/// A withdrawal that is in force, or begins within its plan's grace period.
#[derive(Debug)]
pub struct Outage {
    interval: Interval,
    /// `None` is the whole node.
    part: Option<Vector>,
    /// When those in its way are killed: at its start, unless that leaves less than their grace.
    pub due: Timestamp,
}

impl Withdrawal {
    fn by<'a>(
        change: &'a CapacityChange,
        plan: &'a PlanSettings,
    ) -> impl Iterator<Item = Self> + 'a {
        let part = (!change.is_outage()).then(|| change.remove.clone());
        let takes_some = part.as_ref().is_none_or(|part| !part.is_zero()) && is_own(change, plan);
        let all = if change.node.is_none() { &plan.nodes[..] } else { &[] };
        let nodes = change.node.iter().chain(all.iter().map(|node| &node.name));
        let withdrawals = nodes.map(move |node| Self { node: node.clone(), part: part.clone() });
        takes_some.then_some(withdrawals).into_iter().flatten()
    }

    /// Those that are still to end in a plan of the built-in scheduler, and were not there `before`.
    pub fn new_in(plan: &PlanSettings, before: Option<&PlanSettings>, now: Timestamp) -> Vec<Self> {
        if plan.target.kind() != TargetKind::Builtin {
            return Vec::new();
        }
        let is_new = |change: &&CapacityChange| {
            now < change.interval().end
                && before.is_none_or(|before| !before.capacity_changes.contains(change))
        };
        let new = plan.capacity_changes.iter().filter(is_new);
        if let Some(whole) =
            new.clone().find(|one| one.is_outage() && one.node.is_none() && is_own(one, plan))
        {
            return Self::by(whole, plan).collect();
        }
        new.flat_map(|change| Self::by(change, plan)).collect()
    }
}

/// A total also has the maintenance of the plan that it shares nodes with, which counts only once.
fn is_own(change: &CapacityChange, plan: &PlanSettings) -> bool {
    let total = plan.stated.as_ref().filter(|stated| stated.capacity.is_some());
    let is_in_force = |own: &CapacityChange| own.interval().contains(change.start);
    total.is_none_or(|total| total.capacity_changes.iter().any(is_in_force))
}

impl Host {
    fn withheld_by(&self, is_counted: impl Fn(&Outage) -> bool) -> Vector {
        let mut withheld = Vector::default();
        for outage in self.outages.iter().filter(|outage| is_counted(outage)) {
            match &outage.part {
                Some(part) => withheld.add_vector(part, 1),
                None => return self.nominal.clone(),
            }
        }
        withheld
    }

    /// What maintenance takes now or within the grace period, and so is not lent.
    pub fn withheld(&self) -> Vector {
        self.withheld_by(|_| true)
    }

    /// What maintenance takes at an instant.
    pub fn withheld_at(&self, instant: Timestamp) -> Vector {
        self.withheld_by(|outage| outage.interval.contains(instant))
    }

    /// What must have been cleared for maintenance by an instant.
    pub fn cleared_by(&self, instant: Timestamp) -> Vector {
        self.withheld_by(|outage| outage.interval.since(outage.due).contains(instant))
    }

    pub fn state(&self, now: Timestamp) -> NodeState {
        let mut whole = self.outages.iter().filter(|outage| outage.part.is_none()).peekable();
        let is_being_cleared = whole.peek().is_some();
        match self.record.state() {
            _ if whole.any(|outage| outage.interval.contains(now)) => NodeState::Maintenance,
            NodeState::Lost => NodeState::Lost,
            _ if self.has_left => NodeState::Stopped,
            _ if is_being_cleared => NodeState::Draining,
            state => state,
        }
    }
}

impl Scheduler {
    /// Works out each node's outages afresh.
    pub(super) fn review_maintenance(&mut self) {
        let now = self.now;
        let mut outages = HashMap::<NodeId, Vec<Outage>>::default();
        let mut next_edge = Timestamp::MAX;
        for plan in self.plans_with_changes.clone() {
            for change in &plan.capacity_changes {
                let interval = change.interval();
                let near = Interval::new(interval.start - plan.grace, interval.end);
                let edges = [near.start, interval.start, interval.end].into_iter();
                next_edge = edges.filter(|edge| *edge > now).fold(next_edge, Timestamp::min);
                if !near.contains(now) {
                    continue;
                }
                for Withdrawal { node, part } in Withdrawal::by(change, &plan) {
                    let Some(&node) = self.host_ids.get(&node) else { continue };
                    let part = part.map(|part| Vector::of(&self.columns.known(&part), 1));
                    let due = self.due(node, interval, plan.grace);
                    outages.entry(node).or_default().push(Outage { interval, part, due });
                }
            }
        }
        for node in 0..self.hosts.len() {
            let new = outages.remove(&node).unwrap_or_default();
            if !(new.is_empty() && self.hosts[node].outages.is_empty()) {
                self.hosts[node].outages = new;
                self.drop_holds_on(node);
                self.freed(node);
            }
        }
        if next_edge < Timestamp::MAX {
            self.wake(next_edge, Timer::Maintenance);
        }
    }

    fn due(&self, node: NodeId, interval: Interval, grace: Duration) -> Timestamp {
        let known = self.hosts[node].outages.iter().find(|known| known.interval == interval);
        let with_grace = (self.now + grace).min(interval.end - Duration::TICK);
        known.map_or(with_grace, |known| known.due)
    }

    /// The unbooked work that would have to leave, if these began now.
    pub fn cleared_by(&self, withdrawals: &[Withdrawal]) -> Vec<Cleared> {
        let mut cleared = BTreeMap::new();
        for Withdrawal { node, part } in withdrawals {
            let Ok(host) = self.host_id(node).map(|node| &self.hosts[node]) else { continue };
            let mut load = host.used.clone();
            match part {
                Some(part) => load.add(&self.columns.known(part), 1),
                None => load.add_vector(&host.nominal, 1),
            }
            let unbooked = self.staying_on(host).filter(|held| self.reservation_of(held).is_none());
            for victim in self.fewest(&mut load.above(&host.nominal), unbooked.collect()) {
                let app = &self.apps[&self.containers[&victim].record.application].record;
                let one = Cleared {
                    application: app.id,
                    name: app.request.name.clone(),
                    owner: app.owner.clone(),
                    node: node.clone(),
                };
                cleared.insert((app.id, node), one);
            }
        }
        cleared.into_values().collect()
    }
}
