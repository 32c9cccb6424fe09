//! Deleting old history, which happens only when an operator asks.

use anyhow::{Result, ensure};
use serde::Serialize;
use sqlx::Connection;

use crate::{
    model::{Duration, Idempotency, Timestamp},
    store::{Store, load::current_plans, schema},
};

#[derive(Debug, Serialize)]
pub struct Pruned {
    pub reservations: i64,
    pub applications: i64,
    pub containers: i64,
    pub refusals: i64,
    pub events: i64,
}

impl Store {
    /// Deletes what ended longer ago than `age`, all of it or none.
    pub async fn prune(&self, age: Duration, now: Timestamp, is_dry_run: bool) -> Result<Pruned> {
        let mut connection = self.connect().await?;
        schema::check(&mut connection).await?;
        let plans = current_plans(&mut connection).await?;
        let needed = plans
            .iter()
            .map(|plan| plan.settings.retention())
            .fold(Idempotency::LIFETIME, Duration::max);
        ensure!(age >= needed, "the last {needed} must stay, for quotas and idempotency keys");
        let mut transaction = connection.begin().await?;
        let pruned = sqlx::query_file_as!(Pruned, "src/store/history/prune.sql", (now - age) as _)
            .fetch_one(&mut *transaction)
            .await?;
        if is_dry_run {
            transaction.rollback().await?
        } else {
            transaction.commit().await?
        }
        Ok(pruned)
    }
}
