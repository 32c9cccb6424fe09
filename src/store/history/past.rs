//! One plan's past, a row at a time, since all of it need not fit in memory.

use std::sync::Arc;

use crate::{
    model::{Interval, PlanName, PlanVersion, Reservation},
    store::{Result, Store, load::each_plan_version, reservations::during},
};

impl Store {
    /// Those that were in force in the interval, oldest first, and always the first.
    pub async fn each_plan_version(
        &self,
        plan: &PlanName,
        interval: Interval,
        each: impl FnMut(PlanVersion),
    ) -> Result<()> {
        each_plan_version(&mut *self.readers.acquire().await?, Some(plan), interval, each).await
    }

    /// Those that held anything in the interval.
    pub async fn each_reservation(
        &self,
        plan: &PlanName,
        interval: Interval,
        each: impl FnMut(Arc<Reservation>),
    ) -> Result<()> {
        during(&mut *self.readers.acquire().await?, plan, interval, each).await
    }

    /// Whether they are more than so many, which is far quicker to learn than they are to read.
    pub async fn has_more_reservations(
        &self,
        plan: &PlanName,
        interval: Interval,
        than: u32,
    ) -> Result<bool> {
        let query = sqlx::query_scalar!(
            r#"select exists (
                select from reservations
                where superseded_at is null and plan = $1 and $2 < ends_at and starts_at < $3
                    and (not cancelled or starts_at < recorded_at)
                offset $4
            ) as "has_more!""#,
            plan as _,
            interval.start as _,
            interval.end as _,
            i64::from(than),
        );
        Ok(query.fetch_one(&self.readers).await?)
    }
}
