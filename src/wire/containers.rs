//! Containers, and how a driver asks for them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Ask,
    convert::{as_document, mirror},
};
use crate::model::{
    Duration, NodeName, RackName, Resources, Tag, Timestamp,
    cluster::{self, ContainerId, ContainerState, Ending, RejectionReason, Spec, Verdict},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Container {
    pub id: ContainerId,
    pub attempt: u32,
    /// The name of the ask that it serves, and its place among that ask's containers.
    pub ask: Tag,
    pub index: u32,
    pub resources: Resources,
    pub node: NodeName,
    pub state: ContainerState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub granted_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When it ended or, while it is stopping, when it will be killed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends_at: Option<Timestamp>,
}

impl From<&cluster::Container> for Container {
    fn from(container: &cluster::Container) -> Self {
        Self {
            id: container.id,
            attempt: container.attempt,
            ask: container.shape.ask.clone(),
            index: container.index,
            resources: container.shape.resources.clone(),
            node: container.node.clone(),
            state: container.state,
            ending: container.ending,
            exit_code: container.exit_code,
            granted_at: container.granted_at,
            started_at: container.started_at,
            ends_at: container.ends_at,
        }
    }
}

/// A driver's call.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Allocate {
    /// 0 at first, and one more after each answer. A repeat changes nothing and gets the same answer.
    pub sequence: u64,
    /// Each replaces the ask of its name. Those that are not sent stay.
    #[serde(default, with = "as_document")]
    #[schema(value_type = Vec<Ask>)]
    pub asks: Vec<cluster::Ask>,
    /// More asks in one line, each otherwise like `each`.
    pub spec: Option<Spec>,
    #[serde(default, with = "as_document")]
    #[schema(value_type = Option<Ask>)]
    pub each: Option<cluster::Ask>,
    #[serde(default)]
    pub release: Vec<ContainerId>,
    /// Ends the application.
    pub finish: Option<Verdict>,
    /// How long to wait for news; at most 30s count.
    #[serde(default)]
    pub wait: Duration,
}

/// The news since the call before. After a restart of the server, a container may be told twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Allocated {
    /// The `sequence` for the next call.
    pub next: u64,
    pub granted: Vec<Container>,
    /// Preempted, with a grace period.
    pub stopping: Vec<Container>,
    pub ended: Vec<Container>,
    pub rejected: Vec<Rejected>,
    pub trimmed: Vec<Trimmed>,
    /// How many containers the asks still want.
    pub pending: u64,
}

/// The rest of an ask that ran out of tries. Its count has been lowered by that many.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Rejected {
    pub ask: Tag,
    pub containers: u32,
    pub reason: RejectionReason,
}

mirror! { Rejected = cluster::Rejected { ask, containers, reason } }

/// The hosts and racks that were taken out of an ask, because no node has them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Trimmed {
    pub ask: Tag,
    pub hosts: Vec<NodeName>,
    pub racks: Vec<RackName>,
    /// The ask's count as it was stored. Only that of a strict ask is ever lowered.
    pub containers: u32,
}

mirror! { Trimmed = cluster::Trimmed { ask, hosts, racks, containers } }
