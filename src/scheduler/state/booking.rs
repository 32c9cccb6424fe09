//! A reservation as the scheduler has it.

use std::sync::Arc;

use super::{
    amounts::Vector,
    ids::{NodeId, QueueId},
};
use crate::{
    delivery::Usage,
    model::{Duration, PlanName, Reservation, cluster::ApplicationId},
};

/// It exists while the reservation is near, or an application waits for it.
#[derive(Debug)]
pub struct Booking {
    pub holder: Holder,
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

/// Whose work runs on it.
#[derive(Debug)]
pub enum Holder {
    /// The applications that name it, in a queue of their own.
    Leaf(QueueId),
    /// One gang of a job with a time limit, which stays in its queue.
    Job(JobBooking),
}

#[derive(Debug)]
pub struct JobBooking {
    pub application: ApplicationId,
    pub plan: PlanName,
    pub progress: JobProgress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobProgress {
    /// The job's next gang starts when it opens.
    Promised,
    Running {
        containers: usize,
    },
    /// It is owed nothing more, and its plan is to be told so.
    Spent,
}

impl Booking {
    pub fn new(holder: Holder, grace: Duration) -> Self {
        Self {
            holder,
            reservation: None,
            grace,
            idle_limit: None,
            owed: Vector::default(),
            nodes: Vec::new(),
            is_under_way: false,
            is_over: false,
            usage: Usage::default(),
        }
    }

    pub fn leaf(&self) -> Option<QueueId> {
        match self.holder {
            Holder::Leaf(leaf) => Some(leaf),
            Holder::Job(_) => None,
        }
    }

    pub fn job(&self) -> Option<&JobBooking> {
        match &self.holder {
            Holder::Leaf(_) => None,
            Holder::Job(job) => Some(job),
        }
    }

    pub fn has_progress(&self, progress: JobProgress) -> bool {
        self.job().is_some_and(|job| job.progress == progress)
    }
}
