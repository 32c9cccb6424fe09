//! Reading rows in PostgreSQL's binary `COPY` format.
//!
//! A query's rows cost sqlx several times what their values cost to read, which tells at millions.

use std::str::FromStr;

use dashmap::DashMap;
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use sqlx::{PgConnection, error::BoxDynError, types::Json};
use tokio::task::coop::consume_budget;

use crate::model::{
    Combine, IfFull, Label, NamespaceName, NodeName, PlanName, Prefer, ReservationEvent,
    ReservationId, Resources, Timestamp, UserName, YarnId, cluster::ApplicationId,
};

/// A signature, flags, and the length of an extension that is never there.
const HEADER_BYTES: usize = 19;
/// In place of a row's number of fields, and of a field's length.
const NONE: i32 = -1;
/// PostgreSQL counts microseconds from the year 2000.
const MILLIS_BEFORE_2000: i64 = 946_684_800_000;
const MOST_KNOWN_SIZES: usize = 50_000;

pub type Read<T> = Result<T, BoxDynError>;

/// Sizes of containers, by their JSON. Most are common, and parsing one costs more than a row.
pub type KnownSizes = DashMap<Box<[u8]>, Resources, foldhash::fast::RandomState>;

/// All that a query gives.
pub async fn copy(connection: &mut PgConnection, query: &str) -> sqlx::Result<Vec<u8>> {
    let statement = format!("copy ({query}) to stdout (format binary)");
    let mut arriving = connection.copy_out_raw(&statement).await?;
    let mut all = Vec::new();
    while let Some(row) = arriving.try_next().await? {
        all.extend_from_slice(&row);
        // sqlx does not yield while rows are ready.
        consume_budget().await;
    }
    Ok(all)
}

/// A struct that is read from a row.
pub trait Copied: Sized {
    /// What to select, after the id by which rows are ordered.
    const COLUMNS: &[&str];

    fn read(reader: &mut Reader) -> Read<Self>;
}

/// Each field is read from the column of its name, or from the expression given. Those after the
/// braces start empty.
macro_rules! copied {
    ($type:ty { $($field:ident $(= $sql:literal)?),+ } $(, $empty:ident)*) => {
        impl Copied for $type {
            const COLUMNS: &[&str] = &[$([$($sql,)? stringify!($field)][0]),+];

            fn read(reader: &mut Reader) -> Read<Self> {
                Ok(Self { $($field: reader.field()?,)+ $($empty: Vec::new(),)* })
            }
        }
    };
}

pub(super) use copied;

/// Goes through rows that each begin with a reservation's id, and come in order of that.
pub struct Reader<'a> {
    rest: &'a [u8],
    sizes: &'a KnownSizes,
    /// The id that has been read of the next row, unless there is none.
    next_id: Option<ReservationId>,
}

impl<'a> Reader<'a> {
    pub fn new(copied: &'a [u8], sizes: &'a KnownSizes) -> Read<Self> {
        let mut reader = Self { rest: copied, sizes, next_id: None };
        reader.take(HEADER_BYTES)?;
        reader.begin_row()?;
        Ok(reader)
    }

    /// The next row of that reservation. It passes over those of earlier ones.
    pub fn next_of<T: Copied>(&mut self, id: ReservationId) -> Read<Option<T>> {
        while self.next_id.is_some_and(|next| next < id) {
            for _ in T::COLUMNS {
                self.value()?;
            }
            self.begin_row()?;
        }
        if self.next_id != Some(id) {
            return Ok(None);
        }
        let row = T::read(self)?;
        self.begin_row()?;
        Ok(Some(row))
    }

    pub fn field<T: Field>(&mut self) -> Read<T> {
        match self.value()? {
            Some(bytes) => T::of(bytes, self.sizes),
            None => T::null(),
        }
    }

    fn begin_row(&mut self) -> Read<()> {
        let fields = i16::from_be_bytes(self.take(2)?.try_into()?);
        self.next_id = if i32::from(fields) == NONE { None } else { Some(self.field()?) };
        Ok(())
    }

    fn value(&mut self) -> Read<Option<&'a [u8]>> {
        match i32::from_be_bytes(self.take(4)?.try_into()?) {
            NONE => Ok(None),
            length => Ok(Some(self.take(length.try_into()?)?)),
        }
    }

    fn take(&mut self, length: usize) -> Read<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| "the rows end too early".into())
    }
}

pub trait Field: Sized {
    fn of(bytes: &[u8], sizes: &KnownSizes) -> Read<Self>;

    fn null() -> Read<Self> {
        Err("a value is null".into())
    }
}

impl<T: Field> Field for Option<T> {
    fn of(bytes: &[u8], sizes: &KnownSizes) -> Read<Self> {
        T::of(bytes, sizes).map(Some)
    }

    fn null() -> Read<Self> {
        Ok(None)
    }
}

impl<T: DeserializeOwned> Field for Json<T> {
    fn of(bytes: &[u8], _: &KnownSizes) -> Read<Self> {
        let text = bytes.strip_prefix(&[1]).ok_or("this is not version 1 of jsonb")?;
        Ok(Self(serde_json::from_slice(text)?))
    }
}

impl Field for Resources {
    fn of(bytes: &[u8], sizes: &KnownSizes) -> Read<Self> {
        if let Some(known) = sizes.get(bytes) {
            return Ok(known.clone());
        }
        let Json(size) = Json::<Self>::of(bytes, sizes)?;
        if sizes.len() < MOST_KNOWN_SIZES {
            sizes.insert(bytes.into(), size.clone());
        }
        Ok(size)
    }
}

macro_rules! fields {
    (|$bytes:ident| $value:expr; $($type:ty),+) => {$(
        impl Field for $type {
            fn of($bytes: &[u8], _: &KnownSizes) -> Read<Self> {
                Ok($value)
            }
        }
    )+};
}

fields!(|bytes| bytes == [1]; bool);
fields!(|bytes| Self::from_be_bytes(bytes.try_into()?); i16, i32, i64);
fields!(|bytes| Self(i64::from_be_bytes(bytes.try_into()?)); ReservationId, ApplicationId);
fields!(
    |bytes| Self::from_millis(MILLIS_BEFORE_2000 + i64::from_be_bytes(bytes.try_into()?).div_euclid(1000));
    Timestamp
);
fields!(
    |bytes| Self::from_str(std::str::from_utf8(bytes)?)?;
    String, PlanName, UserName, NodeName, NamespaceName, Label, Combine, Prefer, IfFull, YarnId,
    ReservationEvent
);
