//! The scheduler's tree.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::convert::{as_document, mirror};
use crate::model::{
    self, Duration, Percent, PlanName, Policy, Principal, QueuePath, QueueState, ReservationId,
    Resources, Share, cluster::Constraints,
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
    #[serde(flatten, with = "as_document")]
    #[schema(value_type = QueueSettings)]
    pub settings: model::QueueSettings,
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
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub constraints: Constraints,
    /// Who may submit, and see its applications. Inherited; default everyone.
    pub submit: Option<Vec<Principal>>,
    /// Who may also kill, move and reorder the applications in and below it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub administer: Vec<Principal>,
}

mirror! {
    QueueSettings = model::QueueSettings {
        guarantee, maximum, weight, policy, state, user_limit, max_applications, max_running,
        max_running_per_user, max_priority, driver_share, locality_delay, grace, default_time_limit,
        max_time_limit, preemptible, constraints, submit, administer
    }
}

impl Default for QueueSettings {
    fn default() -> Self {
        model::QueueSettings::default().into()
    }
}
