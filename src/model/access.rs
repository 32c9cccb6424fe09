//! Who is calling, and what a plan lets them do.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use super::{
    GroupName, ParseError, Timestamp, TokenId, UserName,
    text::{serde_as_text, words},
};

words! {
    /// What a token may do.
    #[derive(Default)]
    Role {
        #[default]
        User = "user",
        Admin = "admin",
        /// It can act only as the node that its `user` names.
        Node = "node",
    }
}

/// The holder of a valid token.
#[derive(Debug, Clone)]
pub struct Caller {
    pub user: UserName,
    pub role: Role,
    pub expires_at: Option<Timestamp>,
    /// Unless it is a proxy that vouches for them.
    pub token: Option<TokenId>,
}

impl Caller {
    /// The server, acting by itself.
    pub const SERVER: Self =
        Self { user: UserName::SERVER, role: Role::Admin, expires_at: None, token: None };

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }
}

pub type Members = BTreeSet<UserName>;
pub type Groups = BTreeMap<GroupName, Members>;

/// A user's name, `group:NAME`, or `*` for everyone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Principal {
    Everyone,
    User(UserName),
    Group(GroupName),
}

impl Principal {
    pub fn includes(&self, user: &UserName, groups: &Groups) -> bool {
        match self {
            Self::Everyone => true,
            Self::User(name) => name == user,
            Self::Group(name) => groups.get(name).is_some_and(|members| members.contains(user)),
        }
    }
}

impl FromStr for Principal {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.strip_prefix("group:") {
            Some(group) => group.parse().map(Self::Group),
            None if text == "*" => Ok(Self::Everyone),
            None => text.parse().map(Self::User),
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everyone => f.write_str("*"),
            Self::User(name) => name.fmt(f),
            Self::Group(name) => write!(f, "group:{name}"),
        }
    }
}

serde_as_text!(Principal, "a user's name, \"group:NAME\" or \"*\"");

impl utoipa::ToSchema for Principal {}

impl utoipa::PartialSchema for Principal {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        String::schema()
    }
}

/// Who may use a plan. Each entry is a user's name, `group:NAME`, or `*` for everyone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    /// Who may see the plan and everyone's reservations in it.
    pub see: Vec<Principal>,
    /// Who may book. Default: those who may see, so that closing `see` closes the plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub book: Option<Vec<Principal>>,
    /// Who may also book for others, change any reservation, and change the plan's policy.
    pub administer: Vec<Principal>,
}

impl Default for Access {
    fn default() -> Self {
        Self { see: vec![Principal::Everyone], book: None, administer: Vec::new() }
    }
}

/// What one caller may do with one plan.
#[derive(Debug, Clone, Copy)]
pub struct Rights {
    pub see: bool,
    pub book: bool,
    pub administer: bool,
}

impl Rights {
    /// Whether the caller may know of the plan: its settings and its free capacity.
    pub fn any(self) -> bool {
        self.see || self.book
    }
}

impl Access {
    pub fn bookers(&self) -> &[Principal] {
        self.book.as_ref().unwrap_or(&self.see)
    }

    pub fn rights(&self, caller: &Caller, groups: &Groups) -> Rights {
        let lists =
            |list: &[Principal]| list.iter().any(|entry| entry.includes(&caller.user, groups));
        let administer = caller.is_admin() || lists(&self.administer);
        Rights {
            see: administer || lists(&self.see),
            book: administer || lists(self.bookers()),
            administer,
        }
    }
}
