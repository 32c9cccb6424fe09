//! Carrying a proposal into the plans that it touches, without holding them up for long.
//!
//! Each is reshaped on a snapshot, while its owner goes on booking. Then the owners are paused, the
//! drafts catch up with what was booked meanwhile, and all is committed as one. Only then does any
//! owner get its new plan. So whichever step fails or is abandoned, nothing has to be undone.
//!
//! Very many repairs would make that pause long. They are written ahead, while their plan is in a lull.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::{join_all, try_join_all};

use super::{
    Applied, Manner,
    drafts::{Draft, Paused, PlanSnapshot},
    enacting::Enactment,
    passing_over::Absent,
    proposal::{Proposal, Proposer, Wanted},
};
use crate::{
    delivery::weighs_bookings,
    model::{Caller, Interval, PlanName, PlanVersion, Reservation, UserName},
    plan::Plan,
    runtime::{Lock, Phase, at_leisure, off_thread},
    service::{
        Result,
        state::{Catalog, Part, PlanHandle, Term},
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
        let change = Reconfiguration { term: term.clone(), caller: caller.clone(), manner, lock };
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
        if let Some(applied) = change.commit(proposal, drafts).await? {
            // A new plan must not miss the next change of nodes.
            let named = applied.plans.iter().filter_map(|plan| term.plans.get(&plan.name));
            join_all(named.map(async |plan| plan.owner.loaded().await)).await;
            return Ok(applied);
        }
    }
}

#[derive(Clone)]
struct Reconfiguration {
    term: Arc<Term>,
    caller: Caller,
    manner: Manner,
    lock: Lock,
}

impl Reconfiguration {
    /// The lock is held until the work has ended, even if the caller leaves.
    async fn work<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let this = self.clone();
        let work = move || work(&this);
        if self.manner.dry_run { at_leisure(work).await } else { off_thread(work).await }
    }

    async fn propose(&self, catalog: Arc<Catalog>, wanted: Wanted) -> Result<Proposal> {
        let booked = self.booked(&catalog, &wanted).await;
        let plans = self.term.plans.all();
        let in_phase = |phase| {
            let found = plans.iter().filter(|plan| plan.owner.phase() == phase);
            found.map(|plan| plan.name.clone()).collect()
        };
        let mut absent =
            Absent { loading: in_phase(Phase::Loading), failed: in_phase(Phase::Failed) };
        if self.caller.user != UserName::SERVER {
            // An operator must hear whom their change hits, and so waits for a load.
            absent.loading.clear();
        }
        let proposer = Proposer {
            caller: self.caller.clone(),
            manner: self.manner,
            catalog,
            targets: self.term.targets.all().to_vec(),
            booked,
            absent,
            counted_groups: plans
                .iter()
                .map(|plan| (plan.name.clone(), plan.groups.lock().clone()))
                .collect(),
            now: self.term.now(),
        };
        self.work(move |_| proposer.propose(wanted)).await
    }

    /// The plans that a target delivers, if the deal will look at what they have booked.
    async fn booked(&self, catalog: &Catalog, wanted: &Wanted) -> BTreeMap<PlanName, Plan> {
        let mut stated: Vec<_> =
            catalog.plans.values().map(|plan| &**plan.settings.as_stated()).collect();
        if let Wanted::Set(configuration) = wanted {
            stated.extend(configuration.plans.values());
        }
        if !stated.into_iter().any(weighs_bookings) {
            return BTreeMap::new();
        }
        let delivered = catalog.plans.values().filter(|plan| plan.settings.target.delivers());
        let owners = delivered.filter_map(|plan| self.term.plans.get(&plan.name));
        let serving = owners.filter(|plan| plan.owner.phase() == Phase::Serving);
        let snapshots = join_all(serving.map(async |plan| PlanSnapshot::of(&plan).await)).await;
        let plans = snapshots.into_iter().flatten().map(|snapshot| snapshot.plan);
        plans.map(|plan| (plan.version().name.clone(), plan)).collect()
    }

    fn first_not_serving(&self, proposal: &Proposal) -> Option<Arc<PlanHandle>> {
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
            let snapshot = PlanSnapshot::of(&owner).await?;
            let groups = proposal.groups.clone();
            let drafting = self.work(move |_| Draft::new(owner, snapshot, version, &groups, &past));
            drafts.push(drafting.await?);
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
    async fn commit(self, proposal: Proposal, drafts: Vec<Draft>) -> Result<Option<Applied>> {
        // Most of the catching up is done before anyone has to wait for it.
        let mut closer = Vec::new();
        for draft in drafts {
            let current = PlanSnapshot::of(&draft.owner).await?;
            if !draft.can_catch_up_with(&current) {
                return Ok(None);
            }
            closer.push(self.work(move |_| draft.catch_up(&current.plan, current.now)).await?);
        }
        let to_remove = proposal.removed.clone();
        let is_of_one_plan = closer.len() == 1 && to_remove.is_none() && proposal.events.is_empty();
        let by = self.caller.user.clone();
        let mut lull = None;
        let mut enactment = Enactment::new(self.term.clone(), by, self.manner.force, proposal);
        if let Some(draft) = closer.pop_if(|draft| is_of_one_plan && draft.is_worth_writing_ahead())
        {
            lull = Some(draft.owner.begin_lull());
            let Some((begun, draft)) = self.write_ahead(enactment, draft).await? else {
                return Ok(None);
            };
            enactment = begun;
            closer.push(draft);
        }

        let pausing = closer.iter().map(|draft| Paused::of(draft.owner.clone()));
        let paused = try_join_all(pausing).await?;
        let drafts: Vec<_> = closer.into_iter().zip(paused).collect();
        if !drafts.iter().all(|(draft, paused)| draft.can_catch_up_with(&paused.snapshot)) {
            return Ok(None);
        }
        let mut removed = None;
        let mut closing = None;
        if let Some(name) = &to_remove {
            let plan = self.term.plans.existing(name)?;
            closing = self.manner.force.then(|| plan.close());
            removed = Some(Paused::of(plan).await?);
        }
        let (mut turn, applied) = self.work(|_| enactment.end(drafts, removed)).await?;
        turn.after_commit(move || drop((closing, lull)));
        self.term.commit_locked(turn, self.lock).await?;
        Ok(Some(applied))
    }

    /// For a plan that is in a lull. Returns `None` likewise.
    async fn write_ahead(
        &self,
        mut enactment: Enactment,
        draft: Draft,
    ) -> Result<Option<(Enactment, Draft)>> {
        let current = PlanSnapshot::of(&draft.owner).await?;
        if !draft.can_catch_up_with(&current) {
            return Ok(None);
        }
        let beginning = self.work(move |_| {
            let draft = enactment.begin(draft, &current.plan)?;
            Result::Ok((enactment, draft))
        });
        let (mut enactment, draft) = beginning.await?;
        enactment.turn.write_ahead(self.term.fenced.clone()).await?;
        Ok(Some((enactment, draft)))
    }
}
