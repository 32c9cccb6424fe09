//! Carrying a proposal into the plans that it touches, without holding them up for long.
//!
//! Each is reshaped on a snapshot, while its owner goes on booking. Then the owners are paused, the
//! drafts catch up with what was booked meanwhile, and all is committed as one. Only then does any
//! owner get its new plan. So whichever step fails or is abandoned, nothing has to be undone.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use futures_util::future::{join_all, try_join_all};

use super::{
    Applied, Manner,
    checks::keep_promises,
    proposal::{Proposal, Proposer, Wanted},
};
use crate::{
    delivery::{Owed, weighs_bookings},
    model::{Caller, Event, Interval, PlanName, PlanVersion, Reservation, Timestamp, UserName},
    plan::{Plan, Repair, Reshaping},
    runtime::{Lock, Pause, Phase, State, Turn, at_leisure, off_thread},
    service::{
        Result,
        state::{Catalog, Part, PlanOwner, PlanState, Term, event_of},
    },
};

/// `wanted` is asked once it is this change's turn, and again if that must start over.
pub async fn reconfigure(
    term: &Arc<Term>,
    caller: &Caller,
    manner: Manner,
    wanted: impl Fn(&Catalog) -> Result<Wanted>,
) -> Result<Applied> {
    loop {
        let lock = if manner.dry_run {
            term.questions.lock((caller.user.clone(), None)).await
        } else {
            term.catalog.lock(Part::Settings).await.0
        };
        let catalog = term.catalog.now();
        let wanted = wanted(&catalog)?;
        let change = Change { term: term.clone(), caller: caller.clone(), manner, lock };
        let proposal = change.propose(catalog, wanted).await?;
        if let Some(absent) = change.first_not_serving(&proposal) {
            // Other changes need not wait for its load.
            drop(change);
            absent.owner.loaded().await.map_err(|why| absent.explain(why))?;
            continue;
        }
        let drafts = change.prepare(&proposal).await?;
        if manner.dry_run {
            let repairs = drafts.iter().flat_map(|draft| draft.reshaping.repairs()).collect();
            return Ok(Applied { repairs, ..proposal.applied });
        }
        if let Some(applied) = change.enact(proposal, drafts).await? {
            let created = applied.plans.iter().filter_map(|plan| term.plans.get(&plan.name));
            join_all(created.map(async |plan| plan.owner.loaded().await)).await;
            return Ok(applied);
        }
    }
}

#[derive(Clone)]
struct Change {
    term: Arc<Term>,
    caller: Caller,
    manner: Manner,
    lock: Lock,
}

/// A plan as its owner had it at one time.
struct Snapshot {
    plan: Plan,
    loaded_at: Instant,
    now: Timestamp,
}

impl Snapshot {
    fn take(state: &mut PlanState, turn: &mut Turn) -> Self {
        state.look_at_work(turn.now);
        // A pause may follow, and what has been decided so far must be told before it.
        state.end_turn(turn);
        Self { plan: state.plan.clone(), loaded_at: state.loaded_at, now: turn.now }
    }

    async fn of(plan: &PlanOwner) -> Result<Self> {
        plan.owner.ask(Self::take).await.map_err(|why| plan.explain(why))
    }
}

/// A plan under its new settings.
struct Draft {
    owner: Arc<PlanOwner>,
    version: PlanVersion,
    reshaping: Reshaping,
    loaded_at: Instant,
}

/// A plan that stands still for the commit.
struct Paused {
    owner: Arc<PlanOwner>,
    snapshot: Snapshot,
    pause: Pause<PlanState>,
}

impl Paused {
    async fn of(owner: Arc<PlanOwner>) -> Result<Self> {
        let pausing = owner.owner.pause(Snapshot::take).await;
        let (snapshot, pause) = pausing.map_err(|why| owner.explain(why))?;
        Ok(Self { owner, snapshot, pause })
    }
}

impl Draft {
    fn catch_up(self, current: &Plan, now: Timestamp) -> Result<Self> {
        check_series(current, &self.version, now)?;
        Ok(Self { reshaping: self.reshaping.catch_up(current, now), ..self })
    }
}

fn check_series(plan: &Plan, version: &PlanVersion, now: Timestamp) -> Result<()> {
    let checked = plan.check_series(&version.settings, now);
    Ok(checked.map_err(|invalid| invalid.within(format!("plans.{}", version.name)))?)
}

impl Change {
    /// The lock is held until the work has ended, even if the caller leaves.
    async fn work<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let this = self.clone();
        let work = move || work(&this);
        if self.manner.dry_run { at_leisure(work).await } else { off_thread(work).await }
    }

    async fn propose(&self, catalog: Arc<Catalog>, wanted: Wanted) -> Result<Proposal> {
        let plans = self.term.plans.all();
        let given = match &wanted {
            Wanted::Set(configuration) => configuration.plans.values().any(weighs_bookings),
            _ => false,
        };
        let mut stated = catalog.plans.values().map(|plan| &**plan.settings.as_stated());
        let mut booked = BTreeMap::new();
        if given || stated.any(weighs_bookings) {
            let delivered = plans.iter().filter(|plan| {
                let settings = catalog.plans.get(&plan.name).map(|plan| &plan.settings);
                plan.owner.phase() == Phase::Serving
                    && settings.is_some_and(|settings| settings.target.delivers())
            });
            let snapshots = join_all(delivered.map(|plan| Snapshot::of(plan))).await;
            let snapshots = snapshots.into_iter().flatten().map(|snapshot| snapshot.plan);
            booked = snapshots.map(|plan| (plan.version().name.clone(), plan)).collect();
        }
        // An operator must hear whom their change hits, and so waits for a plan that is loading.
        let passed_over = plans.iter().filter(|plan| match plan.owner.phase() {
            Phase::Serving => false,
            Phase::Loading => self.caller.user == UserName::SERVER,
            Phase::Failed => true,
        });
        let proposer = Proposer {
            caller: self.caller.clone(),
            manner: self.manner,
            catalog,
            targets: self.term.targets.all().to_vec(),
            booked,
            passed_over: passed_over.map(|plan| plan.name.clone()).collect(),
            now: self.term.now(),
        };
        self.work(move |_| proposer.propose(wanted)).await
    }

    fn first_not_serving(&self, proposal: &Proposal) -> Option<Arc<PlanOwner>> {
        let names = proposal.touched().map(|plan| &plan.name).chain(&proposal.removed);
        let mut owners = names.filter_map(|name| self.term.plans.get(name));
        owners.find(|plan| plan.owner.phase() != Phase::Serving)
    }

    /// A draft of each touched plan that exists already.
    async fn prepare(&self, proposal: &Proposal) -> Result<Vec<Draft>> {
        let mut drafts = Vec::new();
        for version in proposal.touched().cloned() {
            let Some(owner) = self.term.plans.get(&version.name) else { continue };
            let past = self.unremembered_past(&version).await?;
            let Snapshot { plan, loaded_at, now } = Snapshot::of(&owner).await?;
            let groups = proposal.groups.clone();
            let reshaping = self.work(move |_| {
                check_series(&plan, &version, now)?;
                let reshaping = plan.reshape(version.clone(), &groups, &past, now);
                Result::Ok(Draft { owner, version, reshaping, loaded_at })
            });
            drafts.push(reshaping.await?);
        }
        Ok(drafts)
    }

    /// The ended reservations that new rules look back on, if the old ones did not look so far.
    async fn unremembered_past(&self, version: &PlanVersion) -> Result<Vec<Arc<Reservation>>> {
        let lookback = version.settings.lookback();
        let catalog = self.term.catalog.now();
        if catalog.plans.get(&version.name).is_none_or(|old| lookback <= old.settings.lookback()) {
            return Ok(Vec::new());
        }
        let unseen = Interval::ending(self.term.now(), lookback);
        Ok(self.term.store.load_plan(&version.name, unseen).await?)
    }

    /// Returns `None` if a plan has been loaded anew since its draft was made.
    async fn enact(self, proposal: Proposal, drafts: Vec<Draft>) -> Result<Option<Applied>> {
        // Most of the catching up is done before anyone has to wait for it.
        let mut closer = Vec::new();
        for draft in drafts {
            let current = Snapshot::of(&draft.owner).await?;
            if current.loaded_at != draft.loaded_at {
                return Ok(None);
            }
            closer.push(self.work(move |_| draft.catch_up(&current.plan, current.now)).await?);
        }
        let paused =
            try_join_all(closer.iter().map(|draft| Paused::of(draft.owner.clone()))).await?;
        if closer.iter().zip(&paused).any(|(draft, now)| draft.loaded_at != now.snapshot.loaded_at)
        {
            return Ok(None);
        }
        let removed = match &proposal.removed {
            Some(name) => Some(Paused::of(self.term.plans.existing(name)?).await?),
            None => None,
        };
        let deciding = self.work(|this| this.decide(proposal, closer, paused, removed));
        let (turn, applied) = deciding.await?;
        self.term.commit_locked(turn, self.lock).await?;
        Ok(Some(applied))
    }

    /// The changes to commit, with all that is to follow once they are durable.
    fn decide(
        &self,
        proposal: Proposal,
        drafts: Vec<Draft>,
        paused: Vec<Paused>,
        removed: Option<Paused>,
    ) -> Result<(Turn, Applied)> {
        let Proposal { mut applied, events, changed, groups, .. } = proposal;
        let mut turn = Turn::at(self.term.now());
        let now = turn.now;
        // The nodes that a removal frees are dealt out like any others.
        let by = if removed.is_some() { &UserName::SERVER } else { &self.caller.user };
        let is_forced = self.manner.force || removed.is_some();
        if let Some(removed) = removed {
            applied.plans.extend(self.term.catalog.now().plans.get(&removed.owner.name).cloned());
            self.remove(removed, &mut turn)?;
        }
        for event in events {
            turn.record(by, event);
        }
        for mut version in changed {
            version.updated_at = now;
            if let Some(named) = applied.plans.iter_mut().find(|plan| plan.name == version.name) {
                named.updated_at = now;
            }
            if self.term.plans.get(&version.name).is_none() {
                self.post(&Plan::new(version.clone(), &groups), &mut turn);
            }
            turn.record(by, Event::Plan(version));
        }
        for (draft, Paused { snapshot, pause, .. }) in drafts.into_iter().zip(paused) {
            let (plan, repairs) = draft.catch_up(&snapshot.plan, now)?.reshaping.finish();
            self.post(&plan, &mut turn);
            let changed: Vec<_> = repairs.iter().map(|repair| repair.reservation.clone()).collect();
            turn.after_commit(move || {
                pause.resume_with(move |state, _| state.replace(plan, &changed, now));
            });
            applied.repairs.extend(repairs);
        }
        if !is_forced {
            let hit = applied.repairs.iter().filter(|repair| repair.is_hit);
            keep_promises(hit.map(|hit| &hit.reservation), "would have to move or be at risk")?;
        }
        record_repairs(applied.repairs.iter().cloned(), by, &mut turn);
        Ok((turn, applied))
    }

    /// With `force`, it first cancels what is still booked.
    fn remove(&self, removed: Paused, turn: &mut Turn) -> Result<()> {
        let Paused { owner, snapshot: Snapshot { plan, .. }, pause } = removed;
        if !self.manner.force {
            let live = plan.reservations().filter(|booked| booked.is_live(turn.now));
            keep_promises(live, "would be cancelled")?;
        }
        let closing = owner.close();
        let cancellations = plan.cancel_all("its plan was removed", turn.now);
        record_repairs(cancellations, &self.caller.user, turn);
        turn.record(&self.caller.user, Event::PlanRemoved(owner.name.clone()));
        self.publish(owner.name.clone(), None, turn);
        turn.after_commit(move || {
            closing.for_good();
            pause.retire();
        });
        Ok(())
    }

    /// The owners would do this too, but each in a commit of its own.
    fn post(&self, plan: &Plan, turn: &mut Turn) {
        let owed = Owed::by(plan, turn.now);
        self.publish(owed.name.clone(), Some(owed.into()), turn);
    }

    fn publish(&self, name: PlanName, owed: Option<Arc<Owed>>, turn: &mut Turn) {
        let term = self.term.clone();
        turn.publish(move || term.targets.post(&name, owed));
    }
}

fn record_repairs(repairs: impl IntoIterator<Item = Repair>, by: &UserName, turn: &mut Turn) {
    for repair in repairs {
        turn.record(by, event_of(repair));
    }
}
