//! Sign-in links and sessions.

use sqlx::{query, query_scalar};

use super::{Fenced, Result, Store};
use crate::model::{Interval, Timestamp, TokenHash};

impl Store {
    /// The index and the sealed token of the first of these that is a session.
    pub async fn first_session(
        &self,
        hashes: &[Vec<u8>],
        now: Timestamp,
    ) -> Result<Option<(usize, Vec<u8>)>> {
        let query = query!(
            r#"select array_position($1, hash) - 1 as "index!", sealed_token from sign_ins
            where hash = any($1) and not is_link and $2 < expires_at order by 1 limit 1"#,
            hashes,
            now as _,
        );
        let _turn = self.turns_of_strangers.acquire().await;
        let found = query.fetch_optional(&self.readers).await?;
        Ok(found.map(|row| (row.index as usize, row.sealed_token)))
    }
}

impl Fenced {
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
            insert into sign_ins (hash, is_link, sealed_token, expires_at) values ($1, $2, $3, $5)",
            &hash.0,
            is_link,
            sealed_token,
            life.start as _,
            life.end as _,
        );
        let mut transaction = self.begin().await?;
        adding.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn end_sessions(&self, hashes: &[Vec<u8>]) -> Result<()> {
        let ending = query!("delete from sign_ins where hash = any($1) and not is_link", hashes);
        let _turn = self.store.turns_of_strangers.acquire().await;
        let mut transaction = self.begin().await?;
        ending.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Of several callers at once, only one gets the sealed token.
    pub async fn take_link(&self, hash: TokenHash, now: Timestamp) -> Result<Option<Vec<u8>>> {
        let taking = query_scalar!(
            "delete from sign_ins where hash = $1 and is_link and $2 < expires_at returning sealed_token",
            &hash.0,
            now as _,
        );
        let _turn = self.store.turns_of_strangers.acquire().await;
        let mut transaction = self.begin().await?;
        let sealed_token = taking.fetch_optional(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(sealed_token)
    }
}
