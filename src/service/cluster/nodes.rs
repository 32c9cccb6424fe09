//! The calls of nodes, and those about them.

use std::sync::Arc;

pub use crate::scheduler::NodeLoad;
use crate::{
    delivery::Withdrawal,
    model::{
        Caller, Duration, NodeName, TargetKind,
        cluster::{Cleared, NodeSpec, Orders, Report},
    },
    scheduler::Scheduler,
    service::{
        Error, Result,
        state::{Term, Topic},
    },
};

/// Up to this size of cluster, a change of a node is in the plans when its call returns. Beyond
/// it they follow in batches, or a cluster's start would write its plan once for each node.
const SMALL_CLUSTER: usize = 100;

fn load(scheduler: &Scheduler, name: &NodeName) -> Result<NodeLoad> {
    Ok(scheduler.node(name)?)
}

pub struct Nodes {
    pub(in crate::service) term: Arc<Term>,
}

impl Nodes {
    pub async fn list(&self) -> Result<Vec<NodeLoad>> {
        let reading = self.term.schedule(|scheduling, _| {
            scheduling
                .scheduler
                .nodes()
                .map(|node| load(&scheduling.scheduler, &node.name))
                .collect()
        });
        let mut nodes: Vec<NodeLoad> = reading.await?;
        nodes.sort_by(|a, b| a.node.name.cmp(&b.node.name));
        Ok(nodes)
    }

    pub async fn get(&self, name: NodeName) -> Result<NodeLoad> {
        self.term.schedule(move |scheduling, _| load(&scheduling.scheduler, &name)).await
    }

    /// Also returns whether the node is new.
    pub async fn register(&self, name: NodeName, spec: NodeSpec) -> Result<(bool, NodeLoad)> {
        self.change_node(move |scheduler| {
            Ok((scheduler.register(&name, spec)?, load(scheduler, &name)?))
        })
        .await
    }

    pub async fn drain(
        &self,
        caller: Caller,
        name: NodeName,
        device: Option<u16>,
        is_out: bool,
    ) -> Result<NodeLoad> {
        Error::unless(caller.is_admin(), || "only an administrator may drain a node".into())?;
        self.change_node(move |scheduler| {
            scheduler
                .on_behalf_of(caller.user, |scheduler| scheduler.drain(&name, device, is_out))?;
            load(scheduler, &name)
        })
        .await
    }

    pub async fn remove(&self, caller: Caller, name: NodeName) -> Result<()> {
        Error::unless(caller.is_admin(), || "only an administrator may remove a node".into())?;
        self.change_node(move |scheduler| {
            Ok(scheduler.on_behalf_of(caller.user, |scheduler| scheduler.remove_node(&name))?)
        })
        .await
    }

    async fn change_node<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Scheduler) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let changing = self.term.schedule(|scheduling, _| {
            Ok((change(&mut scheduling.scheduler)?, scheduling.scheduler.nodes().len()))
        });
        let (outcome, nodes) = changing.await?;
        if nodes <= SMALL_CLUSTER {
            self.term.sync_nodes(TargetKind::Builtin).await;
        }
        Ok(outcome)
    }

    /// The unbooked work that runs now on what a change takes out of service.
    pub async fn cleared_by(&self, withdrawals: Vec<Withdrawal>) -> Result<Vec<Cleared>> {
        self.term
            .schedule(move |scheduling, _| Ok(scheduling.scheduler.cleared_by(&withdrawals)))
            .await
    }

    pub async fn heartbeat(&self, name: NodeName, report: Report) -> Result<Orders> {
        let wait = report.wait.min(Duration::from_millis(self.term.node_timeout.millis() / 3));
        let report = Arc::new(report);
        let reported = report.clone();
        let reporter = name.clone();
        let polling = self.term.poll(
            Topic::Node(name.clone()),
            wait,
            move |scheduling| Ok(scheduling.scheduler.report(&reporter, &reported)?),
            move |scheduling, is_up| {
                if !is_up && scheduling.is_current(&name, &report) {
                    return Ok(None);
                }
                scheduling.orders(&name).map(Some)
            },
        );
        polling.await
    }
}
