//! How the store fails, and whose fault that is.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sqlx::migrate::MigrateError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    // sqlx would add the line in PostgreSQL's source, which reads like one in a file of the user's.
    #[error("the database failed: {}", .0.as_database_error().map_or(.0.to_string(), |error| error.message().into()))]
    Database(#[from] sqlx::Error),
    #[error("the database's schema could not be brought up to date: {0}")]
    Migration(#[from] MigrateError),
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
    #[error("a fault in earmark stopped work on the database's rows: {0}")]
    Panic(String),
}

impl Error {
    /// Whether earmark sent what the database must refuse, could not read its answer, or panicked.
    /// Waiting will not help then. A write that fails so has written nothing.
    pub fn is_own_fault(&self) -> bool {
        match self {
            Self::Database(cause)
            | Self::Migration(
                MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _),
            ) => is_own_fault(cause),
            Self::Migration(_) | Self::Panic(_) => true,
            Self::Silent(_) | Self::NewerSchema { .. } | Self::Deposed | Self::SharedConnection => {
                false
            }
        }
    }

    /// Whether the database was busy, or the work took it too long.
    pub fn is_timeout(&self) -> bool {
        const QUERY_CANCELED: &str = "57014";
        match self {
            Self::Database(sqlx::Error::PoolTimedOut) => true,
            Self::Database(sqlx::Error::Database(refusal)) => {
                refusal.code().as_deref() == Some(QUERY_CANCELED)
            }
            _ => false,
        }
    }
}

fn is_own_fault(cause: &sqlx::Error) -> bool {
    use sqlx::Error::*;
    /// The classes of SQLSTATE for a wrong number of rows, a wrong value, a violated constraint, a
    /// wrong statement, and a row or statement that is too large.
    const OUR_CLASSES: [&str; 5] = ["21", "22", "23", "42", "54"];
    /// It is in one of those classes, but is the operator's to mend.
    const MISSING_RIGHT: &str = "42501";
    match cause {
        Database(refusal) => refusal.code().is_some_and(|code| {
            OUR_CLASSES.iter().any(|class| code.starts_with(class)) && code != MISSING_RIGHT
        }),
        Encode(_) | Decode(_) | ColumnDecode { .. } | TypeNotFound { .. } => true,
        RowNotFound | ColumnNotFound(_) | ColumnIndexOutOfBounds { .. } => true,
        _ => false,
    }
}

/// Makes an error of a panic in work that changes nothing outside itself.
pub(super) fn catching<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        Err(Error::Panic(message.unwrap_or_default().into()))
    })
}

/// The same for work that is too long for an async thread. It starts at once.
pub(super) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let running = tokio::task::spawn_blocking(|| catching(work));
    // It is cancelled only when the process is stopping.
    async { running.await.unwrap_or(Err(sqlx::Error::PoolClosed.into())) }
}
