//! What delivers a plan, and how that is going.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::convert::mirror;
use crate::model::{self, LabelName, Namespaces, QueuePath, ReservationId, TargetKind, Timestamp};

/// The scheduler that delivers a plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Target {
    /// A plain calendar.
    None {},
    /// earmark's own queue tree.
    Builtin {
        /// Where the plan hangs in the tree. Default: `root.NAME`.
        #[serde(skip_serializing_if = "Option::is_none")]
        queue: Option<QueuePath>,
    },
    /// The cluster that the server runs in, or that its kubeconfig names.
    Kubernetes {
        /// Who may book for each namespace: users' names, `group:NAME` or `*`.
        #[serde(default)]
        #[schema(value_type = std::collections::BTreeMap<String, Vec<String>>)]
        namespaces: Namespaces,
        /// The keys of the taints with which a node still counts as in service.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tolerate: Vec<LabelName>,
        /// Change nothing in the cluster, and only list what would be done.
        #[serde(default)]
        dry_run: bool,
    },
}

mirror! { Target = model::Target }

impl From<model::Target> for Target {
    fn from(target: model::Target) -> Self {
        match target {
            model::Target::None {} => Self::None {},
            model::Target::Builtin { queue } => Self::Builtin { queue },
            model::Target::Kubernetes { namespaces, tolerate, dry_run } => {
                Self::Kubernetes { namespaces, tolerate, dry_run }
            }
        }
    }
}

impl From<Target> for model::Target {
    fn from(target: Target) -> Self {
        match target {
            Target::None {} => Self::None {},
            Target::Builtin { queue } => Self::Builtin { queue },
            Target::Kubernetes { namespaces, tolerate, dry_run } => {
                Self::Kubernetes { namespaces, tolerate, dry_run }
            }
        }
    }
}

/// How the delivery of a plan is going.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TargetHealth {
    pub kind: TargetKind,
    /// Whether there is no `problem`.
    pub healthy: bool,
    pub dry_run: bool,
    /// When what is owed was last compared with what the target has.
    pub last_pass: Option<Timestamp>,
    /// How long that took, with the changes that it made.
    pub last_pass_seconds: Option<f64>,
    /// What keeps the target from being followed.
    pub problem: Option<String>,
    /// The reservations that do not get what they are owed and ask for.
    pub shortfall: Vec<Undelivered>,
    /// In a dry run, and only for the plan's administrators: what a pass would do now.
    pub would: Vec<String>,
}

mirror! {
    TargetHealth = model::TargetHealth {
        kind, healthy, dry_run, last_pass, last_pass_seconds, problem, shortfall, would
    } converting { shortfall }
}

/// Why a reservation does not have all that it is owed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Undelivered {
    pub reservation: ReservationId,
    pub detail: String,
}

mirror! { Undelivered = model::Undelivered { reservation, detail } }
