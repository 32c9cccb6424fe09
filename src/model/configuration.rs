//! Several settings, to be applied together.

use std::collections::BTreeMap;

use super::{GroupName, Members, PlanName, PlanSettings, QueuePath, QueueSettings};

/// Groups, queues and plans to add or replace in one step. What it does not name stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Configuration {
    pub groups: BTreeMap<GroupName, Members>,
    pub queues: BTreeMap<QueuePath, QueueSettings>,
    pub plans: BTreeMap<PlanName, PlanSettings>,
}
