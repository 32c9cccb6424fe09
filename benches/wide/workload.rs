//! A large site: nodes with six resources, 200 users under quotas, and a nearly full plan.

use earmark::model::{Duration, Timestamp};
use futures_util::{StreamExt, stream};
use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use crate::support::{
    User, hour,
    load::{Clients, call},
};

/// Between the windows of two requests, if there were one node. It books about 85% of the GPUs.
const SPACING: Duration = Duration::HOUR.times(5);

pub fn node() -> Value {
    json!({"capacity": {"cpu": 64, "memory": "512Gi", "gpu": 8, "disk": 4000, "network": 200, "seats": 16}})
}

pub fn plan() -> Value {
    let quota = json!({"peak": "10%", "average": "5%", "window": "7d"});
    json!({"follow": {}, "target": {"kind": "builtin"}, "quota": quota})
}

/// The plan `default` gets the nodes. Beside it there is a plan `small`.
pub async fn set_up(admin: &User, nodes: usize) {
    admin.put("/v1/plans/small", json!({"capacity": {"cpu": 1000}})).await.is(201);
    let register = async |n| drop(admin.put(&format!("/v1/nodes/n{n}"), node()).await.is(201));
    stream::iter(0..nodes).for_each_concurrent(32, register).await;
    admin.put("/v1/plans/default", plan()).await.is(200);
    let has_all =
        async || admin.get("/v1/plans/default").await.body["nodes"][nodes - 1].is_object();
    crate::support::eventually("the plan has its nodes", async || has_all().await.then_some(()))
        .await;
}

/// One in ten has up to eight stages, three in ten are movable, and one in a thousand recurs.
fn request(start: Timestamp, number: usize, random: &mut TestRng) -> Value {
    let count = if random.random_ratio(1, 10) { random.random_range(2..=8) } else { 1 };
    let stages = (0..count).map(|_| {
        let gpus = 1 << random.random_range(0..4);
        let resources = json!({
            "gpu": gpus, "cpu": gpus * random.random_range(2..=8), "memory": format!("{}Gi", gpus * 48),
            "disk": random.random_range(1..=400), "network": gpus * 10, "seats": 1,
        });
        let minutes = random.random_range(10..=300);
        json!({"resources": resources, "containers": random.random_range(1..=4), "duration": format!("{minutes}m")})
    });
    let stages: Value = stages.collect();
    let mut request = json!({
        "owner": format!("u{}", random.random_range(0..200)), "name": format!("job {number}"),
        "earliest_start": start, "deadline": start + Duration::HOUR.times(15 + 5 * count),
        "stages": stages, "combine": if random.random() { "all" } else { "order" },
        "movable": random.random_ratio(3, 10),
    });
    if count == 1 && random.random_ratio(1, 1000) {
        request["recurrence"] =
            json!({"rule": "FREQ=WEEKLY;COUNT=8", "time_zone": "Europe/Berlin"});
    }
    request
}

/// Sends the requests of these numbers, and returns how many were accepted.
pub async fn book(admin: &User, nodes: usize, numbers: std::ops::Range<usize>) -> usize {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[numbers.start as u8; 32]);
    let calls = numbers.map(|number| {
        let start =
            hour(0) + Duration::from_millis(SPACING.millis() * number as i64 / nodes as i64);
        call(admin, "POST", "/v1/reservations", request(start, number, &mut random))
    });
    let answers = Clients::open(admin, 64).await.send(calls).await;
    answers.iter().filter(|answer| answer.is_success).count()
}

/// One core for ten minutes, on that day of the plan.
pub fn small_request(plan: &str, day: i64) -> Value {
    let stages = json!([{"resources": {"cpu": 1}, "duration": "10m"}]);
    json!({"plan": plan, "stages": stages, "earliest_start": hour(24 * day), "deadline": hour(24 * day + 24)})
}
