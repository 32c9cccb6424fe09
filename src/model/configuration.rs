//! Several settings, to be applied together.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{GroupName, Members, PlanName, PlanSettings, QueuePath, QueueSettings, text::words};

/// Groups, queues and plans to add or replace in one step. What it does not name stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Configuration {
    pub groups: BTreeMap<GroupName, Members>,
    pub queues: BTreeMap<QueuePath, QueueSettings>,
    pub plans: BTreeMap<PlanName, PlanSettings>,
}

words! {
    SettingKind {
        Group = "group",
        Queue = "queue",
        Plan = "plan",
    }
}

words! {
    Outcome {
        Created = "created",
        Updated = "updated",
        Unchanged = "unchanged",
    }
}

/// What a configuration does to one group, queue or plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Effect {
    pub kind: SettingKind,
    pub name: String,
    pub outcome: Outcome,
}

impl Outcome {
    pub fn of<T: PartialEq>(old: Option<&T>, new: &T) -> Self {
        old.map_or(Self::Created, |old| if old == new { Self::Unchanged } else { Self::Updated })
    }
}
