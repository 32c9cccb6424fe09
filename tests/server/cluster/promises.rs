//! What a plan promises is on its nodes, or is marked at risk.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{cluster, each};
use crate::support::*;

fn cores(plan: &str, count: u32) -> Value {
    json!({"plan": plan, "stages": [{"resources": {"cpu": count}, "duration": "1h"}]})
}

fn builtin(settings: Value) -> Value {
    with(settings, json!({"target": {"kind": "builtin"}}))
}

fn work(count: u32, more: Value) -> Value {
    with(json!({"job": {"resources": {"cpu": count}, "command": ["work"]}}), more)
}

async fn at_risk(admin: &User) -> Value {
    column(&admin.get("/v1/reservations").await.is(200), "at_risk")
}

async fn once_safe(admin: &User) -> Value {
    eventually("it has room", async || {
        Some(admin.get("/v1/reservations/1").await.is(200)).filter(|one| one["at_risk"] == false)
    })
    .await
}

#[tokio::test]
async fn a_total_and_the_default_plan_never_promise_the_same_cores() {
    let mut server = cluster(&["n1"]).await;
    let admin = server.admin.clone();
    admin.book(cores("default", 3)).await.is(201);
    let total = |count| builtin(json!({"capacity": {"cpu": count}}));
    admin.put("/v1/plans/lab", total(8)).await.is_problem(409, "breaks_promises");
    let plan = admin.put("/v1/plans/lab", total(5)).await.is(201);
    assert_eq!((&plan["capacity"], &plan["nodes"]), (&json!({"cpu": 5}), &json!(null)));
    admin.book(cores("default", 4)).await.is_problem(409, "exceeds_capacity");
    admin.book(cores("lab", 5)).await.is(201);
    for (id, count) in [("1", 3), ("2", 5)] {
        let job = admin.post("/v1/applications", work(count, json!({"reservation": id}))).await;
        assert_eq!(job.is(201)["state"], "running");
    }

    server.crash_and_resume().await;
    assert_eq!(admin.put("/v1/plans/lab", plan.clone()).await.is(200), plan);
    admin.put("/v1/plans/lab", with(plan, json!({"stated": {}}))).await.blames("stated");
    admin.put("/v1/nodes/n1", json!({"capacity": {"cpu": 4}})).await.is(200);
    assert_eq!(at_risk(&admin).await, json!([false, true]));
    let health = admin.get("/v1/plans/lab/target").await.is(200);
    assert_eq!(health["problem"], "the nodes in service lack cpu=4 of its capacity");
    server.cli("audit").ok();
}

#[tokio::test]
async fn a_database_whose_plans_promise_too_much_opens_and_says_so() {
    let mut server = cluster(&["n1"]).await;
    let admin = server.admin.clone();
    let listed = json!({"nodes": [{"name": "absent", "capacity": {"cpu": 8}}]});
    for (name, settings) in [("total", json!({"capacity": {"cpu": 8}})), ("listed", listed)] {
        admin.put(&format!("/v1/plans/{name}"), settings).await.is(201);
    }
    for plan in ["default", "total", "listed"] {
        admin.book(cores(plan, 8)).await.is(201);
    }
    // These are the rows that format 1 has for such plans.
    server.query(r#"update plans set target = '{"kind": "builtin"}' returning name"#).await;
    server.stop(Signal::TERM);
    server.resume().await;
    assert_eq!(at_risk(&admin).await, json!([true, false, true]));
    let job = admin.post("/v1/applications", work(8, json!({"reservation": "2"}))).await.is(201);
    admin.post("/v1/nodes/n1/heartbeat", json!({})).await.is(200);
    let job = admin.get(&format!("/v1/applications/{}", job["id"].as_str().unwrap())).await;
    assert_eq!(job.is(200)["state"], "running");
    server.cli("audit").ok();
}

#[tokio::test]
async fn capacity_to_come_counts_only_until_it_is_due() {
    let server = cluster(&["n1"]).await;
    let admin = &server.admin;
    let start = after("3s");
    let settings = json!({
        "nodes": [{"name": "n1", "capacity": {"cpu": 8}}], "grace": "1s",
        "capacity_changes": [{"start": start, "node": "n1", "add": {"cpu": 8}}],
    });
    admin.put("/v1/plans/lab", builtin(settings)).await.is(201);
    admin.book(with(cores("lab", 16), json!({"earliest_start": hour(0)}))).await.is(201);
    eventually("it is at risk", async || (at_risk(admin).await == json!([true])).then_some(()))
        .await;
    admin.put("/v1/nodes/n1", json!({"capacity": {"cpu": 16}})).await.is(200);
    assert_eq!(at_risk(admin).await, json!([false]));
}

#[tokio::test]
async fn the_nodes_of_a_removed_plan_return_to_the_default_plan() {
    let server = cluster(&["n1"]).await;
    let admin = &server.admin;
    let listed = json!({"nodes": [{"name": "n1", "capacity": {"cpu": 8}}]});
    for settings in [listed.clone(), builtin(listed), builtin(json!({"capacity": {"cpu": 1}}))] {
        admin.put("/v1/plans/lab", settings).await.is(201);
        admin.delete("/v1/plans/lab").await.is(200);
        let nodes = &admin.get("/v1/plans/default").await.is(200)["nodes"];
        assert_eq!(each(nodes, "capacity"), json!([{"cpu": 8}]));
    }
}

#[tokio::test]
async fn an_open_slot_leaves_its_node_as_soon_as_nothing_of_it_runs_there() {
    let server = cluster(&["n1", "n2"]).await;
    let admin = &server.admin;
    let booked = admin.book(cores("default", 8)).await.is(201);
    admin.put("/v1/nodes/n1/drain", json!({})).await.is(200);
    let moved = admin.get("/v1/reservations/1").await.is(200);
    assert_eq!(each(&moved["allocation"], "node"), json!(["n1", "n2"]));
    assert_eq!(each(&moved["allocation"], "start"), json!([booked["start"], moved["updated_at"]]));
    assert_eq!(each(&moved["allocation"], "end"), json!([moved["updated_at"], booked["end"]]));

    admin.delete("/v1/nodes/n1/drain").await.is(200);
    admin.post("/v1/applications", work(8, json!({"reservation": "1"}))).await.is(201);
    admin.put("/v1/nodes/n2/drain", json!({})).await.is(200);
    assert_eq!(at_risk(admin).await, json!([true]));
    admin.delete("/v1/applications/1").await.is(200);
    assert_eq!(each(&once_safe(admin).await["allocation"], "node"), json!(["n1", "n2", "n1"]));

    admin.post("/v1/applications", work(8, json!({"reservation": "1"}))).await.is(201);
    admin.delete("/v1/nodes/n2/drain").await.is(200);
    admin.delete("/v1/nodes/n1").await.is(204);
    let containers = admin.get("/v1/applications/2/containers").await.is(200);
    assert_eq!(column(&containers, "node"), json!(["n1", "n2"]));
    server.cli("audit").ok();
}

#[tokio::test]
async fn maintenance_lists_the_jobs_in_its_way_and_clears_them() {
    let server = cluster(&["n1"]).await;
    let admin = &server.admin;
    admin.post("/v1/applications", work(8, json!({"name": "sweep"}))).await.is(201);
    let phases = async || {
        each(&admin.post("/v1/nodes/n1/heartbeat", json!({})).await.is(200)["containers"], "phase")
    };
    let said = server.cli("maintenance --node n1 --from now --for 1h --dry-run").ok();
    assert!(said.contains("Job 1 (sweep) of admin must leave n1"), "{said}");
    assert_eq!(phases().await, json!(["run"]));

    server.cli("maintenance --node n1 --from now --for 1h").ok();
    assert_eq!(phases().await, json!(["stop"]));
    admin
        .post("/v1/nodes/n1/heartbeat", json!({"ended": [{"id": "1", "exit_code": 143}]}))
        .await
        .is(200);
    assert_eq!(admin.get("/v1/applications/1").await.is(200)["state"], "waiting");
    assert_eq!(admin.get("/v1/nodes/n1").await.is(200)["state"], "maintenance");
}

#[tokio::test]
async fn maintenance_that_is_added_while_a_file_is_applied_stays() {
    let server = cluster(&[]).await;
    let admin = &server.admin;
    let plan = json!({"capacity": {"gpu": 8}});
    admin.put("/v1/plans/gpu", plan.clone()).await.is(201);
    for round in 0..30 {
        let changes = json!([{"start": hour(round), "end": hour(round + 1)}]);
        let (closed, applied) = tokio::join!(
            admin.put("/v1/plans/gpu", with(plan.clone(), json!({"capacity_changes": changes}))),
            admin.post("/v1/apply", json!({"plans": {"gpu": plan}})),
        );
        assert_eq!((closed.status, applied.status), (200, 200));
        assert_eq!(admin.get("/v1/plans/gpu").await.is(200)["capacity_changes"], changes);
    }
}

#[tokio::test]
async fn a_node_stays_in_maintenance_when_its_plan_is_removed() {
    let server = cluster(&["n1"]).await;
    let admin = &server.admin;
    let nodes = json!({"nodes": [{"name": "n1", "capacity": {"cpu": 8}}]});
    admin.put("/v1/plans/lab", builtin(nodes)).await.is(201);
    server.cli("maintenance --plan lab --node n1 --from now --for 4h").ok();
    server.cli("plan remove lab").ok();
    let plan = admin.get("/v1/plans/default").await.is(200);
    assert_eq!(plan["capacity_changes"][0]["node"], "n1");
    assert_eq!(admin.get("/v1/nodes/n1").await.is(200)["state"], "maintenance");
}
