//! Bearer tokens. Only a hash of the secret is ever kept.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{
    Caller, Duration, Label, Role, Timestamp, UserName, cluster::Application, reservation::id,
};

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

/// What a new token is to be.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TokenRequest {
    /// Default: the caller. Only administrators name someone else.
    pub user: Option<UserName>,
    pub role: Role,
    /// A note of what it is for.
    pub name: Option<Label>,
    /// Default: when the caller's own token expires, which may be never.
    pub expires_at: Option<Timestamp>,
    /// The same, counted from now.
    pub expires_in: Option<Duration>,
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

impl Application {
    /// That of its present attempt, if it has a driver. It is derived, so that a restart can still
    /// hand it to a driver that has not started.
    pub fn driver_token(&self) -> Option<String> {
        if self.request.job.is_some() {
            return None;
        }
        let digest =
            Sha256::new().chain_update(self.secret).chain_update(self.attempt.to_be_bytes());
        Some(format!("ed_{}", hex::encode(digest.finalize())))
    }
}
