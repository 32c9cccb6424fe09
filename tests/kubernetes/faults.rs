//! Whatever changes or fails, the cluster comes back to what is owed.

use serde_json::json;

use crate::{
    conformance::{address, planned},
    control_plane::ControlPlane,
    objects::*,
    support::*,
};

const GPUS: &str = "requests.nvidia.com/gpu";

/// Stands in for the kubelet: removes the pods that have been told to stop.
async fn reap(cluster: &ControlPlane, namespace: &str) {
    for pod in cluster.pods(namespace).await.iter().filter(|pod| is_leaving(pod)) {
        cluster
            .delete(&format!(
                "{}/{}",
                path(namespace, "pods"),
                pod["metadata"]["name"].as_str().unwrap()
            ))
            .await;
    }
}

pub async fn changes_to_bookings_and_to_objects_converge(cluster: &mut ControlPlane) {
    cluster.add_node("n1", "gpu").await;
    let server = follower("").await;
    let ada = server.admin.user("ada").await;
    let booked = ada.book(slot(2, 2, now(), "1h")).await.is(201);
    let sized = |containers| slot(containers, 2, time(&booked["start"]), "1h");
    cluster.add_workload("ada", "deployments", 3, tenant(2)).await;
    cluster.until_bound("ada", &["n1"; 2]).await;
    let running = cluster.pods("ada").await;
    ada.put(&address(&booked), sized(3)).await.is(200);
    cluster.until_bound("ada", &["n1"; 3]).await;
    let grown = cluster.pods("ada").await;
    assert!(running.iter().all(|pod| grown.contains(pod)), "growing disturbed a pod");
    ada.put(&address(&booked), sized(1)).await.is(200);
    cluster.until_bound("ada", &["n1"]).await;
    reap(cluster, "ada").await;
    cluster.until_quota("ada", GPUS, "2").await;

    let quota = cluster.get(&quota_path("ada")).await.is(200)["spec"].clone();
    let hard = json!({"pods": "1", "requests.cpu": "1", "requests.memory": "0", GPUS: "2", "requests.example.com/fpga": "0"});
    assert_eq!(quota["hard"], hard);
    let is_restored = async || cluster.get(&quota_path("ada")).await.body["spec"] == quota;
    cluster
        .patch(
            &quota_path("ada"),
            json!({"spec": {"hard": {GPUS: "8", "pods": null, "limits.cpu": "1"}}}),
        )
        .await;
    until("an edited quota is put back", is_restored).await;
    cluster.delete(&quota_path("ada")).await;
    until("a deleted quota is put back", is_restored).await;
    assert_eq!(cluster.bound("ada").await, ["n1"]);

    let binding = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
    let installed = cluster.get(&format!("{binding}/earmark")).await.is(200);
    cluster.delete(&format!("{binding}/earmark")).await;
    until("a missing policy is reported", async || {
        health(&server).await["problem"].to_string().contains("apply deploy/kubernetes")
    })
    .await;
    cluster.create(binding, with(installed, json!({"metadata": {"name": "earmark"}}))).await;
    until("it is healthy", async || health(&server).await["healthy"] == true).await;

    ada.delete(&address(&booked)).await.is(200);
    cluster.until_quota("ada", "pods", "0").await;
    server.cli("plan remove gpu").ok();
    until("the quotas go with the plan", async || {
        cluster.get("/api/v1/resourcequotas").await.body["items"] == json!([])
    })
    .await;
}

pub async fn taints_and_a_short_absence_of_a_node_are_heeded(cluster: &mut ControlPlane) {
    cluster.add_node("n1", "gpu").await;
    let taint = json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}});
    cluster.patch("/api/v1/nodes/n1", taint).await;
    let server = follower("").await;
    let bob = server.admin.user("bob").await;
    bob.book(slot(1, 8, now(), "1h")).await.is_problem(409, "exceeds_capacity");
    server.cli("plan set gpu --tolerate dedicated").ok();
    let tolerant = with(tenant(8), json!({"tolerations": [{"key": "dedicated"}]}));

    let running = bob.book(slot(1, 8, now(), "1h")).await.is(201);
    cluster.add_workload("bob", "deployments", 1, tolerant).await;
    cluster.until_bound("bob", &["n1"]).await;
    let ready = |status| json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
    cluster.patch("/api/v1/nodes/n1/status", ready("Unknown")).await;
    until("the risk is shown", async || {
        health(&server).await["shortfall"][0]["detail"].to_string().contains("at risk")
    })
    .await;
    assert_eq!(bob.get(&address(&running)).await.body["at_risk"], true);
    cluster.until_quota("bob", GPUS, "0").await;
    cluster.patch("/api/v1/nodes/n1/status", ready("True")).await;
    cluster.until_quota("bob", GPUS, "8").await;
    assert_eq!(cluster.bound("bob").await, ["n1"]);
    assert_eq!(cluster.pods("bob").await.len(), 1, "a pod was evicted for a node's short absence");
}

pub async fn an_open_slot_moves_once_none_of_its_pods_is_on_its_node(cluster: &mut ControlPlane) {
    for name in ["n1", "n2", "n3"] {
        cluster.add_node(name, "gpu").await;
    }
    let server = follower("").await;
    let ada = server.admin.user("ada").await;
    let booked = ada.book(slot(1, 8, now(), "1h")).await.is(201);
    let current = async || ada.get(&address(&booked)).await.is(200);
    let cordon = json!({"spec": {"unschedulable": true}});
    cluster.patch("/api/v1/nodes/n1", cordon.clone()).await;
    until("it has moved", async || planned(&current().await) == ["n2"]).await;

    cluster.add_workload("ada", "deployments", 1, tenant(8)).await;
    cluster.until_bound("ada", &["n2"]).await;
    cluster.patch("/api/v1/nodes/n2", cordon).await;
    until("it is at risk", async || current().await["at_risk"] == true).await;
    assert!(!cluster.pods("ada").await.iter().any(is_leaving));
    cluster.delete("/api/v1/nodes/n2").await;
    until("it has moved again", async || planned(&current().await) == ["n3"]).await;
}

pub async fn an_outage_of_the_cluster_changes_no_plan_and_a_restart_writes_nothing(
    cluster: &mut ControlPlane,
) {
    cluster.add_node("n1", "gpu").await;
    let mut server = follower("").await;
    let ada = server.admin.user("ada").await;
    let bob = server.admin.user("bob").await;
    let running = bob.book(slot(1, 8, now(), "1h")).await.is(201);
    for name in ["ada", "bob"] {
        cluster.add_workload(name, "deployments", 1, tenant(8)).await;
    }
    cluster.until_bound("bob", &["n1"]).await;

    let plan = server.admin.get("/v1/plans/gpu").await.is(200);
    cluster.kill("kube-apiserver");
    until("the absence is shown", async || health(&server).await["healthy"] == false).await;
    assert_eq!(health(&server).await["shortfall"][0]["reservation"], running["id"]);
    server.crash_and_resume().await;
    until("the cause is shown", async || {
        health(&server).await["problem"].to_string().contains("refused")
    })
    .await;
    server.cli("plan set gpu --freeze 1m").ok();
    assert_eq!(server.admin.get("/v1/plans/gpu").await.body["nodes"], plan["nodes"]);
    assert_eq!(bob.get(&address(&running)).await.body["version"], 1);
    bob.delete(&address(&running)).await.is(200);
    ada.book(slot(1, 8, now(), "1h")).await.is(201);
    cluster.revive("kube-apiserver").await;
    cluster.until_bound("ada", &["n1"]).await;
    cluster.until_quota("bob", GPUS, "0").await;

    cluster.until_quota("ada", GPUS, "8").await;
    until("the hold is gone", async || cluster.pods("earmark").await.is_empty()).await;
    let before = cluster.writes().len();
    server.crash_and_resume().await;
    until("a pass is made", async || health(&server).await["healthy"] == true).await;
    assert_eq!(cluster.writes()[before..], []);
}

pub async fn a_hold_outlasts_its_deletion_and_a_restart_of_the_scheduler(
    cluster: &mut ControlPlane,
) {
    cluster.add_node("n1", "gpu").await;
    let server = follower("").await;
    server.cli("plan set gpu --grace 1h").ok();
    server.admin.user("ada").await.book(slot(1, 8, after("30m"), "1h")).await.is(201);
    cluster.until_held("n1").await;
    cluster.delete(&path("earmark", "pods")).await;
    cluster.until_held("n1").await;
    cluster.kill("kube-scheduler");
    cluster.revive("kube-scheduler").await;
    let guest = path("batch", "pods") + "/guest";
    let is_kept_out = async || {
        cluster.get(&guest).await.body["status"]["conditions"][0]["reason"] == "Unschedulable"
    };
    // The first may get in, which is how the follower learns that the hold was forgotten.
    cluster.create(&path("batch", "pods"), pod("guest", borrower(1))).await;
    until("it has no place", async || {
        is_leaving(&cluster.get(&guest).await.body) || is_kept_out().await
    })
    .await;
    cluster.delete(&guest).await;
    cluster.create(&path("batch", "pods"), pod("guest", borrower(1))).await;
    until("the second is kept out", is_kept_out).await;
}
