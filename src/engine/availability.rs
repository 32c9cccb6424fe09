//! A plan's load over time: what is to come from memory, and what has passed from the store.

use super::{Engine, Error, Result, booking::pass_time};
use crate::{
    model::{Caller, Interval, Invalid, PlanName},
    plan::{Availability, past_availability},
};

impl Engine {
    pub async fn availability(
        &self,
        caller: &Caller,
        name: PlanName,
        interval: Interval,
    ) -> Result<Vec<Availability>> {
        self.plan_settings(caller, &name)?;
        if interval.is_empty() {
            return Err(Invalid::new("to", "must be after `from`").into());
        }
        let asked = name.clone();
        let coming = self.plan_for(caller.user.clone(), move |planning, turn| {
            let plan =
                planning.plans.get_mut(&asked).ok_or_else(|| Error::not_found("plan", &asked))?;
            pass_time(plan, turn);
            Ok((plan.availability(interval.since(turn.now)), interval.until(turn.now)))
        });
        let (coming, past) = coming.await?;
        let mut steps = Vec::new();
        if !past.is_empty() {
            let versions = self.capacity_during(&name, past).await?;
            let reservations = self.past_reservations(&name, past, &versions).await?;
            let counting = tokio::task::spawn_blocking(move || {
                past_availability(&versions, &reservations, past)
            });
            steps = counting.await.expect("counting does not panic");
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
            let alike = (&next.capacity, &next.free) == (&kept.capacity, &kept.free);
            kept.interval.end = if alike { next.interval.end } else { kept.interval.end };
            alike
        });
        Ok(steps)
    }
}
