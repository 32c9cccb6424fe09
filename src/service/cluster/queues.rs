//! The queue tree: what operators set, and the leaves that plans and reservations get.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    model::{Caller, QueuePath},
    scheduler::QueueView,
    service::{Result, state::Term},
};

pub struct Queues {
    pub(in crate::service) term: Arc<Term>,
}

impl Queues {
    /// The whole tree at this instant, less the leaves of reservations that the caller may not see.
    pub async fn tree(&self, caller: &Caller) -> Result<BTreeMap<QueuePath, QueueView>> {
        let reading = self.term.schedule(|scheduling, _| {
            Ok((scheduling.scheduler.queues(), scheduling.snapshot.plans.clone()))
        });
        let (mut tree, plans) = reading.await?;
        let catalog = self.term.catalog.now();
        for (name, owed) in plans.iter().filter(|(name, _)| catalog.rights(caller, name).see) {
            let mut rest = owed.capacity.clone();
            let leaves = tree.values().filter(|queue| queue.plan.as_ref() == Some(name));
            for entitlement in leaves.filter_map(|leaf| leaf.entitlement.as_ref()) {
                rest -= entitlement;
            }
            tree.entry(owed.queue.clone()).or_default().entitlement = Some(owed.capacity.clone());
            tree.entry(owed.queue.child("default")).or_default().entitlement = Some(rest);
        }
        tree.retain(|_, queue| match (&queue.plan, &queue.reservation) {
            (Some(plan), Some((_, owner))) => {
                *owner == caller.user || catalog.rights(caller, plan).see
            }
            _ => true,
        });
        Ok(tree)
    }
}
