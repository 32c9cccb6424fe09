//! Plans and their policies.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Target,
    convert::{as_document, mirror},
};
use crate::model::{
    self, AtEnd, Duration, GroupName, Label, Labels, NodeName, PlanName, PlanVersion, Principal,
    RackName, Resources, Share, Timestamp, UserName, Zone,
};

/// The calendar of one pool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub name: PlanName,
    pub version: u32,
    pub updated_at: Timestamp,
    #[serde(flatten, with = "as_document")]
    #[schema(value_type = PlanSettings)]
    pub settings: model::PlanSettings,
}

impl Plan {
    /// The fields that a `PUT` ignores.
    pub const READ_ONLY: &[&str] = &["name", "version", "updated_at"];
}

impl From<PlanVersion> for Plan {
    fn from(PlanVersion { name, version, updated_at, settings }: PlanVersion) -> Self {
        Self {
            name,
            version,
            updated_at,
            settings: model::PlanSettings::clone(settings.as_stated()),
        }
    }
}

/// The capacity of one pool, and the terms on which it is booked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlanSettings {
    /// The pool as one total. Give this or `nodes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Resources>,
    /// The pool node by node. Each container then gets one node for its whole run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeSettings>,
    /// Take the target's nodes that have these labels, and keep `nodes` up to date. With no
    /// labels, take every node that no other plan claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub follow: Option<Labels>,
    /// Maintenance, and capacity to come.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capacity_changes: Vec<CapacityChange>,
    pub target: Target,
    pub at_end: AtEnd,
    /// How far ahead a reservation may end.
    pub horizon: Duration,
    /// How long borrowers get to leave before a slot opens.
    pub grace: Duration,
    /// A reservation that starts within this time is not moved to make room for another.
    pub freeze: Duration,
    /// With a target: a slot in which nothing runs or waits for this long is released.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<Duration>,
    /// The zone by whose clocks `granularity` counts. Default: UTC.
    pub time_zone: Zone,
    /// Durations are rounded up to this, and starts are multiples of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granularity: Option<Duration>,
    /// Nothing starts sooner than this after it is booked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<Duration>,
    /// The longest stage, or chain of ordered stages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_length: Option<Duration>,
    /// The time limit of an unbooked application that states none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_time_limit: Option<Duration>,
    /// The longest that it may state, and the default if there is no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_time_limit: Option<Duration>,
    /// The highest priority that an ordinary user may ask for.
    pub max_priority: i32,
    /// What a container gets of each resource that its stage does not name.
    #[serde(skip_serializing_if = "Resources::is_empty")]
    pub container_defaults: Resources,
    /// Shorthand for a rule on each user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Rule>,
    /// Further rules. A booking must keep all that bind its owner.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    pub access: Access,
}

mirror! {
    PlanSettings = model::PlanSettings {
        capacity, nodes, follow, capacity_changes, target, at_end, horizon, grace, freeze, idle,
        time_zone, granularity, notice, max_length, default_time_limit, max_time_limit, max_priority,
        container_defaults, quota, rules, access
    } converting { nodes, capacity_changes, target, quota, rules, access } omitting { stated }
}

impl Default for PlanSettings {
    fn default() -> Self {
        model::PlanSettings::default().into()
    }
}

/// One machine of a plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeSettings {
    pub name: NodeName,
    pub capacity: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<RackName>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}

mirror! { NodeSettings = model::NodeSettings { name, capacity, rack, labels } }

/// A time in which capacity differs. With neither `add` nor `remove`, all of it is out of service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CapacityChange {
    pub start: Timestamp,
    /// Default: for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Timestamp>,
    /// The node that changes. Without it, an outage takes every node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeName>,
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub add: Resources,
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub remove: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Label>,
}

mirror! { CapacityChange = model::CapacityChange { start, end, node, add, remove, reason } }

/// A limit on what may be booked. It binds each user alone, unless it names a user or a group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Binds this user only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserName>,
    /// Binds the members of this group together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<GroupName>,
    /// The most at any instant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak: Option<Share>,
    /// The most on average, over every stretch of time as long as `window`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average: Option<Share>,
    /// What `average` is taken over. Default: 24 hours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Duration>,
    /// The rule binds only time that lies further ahead than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beyond: Option<Duration>,
}

mirror! { Rule = model::Rule { user, group, peak, average, window, beyond } }

/// Who may use a plan. Each entry is a user's name, `group:NAME`, or `*` for everyone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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

mirror! { Access = model::Access { see, book, administer } }

impl Default for Access {
    fn default() -> Self {
        model::Access::default().into()
    }
}

/// A stretch of time in which a plan's load does not change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Availability {
    pub start: Timestamp,
    pub end: Timestamp,
    pub capacity: Resources,
    pub reserved: Resources,
    pub free: Resources,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TimeRange {
    /// Default: now.
    pub from: Option<Timestamp>,
    /// Default: a week after `from`.
    pub to: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Force {
    /// Go ahead even if reservations lose their time.
    pub force: bool,
}
