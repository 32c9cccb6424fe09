//! What every target must do, checked through a real server.
//!
//! A target joins by implementing [`Cluster`] and calling [`for_each_scenario!`] in its own suite.

pub mod scenarios;

use earmark::model::{Duration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Server, eventually, now, time};

pub const GRACE: Duration = Duration::SECOND.times(2);

/// Hands the name of each scenario to a macro.
macro_rules! for_each_scenario {
    ($each:ident) => {
        $each!(a_slot_opens_and_ends_on_time_on_a_full_cluster);
        $each!(a_slot_takes_the_node_that_is_idle_and_for_now_needs_no_grace);
        $each!(unused_room_is_lent_and_called_back_with_grace);
        $each!(work_follows_an_extension_a_release_and_a_cancellation);
        $each!(a_slot_leaves_a_lost_node);
        $each!(only_an_idle_slot_is_released);
        $each!(work_outlasts_a_restart_and_the_next_slot_opens_after_one);
    };
}

pub(crate) use for_each_scenario;

/// What differs between targets. Each node has 2 GPUs, and each container takes one of them and
/// a core. Work never ends by itself, ignores the request to stop, and starts again if it is lost.
pub trait Cluster: Sized {
    /// The plan that follows the nodes. Its work stops at the end of a slot, and `ada`, `bob`
    /// and `eve` may own its reservations.
    const PLAN: &str;
    /// How long the manual says that unused room is kept free after the start.
    const LINGER: Duration;

    /// Returns once the plan has these nodes, and no other.
    async fn start(&mut self, nodes: &[&str]) -> Server;

    /// The node goes for good, with all that runs there.
    async fn lose_node(&mut self, server: &Server, node: &str);

    /// For a target that hears of a booking only after its owner: returns once it keeps borrowers out.
    async fn until_kept_free(&self, _node: &str) {}

    /// Submits work to a reservation, or as a borrower. Returns the target's name for it.
    async fn submit(&self, server: &Server, reservation: Option<&Value>, containers: u32)
    -> String;

    /// Its containers that are on a node.
    async fn containers(&self, server: &Server, work: &str) -> Vec<Container>;
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Container {
    pub node: String,
    pub id: String,
    /// Once it has been told to stop: when it is killed.
    pub leaves_at: Option<Timestamp>,
}

/// A cluster with its server.
struct Scene<'a, C> {
    cluster: &'a mut C,
    server: Server,
}

impl<'a, C: Cluster> Scene<'a, C> {
    async fn with_nodes(cluster: &'a mut C, nodes: &[&str]) -> Self {
        let server = cluster.start(nodes).await;
        server.cli(&format!("plan set {} --grace {GRACE}", C::PLAN)).ok();
        Self { cluster, server }
    }

    async fn book(&self, owner: &str, containers: u32, start: Timestamp, length: &str) -> Value {
        let size = json!({"cpu": 1, "gpu": 1});
        let stages = json!([{"resources": size, "containers": containers, "duration": length}]);
        let request = json!({
            "plan": C::PLAN, "owner": owner, "shared_with": ["admin"],
            "earliest_start": start, "stages": stages,
        });
        self.server.admin.book(request).await.is(201)
    }

    /// Submits work that fills the reservation.
    async fn run_on(&self, reservation: &Value) -> String {
        let containers = planned(reservation).len() as u32;
        self.cluster.submit(&self.server, Some(reservation), containers).await
    }

    /// Returns once it runs.
    async fn borrow(&self, containers: u32) -> String {
        let work = self.cluster.submit(&self.server, None, containers).await;
        self.until_running(&work, containers as usize).await;
        work
    }

    async fn as_it_is_now(&self, reservation: &Value) -> Value {
        self.server.admin.get(&address(reservation)).await.is(200)
    }

    /// Those of its containers that have not been told to stop, in order of node.
    async fn running(&self, work: &str) -> Vec<Container> {
        let mut running = self.cluster.containers(&self.server, work).await;
        running.retain(|container| container.leaves_at.is_none());
        running.sort();
        running
    }

    async fn until_running(&self, work: &str, count: usize) -> Vec<Container> {
        until(&format!("{count} containers of {work} run"), async || {
            Some(self.running(work).await).filter(|running| running.len() == count)
        })
        .await
    }

    /// Waits until just so many are not told to stop. The others must be killed by the deadline.
    async fn until_cut_to(&self, work: &str, count: usize, deadline: impl Fn() -> Timestamp) {
        self.until_running(work, count).await;
        for container in self.cluster.containers(&self.server, work).await {
            assert!(container.leaves_at.is_none_or(|at| at <= deadline()), "{container:?}");
        }
    }

    async fn until_reported(&self, sql: &'static str, rows: &[&str]) {
        until(&format!("{sql} gives {rows:?}"), async || {
            (self.server.query(sql).await == rows).then_some(())
        })
        .await;
    }

    async fn shortfall(&self) -> Value {
        let health = self.server.admin.get(&format!("/v1/plans/{}/target", C::PLAN)).await;
        health.is(200)["shortfall"].clone()
    }
}

/// Like `eventually`, but leaves the target time for its work.
pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    eventually(what, async || {
        tokio::time::sleep(std::time::Duration::from_millis(25)).await;
        check().await
    })
    .await
}

pub async fn wait_for(instant: Timestamp) {
    tokio::time::sleep((instant - now()).into()).await;
}

pub fn address(reservation: &Value) -> String {
    format!("/v1/reservations/{}", reservation["id"].as_str().unwrap())
}

/// The node of each container that a reservation has at its end, in order.
pub fn planned(reservation: &Value) -> Vec<String> {
    let mut nodes = Vec::new();
    for placement in reservation["allocation"].as_array().unwrap() {
        if time(&placement["end"]) == time(&reservation["end"]) {
            let node = placement["node"].as_str().unwrap().to_owned();
            nodes.extend(vec![node; placement["containers"].as_u64().unwrap() as usize]);
        }
    }
    nodes.sort();
    nodes
}
