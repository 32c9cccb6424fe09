//! One statement that writes to many tables, if the epoch is still ours.
//!
//! One statement needs no transaction, and so only one round trip. Rows travel as an array for each
//! column, so the text does not depend on their number and is planned once. Tables without rows
//! are left out, since PostgreSQL would open each with all of its indexes.
//!
//! Where there is a transaction anyway and the rows are many, `COPY` inserts them more quickly.

use itertools::Itertools;
use sqlx::{
    Arguments, AssertSqlSafe, Encode, PgConnection, Postgres,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgArguments},
};

use crate::store::{Error, Result};

/// The lock on the epoch lasts until the commit, so a new leader reads only after what is written
/// here is either whole or gone.
const LEADER: &str = "with leader as (select from epoch where is_the_row and epoch = $1 for share)";

/// Around the rows of a binary `COPY`: a signature with no flags or extensions, and an end.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = b"\xff\xff";

/// PostgreSQL starts on a message only once it has all of it.
const COPIED_AT_ONCE: usize = 64 << 10;

pub type Encoded = std::result::Result<(), BoxDynError>;

pub trait Row: Sized {
    const COLUMNS: &[&str];

    /// Adds one array for each column.
    fn bind(rows: &[Self], arguments: &mut PgArguments) -> Encoded;

    /// Adds its fields as `COPY` takes them.
    fn copy(&self, buffer: &mut PgArgumentBuffer) -> Encoded;
}

/// Declares a struct that is a [`Row`], with a column for each field.
macro_rules! row {
    (
        $(#[$meta:meta])*
        struct $name:ident $(<$life:lifetime>)? { $($(#[$inner:meta])* $column:ident: $type:ty,)+ }
    ) => {
        $(#[$meta])*
        struct $name $(<$life>)? { $($(#[$inner])* $column: $type,)+ }

        impl $(<$life>)? $crate::store::rows::statement::Row for $name $(<$life>)? {
            const COLUMNS: &'static [&'static str] = &[$(stringify!($column)),+];

            fn bind(
                rows: &[Self],
                arguments: &mut sqlx::postgres::PgArguments,
            ) -> $crate::store::rows::statement::Encoded {
                use sqlx::{Arguments, postgres::PgBindIterExt};
                $(arguments.add(rows.iter().map(|row| &row.$column).bind_iter())?;)+
                Ok(())
            }

            fn copy(
                &self,
                buffer: &mut sqlx::postgres::PgArgumentBuffer,
            ) -> $crate::store::rows::statement::Encoded {
                $($crate::store::rows::statement::copy_field(&self.$column, buffer)?;)+
                Ok(())
            }
        }
    };
}

pub(in crate::store) use row;

/// Its length, and then its bytes.
pub fn copy_field<'a>(value: &impl Encode<'a, Postgres>, buffer: &mut PgArgumentBuffer) -> Encoded {
    let start = buffer.len();
    buffer.extend_from_slice(&(-1_i32).to_be_bytes());
    if let IsNull::No = value.encode_by_ref(buffer)? {
        let length = i32::try_from(buffer.len() - start - 4)?;
        buffer[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

/// Its parts all see the tables as they were before it, and no two may touch the same row.
pub struct Statement {
    parts: Vec<String>,
    arguments: PgArguments,
    /// If inserts are made by `COPY`: those statements, each with its data.
    copies: Option<Vec<(String, PgArgumentBuffer)>>,
}

impl Statement {
    pub fn new(epoch: i64) -> Result<Self> {
        let mut arguments = PgArguments::default();
        arguments.add(epoch).map_err(sqlx::Error::Encode)?;
        Ok(Self { parts: Vec::new(), arguments, copies: None })
    }

    /// For many rows. It must be executed in a transaction.
    pub fn copying(epoch: i64) -> Result<Self> {
        Ok(Self { copies: Some(Vec::new()), ..Self::new(epoch)? })
    }

    pub fn insert<R: Row>(&mut self, table: &'static str, rows: &[R]) -> Result<()> {
        let Some(copies) = &mut self.copies else { return self.insert_or(table, rows, "") };
        if rows.is_empty() {
            return Ok(());
        }
        let mut data = PgArgumentBuffer::default();
        data.extend_from_slice(COPY_HEADER);
        for row in rows {
            data.extend_from_slice(&(R::COLUMNS.len() as i16).to_be_bytes());
            row.copy(&mut data).map_err(sqlx::Error::Encode)?;
        }
        data.extend_from_slice(COPY_TRAILER);
        let columns = R::COLUMNS.join(", ");
        copies.push((format!("copy {table} ({columns}) from stdin (format binary)"), data));
        Ok(())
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
        let leads: bool =
            sqlx::query_scalar_with(sql, self.arguments).fetch_one(&mut *connection).await?;
        if !leads {
            return Err(Error::Deposed);
        }
        for (sql, data) in self.copies.unwrap_or_default() {
            let mut copy = connection.copy_in_raw(&sql).await?;
            for piece in data.chunks(COPIED_AT_ONCE) {
                copy.send(piece).await?;
            }
            copy.finish().await?;
        }
        Ok(())
    }
}
