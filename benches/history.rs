//! Whether reports, start-up and booking slow down as history grows. The past is written straight
//! into the tables, at 2,000 reservations and 10,000 container runs a day.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use sqlx::Executor;
use support::*;

/// Ids and times both fall with age, as if they had been written in order.
const PAST: &str = "
    create temporary table past as
    select 2000000 - n as id, date_trunc('day', now()) - interval '2 days' - n * interval '43.2s' as at, (10 + n * 7 % 600) * interval '1m' as length, 'u' || n % 100 as owner
    from generate_series(OLDEST, NEWEST, -1) n;
    insert into reservations (
        id, version, plan, owner, earliest_start, deadline, combine, prefer, movable, priority, starts_at, ends_at,
        cancelled, at_risk, accepted_at, change, recorded_at, recorded_by, if_full, waiting
    ) select id, 1, 'gpu', owner, at, at + length, 'all', 'earliest', false, 0, at, at + length, false, false, at, 'booked', at, owner, 'refuse', false from past;
    insert into stages (reservation, version, stage, resources, containers, gang, duration, same_rack)
    select id, 1, 0, '{\"gpu\": 1}', 5, 5, length, false from past;
    insert into allocations (reservation, version, position, stage, starts_at, ends_at, containers)
    select id, 1, 0, 0, at, at + length, 5 from past;
    insert into deliveries (reservation, at, asked, delivered)
    select id, at, '{\"gpu\": 5}', '{\"gpu\": 5}' from past;
    insert into events (id, at, kind, actor, plan, reservation, version)
    select id - 3000000, at, 'reservation.booked', owner, 'gpu', id, 1 from past;
    insert into applications (id, owner, request, account, secret, queue, priority, state, attempt, submitted_at, started_at, ended_at, progress)
    select id, owner, '{}', '\"worker\"', '', 'root.gpu', 0, 'succeeded', 1, at, at, at + length, '{}' from past;
    insert into containers (id, application, attempt, index, ask, resources, node, reservation, state, ending, granted_at, started_at, ended_at, plan)
    select id * 5 + i, id, 1, i, 'main', '{\"gpu\": 1}', 'n1', id, 'ended', 'exited', at, at, at + length, 'gpu' from past, generate_series(0, 4) i;";

async fn least_millis(mut work: impl AsyncFnMut()) -> f64 {
    let mut least = f64::MAX;
    for _ in 0..5 {
        let began = Instant::now();
        work().await;
        least = least.min(began.elapsed().as_secs_f64() * 1000.0);
    }
    least
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let admin = server.admin.clone();
    admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 1_000_000}})).await.is(201);
    println!(
        "| Past reservations | Users, a week | Load, a week | Restart | Bookings a second |\n|---|---|---|---|---|"
    );
    let mut written = 0;
    for count in [0, 100_000, 1_000_000] {
        let mut connection = server.sql().await;
        let past = PAST
            .replace("OLDEST", &count.to_string())
            .replace("NEWEST", &(written + 1).to_string());
        for statement in [&past, "vacuum analyze", "checkpoint"] {
            connection.execute(sqlx::AssertSqlSafe(statement)).await.unwrap();
        }
        drop(connection);
        written = count;
        let week = format!("plan=gpu&from={}&to={}", hour(-24 * 30), hour(-24 * 23));
        let users = least_millis(async || {
            drop(admin.get(&format!("/v1/reports/users?{week}")).await.is(200))
        })
        .await;
        let load = least_millis(async || {
            drop(admin.get(&format!("/v1/reports/load?{week}")).await.is(200))
        })
        .await;
        // Bookings from the round before are cancelled, so that only history differs.
        let restart = least_millis(async || {
            server.stop(Signal::TERM);
            server.resume().await;
        })
        .await;
        admin.book(gpus(1, 1, (0, 1))).await.is(201);
        let book = async |client| {
            for _ in 0..100 {
                admin.book(gpus(1, 1, (client, client + 1))).await.is(201);
            }
        };
        let rate =
            3200.0 * 1000.0 / least_millis(async || drop(join_all((0..32).map(book)).await)).await;
        admin.delete("/v1/plans/gpu?force=true").await.is(200);
        admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 1_000_000}})).await.is(201);
        println!("| {count} | {users:.0} ms | {load:.0} ms | {restart:.0} ms | {rate:.0} |");
    }
}
