//! The one way by which a caller's wish gets decided.
//!
//! The owner tries it with little work, which settles nearly all. What is left is rehearsed on a
//! snapshot, away from the owner. A refusal ends there, since it changes nothing. What was found
//! goes back to the owner, which checks that it still fits.

use std::sync::Arc;

use super::{
    grace::{self, Delay},
    wish::{Decided, Step, Wish},
};
use crate::{
    model::{Event, Refusal, Rejection, ReservationId, Timestamp},
    plan::{Offer, Outcome, Petition, Plan, Rehearsal},
    runtime::Turn,
    service::{
        Error, Result,
        metrics::METRICS,
        state::{PlanHandle, PlanState, Term},
    },
};

enum Rehearsed {
    Fits(Box<Rehearsal>, Delay),
    Refused(Box<Refusal>, Vec<Offer>),
    Decided(Decided),
}

pub async fn decide(term: &Arc<Term>, plan: &PlanHandle, wish: Wish) -> Result<Decided> {
    let asker = wish.asker();
    let case = Arc::new(Case { term: term.clone(), wish });
    let tried = case.clone();
    if let Some(decided) = plan.call(asker.clone(), move |s, turn| tried.quickly(s, turn)).await? {
        return Ok(decided);
    }
    let asked = case.clone();
    let rehearsing = term.question(&asker, plan, move |plan, now| asked.rehearse(plan, now));
    let (rehearsal, delay) = match rehearsing.await?? {
        Rehearsed::Fits(rehearsal, delay) => (*rehearsal, delay),
        Rehearsed::Refused(refusal, offers) => return case.refuse(refusal.into(), offers).await,
        Rehearsed::Decided(decided) => return Ok(decided),
    };
    let confirming = async {
        loop {
            plan.out_of_lull().await;
            let (found, rehearsal) = (case.clone(), rehearsal.clone());
            let confirm = move |state: &mut PlanState, turn: &mut Turn| {
                (!state.is_in_lull())
                    .then(|| found.confirm(state, rehearsal, delay, turn))
                    .transpose()
            };
            if let Some(decided) = plan.call(asker.clone(), confirm).await? {
                return Ok(decided);
            }
        }
    };
    match confirming.await {
        // Others have taken the room meanwhile.
        Err(Error::Refused(refusal, _)) => {
            let refused = refusal.clone();
            let offering = term.question(&asker, plan, move |plan, now| {
                plan.alternatives(&refused.terms, delay.moment(plan, now))
            });
            case.refuse(refusal, offering.await?).await
        }
        decided => decided,
    }
}

struct Case {
    term: Arc<Term>,
    wish: Wish,
}

impl Case {
    /// `None` if it is refused, takes more work, or has to wait for the end of a lull.
    fn quickly(&self, state: &mut PlanState, turn: &mut Turn) -> Result<Option<Decided>> {
        let now = turn.now;
        let mut delay = Some(Delay::Nobody);
        let step = self.wish.read(&self.term, &state.plan, now, |terms| {
            delay = grace::delay_for_quickly(&self.term, &state.plan, terms, now);
        });
        let mut petition = match step? {
            Step::Petition(petition) => petition,
            Step::Decided(decided) => return Ok(Some(decided)),
        };
        let Some(delay) = delay else { return Ok(None) };
        if state.is_in_lull() && !state.plan.is_only_an_addition(&petition, now) {
            return Ok(None);
        }
        let id = NewId::for_booking(&self.term, &mut petition);
        let moment = delay.moment(&state.plan, now);
        let outcome = state.plan.decide_quickly(petition, moment)?;
        Ok(outcome.map(|outcome| self.accept(state, outcome, id, turn)))
    }

    fn rehearse(&self, plan: &Plan, now: Timestamp) -> Result<Rehearsed> {
        let mut delay = Delay::Nobody;
        let step = self.wish.read(&self.term, plan, now, |terms| {
            delay = grace::delay_for(&self.term, plan, terms, now);
        });
        let petition = match step? {
            Step::Petition(petition) => petition,
            Step::Decided(decided) => return Ok(Rehearsed::Decided(decided)),
        };
        let moment = delay.moment(plan, now);
        match plan.rehearse(petition, moment) {
            Ok(rehearsal) => Ok(Rehearsed::Fits(rehearsal.into(), delay)),
            Err(Rejection::Invalid(invalid)) => Err(invalid.into()),
            Err(Rejection::Refused(refusal)) => {
                let offers = plan.alternatives(&refusal.terms, moment);
                Ok(Rehearsed::Refused(refusal, offers))
            }
        }
    }

    /// If it is refused after all, that has no offers yet.
    fn confirm(
        &self,
        state: &mut PlanState,
        rehearsal: Rehearsal,
        delay: Delay,
        turn: &mut Turn,
    ) -> Result<Decided> {
        let mut petition = match self.wish.read(&self.term, &state.plan, turn.now, |_| {})? {
            Step::Petition(petition) => petition,
            Step::Decided(decided) => return Ok(decided),
        };
        let id = NewId::for_booking(&self.term, &mut petition);
        let moment = delay.moment(&state.plan, turn.now);
        match state.plan.confirm(petition, rehearsal, moment) {
            Ok(outcome) => Ok(self.accept(state, outcome, id, turn)),
            Err(Rejection::Invalid(invalid)) => Err(invalid.into()),
            Err(Rejection::Refused(refusal)) => Err(Error::Refused(refusal.into(), Vec::new())),
        }
    }

    fn accept(
        &self,
        state: &mut PlanState,
        outcome: Outcome,
        id: NewId,
        turn: &mut Turn,
    ) -> Decided {
        id.keep();
        let Wish { caller, key, lock, .. } = &self.wish;
        if let Some(lock) = lock.clone() {
            turn.after_commit(move || drop(lock));
        }
        Decided::Made(state.record(&caller.user, outcome, key.clone(), turn))
    }

    async fn refuse(&self, refusal: Arc<Refusal>, offers: Vec<Offer>) -> Result<Decided> {
        METRICS.refusals.get_or_create(&[("code", refusal.code.as_str())]).inc();
        let mut turn = Turn::at(self.term.now());
        if self.term.refusals.lock().admits(&refusal.terms.owner, turn.now) {
            let event = Event::Refusal(refusal.clone(), self.wish.subject());
            turn.record(&self.wish.caller.user, event);
        }
        self.term.commit(turn).await?;
        Err(Error::Refused(refusal, offers))
    }
}

/// The id of a booking that is being decided. It is given back unless it is kept.
struct NewId<'a> {
    term: &'a Term,
    id: Option<ReservationId>,
}

impl<'a> NewId<'a> {
    fn for_booking(term: &'a Term, petition: &mut Petition) -> Self {
        let Petition::Book { id, .. } = petition else { return Self { term, id: None } };
        *id = term.index.take_id();
        Self { term, id: Some(*id) }
    }

    fn keep(mut self) {
        self.id = None;
    }
}

impl Drop for NewId<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.term.index.give_back(id);
        }
    }
}
