//! One statement that writes to many tables, if the epoch is still ours.
//!
//! One statement needs no transaction, and so only one round trip. Rows travel as an array for each
//! column, so the text does not depend on their number and is planned once. Tables without rows
//! are left out, since PostgreSQL would open each with all of its indexes.

use itertools::Itertools;
use sqlx::{Arguments, AssertSqlSafe, PgConnection, error::BoxDynError, postgres::PgArguments};

use crate::store::{Error, Result};

/// The lock on the epoch lasts until the commit, so a new leader reads only after what is written
/// here is either whole or gone.
const LEADER: &str = "with leader as (select from epoch where is_the_row and epoch = $1 for share)";

pub trait Row: Sized {
    const COLUMNS: &[&str];

    /// Adds one array for each column.
    fn bind(rows: &[Self], arguments: &mut PgArguments) -> std::result::Result<(), BoxDynError>;
}

/// Declares a struct that is a [`Row`], with a column for each field.
macro_rules! row {
    (
        $(#[$meta:meta])*
        struct $name:ident $(<$life:lifetime>)? { $($(#[$inner:meta])* $column:ident: $type:ty,)+ }
    ) => {
        $(#[$meta])*
        struct $name $(<$life>)? { $($(#[$inner])* $column: $type,)+ }

        impl $(<$life>)? $crate::store::rows::Row for $name $(<$life>)? {
            const COLUMNS: &'static [&'static str] = &[$(stringify!($column)),+];

            fn bind(
                rows: &[Self],
                arguments: &mut sqlx::postgres::PgArguments,
            ) -> std::result::Result<(), sqlx::error::BoxDynError> {
                use sqlx::{Arguments, postgres::PgBindIterExt};
                $(arguments.add(rows.iter().map(|row| &row.$column).bind_iter())?;)+
                Ok(())
            }
        }
    };
}

pub(in crate::store) use row;

/// Its parts all see the tables as they were before it, and no two may touch the same row.
pub struct Statement {
    parts: Vec<String>,
    arguments: PgArguments,
}

impl Statement {
    pub fn new(epoch: i64) -> Result<Self> {
        let mut arguments = PgArguments::default();
        arguments.add(epoch).map_err(sqlx::Error::Encode)?;
        Ok(Self { parts: Vec::new(), arguments })
    }

    pub fn insert<R: Row>(&mut self, table: &'static str, rows: &[R]) -> Result<()> {
        self.insert_or(table, rows, "")
    }

    /// Takes an `on conflict` clause.
    pub fn insert_or<R: Row>(
        &mut self,
        table: &'static str,
        rows: &[R],
        on_conflict: &'static str,
    ) -> Result<()> {
        if let Some(select) = self.select(rows)? {
            let columns = R::COLUMNS.join(", ");
            self.parts.push(format!("insert into {table} ({columns}) {select} {on_conflict}"));
        }
        Ok(())
    }

    /// The `update` finds the rows in a table named `given`.
    pub fn update<R: Row>(&mut self, update: &'static str, rows: &[R]) -> Result<()> {
        if let Some(select) = self.select(rows)? {
            let columns = R::COLUMNS.join(", ");
            self.parts.push(format!("with given ({columns}) as ({select}) {update}"));
        }
        Ok(())
    }

    /// Binds the rows, if there are any, and returns a query that gives them to the leader.
    fn select<R: Row>(&mut self, rows: &[R]) -> Result<Option<String>> {
        if rows.is_empty() {
            return Ok(None);
        }
        let first = self.arguments.len() + 1;
        R::bind(rows, &mut self.arguments).map_err(sqlx::Error::Encode)?;
        let arrays = (first..=self.arguments.len())
            .format_with(", ", |number, write| write(&format_args!("unnest(${number})")));
        Ok(Some(format!("select {arrays} from leader")))
    }

    /// Writes nothing if the epoch has moved on.
    pub async fn execute(self, connection: &mut PgConnection) -> Result<()> {
        let parts = self.parts.iter().enumerate();
        let parts = parts.map(|(number, part)| format!(", part_{number} as ({part})")).join("");
        // Only constants and numbers have gone into the text.
        let sql = AssertSqlSafe(format!("{LEADER}{parts} select exists (select from leader)"));
        let leads = sqlx::query_scalar_with(sql, self.arguments).fetch_one(connection).await?;
        if leads { Ok(()) } else { Err(Error::Deposed) }
    }
}
