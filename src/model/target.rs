//! The scheduler that delivers a plan, and how that is going.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Duration, Invalid, LabelName, NamespaceName, Principal, QueuePath, ReservationId, Timestamp,
    text::words,
};

const MAX_NAMESPACES: usize = 5000;

/// The scheduler that delivers a plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
        namespaces: Namespaces,
        /// The keys of the taints with which a node still counts as in service.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tolerate: Vec<LabelName>,
        /// Change nothing in the cluster, and only list what would be done.
        #[serde(default)]
        dry_run: bool,
    },
}

pub type Namespaces = BTreeMap<NamespaceName, Vec<Principal>>;

words! {
    #[derive(Default)]
    TargetKind {
        None = "none",
        #[default]
        Builtin = "builtin",
        Kubernetes = "kubernetes",
    }
}

impl Target {
    pub fn kind(&self) -> TargetKind {
        match self {
            Self::None {} => TargetKind::None,
            Self::Builtin { .. } => TargetKind::Builtin,
            Self::Kubernetes { .. } => TargetKind::Kubernetes,
        }
    }

    /// Whether anything delivers the plan.
    pub fn delivers(&self) -> bool {
        self.kind() != TargetKind::None
    }

    /// How long before its start the target has to know of a reservation, if it has to at all.
    pub fn lookahead(&self, grace: Duration) -> Option<Duration> {
        match self {
            Self::None {} => None,
            // They clear the room, which takes one grace period. However short that is, the news
            // must be through a commit by the start.
            Self::Builtin { .. } | Self::Kubernetes { .. } => Some(grace.max(Duration::SECOND)),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        matches!(self, Self::Kubernetes { dry_run: true, .. })
    }

    pub fn tolerates(&self, taint: &LabelName) -> bool {
        matches!(self, Self::Kubernetes { tolerate, .. } if tolerate.contains(taint))
    }

    pub fn namespaces(&self) -> &Namespaces {
        static NONE: Namespaces = Namespaces::new();
        match self {
            Self::Kubernetes { namespaces, .. } => namespaces,
            _ => &NONE,
        }
    }

    /// `follows` is whether its plan follows the target's nodes.
    pub(super) fn check(&self, follows: bool) -> Result<(), Invalid> {
        if self.kind() == TargetKind::Kubernetes && !follows {
            let advice = "Kubernetes needs it: give the labels of the plan's nodes, or {} for all";
            return Err(Invalid::new("follow", advice));
        }
        let wrong = |detail: String| Err(Invalid::new("target.namespaces", detail));
        if self.namespaces().len() > MAX_NAMESPACES {
            return wrong(format!("a plan may have at most {MAX_NAMESPACES}"));
        }
        match self.namespaces().keys().find(|name| is_system_namespace(name.as_str())) {
            Some(name) => wrong(format!("{name} is for system pods, which are never evicted")),
            None => Ok(()),
        }
    }
}

/// Whether a namespace is Kubernetes' own, or earmark's.
pub fn is_system_namespace(name: &str) -> bool {
    name.starts_with("kube-") || name == "earmark"
}

/// How the delivery of a plan is going.
#[derive(Debug, Clone, Default, PartialEq)]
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

/// Why a reservation does not have all that it is owed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Undelivered {
    pub reservation: ReservationId,
    pub detail: String,
}
