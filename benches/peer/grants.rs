//! Filling and emptying a cluster: 200 applications in 20 leaves ask, get 20 containers on each
//! node, and release them.

use std::{sync::Arc, time::Instant};

use earmark::{
    client::Client,
    delivery::{QueuesAndGroups, Snapshot},
    model::{
        Duration, NodeName, QueuePath, Queues, Timestamp,
        cluster::{Account, ApplicationRequest, Ask, ContainerId, NodeSpec},
    },
    scheduler::{Scheduler, Wishes},
    wire::Allocate,
};
use futures_util::{StreamExt, future::join_all, stream};
use serde_json::json;

use crate::{best, support::Server};

const APPLICATIONS: usize = 200;
const PER_NODE: usize = 20;
const SECONDS: f64 = 5.0;

fn leaf(number: usize) -> QueuePath {
    format!("root.p{}.q{}", number % 20 / 5, number % 20).parse().unwrap()
}

fn queues() -> Queues {
    let guaranteed = |percent| serde_json::from_value(json!({"guarantee": percent})).unwrap();
    (0..20)
        .flat_map(|number| {
            [(leaf(number).parent().unwrap(), guaranteed("25%")), (leaf(number), guaranteed("20%"))]
        })
        .collect()
}

fn node(number: usize) -> (NodeName, NodeSpec) {
    let spec = json!({"capacity": {"cpu": PER_NODE, "memory": format!("{PER_NODE}Gi")}, "rack": format!("/rack{}", number / 40)});
    (format!("n{number}").parse().unwrap(), serde_json::from_value(spec).unwrap())
}

fn request(number: usize) -> ApplicationRequest {
    ApplicationRequest {
        queue: Some(leaf(number)),
        outside_driver: true,
        ..ApplicationRequest::default()
    }
    .settle()
    .unwrap()
}

fn ask(containers: usize) -> Vec<Ask> {
    vec![Ask::new("cpu=1,memory=1Gi".parse().unwrap(), containers as u32)]
}

/// The time includes making the rows that a server would store.
pub fn in_process(nodes: usize) -> f64 {
    let mut scheduler = Scheduler::new(Duration::DAY, Timestamp::from_millis(0));
    let settings = Arc::new(QueuesAndGroups { queues: queues(), ..QueuesAndGroups::default() });
    scheduler.follow(&Snapshot { settings, ..Snapshot::default() }, None, &[]);
    (0..nodes).map(node).for_each(|(name, spec)| assert!(scheduler.register(&name, spec).unwrap()));
    let submit = |number| {
        scheduler.submit(
            format!("u{number}").parse().unwrap(),
            Account::Worker,
            request(number),
            &leaf(number),
            [0; 32],
        )
    };
    let applications: Vec<_> =
        (0..APPLICATIONS).map(submit).map(|submitted| submitted.unwrap().0).collect();
    let share = nodes * PER_NODE / APPLICATIONS;
    let began = Instant::now();
    let mut cycles = 0;
    while began.elapsed().as_secs_f64() < SECONDS {
        let sequence = 2 * cycles as u64;
        cycles += 1;
        for id in &applications {
            scheduler
                .allocate(*id, Wishes { sequence, asks: ask(share * cycles), ..Wishes::default() })
                .unwrap();
        }
        scheduler.schedule();
        std::hint::black_box(scheduler.take_changes());
        for id in &applications {
            let answer = scheduler.answer(*id, sequence, true).unwrap().unwrap();
            assert_eq!(answer.granted.len(), share);
            std::hint::black_box(scheduler.take_changes());
            let release = answer.granted.iter().map(|container| container.id).collect();
            scheduler
                .allocate(*id, Wishes { sequence: sequence + 1, release, ..Wishes::default() })
                .unwrap();
            scheduler.answer(*id, sequence + 1, true).unwrap();
            scheduler.schedule();
            std::hint::black_box(scheduler.take_changes());
        }
    }
    (cycles * nodes * PER_NODE) as f64 / began.elapsed().as_secs_f64()
}

/// The same with each step committed. The nodes are registered, and then silent.
pub fn durable(nodes: usize) -> f64 {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server = runtime.block_on(Server::start_with(&["--no-worker", "--node-timeout", "1h"]));
    let admin = &server.admin.client();
    let mut drivers = runtime.block_on(async {
        server.admin.post("/v1/apply", json!({"queues": queues()})).await.is(200);
        stream::iter((0..nodes).map(node))
            .for_each_concurrent(32, async |(name, spec)| {
                drop(admin.register(&name, &spec).await.unwrap())
            })
            .await;
        join_all((0..APPLICATIONS).map(async |number| {
            let application = admin.submit(&request(number)).await.unwrap();
            (
                Client::new(&server.admin.url, &application.token.unwrap()).unwrap(),
                application.id,
                0,
            )
        }))
        .await
    });
    let share = nodes * PER_NODE / APPLICATIONS;
    let mut cycles = 0;
    best(|| {
        let began = Instant::now();
        let before = cycles;
        while began.elapsed().as_secs_f64() < SECONDS {
            cycles += 1;
            runtime.block_on(join_all(drivers.iter_mut().map(async |(driver, id, sequence)| {
                let mut call = async |call: Allocate| {
                    *sequence += 1;
                    driver
                        .allocate(*id, &Allocate { sequence: *sequence - 1, ..call })
                        .await
                        .unwrap()
                };
                let mut release = Vec::<ContainerId>::new();
                while release.len() < share {
                    let news = call(Allocate {
                        asks: ask(share * cycles),
                        wait: Duration::SECOND,
                        ..Allocate::default()
                    })
                    .await;
                    release.extend(news.granted.iter().map(|container| container.id));
                }
                call(Allocate { release, ..Allocate::default() }).await;
            })));
        }
        ((cycles - before) * nodes * PER_NODE) as f64 / began.elapsed().as_secs_f64()
    })
}
