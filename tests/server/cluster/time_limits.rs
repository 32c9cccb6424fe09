//! Jobs with time limits, and what unbooked jobs are told, with real workers.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::{Value, json};

use super::cluster;
use crate::support::*;

fn work(cores: u32, limit: &str) -> Value {
    json!({"job": {"resources": {"cpu": cores}, "command": ["work"]}, "time_limit": limit})
}

async fn once(user: &User, id: &Value, is_so: impl Fn(&Value) -> bool) -> Value {
    let path = format!("/v1/applications/{}", id.as_str().unwrap());
    eventually("the job is so", async || Some(user.get(&path).await.is(200)).filter(&is_so)).await
}

#[tokio::test]
async fn a_job_is_booked_gets_notice_and_is_stopped_at_its_limit() {
    let server = Server::start_with(&["--no-worker"]).await;
    let _worker = Worker::join(&server, "n1").await;
    server.cli("plan set default --grace 1s --granularity 1h --notice 1h").ok();
    let script =
        "trap 'echo notice' USR1; echo on $EARMARK_RESERVATION; while :; do sleep 0.05; done";
    let arguments = ["run", "--for", "3s", "--notice-signal", "USR1", "--", "sh", "-c", script];
    run(&mut server.command(&arguments)).fails(1, "it reached its time limit of 3s");
    assert_eq!(server.cli("logs 1").ok(), "on 1\nnotice\n");

    run(&mut server.command(&["run", "--for", "1h", "--", "true"])).ok();
    let booking = eventually("it is given back", async || {
        Some(server.admin.get("/v1/reservations/2").await.is(200))
            .filter(|one| one["state"] == "cancelled")
    })
    .await;
    assert_eq!((&booking["application"], &booking["released"]), (&json!("2"), &json!(true)));
    let booked = "select application::text from reporting.reservations order by reservation";
    assert_eq!(server.query(booked).await, ["1", "2"]);
    server.cli("audit").ok();
}

#[tokio::test]
async fn a_promise_outlasts_a_restart_is_nobodys_to_change_and_moves_up() {
    let mut server = cluster(&["n1"]).await;
    let admin = server.admin.clone();
    let all = json!({"stages": [{"resources": {"cpu": 8}, "duration": "1h"}]});
    let slot = admin.book(all).await.is(201);
    let job = admin.post("/v1/applications", work(8, "2h")).await.is(201);
    let promised = once(&admin, &job["id"], |job| job["waiting"]["reason"] == "promised").await;
    let waiting = json!({"reason": "promised", "reservation": "2", "start": slot["end"]});
    assert_eq!((&promised["waiting"], &promised["time_limit"]), (&waiting, &json!("2h")));
    assert!(server.cli("jobs").ok().contains("it is promised a start by"));

    admin.delete("/v1/reservations/2").await.is_problem(409, "in_use");
    server.cli("extend 2 1h").fails(3, "is booked for application 1");
    let on_it = with(work(1, "1m"), json!({"reservation": "2"}));
    admin.post("/v1/applications", on_it).await.blames("reservation");

    server.crash_and_resume().await;
    admin.post("/v1/nodes/n1/heartbeat", json!({})).await.is(200);
    once(&admin, &job["id"], |job| job["waiting"] == waiting).await;
    admin.delete("/v1/reservations/1").await.is(200);
    let running = once(&admin, &job["id"], |job| job["state"] == "running").await;
    let booking = admin.get("/v1/reservations/2").await.is(200);
    assert_eq!(running["safe_until"], booking["end"]);
    assert_eq!(column(&admin.get("/v1/reservations").await.is(200), "id"), json!(["1", "2"]));
    server.cli("audit").ok();
}

#[tokio::test]
async fn limits_are_settings_and_no_way_into_a_plan() {
    let mut server = cluster(&["n1"]).await;
    server.cli("plan set default --max-time-limit 2d").ok();
    server.cli("queues set root.short --default-time-limit 90m").ok();
    server.crash_and_resume().await;
    let admin = &server.admin;
    admin.post("/v1/applications", work(1, "3d")).await.blames("time_limit");
    admin.post("/v1/applications", work(1, "10ms")).await.blames("time_limit");
    let unstated = with(work(1, ""), json!({"queue": "root.short", "time_limit": null}));
    assert_eq!(
        admin.post("/v1/applications", unstated.clone()).await.is(201)["time_limit"],
        "1h30m"
    );

    let plan = admin.get("/v1/plans/default").await.is(200);
    admin.put("/v1/plans/default", with(plan, json!({"access": {"book": ["bob"]}}))).await.is(200);
    let refusal = admin.user("ada").await.post("/v1/applications", unstated).await.is(403);
    assert!(refusal["detail"].as_str().unwrap().contains("ada may not book"), "{refusal}");
}

#[tokio::test]
async fn run_and_jobs_say_until_when_a_borrower_is_safe() {
    let server = Server::start_with(&["--no-worker"]).await;
    let _worker = Worker::join(&server, "n1").await;
    let mut command = server.command(&["run", "--", "sleep", "600"]);
    let mut running = command.stderr(Stdio::piped()).spawn().unwrap();
    eventually("it runs", async || {
        server.cli("jobs").ok().contains("no booking needs its room").then_some(())
    })
    .await;
    let cores = &server.admin.get("/v1/nodes/n1").await.is(200)["capacity"]["cpu"];
    let stages = json!([{"resources": {"cpu": cores}, "duration": "1h"}]);
    server.admin.book(json!({"earliest_start": hour(2), "stages": stages})).await.is(201);

    let job = server.admin.get("/v1/applications/1").await.is(200);
    assert_eq!(
        time(&job["safe_until"]),
        hour(2) - "30s".parse::<earmark::model::Duration>().unwrap()
    );
    assert!(server.cli("jobs").ok().contains("safe until"));
    let mut said = BufReader::new(running.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.starts_with("earmark: application 1 runs: safe until")));
    server.cli("kill 1").ok();
    running.wait().unwrap();
}
