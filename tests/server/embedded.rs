//! The embedded database, and crashes of it and of the server.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use reqwest::Method;
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn it_is_private_durable_and_stops_with_the_server() {
    let mut server = Server::start().await;
    let mode = |name| server.data_dir().join(name).metadata().unwrap().mode() & 0o777;
    assert_eq!((mode("admin-token"), mode("postgres")), (0o600, 0o700));
    let settings = "select current_setting(name) from unnest('{fsync, synchronous_commit, listen_addresses}'::text[]) name";
    assert_eq!(server.query(settings).await, ["on", "on", ""]);
    server.cli("serve --listen 127.0.0.1:0").fails(1, "another earmark is using the data folder");
    server.cli("serve --listen 0.0.0.0:0").fails(1, "--trusted-network");

    assert!(server.stop(Signal::TERM).success());
    assert_eq!(postmaster(&server.data_dir()), None);
    assert_eq!(server.cli("audit --json").json()["plans"], 1);
    assert_eq!(postmaster(&server.data_dir()), None);
}

/// Books until told to stop, and repeats each call until it has an answer.
async fn keep_booking(
    user: User,
    client: usize,
    booked: &Mutex<BTreeMap<String, Value>>,
    stop: &AtomicBool,
) {
    for number in (0..).take_while(|_| !stop.load(Relaxed)) {
        let name = format!("{client}-{number}");
        let request = with(gpus(1 + number % 8, 1 + number % 3, (0, 8000)), json!({"name": name}));
        let reply = loop {
            let call = user
                .request(Method::POST, "/v1/reservations")
                .header("Idempotency-Key", &name)
                .json(&request);
            match Reply::to(call).await {
                Ok(reply) if reply.status != 503 => break reply,
                _ => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        };
        booked.lock().unwrap().insert(name, reply.is(201));
    }
}

#[tokio::test]
async fn twenty_crashes_under_load_lose_and_double_nothing() {
    let mut server = Server::with_gpus(512).await;
    let (admin, booked, stop) = (server.admin.clone(), Mutex::default(), AtomicBool::new(false));
    let clients =
        join_all((0..32).map(|client| keep_booking(admin.clone(), client, &booked, &stop)));
    let crashes = async {
        for round in 0..20 {
            let enough = booked.lock().unwrap().len() + 100 + 7 * round;
            eventually("bookings go on", async || {
                (booked.lock().unwrap().len() > enough).then_some(())
            })
            .await;
            if round % 3 != 0 {
                kill_process(
                    eventually("PostgreSQL runs", async || postmaster(&server.data_dir())).await,
                    Signal::KILL,
                )
                .unwrap();
            }
            if round % 3 != 1 {
                server.crash_and_resume().await;
            } else {
                let restarts = || server.log().matches("PostgreSQL stopped").count();
                let before = restarts();
                eventually("PostgreSQL is started again", async || {
                    (restarts() > before).then_some(())
                })
                .await;
                server.wait_until_ready().await;
            }
        }
        stop.store(true, Relaxed);
    };
    tokio::join!(clients, crashes);

    let stored = admin.client().all_reservations(Default::default()).await.unwrap();
    let booked = booked.into_inner().unwrap();
    assert_eq!(stored.len(), booked.len());
    for reservation in stored {
        assert_eq!(json!(reservation), booked[reservation.terms.name.as_ref().unwrap().as_str()]);
    }
    assert_eq!(server.cli("audit --json").json()["findings"], json!([]));
}
