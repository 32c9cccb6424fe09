//! What lets a leader recognise a call that is sent again: idempotency keys, and YARN's ids.
//!
//! A leader loads them in the background, and until it has them asks for each by itself.

use std::sync::Arc;

use futures_util::{TryStreamExt, stream::BoxStream};
use sqlx::query;
use tokio::{task::coop::consume_budget, time::timeout};

use super::{
    Result, SILENCE, Store,
    reservations::{Row, select},
};
use crate::model::{
    Idempotency, IdempotencyKey, Reservation, ReservationId, Timestamp, UserName, YarnId,
};

#[derive(Debug)]
pub struct Repeatable {
    /// Oldest first.
    pub keys: Vec<StoredKey>,
    /// Those that ended so lately that a repeat of their booking must still be recognised.
    pub ended_with_yarn_ids: Vec<Arc<Reservation>>,
}

/// An idempotency key, and the version of a reservation that its call made.
#[derive(Debug)]
pub struct StoredKey {
    pub user: UserName,
    pub key: Idempotency,
    pub at: Timestamp,
    pub outcome: (ReservationId, u32),
}

/// A checked query for [`StoredKey`]s, given all that follows `from reservations`.
macro_rules! keys {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        query!(
            r#"select recorded_by as "user: UserName", idempotency_key as "key!: IdempotencyKey",
                request_hash as "request_hash!: [u8; 16]", recorded_at as "at: Timestamp",
                id as "id: ReservationId", version
            from reservations "# + $rest
            $(, $argument as _)*
        )
        .map(|row| StoredKey {
            user: row.user,
            key: Idempotency { key: row.key, request_hash: row.request_hash },
            at: row.at,
            outcome: (row.id, row.version as u32),
        })
    };
}

impl Store {
    pub async fn load_repeatable(&self, now: Timestamp) -> Result<Repeatable> {
        let since = now - Idempotency::LIFETIME;
        let keys = keys!(
            "where idempotency_key is not null and $1 <= recorded_at order by recorded_at",
            since
        );
        let ended = select!(
            "reservation_values where superseded_at is null and $1 < ends_at and ends_at <= $2
                and plan = any(array(select distinct name from plans)) and yarn_id is not null and not cancelled",
            since,
            now,
        );
        Ok(Repeatable {
            keys: gather(keys.fetch(&self.loaders)).await?,
            ended_with_yarn_ids: gather(ended.map(Row::into_reservation).fetch(&self.loaders))
                .await?,
        })
    }

    pub async fn key(
        &self,
        user: &UserName,
        key: &IdempotencyKey,
        now: Timestamp,
    ) -> Result<Option<StoredKey>> {
        let query = keys!(
            "where (recorded_by, idempotency_key) = ($1, $2) and $3 <= recorded_at order by recorded_at desc limit 1",
            user,
            key,
            now - Idempotency::LIFETIME,
        );
        Ok(query.fetch_optional(&self.readers).await?)
    }

    /// The reservation that has this id, be it live or lately ended.
    pub async fn holder_of(&self, id: YarnId, now: Timestamp) -> Result<Option<Arc<Reservation>>> {
        let query = select!(
            "reservation_values where superseded_at is null and yarn_id = $1 and not cancelled and $2 < ends_at
            order by ends_at desc limit 1",
            id,
            now - Idempotency::LIFETIME,
        );
        Ok(query.fetch_optional(&self.readers).await?.map(Row::into_reservation))
    }
}

async fn gather<T>(mut arriving: BoxStream<'_, sqlx::Result<T>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    while let Some(one) = timeout(SILENCE, arriving.try_next()).await?? {
        all.push(one);
        // sqlx does not yield while rows are ready.
        consume_budget().await;
    }
    Ok(all)
}
