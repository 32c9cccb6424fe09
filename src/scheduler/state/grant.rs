//! A container that has not ended.

use super::{amounts::Size, ids::NodeId};
use crate::model::{
    Interval,
    cluster::{Container, ContainerState},
};

#[derive(Debug)]
pub struct Grant {
    pub record: Container,
    pub node: NodeId,
    pub size: Size,
    /// Its node may have started it, so its room is free only when the node says so.
    pub is_sent: bool,
    /// From the notice of its time limit to that limit.
    pub last_call: Option<Interval>,
    pub is_touched: bool,
}

impl Grant {
    pub fn is_stopping(&self) -> bool {
        self.record.state == ContainerState::Stopping
    }
}
