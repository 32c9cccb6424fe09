//! Jobs, and programs with drivers of their own.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Trimmed,
    convert::{as_document, mirror},
};
use crate::model::{
    Duration, Label, Labels, NodeName, PlanName, QueuePath, RackName, ReservationId, ResourceName,
    Resources, Tag, Timestamp, UserName,
    cluster::{self, ApplicationId, ApplicationState, Constraint, Constraints, Signal},
};

/// Something to run. Give one of `job`, `driver` and `outside_driver`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApplicationRequest {
    pub name: Option<Label>,
    /// A leaf, or a plan's queue for its default leaf. Default: `root.default`.
    pub queue: Option<QueuePath>,
    /// Run on this reservation's room, and wait for it if it has not started.
    pub reservation: Option<ReservationId>,
    /// It is stopped once it has run this long. A job that names no reservation is booked for that
    /// time. Default: that of its queue or plan, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<Duration>,
    /// Within its leaf, the larger goes first. It is lowered to the queue's `max_priority`.
    pub priority: i32,
    /// How often to try again after a failure of its own. Default: 0 for a job, 1 for a driver.
    pub retries: Option<u32>,
    /// What the namespace `app-tag/TAG` knows it by.
    pub tags: BTreeSet<Tag>,
    /// By tag, a constraint on all of its containers that have that tag.
    #[schema(value_type = BTreeMap<String, String>)]
    pub constraints: Constraints,
    /// Containers that run one command to its end.
    pub job: Option<Arc<Ask>>,
    /// One container that then asks for the others.
    pub driver: Option<Arc<Ask>>,
    /// The driver is a program of the caller's, which gets its token in the reply.
    pub outside_driver: bool,
}

mirror! {
    ApplicationRequest = cluster::ApplicationRequest {
        name, queue, reservation, time_limit, priority, retries, tags, constraints, job, driver,
        outside_driver
    } converting { job, driver }
}

/// So many containers of one size, where they should go, and what they run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ask {
    /// Tells a driver's asks apart.
    pub name: Tag,
    /// The size of one container.
    pub resources: Resources,
    /// How many in all, those already granted included. So a repeat never asks for more.
    pub containers: u32,
    /// How many must start together. Default: all of a job's, and one of a driver's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gang: Option<u32>,
    /// Among one application's asks, the larger goes first.
    pub priority: i32,
    /// The nodes to prefer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<NodeName>,
    /// The racks to prefer after those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub racks: Vec<RackName>,
    /// Run on those hosts and racks, or not at all.
    pub strict: bool,
    /// The nodes never to use.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub avoid: BTreeSet<NodeName>,
    /// What a node must have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// What constraints know these containers by.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<Tag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint: Option<Constraint>,
    /// A driver's ask is rejected after so many failed tries, a second apart; 0 waits for ever.
    /// Default: 3 if it has tags or a constraint, else 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tries: Option<u32>,
    /// The program and its arguments. With none, the container only holds its room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The folder to run in, if the node has it. Default: a folder of the container's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    /// Sent one grace period before the container's reservation or time limit ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice_signal: Option<Signal>,
}

mirror! {
    Ask = cluster::Ask {
        name, resources, containers, gang, priority, hosts, racks, strict, avoid, labels, tags,
        constraint, tries, command, env, directory, notice_signal
    }
}

impl Default for Ask {
    fn default() -> Self {
        cluster::Ask::default().into()
    }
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
    #[serde(default, with = "as_document")]
    #[schema(value_type = Option<Waiting>)]
    pub waiting: Option<cluster::Waiting>,
    /// As it was stated, or else its queue's or plan's.
    pub time_limit: Option<Duration>,
    /// While it runs: the soonest that it may be told to stop, as bookings and work now stand. Null
    /// if nothing that is booked needs its room.
    pub safe_until: Option<Timestamp>,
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

/// An attempt that is over. For a job, each gang that has to run again ends one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    pub application: ApplicationId,
    pub number: u32,
    pub ended_at: Timestamp,
    pub reason: String,
}

mirror! { Attempt = cluster::Attempt { application, number, ended_at, reason } }

/// Why an application does not have all that it wants.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Waiting {
    SlotNotOpen { reservation: ReservationId },
    ReservationAtRisk { reservation: ReservationId },
    ReservationFull { reservation: ReservationId },
    Promised { reservation: ReservationId, start: Timestamp },
    BeingBooked,
    BehindOthers,
    Quota { plan: PlanName },
    BookedAhead,
    WouldNotLast { until: Timestamp },
    Reclaiming,
    QueueMaximum { queue: QueuePath, resource: ResourceName },
    UserLimit { queue: QueuePath, resource: ResourceName },
    ApplicationLimit { queue: QueuePath },
    ContainerLimit,
    DriverShare { queue: QueuePath, resource: ResourceName },
    Locality { until: Timestamp },
    Constraint,
    NoRoom,
}

mirror! { Waiting = cluster::Waiting }

impl From<cluster::Waiting> for Waiting {
    fn from(waiting: cluster::Waiting) -> Self {
        use cluster::Waiting as Model;
        match waiting {
            Model::SlotNotOpen { reservation } => Self::SlotNotOpen { reservation },
            Model::ReservationAtRisk { reservation } => Self::ReservationAtRisk { reservation },
            Model::ReservationFull { reservation } => Self::ReservationFull { reservation },
            Model::Promised { reservation, start } => Self::Promised { reservation, start },
            Model::BeingBooked => Self::BeingBooked,
            Model::BehindOthers => Self::BehindOthers,
            Model::Quota { plan } => Self::Quota { plan },
            Model::BookedAhead => Self::BookedAhead,
            Model::WouldNotLast { until } => Self::WouldNotLast { until },
            Model::Reclaiming => Self::Reclaiming,
            Model::QueueMaximum { queue, resource } => Self::QueueMaximum { queue, resource },
            Model::UserLimit { queue, resource } => Self::UserLimit { queue, resource },
            Model::ApplicationLimit { queue } => Self::ApplicationLimit { queue },
            Model::ContainerLimit => Self::ContainerLimit,
            Model::DriverShare { queue, resource } => Self::DriverShare { queue, resource },
            Model::Locality { until } => Self::Locality { until },
            Model::Constraint => Self::Constraint,
            Model::NoRoom => Self::NoRoom,
        }
    }
}

impl From<Waiting> for cluster::Waiting {
    fn from(waiting: Waiting) -> Self {
        match waiting {
            Waiting::SlotNotOpen { reservation } => Self::SlotNotOpen { reservation },
            Waiting::ReservationAtRisk { reservation } => Self::ReservationAtRisk { reservation },
            Waiting::ReservationFull { reservation } => Self::ReservationFull { reservation },
            Waiting::Promised { reservation, start } => Self::Promised { reservation, start },
            Waiting::BeingBooked => Self::BeingBooked,
            Waiting::BehindOthers => Self::BehindOthers,
            Waiting::Quota { plan } => Self::Quota { plan },
            Waiting::BookedAhead => Self::BookedAhead,
            Waiting::WouldNotLast { until } => Self::WouldNotLast { until },
            Waiting::Reclaiming => Self::Reclaiming,
            Waiting::QueueMaximum { queue, resource } => Self::QueueMaximum { queue, resource },
            Waiting::UserLimit { queue, resource } => Self::UserLimit { queue, resource },
            Waiting::ApplicationLimit { queue } => Self::ApplicationLimit { queue },
            Waiting::ContainerLimit => Self::ContainerLimit,
            Waiting::DriverShare { queue, resource } => Self::DriverShare { queue, resource },
            Waiting::Locality { until } => Self::Locality { until },
            Waiting::Constraint => Self::Constraint,
            Waiting::NoRoom => Self::NoRoom,
        }
    }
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
