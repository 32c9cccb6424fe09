//! The machines that run containers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::convert::mirror;
use crate::model::{
    Label, Labels, NodeName, RackName, ResourceName, Resources, Timestamp,
    cluster::{self, NodeState},
};

/// A machine that runs containers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Node {
    pub name: NodeName,
    pub state: NodeState,
    pub capacity: Resources,
    pub used: Resources,
    pub containers: usize,
    pub rack: Option<RackName>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// Whether it holds containers to their CPU and memory.
    pub enforces_limits: bool,
    /// The GPUs that are out of service, by index.
    pub devices_out: BTreeSet<u16>,
    /// What maintenance takes of it now.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub in_maintenance: Resources,
    pub updated_at: Timestamp,
}

/// What a node says of itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeSpec {
    pub capacity: Resources,
    pub rack: Option<RackName>,
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// Its GPUs by index, each with the resource that it counts as.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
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

mirror! {
    NodeSpec = cluster::NodeSpec {
        capacity, rack, labels, devices, address, single_account, enforces_limits, session
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Device {
    /// Only the GPU with this index.
    pub device: Option<u16>,
}
