//! The schedulers that deliver plans, behind one interface.

mod kubernetes;

use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;

pub use self::kubernetes::Kubernetes;
use crate::{
    delivery::{Entries, Nodes, Snapshot},
    model::{NodeName, PlanName, ReservationId, Resources, TargetHealth, TargetKind},
    plan::Running,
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

/// What is on a target's nodes at this moment. The target keeps it up to date for the plans.
#[derive(Debug, Default)]
pub struct NodeUse {
    /// What is borrowed of each node that has borrowers.
    pub borrowed: HashMap<NodeName, Resources>,
    /// `None` until the target has been seen.
    pub running: Option<Running>,
}

#[derive(Debug, Clone, Default)]
pub struct SharedUse(Arc<Mutex<NodeUse>>);

impl SharedUse {
    pub fn lock(&self) -> MutexGuard<'_, NodeUse> {
        self.0.lock().expect("nothing panics with this lock")
    }
}
