//! How long each route, command and reporting view takes as a plan grows.
//!
//! `cargo bench --bench wide [-- SIZE...]`, or with `-- waits` only [how long bookings wait](waits).

#[path = "../support/mod.rs"]
mod support;
mod waits;
mod workload;

use std::time::Instant;

use rustix::process::Signal;
use serde_json::{Value, json};
use sqlx::Executor;

use self::support::*;

const ROUNDS: usize = 3;
const NODES: usize = 1000;

/// For each thing that is timed, its least milliseconds at each size.
#[derive(Default)]
struct Times {
    rows: Vec<(String, Vec<f64>)>,
    column: usize,
}

impl Times {
    fn note(&mut self, name: &str, millis: f64) {
        if !self.rows.iter().any(|(known, _)| known == name) {
            self.rows.push((name.into(), Vec::new()));
        }
        let (_, row) = self.rows.iter_mut().find(|(known, _)| known == name).unwrap();
        row.resize(self.column + 1, f64::NAN);
        row[self.column] = row[self.column].min(millis);
    }

    async fn of<T>(&mut self, name: &str, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = work.await;
        self.note(name, began.elapsed().as_secs_f64() * 1000.0);
        outcome
    }
}

/// Fills in the words in capitals. `DAY` is the first of the plan, and `LATE` is after its last.
fn filled(text: &str, id: &Value) -> String {
    let day = format!("from={}&to={}", hour(0), hour(24));
    let text = text.replace("DAY", &day).replace("LATE", &hour(8000).to_string());
    text.replace("ID", id.as_str().unwrap_or("500"))
        .replace("START", &hour(0).to_string())
        .replace("END", &hour(24).to_string())
}

async fn routes(admin: &User, times: &mut Times) {
    let request = |containers: u32, at| {
        let stages = json!([{"resources": {"gpu": 8}, "containers": containers, "duration": "2h"}]);
        json!({"stages": stages, "earliest_start": hour(at), "deadline": hour(at + 3)})
    };
    let series = with(request(2, 8000), json!({"recurrence": {"every": "1d", "count": 5}}));
    let moved = json!({"occurrence": hour(8048), "earliest_start": hour(8050)});
    let none = Value::Null;
    let mut id = Value::Null;
    let mut calls = vec![
        ("POST /v1/offers", request(4, 2)),
        ("POST /v1/reservations (refused)", request(100, 2)),
        ("POST /v1/reservations", series.clone()),
        ("PUT /v1/reservations/ID", series),
        ("POST /v1/reservations/ID/resize", json!({"extend_by": "10m"})),
        ("POST /v1/reservations/ID/skip", json!({"occurrence": hour(8024)})),
        ("POST /v1/reservations/ID/move", moved),
        ("GET /v1/reservations/ID/occurrences", none.clone()),
        ("GET /v1/reservations/ID", none.clone()),
        ("GET /v1/events?reservation=ID", none.clone()),
        ("DELETE /v1/reservations/ID", none.clone()),
        ("POST /v1/reservations/ID/release", none.clone()),
        ("POST /v1/applications", json!({"outside_driver": true})),
        ("GET /v1/applications/ID", none.clone()),
        ("PATCH /v1/applications/ID", json!({"priority": 1})),
        ("GET /v1/applications/ID/containers", none.clone()),
        ("GET /v1/applications/ID/logs", none.clone()),
        ("DELETE /v1/applications/ID", none.clone()),
        ("POST /v1/tokens", json!({"user": "ada"})),
        ("DELETE /v1/tokens/ID", none.clone()),
        ("PUT /v1/groups/lab", json!({"members": ["u1"]})),
        ("DELETE /v1/groups/lab", none.clone()),
        ("PUT /v1/queues/root.lab", json!({})),
        ("DELETE /v1/queues/root.lab", none.clone()),
        ("PUT /v1/accounts/ada", json!({"account": "ada"})),
        ("PUT /v1/nodes/n1", workload::node()),
        ("POST /v1/nodes/n1/heartbeat", json!({})),
        ("PUT /v1/plans/default", with(workload::plan(), json!({"max_length": "100d"}))),
        ("POST /v1/apply", json!({"plans": {"default": workload::plan()}})),
    ];
    let reads = include_str!("calls.txt").lines().filter(|line| line.starts_with("GET "));
    calls.extend(reads.map(|call| (call, none.clone())));
    for (call, body) in calls {
        let words = filled(call, &id);
        let words: Vec<_> = words.split(' ').collect();
        let request = admin.request(words[0].parse().unwrap(), words[1]).json(&body);
        let exchange = async { request.send().await?.bytes().await };
        let reply = times.of(&format!("`{call}`"), exchange).await.unwrap();
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let is_refusal = reply["status"] == 409 && call.ends_with("(refused)");
        assert!(reply["status"].is_null() || is_refusal, "{call}: {reply}");
        if reply["id"].is_string() {
            id = reply["id"].clone();
        }
    }
}

async fn commands_and_views(server: &Server, times: &mut Times) {
    let mut sql = server.sql().await;
    let mut id = Value::Null;
    for line in include_str!("calls.txt").lines() {
        let name = format!("`{line}`");
        let text = filled(line, &id);
        if let Some(arguments) = text.strip_prefix("earmark ") {
            let printed = times.of(&name, async { server.cli(arguments).ok() }).await;
            id = serde_json::from_str::<Value>(&printed).map_or(id, |shown| shown["id"].clone());
        } else if line.starts_with("select ") {
            times.of(&name, sql.execute(sqlx::AssertSqlSafe(text))).await.unwrap();
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let given: Vec<usize> = std::env::args().filter_map(|size| size.parse().ok()).collect();
    let wants_waits = std::env::args().any(|word| word == "waits");
    if !given.is_empty() {
        as_a_plan_grows(&given).await;
    } else if !wants_waits {
        as_a_plan_grows(&[1000, 100_000, 1_000_000]).await;
    }
    if wants_waits || given.is_empty() {
        waits::measure().await;
    }
}

/// From the start of the program, so the embedded database's start is included.
async fn restart(server: &mut Server, times: &mut Times) {
    server.stop(Signal::TERM);
    let began = Instant::now();
    server.resume().await;
    for (plan, name) in [("small", "a small plan beside it"), ("default", "the plan")] {
        server.admin.book(workload::small_request(plan, 340)).await.is(201);
        let name = format!("From a start until {name} takes a booking");
        times.note(&name, began.elapsed().as_secs_f64() * 1000.0);
    }
}

async fn as_a_plan_grows(sizes: &[usize]) {
    let mut server = Server::start_with(&["--no-worker", "--node-timeout", "1d"]).await;
    let admin = server.admin.clone();
    let mut times = Times::default();
    let mut sent = 0;
    workload::set_up(&admin, NODES).await;
    for (column, size) in sizes.iter().copied().enumerate() {
        times.column = column;
        let began = Instant::now();
        let accepted = workload::book(&admin, NODES, sent..size).await;
        times.note(
            "1,000 bookings from 64 clients",
            began.elapsed().as_secs_f64() * 1e6 / (size - sent) as f64,
        );
        eprintln!("{accepted} of the next {} were accepted", size - sent);
        sent = size;
        server.sql().await.execute("vacuum analyze").await.unwrap();
        for _ in 0..ROUNDS {
            routes(&admin, &mut times).await;
            commands_and_views(&server, &mut times).await;
        }
        times.of("`earmark audit`", async { server.cli("audit").ok() }).await;
        restart(&mut server, &mut times).await;
    }
    let cells = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    println!("| Milliseconds {}", cells(sizes.iter().map(ToString::to_string).collect()));
    println!("|---{}|", "|---".repeat(sizes.len()));
    for (name, row) in times.rows {
        println!("| {name} {}", cells(row.iter().map(|millis| format!("{millis:.1}")).collect()));
    }
}
