//! Booking as YARN's clients do: in a queue, and under an id that the client brings.

use std::sync::Arc;

use super::{
    deciding::decide,
    edit::{Edit, over},
    rights::may_change,
    wish::{Aim, Decided, Wish},
};
use crate::{
    model::{
        Caller, Duration, Event, Interval, Invalid, PlanName, PlanVersion, Request, Reservation,
        ReservationEvent, ReservationId, Terms, Versions, YarnId,
    },
    runtime::{Lock, Turn},
    service::{
        Conflict, Error, Result,
        state::{Catalog, Term},
    },
};

pub struct Yarn {
    pub(in crate::service) term: Arc<Term>,
}

impl Yarn {
    /// A repeat changes nothing.
    pub async fn submit(
        &self,
        caller: Caller,
        queue: String,
        id: YarnId,
        mut request: Request,
    ) -> Result<()> {
        let (lock, holder) = self.holder(id).await?;
        let catalog = self.term.catalog.now();
        let plan = plan_at(&catalog, &queue)?;
        request.plan = Some(plan.name.clone());
        let Some(holder) = holder else {
            let owner = self.term.plans.existing(&plan.name)?;
            let aim = Aim::Book { request, yarn_id: Some(id) };
            decide(&self.term, &owner, Wish { caller, aim, key: None, lock: Some(lock) }).await?;
            return Ok(());
        };
        may_change(&catalog, &caller, &holder)?;
        let old = &holder.terms;
        let new = request.settle(&plan.settings, &caller.user, self.term.now())?;
        if old.plan == new.plan && old.name == new.name && old.is_placed_like(&new) {
            return Ok(());
        }
        let detail = format!("{id} has another definition; update it, or use a new id");
        Err(Error::Conflict(Conflict::InUse, detail))
    }

    /// What YARN has no words for stays as it was.
    pub async fn update(&self, caller: Caller, id: YarnId, request: Request) -> Result<()> {
        loop {
            let (lock, old) = self.own_holder(&caller, id).await?;
            if !old.is_live(self.term.now()) {
                return Err(over(&old, self.term.now()));
            }
            let Terms { prefer, movable, if_full, shared_with, namespace, .. } = old.terms.clone();
            let request =
                Request { prefer, movable, if_full, shared_with, namespace, ..request.clone() };
            let edit = Edit::Replace(request.into());
            let version = Some(Versions::from(old.version));
            match self.change(caller.clone(), &old, edit, version, lock).await {
                // What was to stay has just been changed by another call.
                Err(Error::Stale(_)) => {}
                outcome => return outcome,
            }
        }
    }

    /// Frees the id. There is nothing to cancel of a reservation that has ended, so that one only
    /// gives up its id.
    pub async fn delete(&self, caller: Caller, id: YarnId) -> Result<()> {
        let (lock, old) = self.own_holder(&caller, id).await?;
        let mut turn = Turn::at(self.term.now());
        if old.is_live(turn.now) {
            return self.change(caller, &old, Edit::Cancel, None, lock).await;
        }
        let mut new = old.next_version(turn.now);
        new.terms.yarn_id = None;
        let what = ReservationEvent::Updated;
        let event = Event::Reservation { what, before: Some(old), after: new.into(), key: None };
        turn.record(&caller.user, event);
        self.term.commit_locked(turn, lock).await
    }

    /// The one with that id, or else all with a window in the interval, in order of booking.
    /// Memory answers, since PostgreSQL would need an index on windows that every booking pays for.
    pub async fn list(
        &self,
        caller: Caller,
        queue: String,
        id: Option<YarnId>,
        interval: Interval,
    ) -> Result<Vec<Arc<Reservation>>> {
        let catalog = self.term.catalog.now();
        let name = &plan_at(&catalog, &queue)?.name;
        let mut found = match id {
            Some(id) => Vec::from_iter(self.holder(id).await?.1),
            None => self.with_window_in(&caller, name, interval).await?,
        };
        found.retain(|one| one.terms.plan == *name && one.status.was_placed());
        let is_own = id.is_some() && found.iter().all(|one| one.terms.owner == caller.user);
        Error::unless(is_own || catalog.rights(&caller, name).see, || {
            format!("{} may list only their own reservations in {queue}, by id", caller.user)
        })?;
        Ok(found)
    }

    async fn with_window_in(
        &self,
        caller: &Caller,
        name: &PlanName,
        interval: Interval,
    ) -> Result<Vec<Arc<Reservation>>> {
        let plan = self.term.plans.existing(name)?;
        self.term.index.has_what_has_ended().await;
        let term = self.term.clone();
        let listing = self.term.question(&caller.user, &plan, move |plan, now| {
            let ended = term.index.ended_yarn_holders(&plan.version().name, now);
            let live = plan.reservations().filter(|one| one.is_live(now));
            let all = live.chain(&ended);
            let mut found: Vec<_> =
                all.filter(|one| has_window_in(one, interval)).cloned().collect();
            found.sort_unstable_by_key(|one| one.id);
            found
        });
        listing.await
    }

    async fn change(
        &self,
        caller: Caller,
        old: &Reservation,
        edit: Edit,
        version: Option<Versions>,
        lock: Lock,
    ) -> Result<()> {
        let plan = self.term.plans.existing(&old.terms.plan)?;
        let aim = Aim::Change { id: old.id, edit, version };
        match decide(&self.term, &plan, Wish { caller, aim, key: None, lock: Some(lock) }).await? {
            Decided::Made(_) => Ok(()),
            Decided::NotInPlan => Err(Error::NotFound(YarnId::of(old).to_string())),
        }
    }

    /// A live reservation that was booked another way has an id made of its own.
    async fn holder(&self, id: YarnId) -> Result<(Lock, Option<Arc<Reservation>>)> {
        let (lock, mut holder) = self.term.lock_yarn_id(id).await?;
        let own_id = ReservationId(id.serial);
        if holder.is_none() && self.term.index.may_be_accepted_at(own_id, id.stamp) {
            let stored = self.term.store.reservation(own_id, None).await?;
            holder = stored.filter(|one| one.is_live(self.term.now()) && YarnId::of(one) == id);
        }
        Ok((lock, holder))
    }

    async fn own_holder(&self, caller: &Caller, id: YarnId) -> Result<(Lock, Arc<Reservation>)> {
        let (lock, holder) = self.holder(id).await?;
        let holder = holder.ok_or_else(|| Error::NotFound(id.to_string()))?;
        may_change(&self.term.catalog.now(), caller, &holder)?;
        Ok((lock, holder))
    }
}

/// `NAME` and `root.NAME` are the plan of that name. A deeper path is the plan that hangs there.
fn plan_at<'a>(catalog: &'a Catalog, queue: &str) -> Result<&'a PlanVersion> {
    let below_root = queue.strip_prefix("root.").unwrap_or(queue);
    let hangs_there = |plan: &&PlanVersion| {
        let path = plan.settings.queue(&plan.name);
        path.is_some_and(|path| path.as_str().strip_prefix("root.") == Some(below_root))
    };
    let named = below_root.parse().ok().and_then(|name: PlanName| catalog.plans.get(&name));
    named.or_else(|| catalog.plans.values().find(hangs_there)).ok_or_else(|| {
        Invalid::new("queue", format!("there is no plan for the queue {queue:.255}")).into()
    })
}

fn has_window_in(Reservation { terms, series, .. }: &Reservation, interval: Interval) -> bool {
    let meets = |window: Interval| window.start < interval.end && interval.start < window.end;
    let Some(series) = series else { return meets(terms.window()) };
    let first_key = interval.start - terms.window().length() + Duration::TICK;
    let mut keys = series.schedule.keys(Interval::new(first_key, interval.end));
    keys.any(|key| terms.is_regular(key)) || terms.moves().any(|(_, window)| meets(window))
}
