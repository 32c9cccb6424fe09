//! The queue tree: what operators set, and the leaves that the follower derives.

use std::collections::BTreeMap;

use super::{Engine, Result};
use crate::model::{
    Caller, Invalid, Percent, PlanName, PlanVersion, QueuePath, QueueSettings, Queues,
    ReservationId, Resources, Share,
};

#[derive(Debug, Default)]
pub struct Queue {
    pub settings: QueueSettings,
    pub plan: Option<PlanName>,
    pub reservation: Option<ReservationId>,
    pub entitlement: Option<Resources>,
}

impl Engine {
    pub(super) async fn check_queue_is_empty(&self, _: &QueuePath) -> Result<()> {
        self.readiness()
    }

    /// The whole tree at this instant, less the leaves of reservations that the caller may not see.
    pub async fn queues(&self, caller: &Caller) -> Result<BTreeMap<QueuePath, Queue>> {
        let reading = self.plan(|planning, turn| {
            planning.follow(turn);
            Ok((planning.queues.clone(), planning.following.snapshot.clone()))
        });
        let (queues, snapshot) = reading.await?;
        let mut tree: BTreeMap<_, _> = queues
            .into_iter()
            .map(|(path, settings)| (path, Queue { settings, ..Queue::default() }))
            .collect();
        tree.entry(QueuePath::root()).or_default();
        for (name, owed) in &snapshot.plans {
            let is_shown = self.term()?.directory().shows(name, caller);
            let mut hang = |path, reservation, entitlement: Option<Resources>| {
                let queue = tree.entry(path).or_default();
                (queue.plan, queue.reservation, queue.entitlement) =
                    (Some(name.clone()), reservation, entitlement);
            };
            hang(owed.queue.clone(), None, is_shown.then(|| owed.capacity.clone()));
            hang(owed.queue.child("default"), None, is_shown.then(|| owed.rest()));
            for (reservation, entitlement) in &owed.entitlements {
                if is_shown || reservation.terms.owner == caller.user {
                    hang(
                        owed.queue.child(reservation.id),
                        Some(reservation.id),
                        Some(entitlement.clone()),
                    );
                }
            }
        }
        Ok(tree)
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
