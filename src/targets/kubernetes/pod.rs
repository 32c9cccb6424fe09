//! A pod that runs on a node, or waits for one of a booking's containers.

use std::fmt;

use serde_json::Value;

use crate::model::{Labels, NodeName, ReservationId, Resources, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pod {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    pub role: Role,
    pub place: Place,
    pub size: Resources,
    /// The one that a tenant's pod has asked for, or was admitted on.
    pub reservation: Option<ReservationId>,
    /// What its node must have.
    pub labels: Labels,
    pub priority: i32,
    pub created_at: Timestamp,
    /// Once it has been told to stop: when it will be killed, by the cluster's clock.
    pub leaves_at: Option<Timestamp>,
    /// How long it gets to stop, or would like to.
    pub grace_seconds: i64,
    /// Why it is not bound, in the scheduler's words.
    pub obstacle: Option<String>,
    pub gate: Option<Gate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It is never evicted, and its room is not in the plan.
    System,
    Borrower,
    /// It has the class, and so runs only on a reservation.
    Tenant,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Waiting,
    /// It may go to this node and to no other, but is not there yet.
    Admitted(NodeName),
    Bound(NodeName),
}

/// What a pod that waits has, and keeps when it is admitted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gate {
    pub version: String,
    pub other_gates: Vec<Value>,
    pub node_terms: Vec<Value>,
}

impl Pod {
    pub fn node(&self) -> Option<&NodeName> {
        match &self.place {
            Place::Waiting => None,
            Place::Admitted(node) | Place::Bound(node) => Some(node),
        }
    }

    pub fn is_bound(&self) -> bool {
        matches!(self.place, Place::Bound(_))
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
