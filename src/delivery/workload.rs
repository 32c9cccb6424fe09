//! What runs on a target's nodes, as its plans need to know it to spare that work.

use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{NodeName, ReservationId, Resources, Timestamp};

/// A node that is not listed has nothing on it.
pub type Workload = HashMap<NodeName, Arc<NodeWork>>;

#[derive(Debug, Default)]
pub struct NodeWork {
    pub capacity: Resources,
    /// The members of a gang stand together.
    pub work: Vec<Work>,
    /// The room that reservations' work is about to take.
    pub awaited: Vec<(ReservationId, Resources)>,
}

/// A container or a pod.
#[derive(Debug, Clone)]
pub struct Work {
    pub size: Resources,
    pub reservation: Option<ReservationId>,
    /// `None` if nothing of it is left once its reservation has no more room on the node.
    pub stake: Option<Stake>,
    /// Once it has been told to stop: when it will be killed.
    pub leaves_at: Option<Timestamp>,
}

/// What is lost if some work is preempted.
#[derive(Debug, Clone)]
pub struct Stake {
    /// The same for all that leave together, on any node.
    pub gang: u64,
    /// What they hold.
    pub held: Resources,
    pub since: Timestamp,
}
