//! Booking a new reservation.

use std::sync::Arc;

use super::{
    Plan,
    agent::{Agent, Holds, Task, Tasks},
    tidy,
};
use crate::model::{
    Allocation, Combine, Interval, Placement, Rejection, Reservation, ReservationId, Terms,
    Timestamp,
};

/// One question for the agent.
pub(super) struct Search {
    /// Running containers, which cannot move: the task of each, its slot, its count and its node.
    pub pinned: Vec<(Task, Interval, u32, Option<usize>)>,
    pub tasks: Tasks,
    pub window: Interval,
}

impl Search {
    #[inline]
    pub fn run(&self, agent: &mut Agent<'_>, terms: &Terms) -> bool {
        agent.attempt(|agent| {
            self.pinned
                .iter()
                .all(|(task, slot, count, node)| agent.pin(task, *slot, *count, *node))
                && (self.tasks.is_empty()
                    || agent.allocate(&self.tasks, terms.combine, terms.prefer, self.window))
        })
    }
}

impl Plan {
    #[inline]
    pub fn admit(
        &mut self,
        id: ReservationId,
        terms: Terms,
        now: Timestamp,
    ) -> Result<Arc<Reservation>, Rejection> {
        let search = self.search(&terms, self.window(&terms, None, now)?)?;
        let Some(holds) = self.hold(&search, &terms, true, now) else {
            return Err(self.explain(&search, terms, now));
        };
        let allocation = self.allocation(&holds);
        let reservation = Arc::new(Reservation {
            id,
            version: 1,
            span: Placement::span(&allocation).expect("a request has at least one gang"),
            terms,
            allocation,
            cancelled: false,
            at_risk: false,
            reason: None,
            accepted_at: now,
            updated_at: now,
        });
        self.agenda.insert(reservation.clone(), now);
        Ok(reservation)
    }

    /// The search for all of the terms. Under `any`, it leaves out stages that name a resource
    /// which the plan lacks.
    #[inline]
    pub(super) fn search(&self, terms: &Terms, window: Interval) -> Result<Search, Rejection> {
        let mut tasks = Tasks::new();
        for stage in 0..terms.stages.len() {
            match self.task(terms, stage) {
                Some(task) => tasks.push(task),
                None if terms.combine == Combine::Any => {}
                None => return Err(self.too_large(terms, stage, window)),
            }
        }
        if tasks.is_empty() {
            return Err(self.too_large(terms, 0, window));
        }
        Ok(Search { pinned: Vec::new(), tasks, window })
    }

    #[inline]
    pub(super) fn task(&self, terms: &Terms, index: usize) -> Option<Task> {
        let stage = &terms.stages[index];
        Some(Task {
            stage: index as u16,
            size: self.columns.demand(&stage.resources)?,
            gang: stage.gang,
            gangs: stage.containers / stage.gang,
            length: self.rounded(stage.duration),
            not_before: Timestamp::MIN,
        })
    }

    /// Finds room and takes it.
    #[inline]
    pub(super) fn hold(
        &mut self,
        search: &Search,
        terms: &Terms,
        obeys_policy: bool,
        now: Timestamp,
    ) -> Option<Holds> {
        let mut agent = self.agent(&terms.owner, obeys_policy, now);
        search.run(&mut agent, terms).then_some(agent.holds)
    }

    /// Finds room, and leaves it free.
    pub(super) fn probe(
        &mut self,
        search: &Search,
        terms: &Terms,
        obeys_policy: bool,
        now: Timestamp,
    ) -> Option<Holds> {
        let mut agent = self.agent(&terms.owner, obeys_policy, now);
        let holds = search.run(&mut agent, terms).then(|| agent.holds.clone());
        agent.give_back(0);
        holds
    }

    #[inline]
    pub(super) fn allocation(&self, holds: &Holds) -> Allocation {
        tidy(holds.iter().map(|hold| self.placement(hold)).collect())
    }
}
