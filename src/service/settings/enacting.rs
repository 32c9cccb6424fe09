//! The last steps of a change of settings: recording it, and handing its plans to their owners.

use std::sync::Arc;

use super::{
    Applied,
    checks::keep_promises,
    drafts::{Draft, Paused},
    proposal::Proposal,
};
use crate::{
    delivery::{Owed, seat},
    model::{Event, PlanName, UserName},
    plan::{Plan, Repair},
    runtime::Turn,
    service::{
        Result,
        state::{Term, event_of},
    },
};

/// It gathers the changes to commit, with all that is to follow once they are durable. If it is
/// dropped, the plans go on as they were.
pub struct Enactment {
    term: Arc<Term>,
    by: UserName,
    /// Whether reservations may lose their time.
    is_forced: bool,
    /// Its events and versions are taken out as they are recorded.
    proposal: Proposal,
    pub turn: Turn,
}

impl Enactment {
    pub fn new(term: Arc<Term>, by: UserName, is_forced: bool, proposal: Proposal) -> Self {
        Self { turn: Turn::at(term.now()), term, by, is_forced, proposal }
    }

    /// Records the settings and what they have done to a plan so far, which must be in a lull.
    pub fn begin(&mut self, draft: Draft, current: &Plan) -> Result<Draft> {
        self.turn.now = self.term.now();
        let mut draft = draft.catch_up(current, self.turn.now)?;
        draft.written = draft.reshaping.take_repairs();
        self.check(&draft.written)?;
        self.record_settings();
        self.record(draft.written.iter().cloned());
        Ok(draft)
    }

    /// Records all the rest. `removed` is the plan that the proposal does without.
    pub fn end(
        mut self,
        drafts: Vec<(Draft, Paused)>,
        removed: Option<Paused>,
    ) -> Result<(Turn, Applied)> {
        self.turn.now = self.term.now();
        if let Some(removed) = removed {
            self.remove(removed)?;
            // The nodes that it frees are dealt out like any others.
            self.by = UserName::SERVER;
            self.is_forced = true;
        }
        self.record_settings();
        let mut repairs = Vec::new();
        for (draft, paused) in drafts {
            repairs.extend(self.replace(draft, paused)?);
        }
        self.check(&repairs)?;
        Ok((self.turn, Applied { repairs, ..self.proposal.applied }))
    }

    fn check(&self, repairs: &[Repair]) -> Result<()> {
        if self.is_forced {
            return Ok(());
        }
        let hit = repairs.iter().filter(|repair| repair.is_hit);
        keep_promises(hit.map(|hit| &hit.reservation), "would have to move or be at risk")
    }

    fn record_settings(&mut self) {
        let now = self.turn.now;
        for event in std::mem::take(&mut self.proposal.events) {
            self.turn.record(&self.by, event);
        }
        for mut version in std::mem::take(&mut self.proposal.changed) {
            version.updated_at = now;
            let named = &mut self.proposal.applied.plans;
            if let Ok(position) = named.binary_search_by(|plan| plan.name.cmp(&version.name)) {
                named[position].updated_at = now;
            }
            if self.term.plans.get(&version.name).is_none() {
                self.post(&Plan::new(version.clone(), &self.proposal.groups));
            }
            self.turn.record(&self.by, Event::Plan(version));
        }
    }

    /// Returns all of the plan's repairs.
    fn replace(&mut self, draft: Draft, paused: Paused) -> Result<Vec<Repair>> {
        let Paused { owner, snapshot, pause } = paused;
        let now = self.turn.now;
        let Draft { reshaping, written: mut repairs, .. } = draft.catch_up(&snapshot.plan, now)?;
        let (mut plan, latest) = reshaping.finish();
        self.record(latest.iter().cloned());
        repairs.extend(latest);

        // What has been brought close to its start takes its final nodes before a target hears of it.
        let workload = self.term.targets.workload_of(&plan);
        let mut further = seat(&mut plan, &workload, now);
        if plan.settings().target.kind() != snapshot.plan.settings().target.kind() {
            further.extend(plan.give_up_jobs(now));
        }
        self.post(&plan);
        let changed = repairs.iter().chain(&further).map(|repair| repair.reservation.clone());
        let changed: Vec<_> = changed.collect();
        self.record(further);

        let groups = self.proposal.groups.clone();
        self.turn.after_commit(move || {
            *owner.groups.lock() = groups;
            pause.resume_with(move |state, _| state.replace(plan, &changed, now));
        });
        Ok(repairs)
    }

    fn remove(&mut self, removed: Paused) -> Result<()> {
        let Paused { owner, snapshot, pause } = removed;
        let now = self.turn.now;
        if !self.is_forced {
            let live = snapshot.plan.reservations().filter(|booked| booked.is_live(now));
            keep_promises(live, "would be cancelled")?;
        }
        self.record(snapshot.plan.cancel_all("its plan was removed", now));
        self.turn.record(&self.by, Event::PlanRemoved(owner.name.clone()));
        self.publish(owner.name.clone(), None);
        self.turn.after_commit(move || pause.retire());
        Ok(())
    }

    fn record(&mut self, repairs: impl IntoIterator<Item = Repair>) {
        for repair in repairs {
            self.turn.record(&self.by, event_of(repair));
        }
    }

    /// The owners would do this too, but each in a commit of its own.
    fn post(&mut self, plan: &Plan) {
        let owed = Owed::by(plan, self.turn.now);
        let (term, name) = (self.term.clone(), owed.name.clone());
        let calendar = plan.calendar().into();
        self.publish(name.clone(), Some(owed.into()));
        self.turn.publish(move || term.targets.show(&name, calendar));
    }

    fn publish(&mut self, name: PlanName, owed: Option<Arc<Owed>>) {
        let term = self.term.clone();
        self.turn.publish(move || term.targets.post(&name, owed));
    }
}
