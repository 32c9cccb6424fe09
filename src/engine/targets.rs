//! Keeps the targets at work for one term, and carries what they see over to the plans.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Mutex, task::JoinSet, time::sleep};

use super::{
    Engine, Result, builtin::Builtin, following::Relay, owner::Mailer, scheduling::Scheduling,
    term::Term,
};
use crate::{
    model::{Caller, PlanName, PlanSettings, Resources, TargetHealth, TargetKind},
    targets::{Kubernetes, Target},
};

const RETRY: Duration = Duration::from_secs(1);

pub struct Targets {
    pub builtin: Builtin,
    pub kubernetes: Kubernetes,
    /// An older list of nodes must not overtake a newer one.
    one_at_a_time: Mutex<()>,
}

impl Targets {
    pub fn new(scheduler: Mailer<Scheduling>, relay: Relay) -> Self {
        let builtin = Builtin { scheduler, relay };
        Self { builtin, kubernetes: Kubernetes::default(), one_at_a_time: Mutex::new(()) }
    }
}

impl Term {
    pub async fn keep_following(&self, engine: &Engine) {
        tokio::join!(
            self.keep_observing(&self.targets.builtin),
            self.keep_observing(&self.targets.kubernetes),
            keep_kubernetes_at_work(&self.targets, engine),
        );
    }

    /// Returns once the plans have the built-in scheduler's nodes as they are now.
    pub async fn sync_nodes(&self) {
        self.observe(&self.targets.builtin).await;
    }

    async fn keep_observing(&self, target: &impl Target) {
        loop {
            target.changed().await;
            sleep(self.observe(target).await).await;
        }
    }

    /// Returns how long to pause before the next. A change of nodes writes its plans anew with all
    /// of their nodes, so the pause grows with the cluster.
    async fn observe<T: Target>(&self, target: &T) -> Duration {
        let _turn = self.targets.one_at_a_time.lock().await;
        let observed = target.observe().await;
        let nodes = observed.nodes.as_ref().map_or(0, |nodes| nodes.all.len());
        self.planning.mailer().ask(|planning, turn| planning.learn(T::KIND, observed, turn)).await;
        Duration::from_micros(500 * nodes as u64)
    }
}

/// The work has a task of its own, so that a pass never holds up a commit. It ends with the term.
async fn keep_kubernetes_at_work(targets: &Arc<Targets>, engine: &Engine) {
    loop {
        targets.kubernetes.needed().await;
        let (mut task, targets, engine) = (JoinSet::new(), targets.clone(), engine.clone());
        task.spawn(async move {
            match engine.store().open_runs().await {
                Ok(open) => targets.kubernetes.work(open, &|| engine.now()).await,
                Err(error) => tracing::warn!("cannot begin to follow Kubernetes: {error}"),
            }
        });
        task.join_next().await;
        sleep(RETRY).await;
    }
}

impl Engine {
    pub async fn target_health(&self, caller: Caller, name: PlanName) -> Result<TargetHealth> {
        let (plan, term) = (self.plan_settings(&caller, &name)?, self.term()?);
        let (target, rights) = (&plan.settings.target, term.directory().rights(&plan, &caller));
        let mut health = match target.kind() {
            TargetKind::None => TargetHealth::default(),
            TargetKind::Builtin => term.targets.builtin.health(name.clone()).await,
            TargetKind::Kubernetes => term.targets.kubernetes.health(name.clone()).await,
        };
        (health.kind, health.dry_run) = (target.kind(), target.is_dry_run());
        if health.problem.is_none() {
            health.problem = lack(&plan.settings);
        }
        health.healthy = health.problem.is_none();
        health.would.retain(|_| rights.administer && target.is_dry_run());
        if rights.see {
            return Ok(health);
        }
        self.plan(move |planning, _| {
            health.shortfall.retain(|one| {
                let found =
                    planning.plans.get(&name).and_then(|plan| plan.reservation(one.reservation));
                found.is_some_and(|reservation| reservation.terms.owner == caller.user)
            });
            Ok(health)
        })
        .await
    }
}

/// In words, if the nodes have less than the plan was given.
fn lack(plan: &Arc<PlanSettings>) -> Option<String> {
    let mut missing = plan.as_stated().nominal();
    missing.add_times(&plan.nominal(), -1);
    let missing = missing.iter().filter(|(_, amount)| *amount > 0);
    let missing: Resources = missing.map(|(name, amount)| (name.clone(), amount)).collect();
    (!missing.is_empty()).then(|| format!("the nodes in service lack {missing} of its capacity"))
}
