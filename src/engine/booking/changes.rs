//! Changing a reservation that exists.

use std::sync::Arc;

use serde::Serialize;

use super::{Conditions, Decided, as_of_now, may_ask, may_change, record_repairs};
use crate::{
    engine::{Conflict, Engine, Error, Planning, Result, Turn, keys, tenancy::choose_namespace},
    model::{
        Caller, Idempotency, Interval, Invalid, Replaced, Request, Reservation, ReservationId,
        Resize, Status, Terms, Timestamp, UserName, Versions, Window,
    },
    plan::{Ask, Moment, Plan},
};

#[derive(Serialize)]
pub(super) enum Edit {
    Replace(Box<Request>),
    Resize(Resize),
    Skip(Timestamp),
    /// The key, the new earliest start and, if it is given, the new deadline.
    Move(Timestamp, Timestamp, Option<Timestamp>),
    Release,
    Cancel,
}

type Changed = Result<Arc<Reservation>>;

impl Engine {
    pub async fn update(
        &self,
        caller: Caller,
        id: ReservationId,
        request: Request,
        conditions: Conditions,
    ) -> Changed {
        self.change(caller, id, Edit::Replace(request.into()), conditions).await
    }

    pub async fn resize(
        &self,
        caller: Caller,
        id: ReservationId,
        resize: Resize,
        conditions: Conditions,
    ) -> Changed {
        self.change(caller, id, Edit::Resize(resize), conditions).await
    }

    pub async fn skip(
        &self,
        caller: Caller,
        id: ReservationId,
        key: Timestamp,
        conditions: Conditions,
    ) -> Changed {
        self.change(caller, id, Edit::Skip(key), conditions).await
    }

    /// With no deadline, the occurrence's window keeps its length.
    pub async fn move_occurrence(
        &self,
        caller: Caller,
        id: ReservationId,
        key: Timestamp,
        (earliest_start, deadline): (Timestamp, Option<Timestamp>),
        conditions: Conditions,
    ) -> Changed {
        self.change(caller, id, Edit::Move(key, earliest_start, deadline), conditions).await
    }

    pub async fn release(
        &self,
        caller: Caller,
        id: ReservationId,
        conditions: Conditions,
    ) -> Changed {
        self.change(caller, id, Edit::Release, conditions).await
    }

    pub async fn cancel(
        &self,
        caller: Caller,
        id: ReservationId,
        conditions: Conditions,
    ) -> Changed {
        self.change(caller, id, Edit::Cancel, conditions).await
    }

    async fn change(
        &self,
        caller: Caller,
        id: ReservationId,
        edit: Edit,
        Conditions { key, version }: Conditions,
    ) -> Changed {
        let (by, key, ends) = (caller.clone(), keys::tie(key, &("change", id, &edit)), edit.ends());
        let changing = self.plan_for(caller.user.clone(), move |planning, turn| {
            planning.change(&by, id, edit, version, key, turn)
        });
        match changing.await? {
            Decided::Unknown(_) if !ends => {
                Err(over(&*self.own_reservation(&caller, id).await?, self.now()))
            }
            decided => self.outcome(&caller, decided).await,
        }
    }
}

impl Edit {
    /// Ending what is already over changes nothing, and is no error.
    fn ends(&self) -> bool {
        matches!(self, Self::Release | Self::Cancel)
    }
}

impl Planning {
    pub(super) fn change(
        &mut self,
        caller: &Caller,
        id: ReservationId,
        edit: Edit,
        version: Option<Versions>,
        key: Option<Idempotency>,
        turn: &mut Turn,
    ) -> Result<Decided> {
        if let Some((id, version)) = self.keys.outcome(&caller.user, key.as_ref())? {
            return Ok(Decided::Before(id, version));
        }
        let now = turn.now;
        let Some((old, plan)) = as_of_now(&mut self.plans, id, turn) else {
            return Ok(Decided::Unknown(id));
        };
        let rights = plan.settings().access.rights(caller, &self.groups);
        may_change(caller, rights.administer, &old)?;
        if !old.is_live(now) {
            return if edit.ends() { Ok(Decided::Now(old)) } else { Err(over(&old, now)) };
        }
        Error::unless_current(version, old.version)?;
        let max_priority = plan.settings().max_priority.max(old.terms.priority);
        let allow = |plan: &Plan, terms: &Terms| {
            may_ask(caller, rights, terms, max_priority)
                .map(|()| self.following.respect_grace(plan, terms, now))
        };
        let within = Interval::ALWAYS;
        let (moment, ask) = match edit {
            Edit::Cancel => (Moment::at(now), Ask::Cancel { id, reason: None }),
            Edit::Release if !old.is_running(now) => return Err(not_running(&old, now)),
            Edit::Release => (Moment::at(now), Ask::Release { id, reason: None }),
            Edit::Skip(key) => {
                (Moment::at(now), Ask::Update { id, terms: except(&old, key, None)?, within })
            }
            Edit::Resize(resize) => (allow(plan, &old.terms)?, Ask::Resize { id, resize }),
            Edit::Move(key, earliest_start, deadline) => {
                let deadline = deadline.unwrap_or(earliest_start + old.terms.window().length());
                let window = Window { earliest_start, deadline };
                let terms = except(&old, key, Some(window))?;
                (allow(plan, &terms.once_within(window.into()))?, Ask::Update { id, terms, within })
            }
            Edit::Replace(request) => {
                let within = request.within();
                let mut terms = new_terms(plan, &old, *request, now)?;
                choose_namespace(
                    caller,
                    &plan.settings().target,
                    &self.groups,
                    &mut terms,
                    old.terms.namespace.as_ref(),
                )?;
                (allow(plan, &terms)?, Ask::Update { id, terms, within })
            }
        };
        let crate::plan::Outcome { event, reservation: new, repairs, .. } = match plan
            .decide(ask, moment)
        {
            Ok(new) => new,
            Err(rejection) => return Err(self.reject(caller, rejection, Some(id), moment, turn)),
        };
        let decided = self.accept(caller, event, Some(old), new, key, turn);
        record_repairs(&repairs, &UserName::SERVER, turn);
        Ok(decided)
    }
}

fn except(old: &Reservation, key: Timestamp, window: Option<Window>) -> Result<Terms> {
    let mut terms = old.terms.clone();
    let recurrence = terms.recurrence.as_mut();
    let recurrence =
        recurrence.ok_or_else(|| Invalid::new("occurrence", "the reservation does not recur"))?;
    recurrence.except(key, window);
    let clocks = old.series.as_ref().and_then(|series| series.schedule.clocks().cloned());
    let checked = recurrence.check(terms.earliest_start, clocks);
    checked.map_err(|invalid| Invalid::new("occurrence", invalid.detail))?;
    Ok(terms)
}

fn new_terms(
    plan: &Plan,
    old: &Reservation,
    mut request: Request,
    now: Timestamp,
) -> Result<Terms> {
    if *request.plan.get_or_insert_with(|| old.terms.plan.clone()) != old.terms.plan {
        let detail = "a reservation stays in its plan; cancel it and book again";
        return Err(Invalid::new("plan", detail).into());
    }
    if request.owner.as_ref().is_some_and(|owner| *owner != old.terms.owner) {
        return Err(Invalid::new("owner", "a reservation keeps its owner").into());
    }
    if old.span.start <= now {
        request.earliest_start.get_or_insert(old.terms.earliest_start);
    }
    if let Some(recurrence) = &mut request.recurrence {
        let first = request.earliest_start.unwrap_or(now);
        let is_coming = &|key| old.occurrence(key).is_some_and(|one| !one.has_begun(now));
        let old = Replaced { terms: &old.terms, is_coming, zone: None };
        recurrence.carry_exceptions(first, old, now)?;
    }
    let terms = request.settle(plan.settings(), &old.terms.owner, now)?;
    Ok(Terms { yarn_id: old.terms.yarn_id, ..terms })
}

fn not_running(reservation: &Reservation, now: Timestamp) -> Error {
    let placements = reservation
        .occurrences_in_order(Interval::ALWAYS.since(now))
        .flat_map(|one| one.allocation);
    let next = placements.map(|placement| placement.start).find(|start| *start >= now);
    let next = next.map(|start| format!("; it next starts at {start}")).unwrap_or_default();
    let detail = format!(
        "nothing of reservation {} is running{next}; cancel it to free what is to come",
        reservation.id
    );
    Error::Conflict(Conflict::NotRunning, detail)
}

pub(super) fn over(reservation: &Reservation, now: Timestamp) -> Error {
    let state = if reservation.status == Status::Released {
        "released"
    } else {
        reservation.state(now).as_str()
    };
    let detail = format!("reservation {} is {state}, and cannot change", reservation.id);
    Error::Conflict(Conflict::Over, detail)
}
