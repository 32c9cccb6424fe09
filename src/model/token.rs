//! Bearer tokens. Only a hash of the secret is ever kept.

use super::{
    Caller, Duration, Label, Role, Timestamp, UserName, cluster::Application, reservation::id,
    sha256,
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
        Self(sha256(secret))
    }
}

/// What is known of a token, apart from its secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub id: TokenId,
    pub user: UserName,
    pub role: Role,
    pub name: Option<Label>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
    /// The token of the same user that made it. Revoking that one revokes this one.
    pub made_by: Option<TokenId>,
    /// Its user made it, before makers were recorded.
    pub is_maker_unknown: bool,
}

impl Token {
    /// For so long a token counts against its user's limit on making them.
    pub const NEW_FOR: Duration = Duration::DAY;

    pub fn is_good(&self, now: Timestamp) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|end| now < end)
    }

    pub fn is_new(&self, now: Timestamp) -> bool {
        now < self.created_at + Self::NEW_FOR
    }

    /// Whether memory must hold it.
    pub fn matters(&self, now: Timestamp) -> bool {
        self.is_good(now) || self.is_new(now)
    }

    /// Who holds this token, if it is still good.
    pub fn caller(&self, now: Timestamp) -> Option<Caller> {
        self.is_good(now).then(|| Caller {
            user: self.user.clone(),
            role: self.role,
            expires_at: self.expires_at,
            token: Some(self.id),
        })
    }

    /// Where the maker is not on record, it is safer to suspect every token that had the power.
    pub fn may_have_made(&self, later: &Self) -> bool {
        if !later.is_maker_unknown {
            return later.made_by == Some(self.id);
        }
        let end = |token: &Self| token.expires_at.unwrap_or(Timestamp::MAX);
        self.user == later.user
            && self.id < later.id
            && (self.role == Role::Admin || self.role == later.role)
            && end(later) <= end(self)
    }
}

impl Application {
    /// That of its present attempt, if it has a driver. It is derived, so that a restart can still
    /// hand it to a driver that has not started.
    pub fn driver_token(&self) -> Option<String> {
        if self.request.job.is_some() {
            return None;
        }
        let digest = sha256([&self.secret[..], &self.attempt.to_be_bytes()].concat());
        Some(format!("ed_{}", hex::encode(digest)))
    }
}
