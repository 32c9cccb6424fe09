//! PostgreSQL, which is the truth.
//!
//! Any number of [`Store`] handles read. Only the leading server writes: its one [`Writer`] commits
//! changes with their events, and [`Fenced`] writes what has no event. Both check the epoch, so a
//! server that has lost the lead without knowing it writes nothing. The operator's commands for
//! pruning and logins need no server, and so have no epoch; they touch nothing that a leader holds.

mod cluster;
pub mod embedded;
mod error;
mod fenced;
mod history;
mod lease;
mod listed;
mod load;
mod repeats;
mod reservations;
mod rows;
mod schema;
mod sign_ins;
mod tokens;
mod types;
mod upgrade;
mod writer;

use std::{sync::Arc, time::Duration};

use sqlx::{
    ConnectOptions, Connection, Executor, PgPool, PgTransaction,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::sync::Semaphore;

pub use self::{
    cluster::ApplicationFilter,
    error::{Error, Result},
    fenced::Fenced,
    history::{Pruned, Report, ReportScope},
    lease::{Lease, Tenure},
    listed::Listed,
    load::{Audited, Loaded},
    repeats::{Repeatable, StoredKey},
    reservations::Filter,
    writer::{Staged, Writer, is_large},
};

/// Longer than this, and a caller is better served by an error.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const READERS: u32 = 8;
/// How many of them may be finding out who a caller is.
const READERS_FOR_STRANGERS: usize = 2;
const LOADERS: u32 = 6;
/// Each takes two loaders, so some are always left for small plans.
const LARGE_PLANS_AT_ONCE: usize = 2;
/// A load may take any time, but gives up on a step that takes this long.
const SILENCE: Duration = Duration::from_secs(30);

/// Times and intervals pass through JSON, so their spelling must not depend on the database's.
/// The tables may have moved to a schema of their own, or may yet do so; see `own_schema.sql`.
const SESSION: &str = "set intervalstyle = iso_8601; set timezone = 'UTC'; set jit = off;
    select set_config('search_path', case when to_regclass('earmark.epoch') is null
        then 'earmark, ' || current_setting('search_path') else 'earmark' end, false);";

/// Listings have optional filters, and only their values show the best index. No caller waits
/// longer than the timeout.
const READING: &str = "set plan_cache_mode = force_custom_plan; set statement_timeout = '60s';";

/// A load wants what is live, which old statistics may take for the whole table.
const LOADING: &str = "set enable_seqscan = off; set max_parallel_workers_per_gather = 0;";

#[derive(Debug, Clone)]
pub struct Store {
    options: PgConnectOptions,
    readers: PgPool,
    /// For what a leader loads into memory, which no listing may hold up or be held up by.
    loaders: PgPool,
    turns_of_large_plans: Arc<Semaphore>,
    turns_of_strangers: Arc<Semaphore>,
}

impl Store {
    /// Connects when first used.
    pub fn new(options: PgConnectOptions) -> Self {
        // PgBouncer refuses that setting, and PostgreSQL's default for it is exact.
        let options = options.extra_float_digits(None);
        let options = options.application_name("earmark").disable_statement_logging();
        Self {
            readers: pool(READERS, READING).connect_lazy_with(options.clone()),
            loaders: pool(LOADERS, LOADING)
                .acquire_timeout(SILENCE)
                .idle_timeout(SILENCE)
                .connect_lazy_with(options.clone()),
            turns_of_large_plans: Semaphore::new(LARGE_PLANS_AT_ONCE).into(),
            turns_of_strangers: Semaphore::new(READERS_FOR_STRANGERS).into(),
            options,
        }
    }

    async fn connect(&self) -> Result<sqlx::PgConnection> {
        let connecting = async {
            let mut connection = sqlx::PgConnection::connect_with(&self.options).await?;
            connection.execute(SESSION).await?;
            Ok(connection)
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting).await?
    }

    /// A loader on which all queries see one instant.
    async fn snapshot(&self) -> Result<PgTransaction<'static>> {
        Ok(self.loaders.begin_with("begin isolation level repeatable read read only").await?)
    }

    pub async fn close(&self) {
        let closing = async { tokio::join!(self.readers.close(), self.loaders.close()) };
        let _ = tokio::time::timeout(CONNECT_TIMEOUT, closing).await;
    }
}

/// Each of its connections begins with these statements.
fn pool(size: u32, settings: &'static str) -> PgPoolOptions {
    let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(CONNECT_TIMEOUT);
    pool.after_connect(move |connection, _| {
        Box::pin(async move {
            connection.execute(SESSION).await?;
            connection.execute(settings).await?;
            Ok(())
        })
    })
}
