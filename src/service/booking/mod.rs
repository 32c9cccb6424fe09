//! Booking, changing and reading reservations.

mod deciding;
mod edit;
mod grace;
mod reading;
mod rights;
mod wish;
mod yarn;

use std::sync::Arc;

use self::{
    deciding::decide,
    wish::{Aim, Decided, Wish},
};
pub use self::{edit::Edit, yarn::Yarn};
use super::{
    Error, Result,
    state::{PlanHandle, Term, tie},
};
use crate::{
    model::{
        Caller, Idempotency, IdempotencyKey, Invalid, PlanName, Request, Reservation,
        ReservationId, Versions,
    },
    plan::Offers,
    runtime::Lock,
};

pub struct Bookings {
    pub(super) term: Arc<Term>,
}

/// What a caller attaches to a change.
#[derive(Debug, Clone, Default)]
pub struct Conditions {
    pub key: Option<IdempotencyKey>,
    /// The change fails unless one of these is still current.
    pub version: Option<Versions>,
}

/// Whether a call is the first with its key.
enum KeyUse {
    /// A repeat waits for the lock.
    First(Option<Lock>),
    Repeat(Arc<Reservation>),
}

impl Bookings {
    pub async fn book(
        &self,
        caller: Caller,
        request: Request,
        key: Option<IdempotencyKey>,
    ) -> Result<Arc<Reservation>> {
        let key = tie(key, &("book", &request));
        let lock = match self.use_key(&caller, key.as_ref()).await? {
            KeyUse::First(lock) => lock,
            KeyUse::Repeat(first_outcome) => return Ok(first_outcome),
        };
        let plan = self.plan_of(&request)?;
        let wish = Wish { caller, aim: Aim::Book { request, yarn_id: None }, key, lock };
        match decide(&self.term, &plan, wish).await {
            Ok(Decided::Made(reservation)) => Ok(reservation),
            Ok(Decided::NotInPlan) | Err(Error::NotFound(_)) => Err(no_plan(&plan.name)),
            Err(error) => Err(error),
        }
    }

    pub async fn offers(&self, caller: Caller, request: Request) -> Result<Offers> {
        let plan = self.plan_of(&request)?;
        let asker = wish::asker(&caller, &request);
        let term = self.term.clone();
        let asking = self.term.question(&asker, &plan, move |plan, now| {
            let terms = wish::new_terms(&term, &caller, &request, plan, now)?;
            let moment = grace::delay_for(&term, plan, &terms, now).moment(plan, now);
            Ok(plan.offers(&terms, moment)?)
        });
        asking.await?
    }

    pub async fn change(
        &self,
        caller: Caller,
        id: ReservationId,
        edit: Edit,
        Conditions { key, version }: Conditions,
    ) -> Result<Arc<Reservation>> {
        let key = tie(key, &("change", id, &edit));
        let lock = match self.use_key(&caller, key.as_ref()).await? {
            KeyUse::First(lock) => lock,
            KeyUse::Repeat(first_outcome) => return Ok(first_outcome),
        };
        let ends = edit.ends();
        if let Some(plan) = self.term.owner_of(id).await? {
            let aim = Aim::Change { id, edit, version };
            let wish = Wish { caller: caller.clone(), aim, key, lock };
            match decide(&self.term, &plan, wish).await {
                Ok(Decided::Made(reservation)) => return Ok(reservation),
                // The latter if its plan has been removed meanwhile.
                Ok(Decided::NotInPlan) | Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        // It is long over, or never was.
        let stored = self.stored(id, None).await?;
        rights::may_change(&self.term.catalog.now(), &caller, &stored)?;
        if ends { Ok(stored) } else { Err(edit::over(&stored, self.term.now())) }
    }

    async fn use_key(&self, caller: &Caller, key: Option<&Idempotency>) -> Result<KeyUse> {
        let Some(key) = key else { return Ok(KeyUse::First(None)) };
        Ok(match self.term.lock_key(&caller.user, key).await? {
            (lock, None) => KeyUse::First(Some(lock)),
            (_, Some((id, version))) => KeyUse::Repeat(self.stored(id, Some(version)).await?),
        })
    }

    fn plan_of(&self, request: &Request) -> Result<Arc<PlanHandle>> {
        let name = request.plan.clone().unwrap_or_default();
        let plan = self.term.plans.get(&name).ok_or_else(|| no_plan(&name))?;
        if plan.is_closing() {
            return Err(Invalid::new("plan", format!("plan {name} is being removed")).into());
        }
        Ok(plan)
    }
}

fn no_plan(name: &PlanName) -> Error {
    Invalid::new("plan", format!("there is no plan {name}")).into()
}
