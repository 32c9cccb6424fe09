//! What runs on a target, or waits to.

use std::fmt;

use crate::model::{Labels, NodeName, ReservationId, Resources, Timestamp};

/// A pod, or whatever else the target puts on one node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Occupant {
    /// Never used again for another.
    pub id: String,
    pub namespace: String,
    pub name: String,
    pub standing: Standing,
    pub place: Place,
    pub size: Resources,
    /// The one that a tenant has asked for, or was admitted on.
    pub reservation: Option<ReservationId>,
    /// What its node must have.
    pub labels: Labels,
    pub priority: i32,
    pub created_at: Timestamp,
    /// Once it has been told to stop: when it will be killed.
    pub leaves_at: Option<Timestamp>,
    /// Why the target has not bound it, in the target's words.
    pub obstacle: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It is never evicted, and its room is not in the plan.
    Fixed,
    Borrower,
    /// It runs only on a reservation.
    Tenant,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Waiting,
    /// It may go to this node and to no other, but is not there yet.
    Admitted(NodeName),
    Bound(NodeName),
}

impl Occupant {
    pub fn node(&self) -> Option<&NodeName> {
        match &self.place {
            Place::Waiting => None,
            Place::Admitted(node) | Place::Bound(node) => Some(node),
        }
    }

    pub fn is_bound(&self) -> bool {
        matches!(self.place, Place::Bound(_))
    }

    /// Smaller for the older.
    pub(super) fn age(&self) -> (Timestamp, &str) {
        (self.created_at, &self.name)
    }
}

impl fmt::Display for Occupant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
