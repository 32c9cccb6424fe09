//! What an operator says about a queue.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Invalid, ParseError, Share, name::is_plain, text::serde_as_text};

const MAX_PATH_LENGTH: usize = 255;

/// A queue's place in the tree, such as `root.research.gpu`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, ToSchema)]
#[schema(example = "root.research")]
pub struct QueuePath(String);

impl QueuePath {
    pub fn root() -> Self {
        Self("root".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once('.').map(|(parent, _)| Self(parent.into()))
    }

    pub(crate) fn child(&self, name: impl fmt::Display) -> Self {
        Self(format!("{self}.{name}"))
    }
}

/// Tree order: a queue comes just before all that are below it.
impl Ord for QueuePath {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.split('.').cmp(other.0.split('.'))
    }
}

impl PartialOrd for QueuePath {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for QueuePath {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let plain = text.split('.').all(|part| !part.is_empty() && part.chars().all(is_plain));
        if !plain || text.split('.').next() != Some("root") {
            return Err(ParseError::new(text, "is not a queue's path, such as root.research.gpu"));
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Display for QueuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(QueuePath, "a queue's path, such as \"root.research\"");

/// The queues that an operator has set, in tree order.
pub type Queues = BTreeMap<QueuePath, QueueSettings>;

/// A queue's claim on its parent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QueueSettings {
    /// What the queue can always get. A percentage is of the parent.
    pub guarantee: Option<Share>,
    /// What the queue never goes above, even when the rest is idle.
    pub maximum: Option<Share>,
    /// Its part of spare capacity, relative to its siblings.
    pub weight: u32,
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self { guarantee: None, maximum: None, weight: 1 }
    }
}

impl QueuePath {
    /// For paths that an operator makes. The leaves that plans hang below them are longer.
    pub fn check(&self) -> Result<(), Invalid> {
        if self.0.len() > MAX_PATH_LENGTH {
            return Err(Invalid::new(
                "path",
                format!("must be at most {MAX_PATH_LENGTH} characters"),
            ));
        }
        Ok(())
    }
}

impl QueueSettings {
    pub fn check(&self) -> Result<(), Invalid> {
        if !(1..=1_000_000).contains(&self.weight) {
            return Err(Invalid::new("weight", "must be from 1 to 1,000,000"));
        }
        let above_maximum = match (&self.guarantee, &self.maximum) {
            (Some(Share::Percent(least)), Some(Share::Percent(most))) => least > most,
            (Some(Share::Amounts(least)), Some(Share::Amounts(most))) => {
                most.iter().any(|(resource, amount)| least.get(resource) > amount)
            }
            _ => false,
        };
        if above_maximum {
            return Err(Invalid::new("guarantee", "is above the queue's maximum"));
        }
        Ok(())
    }
}
