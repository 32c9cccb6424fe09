//! The machine's zone data, and what follows when it changes.

use std::{fs, path::Path};

use earmark::model::Timestamp;
use serde_json::json;

use crate::support::*;

/// A file of zone data (RFC 9636) with no history, and this POSIX rule for all time.
fn write_zone(folder: &Path, rule: &str) {
    let counts = [0_u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    let part = [b"TZif2".as_slice(), &[0; 15], &counts, &[0; 6], b"LMT\0"].concat();
    fs::create_dir_all(folder.join("America")).unwrap();
    let file = [&part, &part, format!("\n{rule}\n").as_bytes()].concat();
    fs::write(folder.join("America/Vancouver"), file).unwrap();
}

#[tokio::test]
async fn a_stored_series_follows_new_zone_data_with_an_event() {
    let data = tempfile::tempdir().unwrap();
    write_zone(data.path(), "PST8");
    let settings = [("TZDIR", data.path().to_str().unwrap())];
    let mut server = Server::start_with_settings("127.0.0.1:0", &["--no-worker"], &settings).await;
    server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 4}})).await.is(201);
    let rule =
        json!({"rule": "FREQ=DAILY;COUNT=4", "time_zone": "America/Vancouver", "skip": [hour(41)]});
    server.admin.book(with(gpus(4, 1, (17, 18)), json!({"recurrence": rule}))).await.is(201);
    server.crash_and_resume().await;
    assert_eq!(server.admin.get("/v1/reservations/1").await.is(200)["version"], 1);

    write_zone(data.path(), "MST7");
    server.crash_and_resume().await;
    let admin = &server.admin;
    let listed = admin.get("/v1/reservations/1/occurrences").await.is(200);
    let expected = [hour(16), hour(64), hour(88)];
    assert_eq!(column(&listed, "start"), json!(expected));
    let events = admin.get("/v1/events?reservation=1").await.is(200);
    assert_eq!(column(&events, "kind"), json!(["reservation.booked", "reservation.moved"]));
    admin.book(gpus(4, 1, (17, 18))).await.is(201);
    admin.get("/v1/reports/users").await.is(200);
    let in_sql = "select to_json(starts_at) #>> '{}' from reporting.allocations where reservation = 1 order by starts_at";
    let in_sql: Vec<Timestamp> =
        server.query(in_sql).await.iter().map(|at| at.parse().unwrap()).collect();
    assert_eq!(in_sql, expected);
    server.cli("audit").ok();
}

#[tokio::test]
async fn a_plan_keeps_its_zone_and_refuses_an_unknown_one() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let plan = |zone| json!({"capacity": {"gpu": 4}, "granularity": "1h", "time_zone": zone});
    server.admin.put("/v1/plans/gpu", plan("Mars/Olympus")).await.blames("time_zone");
    server.admin.put("/v1/plans/gpu", plan("asia/kolkata")).await.is(201);
    server.crash_and_resume().await;
    assert_eq!(server.admin.get("/v1/plans/gpu").await.is(200)["time_zone"], "Asia/Kolkata");
    let booked = server.admin.book(gpus(1, 1, (3, 5))).await.is(201);
    assert_eq!(time(&booked["start"]), hour(3) + "30m".parse().unwrap());
    server.cli("audit").ok();
}
