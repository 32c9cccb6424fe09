//! Numbers that stand for names, which would be slow to look up for each container.

pub type NodeId = usize;
pub type QueueId = usize;
pub type UserId = usize;
