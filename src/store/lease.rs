//! The right to lead: an advisory lock, on a connection that PostgreSQL ends once it falls silent.
//!
//! The lease only says when to take over; the epoch makes that safe. Its connection carries
//! nothing but short statements in one message each, so a server that hangs always leaves it idle.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use tokio::time::{sleep, timeout};

use super::{Error, Result, Store, schema};

/// The first half of the names of our advisory locks: "earm" in ASCII.
pub(super) const LOCKS: i32 = 0x65_61_72_6d;
const LEAD: i32 = 1;
/// Held by the connection that writes.
pub(super) const WRITE: i32 = 2;
/// Shared by the leader's transactions on other connections.
pub(super) const WRITE_BESIDE: i32 = 3;

/// How long the database waits for a silent leader.
const LENGTH: Duration = Duration::from_secs(5);
/// A leader stops answering before another can start.
const TRUSTED_FOR: Duration = Duration::from_secs(4);
const RENEWAL: Duration = Duration::from_millis(250);

pub struct Lease {
    connection: PgConnection,
    /// The database's process at the other end, which holds the lock.
    process: i32,
    tenure: Tenure,
}

/// Until when the lease is sure to hold. A process that wakes from a pause learns from this at
/// once that it no longer leads.
#[derive(Debug, Clone)]
pub struct Tenure(Arc<Mutex<Instant>>);

impl PartialEq for Tenure {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Tenure {
    pub fn holds(&self) -> bool {
        Instant::now() < *self.0.lock()
    }
}

impl Store {
    /// A lease that has yet to be taken.
    pub async fn lease(&self) -> Result<Lease> {
        let mut connection = self.connect().await?;
        let process = process_of(&mut connection).await?;
        if process == process_of(&mut self.connect().await?).await? {
            return Err(Error::SharedConnection);
        }
        timeout(TRUSTED_FOR, schema::check(&mut connection)).await??;
        let mut lease =
            Lease { connection, process, tenure: Tenure(Mutex::new(Instant::now()).into()) };
        let length = LENGTH.as_millis();
        lease.ask(format!("set idle_session_timeout = {length}; select true")).await?;
        Ok(lease)
    }
}

async fn process_of(connection: &mut PgConnection) -> Result<i32> {
    let row = timeout(TRUSTED_FOR, connection.fetch_one("select pg_backend_pid()")).await??;
    Ok(row.try_get(0)?)
}

/// A statement that ends the connections which hold one of our locks.
fn eviction(lock: i32) -> String {
    format!(
        "select count(pg_terminate_backend(pid)) > 0 from pg_locks
        where locktype = 'advisory' and (classid, objid) = ({LOCKS}, {lock})
            and database = (select oid from pg_database where datname = current_database())"
    )
}

/// Waits until the last leader's writer is gone, and then ends the transactions that it has left.
pub(super) async fn become_the_writer(connection: &mut PgConnection) -> Result<()> {
    let locking = sqlx::query("select pg_advisory_lock($1, $2)").bind(LOCKS).bind(WRITE);
    locking.execute(&mut *connection).await?;
    connection.execute(AssertSqlSafe(eviction(WRITE_BESIDE))).await?;
    Ok(())
}

impl Lease {
    /// Returns `None` while another server has it.
    pub async fn take(&mut self) -> Result<Option<Tenure>> {
        if !self.ask(format!("select pg_try_advisory_lock({LOCKS}, {LEAD})")).await? {
            return Ok(None);
        }
        // A leader that hangs in mid-commit would keep the epoch locked.
        self.ask(eviction(WRITE)).await?;
        Ok(Some(self.tenure.clone()))
    }

    /// Renews it until that fails.
    pub async fn keep(mut self) -> Result<Infallible> {
        loop {
            sleep(RENEWAL).await;
            if !self.ask(format!("select pg_backend_pid() = {}", self.process)).await? {
                return Err(Error::SharedConnection);
            }
        }
    }

    /// Every statement renews the lease, from the time at which it was sent.
    async fn ask(&mut self, statement: String) -> Result<bool> {
        let sent = Instant::now();
        let asking = self.connection.fetch_all(AssertSqlSafe(statement));
        let rows = timeout(TRUSTED_FOR, asking).await??;
        *self.tenure.0.lock() = sent + TRUSTED_FOR;
        Ok(rows.last().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?)
    }
}
