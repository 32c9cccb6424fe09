//! What a calendar shows: what is live from memory, and what has passed from the store.

use foldhash::HashSet;

use super::{Engine, Error, Result, booking::pass_time};
use crate::{
    model::{
        Calendar, CalendarQuery, Caller, Duration, Interval, Invalid, PlanName, ReservationId,
        Usage,
    },
    plan::{Viewer, calendar},
};

const LONGEST: Duration = Duration::DAY.times(62);

impl Engine {
    pub async fn calendar(
        &self,
        caller: Caller,
        name: PlanName,
        query: CalendarQuery,
    ) -> Result<Calendar> {
        let settings = self.plan_settings(&caller, &name)?.settings;
        let sees_others = self.term()?.directory().shows(&name, &caller);
        let interval = Interval::new(query.from, query.to);
        if interval.is_empty() || interval.length() > LONGEST {
            let detail = format!("must be after `from`, by at most {LONGEST}");
            return Err(Invalid::new("to", detail).into());
        }
        // The owner only hands out references; the drawing holds up no booking.
        let asked = name.clone();
        let live = self.plan_for(caller.user.clone(), move |planning, turn| {
            let plan =
                planning.plans.get_mut(&asked).ok_or_else(|| Error::not_found("plan", &asked))?;
            pass_time(plan, turn);
            let found = plan.reservations().filter(|one| one.span.overlaps(interval));
            Ok((found.cloned().collect::<Vec<_>>(), turn.now))
        });
        let (mut reservations, now) = live.await?;
        let versions = self.capacity_during(&name, interval).await?;
        let past = self.past_reservations(&name, interval.until(now), &versions).await?;
        let drawing = tokio::task::spawn_blocking(move || {
            let begun = reservations.iter().filter(|one| one.span.start < now);
            let known: HashSet<_> = begun.map(|one| one.id).collect();
            reservations.extend(past.into_iter().filter(|one| !known.contains(&one.id)));
            let viewer = Viewer { user: &caller.user, sees_others };
            calendar(&query, (&versions, &settings.nodes), &reservations, &viewer, now)
        });
        Ok(drawing.await.expect("drawing does not panic")?)
    }

    pub async fn usage(&self, caller: &Caller, id: ReservationId) -> Result<Vec<Usage>> {
        self.reservation(caller, id).await?;
        Ok(self.store().usage(id).await?)
    }
}
