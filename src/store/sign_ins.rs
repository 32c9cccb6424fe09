//! Sign-in links and sessions.

use sqlx::{query, query_scalar};

use super::{Result, Store};
use crate::model::{Interval, Timestamp, TokenHash};

impl Store {
    /// Also drops those that have expired.
    pub async fn add_sign_in(
        &self,
        hash: TokenHash,
        is_link: bool,
        sealed_token: &[u8],
        life: Interval,
    ) -> Result<()> {
        let adding = query!(
            "with expired as (delete from sign_ins where expires_at <= $4)
            insert into sign_ins values ($1, $2, $3, $5)",
            &hash.0,
            is_link,
            sealed_token,
            life.start as _,
            life.end as _,
        );
        Ok(adding.execute(&self.readers).await.map(drop)?)
    }

    /// Its sealed token.
    pub async fn session(&self, hash: TokenHash, now: Timestamp) -> Result<Option<Vec<u8>>> {
        let query = query_scalar!(
            "select sealed_token from sign_ins where hash = $1 and not is_link and $2 < expires_at",
            &hash.0,
            now as _,
        );
        Ok(query.fetch_optional(&self.readers).await?)
    }

    /// Of several callers at once, only one gets the sealed token.
    pub async fn take_sign_in(
        &self,
        hash: TokenHash,
        is_link: bool,
        now: Timestamp,
    ) -> Result<Option<Vec<u8>>> {
        let query = query_scalar!(
            "delete from sign_ins where hash = $1 and is_link = $2 and $3 < expires_at returning sealed_token",
            &hash.0,
            is_link,
            now as _,
        );
        Ok(query.fetch_optional(&self.readers).await?)
    }
}
