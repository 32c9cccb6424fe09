//! What a user asks for: as they sent it, and with the defaults filled in.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Duration, Interval, Invalid, Label, Labels, NamespaceName, PlanName, PlanSettings, Principal,
    Recurrence, Resources, Timestamp, UserName, Window, YarnId, cluster::ApplicationId,
    text::words,
};

const MAX_STAGES: usize = 100;
const MAX_SHARED_WITH: usize = 100;
const MAX_LABELS: usize = 32;
pub const MAX_CONTAINERS: u32 = 1_000_000;

words! {
    /// How stages relate: `all` in any position, exactly one (`any`), one after another
    /// (`order`), or one after another with no idle instant (`order_no_gap`).
    #[derive(Default)]
    Combine {
        #[default]
        All = "all",
        Any = "any",
        Order = "order",
        OrderNoGap = "order_no_gap",
    }
}

words! {
    /// Where in the window to go: as early as possible, as late, or where the plan is least busy.
    #[derive(Default)]
    Prefer {
        #[default]
        Earliest = "earliest",
        Latest = "latest",
        Spread = "spread",
    }
}

words! {
    /// What becomes of a request for which there is no room: a refusal, or a place on the waitlist.
    #[derive(Default)]
    IfFull {
        #[default]
        Refuse = "refuse",
        Wait = "wait",
    }
}

/// A request for capacity. Only `stages` is required.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Default: `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Label>,
    /// Default: the caller. Only administrators name someone else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<UserName>,
    /// Default: now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earliest_start: Option<Timestamp>,
    /// When everything must have ended. Default: the plan's horizon, or one period if it recurs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
    pub stages: Vec<StageRequest>,
    #[serde(default)]
    pub combine: Combine,
    #[serde(default)]
    pub prefer: Prefer,
    /// Whether it may be moved within its window before it starts.
    #[serde(default)]
    pub movable: bool,
    /// When capacity is lost, the larger priority keeps its room.
    #[serde(default)]
    pub priority: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recurrence: Option<Box<Recurrence>>,
    #[serde(default)]
    pub if_full: IfFull,
    /// Who besides the owner may run work on it: users' names, `group:NAME` or `*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_with: Vec<Principal>,
    /// On Kubernetes: where its pods run. Default: the owner's namespace, if there is only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<NamespaceName>,
    /// In the request of an offer: the time that it showed. The request is then booked within that
    /// time or not at all; of a series, the first occurrence is. It is not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offered: Option<Window>,
}

/// So many containers of one size for one duration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StageRequest {
    /// The size of one container.
    pub resources: Resources,
    /// Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub containers: Option<u32>,
    /// How many containers must run together. Default: all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gang: Option<u32>,
    pub duration: Duration,
    /// Only nodes with all of these labels will do.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Whether the containers of a gang must be in one rack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same_rack: bool,
}

/// So many containers of one size for one duration, in gangs that run together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    /// The size of one container.
    pub resources: Resources,
    pub containers: u32,
    pub gang: u32,
    pub duration: Duration,
    /// Only nodes with all of these labels will do.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Whether the containers of a gang must be in one rack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same_rack: bool,
}

pub type Stages = SmallVec<[Stage; 1]>;

/// A request that has been checked and has its defaults filled in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub plan: PlanName,
    pub name: Option<Label>,
    pub owner: UserName,
    pub earliest_start: Timestamp,
    pub deadline: Timestamp,
    pub stages: Stages,
    pub combine: Combine,
    pub prefer: Prefer,
    pub movable: bool,
    pub priority: i32,
    pub recurrence: Option<Box<Recurrence>>,
    pub if_full: IfFull,
    pub shared_with: Vec<Principal>,
    /// Only if it was booked through YARN's API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yarn_id: Option<YarnId>,
    /// Only on Kubernetes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<NamespaceName>,
    /// Only if it was booked for a job with a time limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<ApplicationId>,
}

impl Request {
    /// One gang of `containers`, as soon as possible.
    pub fn new(resources: Resources, containers: u32, duration: Duration) -> Self {
        let stage = StageRequest {
            resources,
            containers: Some(containers),
            duration,
            ..StageRequest::default()
        };
        Self { stages: vec![stage], ..Self::default() }
    }

    /// The time within which it must be booked.
    pub fn within(&self) -> Interval {
        self.offered.map_or(Interval::ALWAYS, Interval::from)
    }

    /// Fills in the defaults. `user` is the owner unless the request names one.
    pub fn settle(
        &self,
        settings: &PlanSettings,
        user: &UserName,
        now: Timestamp,
    ) -> Result<Terms, Invalid> {
        if !(1..=MAX_STAGES).contains(&self.stages.len()) {
            return Err(Invalid::new("stages", format!("give 1 to {MAX_STAGES} stages")));
        }
        if self.shared_with.len() > MAX_SHARED_WITH {
            return Err(Invalid::new(
                "shared_with",
                format!("name at most {MAX_SHARED_WITH}, or a group"),
            ));
        }
        let mut stages = Stages::new();
        for (index, stage) in self.stages.iter().enumerate() {
            let settled = stage.settle(&settings.container_defaults);
            stages.push(settled.map_err(|invalid| invalid.within(format!("stages[{index}]")))?);
        }
        let earliest_start = self.earliest_start.unwrap_or(now);
        if self.offered.is_some() && self.if_full == IfFull::Wait {
            return Err(Invalid::new(
                "offered",
                "an offer cannot wait; leave this out, or `if_full`",
            ));
        }
        let schedule = self.recurrence.as_ref().map(|rule| rule.check(earliest_start, None));
        let one_period_on = schedule
            .transpose()?
            .and_then(|schedule| Some(schedule.after(earliest_start, schedule.period()?)));
        let deadline = one_period_on.unwrap_or(now + settings.horizon);
        Ok(Terms {
            plan: self.plan.clone().unwrap_or_default(),
            name: self.name.clone(),
            owner: self.owner.as_ref().unwrap_or(user).clone(),
            earliest_start,
            deadline: self.deadline.unwrap_or(deadline),
            stages,
            combine: self.combine,
            prefer: self.prefer,
            movable: self.movable,
            priority: self.priority,
            recurrence: self.recurrence.clone(),
            if_full: self.if_full,
            shared_with: self.shared_with.clone(),
            yarn_id: None,
            namespace: self.namespace.clone(),
            application: None,
        })
    }
}

impl StageRequest {
    fn settle(&self, defaults: &Resources) -> Result<Stage, Invalid> {
        let mut resources = self.resources.clone();
        for (resource, amount) in defaults.iter() {
            if resources.named(resource).is_none() {
                resources.add(resource, amount);
            }
        }
        let containers = self.containers.unwrap_or(1);
        let gang = self.gang.unwrap_or(containers);
        if resources.is_zero() {
            return Err(Invalid::new("resources", "ask for more than zero of some resource"));
        }
        if !(1..=MAX_CONTAINERS).contains(&containers) {
            return Err(Invalid::new("containers", format!("must be from 1 to {MAX_CONTAINERS}")));
        }
        if gang != containers && (gang == 0 || !containers.is_multiple_of(gang)) {
            let detail = format!("{containers} containers do not make whole gangs of {gang}");
            return Err(Invalid::new("gang", detail));
        }
        if self.duration <= Duration::ZERO {
            return Err(Invalid::new("duration", "must be longer than zero"));
        }
        if self.labels.len() > MAX_LABELS {
            return Err(Invalid::new("labels", format!("give at most {MAX_LABELS}")));
        }
        let labels = self.labels.clone();
        let same_rack = self.same_rack;
        Ok(Stage { resources, containers, gang, duration: self.duration, labels, same_rack })
    }
}

impl Stage {
    pub fn is_one_gang(&self) -> bool {
        self.gang == self.containers
    }

    /// Whether it may need anything that the other does not.
    pub fn exceeds(&self, other: &Self) -> bool {
        !other.resources.covers(&self.resources)
            || self.containers > other.containers
            || self.duration > other.duration
            || (&self.labels, self.same_rack) != (&other.labels, other.same_rack)
    }
}

impl Terms {
    pub fn window(&self) -> Interval {
        Interval::new(self.earliest_start, self.deadline)
    }

    /// The same in another window.
    pub fn within(&self, window: Interval) -> Self {
        Self { earliest_start: window.start, deadline: window.end, ..self.clone() }
    }

    /// The shortest time in which the stages could be done.
    pub fn least_time(&self) -> Duration {
        let lengths = self.stages.iter().map(|stage| stage.duration);
        match self.combine {
            Combine::All => lengths.max(),
            Combine::Any => lengths.min(),
            Combine::Order | Combine::OrderNoGap => lengths.reduce(|sum, length| sum + length),
        }
        .unwrap_or_default()
    }

    /// Whether the window leaves no choice of a start.
    pub fn is_exact(&self) -> bool {
        self.window().length() <= self.least_time()
    }

    /// Whether an allocation for the one suits the other, skipped and moved occurrences apart.
    pub fn is_placed_like(&self, other: &Self) -> bool {
        let repeats_alike = match (&self.recurrence, &other.recurrence) {
            (Some(one), Some(other)) => one.has_same_keys(other),
            (one, other) => one == other,
        };
        repeats_alike
            && (self.window(), &self.stages, self.combine, self.prefer)
                == (other.window(), &other.stages, other.combine, other.prefer)
    }
}

impl Combine {
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Order | Self::OrderNoGap)
    }
}

impl From<Terms> for Request {
    fn from(terms: Terms) -> Self {
        let stages = terms.stages.into_iter().map(|stage| StageRequest {
            resources: stage.resources,
            containers: Some(stage.containers),
            gang: Some(stage.gang),
            duration: stage.duration,
            labels: stage.labels,
            same_rack: stage.same_rack,
        });
        Self {
            plan: Some(terms.plan),
            name: terms.name,
            owner: Some(terms.owner),
            earliest_start: Some(terms.earliest_start),
            deadline: Some(terms.deadline),
            stages: stages.collect(),
            combine: terms.combine,
            prefer: terms.prefer,
            movable: terms.movable,
            priority: terms.priority,
            recurrence: terms.recurrence,
            if_full: terms.if_full,
            shared_with: terms.shared_with,
            namespace: terms.namespace,
            offered: None,
        }
    }
}
