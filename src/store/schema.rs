//! The migrations.

use sqlx::{Executor, PgConnection, migrate::Migrator};

use super::{Error, Result};

static MIGRATIONS: Migrator = sqlx::migrate!();

/// Refuses a database that a later earmark has migrated.
pub(super) async fn check(connection: &mut PgConnection) -> Result<()> {
    let exists = sqlx::query_scalar("select to_regclass('_sqlx_migrations') is not null");
    if !exists.fetch_one(&mut *connection).await? {
        return Ok(());
    }
    let newest = sqlx::query_scalar("select coalesce(max(version), 0) from _sqlx_migrations");
    let found: i64 = newest.fetch_one(connection).await?;
    let known = MIGRATIONS.iter().map(|migration| migration.version).max().unwrap_or_default();
    if found > known { Err(Error::NewerSchema { found, known }) } else { Ok(()) }
}

pub(super) async fn migrate(connection: &mut PgConnection) -> Result<()> {
    connection.execute("set client_min_messages = error").await?;
    MIGRATIONS.run_direct(None, &mut *connection, false).await?;
    connection.execute(include_str!("own_schema.sql")).await?;
    Ok(())
}
