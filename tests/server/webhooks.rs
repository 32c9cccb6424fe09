//! Which events a webhook asks for, and what its receiver may answer.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::json;
use tokio::{net::TcpListener, sync::mpsc};

use crate::support::*;

/// Adds a webhook for bookings that always gets this answer. Returns the times of its calls.
async fn answering(
    server: &Server,
    status: StatusCode,
    retry_after: String,
) -> mpsc::UnboundedReceiver<Instant> {
    let (called, calls) = mpsc::unbounded_channel();
    let receiver = axum::Router::new().fallback(async move || {
        let _ = called.send(Instant::now());
        (status, [("retry-after", retry_after)])
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, receiver).into_future());
    server.admin.post("/v1/webhooks", json!({"url": url, "kinds": ["reservation"]})).await.is(201);
    calls
}

#[tokio::test]
async fn a_filter_that_could_match_nothing_is_refused() {
    let server = Server::with_gpus(1).await;
    let admin = &server.admin;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    server.cli(&format!("webhook add {url} --kind reservaton")).fails(2, "one of reservation,");
    for kind in ["reservaton", "reservation.canceled", "reservation.", "Node", "node.booked", "*"] {
        let request = json!({"url": url, "kinds": ["plan", kind]});
        admin.post("/v1/webhooks", request).await.blames("kinds[1]");
        admin.get(&format!("/v1/events?kind={kind}")).await.blames("kind");
        admin.get(&format!("/v1/events/stream?kind={kind}")).await.blames("kind");
    }
    admin.post("/v1/webhooks", json!({"url": url, "plan": "gpus"})).await.blames("plan");
    for kind in column(&admin.get("/v1/events").await.is(200), "kind").as_array().unwrap() {
        admin.get(&format!("/v1/events?kind={}", kind.as_str().unwrap())).await.is(200);
    }
}

#[tokio::test]
async fn a_receiver_that_is_gone_is_left_alone() {
    let mut server = Server::with_gpus(8).await;
    let gone = answering(&server, StatusCode::GONE, "0".into()).await;
    let mut willing = answering(&server, StatusCode::OK, "0".into()).await;
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    eventually("it is disabled", async || {
        let events = server.admin.get("/v1/events?kind=webhook.disabled").await.is(200);
        (column(&events, "subject") == json!(["1"])).then_some(())
    })
    .await;
    server.crash_and_resume().await;
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    for _ in 0..2 {
        willing.recv().await.unwrap();
    }
    assert_eq!(gone.len(), 1);
    let listed = server.admin.get("/v1/webhooks").await.is(200);
    assert_eq!(column(&listed, "disabled"), json!([true, null]));
    assert!(server.cli("webhook list").ok().contains("410 Gone"));
}

#[tokio::test]
async fn a_receiver_is_given_the_time_that_it_asks_for() {
    let server = Server::with_gpus(8).await;
    let tomorrow = chrono::Utc::now() + Duration::from_secs(24 * 3600);
    let date = tomorrow.to_rfc2822().replace("+0000", "GMT");
    let by_date = answering(&server, StatusCode::SERVICE_UNAVAILABLE, date).await;
    let mut by_seconds = answering(&server, StatusCode::TOO_MANY_REQUESTS, "2".into()).await;
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    let first = by_seconds.recv().await.unwrap();
    assert!(by_seconds.recv().await.unwrap() - first >= Duration::from_secs(2));
    assert_eq!(by_date.len(), 1);
}

#[tokio::test]
async fn other_webhooks_come_and_go_without_cutting_that_time_short() {
    let server = Server::with_gpus(8).await;
    let mut busy = answering(&server, StatusCode::TOO_MANY_REQUESTS, "3600".into()).await;
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    busy.recv().await.unwrap();
    let mut removed = answering(&server, StatusCode::OK, "0".into()).await;
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    removed.recv().await.unwrap();
    server.admin.delete("/v1/webhooks/2").await.is(204);
    let mut added = answering(&server, StatusCode::OK, "0".into()).await;
    for _ in 0..2 {
        server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
        added.recv().await.unwrap();
    }
    assert!(busy.is_empty() && removed.is_empty());
}
