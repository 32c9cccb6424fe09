//! A container that has not ended.

use super::{amounts::Size, ids::NodeId};
use crate::model::cluster::{Container, ContainerState};

#[derive(Debug)]
pub struct Grant {
    pub record: Container,
    pub node: NodeId,
    pub size: Size,
    /// Its node may have started it, so its room is free only when the node says so.
    pub is_sent: bool,
    pub is_touched: bool,
}

impl Grant {
    pub fn is_stopping(&self) -> bool {
        self.record.state == ContainerState::Stopping
    }
}
