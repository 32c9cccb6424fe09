//! The documents about what runs.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::model::{
    AccountName, Duration, Label, Labels, NodeName, PlanName, QueuePath, QueueSettings, RackName,
    ReservationId, Resources, Tag, Timestamp, UserName,
    cluster::{
        self, ApplicationId, ApplicationRequest, ApplicationState, Ask, Attempt, Chunk,
        ContainerId, ContainerState, Ending, NodeState, Rejected, Spec, Trimmed, Verdict, Waiting,
    },
};

/// A node of the scheduler's tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Queue {
    pub path: QueuePath,
    /// Set on a plan's queue and on its leaves.
    pub plan: Option<PlanName>,
    /// Set on the leaf of an active reservation.
    pub reservation: Option<ReservationId>,
    /// What a plan's queue or leaf is owed at this instant.
    pub entitlement: Option<Resources>,
    /// What the applications in and below it hold.
    pub used: Resources,
    /// What they still want.
    pub pending: Resources,
    /// What counts against a leaf's driver share.
    pub drivers: Resources,
    pub applications: u32,
    #[serde(flatten)]
    pub settings: QueueSettings,
}

impl Queue {
    /// The fields that a `PUT` ignores.
    pub const READ_ONLY: &[&str] = &[
        "path",
        "plan",
        "reservation",
        "entitlement",
        "used",
        "pending",
        "drivers",
        "applications",
    ];
}

/// A machine that runs containers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Node {
    pub name: NodeName,
    pub state: NodeState,
    pub capacity: Resources,
    pub used: Resources,
    pub containers: usize,
    pub rack: Option<RackName>,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
    /// Whether it holds containers to their CPU and memory.
    pub enforces_limits: bool,
    /// The GPUs that are out of service, by index.
    pub devices_out: BTreeSet<u16>,
    /// What maintenance takes of it now.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub in_maintenance: Resources,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Device {
    /// Only the GPU with this index.
    pub device: Option<u16>,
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

/// A job, or a program with a driver of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Application {
    pub id: ApplicationId,
    pub name: Option<Label>,
    pub owner: UserName,
    pub state: ApplicationState,
    pub queue: QueuePath,
    /// The reservation that it named, whether or not it is still on that room.
    pub reservation: Option<ReservationId>,
    pub priority: i32,
    /// Why it does not have all that it wants.
    pub waiting: Option<Waiting>,
    /// The number of its present attempt.
    pub attempt: u32,
    /// The last 100 attempts that failed. Left out of lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// That of the container which decided its end.
    pub exit_code: Option<i32>,
    /// Why it, or its last attempt, ended.
    pub reason: Option<String>,
    pub submitted_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// Only for its owner and administrators.
    pub request: Option<Arc<ApplicationRequest>>,
    /// Only in the reply to a submission: hosts and racks that are not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trimmed: Vec<Trimmed>,
    /// Only in the reply to a submission: the token for an outside driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// What is left out stays as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplicationPatch {
    pub queue: Option<QueuePath>,
    pub priority: Option<i32>,
}

/// Which applications to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ApplicationQuery {
    pub owner: Option<UserName>,
    /// Those in and below this queue.
    pub queue: Option<QueuePath>,
    pub reservation: Option<ReservationId>,
    pub state: Option<ApplicationState>,
    /// Only those that wait or run.
    pub live: Option<bool>,
    /// In falling order of id.
    pub newest_first: Option<bool>,
    /// Default: 100.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// Default: 100.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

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
    fn from(one: &cluster::Container) -> Self {
        let &cluster::Container {
            id,
            attempt,
            index,
            state,
            ending,
            exit_code,
            granted_at,
            started_at,
            ends_at,
            ..
        } = one;
        let (ask, resources, node) =
            (one.shape.ask.clone(), one.shape.resources.clone(), one.node.clone());
        Self {
            id,
            attempt,
            ask,
            index,
            resources,
            node,
            state,
            ending,
            exit_code,
            granted_at,
            started_at,
            ends_at,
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
    #[serde(default)]
    pub asks: Vec<Ask>,
    /// More asks in one line, each otherwise like `each`.
    pub spec: Option<Spec>,
    pub each: Option<Ask>,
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

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Follow {
    /// The `cursor` of the reply before.
    pub cursor: i64,
    /// How long to wait for more; at most 30s count.
    pub wait: Duration,
}

/// What an application's containers printed, in the order in which it arrived.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Logs {
    pub items: Vec<Chunk>,
    pub cursor: i64,
    /// There will be no more.
    pub complete: bool,
}
