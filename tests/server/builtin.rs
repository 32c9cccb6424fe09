//! The built-in scheduler in the suite that every target passes, with real workers.

use std::collections::BTreeMap;

use earmark::model::Duration;
use serde_json::{Value, json};

use crate::{
    conformance::{self, Cluster, Container},
    support::{STUBBORN, Server, Worker, eventually, time},
};

#[derive(Default)]
struct Builtin {
    workers: BTreeMap<String, Worker>,
}

impl Cluster for Builtin {
    const PLAN: &str = "default";
    const LINGER: Duration = Duration::SECOND.times(5);

    async fn start(&mut self, nodes: &[&str]) -> Server {
        let server = Server::start_with(&["--no-worker"]).await;
        server.cli("plan set default --at-end stop").ok();
        for name in nodes {
            self.workers.insert(name.to_string(), Worker::join(&server, name).await);
        }
        eventually("the plan has the nodes", async || {
            let plan = server.admin.get("/v1/plans/default").await.is(200);
            (plan["nodes"].as_array()?.len() == nodes.len()).then_some(())
        })
        .await;
        server
    }

    async fn lose_node(&mut self, server: &Server, node: &str) {
        self.workers.remove(node);
        server.admin.delete(&format!("/v1/nodes/{node}")).await.is(204);
    }

    async fn submit(
        &self,
        server: &Server,
        reservation: Option<&Value>,
        containers: u32,
    ) -> String {
        let id = reservation.map(|reservation| &reservation["id"]);
        server.admin.job(STUBBORN, containers, 1, json!({"reservation": id})).await
    }

    async fn containers(&self, server: &Server, work: &str) -> Vec<Container> {
        let all = server.admin.get(&format!("/v1/applications/{work}/containers")).await.is(200);
        let items = all["items"].as_array().unwrap().iter();
        let on_nodes = items.filter(|one| one["state"] == "running" || one["state"] == "stopping");
        on_nodes
            .map(|one| Container {
                node: one["node"].as_str().unwrap().into(),
                id: one["id"].as_str().unwrap().into(),
                leaves_at: one["ends_at"].is_string().then(|| time(&one["ends_at"])),
            })
            .collect()
    }
}

macro_rules! as_test {
    ($scenario:ident) => {
        #[tokio::test]
        async fn $scenario() {
            conformance::scenarios::$scenario(&mut Builtin::default()).await;
        }
    };
}

conformance::for_each_scenario!(as_test);
