//! What an operator says about a plan.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Access, Duration, Interval, Invalid, Label, Labels, NodeName, PlanName, QueuePath, RackName,
    ResourceName, Resources, Rule, Stage, Target, TimeLimits, Timestamp, Zone, has_labels,
    text::words,
};

const MAX_NODES: usize = 20_000;
const MAX_RULES: usize = 1000;
const MAX_CAPACITY_CHANGES: usize = 2000;

/// The capacity of one pool, and the terms on which it is booked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Only inside the server, and only where the target lacks some of what the operator set: the
    /// settings as they were given. The other fields then have what is really there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stated: Option<Arc<PlanSettings>>,
}

impl Default for PlanSettings {
    fn default() -> Self {
        Self {
            capacity: None,
            nodes: Vec::new(),
            follow: None,
            at_end: AtEnd::Move,
            capacity_changes: Vec::new(),
            target: Target::None {},
            horizon: Duration::DAY.times(365),
            grace: Duration::SECOND.times(30),
            freeze: Duration::MINUTE.times(10),
            idle: None,
            time_zone: Zone::UTC,
            granularity: None,
            notice: None,
            max_length: None,
            default_time_limit: None,
            max_time_limit: None,
            max_priority: 0,
            container_defaults: Resources::default(),
            quota: None,
            rules: Vec::new(),
            access: Access::default(),
            stated: None,
        }
    }
}

/// One machine of a plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeSettings {
    pub name: NodeName,
    pub capacity: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<RackName>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

impl NodeSettings {
    /// Whether one container of the stage could run here.
    pub fn suits(&self, stage: &Stage) -> bool {
        self.capacity.covers(&stage.resources) && has_labels(&self.labels, &stage.labels)
    }
}

words! {
    /// What becomes of a reservation's work when it ends: it moves to the plan's default leaf, or is stopped.
    AtEnd {
        Move = "move",
        Stop = "stop",
    }
}

/// A time in which capacity differs. With neither `add` nor `remove`, all of it is out of service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

impl CapacityChange {
    pub fn interval(&self) -> Interval {
        Interval::new(self.start, self.end.unwrap_or(Timestamp::MAX))
    }

    pub fn is_outage(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty()
    }
}

/// A plan's settings from one change to the next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlanVersion {
    pub name: PlanName,
    pub version: u32,
    pub updated_at: Timestamp,
    pub settings: Arc<PlanSettings>,
}

impl PlanSettings {
    /// A plain calendar of that size.
    pub fn with_capacity(capacity: Resources) -> Self {
        Self { capacity: Some(capacity), ..Self::default() }
    }

    /// As the operator gave them.
    pub fn as_stated(self: &Arc<Self>) -> &Arc<Self> {
        self.stated.as_ref().unwrap_or(self)
    }

    pub fn node(&self, name: &NodeName) -> Option<&NodeSettings> {
        self.nodes.iter().find(|node| node.name == *name)
    }

    /// The queue at which a plan of this name hangs, if the built-in scheduler delivers it.
    pub fn queue(&self, name: &PlanName) -> Option<QueuePath> {
        let Target::Builtin { queue } = &self.target else { return None };
        Some(queue.clone().unwrap_or_else(|| QueuePath::root().child(name)))
    }

    pub fn time_limits(&self) -> TimeLimits {
        TimeLimits { default: self.default_time_limit, most: self.max_time_limit }
    }

    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.quota.iter().chain(&self.rules)
    }

    /// The groups whose members some rule binds.
    pub fn ruled_groups(&self) -> impl Iterator<Item = &super::GroupName> {
        self.all_rules().filter_map(|rule| rule.group.as_ref())
    }

    /// How far into the past the rules look.
    pub fn lookback(&self) -> Duration {
        let averages = self.all_rules().filter(|rule| rule.average.is_some());
        averages.map(Rule::window).max().unwrap_or_default()
    }

    /// How long a reservation is kept in memory after its end. When a rule comes to look further
    /// back, that past is read from the store, and the last minutes bridge the time that takes.
    pub fn retention(&self) -> Duration {
        self.lookback().max(Duration::MINUTE.times(5))
    }

    /// What percentages are taken of: the capacity apart from its changes. A resource that is
    /// still wholly to come counts with all that will be added.
    pub fn nominal(&self) -> Resources {
        let mut given = self.capacity.clone().unwrap_or_default();
        for node in &self.nodes {
            given += &node.capacity;
        }
        let mut nominal = given.clone();
        for (resource, amount) in self.capacity_changes.iter().flat_map(|change| change.add.iter())
        {
            nominal.add(resource, if given.get(resource) == 0 { amount } else { 0 });
        }
        nominal
    }

    pub fn differs_only_in_capacity(&self, other: &Self) -> bool {
        let Self { capacity, nodes, follow, capacity_changes, stated, .. } = other.clone();
        Self { capacity, nodes, follow, capacity_changes, stated, ..self.clone() } == *other
    }

    pub fn has_same_capacity(&self, other: &Self) -> bool {
        (&self.capacity, &self.follow, &self.capacity_changes)
            == (&other.capacity, &other.follow, &other.capacity_changes)
            && (self.follow.is_some() || self.nodes == other.nodes)
    }

    pub fn check(&self) -> Result<(), Invalid> {
        for (field, count, most) in [
            ("nodes", self.nodes.len(), MAX_NODES),
            ("rules", self.rules.len(), MAX_RULES),
            ("capacity_changes", self.capacity_changes.len(), MAX_CAPACITY_CHANGES),
        ] {
            if count > most {
                return Err(Invalid::new(field, format!("a plan may have at most {most}")));
            }
        }
        for (field, duration) in [
            ("horizon", Some(self.horizon)),
            ("idle", self.idle),
            ("granularity", self.granularity),
            ("max_length", self.max_length),
        ] {
            if duration == Some(Duration::ZERO) {
                return Err(Invalid::new(field, "must be longer than zero"));
            }
        }
        self.time_limits().check()?;
        if self.notice.is_some_and(|notice| notice >= self.horizon) {
            return Err(Invalid::new("notice", "must be shorter than the horizon"));
        }
        if self.max_priority < 0 {
            return Err(Invalid::new("max_priority", "must not be negative"));
        }
        self.target.check(self.follow.is_some())?;
        let known = self.check_capacity()?;
        self.check_capacity_changes(&known)?;
        check_known("container_defaults", &self.container_defaults, &known)?;
        if let Some(quota) = &self.quota {
            if quota.user.is_some() || quota.group.is_some() {
                return Err(Invalid::new(
                    "quota",
                    "binds each user; name a user or group in `rules`",
                ));
            }
            quota.check(&known).map_err(|invalid| invalid.within("quota"))?;
        }
        for (index, rule) in self.rules.iter().enumerate() {
            rule.check(&known).map_err(|invalid| invalid.within(format!("rules[{index}]")))?;
        }
        Ok(())
    }

    /// Returns the most that the plan could ever have.
    fn check_capacity(&self) -> Result<Resources, Invalid> {
        if self.capacity.is_some() == (self.follow.is_some() || !self.nodes.is_empty()) {
            return Err(Invalid::new("capacity", "give one of `capacity`, `nodes` and `follow`"));
        }
        if self.follow.is_some() && !self.target.delivers() {
            return Err(Invalid::new(
                "follow",
                "needs a target whose nodes to follow, such as builtin",
            ));
        }
        let mut names = BTreeSet::new();
        if let Some(index) = self.nodes.iter().position(|node| !names.insert(&node.name)) {
            let detail = format!("{} is listed twice", self.nodes[index].name);
            return Err(Invalid::new(format!("nodes[{index}].name"), detail));
        }
        let mut most = Resources::default();
        let nodes = self.nodes.iter().map(|node| &node.capacity);
        let added = self.capacity_changes.iter().map(|change| &change.add);
        for part in self.capacity.iter().chain(nodes).chain(added) {
            most += part;
            if most.iter().len() > Resources::MAX_NAMES {
                let detail = format!("a plan may have at most {} resources", Resources::MAX_NAMES);
                return Err(Invalid::new("capacity", detail));
            }
        }
        if self.follow.is_some() {
            // Its nodes may be still to join.
            for resource in [ResourceName::CPU, ResourceName::MEMORY, ResourceName::GPU] {
                most.add(&resource, 0);
            }
        } else if most.is_empty() {
            return Err(Invalid::new("capacity", "name at least one resource"));
        }
        if let Some((resource, _)) =
            most.iter().find(|(resource, amount)| *amount > resource.most())
        {
            return Err(Invalid::new("capacity", format!("the total of {resource} is too large")));
        }
        Ok(most)
    }

    fn check_capacity_changes(&self, known: &Resources) -> Result<(), Invalid> {
        let names: BTreeSet<_> = self.nodes.iter().map(|node| &node.name).collect();
        for (index, change) in self.capacity_changes.iter().enumerate() {
            let field = |name| format!("capacity_changes[{index}].{name}");
            if change.interval().is_empty() {
                return Err(Invalid::new(field("end"), "must be after `start`"));
            }
            check_known(&field("remove"), &change.remove, known)?;
            match &change.node {
                Some(node) if !names.contains(node) => {
                    return Err(Invalid::new(
                        field("node"),
                        format!("the plan has no node {node}"),
                    ));
                }
                None if !names.is_empty() && !change.is_outage() => {
                    return Err(Invalid::new(field("node"), "say which node changes"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// A limit on a misspelt resource would bind nothing, and nobody would notice.
pub(super) fn check_known(
    field: &str,
    named: &Resources,
    known: &Resources,
) -> Result<(), Invalid> {
    match named.iter().find(|(resource, _)| known.named(resource).is_none()) {
        Some((resource, _)) => Err(Invalid::new(field, format!("the plan has no {resource}"))),
        None => Ok(()),
    }
}
