//! What has run on a target other than the built-in scheduler.

use serde::{Deserialize, Serialize};

use super::Ending;
use crate::model::{NodeName, PlanName, ReservationId, Resources, Timestamp};

/// A pod's stay on a node of a plan, from when it was first seen there until it was seen to be gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The target's own id for the pod.
    pub occupant: String,
    pub namespace: String,
    pub name: String,
    pub plan: PlanName,
    pub node: NodeName,
    pub reservation: Option<ReservationId>,
    pub resources: Resources,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub ending: Option<Ending>,
}
