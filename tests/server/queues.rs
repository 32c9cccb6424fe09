use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_reservation_is_a_leaf_exactly_while_it_is_active() {
    let mut server = Server::start_with(&["--gpu", "8"]).await;
    server
        .admin
        .put(
            "/v1/plans/gpu",
            json!({"capacity": {"gpu": 8}, "target": {"kind": "builtin"}, "grace": "0s"}),
        )
        .await
        .is(201);
    let request = |start, count, duration| json!({"plan": "gpu", "earliest_start": start, "stages": [{"resources": {"gpu": count}, "duration": duration}]});
    let booked = server.admin.book(request(after("500ms"), 3, "700ms")).await.is(201);
    let (start, end) = (time(&booked["start"]), time(&booked["end"]));
    let leaves = async |admin: &User| {
        let tree = admin.get("/v1/queues").await.is(200);
        let ours = tree["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|queue| queue["path"].as_str().unwrap().starts_with("root.gpu."));
        ours.map(|queue| json!([queue["path"], queue["reservation"], queue["entitlement"]["gpu"]]))
            .collect::<serde_json::Value>()
    };
    let idle = json!([["root.gpu.default", null, 8]]);
    eventually("the slot is over", async || {
        let (asked, seen, answered) = (now(), leaves(&server.admin).await, now());
        if seen == idle {
            assert!(asked < start || answered >= end, "no leaf from {asked} to {answered}");
        } else {
            assert_eq!(seen, json!([["root.gpu.1", "1", 3], ["root.gpu.default", null, 5]]));
            assert!(answered >= start && asked < end, "a leaf from {asked} to {answered}");
        }
        (asked > end).then_some(())
    })
    .await;
    let ended = server.admin.get("/v1/reservations/1").await.is(200);
    assert_eq!((&ended["state"], &ended["version"]), (&json!("ended"), &json!(1)));

    server.admin.book(request(now(), 8, "1h")).await.is(201);
    server.crash_and_resume().await;
    assert_eq!(
        leaves(&server.admin).await,
        json!([["root.gpu.2", "2", 8], ["root.gpu.default", null, 0]])
    );
    server.admin.delete("/v1/reservations/2").await.is(200);
    assert_eq!(leaves(&server.admin).await, idle);
}

#[tokio::test]
async fn the_tree_changes_at_run_time_and_stays_sound() {
    let server = Server::start().await;
    let admin = &server.admin;
    admin.put("/v1/queues/root.a.x", json!({})).await.blames("path");
    admin.put("/v1/queues/root.default.x", json!({})).await.blames("path");
    let a = admin.put("/v1/queues/root.a", json!({"guarantee": "60%"})).await.is(201);
    admin.put("/v1/queues/root.b", json!({"guarantee": "50%"})).await.blames("guarantee");
    assert_eq!(
        admin.put("/v1/queues/root.a", with(a, json!({"guarantee": "50%"}))).await.is(200)["guarantee"],
        "50%"
    );
    admin.put("/v1/queues/root.b", json!({"guarantee": "50%"})).await.is(201);
    admin.put("/v1/queues/root.a.x", json!({})).await.is(201);
    for held in ["root", "root.a", "root.default"] {
        admin.delete(&format!("/v1/queues/{held}")).await.is_problem(409, "in_use");
    }
    admin.delete("/v1/queues/root.b").await.is(204);
    admin.get("/v1/queues/root.b").await.is(404);
    let paths = column(&admin.get("/v1/queues").await.is(200), "path");
    assert_eq!(
        paths,
        json!(["root", "root.a", "root.a.x", "root.default", "root.default.default"])
    );
}
