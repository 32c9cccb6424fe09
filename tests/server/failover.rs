//! Two servers on one database, and a database that is away.

use std::time::Instant;

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use sqlx::Executor;

use crate::support::*;

#[tokio::test]
async fn a_standby_is_healthy_but_not_ready_and_the_last_gpu_has_one_winner() {
    let site = Site::start(&["--no-worker"]).await;
    site.admin(0).put("/v1/plans/gpu", json!({"capacity": {"gpu": 1}})).await.is(201);
    let standby = site.admin(1);
    standby.get("/healthz").await.is(200);
    for reply in [standby.get("/readyz").await, standby.book(gpus(1, 1, (0, 1))).await] {
        assert_eq!(reply.headers["retry-after"], "1");
        reply.is_problem(503, "not_ready");
    }

    // Field report 8. Each client goes on to the other server when told to.
    let admins = [site.admin(0), standby];
    let outcomes = join_all((0..50).map(async |client| {
        match admins[client % 2].book(gpus(1, 1, (0, 1))).await.status {
            503 => admins[(client + 1) % 2].book(gpus(1, 1, (0, 1))).await.status,
            status => status,
        }
    }));
    let mut outcomes = outcomes.await;
    outcomes.sort_unstable();
    assert_eq!(outcomes, [&[201][..], &[409; 49]].concat());

    let urls = format!("{},{}", admins[1].url, admins[0].url);
    assert_eq!(
        site.servers[0].cli(&format!("status --json --url {urls}")).json()["caller"],
        json!(null)
    );
    let listed =
        site.servers[0].cli(&format!("list --json --url {urls} --token {}", admins[0].token));
    assert!(listed.ok().contains("scheduled"));
}

#[tokio::test]
async fn a_leader_that_hangs_is_cut_off_or_dies_is_replaced_and_containers_live_on() {
    let mut site = Site::start(&["--gpu", "1"]).await;
    let (client, token) = (site.client(&site.admin(0).token), site.admin(0).token);
    site.admin(0).put("/v1/plans/gpu", json!({"capacity": {"gpu": 9}})).await.is(201);
    let script = "echo start $$; trap 'echo alive $$' USR1; while :; do sleep 1000 & wait; done";
    let job = site.admin(0).job(script, 1, 1, json!({})).await;
    let process = site.admin(0).printed(&job, "start", 1).await[0];
    let request = serde_json::from_value(gpus(1, 1, (0, 9))).unwrap();
    let mut watch = client.watch(earmark::wire::EventQuery {
        kind: "reservation.booked".parse().ok(),
        cursor: Some("0".into()),
        ..Default::default()
    });

    for (round, fault) in (1..).zip(["hangs", "is cut off", "dies"]) {
        let (old, began) = (site.leader().await, Instant::now());
        match fault {
            "hangs" => site.servers[old].signal(Signal::STOP),
            "is cut off" => drop(site.links[old].is_up.send_replace(false)),
            _ => drop(site.servers[old].stop(Signal::KILL)),
        }
        assert_eq!(client.book(&request).await.unwrap().id.0, round);
        println!("a leader that {fault}: booked again after {:?}", began.elapsed());
        assert_eq!(site.leader().await, 1 - old);
        let event = eventually("the watch goes on", async || watch.next().await.ok()).await;
        assert_eq!(json!(event)["reservation"], round.to_string());

        let pid = rustix::process::Pid::from_raw(process as i32).unwrap();
        rustix::process::kill_process(pid, Signal::USR1).unwrap();
        let alive = site.admin(1 - old).printed(&job, "alive", round as usize).await;
        assert!(alive.iter().all(|one| *one == process));

        match fault {
            "hangs" => site.servers[old].signal(Signal::CONT),
            "is cut off" => {}
            _ => site.servers[old].resume().await,
        }
        User::new(&site.admin(old).url, &token).get("/v1/plans").await.is_problem(503, "not_ready");
        site.links[old].is_up.send_replace(true);
    }
    assert_eq!(client.kill(job.parse().unwrap()).await.unwrap().attempt, 1);
}

#[tokio::test]
async fn while_the_database_is_silent_calls_get_503_and_then_all_resumes() {
    let database = Postgres::start().await;
    let link = Link::to(&database);
    let server = Server::start_with(&["--database-url", &link.url, "--no-worker"]).await;
    let admin = &server.admin;
    admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 1}})).await.is(201);
    link.is_up.send_replace(false);
    let (written, read) =
        tokio::join!(admin.book(gpus(1, 1, (0, 1))), admin.get("/v1/reservations"));
    written.is_problem(503, "unavailable");
    read.is_problem(503, "unavailable");
    eventually("it is not ready", async || {
        (admin.get("/readyz").await.status == 503).then_some(())
    })
    .await;
    admin.get("/healthz").await.is(200);

    link.is_up.send_replace(true);
    server.wait_until_ready().await;
    admin.book(gpus(1, 1, (1, 2))).await.is(201);
}

#[tokio::test]
async fn a_server_refuses_a_schema_from_a_later_release() {
    let mut server = Server::start().await;
    let later = "insert into _sqlx_migrations values (9999, 'later', now(), true, '', 0)";
    server.sql().await.execute(later).await.unwrap();
    server.stop(Signal::TERM);
    for command in ["serve --listen 127.0.0.1:0", "audit"] {
        server.cli(command).fails(1, "the database has schema 9999");
    }
}
