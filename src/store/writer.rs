//! The one connection that writes, which only the leading server has.

use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection};
use tokio::time::timeout;

use super::{Error, Loaded, Result, Store, batch::Batch, load, settings};
use crate::model::{Change, Timestamp};

/// Names the advisory lock that the leader holds: "earmark" in ASCII.
const LEAD: i64 = 0x65_61_72_6d_61_72_6b;
const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);

/// A reply promises that its change is on disk, whatever the database's default. A table is
/// empty when its statements are planned, and a scan chosen then would stay as it grows.
const SESSION: &str = "
    select set_config('synchronous_commit', 'on', false)
    where current_setting('synchronous_commit') = 'off';
    set enable_seqscan = off;
    set plan_cache_mode = force_generic_plan;";

#[derive(Debug)]
pub struct Writer {
    connection: PgConnection,
    epoch: i64,
    last_event: i64,
}

impl Store {
    /// Takes the lead and reads what is live, unless another server has the lead.
    pub async fn lead(&self, now: Timestamp) -> Result<Option<(Writer, Loaded)>> {
        let mut connection = self.connect().await?;
        let locking = sqlx::query_scalar!(r#"select pg_try_advisory_lock($1) as "got!""#, LEAD);
        if !locking.fetch_one(&mut connection).await? {
            connection.close().await?;
            return Ok(None);
        }
        connection.execute("set client_min_messages = warning").await?;
        sqlx::migrate!().run_direct(None, &mut connection, false).await?;
        // This waits for a commit that an earlier leader has under way, and stops any later one.
        let raising = sqlx::query_scalar!("update epoch set epoch = epoch + 1 returning epoch");
        let epoch = raising.fetch_one(&mut connection).await?;
        let loaded = load::everything_live(&mut connection, now).await?;
        connection.execute(SESSION).await?;
        Ok(Some((Writer { connection, epoch, last_event: loaded.last_event }, loaded)))
    }
}

impl Writer {
    pub fn epoch(&self) -> i64 {
        self.epoch
    }

    /// Makes all of the changes durable, or none. With no changes it only checks the lead.
    /// After an error the outcome is unknown, and this writer must be dropped.
    pub async fn commit(&mut self, changes: &[Change]) -> Result<()> {
        timeout(COMMIT_TIMEOUT, self.write(changes)).await??;
        self.last_event += changes.len() as i64;
        Ok(())
    }

    async fn write(&mut self, changes: &[Change]) -> Result<()> {
        let led = |leads| if leads { Ok(()) } else { Err(Error::Deposed) };
        if changes.is_empty() {
            let reading = sqlx::query_scalar!("select epoch from epoch");
            return led(reading.fetch_one(&mut self.connection).await? == self.epoch);
        }
        let batch = Batch::of(changes, self.last_event);
        if !changes.iter().any(settings::is_setting) {
            return led(batch.write(&mut self.connection, self.epoch).await?);
        }
        let mut transaction = self.connection.begin().await?;
        led(batch.write(&mut transaction, self.epoch).await?)?;
        for change in changes {
            settings::write(&mut transaction, change).await?;
        }
        Ok(transaction.commit().await?)
    }
}
