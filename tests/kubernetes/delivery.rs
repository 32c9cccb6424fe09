//! What tenants and borrowers get.

use earmark::model::{Duration, Timestamp};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    conformance::{planned, wait_for},
    control_plane::ControlPlane,
    objects::*,
    support::*,
};

async fn restart_with_clock_stopped_at(server: &mut Server, instant: Timestamp) {
    let asking = ["-m", "now", "printenv", "LD_PRELOAD"];
    let library = std::process::Command::new("faketime").args(asking).output();
    let library = String::from_utf8(library.expect("this needs faketime").stdout).unwrap();
    let time = instant.to_string().replace('T', " ").replace('Z', "");
    let settings =
        [("LD_PRELOAD", library.trim()), ("FAKETIME", &time), ("DONT_FAKE_MONOTONIC", "1")];
    server.stop(Signal::KILL);
    server.resume_with(&settings).await;
}

/// Checks that the namespace has no pod before the start, and all of them on their nodes just after.
async fn starts_on_time(cluster: &ControlPlane, reservation: &Value) {
    let namespace = reservation["namespace"].as_str().unwrap();
    let start = time(&reservation["start"]);
    wait_for(start - Duration::from_millis(300)).await;
    until("the slot opens", async || {
        let pods = cluster.pods(namespace).await;
        let has_opened = now() >= start;
        assert!(has_opened || pods.is_empty(), "{namespace} uses the class before its slot");
        has_opened
    })
    .await;
    cluster.until_bound(namespace, &planned(reservation)).await;
    let late = now() - start;
    println!("  the pods of {namespace} were bound {late} after the start");
    assert!(late < Duration::SECOND.times(2));
}

pub async fn tenants_side_by_side_and_back_to_back_get_their_room_on_a_full_cluster(
    cluster: &mut ControlPlane,
) {
    for (name, pool) in [("n1", "gpu"), ("n2", "gpu"), ("other", "cpu")] {
        cluster.add_node(name, pool).await;
    }
    // Kubernetes' own preemption would take these first, since nothing ranks lower.
    let lowest = json!({"metadata": {"name": "lowest"}, "value": -10});
    cluster.create("/apis/scheduling.k8s.io/v1/priorityclasses", lowest).await;
    let agent = |node| {
        pod("agent", with(borrower(0), json!({"nodeName": node, "priorityClassName": "lowest"})))
    };
    cluster.create(&path("kube-system", "pods"), agent("n1")).await;
    let mut daemon = agent("n2");
    daemon["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1"}]);
    cluster.create(&path("default", "pods"), daemon).await;
    // More than fit, so that some always wait to take whatever becomes free.
    cluster.add_workload("batch", "deployments", 14, borrower(2)).await;
    let server = follower("").await;
    until("the cluster is full", async || cluster.bound("batch").await.len() == 12).await;
    let plan = server.admin.get("/v1/plans/gpu").await.is(200);
    let left = json!({"cpu": 31, "memory": 64_u64 << 30, "gpu": 8, "example.com/fpga": 1});
    assert_eq!(column(&json!({"items": plan["nodes"]}), "capacity"), json!([left, left]));

    let ada = server.admin.user("ada").await;
    let bob = server.admin.user("bob").await;
    let eve = server.admin.user("eve").await;
    let at_once = ada.post("/v1/offers", slot(1, 1, now(), "1s")).await.is(200);
    assert!(time(&at_once["items"][0]["start"]) > after("2s"), "borrowers get no grace: {at_once}");
    // By then the controllers, whose pods are refused, wait for seconds between their tries.
    let start = after("6s");
    let small = ada.book(slot(4, 1, start, "5s")).await.is(201);
    let large = bob.book(slot(1, 8, start, "5s")).await.is(201);
    let next = eve.book(slot(2, 8, start, "1h")).await.is(201);
    assert_eq!(next["start"], small["end"]);
    cluster.add_workload("ada", "deployments", 4, tenant(1)).await;
    cluster.add_workload("bob", "statefulsets", 1, tenant(8)).await;
    cluster.add_workload("eve", "jobs", 2, tenant(8)).await;

    let leaving =
        async || cluster.pods("batch").await.into_iter().filter(is_leaving).collect::<Vec<_>>();
    until("borrowers are told to leave", async || leaving().await.len() == 6).await;
    assert!((start - Duration::SECOND.times(3)..start).contains(&now()));
    for pod in leaving().await {
        let metadata = &pod["metadata"];
        assert!(
            metadata["deletionGracePeriodSeconds"].as_u64() > Some(0)
                && time(&metadata["deletionTimestamp"]) <= start,
            "{pod}"
        );
    }
    tokio::join!(starts_on_time(cluster, &small), starts_on_time(cluster, &large));
    wait_for(time(&next["start"]) - Duration::from_millis(700)).await;
    assert_eq!(
        (cluster.bound("ada").await, cluster.bound("bob").await),
        (planned(&small), planned(&large))
    );
    starts_on_time(cluster, &next).await;

    assert_eq!(cluster.bound("ada").await.len() + cluster.bound("bob").await.len(), 0);
    assert_eq!(cluster.bound("batch").await, ["other"; 4]);
    assert_eq!(
        (cluster.bound("kube-system").await, cluster.bound("default").await),
        (vec!["n1".into()], vec!["n2".into()])
    );
    cluster.clear("default").await;
    until("the holds are gone", async || cluster.pods("earmark").await.is_empty()).await;

    let evicted = "select owner || ' ' || count(*) from reporting.preemptions where resource = 'gpu' group by owner order by 1";
    until("the evictions are on record", async || {
        server.query(evicted).await == ["ada 4", "bob 1", "namespace:batch 8"]
    })
    .await;
    let used = "select (used > 0.5 * reserved)::text from reporting.load('gpu', now() - interval '1h', now()) where resource = 'gpu'";
    assert_eq!(server.query(used).await, ["true"]);
}

pub async fn an_overstayer_leaves_despite_a_disruption_budget(cluster: &mut ControlPlane) {
    cluster.add_node("n1", "gpu").await;
    let server = follower("").await;
    let ada = server.admin.user("ada").await;
    let id = ada.book(slot(1, 8, now(), "1h")).await.is(201)["id"].clone();
    cluster.until_quota("ada", "pods", "1").await;
    cluster.create(&path("ada", "pods"), pod("work", tenant(8))).await;
    cluster.until_bound("ada", &["n1"]).await;

    let work = path("ada", "pods") + "/work";
    let running = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    cluster.patch(&format!("{work}/status"), running).await;
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "work"}}});
    cluster
        .create(
            &path("ada", "poddisruptionbudgets"),
            json!({"metadata": {"name": "work"}, "spec": budget}),
        )
        .await;
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "work"}});
    cluster.call(Method::POST, &format!("{work}/eviction?dryRun=All"), eviction).await.is(429);
    server.cli(&format!("release {}", id.as_str().unwrap())).ok();
    until("the overstayer is told to leave", async || is_leaving(&cluster.get(&work).await.body))
        .await;
    assert_eq!(cluster.get(&work).await.body["metadata"]["deletionGracePeriodSeconds"], 3);
}

pub async fn a_weekday_window_follows_new_york_in_winter_and_in_summer(cluster: &mut ControlPlane) {
    use chrono::{Datelike, NaiveDate, Weekday};

    cluster.add_node("n1", "gpu").await;
    let mut server = follower("--horizon 800d --notice 1h").await;
    let year = chrono::Utc::now().year() + 1;
    let friday = |month, utc: &str| -> Timestamp {
        let day = NaiveDate::from_weekday_of_month_opt(year, month, Weekday::Fri, 2).unwrap();
        format!("{day}T{utc}:00Z").parse().unwrap()
    };
    let winter = friday(1, "22:00");
    let summer = friday(7, "21:00");
    let first = winter - Duration::DAY;
    let request = json!({
        "plan": "gpu", "earliest_start": first, "deadline": first + Duration::HOUR.times(2),
        "stages": [{"resources": {"cpu": 4}, "containers": 8, "duration": "2h"}],
        "recurrence": {"rule": "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "time_zone": "America/New_York"},
    });
    server.admin.user("ada").await.book(request).await.is(201);
    for opening in [winter, summer] {
        for (instant, cores) in
            [(opening - Duration::SECOND, "0"), (opening, "32"), (opening + Duration::DAY, "0")]
        {
            restart_with_clock_stopped_at(&mut server, instant).await;
            until("a pass is made then", async || {
                health(&server).await["last_pass"] == json!(instant)
            })
            .await;
            cluster.until_quota("ada", "requests.cpu", cores).await;
        }
    }
}
