#[cfg(not(feature = "testcontainers"))]
mod leading;

use serde_json::json;
use sqlx::Executor;

use crate::support::*;

#[tokio::test]
async fn every_version_and_event_is_a_row() {
    let server = Server::with_gpus(8).await;
    let ada = server.admin.user("ada").await;
    ada.book(gpus(2, 1, (0, 9))).await.is(201);
    ada.put("/v1/reservations/1", gpus(3, 1, (0, 9))).await.is(200);
    ada.book(gpus(9, 1, (0, 9))).await.is(409);
    server.admin.delete("/v1/reservations/1").await.is(200);
    let versions = "select concat_ws(' ', r.version, change, recorded_by, containers, superseded_at is null)
        from reservations r left join allocations a on (a.reservation, a.version) = (r.id, r.version) order by r.version";
    assert_eq!(
        server.query(versions).await,
        ["1 booked ada 2 f", "2 updated ada 3 f", "3 cancelled admin t"]
    );
    let events = server
        .query("select concat_ws(' ', kind, actor) from events where plan = 'gpu' and kind <> 'plan.set' order by id")
        .await;
    assert_eq!(
        events,
        [
            "reservation.booked ada",
            "reservation.updated ada",
            "request.refused ada",
            "reservation.cancelled admin"
        ]
    );
}

#[tokio::test]
async fn a_failed_commit_is_not_acknowledged_and_leaves_no_trace_in_memory() {
    let server = Server::with_gpus(1).await;
    server
        .sql()
        .await
        .execute("alter table reservations add check (name <> 'poison')")
        .await
        .unwrap();
    let reply = server.admin.book(with(gpus(1, 1, (0, 1)), json!({"name": "poison"}))).await;
    reply.is(500);
    server.wait_until_ready().await;
    server.admin.book(gpus(1, 1, (0, 1))).await.is(201);
    assert_eq!(server.query("select count(*)::text from stages").await, ["1"]);
}

#[tokio::test]
async fn a_commit_under_an_old_epoch_writes_nothing() {
    let server = Server::with_gpus(1).await;
    let mut rival = server.sql().await;
    rival.execute("begin; update epoch set epoch = epoch + 1").await.unwrap();
    let takeover = async {
        let waiting = "select pid::text from pg_stat_activity where wait_event_type = 'Lock'";
        eventually("the commit waits", async || server.query(waiting).await.pop()).await;
        rival.execute("commit").await.unwrap();
    };
    let (reply, ()) = tokio::join!(server.admin.book(gpus(1, 1, (0, 1))), takeover);
    reply.is(503);
    assert_eq!(server.query("select count(*)::text from reservations").await, ["0"]);
}

#[tokio::test]
async fn the_audit_finds_what_was_tampered_with() {
    let server = Server::with_gpus(1).await;
    for _ in 0..2 {
        server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    }
    assert_eq!(
        server.cli("audit --json").json(),
        json!({"plans": 2, "reservations": 2, "findings": []})
    );
    let shift = "set starts_at = starts_at - interval '30m', ends_at = ends_at - interval '30m'";
    let tamper = format!(
        "update allocations {shift} where reservation = 2; update reservations {shift} where id = 2"
    );
    server.sql().await.execute(sqlx::AssertSqlSafe(tamper)).await.unwrap();
    let audit = server.cli("audit");
    assert!(
        audit.code == Some(1) && audit.stdout.lines().count() == 2 && audit.stdout.contains("gpu"),
        "{audit:?}"
    );
}

#[tokio::test]
async fn a_commit_reads_no_more_as_the_tables_grow() {
    let server = Server::with_gpus(1).await;
    for id in 1..=200 {
        server.admin.book(gpus(1, 1, (0, 1000))).await.is(201);
        if id % 2 == 0 {
            server.admin.delete(&format!("/v1/reservations/{id}")).await.is(200);
        }
    }
    let written =
        "select (n_tup_ins >= 300)::text from pg_stat_user_tables where relname = 'reservations'";
    eventually("the statistics have it all", async || {
        (server.query(written).await == ["true"]).then_some(())
    })
    .await;
    let read_again_and_again = "select relname::text from pg_stat_user_tables
        where seq_tup_read + coalesce(idx_tup_fetch, 0) > 5000";
    assert_eq!(server.query(read_again_and_again).await, [""; 0]);
}
