//! Series cost what they hold, and a change to one costs what it changes.

use serde_json::{Value, json};

use crate::support::*;

fn series(every: &str, stages: usize) -> Value {
    json!({
        "plan": "gpu", "earliest_start": hour(0), "combine": "order", "recurrence": {"every": every},
        "stages": vec![json!({"resources": {"gpu": 1}, "duration": "1ms"}); stages],
    })
}

/// Once all series are written out.
async fn rows(server: &Server) -> i64 {
    server.admin.get("/v1/reports/refusals").await.is(200);
    let count =
        "select ((select count(*) from allocations) + (select count(*) from occurrences))::text";
    server.query(count).await[0].parse().unwrap()
}

#[tokio::test]
async fn too_many_placements_are_refused_before_any_work() {
    let server = Server::with_gpus(4).await;
    let at_the_horizon = with(series("10ms", 1), json!({"earliest_start": after("364d23h59m59s")}));
    for request in [at_the_horizon, series("5m", 20), series("5m", 100)] {
        server.admin.book(request.clone()).await.blames("recurrence");
        server.admin.post("/v1/offers", request).await.blames("recurrence");
    }
    assert!(server.memory("VmHWM") < 200 << 20);
}

#[tokio::test]
async fn a_later_end_beyond_the_horizon_is_held_to_the_limit_too() {
    let server = Server::with_gpus(4).await;
    let until = |end: &str| {
        let recurrence = json!({"every": "10ms", "until": after(end)});
        json!({"earliest_start": after("364d23h59m59s"), "recurrence": recurrence})
    };
    let short = server.admin.book(with(series("10ms", 1), until("365d20s"))).await.is(201);
    let longer = with(until("999d"), json!({"earliest_start": short["earliest_start"]}));
    let longer = with(with(series("10ms", 1), longer), json!({"deadline": short["deadline"]}));
    server.admin.put("/v1/reservations/1", longer).await.blames("recurrence");
}

#[tokio::test]
async fn a_database_that_holds_such_a_series_opens() {
    let mut server = Server::with_gpus(4).await;
    let start = after("364d23h59m");
    let once = json!({"earliest_start": start, "recurrence": {"every": "10ms", "count": 1}});
    server.admin.book(with(series("10ms", 1), once)).await.is(201);
    server
        .query("update reservations set recurrence = '{\"every\": \"10ms\"}', ends_at = '9999-12-31 23:59:59.999Z' returning ''")
        .await;
    server.crash_and_resume().await;
    let opened = server.admin.get("/v1/reservations/1").await.is(200);
    assert!(opened["reason"].as_str().unwrap().contains("too large"), "{opened}");
    assert_eq!(time(&opened["series"]["end"]), start + "18m19s991ms".parse().unwrap());
    assert!(rows(&server).await < 120_000);
    server.admin.delete("/v1/reservations/1").await.is(200);
    assert!(server.memory("VmHWM") < 300 << 20);
}

#[tokio::test]
async fn a_small_change_to_something_large_writes_few_rows() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let node = |name| json!({"name": name, "capacity": {"gpu": 1}});
    let plan = json!({"nodes": [node("a"), node("b")], "horizon": "9d"});
    server.admin.put("/v1/plans/gpu", plan).await.is(201);
    server.admin.book(series("5m", 1)).await.is(201);
    let sweep = json!([{"resources": {"gpu": 1}, "containers": 1000, "gang": 1, "duration": "1s"}]);
    server.admin.book(json!({"plan": "gpu", "stages": sweep})).await.is(201);
    // Each of its occurrences in that time gets a row of its own, for the other node.
    server
        .cli(&format!("maintenance --plan gpu --node a --from {} --for 3d --force", hour(24)))
        .ok();
    server.crash_and_resume().await;

    let before = rows(&server).await;
    assert!(before > 4000, "{before}");
    server.cli("update 1 --name renamed").ok();
    server.cli("update 2 --name renamed").ok();
    server.cli(&format!("skip 1 {}", hour(30))).ok();
    server
        .cli(&format!("reschedule 1 {} --to {}", hour(31), hour(31) + "1m".parse().unwrap()))
        .ok();
    // The horizon may have passed midnight meanwhile.
    assert!(matches!(rows(&server).await - before, 2 | 290));

    let around = format!("/v1/reservations/1/occurrences?from={}&to={}", hour(29), hour(32));
    let listed = server.admin.get(&around).await.is(200);
    assert_eq!(listed["items"].as_array().unwrap().len(), 35);
    assert_eq!(listed["items"][0]["allocation"][0]["node"], "b");
    let by_version = "select count(*)::text from reporting.reservation_versions v,
        reporting.plan_at('gpu', v.changed_at) p
        where v.reservation = 1 and (p.reservation, p.version) = (1, v.version) and p.node = 'b'
        group by v.version order by v.version";
    assert_eq!(server.query(by_version).await, ["864", "864", "863", "863"]);
    server.cli("audit").ok();
}

#[tokio::test]
async fn lists_of_large_reservations_come_in_bounded_parts() {
    let server = Server::with_gpus(1).await;
    let stages =
        json!([{"resources": {"gpu": 1}, "containers": 45_000, "gang": 1, "duration": "1ms"}]);
    let request = json!({"plan": "gpu", "stages": stages, "earliest_start": hour(0), "recurrence": {"every": "365d"}});
    for _ in 0..3 {
        server.admin.book(request.clone()).await.is(201);
    }
    let page = server.admin.get("/v1/reservations").await.is(200);
    assert_eq!((column(&page, "id"), &page["next_cursor"]), (json!(["1", "2"]), &json!("2")));
    server.admin.get("/v1/reservations/1/occurrences").await.blames("limit");
}
