//! The machine's zone data, and what follows when it changes.

use std::{fs, path::Path};

use chrono::{DateTime, Datelike};
use earmark::model::Timestamp;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// A file of zone data (RFC 9636) with no history, and this POSIX rule for all time.
fn write_zone(folder: &Path, rule: &str) {
    let counts = [0_u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    let part = [b"TZif2".as_slice(), &[0; 15], &counts, &[0; 6], b"LMT\0"].concat();
    fs::create_dir_all(folder.join("America")).unwrap();
    let file = [&part, &part, format!("\n{rule}\n").as_bytes()].concat();
    fs::write(folder.join("America/Vancouver"), file).unwrap();
}

/// A server whose zone data can be replaced. It has four days at 09:00, less the third.
struct Zoned {
    server: Server,
    data: TempDir,
}

impl Zoned {
    async fn start() -> Self {
        let data = TempDir::new().unwrap();
        write_zone(data.path(), "PST8");
        let settings = [("TZDIR", data.path().to_str().unwrap())];
        let server = Server::start_with_settings("127.0.0.1:0", &["--no-worker"], &settings).await;
        server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 4}})).await.is(201);
        let rule = json!({"rule": "FREQ=DAILY;COUNT=4", "time_zone": "America/Vancouver", "skip": [hour(65)]});
        server.admin.book(with(gpus(4, 1, (17, 18)), json!({"recurrence": rule}))).await.is(201);
        Self { server, data }
    }

    async fn restart_with(&mut self, rule: &str) {
        self.server.stop(Signal::KILL);
        write_zone(self.data.path(), rule);
        self.server.resume_with(&[("TZDIR", self.data.path().to_str().unwrap())]).await;
    }

    /// By REST and in SQL.
    async fn expect(&self, starts: [i64; 3], events: &[&str]) {
        let admin = &self.server.admin;
        let listed = admin.get("/v1/reservations/1/occurrences").await.is(200);
        assert_eq!(column(&listed, "start"), json!(starts.map(hour)));
        assert_eq!(
            column(&admin.get("/v1/events?reservation=1").await.is(200), "kind"),
            json!(events)
        );
        admin.get("/v1/reports/users").await.is(200);
        let in_sql =
            "select to_json(starts_at) #>> '{}' from reporting.allocations order by starts_at";
        let in_sql = self.server.query(in_sql).await;
        let in_sql: Vec<Timestamp> = in_sql.iter().map(|at| at.parse().unwrap()).collect();
        assert_eq!(in_sql, starts.map(hour));
        self.server.cli("audit").ok();
    }
}

#[tokio::test]
async fn a_stored_series_follows_new_zone_data_with_an_event() {
    let mut zoned = Zoned::start().await;
    zoned.restart_with("PST8").await;
    zoned.expect([17, 41, 89], &["reservation.booked"]).await;
    zoned.restart_with("MST7").await;
    zoned.expect([16, 40, 88], &["reservation.booked", "reservation.moved"]).await;
    zoned.server.admin.book(gpus(4, 1, (17, 18))).await.is(201);
}

#[tokio::test]
async fn so_does_one_of_format_1_which_has_no_clocks() {
    let mut zoned = Zoned::start().await;
    zoned.expect([17, 41, 89], &["reservation.booked"]).await;
    zoned.server.query("update reservations set clocks = null returning ''").await;
    let second_day = DateTime::from(hour(24)).ordinal0();
    zoned.restart_with(&format!("PST8PDT,{second_day},{}", (second_day + 100) % 365)).await;
    zoned.expect([17, 40, 88], &["reservation.booked", "reservation.moved"]).await;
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
