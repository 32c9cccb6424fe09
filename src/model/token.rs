//! Bearer tokens. Only a hash of the secret is ever kept.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{Caller, Label, Role, Timestamp, UserName, reservation::id};

id!(
    /// The id of a token, which is no secret.
    TokenId
);

/// A secret holds 256 random bits, so a fast unsalted hash protects it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenHash(pub [u8; 32]);

impl TokenHash {
    pub fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }
}

/// What is known of a token, apart from its secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: TokenId,
    pub user: UserName,
    pub role: Role,
    pub name: Option<Label>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

impl Token {
    /// Who holds this token, if it is still good.
    pub fn caller(&self, now: Timestamp) -> Option<Caller> {
        let good = self.revoked_at.is_none() && self.expires_at.is_none_or(|end| now < end);
        good.then(|| Caller {
            user: self.user.clone(),
            role: self.role,
            expires_at: self.expires_at,
        })
    }
}
