//! The one connection that writes, which only the leading server has.

use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection};
use tokio::time::timeout;

use super::{
    Error, Loaded, Result, Store, batch::Batch, cluster, lease, load, schema, settings, upgrade,
};
use crate::model::{
    Change, Timestamp,
    cluster::{ApplicationId, Rows},
};

const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);

/// A reply promises that its change is on disk, whatever the database's default. A table is
/// empty when its statements are planned, and a scan chosen then would stay as it grows.
const SESSION: &str = "
    select set_config('synchronous_commit', 'on', false)
    where current_setting('synchronous_commit') = 'off';
    set enable_seqscan = off;
    set plan_cache_mode = force_generic_plan;";

/// Writes a megabyte and drops it. On a full disk a server is then not ready, instead of being
/// ready until each next change.
const PROVE_ROOM: &str = "begin;
    create unlogged table room as select repeat('x', 1000) from generate_series(1, 1000);
    rollback";

#[derive(Debug)]
pub struct Writer {
    connection: PgConnection,
    epoch: i64,
    last_event: i64,
    last_application: ApplicationId,
}

impl Store {
    /// Shuts out every earlier leader, and reads what is live. The caller has taken the lease.
    pub async fn lead(&self, now: Timestamp) -> Result<(Writer, Loaded)> {
        let mut connection = self.connect().await?;
        let locking = sqlx::query("select pg_advisory_lock($1, $2)").bind(lease::LOCKS);
        timeout(COMMIT_TIMEOUT, locking.bind(lease::WRITE).execute(&mut connection)).await??;
        schema::migrate(&mut connection).await?;
        connection.execute(PROVE_ROOM).await?;
        // This waits for a commit that an earlier leader has under way, and stops any later one.
        // It follows the clock so that workers also heed a database restored from a backup.
        let raising = sqlx::query_scalar!(
            "update epoch set epoch = greatest(epoch + 1, extract(epoch from now())) returning epoch"
        );
        let epoch = raising.fetch_one(&mut connection).await?;
        upgrade::store_clocks(&mut connection).await?;
        let loaded = load::everything_live(&mut connection, now).await?;
        connection.execute(SESSION).await?;
        let last_application = ApplicationId(loaded.cluster.last_application);
        Ok((Writer { connection, epoch, last_event: loaded.last_event, last_application }, loaded))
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
