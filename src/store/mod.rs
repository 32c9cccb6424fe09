//! PostgreSQL, which is the truth. One [`Writer`] commits; any number of [`Store`] handles read.

mod allocations;
mod batch;
mod cluster;
pub mod embedded;
mod history;
mod lease;
mod listed;
mod load;
mod reservations;
mod schema;
mod settings;
mod sign_ins;
mod tokens;
mod types;
mod upgrade;
mod writer;

use std::{borrow::Cow, sync::Arc, time::Duration};

use sqlx::{
    ConnectOptions, Connection, Executor, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::sync::Semaphore;

pub use self::{
    cluster::ApplicationFilter,
    history::{Pruned, Report, ReportScope},
    lease::{Lease, Tenure},
    listed::Listed,
    load::{Audited, Loaded, StoredKey},
    reservations::Filter,
    writer::Writer,
};

/// Longer than this, and a caller is better served by an error.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const READERS: u32 = 8;
/// How many of them may be finding out who a caller is.
const READERS_FOR_STRANGERS: usize = 2;

/// Times and intervals pass through JSON, so their spelling must not depend on the database's.
/// The tables may have moved to a schema of their own, or may yet do so; see `own_schema.sql`.
const SESSION: &str = "set intervalstyle = iso_8601; set timezone = 'UTC'; set jit = off;
    select set_config('search_path', case when to_regclass('earmark.epoch') is null
        then 'earmark, ' || current_setting('search_path') else 'earmark' end, false);";

/// Listings have optional filters, and only their values show the best index. No caller waits
/// longer than the timeout.
const READING: &str = "set plan_cache_mode = force_custom_plan; set statement_timeout = '60s';";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    // sqlx would add the line in PostgreSQL's source, which reads like one in a file of the user's.
    #[error("the database failed: {}", .0.as_database_error().map_or(.0.to_string(), |error| error.message().into()))]
    Database(#[from] sqlx::Error),
    #[error("the database's schema could not be brought up to date: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("the database did not answer in time")]
    Silent(#[from] tokio::time::error::Elapsed),
    #[error(
        "the database has schema {found}, and this earmark knows only up to {known}; run the later earmark that migrated it, or restore a backup"
    )]
    NewerSchema { found: i64, known: i64 },
    #[error("this server has lost the lead")]
    Deposed,
    #[error(
        "a pooler shares the database's connections between clients, so none could hold the lead; connect directly, or set its pool mode to session"
    )]
    SharedConnection,
}

impl Error {
    /// Whether the database gave an answer that earmark cannot read.
    pub fn is_unreadable(&self) -> bool {
        use sqlx::Error::{ColumnDecode, ColumnNotFound, Decode};
        matches!(self, Self::Database(Decode(_) | ColumnDecode { .. } | ColumnNotFound(_)))
    }

    /// Whether earmark sent a wrong value or statement. A missing right is not its fault.
    pub fn is_bad_statement(&self) -> bool {
        self.code().is_some_and(|code| {
            matches!(code.get(..2), Some("21" | "22" | "23" | "42")) && code != "42501"
        })
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Database(sqlx::Error::PoolTimedOut))
            || self.code().is_some_and(|code| code == "57014")
    }

    /// PostgreSQL's SQLSTATE.
    fn code(&self) -> Option<Cow<'_, str>> {
        let Self::Database(error) = self else { return None };
        error.as_database_error()?.code()
    }
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone)]
pub struct Store {
    options: PgConnectOptions,
    readers: PgPool,
    turns_of_strangers: Arc<Semaphore>,
}

impl Store {
    /// Connects when first used.
    pub fn new(options: PgConnectOptions) -> Self {
        // PgBouncer refuses that setting, and PostgreSQL's default for it is exact.
        let options = options.extra_float_digits(None);
        let options = options.application_name("earmark").disable_statement_logging();
        let readers = PgPoolOptions::new()
            .max_connections(READERS)
            .acquire_timeout(CONNECT_TIMEOUT)
            .after_connect(|connection, _| {
                Box::pin(async {
                    connection.execute(SESSION).await?;
                    connection.execute(READING).await.map(drop)
                })
            })
            .connect_lazy_with(options.clone());
        Self { options, readers, turns_of_strangers: Semaphore::new(READERS_FOR_STRANGERS).into() }
    }

    async fn connect(&self) -> Result<sqlx::PgConnection> {
        let connecting = async {
            let mut connection = sqlx::PgConnection::connect_with(&self.options).await?;
            connection.execute(SESSION).await?;
            Ok(connection)
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting).await?
    }

    pub async fn close(&self) {
        let _ = tokio::time::timeout(CONNECT_TIMEOUT, self.readers.close()).await;
    }
}
