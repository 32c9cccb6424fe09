//! The documents about what runs.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{PlanName, QueuePath, QueueSettings, ReservationId, Resources};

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
    #[serde(flatten)]
    pub settings: QueueSettings,
}

impl Queue {
    /// The fields that a `PUT` ignores.
    pub const READ_ONLY: &[&str] = &["path", "plan", "reservation", "entitlement"];
}
