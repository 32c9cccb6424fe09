//! What an operator says about a queue.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Duration, Invalid, ParseError, Percent, Principal, Share, TimeLimits,
    cluster::Constraints,
    name::is_plain,
    text::{serde_as_text, words},
};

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

    /// This queue and all above it, nearest first.
    pub fn ancestry(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueSettings {
    /// What the queue can always get. A percentage is of the parent.
    pub guarantee: Option<Share>,
    /// What the queue never goes above, even when the rest is idle.
    pub maximum: Option<Share>,
    /// Its part of spare capacity, relative to its siblings.
    pub weight: u32,
    pub policy: Policy,
    pub state: QueueState,
    /// The most that one user holds in and below it. A percentage is of its maximum.
    pub user_limit: Option<Share>,
    /// Applications beyond this many are refused.
    pub max_applications: Option<u32>,
    /// Applications beyond this many wait.
    pub max_running: Option<u32>,
    pub max_running_per_user: Option<u32>,
    /// The highest priority for an ordinary user's application. Inherited; default 0.
    pub max_priority: Option<i32>,
    /// How much of a leaf's share its drivers may take; 100% is no limit. Inherited; default 50%.
    pub driver_share: Option<Percent>,
    /// How long an ask waits for its hosts, and again for its racks. Inherited; default 3s.
    pub locality_delay: Option<Duration>,
    /// How long its containers get to stop, other than for a reservation. Inherited; default 30s.
    pub grace: Option<Duration>,
    /// The time limit of an unbooked application that states none. Inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_time_limit: Option<Duration>,
    /// The longest that it may state, and the default if there is no other. It binds all below.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_time_limit: Option<Duration>,
    /// Whether other queues may take their guarantees back from it. Reservations always may.
    pub preemptible: bool,
    /// By tag, a constraint on every container in and below it that has that tag.
    #[serde(skip_serializing_if = "Constraints::is_empty")]
    pub constraints: Constraints,
    /// Who may submit, and see its applications. Inherited; default everyone.
    pub submit: Option<Vec<Principal>>,
    /// Who may also kill, move and reorder the applications in and below it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub administer: Vec<Principal>,
}

words! {
    /// Who goes first among equal priorities: the oldest application (`fifo`), whoever has the
    /// least of all resources together (`fair`), or the least of their scarcest one (`drf`).
    /// Child queues take turns as under `drf`, unless it is `fair`.
    Policy {
        Fifo = "fifo",
        Fair = "fair",
        Drf = "drf",
    }
}

words! {
    /// A `stopped` queue, and all below it, take no new applications.
    QueueState {
        Open = "open",
        Stopped = "stopped",
    }
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self {
            guarantee: None,
            maximum: None,
            weight: 1,
            policy: Policy::Fifo,
            state: QueueState::Open,
            user_limit: None,
            max_applications: None,
            max_running: None,
            max_running_per_user: None,
            max_priority: None,
            driver_share: None,
            locality_delay: None,
            grace: None,
            default_time_limit: None,
            max_time_limit: None,
            preemptible: true,
            constraints: Constraints::new(),
            submit: None,
            administer: Vec::new(),
        }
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
    pub const MAX_WEIGHT: u32 = 1_000_000;
    pub const MAX_COUNT: u32 = 1_000_000_000;

    pub fn time_limits(&self) -> TimeLimits {
        TimeLimits { default: self.default_time_limit, most: self.max_time_limit }
    }

    pub fn check(&self) -> Result<(), Invalid> {
        self.time_limits().check()?;
        if !(1..=Self::MAX_WEIGHT).contains(&self.weight) {
            return Err(Invalid::new("weight", "must be from 1 to 1,000,000"));
        }
        let counts = [
            ("max_applications", self.max_applications),
            ("max_running", self.max_running),
            ("max_running_per_user", self.max_running_per_user),
        ];
        if let Some((field, _)) = counts.iter().find(|(_, count)| *count > Some(Self::MAX_COUNT)) {
            return Err(Invalid::new(*field, "must be at most 1,000,000,000"));
        }
        Ok(())
    }
}

/// Whether a queue is promised more than it may have. Its two percentages are of different
/// wholes, so the larger one may still be the smaller part of the cluster.
pub fn is_above_maximum(queues: &Queues, path: &QueuePath) -> bool {
    let QueueSettings { guarantee, maximum, .. } = &queues[path];
    match (guarantee, maximum) {
        (Some(Share::Percent(least)), Some(Share::Percent(most))) if least > most => {
            let least = part_of_cluster(queues, path, |queue| &queue.guarantee);
            let most = part_of_cluster(queues, path, |queue| &queue.maximum);
            least.zip(most).is_some_and(|(least, most)| least > most * (1.0 + 1e-9))
        }
        (Some(Share::Amounts(least)), Some(Share::Amounts(most))) => {
            most.iter().any(|(resource, amount)| least.get(resource) > amount)
        }
        _ => false,
    }
}

/// What the percentages of a queue and all above it come to, from 0 to 1, unless one has amounts.
pub fn part_of_cluster(
    queues: &Queues,
    path: &QueuePath,
    share: impl Fn(&QueueSettings) -> &Option<Share>,
) -> Option<f64> {
    let shares = path.ancestry().filter_map(|path| share(queues.get(&path)?).as_ref());
    shares
        .map(|share| match share {
            Share::Percent(percent) => Some(percent.fraction()),
            Share::Amounts(_) => None,
        })
        .product()
}
