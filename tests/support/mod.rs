//! Runs the real program, with a real PostgreSQL, and calls it over HTTP.

#![allow(dead_code, reason = "each suite uses a part of it")]

mod call;
mod certificates;
mod database;
mod server;
mod site;
mod worker;

use std::time::{Duration, Instant};

use earmark::model::Timestamp;
use serde_json::{Value, json};

#[allow(unused_imports, reason = "each suite uses a part of it")]
pub use self::{
    call::{Reply, User},
    certificates::issue_certificates,
    server::{Ran, Server, earmark, run},
    site::{Cut, Link, PASSWORD, Postgres, Site, free_port, postmaster},
    worker::{STUBBORN, Worker},
};

pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub fn now() -> Timestamp {
    chrono::Utc::now().into()
}

pub fn after(wait: &str) -> Timestamp {
    now() + wait.parse::<earmark::model::Duration>().unwrap()
}

pub fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

/// So many hours into a day that lies ahead, and is the same for the whole run.
pub fn hour(hours: i64) -> Timestamp {
    static DAY: std::sync::LazyLock<Timestamp> =
        std::sync::LazyLock::new(|| after("2d").round_down(earmark::model::Duration::DAY));
    *DAY + earmark::model::Duration::HOUR.times(hours)
}

/// One gang of one-GPU containers in the plan `gpu`, for so many hours, within a window.
pub fn gpus(containers: u32, hours: u32, window: (i64, i64)) -> Value {
    json!({
        "plan": "gpu", "earliest_start": hour(window.0), "deadline": hour(window.1),
        "stages": [{"resources": {"gpu": 1}, "containers": containers, "duration": format!("{hours}h")}],
    })
}

pub fn with(mut document: Value, more: Value) -> Value {
    document.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    document
}

/// One field of each of a list's items.
pub fn column(list: &Value, field: &str) -> Value {
    list["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// A file from outside the project, in the folder that an environment variable names.
pub fn outside(variable: &str, path: &str) -> std::path::PathBuf {
    let folder = std::env::var_os(variable)
        .unwrap_or_else(|| panic!("this suite needs {variable}; see docs/contributing.md"));
    let path = std::path::Path::new(&folder).join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
