//! Booking, and who may do so.

mod changes;
mod yarn;

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use super::{
    Engine, Error, Planning, Result, Turn, keys, metrics::METRICS, tenancy::choose_namespace,
};
use crate::{
    model::{
        Caller, Duration, Event, Idempotency, IdempotencyKey, Invalid, PlanName, Refusal,
        Rejection, Request, Reservation, ReservationEvent, ReservationId, Rights, Terms, Timestamp,
        UserName, Versions, YarnId,
    },
    plan::{Ask, Moment, Offers, Plan, Repair},
};

/// A client that retries in a loop must not fill the disk.
const REFUSALS_RECORDED_PER_HOUR: u32 = 1000;

/// What a caller attaches to a change.
#[derive(Debug, Clone, Default)]
pub struct Conditions {
    pub key: Option<IdempotencyKey>,
    /// The change fails unless one of these is still current.
    pub version: Option<Versions>,
}

enum Decided {
    Now(Arc<Reservation>),
    /// An earlier call with the same key made this version.
    Before(ReservationId, u32),
    /// It is not in memory, so it is long over, or never was.
    Unknown(ReservationId),
}

impl Engine {
    pub async fn book(
        &self,
        caller: Caller,
        request: Request,
        key: Option<IdempotencyKey>,
    ) -> Result<Arc<Reservation>> {
        let key = keys::tie(key, &("book", &request));
        let booking = caller.clone();
        let decided = self.plan_for(asker(&caller, &request), move |planning, turn| {
            planning.book(&booking, &request, key, None, turn)
        });
        self.outcome(&caller, decided.await?).await
    }

    pub async fn offers(&self, caller: Caller, request: Request) -> Result<Offers> {
        self.plan_for(asker(&caller, &request), move |planning, turn| {
            let (plan, terms, moment) = planning.terms(&caller, &request, turn)?;
            Ok(plan.offers(&terms, moment)?)
        })
        .await
    }

    async fn outcome(&self, caller: &Caller, decided: Decided) -> Result<Arc<Reservation>> {
        match decided {
            Decided::Now(reservation) => Ok(reservation),
            Decided::Before(id, version) => self.stored(id, Some(version)).await,
            Decided::Unknown(id) => self.own_reservation(caller, id).await,
        }
    }

    async fn own_reservation(
        &self,
        caller: &Caller,
        id: ReservationId,
    ) -> Result<Arc<Reservation>> {
        let reservation = self.stored(id, None).await?;
        let term = self.term()?;
        let directory = term.directory();
        let plan = directory.plans.get(&reservation.terms.plan);
        let administers =
            plan.map_or(caller.is_admin(), |plan| directory.rights(plan, caller).administer);
        may_change(caller, administers, &reservation)?;
        Ok(reservation)
    }
}

impl Planning {
    fn book(
        &mut self,
        caller: &Caller,
        request: &Request,
        key: Option<Idempotency>,
        yarn_id: Option<YarnId>,
        turn: &mut Turn,
    ) -> Result<Decided> {
        if let Some((id, version)) = self.keys.outcome(&caller.user, key.as_ref())? {
            return Ok(Decided::Before(id, version));
        }
        let id = ReservationId(self.last_reservation.0 + 1);
        let (plan, terms, moment) = self.terms(caller, request, turn)?;
        let ask = Ask::Book { id, terms: Terms { yarn_id, ..terms }, within: request.within() };
        match plan.decide(ask, moment) {
            Ok(crate::plan::Outcome { reservation, repairs, .. }) => {
                record_repairs(&repairs, &UserName::SERVER, turn);
                self.last_reservation = id;
                Ok(self.accept(caller, ReservationEvent::Booked, None, reservation, key, turn))
            }
            Err(rejection) => Err(self.reject(caller, rejection, None, moment, turn)),
        }
    }

    /// The plan and the terms of a new request, if the caller may make it.
    fn terms(
        &mut self,
        caller: &Caller,
        request: &Request,
        turn: &mut Turn,
    ) -> Result<(&mut Plan, Terms, Moment)> {
        let now = turn.now;
        let plan = named(&mut self.plans, &request.plan.clone().unwrap_or_default())?;
        let mut terms = request.settle(plan.settings(), &caller.user, now)?;
        may_ask(
            caller,
            plan.settings().access.rights(caller, &self.groups),
            &terms,
            plan.settings().max_priority,
        )?;
        choose_namespace(caller, &plan.settings().target, &self.groups, &mut terms, None)?;
        pass_time(plan, turn);
        let moment = self.following.respect_grace(plan, &terms, now);
        Ok((plan, terms, moment))
    }

    fn accept(
        &mut self,
        caller: &Caller,
        what: ReservationEvent,
        before: Option<Arc<Reservation>>,
        reservation: Arc<Reservation>,
        key: Option<Idempotency>,
        turn: &mut Turn,
    ) -> Decided {
        if let Some(key) = &key {
            self.keys.insert(&caller.user, key, (reservation.id, reservation.version), turn.now);
        }
        turn.record(
            &caller.user,
            Event::Reservation { what, before, after: reservation.clone(), key },
        );
        Decided::Now(reservation)
    }

    fn reject(
        &mut self,
        caller: &Caller,
        rejection: Rejection,
        id: Option<ReservationId>,
        moment: Moment,
        turn: &mut Turn,
    ) -> Error {
        let refusal: Arc<Refusal> = match rejection {
            Rejection::Invalid(invalid) => return invalid.into(),
            Rejection::Refused(refusal) => refusal.into(),
        };
        METRICS.refusals.get_or_create(&[("code", refusal.code.as_str())]).inc();
        if self.refusals.admits(&refusal.terms.owner, turn.now) {
            turn.record(&caller.user, Event::Refusal(refusal.clone(), id));
        }
        let plan = self.plans.get_mut(&refusal.terms.plan).expect("this plan has just refused");
        let offers = plan.alternatives(&refusal.terms, moment);
        Error::Refused(refusal, offers)
    }
}

/// A portal that books for everyone with one token is not slowed by one user's hard requests.
fn asker(caller: &Caller, request: &Request) -> UserName {
    request.owner.as_ref().filter(|_| caller.is_admin()).unwrap_or(&caller.user).clone()
}

/// Time changes reservations too: series meet, and those who wait are admitted or give up.
pub fn pass_time(plan: &mut Plan, turn: &mut Turn) {
    record_repairs(&plan.advance(turn.now), &UserName::SERVER, turn);
}

/// A reservation that is about to be changed, and its plan.
pub fn as_of_now<'a>(
    plans: &'a mut BTreeMap<PlanName, Plan>,
    id: ReservationId,
    turn: &mut Turn,
) -> Option<(Arc<Reservation>, &'a mut Plan)> {
    let plan = plans.values_mut().find(|plan| plan.reservation(id).is_some())?;
    pass_time(plan, turn);
    Some((plan.reservation(id)?.clone(), plan))
}

pub fn record_repairs(repairs: &[Repair], by: &UserName, turn: &mut Turn) {
    for repair in repairs {
        turn.record(
            by,
            Event::Reservation {
                what: repair.event,
                before: Some(repair.before.clone()),
                after: repair.reservation.clone(),
                key: None,
            },
        );
    }
}

fn named<'a>(plans: &'a mut BTreeMap<PlanName, Plan>, name: &PlanName) -> Result<&'a mut Plan> {
    plans
        .get_mut(name)
        .ok_or_else(|| Invalid::new("plan", format!("there is no plan {name}")).into())
}

fn may_ask(caller: &Caller, rights: Rights, terms: &Terms, max_priority: i32) -> Result<()> {
    let plan = &terms.plan;
    Error::unless(rights.book, || format!("{} may not book in plan {plan}", caller.user))?;
    Error::unless(rights.administer || terms.owner == caller.user, || {
        "only an administrator may book for someone else".into()
    })?;
    Error::unless(rights.administer || terms.priority <= max_priority, || {
        format!("in plan {plan}, only an administrator may use a priority above {max_priority}")
    })
}

fn may_change(caller: &Caller, administers: bool, reservation: &Reservation) -> Result<()> {
    Error::unless(administers || reservation.terms.owner == caller.user, || {
        format!("reservation {} belongs to another user", reservation.id)
    })
}

/// Counts each owner's refusals in this hour.
#[derive(Default)]
pub struct RefusalCap {
    hour: Option<Timestamp>,
    counts: HashMap<UserName, u32>,
}

impl RefusalCap {
    fn admits(&mut self, owner: &UserName, now: Timestamp) -> bool {
        let hour = now.round_down(Duration::HOUR);
        if self.hour.replace(hour) != Some(hour) {
            self.counts = HashMap::default();
        }
        let count = self.counts.entry(owner.clone()).or_default();
        *count = count.saturating_add(1);
        *count <= REFUSALS_RECORDED_PER_HOUR
    }
}
