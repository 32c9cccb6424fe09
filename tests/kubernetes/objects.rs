//! What the tests put in the cluster, and read from it.

use earmark::model::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    conformance,
    control_plane::ControlPlane,
    support::{Server, with},
};

pub const TENANTS: [&str; 3] = ["ada", "bob", "eve"];

/// A pod's spec, with one core and so many GPUs, that would take an hour to stop.
pub fn borrower(gpus: u32) -> Value {
    let resources =
        json!({"requests": {"cpu": "1", "memory": "0"}, "limits": {"nvidia.com/gpu": gpus}});
    json!({"terminationGracePeriodSeconds": 3600, "containers": [{"name": "main", "image": "none", "resources": resources}]})
}

pub fn tenant(gpus: u32) -> Value {
    with(
        borrower(gpus),
        json!({"priorityClassName": "earmark", "schedulingGates": [{"name": "earmark/slot"}]}),
    )
}

pub fn pod(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

/// The path of a kind in a namespace.
pub fn path(namespace: &str, plural: &str) -> String {
    let group = match plural {
        "pods" | "resourcequotas" | "serviceaccounts" => "api",
        "jobs" => "apis/batch",
        "poddisruptionbudgets" => "apis/policy",
        _ => "apis/apps",
    };
    format!("/{group}/v1/namespaces/{namespace}/{plural}")
}

pub fn quota_path(namespace: &str) -> String {
    path(namespace, "resourcequotas") + "/earmark"
}

/// So many containers of one core and so many GPUs, in the plan `gpu`.
pub fn slot(containers: u32, gpus: u32, start: Timestamp, duration: &str) -> Value {
    json!({
        "plan": "gpu", "earliest_start": start,
        "stages": [{"resources": {"cpu": 1, "gpu": gpus}, "containers": containers, "duration": duration}],
    })
}

pub fn is_leaving(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

pub async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    conformance::until(what, async || is_so().await.then_some(())).await;
}

pub async fn health(server: &Server) -> Value {
    server.admin.get("/v1/plans/gpu/target").await.is(200)
}

/// A server whose plan `gpu` has the nodes with `pool=gpu`, and a namespace for each tenant.
pub async fn follower(flags: &str) -> Server {
    let server = Server::start_with(&["--no-worker"]).await;
    let namespaces = TENANTS.map(|name| format!("--namespace {name}={name}")).join(" ");
    server
        .cli(
            format!(
                "plan set gpu --target kubernetes --follow pool=gpu --grace 3s {namespaces} {flags}"
            )
            .trim(),
        )
        .ok();
    until("the plan has nodes", async || {
        health(&server).await["healthy"] == true
            && server.admin.get("/v1/plans/gpu").await.body["nodes"].is_array()
    })
    .await;
    server
}

impl ControlPlane {
    pub async fn create(&self, path: &str, object: Value) -> Value {
        self.call(Method::POST, path, object).await.is(201)
    }

    pub async fn patch(&self, path: &str, change: Value) -> Value {
        self.call(Method::PATCH, path, change).await.is(200)
    }

    pub async fn delete(&self, path: &str) {
        let reply = self
            .call(
                Method::DELETE,
                path,
                json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"}),
            )
            .await;
        reply.is(200);
    }

    pub async fn add_namespace(&self, name: &str, labels: Value) {
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name, "labels": labels}}))
            .await;
        let account = path(name, "serviceaccounts") + "/default";
        until("pods can be made", async || self.get(&account).await.status == 200).await;
    }

    /// With 8 GPUs and 32 cores.
    pub async fn add_node(&self, name: &str, pool: &str) {
        self.add_node_with(name, pool, 8).await;
    }

    pub async fn add_node_with(&self, name: &str, pool: &str, gpus: u32) {
        let capacity = json!({"cpu": "32", "memory": "64Gi", "nvidia.com/gpu": gpus.to_string(), "example.com/fpga": "1", "pods": "110"});
        let status =
            json!({"capacity": capacity, "conditions": [{"type": "Ready", "status": "True"}]});
        self.create(
            "/api/v1/nodes",
            json!({"metadata": {"name": name, "labels": {"pool": pool}}, "status": status}),
        )
        .await;
    }

    /// A deployment, stateful set or job called `work`.
    pub async fn add_workload(&self, namespace: &str, plural: &str, pods: u32, spec: Value) {
        let labels = json!({"app": "work"});
        let template = |spec| json!({"metadata": {"labels": labels}, "spec": spec});
        let spec = match plural {
            "jobs" => {
                json!({"parallelism": pods, "template": template(with(spec, json!({"restartPolicy": "Never"})))})
            }
            _ => json!({
                "replicas": pods, "selector": {"matchLabels": labels}, "template": template(spec),
                "podManagementPolicy": "Parallel",
            }),
        };
        self.create(&path(namespace, plural), json!({"metadata": {"name": "work"}, "spec": spec}))
            .await;
    }

    pub async fn pods(&self, namespace: &str) -> Vec<Value> {
        self.get(&path(namespace, "pods")).await.is(200)["items"].as_array().unwrap().clone()
    }

    /// The node of each pod that is bound and has not been told to stop, in order.
    pub async fn bound(&self, namespace: &str) -> Vec<String> {
        let staying = self.pods(namespace).await.into_iter().filter(|pod| !is_leaving(pod));
        let mut nodes: Vec<_> =
            staying.filter_map(|pod| Some(pod["spec"]["nodeName"].as_str()?.to_owned())).collect();
        nodes.sort();
        nodes
    }

    pub async fn until_bound(&self, namespace: &str, nodes: &[impl AsRef<str>]) {
        let nodes: Vec<_> = nodes.iter().map(AsRef::as_ref).collect();
        until(&format!("{namespace} runs on {nodes:?}"), async || {
            self.bound(namespace).await == nodes
        })
        .await;
    }

    pub async fn until_held(&self, node: &str) {
        let is_there = |hold: &Value| hold["status"]["nominatedNodeName"] == node;
        until("the room is held", async || self.pods("earmark").await.iter().any(is_there)).await;
    }

    /// Waits until admission goes by this limit.
    pub async fn until_quota(&self, namespace: &str, key: &str, amount: &str) {
        until(&format!("{namespace} may have {amount} {key}"), async || {
            let quota = self.get(&quota_path(namespace)).await.body;
            quota["spec"]["hard"][key] == amount && quota["status"]["hard"] == quota["spec"]["hard"]
        })
        .await;
    }

    pub async fn clear(&self, namespace: &str) {
        for plural in [
            "deployments",
            "replicasets",
            "statefulsets",
            "jobs",
            "poddisruptionbudgets",
            "resourcequotas",
        ] {
            self.delete(&path(namespace, plural)).await;
        }
        until("the namespace is empty", async || {
            self.delete(&path(namespace, "replicasets")).await;
            self.delete(&path(namespace, "pods")).await;
            self.pods(namespace).await.is_empty()
        })
        .await;
    }
}
