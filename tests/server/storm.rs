//! Thirty-two clients make changes while two servers, their links and their database fail. What
//! the database holds in the end must be just what the clients were told.

use std::{cell::Cell, collections::BTreeMap};

use earmark::{
    client::{Client, Error},
    model::{Request, ReservationId},
    wire::{self, Reservation},
};
use futures_util::future::join_all;
use proptest::{
    prelude::{Rng, RngExt},
    test_runner::{RngAlgorithm, TestRng},
};
use rustix::process::Signal;
use serde_json::{Value, json};
use sqlx::Connection;

use crate::support::*;

const GPUS: u32 = 32;
const HOURS: i64 = 48;
const PLANS: [&str; 2] = ["gpu", "other"];
const FAULTS: usize = 7;

#[derive(Default)]
struct Progress {
    acknowledged: Cell<usize>,
    refused: Cell<usize>,
    is_over: Cell<bool>,
}

fn random(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

fn any_request(plan: &str, random: &mut impl Rng) -> Request {
    let start = random.random_range(0..HOURS - 8);
    let request = gpus(random.random_range(1..=16), random.random_range(1..=4), (start, start + 8));
    serde_json::from_value(with(request, json!({"plan": plan}))).unwrap()
}

/// Returns the last version of each reservation that it was told of.
async fn keep_changing(client: Client, seed: u8, progress: &Progress) -> Vec<Reservation> {
    let (mut random, mut live, mut over) = (random(seed), Vec::<Reservation>::new(), Vec::new());
    let plan = PLANS[usize::from(seed) % PLANS.len()];
    while !progress.is_over.get() {
        let (index, request) = (random.random_range(0..6), any_request(plan, &mut random));
        let old = (index < live.len()).then(|| live.swap_remove(index));
        let more = serde_json::from_value(json!({"extend_by": "1h"})).unwrap();
        let outcome = match (&old, random.random_range(0..4)) {
            (None, _) => client.book(&request).await,
            (Some(old), 0) => client.update(old.id, &request, Some(old.version)).await,
            (Some(old), 1) if old.end < hour(HOURS) => client.resize(old.id, more).await,
            (Some(old), _) => client.cancel(old.id).await,
        };
        match outcome {
            Ok(new) => {
                assert_eq!(new.version, old.map_or(0, |old| old.version) + 1, "made twice");
                progress.acknowledged.update(|count| count + 1);
                if json!(new.state) == "cancelled" { &mut over } else { &mut live }.push(new);
            }
            Err(Error::Problem(problem)) if problem.status == 409 => {
                progress.refused.update(|count| count + 1);
                live.extend(old);
            }
            Err(error) => panic!("{error:?}"),
        }
    }
    [live, over].concat()
}

fn both_plans(horizon_days: usize) -> Value {
    let plan = json!({"capacity": {"gpu": GPUS}, "horizon": format!("{horizon_days}d")});
    json!({"plans": {PLANS[0]: plan, PLANS[1]: plan}})
}

/// Settings are written in a transaction of several statements, in which a leader may hang too.
/// Each change pauses both plans.
async fn keep_reconfiguring(client: Client, progress: &Progress) {
    for number in (0..).take_while(|_| !progress.is_over.get()) {
        let members = [format!("u{number}").parse().unwrap()].into();
        client.set_group(&"lab".parse().unwrap(), members).await.unwrap();
        let plans = both_plans(100 + number % 100);
        let configuration = serde_json::from_value::<wire::Configuration>(plans).unwrap().into();
        match client.apply(&configuration, Default::default()).await {
            Err(Error::Problem(problem)) if problem.status != 503 => panic!("{problem:?}"),
            // The client does not repeat it when the outcome is unknown.
            _ => {}
        }
    }
}

async fn strike(site: &mut Site, fault: usize) {
    let leader = site.leader().await;
    let other = site.admin(1 - leader).client();
    let takeover = eventually("the standby takes over", async || other.ready().await.ok());
    match fault {
        0 => site.servers[leader].crash_and_resume().await,
        1 => {
            site.servers[leader].signal(Signal::STOP);
            takeover.await;
            site.servers[leader].signal(Signal::CONT);
        }
        2 => site.database.signal(Signal::KILL).await,
        3 => site.links[leader].cut(Cut::BeforeReply).await,
        4 => site.database.signal(Signal::INT).await,
        5 => site.links[leader].cut(Cut::Half).await,
        _ => {
            site.links[leader].cut(Cut::Silence).await;
            takeover.await;
            site.links[leader].is_up.send_replace(true);
        }
    }
}

#[tokio::test]
async fn nothing_is_lost_doubled_or_overbooked() {
    let rounds = std::env::var("EARMARK_TEST_ROUNDS").map_or(FAULTS, |text| text.parse().unwrap());
    let mut site = Site::start(&["--no-worker"]).await;
    let (admin, progress) = (site.admin(0), Progress::default());
    admin.post("/v1/apply", both_plans(365)).await.is(200);
    let mut clients = Vec::new();
    for seed in 0..32 {
        let user = admin.user(&format!("u{seed}")).await;
        clients.push(keep_changing(site.client(&user.token), seed, &progress));
    }
    let (reader, mut random) = (site.client(&admin.token), random(99));
    let storm = async {
        for round in 0..=rounds {
            let enough = progress.acknowledged.get() + random.random_range(100..200);
            let goes_on = async || (progress.acknowledged.get() > enough).then_some(());
            eventually("changes go on", goes_on).await;
            if round < rounds {
                let fault = if round < FAULTS { round } else { random.random_range(0..FAULTS) };
                strike(&mut site, fault).await;
            }
        }
        progress.is_over.set(true);
    };
    let (told, ..) =
        tokio::join!(join_all(clients), keep_reconfiguring(reader.clone(), &progress), storm);

    let by_id = |all: Vec<Reservation>| -> BTreeMap<ReservationId, _> {
        all.into_iter().map(|one| (one.id, json!(one))).collect()
    };
    let told = told.concat();
    for (plan, at) in PLANS.into_iter().flat_map(|plan| (0..=HOURS).map(move |at| (plan, hour(at))))
    {
        let in_plan = told.iter().filter(|one| json!(one)["plan"] == plan);
        let placements = in_plan.flat_map(|one| &one.allocation);
        let held = placements.filter(|one| one.start <= at && at < one.end);
        assert!(held.map(|one| one.containers).sum::<u32>() <= GPUS, "overbooked at {at}");
    }
    assert_eq!(by_id(reader.all_reservations(Default::default()).await.unwrap()), by_id(told));
    let mut sql = sqlx::PgConnection::connect(&site.database.url()).await.unwrap();
    let counts = "select (select count(*) from reservations), max(id) - count(*) from events";
    let (versions, gaps): (i64, i64) = sqlx::query_as(counts).fetch_one(&mut sql).await.unwrap();
    assert_eq!((versions as usize, gaps), (progress.acknowledged.get(), 0));
    let halves = "select count(*) filter (where plans = 1), count(*) from (
        select count(*) as plans from plans where name <> 'default' group by version, horizon) made";
    let (halves, made): (i64, i64) = sqlx::query_as(halves).fetch_one(&mut sql).await.unwrap();
    assert!(
        halves == 0 && made > 1,
        "{halves} of {made} changes of settings reached only one plan"
    );
    site.servers[0].cli(&format!("audit --database-url {}", site.database.url())).ok();
    assert!(progress.refused.get() > 0, "the plan was never full");
    println!("{rounds} rounds: {versions} changes, {} refusals", progress.refused.get());
}
