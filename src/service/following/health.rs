//! How well a plan is being delivered.

use std::sync::Arc;

use crate::{
    model::{Caller, PlanName, PlanSettings, TargetHealth},
    runtime::{Phase, Unanswered},
    service::{Result, state::Term},
};

pub struct Targets {
    pub(in crate::service) term: Arc<Term>,
}

impl Targets {
    pub async fn health(&self, caller: Caller, name: PlanName) -> Result<TargetHealth> {
        let catalog = self.term.catalog.now();
        let settings = &catalog.plan_for(&caller, &name)?.settings;
        let rights = catalog.rights(&caller, &name);
        let mut health = TargetHealth::default();
        if let Some(followed) = self.term.targets.of(settings.target.kind()) {
            health = followed.target.health(name.clone()).await;
            if !rights.see {
                let owed = followed.owed();
                let near = owed.plans.get(&name).into_iter().flat_map(|owed| &owed.near);
                let own = near.filter(|near| near.terms.owner == caller.user);
                let own: Vec<_> = own.map(|near| near.id).collect();
                health.shortfall.retain(|short| own.contains(&short.reservation));
            }
        }
        health.kind = settings.target.kind();
        health.dry_run = settings.target.is_dry_run();
        health.problem = self.failure(&name).or(health.problem).or_else(|| lack(settings));
        health.healthy = health.problem.is_none();
        if !(rights.administer && health.dry_run) {
            health.would.clear();
        }
        Ok(health)
    }

    fn failure(&self, name: &PlanName) -> Option<String> {
        let plan = self.term.plans.get(name)?;
        (plan.owner.phase() == Phase::Failed).then(|| plan.explain(Unanswered::NotDone).to_string())
    }
}

/// In words, if the nodes have less than the plan was given.
fn lack(plan: &Arc<PlanSettings>) -> Option<String> {
    let missing = plan.as_stated().nominal().above(&plan.nominal());
    (!missing.is_empty()).then(|| format!("the nodes in service lack {missing} of its capacity"))
}
