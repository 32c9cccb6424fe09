//! Database logins that can read the `reporting` schema and nothing else.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sqlx::{
    AssertSqlSafe, Column, Connection, Executor, PgConnection, Row, SqlSafeStr, Statement,
    TypeInfo,
    postgres::{PgColumn, PgRow},
    query_scalar,
};

use crate::{store::Store, wire::Table};

/// Marks the roles that are ours to change.
const MARK: &str = "reads the reporting schema of earmark";

fn checked(name: &str) -> Result<&str> {
    let is_plain = name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
    ensure!(
        is_plain,
        "a login's name is up to 63 small letters, digits and underscores, and starts with a letter"
    );
    Ok(name)
}

/// `None` if there is no such role, and else whether it is one of ours.
async fn is_ours(connection: &mut PgConnection, name: &str) -> Result<Option<bool>> {
    let query = query_scalar!(
        r#"select shobj_description(oid, 'pg_authid') is not distinct from $2 as "ours!" from pg_roles where rolname::text = $1"#,
        name,
        MARK
    );
    Ok(query.fetch_optional(connection).await?)
}

/// Makes the login, or gives it a new password, which it returns.
async fn set_login(connection: &mut PgConnection, name: &str) -> Result<String> {
    let name = checked(name)?;
    let known = is_ours(connection, name).await?;
    ensure!(
        known != Some(false),
        "the database has a role named {name} that is not a login for reports"
    );
    let mut random = [0; 24];
    getrandom::fill(&mut random)?;
    let password = hex::encode(random);
    let verb = if known.is_some() { "alter" } else { "create" };
    let sql = format!(
        r#"{verb} role "{name}" login password '{password}';
        comment on role "{name}" is '{MARK}';
        alter role "{name}" set search_path = reporting;
        alter role "{name}" set default_transaction_read_only = on;
        grant usage on schema reporting to "{name}";"#
    );
    connection
        .execute(AssertSqlSafe(sql))
        .await
        .context("cannot make a login; the server's database user needs CREATEROLE for that")?;
    Ok(password)
}

impl Store {
    pub async fn set_login(&self, name: &str) -> Result<String> {
        set_login(&mut self.connect().await?, name).await
    }

    pub async fn remove_login(&self, name: &str) -> Result<()> {
        let mut connection = self.connect().await?;
        ensure!(
            is_ours(&mut connection, checked(name)?).await? == Some(true),
            "there is no login for reports named {name}"
        );
        connection
            .execute(AssertSqlSafe(format!(
                r#"revoke usage on schema reporting from "{name}"; drop role "{name}""#
            )))
            .await?;
        Ok(())
    }

    /// The port on which the database listens, if it does.
    pub async fn port(&self) -> Result<Option<String>> {
        let query = query_scalar!(
            "select case when current_setting('listen_addresses') <> '' then current_setting('port') end"
        );
        Ok(query.fetch_one(&mut self.connect().await?).await?)
    }

    /// Connects as the login that `earmark sql` uses, which is made when first needed.
    async fn connect_as_reader(&self) -> Result<PgConnection> {
        let mut own = self.connect().await?;
        let mut transaction = own.begin().await?;
        transaction.execute("lock own_login").await?;
        // Roles belong to the whole cluster, which may have other earmark databases.
        let name = query_scalar!(
            r#"select 'earmark_sql_' || oid as "name!" from pg_database where datname = current_database()"#
        );
        let name = name.fetch_one(&mut *transaction).await?;
        let stored = query_scalar!(
            "select password from own_login where name = $1 and to_regrole(name) is not null",
            name
        );
        let password = match stored.fetch_optional(&mut *transaction).await? {
            Some(password) => password,
            None => set_login(&mut transaction, &name).await?,
        };
        let keeping = sqlx::query!(
            "insert into own_login (name, password) values ($1, $2) on conflict (name) do update set password = $2",
            name,
            password
        );
        keeping.execute(&mut *transaction).await?;
        transaction.commit().await?;

        let database = self.options.get_database().unwrap_or(self.options.get_username());
        let options = self.options.clone().database(database).username(&name).password(&password);
        Ok(PgConnection::connect_with(&options).await?)
    }

    /// Runs someone's SQL on a connection of a reporting login, so no statement can gain more rights.
    pub async fn ask(&self, sql: &str, time_zone: &str) -> Result<Table> {
        let mut reader = self.connect_as_reader().await?;
        // PostgreSQL may not know every zone that this machine does, and then stays with UTC.
        let _ = sqlx::query!("select set_config('timezone', $1, false)", time_zone)
            .fetch_one(&mut reader)
            .await;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut reader).await?;
        let names = |columns: &[PgColumn]| {
            columns.iter().map(|column| column.name().to_owned()).collect::<Vec<_>>()
        };
        let columns = match rows.first() {
            Some(row) => names(row.columns()),
            None => reader
                .prepare(AssertSqlSafe(sql).into_sql_str())
                .await
                .map(|statement| names(statement.columns()))
                .unwrap_or_default(),
        };
        ensure!(rows.iter().all(|row| names(row.columns()) == columns), "give one query at a time");
        Ok(Table::new(columns, rows.iter().map(values)))
    }
}

fn values(row: &PgRow) -> Vec<Value> {
    row.columns().iter().map(|column| value(row, column)).collect()
}

/// The simple protocol gives every value as text.
fn value(row: &PgRow, column: &PgColumn) -> Value {
    let Some(text) = row.get_unchecked::<Option<&str>, _>(column.ordinal()) else {
        return Value::Null;
    };
    match column.type_info().name() {
        "BOOL" => (text == "t").into(),
        "INT2" | "INT4" | "INT8" | "FLOAT4" | "FLOAT8" | "NUMERIC" => {
            let shortest = match text.split_once('.') {
                Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
                _ => text,
            };
            shortest.parse().map_or_else(|_| text.into(), Value::Number)
        }
        _ => text.into(),
    }
}
