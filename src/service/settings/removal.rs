//! Removing plans, queues and groups. Their history stays in the store.

use super::{Manner, Settings, checks::check_groups, proposal::Wanted, reconfiguring::reconfigure};
use crate::{
    model::{Caller, Event, GroupName, PlanName, PlanVersion, QueuePath},
    runtime::Turn,
    service::{Conflict, Error, Result, state::Part},
};

fn may_remove(caller: &Caller, kind: &str) -> Result<()> {
    Error::unless(caller.is_admin(), || format!("only an administrator may remove a {kind}"))
}

impl Settings {
    /// With `force`, it first cancels what is still booked. Returns the plan as it last was.
    pub async fn remove_plan(
        &self,
        caller: Caller,
        name: PlanName,
        manner: Manner,
    ) -> Result<PlanVersion> {
        may_remove(&caller, "plan")?;
        let removing = reconfigure(&self.term, &caller, manner, |catalog| {
            Error::unless_current(manner.version, catalog.plan_for(&caller, &name)?.version)?;
            Ok(Wanted::Without(name.clone()))
        });
        Ok(removing.await?.plans.remove(0))
    }

    pub async fn remove_queue(&self, caller: Caller, path: QueuePath) -> Result<()> {
        may_remove(&caller, "queue")?;
        let in_use =
            |why: String| Err(Error::Conflict(Conflict::InUse, format!("queue {path} {why}")));
        let (lock, catalog) = self.term.catalog.lock(Part::Settings).await;
        let asked = path.clone();
        let asking = self
            .term
            .schedule(move |scheduling, _| Ok(scheduling.scheduler.has_applications(&asked)));
        if asking.await? {
            return in_use("has applications; stop it, and let them end or move them".into());
        }
        let is_below = |other: &QueuePath| other.parent().as_ref() == Some(&path);
        for (name, plan) in catalog.plans.iter() {
            if plan.settings.queue(name).is_some_and(|queue| queue == path || is_below(&queue)) {
                return in_use(format!("holds plan {name}"));
            }
        }
        if let Some(child) = catalog.queues.keys().find(|other| is_below(other)) {
            return in_use(format!("holds queue {child}"));
        }
        if path == QueuePath::root() {
            return in_use("is the top of the tree".into());
        }
        if !catalog.queues.contains_key(&path) {
            return Err(Error::not_found("queue", &path));
        }
        let mut turn = Turn::at(self.term.now());
        turn.record(&caller.user, Event::Queue(path, None));
        self.term.commit_locked(turn, lock).await
    }

    pub async fn remove_group(&self, caller: Caller, name: GroupName) -> Result<()> {
        may_remove(&caller, "group")?;
        let (lock, catalog) = self.term.catalog.lock(Part::Settings).await;
        let mut groups = (*catalog.groups).clone();
        groups.remove(&name).ok_or_else(|| Error::not_found("group", &name))?;
        if let Some(plan) = catalog.plans.values().find(|plan| check_groups(plan, &groups).is_err())
        {
            let detail = format!("plan {} names group {name}", plan.name);
            return Err(Error::Conflict(Conflict::InUse, detail));
        }
        let mut turn = Turn::at(self.term.now());
        turn.record(&caller.user, Event::Group(name, None));
        self.term.commit_locked(turn, lock).await
    }
}
