//! Kubernetes in the suite that every target passes.

use earmark::model::Duration;
use serde_json::Value;

use crate::{
    conformance::{Cluster, Container},
    control_plane::ControlPlane,
    objects::{borrower, follower, is_leaving, path, tenant},
    support::{Server, time},
};

/// Work is a deployment, and is known by its namespace.
impl Cluster for ControlPlane {
    const PLAN: &str = "gpu";
    const LINGER: Duration = Duration::SECOND.times(10);

    async fn start(&mut self, nodes: &[&str]) -> Server {
        for name in nodes {
            self.add_node_with(name, "gpu", 2).await;
        }
        follower("").await
    }

    /// It also stands in for the controller that removes the pods of a node that is gone.
    async fn lose_node(&mut self, _: &Server, node: &str) {
        self.delete(&format!("/api/v1/nodes/{node}")).await;
        self.delete(&format!("{}?fieldSelector=spec.nodeName={node}", path("ada", "pods"))).await;
    }

    async fn until_kept_free(&self, node: &str) {
        self.until_held(node).await;
    }

    async fn submit(&self, _: &Server, reservation: Option<&Value>, containers: u32) -> String {
        let (namespace, spec) = match reservation {
            Some(reservation) => (reservation["namespace"].as_str().unwrap(), tenant(1)),
            None => ("batch", borrower(1)),
        };
        self.add_workload(namespace, "deployments", containers, spec).await;
        namespace.into()
    }

    async fn containers(&self, _: &Server, namespace: &str) -> Vec<Container> {
        let read = |pod: &Value| {
            Some(Container {
                node: pod["spec"]["nodeName"].as_str()?.into(),
                id: pod["metadata"]["uid"].as_str()?.into(),
                leaves_at: is_leaving(pod).then(|| time(&pod["metadata"]["deletionTimestamp"])),
            })
        };
        self.pods(namespace).await.iter().filter_map(read).collect()
    }
}
