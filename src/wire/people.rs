//! Tokens, groups and Unix accounts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::convert::mirror;
use crate::model::{
    self, AccountName, Duration, GroupName, Label, Members, Role, Timestamp, TokenId, UserName,
};

/// The holder of a valid token.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Caller {
    pub user: UserName,
    pub role: Role,
    pub expires_at: Option<Timestamp>,
}

mirror! { Caller = model::Caller { user, role, expires_at } omitting { token } }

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
    /// The token of the same user that made it. Revoking that one revokes this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made_by: Option<TokenId>,
}

mirror! {
    Token = model::Token {
        id, user, role, name, created_at, expires_at, revoked_at, made_by
    } omitting { is_maker_unknown }
}

/// A token with its secret, which is shown only this once.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    /// Send it as `Authorization: Bearer TOKEN`.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct RevokedToken {
    #[serde(flatten)]
    pub details: Token,
    /// The other tokens that this call has revoked.
    #[serde(default)]
    pub also_revoked: Vec<TokenId>,
}

/// A one-time link to the web page.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Link {
    /// What follows the server's address.
    pub path: String,
    pub expires_at: Timestamp,
}

/// Users who share rights or a quota.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Group {
    pub name: GroupName,
    #[schema(value_type = Vec<UserName>)]
    pub members: Members,
}

impl Group {
    /// The fields that a `PUT` ignores.
    pub const READ_ONLY: &[&str] = &["name"];
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupRequest {
    #[schema(value_type = Vec<UserName>)]
    pub members: Members,
}

/// A user's Unix account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Mapping {
    pub user: UserName,
    pub account: AccountName,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountRequest {
    pub account: AccountName,
}
