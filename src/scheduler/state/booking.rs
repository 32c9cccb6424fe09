//! A reservation as the scheduler has it.

use std::sync::Arc;

use super::{
    amounts::Vector,
    ids::{NodeId, QueueId},
};
use crate::{
    delivery::Usage,
    model::{Duration, Reservation},
};

/// It exists while the reservation is near, or an application waits for it.
#[derive(Debug, Default)]
pub struct Booking {
    /// The queue of its applications.
    pub leaf: QueueId,
    /// `None` while it is more than a grace period away.
    pub reservation: Option<Arc<Reservation>>,
    pub grace: Duration,
    pub idle_limit: Option<Duration>,
    /// What it is owed now.
    pub owed: Vector,
    /// Those on which it has a claim.
    pub nodes: Vec<NodeId>,
    pub is_under_way: bool,
    /// Set until its work has left, once it will never be owed anything again.
    pub is_over: bool,
    pub usage: Usage<Vector>,
}
