use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn every_setting_comes_back_after_a_restart() {
    let mut server = Server::start().await;
    server.admin.put("/v1/groups/lab", json!({"members": ["ada", "o'neil"]})).await.is(201);
    server
        .admin
        .put(
            "/v1/queues/root.a",
            json!({"guarantee": "12.5%", "maximum": {"cpu": 0.5}, "weight": 3}),
        )
        .await
        .is(201);
    let settings = json!({
        "nodes": [{"name": "n2", "capacity": {"gpu": 8, "cpu": 1.5}}, {"name": "n1", "capacity": {"gpu": 8, "memory": 1_u64 << 60}}],
        "capacity_changes": [
            {"start": hour(1), "end": hour(2), "reason": "'; -- \"firmware\" \\ ü"},
            {"start": hour(3), "node": "n1", "add": {"gpu": 1}, "remove": {"cpu": 0.5}},
        ],
        "target": {"kind": "builtin", "queue": "root.a.gpu"}, "horizon": "3650d", "grace": "0s", "granularity": "1s500ms",
        "notice": "1h", "max_length": "40d1ms", "max_priority": 3, "container_defaults": {"cpu": 0.001},
        "quota": {"peak": "50%", "average": {"gpu": 2}, "window": "7d"},
        "rules": [{"group": "lab", "peak": {"gpu": 9}, "beyond": "2d"}],
        "access": {"see": ["*"], "book": ["group:lab"], "administer": ["ada"]},
    });
    let plan = server.admin.put("/v1/plans/gpu", settings.clone()).await.is(201);
    assert_eq!(plan, with(plan.clone(), settings));
    let everything = async |admin: &User| {
        [
            admin.get("/v1/plans").await.is(200),
            admin.get("/v1/groups").await.is(200),
            admin.get("/v1/queues").await.is(200),
        ]
    };
    let before = everything(&server.admin).await;
    server.crash_and_resume().await;
    assert_eq!(everything(&server.admin).await, before);
    assert_eq!(server.admin.put("/v1/plans/gpu", plan.clone()).await.is(200), plan);
}

#[tokio::test]
async fn containers_need_a_node_for_their_whole_run() {
    let server = Server::start().await;
    let nodes = ["n1", "n2", "n3"].map(|name| json!({"name": name, "capacity": {"gpu": 8}}));
    server.admin.put("/v1/plans/gpu", json!({"nodes": nodes})).await.is(201);
    server.admin.put("/v1/plans/other", json!({"nodes": [nodes[1]]})).await.blames("nodes[0].name");
    let fives = |count: u32| json!({"plan": "gpu", "stages": [{"resources": {"gpu": 5}, "containers": count, "duration": "1h"}]});
    server.admin.book(fives(4)).await.is_problem(409, "exceeds_capacity");
    let booked = server.admin.book(fives(3)).await.is(201);
    assert_eq!(column(&json!({"items": booked["allocation"]}), "node"), json!(["n1", "n2", "n3"]));
    assert_eq!(server.admin.get("/v1/reservations/1").await.is(200), booked);
}

#[tokio::test]
async fn shrinking_a_plan_needs_force_and_growing_it_restores() {
    let mut server = Server::with_gpus(8).await;
    let admin = server.admin.clone();
    admin.book(gpus(4, 2, (0, 2))).await.is(201);
    admin.book(gpus(4, 2, (0, 2))).await.is(201);
    let (small, large) = (json!({"capacity": {"gpu": 6}}), json!({"capacity": {"gpu": 8}}));
    assert_eq!(
        admin.put("/v1/plans/gpu", small.clone()).await.is_problem(409, "breaks_promises")["reservations"],
        json!(["2"])
    );
    let tried =
        admin.post("/v1/apply?dry_run=true", json!({"plans": {"gpu": small}})).await.is(200);
    assert_eq!(
        (&tried["hit"][0]["id"], &admin.get("/v1/plans/gpu").await.is(200)["version"]),
        (&json!("2"), &json!(1))
    );
    admin
        .with_header("If-Match", "\"7\"")
        .put("/v1/plans/gpu?force=true", small.clone())
        .await
        .is(412);
    admin.put("/v1/plans/gpu?force=true", small).await.is(200);

    server.crash_and_resume().await;
    assert_eq!(
        column(&admin.get("/v1/reservations").await.is(200), "at_risk"),
        json!([false, true])
    );
    let load = admin
        .get(&format!("/v1/plans/gpu/availability?from={}&to={}", hour(-1), hour(3)))
        .await
        .is(200);
    assert_eq!(column(&load, "free"), json!([{"gpu": 6}, {"gpu": 2}, {"gpu": 6}]));
    assert_eq!(column(&load, "end"), json!([hour(0), hour(2), hour(3)]));
    admin.put("/v1/plans/gpu", large.clone()).await.is(200);
    assert_eq!(
        column(&admin.get("/v1/reservations").await.is(200), "at_risk"),
        json!([false, false])
    );

    admin.delete("/v1/plans/gpu").await.is_problem(409, "breaks_promises");
    admin.delete("/v1/plans/gpu?force=true").await.is(200);
    admin.book(gpus(1, 1, (0, 2))).await.blames("plan");
    assert_eq!(admin.delete("/v1/reservations/1").await.is(200)["reason"], "its plan was removed");
    admin.delete("/v1/plans/default").await.is(200);
    server.crash_and_resume().await;
    assert_eq!(admin.get("/v1/plans").await.is(200), json!({"items": []}));
    assert_eq!(admin.put("/v1/plans/gpu", large).await.is(201)["version"], 4);
    admin.book(gpus(8, 2, (0, 2))).await.is(201);
    server.cli("audit").ok();
}

#[tokio::test]
async fn a_group_shares_its_quota_as_its_members_change() {
    let server = Server::start().await;
    let (admin, ada, bob) =
        (&server.admin, server.admin.user("ada").await, server.admin.user("bob").await);
    let plan = json!({"capacity": {"gpu": 8}, "rules": [{"group": "lab", "peak": {"gpu": 4}}]});
    admin
        .post("/v1/apply", json!({"groups": {"lab": ["ada"]}, "plans": {"gpu": plan}}))
        .await
        .is(200);
    bob.book(gpus(3, 1, (0, 1))).await.is(201);
    admin.put("/v1/groups/lab", json!({"members": ["ada", "bob"]})).await.is(200);
    ada.book(gpus(2, 1, (0, 1))).await.is_problem(409, "quota_exceeded");
    ada.book(gpus(1, 1, (0, 1))).await.is(201);
}

#[tokio::test]
async fn apply_keeps_maintenance_and_names_the_plans_that_lose_nodes() {
    let server = Server::start_with(&["--name", "n1"]).await;
    let plan = json!({"nodes": [{"name": "n1", "capacity": {"gpu": 8}}]});
    let apply = async || {
        column(
            &server.admin.post("/v1/apply", json!({"plans": {"gpu": plan}})).await.is(200),
            "name",
        )
    };
    assert_eq!(apply().await, json!(["gpu", "default"]));
    let outage = json!({"capacity_changes": [{"start": hour(0), "end": hour(1), "node": "n1"}]});
    let closed = server.admin.put("/v1/plans/gpu", with(plan.clone(), outage)).await.is(200);
    assert_eq!(
        (apply().await, server.admin.get("/v1/plans/gpu").await.is(200)),
        (json!(["gpu"]), closed)
    );
}

#[tokio::test]
async fn a_series_with_a_moved_occurrence_can_be_extended() {
    let server = Server::with_gpus(8).await;
    let series = with(gpus(1, 1, (0, 1)), json!({"recurrence": {"every": "24h", "count": 3}}));
    server.admin.book(series).await.is(201);
    server.cli(&format!("reschedule 1 {} --to {}", hour(24), hour(30))).ok();
    server.cli("extend 1 1h").ok();
    let occurrences = server.admin.get("/v1/reservations/1/occurrences").await.is(200);
    assert_eq!(column(&occurrences, "end"), json!([hour(2), hour(32), hour(50)]));
}
