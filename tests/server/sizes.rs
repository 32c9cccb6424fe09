//! Calls whose every part is within its limit, and whose product could still fill the memory.

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::Executor;

use crate::support::*;

async fn start() -> Server {
    let server = Server::start_with(&["--no-worker"]).await;
    server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}})).await.is(201);
    server
}

#[track_caller]
fn assert_peak_below(server: &Server, mebibytes: usize) {
    let peak = server.memory("VmHWM") >> 20;
    assert!(peak < mebibytes, "the server's memory peaked at {peak} MiB");
}

async fn driver(user: &User) -> User {
    let made = user.post("/v1/applications", json!({"outside_driver": true})).await.is(201);
    user.holding(made["token"].as_str().unwrap())
}

const ALLOCATE: &str = "/v1/applications/1/allocate";

fn wordy_ask(name: &str) -> Value {
    json!({"name": name, "resources": {"cpu": 1}, "command": ["x".repeat(120_000)]})
}

#[tokio::test]
async fn a_drivers_asks_are_bounded_together_and_before_they_are_expanded() {
    let server = start().await;
    let driver = driver(&server.admin).await;
    let spec = vec!["a=1"; 1000].join(":");
    let each = json!({"command": ["x".repeat(500_000)]});
    driver.post(ALLOCATE, json!({"sequence": 0, "spec": spec, "each": each})).await.blames("each");

    let asks = |prefix| Vec::from_iter((0..20).map(|n| wordy_ask(&format!("{prefix}{n}"))));
    driver.post(ALLOCATE, json!({"sequence": 0, "asks": asks("a")})).await.is(200);
    driver.post(ALLOCATE, json!({"sequence": 1, "asks": asks("b")})).await.blames("asks");
    driver.post(ALLOCATE, json!({"sequence": 1, "asks": asks("a")})).await.is(200);
    assert_peak_below(&server, 200);
}

#[tokio::test]
async fn a_body_of_tiny_values_does_not_grow_a_hundredfold() {
    let server = start().await;
    let ada = server.admin.user("ada").await;
    let driver = driver(&ada).await;
    let send = async |user: &User, path, body: String| {
        Reply::to(user.request(Method::POST, path).body(body)).await.unwrap()
    };
    let asks =
        |item, count| format!(r#"{{"sequence":0,"asks":[{}]}}"#, vec![item; count].join(","));
    for item in ["{}", "[]"] {
        send(&driver, ALLOCATE, asks(item, 2_700_000)).await.is_problem(413, "too_large");
    }
    send(&driver, ALLOCATE, asks("{}", 399_000)).await.blames("asks");
    for kind in ["plans", "queues"] {
        let entries = Vec::from_iter((0..399_000).map(|n| format!(r#""root{n}":{{}}"#)));
        let entries =
            entries.join(",").replace("root", if kind == "queues" { "root.q" } else { "p" });
        send(&ada, "/v1/apply", format!(r#"{{"{kind}":{{{entries}}}}}"#)).await.blames(kind);
    }
    let refusal = ada.post("/v1/apply", json!({"x".repeat(1_000_000): 1})).await.is(422);
    assert!(refusal.to_string().len() < 3000);
    assert_peak_below(&server, 512);
}

#[tokio::test]
async fn a_page_of_large_applications_ends_early_and_misses_none() {
    let server = start().await;
    for _ in 0..100 {
        server.admin.post("/v1/applications", json!({"job": wordy_ask("main")})).await.is(201);
    }
    let first = server.admin.get("/v1/applications?limit=10000").await.is(200);
    let next = format!("/v1/applications?cursor={}", first["next_cursor"].as_str().unwrap());
    let second = server.admin.get(&next).await.is(200);
    assert_eq!(second["next_cursor"], Value::Null);
    assert_eq!([first, second].map(|page| page["items"].as_array().unwrap().len()), [70, 30]);
}

#[tokio::test]
async fn a_job_of_countless_tiny_containers_gets_them_and_starts_them_in_lots() {
    let server = start().await;
    let admin = &server.admin;
    admin.put("/v1/nodes/n1", json!({"capacity": {"licence": 1_000_000_000}})).await.is(201);
    let tiny = with(wordy_ask("main"), json!({"resources": {"licence": 1}, "gang": 1}));
    let countless = with(tiny.clone(), json!({"containers": 100_000_000}));
    let job = admin.post("/v1/applications", json!({"job": countless})).await.is(201);
    assert_eq!(job["waiting"]["reason"], "container_limit");
    let next = admin.post("/v1/applications", json!({"job": tiny})).await.is(201);
    assert_eq!(next["state"], "running");

    let mut running = json!([]);
    for count in [70, 140] {
        let orders =
            admin.post("/v1/nodes/n1/heartbeat", json!({"running": running})).await.is(200);
        running = column(&json!({"items": orders["containers"]}), "id");
        assert_eq!(running.as_array().unwrap().len(), count);
    }
    assert_peak_below(&server, 400);
}

/// Books once, and stores copies of that booking which ended yesterday.
async fn crowd_the_past(server: &Server, count: u32, with_parts: bool) {
    server.admin.book(gpus(1, 1, (0, 1))).await.is(201);
    let parts = if with_parts { count } else { 0 };
    let copying = format!(
        "create temporary table r as select * from reservations;
        update r set starts_at = now() - interval '25 hours', ends_at = now() - interval '24 hours';
        insert into reservations
        select (copy).* from (
            select jsonb_populate_record(null::reservations, to_jsonb(r)) one from r offset 0
        ) original, generate_series(2, {count} + 1) id,
            lateral (select jsonb_populate_record(one, jsonb_build_object('id', id)) copy offset 0) c;
        insert into stages (reservation, version, stage, resources, containers, gang, duration, same_rack)
        select id, 1, 0, (select jsonb_object_agg('r' || n, 1) from generate_series(1, 50) n), 1, 1, '1 hour', false
        from generate_series(2, {parts} + 1) id;
        insert into allocations (reservation, version, position, stage, starts_at, ends_at, containers)
        select n, 1, 0, 0, starts_at, ends_at, 1 from r, generate_series(2, {parts} + 1) n;
        analyze"
    );
    server.sql().await.execute(sqlx::AssertSqlSafe(copying)).await.unwrap();
}

#[tokio::test]
async fn a_past_that_is_too_crowded_is_refused_unread() {
    let server = start().await;
    crowd_the_past(&server, 250_001, false).await;
    let week_ago = now() - earmark::model::Duration::DAY.times(7);
    for view in ["availability?", "calendar?resource=gpu&"] {
        let path = format!("/v1/plans/gpu/{view}from={week_ago}&to={}", now());
        server.admin.get(&path).await.blames("from");
        server
            .admin
            .get(&format!("/v1/plans/gpu/{view}from={}&to={}", now(), hour(9)))
            .await
            .is(200);
    }
    assert_peak_below(&server, 150);
}

#[tokio::test]
async fn a_long_report_is_sent_a_part_at_a_time() {
    let server = start().await;
    crowd_the_past(&server, 3000, true).await;
    let before = server.memory("VmHWM") >> 20;
    let report = server.admin.get("/v1/reports/reservations").await.is(200);
    assert_eq!(report["items"].as_array().unwrap().len(), 150_000);
    assert_eq!(report["items"][149_999]["promised_hours"], 1);
    let csv = server.admin.get("/v1/reports/reservations?format=csv").await.is(200);
    assert_eq!(csv.as_str().unwrap().lines().count(), 150_001);
    assert_peak_below(&server, before + 60);
}

#[tokio::test]
async fn answers_with_an_amount_for_every_resource_are_shorter_where_there_are_many() {
    let server = start().await;
    let each = |amount: u32| (0..64).map(|n| (format!("r{n}"), json!(amount))).collect::<Value>();
    server.admin.put("/v1/plans/wide", json!({"capacity": each(1000)})).await.is(201);
    let stages = Vec::from_iter((1..=100).map(|n| json!({"resources": each(n), "duration": "1s"})));
    for start in 0..64 {
        let window = json!({"earliest_start": hour(start), "deadline": hour(start + 1)});
        let request = json!({"plan": "wide", "combine": "order", "stages": stages});
        server.admin.book(with(request, window)).await.is(201);
    }
    let list = "/ws/v1/cluster/reservation/list?queue=wide&include-resource-allocations=true";
    assert!(server.admin.get(list).await.is(400).to_string().contains("over 600000 amounts"));
    let refusal = server.admin.get("/v1/plans/wide/availability").await.is(422);
    assert!(refusal.to_string().contains("over 6250 steps"), "{refusal}");

    let splintering = "
        update reservations set starts_at = now() - interval '1 day' where id = 1;
        insert into allocations (reservation, version, position, stage, starts_at, ends_at, containers)
        select 1, 1, n, 0, now() - interval '1 day', now(), 1 from generate_series(1000, 64000) n";
    server.sql().await.execute(splintering).await.unwrap();
    let path = format!("/v1/plans/wide/availability?from=2020-01-01T00:00:00Z&to={}", now());
    assert!(server.admin.get(&path).await.is(422).to_string().contains("over 62500 placements"));
}
