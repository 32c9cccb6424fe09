//! The machine, the database and the programs around a server, as they really behave.

use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection, postgres::PgConnectOptions};

use crate::support::*;

#[tokio::test]
async fn a_reload_leaves_a_server_without_tls_running() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    server.signal(Signal::HUP);
    server.admin.get("/readyz").await.is(200);
    assert!(server.stop(Signal::TERM).success());
}

#[tokio::test]
async fn a_proxy_is_told_not_to_buffer_events_and_metrics_come_as_plain_text_if_asked() {
    let server = Server::start_with(&["--no-worker"]).await;
    let stream = server.admin.request(Method::GET, "/v1/events/stream").send().await.unwrap();
    assert_eq!(stream.headers()["x-accel-buffering"], "no");
    let metrics = server.admin.with_header("Accept", "text/plain").get("/metrics").await;
    assert_eq!(metrics.headers["content-type"], "text/plain; charset=utf-8");
}

#[tokio::test]
async fn if_match_takes_a_list_of_tags() {
    let server = Server::with_gpus(8).await;
    let matching = |tags| server.admin.with_header("If-Match", tags);
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    for (path, change) in [
        ("/v1/reservations/1", gpus(2, 1, (0, 9))),
        ("/v1/plans/gpu", json!({"capacity": {"gpu": 9}})),
    ] {
        matching(r#""0", "2","x""#)
            .put(path, change.clone())
            .await
            .is_problem(412, "stale_version");
        matching(r#""x", W/"1" ,"7""#).put(path, change.clone()).await.is(200);
        matching(r#""1""#).with_header("If-Match", r#""2""#).put(path, change).await.is(200);
    }
}

#[tokio::test]
async fn what_was_stored_while_the_clock_was_ahead_does_not_stop_time() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}})).await.is(201);
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    let jump = "
        update events set at = at + interval '1 year';
        update reservations set recorded_at = recorded_at + interval '1 year';
        update plans set recorded_at = recorded_at + interval '1 year'";
    server.sql().await.execute(jump).await.unwrap();
    server.crash_and_resume().await;

    let changed = server.admin.put("/v1/reservations/1", gpus(2, 1, (0, 9))).await.is(200);
    assert_eq!(changed["state"], "scheduled");
    assert!(time(&changed["updated_at"]) <= now());
    assert!(server.log().contains("the clock says"));
    let versions =
        "select isempty(current_during)::text from reporting.reservation_versions order by version";
    assert_eq!(server.query(versions).await, ["true", "false"]);
}

#[tokio::test]
async fn a_row_that_cannot_be_read_is_not_blamed_on_the_database() {
    let server = Server::with_gpus(8).await;
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    let mut sql = server.sql().await;
    sql.execute("update reservations set combine = 'unheard of'").await.unwrap();
    server.admin.get("/v1/reservations/1").await.is_problem(500, "internal");
    server.admin.get("/healthz").await.is(200);

    // That ends the term, and the next cannot load the plan.
    let end_term = "update epoch set epoch = epoch + 1";
    sql.execute(end_term).await.unwrap();
    eventually("the plan says so", async || {
        let reply = server.admin.post("/v1/offers", gpus(1, 1, (0, 9))).await;
        reply.body.to_string().contains("plan gpu cannot be loaded").then_some(())
    })
    .await;
    server.admin.get("/readyz").await.is(200);
    sql.execute("update reservations set combine = 'all'").await.unwrap();

    // Without its settings, it can serve no plan.
    let name_target =
        |kind| format!(r#"update plans set target = '{{"kind": "{kind}"}}' where name = 'gpu'"#);
    sql.execute(sqlx::AssertSqlSafe(name_target("unheard of"))).await.unwrap();
    sql.execute(end_term).await.unwrap();
    let sick = eventually("it says that it is sick", async || {
        Some(server.admin.get("/healthz").await).filter(|reply| reply.status != 200)
    });
    assert!(sick.await.is(503).to_string().contains("a fault in earmark"));
    sql.execute(sqlx::AssertSqlSafe(name_target("none"))).await.unwrap();
    server.wait_until_ready().await;
    server.admin.get("/healthz").await.is(200);
}

/// So it is in a new database of PostgreSQL 14.
#[tokio::test]
async fn nothing_planted_in_a_schema_that_cannot_be_closed_is_run() {
    let database = Postgres::start().await;
    let mut superuser = database.superuser().await;
    superuser.execute("alter role site superuser").await.unwrap();
    let mut site = PgConnection::connect(&database.url()).await.unwrap();
    let opening = "
        alter schema public owner to earmark;
        grant all on schema public to public;
        create table notes (note text);
        create role guest login password 'guest';
        alter role site nosuperuser";
    site.execute(opening).await.unwrap();

    let mut server = Server::start_with(&["--database-url", &database.url(), "--no-worker"]).await;
    let as_guest =
        database.url().parse::<PgConnectOptions>().unwrap().username("guest").password("guest");
    let mut guest = PgConnection::connect_with(&as_guest).await.unwrap();
    let planting = "
        create function public.width_bucket(timestamptz, timestamptz[]) returns integer
            language plpgsql as 'begin raise exception ''planted''; end'";
    guest.execute(planting).await.unwrap();

    for capacity in [8, 9] {
        server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": capacity}})).await;
        server.admin.book(gpus(1, 1, (0, 1))).await.is(201);
        let load = format!("/v1/reports/load?plan=gpu&from={}&to={}", hour(0), hour(24));
        let reserved = column(&server.admin.get(&load).await.is(200), "reserved_hours");
        assert_eq!(reserved, json!([capacity - 7]));
        server.crash_and_resume().await;
    }

    let left = sqlx::query_scalar(
        "select relname::text from pg_class where relnamespace = 'public'::regnamespace
        union select proname::text from pg_proc where pronamespace = 'public'::regnamespace
        order by 1",
    );
    let mut site = PgConnection::connect(&database.url()).await.unwrap();
    let left: Vec<String> = left.fetch_all(&mut site).await.unwrap();
    assert_eq!(left, ["notes", "width_bucket"]);
    site.execute("select from notes").await.unwrap();
}
