//! Backups, and the way from the embedded database to an outside one.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

/// Runs the block of the manual that has these words.
fn follow_manual(words: &str, settings: &[(&str, &str)]) {
    let manual = include_str!("../../docs/operating.md");
    let mut blocks = manual.split("```sh").skip(1).filter_map(|rest| rest.split("```").next());
    let script = blocks.find(|block| block.contains(words)).unwrap();
    run(Command::new("sh").args(["-ec", script]).envs(settings.iter().copied())).ok();
}

async fn busy_server() -> Server {
    let server = Server::start_with(&["--gpu=1"]).await;
    let (admin, daily) = (&server.admin, json!({"recurrence": {"every": "1d", "count": 3}}));
    admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 2}})).await.is(201);
    admin.user("ada").await.book(gpus(1, 1, (0, 1))).await.is(201);
    admin.with_header("Idempotency-Key", "k").book(with(gpus(1, 1, (0, 1)), daily)).await.is(201);
    let job = admin.job("echo ran 1", 1, 1, json!({})).await;
    let has_ended =
        async || admin.get(&format!("/v1/applications/{job}")).await.body["state"] == "succeeded";
    eventually("the job ends", async || has_ended().await.then_some(())).await;
    server.cli("sql table\treporting.reservations").ok();
    server
}

async fn contents(admin: &User) -> Vec<Value> {
    let mut contents = Vec::new();
    for path in
        ["reservations", "plans/gpu", "applications/1", "applications/1/logs", "events?limit=9"]
    {
        contents.push(admin.get(&format!("/v1/{path}")).await.is(200));
    }
    contents
}

async fn assert_restored(admin: &User, before: &[Value]) {
    assert_eq!(contents(admin).await, before);
    admin.book(gpus(1, 1, (0, 1))).await.is_problem(409, "no_room");
    let repeat = with(gpus(1, 1, (0, 1)), json!({"recurrence": {"every": "1d", "count": 3}}));
    assert_eq!(admin.with_header("Idempotency-Key", "k").book(repeat).await.is(201)["id"], "2");
    assert_eq!(admin.book(gpus(1, 1, (1, 2))).await.is(201)["id"], "3");
    admin.get("/v1/reports/load?plan=gpu").await.is(200);
}

#[tokio::test]
async fn a_copy_of_the_stopped_folder_is_a_backup() {
    let mut server = busy_server().await;
    let (before, data_dir) = (contents(&server.admin).await, server.data_dir());
    let backup = server.file("backup.tar", "");
    let settings = [("DATA_DIR", data_dir.to_str().unwrap()), ("BACKUP", &backup)];
    server.stop(Signal::TERM);
    follow_manual("tar --create", &settings);
    std::fs::remove_dir_all(&data_dir).unwrap();
    follow_manual("tar --extract", &settings);
    server.resume().await;
    assert_restored(&server.admin, &before).await;
}

#[tokio::test]
async fn a_dump_of_the_running_embedded_database_restores_into_an_outside_one() {
    let (old, database) = tokio::join!(busy_server(), Postgres::start());
    let (before, data_dir) = (contents(&old.admin).await, old.data_dir());
    let (backup, url) = (old.file("backup.sql", ""), database.url());
    let settings =
        [("DATA_DIR", data_dir.to_str().unwrap()), ("BACKUP", &backup), ("DATABASE_URL", &url)];
    follow_manual("pg_dump", &settings);
    follow_manual("psql", &settings);
    let new = Server::start_with(&["--database-url", &url, "--no-worker"]).await;
    assert_restored(&new.admin.holding(&old.admin.token), &before).await;
    new.cli(&format!("audit --database-url {url}")).ok();
}
