//! What the agent is asked to place.

use std::sync::Arc;

use smallvec::SmallVec;

use super::demand::{Demand, times};
use crate::model::{Duration, Interval, Timestamp};

/// Sets of nodes, by position. Each gang must lie within one of them.
pub type Sites = Arc<[Vec<usize>]>;

/// What is still to be placed of one stage.
#[derive(Debug, Clone)]
pub struct Task {
    pub stage: u16,
    /// One container.
    pub size: Demand,
    pub gang: u32,
    pub gangs: u32,
    pub length: Duration,
    /// The end of whatever has begun and must come first.
    pub not_before: Timestamp,
    /// `None` if any nodes will do.
    pub sites: Option<Sites>,
}

pub type Tasks = SmallVec<[Task; 1]>;

impl Task {
    /// One gang.
    #[inline]
    pub fn need(&self) -> Demand {
        times(&self.size, self.gang)
    }
}

/// Containers whose time is given.
#[derive(Debug, Clone)]
pub struct Pin {
    pub task: Task,
    pub slot: Interval,
    pub containers: u32,
    /// `None` if any will do.
    pub node: Option<usize>,
}

impl Pin {
    /// Adds containers to the last pin if they run with it, and otherwise as a new one.
    pub fn gather(pins: &mut Vec<Self>, task: &Task, slot: Interval, containers: u32) {
        match pins.last_mut() {
            Some(last) if (last.task.stage, last.slot, last.node) == (task.stage, slot, None) => {
                last.containers += containers;
            }
            _ => pins.push(Self { task: task.clone(), slot, containers, node: None }),
        }
    }
}
