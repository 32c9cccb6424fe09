//! Bringing a plan into memory. Each is loaded by itself, so a large one delays no other.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use tokio::sync::watch;

use super::{PlanHandle, PlanState, Term, reminders::Reminders};
use crate::{
    delivery::Owed,
    model::{Duration, Groups, Interval, PlanName, PlanVersion, Timestamp},
    plan::Plan,
    runtime::{Phase, Steward, Turn, off_thread},
};

/// Gives a plan of the catalog its owner. Nobody has served it since `unserved_since`.
pub(super) fn start_plan(term: &Arc<Term>, name: &PlanName, unserved_since: Timestamp) {
    let (owner, steward) =
        Steward::new(format!("plan {name}"), term.clock.clone(), term.committer.clone());
    let is_up_to_date = watch::Sender::new(false);
    let plan = term.plans.add(name.clone(), owner, is_up_to_date.subscribe());
    let tasks = &term.tasks;
    let term = term.clone();
    tasks.spawn(async move {
        let mut first = Some(unserved_since);
        let load = |now| load(term.clone(), plan.clone(), first.take().unwrap_or(now), now);
        tokio::select! {
            () = steward.keep(load) => {}
            () = update_after_each_load(&term, &plan, is_up_to_date) => {}
        }
    });
}

/// Changes of nodes and groups pass over a plan that is not serving. A deal makes up for them.
async fn update_after_each_load(
    term: &Term,
    plan: &PlanHandle,
    is_up_to_date: watch::Sender<bool>,
) {
    let mut phases = plan.owner.phases();
    while phases.changed().await.is_ok() {
        if *phases.borrow_and_update() != Phase::Serving {
            continue;
        }
        let Some(version) = term.catalog.now().plans.get(&plan.name).cloned() else { continue };
        if version.settings.target.delivers() {
            term.sync_nodes(version.settings.target.kind()).await;
        } else if version.settings.ruled_groups().next().is_some() {
            term.deal.have_done().await;
        }
        is_up_to_date.send_replace(true);
    }
}

async fn load(
    term: Arc<Term>,
    handle: Arc<PlanHandle>,
    unserved_since: Timestamp,
    now: Timestamp,
) -> anyhow::Result<PlanState> {
    let catalog = term.catalog.now();
    let version = catalog.plans[&handle.name].clone();
    *handle.groups.lock() = catalog.groups.clone();
    if version.settings.target.delivers() {
        post_what_is_near(&term, version.clone(), now).await?;
    }
    let remembered = Interval::ALWAYS.since(now - version.settings.retention());
    let reservations = term.store.load_plan(&handle.name, remembered).await?;
    // Of what has passed, only that is reminded of which fell due while nobody served.
    let since = now.min(unserved_since + version.settings.grace) + Duration::TICK;
    let indexed = term.clone();
    let building = off_thread(move || {
        indexed.index.learn_plan(&version.name, &reservations);
        let plan = Plan::loaded(version, &catalog.groups, reservations, now);
        let reminders = Reminders::of(&plan, since);
        (plan, reminders)
    });
    let (plan, mut reminders) = building.await;
    let due = reminders.due_by(now);
    if !due.is_empty() {
        let earliest = since - plan.settings().grace - Duration::TICK;
        reminders.leave_out(term.store.reminders(&due, earliest).await?);
    }
    Ok(PlanState::new(term, plan, reminders, handle.is_in_lull.subscribe()))
}

/// A target does nothing until it knows what each of its plans owes. So that is read first.
async fn post_what_is_near(
    term: &Arc<Term>,
    version: PlanVersion,
    now: Timestamp,
) -> anyhow::Result<()> {
    let ahead = version.settings.target.lookahead(version.settings.grace).unwrap_or_default();
    let soon = Interval::starting(now, ahead + Duration::TICK);
    // If that meets a fault, so will the whole load. The target's other plans must not wait for ever.
    let near = match term.store.load_plan(&version.name, soon).await {
        Err(error) if error.is_own_fault() => Vec::new(),
        near => near?,
    };
    let owing = move || {
        let owed_to =
            |near| Owed::by(&Plan::loaded(version.clone(), &Groups::new(), near, now), now);
        catch_unwind(AssertUnwindSafe(|| owed_to(near))).unwrap_or_else(|_| owed_to(Vec::new()))
    };
    let owed = Arc::new(off_thread(owing).await);
    let mut turn = Turn::at(now);
    let publisher = term.clone();
    turn.publish(move || publisher.targets.post(&owed.name.clone(), Some(owed)));
    Ok(term.commit(turn).await?)
}
