//! Memory under a long, mixed load.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval};

use crate::support::*;

const MINUTES: u64 = 15;

/// One user's round: short bookings that soon age out, changes, refusals, reads and a stream.
async fn round(user: &User, number: u32) {
    let request = |containers: u32| {
        let stages =
            json!([{"resources": {"gpu": 1}, "containers": containers, "duration": "10s"}]);
        json!({"plan": "gpu", "earliest_start": after("5s"), "deadline": after("30s"), "stages": stages})
    };
    let booked = user.book(request(1 + number % 8)).await.is(201);
    let path = format!("/v1/reservations/{}", booked["id"].as_str().unwrap());
    match number % 8 {
        0 => user.delete(&path).await.is(200),
        1 => user.put(&path, request(2)).await.is(200),
        2 => user.book(request(100_000)).await.is(409),
        3 => user.post("/v1/offers", request(4)).await.is(200),
        4 => user.get(&path).await.is(200),
        5 => user.get("/v1/reservations?state=scheduled&limit=20").await.is(200),
        6 => user
            .book(with(request(1), json!({"recurrence": {"every": "30s", "count": 2}})))
            .await
            .is(201),
        _ => {
            let stream = user.request(Method::GET, "/v1/events/stream").send().await.unwrap();
            json!(stream.error_for_status().unwrap().chunk().await.unwrap().is_some())
        }
    };
}

#[tokio::test]
#[ignore = "it takes 15 minutes"]
async fn memory_is_flat_once_past_reservations_have_aged_out() {
    let server = Server::start_with(&["--gpu=4"]).await;
    let quota = json!({"peak": "50%", "average": "40%", "window": "1m"});
    server
        .admin
        .put("/v1/plans/gpu", json!({"capacity": {"gpu": 50_000}, "quota": quota}))
        .await
        .is(201);
    let end = Instant::now() + Duration::from_secs(60 * MINUTES);
    let paced =
        async |pause, work: &dyn Fn(u32) -> futures_util::future::LocalBoxFuture<'static, ()>| {
            let mut ticks = interval(Duration::from_millis(pause));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            for number in (0..).take_while(|_| Instant::now() < end) {
                ticks.tick().await;
                work(number).await;
            }
        };
    let users = join_all((0..16).map(async |index| {
        let user = server.admin.user(&format!("u{index}")).await;
        paced(100, &|number| {
            let user = user.clone();
            Box::pin(async move { round(&user, number + index).await })
        })
        .await;
    }));
    let submit = |_| -> futures_util::future::LocalBoxFuture<'static, ()> {
        let admin = server.admin.clone();
        Box::pin(async move { drop(admin.job("echo ran", 1, 1, json!({})).await) })
    };
    let sampling = async {
        let (mut minutes, mut samples) = (interval(Duration::from_secs(60)), Vec::new());
        for _ in 0..=MINUTES {
            minutes.tick().await;
            samples.push(server.memory("RssAnon") >> 10);
        }
        samples
    };
    let (.., samples) = tokio::join!(users, paced(500, &submit), sampling);
    let count = server.query("select count(distinct id)::text from reservations").await;
    println!("{} reservations; KiB after each minute: {samples:?}", count[0]);
    let peak = |samples: &[usize]| *samples.iter().max().unwrap();
    assert!(peak(&samples[11..]) < peak(&samples[3..8]) * 11 / 10);
}
