//! A machine that runs containers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{
    Invalid, Label, Labels, NodeName, NodeSettings, RackName, ResourceName, Resources, Timestamp,
    text::words,
};

const MAX_LABELS: usize = 100;
const MAX_DEVICES: usize = 256;

words! {
    /// A `draining` node finishes its containers and gets no more. One in `maintenance` is
    /// cleared. The worker of a `stopped` one has left, and a `lost` one has been silent too long.
    NodeState {
        Ready = "ready",
        Draining = "draining",
        Maintenance = "maintenance",
        Stopped = "stopped",
        Lost = "lost",
    }
}

/// What a node says of itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeSpec {
    pub capacity: Resources,
    pub rack: Option<RackName>,
    #[serde(default)]
    pub labels: Labels,
    /// Its GPUs by index, each with the resource that it counts as.
    #[serde(default)]
    pub devices: BTreeMap<u16, ResourceName>,
    /// Where other nodes reach it. Default: its name.
    pub address: Option<Label>,
    /// It cannot switch Unix accounts, so it runs only administrators' commands.
    #[serde(default)]
    pub single_account: bool,
    /// It holds containers to their CPU and memory.
    #[serde(default)]
    pub enforces_limits: bool,
    /// Names this run of the node's program. A new one tells that all earlier containers are gone.
    pub session: Option<Label>,
}

impl NodeSpec {
    pub fn check(&self) -> Result<(), Invalid> {
        if self.capacity.is_zero() {
            return Err(Invalid::new("capacity", "a node needs more than zero of some resource"));
        }
        // Leaves room to add up the largest cluster.
        if let Some((resource, _)) =
            self.capacity.iter().find(|(resource, amount)| *amount > resource.most() >> 15)
        {
            return Err(Invalid::new(
                "capacity",
                format!("that is more {resource} than a node can have"),
            ));
        }
        for (field, count, most) in [
            ("labels", self.labels.len(), MAX_LABELS),
            ("devices", self.devices.len(), MAX_DEVICES),
        ] {
            if count > most {
                return Err(Invalid::new(field, format!("a node may have at most {most}")));
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub name: NodeName,
    pub spec: NodeSpec,
    pub is_drained: bool,
    pub is_lost: bool,
    pub devices_out: BTreeSet<u16>,
    pub updated_at: Timestamp,
}

impl Node {
    /// As far as its record tells. Only the scheduler knows of maintenance, and of a worker's stop.
    pub fn state(&self) -> NodeState {
        match (self.is_lost, self.is_drained) {
            (true, _) => NodeState::Lost,
            (_, true) => NodeState::Draining,
            _ => NodeState::Ready,
        }
    }

    /// The capacity that is in service. It names every resource, even at zero.
    pub fn usable(&self) -> Resources {
        let out = |resource| {
            self.devices_out
                .iter()
                .filter(|index| self.spec.devices.get(index) == Some(resource))
                .count() as i64
        };
        let is_ready = self.state() == NodeState::Ready;
        let amounts = self.spec.capacity.iter().map(|(resource, amount)| {
            (resource.clone(), if is_ready { (amount - out(resource)).max(0) } else { 0 })
        });
        amounts.collect()
    }

    /// The node as a plan that follows it has it.
    pub fn in_plan(&self) -> NodeSettings {
        NodeSettings {
            name: self.name.clone(),
            capacity: self.usable(),
            rack: self.spec.rack.clone(),
            labels: self.spec.labels.clone(),
        }
    }
}
