//! A plan's load over time: what is to come from memory, and what has passed from the store.

use super::Calendars;
use crate::{
    model::{Caller, Interval, Invalid, PlanName},
    plan::{Availability, past_availability},
    runtime::at_leisure,
    service::Result,
};

impl Calendars {
    pub async fn availability(
        &self,
        caller: &Caller,
        name: PlanName,
        interval: Interval,
    ) -> Result<Vec<Availability>> {
        self.term.catalog.now().plan_for(caller, &name)?;
        if interval.is_empty() {
            return Err(Invalid::new("to", "must be after `from`").into());
        }
        let plan = self.term.plans.existing(&name)?;
        let coming = self.term.question(&caller.user, &plan, move |plan, now| {
            (plan.availability(interval.since(now)), interval.until(now))
        });
        let (coming, past) = coming.await?;
        let mut steps = Vec::new();
        if !past.is_empty() {
            let versions = self.capacity_during(&name, past).await?;
            let reservations = self.past_reservations(&name, past, &versions).await?;
            steps = at_leisure(move || past_availability(&versions, &reservations, past)).await;
        }
        steps.extend(coming);
        let most = Availability::most_steps(
            steps.iter().map(|step| step.capacity.iter().len()).max().unwrap_or(0),
        );
        if let Some(excess) = steps.get(most) {
            let detail =
                format!("the answer has over {most} steps; ask up to {}", excess.interval.start);
            return Err(Invalid::new("to", detail).into());
        }
        steps.dedup_by(|next, kept| {
            let alike = next.capacity == kept.capacity && next.free == kept.free;
            if alike {
                kept.interval.end = next.interval.end;
            }
            alike
        });
        Ok(steps)
    }
}
