//! The one connection that writes, which only the leading server has.

use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection};
use tokio::time::timeout;

use super::{Error, Loaded, Result, Store, batch::Batch, cluster, load, settings};
use crate::model::{
    Change, Timestamp,
    cluster::{ApplicationId, Rows},
};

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
    last_application: ApplicationId,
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
        let last_application = ApplicationId(loaded.cluster.last_application);
        Ok(Some((
            Writer { connection, epoch, last_event: loaded.last_event, last_application },
            loaded,
        )))
    }
}

impl Writer {
    pub fn last_event(&self) -> i64 {
        self.last_event
    }

    pub fn epoch(&self) -> i64 {
        self.epoch
    }

    /// Makes all of the changes and rows durable, or none. With neither it only checks the lead.
    /// After an error the outcome is unknown, and this writer must be dropped.
    pub async fn commit(&mut self, changes: &[Change], rows: &Rows) -> Result<()> {
        timeout(COMMIT_TIMEOUT, self.write(changes, rows)).await??;
        self.last_event += changes.len() as i64;
        self.last_application =
            rows.applications.iter().map(|one| one.id).fold(self.last_application, Ord::max);
        Ok(())
    }

    /// What one statement can write needs no transaction, which saves two round trips.
    async fn write(&mut self, changes: &[Change], rows: &Rows) -> Result<()> {
        let led = |leads| if leads { Ok(()) } else { Err(Error::Deposed) };
        let Self { connection, epoch, last_event, last_application } = self;
        if changes.is_empty() && rows.is_empty() {
            return led(sqlx::query_scalar!("select epoch from epoch")
                .fetch_one(connection)
                .await?
                == *epoch);
        } else if changes.is_empty() {
            return led(cluster::write(connection, *epoch, rows, *last_application).await?);
        }
        let batch = Batch::of(changes, *last_event);
        if rows.is_empty() && !changes.iter().any(settings::is_setting) {
            return led(batch.write(connection, *epoch).await?);
        }
        let mut transaction = connection.begin().await?;
        led(batch.write(&mut transaction, *epoch).await?)?;
        for change in changes {
            settings::write(&mut transaction, change).await?;
        }
        led(rows.is_empty()
            || cluster::write(&mut transaction, *epoch, rows, *last_application).await?)?;
        Ok(transaction.commit().await?)
    }
}
