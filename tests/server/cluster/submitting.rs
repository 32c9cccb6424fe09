//! An application is accepted once, wholly, and within its queue's limits.

use std::time::Duration;

use serde_json::{Value, json};

use super::cluster;
use crate::support::*;

async fn slot(admin: &User) -> Value {
    let stages = json!([{"resources": {"cpu": 1}, "duration": "1h"}]);
    let booked = admin.book(json!({"earliest_start": hour(0), "stages": stages})).await.is(201);
    json!({"outside_driver": true, "reservation": booked["id"]})
}

#[tokio::test]
async fn a_repeat_with_one_key_submits_nothing_even_after_a_crash() {
    let mut server = cluster(&["n1"]).await;
    let request = slot(&server.admin).await;
    let keyed = server.admin.with_header("Idempotency-Key", "once");
    let submit = async || keyed.post("/v1/applications", request.clone()).await.is(201);
    let (first, second) = tokio::join!(submit(), submit());
    assert_eq!(first, second);
    server.admin.delete("/v1/reservations/1").await.is(200);
    server.crash_and_resume().await;
    let again = submit().await;
    assert_eq!((&again["id"], &again["token"]), (&first["id"], &first["token"]));

    let other = json!({"outside_driver": true});
    keyed.post("/v1/applications", other.clone()).await.is(422);
    let ada = server.admin.user("ada").await.with_header("Idempotency-Key", "once");
    assert_eq!(ada.post("/v1/applications", other).await.is(201)["id"], "2");
}

#[tokio::test]
async fn a_caller_who_leaves_early_leaves_nothing_that_waits_for_ever() {
    let server = cluster(&["n1"]).await;
    let admin = &server.admin;
    for patience in (1..=20).map(Duration::from_millis) {
        let request = slot(admin).await;
        drop(tokio::time::timeout(patience, admin.post("/v1/applications", request.clone())).await);
        admin
            .delete(&format!("/v1/reservations/{}", request["reservation"].as_str().unwrap()))
            .await
            .is(200);
    }
    eventually("none waits for a reservation", async || {
        let waiting = "select id::text from applications where reservation is not null";
        server.query(waiting).await.is_empty().then_some(())
    })
    .await;
}

#[tokio::test]
async fn applications_on_reservations_count_against_the_limit_but_each_takes_one() {
    let server = cluster(&["n1"]).await;
    let admin = &server.admin;
    admin.put("/v1/queues/root", json!({"max_applications": 2})).await.is(201);
    let (first, second) = (slot(admin).await, slot(admin).await);
    let unbooked = json!({"outside_driver": true});
    for (request, status) in [
        (&first, 201),
        (&first, 201),
        (&first, 409),
        (&unbooked, 409),
        (&second, 201),
        (&second, 409),
    ] {
        admin.post("/v1/applications", request.clone()).await.is(status);
    }
}
