//! The schedulers that deliver plans, behind one interface.

mod kubernetes;

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

pub use self::kubernetes::Kubernetes;
use crate::{
    follower::{Entries, Snapshot},
    model::{
        LabelName, NodeName, NodeSettings, PlanName, ReservationId, Resources, TargetHealth,
        TargetKind,
    },
};

pub trait Target {
    const KIND: TargetKind;

    /// Completes when there is something new to observe.
    async fn changed(&self);

    /// Its capacity, and its use since the last call.
    async fn observe(&self) -> Observed;

    /// Has the target brought to what is owed, and kept there until the next call. It does not
    /// wait. `over` are reservations for which work has queued, and that will never be owed anything.
    fn deliver(&self, owed: Snapshot, over: Vec<ReservationId>);

    /// The last pass, with its problem and the plan's shortfall.
    async fn health(&self, plan: PlanName) -> TargetHealth;
}

#[derive(Debug, Default)]
pub struct Observed {
    /// `None` says nothing about capacity: it is as before, or the target cannot be reached.
    pub nodes: Option<Nodes>,
    pub entries: Entries,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Nodes {
    /// In order of name. One that is out of service has zero of everything.
    pub all: Vec<NodeSettings>,
    /// What puts a node out of service for each plan that does not tolerate it.
    pub taints: HashMap<NodeName, Vec<LabelName>>,
}

impl From<Vec<NodeSettings>> for Nodes {
    fn from(all: Vec<NodeSettings>) -> Self {
        Self { all, taints: HashMap::default() }
    }
}

/// What is borrowed of each node that has borrowers.
pub type Borrowed = Arc<Mutex<HashMap<NodeName, Resources>>>;
