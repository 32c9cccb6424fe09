//! Booking as YARN's clients do: in a queue, and under an id that the client brings.

use std::sync::Arc;

use super::{
    changes::{Edit, over},
    may_change,
};
use crate::{
    engine::{Conflict, Engine, Error, Planning, Result, Turn},
    model::{
        Caller, Duration, Interval, Invalid, PlanName, Request, Reservation, ReservationEvent,
        ReservationId, Rights, Terms, YarnId,
    },
    plan::{self, Plan},
};

impl Engine {
    /// A repeat changes nothing.
    pub async fn yarn_submit(
        &self,
        caller: Caller,
        queue: String,
        id: YarnId,
        mut request: Request,
    ) -> Result<()> {
        self.plan_for(caller.user.clone(), move |planning, turn| {
            let holder = planning.holder(id, turn);
            let plan = planning.plan_at(&queue)?;
            request.plan = Some(plan.version().name.clone());
            let Some(holder) = holder else {
                return planning.book(&caller, &request, None, Some(id), turn).map(drop);
            };
            may_change(&caller, planning.rights(&caller, &holder.terms.plan).administer, &holder)?;
            let (old, new) =
                (&holder.terms, request.settle(plan.settings(), &caller.user, turn.now)?);
            if (&old.plan, &old.name) == (&new.plan, &new.name) && old.is_placed_like(&new) {
                return Ok(());
            }
            let detail = format!("{id} has another definition; update it, or use a new id");
            Err(Error::Conflict(Conflict::InUse, detail))
        })
        .await
    }

    /// What YARN has no words for stays as it was.
    pub async fn yarn_update(&self, caller: Caller, id: YarnId, request: Request) -> Result<()> {
        self.plan_for(caller.user.clone(), move |planning, turn| {
            let old = planning.own_holder(&caller, id, turn)?;
            if !old.is_live(turn.now) {
                return Err(over(&old, turn.now));
            }
            let Terms { prefer, movable, if_full, shared_with, namespace, .. } = old.terms.clone();
            let request = Request { prefer, movable, if_full, shared_with, namespace, ..request };
            planning.change(&caller, old.id, Edit::Replace(request.into()), None, None, turn)?;
            Ok(())
        })
        .await
    }

    /// Frees the id. There is nothing to cancel of a reservation that has ended, so that one only
    /// gives up its id.
    pub async fn yarn_delete(&self, caller: Caller, id: YarnId) -> Result<()> {
        self.plan_for(caller.user.clone(), move |planning, turn| {
            let old = planning.own_holder(&caller, id, turn)?;
            if old.is_live(turn.now) {
                planning.change(&caller, old.id, Edit::Cancel, None, None, turn)?;
            } else {
                let mut new = old.next_version(turn.now);
                new.terms.yarn_id = None;
                planning.yarn_ids.holders(turn).remove(&id);
                planning.accept(
                    &caller,
                    ReservationEvent::Updated,
                    Some(old),
                    new.into(),
                    None,
                    turn,
                );
            }
            Ok(())
        })
        .await
    }

    /// The one with that id, or else all with a window in the interval, in order of booking.
    /// Memory answers, since PostgreSQL would need an index on windows that every booking pays for.
    pub async fn yarn_list(
        &self,
        caller: Caller,
        queue: String,
        id: Option<YarnId>,
        interval: Interval,
    ) -> Result<Vec<Arc<Reservation>>> {
        let listing = self.plan_for(caller.user.clone(), move |planning, turn| {
            let name = planning.plan_at(&queue)?.version().name.clone();
            let found = match id {
                Some(id) => Vec::from_iter(planning.holder(id, turn)),
                None => {
                    let others = planning.plans[&name].reservations();
                    let others =
                        others.filter(|one| one.terms.yarn_id.is_none() && one.is_live(turn.now));
                    let all = planning.yarn_ids.holders(turn).values().chain(others);
                    all.filter(|one| has_window_in(one, interval)).cloned().collect()
                }
            };
            let found: Vec<_> = found
                .into_iter()
                .filter(|one| one.terms.plan == name && one.status.was_placed())
                .collect();
            let is_own = id.is_some() && found.iter().all(|one| one.terms.owner == caller.user);
            Error::unless(is_own || planning.rights(&caller, &name).see, || {
                format!("{} may list only their own reservations in {queue}, by id", caller.user)
            })?;
            Ok(found)
        });
        let mut found = listing.await?;
        found.sort_unstable_by_key(|one| one.id);
        Ok(found)
    }
}

impl Planning {
    /// `NAME` and `root.NAME` are the plan of that name. A deeper path is the plan that hangs there.
    fn plan_at(&self, queue: &str) -> Result<&Plan> {
        let below_root = queue.strip_prefix("root.").unwrap_or(queue);
        let hangs_there = |plan: &&Plan| {
            let path = plan.settings().queue(&plan.version().name);
            path.is_some_and(|path| path.as_str().strip_prefix("root.") == Some(below_root))
        };
        let named = below_root.parse().ok().and_then(|name: PlanName| self.plans.get(&name));
        named.or_else(|| self.plans.values().find(hangs_there)).ok_or_else(|| {
            Invalid::new("queue", format!("there is no plan for the queue {queue:.255}")).into()
        })
    }

    fn holder(&mut self, id: YarnId, turn: &Turn) -> Option<Arc<Reservation>> {
        let holder = self.yarn_ids.holders(turn).get(&id).or_else(|| {
            let own_id = ReservationId(id.serial);
            let found = plan::find(&self.plans, own_id).map(|(_, found)| found);
            found.filter(|one| one.is_live(turn.now) && YarnId::of(one) == id)
        });
        holder.cloned()
    }

    fn own_holder(&mut self, caller: &Caller, id: YarnId, turn: &Turn) -> Result<Arc<Reservation>> {
        let holder = self.holder(id, turn).ok_or_else(|| Error::NotFound(id.to_string()))?;
        may_change(caller, self.rights(caller, &holder.terms.plan).administer, &holder)?;
        Ok(holder)
    }

    /// The plan may have been removed.
    fn rights(&self, caller: &Caller, plan: &PlanName) -> Rights {
        let all = caller.is_admin();
        let rights = |plan: &Plan| plan.settings().access.rights(caller, &self.groups);
        self.plans.get(plan).map_or(Rights { see: all, book: all, administer: all }, rights)
    }
}

fn has_window_in(Reservation { terms, series, .. }: &Reservation, interval: Interval) -> bool {
    let meets = |window: Interval| window.start < interval.end && interval.start < window.end;
    let Some(series) = series else { return meets(terms.window()) };
    let first_key = interval.start - terms.window().length() + Duration::TICK;
    let mut keys = series.schedule.keys(Interval::new(first_key, interval.end));
    keys.any(|key| terms.is_regular(key)) || terms.moves().any(|(_, window)| meets(window))
}
