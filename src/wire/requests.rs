//! What a user asks for.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use utoipa::ToSchema;

use super::{Recurrence, Window, convert::mirror};
use crate::model::{
    self, Combine, Duration, IfFull, Label, Labels, NamespaceName, PlanName, Prefer, Principal,
    Resources, Timestamp, UserName, YarnId,
};

/// A request for capacity. Only `stages` is required.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"stages": [{"resources": {"cpu": 1}, "duration": "2h"}]})))]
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

mirror! {
    Request = model::Request {
        plan, name, owner, earliest_start, deadline, stages, combine, prefer, movable, priority,
        recurrence, if_full, shared_with, namespace, offered
    } converting { stages, recurrence, offered }
}

/// So many containers of one size for one duration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
    /// Whether the containers of a gang must be in one rack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same_rack: bool,
}

mirror! {
    StageRequest = model::StageRequest {
        resources, containers, gang, duration, labels, same_rack
    }
}

/// A request that has been checked and has its defaults filled in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Terms {
    pub plan: PlanName,
    pub name: Option<Label>,
    pub owner: UserName,
    pub earliest_start: Timestamp,
    pub deadline: Timestamp,
    #[schema(value_type = Vec<Stage>)]
    pub stages: SmallVec<[Stage; 1]>,
    pub combine: Combine,
    pub prefer: Prefer,
    pub movable: bool,
    pub priority: i32,
    pub recurrence: Option<Box<Recurrence>>,
    pub if_full: IfFull,
    pub shared_with: Vec<Principal>,
    /// Only if it was booked through YARN's API.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub yarn_id: Option<YarnId>,
    /// Only on Kubernetes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<NamespaceName>,
    /// Only if it was booked for a job with a time limit. It ends with that, and cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<model::cluster::ApplicationId>,
}

mirror! {
    Terms = model::Terms {
        plan, name, owner, earliest_start, deadline, stages, combine, prefer, movable, priority,
        recurrence, if_full, shared_with, yarn_id, namespace, application
    } converting { stages, recurrence }
}

/// To change it and send it back.
impl From<Terms> for model::Request {
    fn from(terms: Terms) -> Self {
        model::Terms::from(terms).into()
    }
}

/// So many containers of one size for one duration, in gangs that run together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stage {
    /// The size of one container.
    pub resources: Resources,
    pub containers: u32,
    pub gang: u32,
    pub duration: Duration,
    /// Only nodes with all of these labels will do.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
    /// Whether the containers of a gang must be in one rack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same_rack: bool,
}

mirror! { Stage = model::Stage { resources, containers, gang, duration, labels, same_rack } }

/// A change to the stage that ends last. The reservation keeps its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resize {
    /// The deadline moves too, if it has to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extend_by: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shorten_by: Option<Duration>,
    /// How many containers it is to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub containers: Option<u32>,
}

mirror! { Resize = model::Resize { extend_by, shorten_by, containers } }
