//! The calls of nodes, and those about them.

use super::{Engine, Error, Result, scheduling::Topic};
pub use crate::scheduler::NodeLoad;
use crate::{
    model::{
        Caller, Duration, NodeName,
        cluster::{NodeSpec, Orders, Report},
    },
    scheduler::Scheduler,
};

/// Up to this size of cluster, a change of a node is in the plans when its call returns. Beyond
/// it they follow in batches, or a cluster's start would write its plan once for each node.
const SMALL_CLUSTER: usize = 100;

fn load(scheduler: &Scheduler, name: &NodeName) -> Result<NodeLoad> {
    Ok(scheduler.node(name)?)
}

impl Engine {
    pub async fn nodes(&self) -> Result<Vec<NodeLoad>> {
        let reading = self.schedule(|scheduling, _| {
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

    pub async fn node(&self, name: NodeName) -> Result<NodeLoad> {
        self.schedule(move |scheduling, _| load(&scheduling.scheduler, &name)).await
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

    pub async fn remove_node(&self, caller: Caller, name: NodeName) -> Result<()> {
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
        let changing = self.schedule(|scheduling, _| {
            Ok((change(&mut scheduling.scheduler)?, scheduling.scheduler.nodes().len()))
        });
        let (outcome, nodes) = changing.await?;
        if nodes <= SMALL_CLUSTER {
            self.term()?.sync_nodes().await;
        }
        Ok(outcome)
    }

    pub async fn heartbeat(&self, name: NodeName, report: Report) -> Result<Orders> {
        let wait = report.wait.min(Duration::from_millis(self.0.node_timeout.millis() / 3));
        let (seen, reporter) = ((report.epoch, report.version), name.clone());
        self.poll(
            Topic::Node(name.clone()),
            wait,
            move |scheduling| Ok(scheduling.scheduler.report(&reporter, &report)?),
            move |scheduling, is_up| {
                let is_current =
                    seen.0 == scheduling.epoch && scheduling.scheduler.is_current(&name, seen.1);
                Ok((is_up || !is_current)
                    .then(|| scheduling.scheduler.orders(&name, scheduling.epoch))
                    .transpose()?)
            },
        )
        .await
    }
}
