//! Removing plans, queues and groups. Their history stays in the store.

use super::{
    Conflict, Engine, Error, Manner, Result,
    booking::pass_time,
    settings::{check_groups, keep_promises},
};
use crate::model::{Caller, Event, GroupName, PlanName, PlanVersion, QueuePath};

fn may_remove(caller: &Caller, kind: &str) -> Result<()> {
    Error::unless(caller.is_admin(), || format!("only an administrator may remove a {kind}"))
}

impl Engine {
    /// With `force`, it first cancels what is still booked.
    pub async fn remove_plan(
        &self,
        caller: Caller,
        name: PlanName,
        manner: Manner,
    ) -> Result<PlanVersion> {
        may_remove(&caller, "plan")?;
        self.plan_for(caller.user.clone(), move |planning, turn| {
            let plan =
                planning.plans.get_mut(&name).ok_or_else(|| Error::not_found("plan", &name))?;
            pass_time(plan, turn);
            let version = plan.version().clone();
            Error::unless_current(manner.version, version.version)?;
            let cancelled = plan.cancel_all("its plan was removed", turn.now);
            keep_promises(
                cancelled.iter().map(|one| &one.before).filter(|_| !manner.force),
                "would be cancelled",
            )?;
            super::booking::record_repairs(&cancelled, &caller.user, turn);
            planning.removed_plans.insert(name.clone(), version.version);
            turn.record(&caller.user, Event::PlanRemoved(name.clone()));
            // It goes only after the deal, in which its nodes take their maintenance along.
            planning.deal_again(turn);
            planning.plans.remove(&name);
            Ok(version)
        })
        .await
    }

    pub async fn remove_queue(&self, caller: Caller, path: QueuePath) -> Result<()> {
        may_remove(&caller, "queue")?;
        self.check_queue_is_empty(&path).await?;
        self.plan(move |planning, turn| {
            let in_use =
                |why: String| Err(Error::Conflict(Conflict::InUse, format!("queue {path} {why}")));
            let is_below = |other: &QueuePath| other.parent().as_ref() == Some(&path);
            for (name, plan) in &planning.plans {
                if plan
                    .settings()
                    .queue(name)
                    .is_some_and(|queue| queue == path || is_below(&queue))
                {
                    return in_use(format!("holds plan {name}"));
                }
            }
            if let Some(child) = planning.queues.keys().find(|other| is_below(other)) {
                return in_use(format!("holds queue {child}"));
            }
            if path == QueuePath::root() {
                return in_use("is the top of the tree".into());
            }
            planning.queues.remove(&path).ok_or_else(|| Error::not_found("queue", &path))?;
            turn.record(&caller.user, Event::Queue(path, None));
            Ok(())
        })
        .await
    }

    pub async fn remove_group(&self, caller: Caller, name: GroupName) -> Result<()> {
        may_remove(&caller, "group")?;
        self.plan(move |planning, turn| {
            let mut groups = planning.groups.clone();
            groups.remove(&name).ok_or_else(|| Error::not_found("group", &name))?;
            if let Some((plan, _)) = planning
                .plans
                .iter()
                .find(|(_, plan)| check_groups(plan.version(), &groups).is_err())
            {
                return Err(Error::Conflict(
                    Conflict::InUse,
                    format!("plan {plan} names group {name}"),
                ));
            }
            planning.groups = groups;
            turn.record(&caller.user, Event::Group(name, None));
            Ok(())
        })
        .await
    }
}
