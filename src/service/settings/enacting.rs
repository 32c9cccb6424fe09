//! The last step of a change of settings, while its plans stand still.

use std::sync::Arc;

use super::{
    Applied,
    checks::keep_promises,
    drafts::{Draft, Paused},
    proposal::Proposal,
};
use crate::{
    delivery::{Owed, seat},
    model::{Event, Groups, PlanName, UserName},
    plan::{Plan, Repair},
    runtime::Turn,
    service::{
        Result,
        state::{Term, event_of},
    },
};

/// It gathers the changes to commit, with all that is to follow once they are durable. If it is
/// dropped, the plans go on as they were.
pub struct Enactment<'a> {
    pub term: &'a Arc<Term>,
    pub by: UserName,
    /// Whether reservations may lose their time.
    pub is_forced: bool,
    pub turn: Turn,
}

impl Enactment<'_> {
    /// `removed` is the plan that the proposal does without.
    pub fn enact(
        mut self,
        proposal: Proposal,
        drafts: Vec<(Draft, Paused)>,
        removed: Option<Paused>,
    ) -> Result<(Turn, Applied)> {
        let Proposal { mut applied, events, changed, groups, .. } = proposal;
        let now = self.turn.now;
        if let Some(removed) = removed {
            self.remove(removed)?;
            // The nodes that it frees are dealt out like any others.
            self.by = UserName::SERVER;
            self.is_forced = true;
        }
        for event in events {
            self.turn.record(&self.by, event);
        }
        for mut version in changed {
            version.updated_at = now;
            if let Ok(named) = applied.plans.binary_search_by(|plan| plan.name.cmp(&version.name)) {
                applied.plans[named].updated_at = now;
            }
            if self.term.plans.get(&version.name).is_none() {
                self.post(&Plan::new(version.clone(), &groups));
            }
            self.turn.record(&self.by, Event::Plan(version));
        }
        let mut seated = Vec::new();
        for (draft, paused) in drafts {
            applied.repairs.extend(self.replace(draft, paused, groups.clone(), &mut seated)?);
        }
        if !self.is_forced {
            let hit = applied.repairs.iter().filter(|repair| repair.is_hit);
            keep_promises(hit.map(|hit| &hit.reservation), "would have to move or be at risk")?;
        }
        self.record(applied.repairs.iter().cloned());
        self.record(seated);
        Ok((self.turn, applied))
    }

    /// Returns the repairs. What they have brought close to its start takes its final nodes after
    /// them, and is added to `seated`.
    fn replace(
        &mut self,
        draft: Draft,
        paused: Paused,
        groups: Arc<Groups>,
        seated: &mut Vec<Repair>,
    ) -> Result<Vec<Repair>> {
        let Paused { owner, snapshot, pause } = paused;
        let now = self.turn.now;
        let (mut plan, repairs) = draft.catch_up(&snapshot.plan, now)?.reshaping.finish();
        let workload = self.term.targets.workload_of(&plan);
        let changes = seat(&mut plan, &workload, now);
        self.post(&plan);
        let changed = repairs.iter().chain(&changes).map(|repair| repair.reservation.clone());
        let changed: Vec<_> = changed.collect();
        seated.extend(changes);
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
