//! Load on earmark's own API. Like the peer's, it books in rounds and undoes each off the clock, so
//! that the plan keeps its size.

use std::time::{Duration, Instant};

use earmark::model::{self, Request, Timestamp};
use serde_json::{Value, json};

use crate::{
    RUNS, STANDING, planner,
    support::{
        Server, User, hour,
        load::{Clients, call, percentile},
        now,
    },
    table::{
        Target::{AtLeast, AtMost},
        figure, row,
    },
    yarn::Yarn,
};

/// How many different requests the rounds go through.
pub const TIMED: usize = 20_000;
const CLIENTS: usize = 32;
const ROUND: usize = 200;
const SECONDS: Duration = Duration::from_secs(5);

/// With the peer's plan, so many times over.
pub async fn server(times: usize) -> Server {
    let server = Server::start().await;
    server.admin.put("/v1/plans/plan", json!(planner::settings(times))).await.is(201);
    server
}

/// The workload's clock starts at 0, and the server's today.
fn today(request: &Request) -> Request {
    let shift = now().round_down(model::Duration::DAY) - Timestamp::from_millis(0);
    let [earliest_start, deadline] =
        [request.earliest_start, request.deadline].map(|time| Some(time? + shift));
    Request { earliest_start, deadline, ..request.clone() }
}

fn booking(user: &User, request: &Request) -> String {
    call(user, "POST", "/v1/reservations", serde_json::to_string(&today(request)).unwrap())
}

pub async fn fill(admin: &User, standing: &[Request]) {
    let mut clients = Clients::open(admin, (standing.len() / STANDING).pow(2).clamp(1, 256)).await;
    let answers = clients.send(standing.iter().map(|request| booking(admin, request))).await;
    let booked = answers.iter().filter(|answer| answer.is_success).count();
    assert_eq!(booked, standing.len(), "every standing request fits");
}

/// Returns the rate of successes, and each call's time. A call is undone by the one paired with
/// it, or else through the `Location` of its reply.
async fn rounds(
    admin: &User,
    clients: usize,
    calls: &[(String, Option<String>)],
) -> (f64, Vec<Duration>) {
    let mut clients = Clients::open(admin, clients).await;
    let (began, mut timed, mut times) = (Instant::now(), Duration::ZERO, Vec::new());
    for round in calls.chunks(ROUND).cycle().take_while(|_| began.elapsed() < SECONDS) {
        let started = Instant::now();
        let answers = clients.send(round.iter().map(|(call, _)| call)).await;
        timed += started.elapsed();
        times.extend(answers.iter().filter(|one| one.is_success).map(|one| one.time));
        let located = answers
            .iter()
            .filter_map(|one| Some(call(admin, "DELETE", one.location.as_ref()?, "")));
        clients.send(located.chain(round.iter().filter_map(|(_, undo)| undo.clone()))).await;
    }
    (times.len() as f64 / timed.as_secs_f64(), times)
}

fn native_calls(admin: &User, workload: &[Request]) -> Vec<(String, Option<String>)> {
    workload.iter().map(|request| (booking(admin, request), None)).collect()
}

pub async fn bookings(admin: &User, workload: &[Request]) -> f64 {
    let (calls, mut best) = (native_calls(admin, workload), 0.0_f64);
    for _ in 0..RUNS {
        best = best.max(rounds(admin, CLIENTS, &calls).await.0);
    }
    best
}

pub async fn beside_the_dialect(yarn: &Yarn) {
    let (server, workload) = (server(1).await, yarn.workload(TIMED));
    let admin = &server.admin;
    let post =
        |verb, body| call(admin, "POST", &format!("/ws/v1/cluster/reservation/{verb}"), body);
    let in_dialect = workload.iter().enumerate().map(|(number, request)| {
        let submission = Yarn::submission(number, &today(request));
        let id = &submission["reservation-submission-context"]["reservation-id"];
        let undo = post("delete", json!({"reservation-id": id}));
        (post("submit", submission), Some(undo))
    });
    let (calls, mut rates) = ([native_calls(admin, &workload), in_dialect.collect()], [0.0_f64; 2]);
    for side in (0..2 * RUNS).map(|run| run % 2) {
        rates[side] = rates[side].max(rounds(admin, CLIENTS, &calls[side]).await.0);
    }
    row("Bookings a second, our API; our YARN dialect", rates[0], rates[1], AtLeast(1.0));
}

/// No three of its stages fit at once, and there is one too many for pairs.
fn hardest(hours: i64) -> Value {
    let stage =
        |index| json!({"resources": {"gpu": 8}, "containers": 34 + index % 7, "duration": "1h"});
    let stages: Value = (0..=2 * hours).map(stage).collect();
    json!({"plan": "hard", "stages": stages, "earliest_start": hour(0), "deadline": hour(hours)})
}

pub async fn beside_hard_searches(yarn: &Yarn) {
    let (server, workload) = (server(1).await, yarn.workload(STANDING + TIMED));
    let (admin, rival) = (&server.admin, server.admin.user("rival").await);
    let nodes: Value =
        (0..100).map(|n| json!({"name": format!("n{n}"), "capacity": {"gpu": 8}})).collect();
    admin.put("/v1/plans/hard", json!({"nodes": nodes})).await.is(201);
    fill(admin, &workload[..STANDING]).await;
    let calls = native_calls(admin, &workload[STANDING..]);
    let hard =
        [3, 5, 10, 20, 49].map(|hours| call(&rival, "POST", "/v1/reservations", hardest(hours)));
    for clients in [1, CLIENTS] {
        let (mut calm, mut stormy) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            calm.extend(rounds(admin, clients, &calls).await.1);
            let mut rivals = Clients::open(&rival, 8).await;
            tokio::select! {
                _ = rivals.send(hard.iter().cycle()) => unreachable!("the searches never end"),
                (_, times) = rounds(admin, clients, &calls) => stormy.extend(times),
            }
        }
        let name = format!("p99 of {clients} at once, ms, beside the hardest searches; without");
        row(&name, percentile(&mut stormy, 99), percentile(&mut calm, 99), AtMost(5.0));
        figure("The longest wait beside them, ms", percentile(&mut stormy, 100));
    }
}
