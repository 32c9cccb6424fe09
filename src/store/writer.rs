//! The one connection that commits changes, which only the leading server has.
//!
//! Events are numbered in the order of commit, so commits take turns. A very large change would
//! take too long a turn. It is [staged](Staged) on a connection of its own, and takes its
//! turn only to write its events.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::{Connection, Executor, PgConnection};
use tokio::time::timeout;

use super::{
    Error, Fenced, Loaded, Result, Store,
    error::{blocking, catching},
    lease, load,
    rows::{Statement, cluster, events, reservations, settings},
    schema, upgrade,
};
use crate::model::{
    Change, Event, Timestamp,
    cluster::{ApplicationId, Rows},
};

const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);
/// About what PostgreSQL writes in 50 ms.
const MOST_ROWS_IN_A_TURN: usize = 5000;
/// Bounds the memory of one statement of a staged change. The next is made while one is written.
const STAGED_AT_ONCE: usize = 5000;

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
    fenced: Fenced,
    last_event: i64,
    last_application: ApplicationId,
}

/// Changes whose rows are written, but not committed. Dropping it undoes them.
#[derive(Debug)]
pub struct Staged {
    /// It has an open transaction.
    connection: PgConnection,
    epoch: i64,
    changes: Arc<Vec<Change>>,
}

/// Whether committing these would take long enough that they should be [staged](Staged).
pub fn is_large(changes: &[Change]) -> bool {
    let rows = changes.iter().map(|change| match &change.event {
        Event::Reservation { before, after, .. } => {
            let ended = before.as_ref().map_or(0, |before| 1 + before.placements());
            2 + after.terms.stages.len() + after.placements() + ended
        }
        Event::Plan(plan) => 2 + plan.settings.nodes.len() + plan.settings.capacity_changes.len(),
        _ => 1,
    });
    rows.sum::<usize>() > MOST_ROWS_IN_A_TURN
}

impl Store {
    /// Shuts out every earlier leader, and reads all but the reservations. The caller has taken the
    /// lease.
    pub async fn lead(&self, now: Timestamp) -> Result<(Writer, Loaded)> {
        let mut connection = self.connect().await?;
        timeout(COMMIT_TIMEOUT, lease::become_the_writer(&mut connection)).await??;
        schema::migrate(&mut connection).await?;
        connection.execute(PROVE_ROOM).await?;
        // This waits for a commit that an earlier leader has under way, and stops any later one.
        // It follows the clock so that workers also heed a database restored from a backup.
        let raising = sqlx::query!(
            r#"update epoch set epoch = greatest(epoch + 1, extract(epoch from now()))
            returning epoch, pg_backend_pid() as "process!""#
        );
        let raised = raising.fetch_one(&mut connection).await?;
        connection.execute(SESSION).await?;
        upgrade::store_clocks(&mut connection).await?;
        let loaded = load::all_but_reservations(&mut connection, now).await?;
        let writer = Writer {
            connection,
            fenced: Fenced::new(self.clone(), raised.epoch, raised.process),
            last_event: loaded.last_event,
            last_application: ApplicationId(loaded.cluster.last_application),
        };
        Ok((writer, loaded))
    }
}

impl Writer {
    pub fn last_event(&self) -> i64 {
        self.last_event
    }

    pub fn epoch(&self) -> i64 {
        self.fenced.epoch()
    }

    pub fn fenced(&self) -> Fenced {
        self.fenced.clone()
    }

    /// Makes all of the changes and rows durable, or none. With neither it only checks the lead.
    ///
    /// After an error that [is our own fault](Error::is_own_fault), nothing has been written. After
    /// any other the outcome is unknown, and this writer must be dropped.
    pub async fn commit(&mut self, changes: &[Change], rows: &Rows) -> Result<()> {
        timeout(COMMIT_TIMEOUT, self.write(changes, rows)).await??;
        self.last_event += changes.len() as i64;
        for application in &rows.applications {
            self.last_application = self.last_application.max(application.id);
        }
        Ok(())
    }

    async fn write(&mut self, changes: &[Change], rows: &Rows) -> Result<()> {
        if changes.is_empty() && rows.is_empty() {
            return self.check_epoch().await;
        }
        let statement = catching(|| {
            let mut statement = Statement::new(self.epoch())?;
            events::add(&mut statement, changes, self.last_event)?;
            reservations::add(&mut statement, changes)?;
            cluster::add(&mut statement, rows, self.last_application)?;
            Ok(statement)
        })?;
        if !changes.iter().any(|change| change.event.is_setting()) {
            return statement.execute(&mut self.connection).await;
        }
        let mut transaction = self.connection.begin().await?;
        statement.execute(&mut transaction).await?;
        settings::write(&mut transaction, changes).await?;
        Ok(transaction.commit().await?)
    }

    /// It takes no lock, so that an idle server writes nothing to the disk.
    async fn check_epoch(&mut self) -> Result<()> {
        let current = sqlx::query_scalar!("select epoch from epoch");
        let current = current.fetch_one(&mut self.connection).await?;
        if current == self.epoch() { Ok(()) } else { Err(Error::Deposed) }
    }

    /// Commits what was staged, with the next events. Errors mean the same as for [`Self::commit`].
    pub async fn finish(&mut self, staged: Staged) -> Result<()> {
        let Staged { mut connection, changes, .. } = staged;
        let count = changes.len() as i64;
        let epoch = self.epoch();
        let last_event = self.last_event;
        let statement = blocking(move || {
            let mut statement = Statement::copying(epoch)?;
            events::add(&mut statement, &changes, last_event)?;
            Ok(statement)
        });
        timeout(COMMIT_TIMEOUT, statement.await?.execute(&mut connection)).await??;
        timeout(COMMIT_TIMEOUT, connection.execute("commit")).await??;
        self.last_event += count;
        tokio::spawn(connection.close());
        Ok(())
    }
}

impl Staged {
    /// It has no changes yet.
    pub async fn begin(fenced: Fenced) -> Result<Self> {
        let mut connection = fenced.store.connect().await?;
        let beginning = async {
            connection.execute(SESSION).await?;
            connection.execute("begin").await?;
            fenced.check(&mut connection).await
        };
        timeout(COMMIT_TIMEOUT, beginning).await??;
        Ok(Self { connection, epoch: fenced.epoch(), changes: Arc::default() })
    }

    /// Writes all of these but their events, while other commits go on. Those must leave alone what
    /// these changes touch, or they would wait for [`Writer::finish`]. After any error, nothing is written.
    pub async fn add(mut self, changes: Vec<Change>) -> Result<Self> {
        timeout(COMMIT_TIMEOUT, settings::write(&mut self.connection, &changes)).await??;
        let first = self.changes.len();
        Arc::make_mut(&mut self.changes).extend(changes);

        let (all, epoch) = (self.changes.clone(), self.epoch);
        let starts = (first..all.len()).step_by(STAGED_AT_ONCE);
        let statements = stream::iter(starts).map(move |start| {
            let all = all.clone();
            blocking(move || {
                let end = all.len().min(start + STAGED_AT_ONCE);
                let mut statement = Statement::copying(epoch)?;
                reservations::add(&mut statement, &all[start..end])?;
                Ok(statement)
            })
        });
        let mut statements = statements.buffered(2);
        while let Some(statement) = statements.try_next().await? {
            timeout(COMMIT_TIMEOUT, statement.execute(&mut self.connection)).await??;
        }
        Ok(self)
    }

    pub fn changes(&self) -> Arc<Vec<Change>> {
        self.changes.clone()
    }
}
