//! Faults and wishes that were reported against other booking systems.

use serde_json::{Value, json};

use crate::support::*;

fn between(containers: u32, start: &str, end: &str) -> Value {
    let length = time(&json!(end)) - time(&json!(start));
    let stage = json!({"resources": {"gpu": 1}, "containers": containers, "duration": length});
    json!({"plan": "gpu", "earliest_start": start, "deadline": end, "stages": [stage]})
}

async fn with_plan(settings: Value) -> Server {
    let server = Server::start().await;
    server.admin.put("/v1/plans/gpu", settings).await.is(201);
    server
}

#[tokio::test]
async fn a_daily_booking_follows_a_change_of_the_clocks() {
    // In this year, as in 2027, Berlin's clocks go forward on the 28th of March.
    let server = with_plan(json!({"capacity": {"gpu": 4}, "horizon": "20000d"})).await;
    let daily = json!({"recurrence": {"rule": "FREQ=DAILY", "time_zone": "Europe/Berlin"}});
    let book = async |request| server.admin.book(request).await;
    book(with(between(4, "2055-03-20T09:00:00+01:00", "2055-03-20T10:00:00+01:00"), daily))
        .await
        .is(201);
    book(between(1, "2055-03-29T07:00:00Z", "2055-03-29T08:00:00Z"))
        .await
        .is_problem(409, "no_room");
    book(between(4, "2055-03-29T08:00:00Z", "2055-03-29T09:00:00Z")).await.is(201);
}

#[tokio::test]
async fn moving_one_occurrence_leaves_the_rest() {
    let mut server = Server::with_gpus(4).await;
    let daily = json!({"recurrence": {"every": "1d", "count": 3}});
    server.admin.book(with(gpus(4, 1, (10, 11)), daily)).await.is(201);
    let moved = json!({"occurrence": hour(10), "earliest_start": hour(14)});
    let moved = server.admin.post("/v1/reservations/1/move", moved).await.is(200);
    assert_eq!(time(&moved["start"]), hour(14));
    server.crash_and_resume().await;
    for (start, status) in [(10, 201), (14, 409), (34, 409), (38, 201), (58, 409), (82, 201)] {
        server.admin.book(gpus(4, 1, (start, start + 1))).await.is(status);
    }
    server.cli("audit").ok();
}

#[tokio::test]
async fn a_refused_extension_keeps_the_old_room() {
    let server = Server::with_gpus(4).await;
    let admin = &server.admin;
    admin.book(gpus(4, 1, (10, 11))).await.is(201);
    admin.book(gpus(4, 1, (11, 12))).await.is(201);
    admin
        .post("/v1/reservations/1/resize", json!({"extend_by": "30m"}))
        .await
        .is_problem(409, "no_room");
    admin.book(gpus(1, 1, (10, 11))).await.is_problem(409, "no_room");
}

#[tokio::test]
async fn a_refused_change_leaves_every_field_as_it_was() {
    let mut server = Server::with_gpus(4).await;
    let booked = server.admin.book(gpus(4, 1, (10, 11))).await.is(201);
    let change = with(booked.clone(), json!({"name": "new", "deadline": hour(9)}));
    server.admin.put("/v1/reservations/1", change).await.blames("deadline");
    assert_eq!(server.admin.get("/v1/reservations/1").await.is(200), booked);
    server.crash_and_resume().await;
    assert_eq!(server.admin.get("/v1/reservations/1").await.is(200), booked);
}

#[tokio::test]
async fn lost_capacity_shows_before_the_start() {
    let server = Server::with_gpus(8).await;
    let admin = &server.admin;
    admin.book(gpus(4, 1, (10, 11))).await.is(201);
    admin.book(with(gpus(4, 1, (10, 14)), json!({"movable": true}))).await.is(201);
    let shrink = async |gpu: u32| {
        admin.put("/v1/plans/gpu?force=true", json!({"capacity": {"gpu": gpu}})).await.is(200);
        admin.get("/v1/reservations").await.is(200)
    };
    assert_eq!(column(&shrink(6).await, "start"), json!([hour(10), hour(11)]));
    let told = "select kind from events where reservation = 2 order by id";
    assert_eq!(server.query(told).await, ["reservation.booked", "reservation.moved"]);
    assert_eq!(column(&shrink(3).await, "at_risk"), json!([true, true]));
}

#[tokio::test]
async fn nothing_is_booked_on_what_is_due_for_maintenance() {
    let outage = json!({"start": hour(12), "end": hour(14), "remove": {"gpu": 4}});
    let server = with_plan(json!({"capacity": {"gpu": 8}, "capacity_changes": [outage]})).await;
    server.admin.book(gpus(6, 2, (11, 15))).await.is_problem(409, "no_room");
    assert_eq!(time(&server.admin.book(gpus(6, 2, (11, 16))).await.is(201)["start"]), hour(14));
}

#[tokio::test]
async fn nothing_is_not_a_size() {
    let server = Server::with_gpus(4).await;
    server.admin.book(gpus(0, 1, (0, 9))).await.blames("stages[0].containers");
    server.admin.book(gpus(1, 0, (0, 9))).await.blames("stages[0].duration");
    let mut request = gpus(4, 1, (0, 9));
    request["stages"][0]["gang"] = json!(5);
    server.admin.book(request).await.blames("stages[0].gang");
    assert_eq!(server.query("select count(*)::text from reservations").await, ["0"]);
}

#[tokio::test]
async fn a_limit_on_length_binds_extensions_too_and_cannot_be_misspelt() {
    let server = with_plan(json!({"capacity": {"gpu": 4}, "max_length": "7d"})).await;
    let admin = &server.admin;
    let mut request = gpus(1, 168, (0, 400));
    admin.book(request.clone()).await.is(201);
    request["stages"][0]["duration"] = json!("7d1s");
    admin.book(request).await.blames("stages[0].duration");
    admin
        .post("/v1/reservations/1/resize", json!({"extend_by": "1s"}))
        .await
        .blames("stages[0].duration");
    let file = server.file("plans.toml", "[plans.gpu]\ncapacity = {gpu = 4}\nmax_lenght = \"7d\"");
    server.cli(&format!("apply {file}")).fails(2, "max_lenght");
}

#[tokio::test]
async fn far_bookings_are_limited_and_near_ones_are_not() {
    let server =
        with_plan(json!({"capacity": {"gpu": 8}, "quota": {"peak": {"gpu": 2}, "beyond": "24h"}}))
            .await;
    server.admin.book(gpus(4, 8, (168, 176))).await.is_problem(409, "quota_exceeded");
    let tonight = json!({"earliest_start": after("6h"), "deadline": after("15h")});
    server.admin.book(with(gpus(4, 8, (0, 0)), tonight)).await.is(201);
}

#[tokio::test]
async fn a_running_booking_can_be_handed_back() {
    let server = Server::with_gpus(4).await;
    let admin = &server.admin;
    let at_once =
        || with(gpus(4, 8, (0, 0)), json!({"earliest_start": now(), "deadline": after("8h1m")}));
    let start = time(&admin.book(at_once()).await.is(201)["start"]);
    eventually("it has run a little", async || (now() > start).then_some(())).await;
    let released = admin.post("/v1/reservations/1/release", json!({})).await.is(200);
    let end = &released["updated_at"];
    assert_eq!(
        released["allocation"],
        json!([{"stage": 0, "start": start, "end": end, "containers": 4}])
    );
    admin.book(at_once()).await.is(201);
    let past =
        admin.get(&format!("/v1/plans/gpu/availability?from={start}&to={}", time(end))).await;
    assert_eq!(column(&past.is(200), "reserved"), json!([{"gpu": 4}]));
}

#[tokio::test]
async fn a_low_priority_moves_for_a_high_one() {
    let server = Server::with_gpus(4).await;
    let admin = &server.admin;
    admin.book(with(gpus(4, 1, (10, 14)), json!({"movable": true}))).await.is(201);
    admin.book(with(gpus(4, 1, (10, 11)), json!({"priority": 5}))).await.is(201);
    let both = admin.get("/v1/reservations").await.is(200);
    assert_eq!(
        (column(&both, "start"), column(&both, "version")),
        (json!([hour(11), hour(10)]), json!([2, 1]))
    );
    assert!(both["items"][0]["reason"].as_str().unwrap().contains("reservation 2"));
    let commits =
        "select count(distinct xmin::text)::text from reservations where superseded_at is null";
    assert_eq!(server.query(commits).await, ["1"]);
}
