//! Until when running work is safe, as bookings and work now stand.
//!
//! A booking that finds borrowers on its nodes takes others if less is lost there. So a borrower is
//! safe only until its own node is needed, or until work that is worth more is in a booking's way.

use super::{
    Scheduler,
    state::{Grant, NodeId},
};
use crate::{
    delivery::Amounts,
    model::{Duration, PlanName, Timestamp, cluster::ApplicationId},
};

/// When a booking first needs some of what is borrowed of a node.
#[derive(Debug)]
pub(super) struct Clash {
    at: Timestamp,
    plan: PlanName,
    /// The most that would be lost there.
    stake: f64,
}

impl Scheduler {
    /// The soonest that any of its containers may be told to stop, if it has any and there is such a time.
    pub fn safe_until(&self, id: ApplicationId) -> Option<Timestamp> {
        let grants = self.apps.get(&id)?.containers.iter().map(|id| &self.containers[id]);
        let mut soonest = Timestamp::MAX;
        let mut youngest_borrower = None;
        for grant in grants.filter(|grant| !grant.is_stopping()) {
            soonest = soonest.min(self.end_of(grant).unwrap_or(Timestamp::MAX));
            if self.reservation_of(grant).is_none() {
                soonest =
                    soonest.min(self.notice_before(self.life_on(grant.node, &[]), grant.node));
                youngest_borrower = Some(grant);
            }
        }
        if let Some(grant) = youngest_borrower {
            soonest = soonest.min(self.notice_before(self.outweighed_at(grant), grant.node));
        }
        (soonest < Timestamp::LAST).then_some(soonest.max(self.now))
    }

    fn plan_of_node(&self, node: NodeId) -> Option<&PlanName> {
        self.node_plans.get(&self.hosts[node].record.name)
    }

    fn notice_before(&self, instant: Timestamp, node: NodeId) -> Timestamp {
        let plan = self.plan_of_node(node).and_then(|plan| self.plans.get(plan));
        instant - plan.map_or(Duration::ZERO, |plan| plan.grace)
    }

    /// When it first is the cheaper to lose than all that is in the way of bookings on other nodes.
    fn outweighed_at(&self, grant: &Grant) -> Timestamp {
        let occupant = self.occupant(grant);
        let plan = self.plan_of_node(grant.node);
        let clashes = self.clashes.get_or_init(|| self.find_clashes());
        let mut stakes = 0.0;
        for clash in clashes.iter().filter(|clash| Some(&clash.plan) == plan) {
            stakes += clash.stake;
            if occupant.loss(&self.total, clash.at) < stakes {
                return clash.at;
            }
        }
        Timestamp::MAX
    }

    /// In order of time.
    fn find_clashes(&self) -> Vec<Clash> {
        let mut clashes: Vec<_> =
            (0..self.hosts.len()).filter_map(|node| self.clash_on(node)).collect();
        clashes.sort_by_key(|clash| clash.at);
        clashes
    }

    /// Maintenance makes none, since it cannot go to another node. Nor does a slot whose grace has begun.
    fn clash_on(&self, node: NodeId) -> Option<Clash> {
        let host = &self.hosts[node];
        let plan = self.plan_of_node(node).filter(|_| host.borrowed().has_any())?;
        let at = self.life_on(node, &[]);
        if at == Timestamp::MAX || self.notice_before(at, node) <= self.now {
            return None;
        }
        let is_maintenance = self.plans[plan].capacity_changes.iter().any(|change| {
            change.start == at && change.node.as_ref().is_none_or(|name| *name == host.record.name)
        });
        let stake = self.borrowers_on(host).map(|grant| self.occupant(grant).loss(&self.total, at));
        (!is_maintenance).then(|| Clash { at, plan: plan.clone(), stake: stake.sum() })
    }
}
