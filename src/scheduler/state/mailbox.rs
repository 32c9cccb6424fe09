//! What a driver has yet to be told, and what it was told last.

use std::sync::Arc;

use crate::model::{
    Duration, Timestamp,
    cluster::{Container, ContainerId, Rejected, Trimmed},
};

/// How long a driver may be silent.
pub const DRIVER_TIMEOUT: Duration = Duration::MINUTE.times(10);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub granted: Vec<Container>,
    pub ended: Vec<Container>,
    /// Warned: each will be killed at its `ends_at`.
    pub stopping: Vec<Container>,
    pub rejected: Vec<Rejected>,
    pub trimmed: Vec<Trimmed>,
    /// How many containers its asks still want.
    pub pending: u64,
}

#[derive(Debug)]
pub struct Mailbox {
    pub granted: Vec<ContainerId>,
    pub ended: Vec<Container>,
    pub stopping: Vec<ContainerId>,
    pub rejected: Vec<Rejected>,
    pub trimmed: Vec<Trimmed>,
    /// The answer to the last call, once it has one, and when it was made.
    pub answer: Option<(Arc<Answer>, Timestamp)>,
    pub heard_at: Timestamp,
}

impl Mailbox {
    pub fn new(now: Timestamp) -> Self {
        Self {
            granted: Vec::new(),
            ended: Vec::new(),
            stopping: Vec::new(),
            rejected: Vec::new(),
            trimmed: Vec::new(),
            answer: None,
            heard_at: now,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.granted.is_empty()
            && self.ended.is_empty()
            && self.stopping.is_empty()
            && self.rejected.is_empty()
            && self.trimmed.is_empty()
    }
}
