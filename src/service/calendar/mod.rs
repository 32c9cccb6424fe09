//! What a calendar shows: what is live from memory, and what has passed from the store.

mod availability;
mod drawing;
mod past;

use std::sync::Arc;

use foldhash::HashSet;

use self::drawing::{Viewer, calendar};
use super::{Result, state::Term};
use crate::{
    model::{Caller, Duration, Interval, Invalid, PlanName},
    runtime::at_leisure,
    wire::{Calendar, CalendarQuery},
};

const LONGEST: Duration = Duration::DAY.times(62);

pub struct Calendars {
    pub(super) term: Arc<Term>,
}

impl Calendars {
    pub async fn calendar(
        &self,
        caller: Caller,
        name: PlanName,
        query: CalendarQuery,
    ) -> Result<Calendar> {
        let catalog = self.term.catalog.now();
        let settings = catalog.plan_for(&caller, &name)?.settings.clone();
        let sees_others = catalog.rights(&caller, &name).see;
        let interval = Interval::new(query.from, query.to);
        if interval.is_empty() || interval.length() > LONGEST {
            let detail = format!("must be after `from`, by at most {LONGEST}");
            return Err(Invalid::new("to", detail).into());
        }
        let plan = self.term.plans.existing(&name)?;
        let live = self.term.question(&caller.user, &plan, move |plan, now| {
            let found = plan.reservations().filter(|one| one.span.overlaps(interval));
            (found.cloned().collect::<Vec<_>>(), now)
        });
        let (mut reservations, now) = live.await?;
        let versions = self.capacity_during(&name, interval).await?;
        let past = self.past_reservations(&name, interval.until(now), &versions).await?;
        let drawing = at_leisure(move || {
            let begun = reservations.iter().filter(|one| one.span.start < now);
            let known: HashSet<_> = begun.map(|one| one.id).collect();
            reservations.extend(past.into_iter().filter(|one| !known.contains(&one.id)));
            let viewer = Viewer { user: &caller.user, sees_others };
            calendar(&query, (&versions, &settings.nodes), &reservations, &viewer, now)
        });
        Ok(drawing.await?)
    }
}
