//! A plan as a calendar draws it. Its size is bounded, however much is booked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Number;
use utoipa::{IntoParams, ToSchema};

use crate::model::{Label, NodeName, ReservationId, ResourceName, Timestamp, UserName};

#[derive(Debug, Clone, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CalendarQuery {
    pub resource: ResourceName,
    pub from: Timestamp,
    /// At most 62 days after `from`.
    pub to: Timestamp,
    /// Rows only for the nodes whose names contain this.
    pub node: Option<NodeName>,
    /// How many of those nodes to pass over. Default: none.
    pub skip_nodes: Option<usize>,
}

/// One resource of one plan, over an interval.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Calendar {
    /// By the server's clock.
    pub now: Timestamp,
    pub capacity: Vec<Level>,
    pub reserved: Vec<Level>,
    /// The caller's part of `reserved`.
    pub own: Vec<Level>,
    /// Up to 400 that the caller may see: their own first, and then the largest.
    pub blocks: Vec<Block>,
    /// How many more the caller may see.
    pub blocks_left_out: usize,
    /// Up to 32.
    pub nodes: Vec<NodeRow>,
    /// How many nodes have the resource and match the query.
    pub node_count: usize,
}

/// An amount for a stretch of time, unless it is zero. Where it changes too often to draw, time
/// is cut into equal parts, and this is the most in one of them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Level {
    pub start: Timestamp,
    pub end: Timestamp,
    #[schema(value_type = f64)]
    pub amount: Number,
}

/// What one reservation has from one time to another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Block {
    pub reservation: ReservationId,
    pub name: Option<Label>,
    pub owner: UserName,
    pub start: Timestamp,
    pub end: Timestamp,
    #[schema(value_type = f64)]
    pub amount: Number,
    /// It holds no room, and is no part of `reserved`.
    pub at_risk: bool,
    /// Its amounts on those of its nodes that have a row.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub nodes: BTreeMap<NodeName, Number>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NodeRow {
    pub name: NodeName,
    /// Apart from the plan's `capacity_changes`.
    #[schema(value_type = f64)]
    pub capacity: Number,
    pub reserved: Vec<Level>,
}

/// What became of a reservation's time with one resource, in resource-hours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub resource: String,
    /// Also what is still to come; of a series, up to the plan's horizon.
    pub promised_hours: f64,
    /// What its applications held or waited for.
    pub asked_hours: f64,
    pub delivered_hours: f64,
    /// What has passed without being asked for. It is null in a plan with no target.
    pub idle_hours: Option<f64>,
}
