//! Bringing a plan into memory. Each is loaded by itself, so a large one delays no other.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{PlanOwner, PlanState, Term};
use crate::{
    delivery::Owed,
    model::{Duration, Groups, Interval, PlanName, PlanVersion, Timestamp},
    plan::Plan,
    runtime::{Phase, Steward, Turn, off_thread},
};

/// Gives a plan of the catalog its owner. The reminders due by `told_until` have been given.
pub(super) fn start_plan(term: &Arc<Term>, name: &PlanName, told_until: Timestamp) {
    let (owner, steward) =
        Steward::new(format!("plan {name}"), term.clock.clone(), term.committer.clone());
    let plan = term.plans.add(name.clone(), owner);
    let told_until = Arc::new(Mutex::new(told_until));
    let tasks = &term.tasks;
    let term = term.clone();
    tasks.spawn(async move {
        let load = |now| load(term.clone(), plan.name.clone(), told_until.clone(), now);
        tokio::select! {
            () = steward.keep(load) => {}
            () = catch_up_after_each_load(&term, &plan) => {}
        }
    });
}

/// Deals pass over a plan that is not serving.
async fn catch_up_after_each_load(term: &Term, plan: &PlanOwner) {
    let mut phases = plan.owner.phases();
    while phases.changed().await.is_ok() {
        if *phases.borrow_and_update() != Phase::Serving {
            continue;
        }
        if let Some(version) = term.catalog.now().plans.get(&plan.name) {
            term.sync_nodes(version.settings.target.kind()).await;
        }
        plan.has_its_nodes.send_replace(true);
    }
}

async fn load(
    term: Arc<Term>,
    name: PlanName,
    told_until: Arc<Mutex<Timestamp>>,
    now: Timestamp,
) -> anyhow::Result<PlanState> {
    let catalog = term.catalog.now();
    let version = catalog.plans[&name].clone();
    if version.settings.target.delivers() {
        post_what_is_near(&term, version.clone(), now).await?;
    }
    let remembered = Interval::ALWAYS.since(now - version.settings.retention());
    let reservations = term.store.load_plan(&name, remembered).await?;
    let building = off_thread(move || {
        term.index.learn_plan(&name, &reservations);
        let plan = Plan::loaded(version, &catalog.groups, reservations, now);
        PlanState::new(term, plan, told_until)
    });
    Ok(building.await)
}

/// A target does nothing until it knows what each of its plans owes. So that is read first.
async fn post_what_is_near(
    term: &Arc<Term>,
    version: PlanVersion,
    now: Timestamp,
) -> anyhow::Result<()> {
    let ahead = version.settings.target.lookahead(version.settings.grace).unwrap_or_default();
    let soon = Interval::starting(now, ahead + Duration::TICK);
    let near = match term.store.load_plan(&version.name, soon).await {
        // The whole load will fail too, and say why. The target's other plans must not suffer.
        Err(error) if error.is_own_fault() => Vec::new(),
        near => near?,
    };
    let owing = move || Owed::by(&Plan::loaded(version, &Groups::new(), near, now), now);
    let owed = Arc::new(off_thread(owing).await);
    let mut turn = Turn::at(now);
    let publisher = term.clone();
    turn.publish(move || publisher.targets.post(&owed.name.clone(), Some(owed)));
    Ok(term.commit(turn).await?)
}
