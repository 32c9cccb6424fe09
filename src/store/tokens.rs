//! Reading tokens. Their rows stay when they end, so that a revoked secret is never taken for new.

use sqlx::{PgConnection, query};

use super::{Result, Store};
use crate::model::{Label, Role, Timestamp, Token, TokenHash, TokenId, UserName};

const ENDED_TOKENS_LISTED: i64 = 1000;

/// A checked query for tokens with their hashes, given all that follows `from tokens`.
macro_rules! tokens {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        query!(
            r#"select id, hash as "hash: [u8; 32]", user_name as "user: UserName", role as "role: Role",
                name as "name: Label", created_at as "created_at: Timestamp", expires_at as "expires_at: Timestamp",
                revoked_at as "revoked_at: Timestamp", made_by, is_maker_unknown
            from tokens "# + $rest
            $(, $argument as _)*
        )
        .map(|row| (TokenHash(row.hash), Token {
            id: TokenId(row.id), user: row.user, role: row.role, name: row.name, created_at: row.created_at,
            expires_at: row.expires_at, revoked_at: row.revoked_at, made_by: row.made_by.map(TokenId),
            is_maker_unknown: row.is_maker_unknown,
        }))
    };
}

/// Those that [matter](Token::matters).
pub(super) async fn current(
    connection: &mut PgConnection,
    now: Timestamp,
) -> Result<Vec<(TokenHash, Token)>> {
    let query = tokens!(
        "where (revoked_at is null and (expires_at is null or $1 < expires_at)) or $2 < created_at",
        now,
        now - Token::NEW_FOR,
    );
    Ok(query.fetch_all(connection).await?)
}

impl Store {
    pub async fn token(&self, id: TokenId) -> Result<Option<Token>> {
        let found = tokens!("where id = $1", id.0).fetch_optional(&self.readers).await?;
        Ok(found.map(|(_, token)| token))
    }

    pub async fn token_with(&self, hash: TokenHash) -> Result<Option<(TokenHash, Token)>> {
        Ok(tokens!("where hash = $1", &hash.0[..]).fetch_optional(&self.readers).await?)
    }

    /// Oldest first: all that are good, and the newest of the others. With a `user`, only theirs
    /// that have the role of one.
    pub async fn tokens(&self, user: Option<&UserName>, now: Timestamp) -> Result<Vec<Token>> {
        let query = tokens!(
            "where id in (
                with own as (
                    select id, revoked_at is null and (expires_at is null or $2 < expires_at) as is_good
                    from tokens where $1::text is null or (user_name = $1 and role = 'user')
                )
                select id from own where is_good
                union all
                (select id from own where not is_good order by id desc limit $3)
            ) order by id",
            user,
            now,
            ENDED_TOKENS_LISTED,
        );
        Ok(query.map(|(_, token)| token).fetch_all(&self.readers).await?)
    }
}
