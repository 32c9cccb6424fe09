//! The schedulers that deliver plans, behind one interface.

mod kubernetes;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    delivery::{Entries, Inventory, Snapshot, Workload},
    model::{
        Caller, Groups, Invalid, PlanName, PlanSettings, TargetHealth, TargetKind, Terms, Timestamp,
    },
    plan::{Calendar, Running},
    store::Store,
};

/// Every target of a term. The built-in one has an owner, and so is made by the service.
pub fn all(builtin: Arc<dyn Target>) -> Vec<Arc<dyn Target>> {
    vec![builtin, Arc::new(kubernetes::Kubernetes::default())]
}

pub type Clock<'a> = &'a (dyn Fn() -> Timestamp + Sync);

#[async_trait]
pub trait Target: Send + Sync {
    fn kind(&self) -> TargetKind;

    /// Fills in what it needs of a request, and checks that. `before` are the terms that an
    /// update replaces.
    fn complete(
        &self,
        terms: &mut Terms,
        _before: Option<&Terms>,
        _plan: &PlanSettings,
        _booker: Booker,
    ) -> Result<(), Unsuited> {
        needs_nothing(terms)
    }

    /// What it does in the background. If that fails, it is started again.
    async fn work(&self, _store: &Store, _clock: Clock<'_>) -> anyhow::Result<()> {
        Ok(())
    }

    /// Completes when there is something new to observe.
    async fn changed(&self);

    /// Its capacity, and its use since the last call.
    async fn observe(&self) -> Observed;

    fn node_use(&self) -> &SharedUse;

    /// Has the target brought to what is owed, and kept there until the next call. It does not wait.
    fn deliver(&self, owed: Snapshot);

    /// Tells it how a plan's nodes are booked, which matters only if it places unbooked work.
    fn show(&self, _plan: &PlanName, _calendar: Arc<Calendar>) {}

    /// The last pass, with its problem and the plan's shortfall.
    async fn health(&self, plan: PlanName) -> TargetHealth;
}

#[derive(Clone, Copy)]
pub struct Booker<'a> {
    pub caller: &'a Caller,
    pub groups: &'a Groups,
}

/// Why a target cannot take a request.
pub enum Unsuited {
    Invalid(Invalid),
    Forbidden(String),
}

/// Refuses what only another target has a use for.
pub fn needs_nothing(terms: &Terms) -> Result<(), Unsuited> {
    kubernetes::refuse_namespace(terms)
}

#[derive(Debug, Default)]
pub struct Observed {
    /// `None` says nothing about capacity: it is as before, or the target cannot be reached.
    pub nodes: Option<Inventory>,
    pub entries: Entries,
}

/// What is on a target's nodes at this moment. The target keeps it up to date for the plans.
#[derive(Debug, Default)]
pub struct NodeUse {
    pub workload: Arc<Workload>,
    /// `None` until the target has been seen.
    pub running: Option<Running>,
}

pub type SharedUse = Mutex<NodeUse>;
