//! The queue tree: what operators set, and the leaves that the follower derives.

use std::collections::BTreeMap;

use super::{Conflict, Engine, Error, Result};
use crate::{
    model::{Caller, Invalid, Percent, PlanVersion, QueuePath, Queues, Share, is_above_maximum},
    scheduler::QueueView,
};

impl Engine {
    /// The whole tree at this instant, less the leaves of reservations that the caller may not see.
    pub async fn queues(&self, caller: &Caller) -> Result<BTreeMap<QueuePath, QueueView>> {
        // The follower may be a moment from its next pass.
        self.plan(|_, _| Ok(())).await?;
        let reading = self.schedule(|scheduling, _| {
            Ok((scheduling.scheduler.queues(), scheduling.snapshot.clone()))
        });
        let (mut tree, snapshot) = reading.await?;
        let term = self.term()?;
        let directory = term.directory();
        for (name, owed) in snapshot.iter().flat_map(|snapshot| &snapshot.plans) {
            let mut rest = owed.capacity.clone();
            for leaf in tree.values().filter(|queue| queue.plan.as_ref() == Some(name)) {
                leaf.entitlement.iter().for_each(|entitlement| rest.add_times(entitlement, -1));
            }
            let shown =
                [(owed.queue.clone(), owed.capacity.clone()), (owed.queue.child("default"), rest)];
            for (path, entitlement) in shown.into_iter().filter(|_| directory.shows(name, caller)) {
                tree.entry(path).or_default().entitlement = Some(entitlement);
            }
        }
        tree.retain(|_, queue| match (&queue.plan, &queue.reservation) {
            (Some(plan), Some((_, owner))) => {
                *owner == caller.user || directory.shows(plan, caller)
            }
            _ => true,
        });
        Ok(tree)
    }

    pub(super) async fn check_queue_is_empty(&self, path: &QueuePath) -> Result<()> {
        let path = path.clone();
        self.schedule(move |scheduling, _| match scheduling.scheduler.has_applications(&path) {
            true => Err(Error::Conflict(
                Conflict::InUse,
                format!("queue {path} has applications; stop it, and let them end or move them"),
            )),
            false => Ok(()),
        })
        .await
    }
}

/// Every queue has its parent, each plan has a leaf to itself, and no parent is given out twice.
pub fn check_tree<'a>(
    queues: &Queues,
    plans: impl Iterator<Item = &'a PlanVersion>,
) -> std::result::Result<(), Invalid> {
    let missing_parent = |path: &QueuePath| {
        path.parent().filter(|parent| *parent != QueuePath::root() && !queues.contains_key(parent))
    };
    let mut hung = BTreeMap::new();
    for plan in plans {
        let Some(path) = plan.settings.queue(&plan.name) else { continue };
        let wrong =
            |detail: String| Err(Invalid::new(format!("plans.{}.target.queue", plan.name), detail));
        if let Err(invalid) = path.check() {
            return wrong(invalid.detail);
        } else if path == QueuePath::root() {
            return wrong("a plan hangs below the root".into());
        } else if let Some(parent) = missing_parent(&path) {
            return wrong(format!("there is no queue {parent}"));
        } else if let Some(other) = hung.insert(path.clone(), &plan.name) {
            return wrong(format!("plans {other} and {} would both hang at {path}", plan.name));
        }
    }
    if let Some(path) = queues.keys().find(|path| is_above_maximum(queues, path)) {
        let field = format!("queues.{path}.guarantee");
        return Err(Invalid::new(field, "is above the queue's maximum"));
    }
    let mut given = BTreeMap::<QueuePath, u32>::new();
    for path in queues.keys().chain(hung.keys().filter(|path| !queues.contains_key(path))) {
        let Some(parent) = path.parent() else { continue };
        let wrong =
            |field, detail: String| Err(Invalid::new(format!("queues.{path}.{field}"), detail));
        if let Some(plan) = hung.get(&parent) {
            return wrong(
                "path",
                format!("{path} would lie below {parent}, whose leaves plan {plan} makes"),
            );
        } else if missing_parent(path).is_some() {
            return wrong("path", format!("there is no queue {parent}"));
        }
        if let Some(Share::Percent(guarantee)) =
            queues.get(path).and_then(|queue| queue.guarantee.as_ref())
        {
            let total = given.entry(parent.clone()).or_default();
            *total += guarantee.parts();
            if *total > Percent::PARTS {
                return wrong(
                    "guarantee",
                    format!("the guarantees below {parent} add up to over 100%"),
                );
            }
        }
    }
    Ok(())
}
