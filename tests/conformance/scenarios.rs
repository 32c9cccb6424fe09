//! The promises of the manual that hold on every target.

use earmark::model::Duration;
use rustix::process::Signal;
use serde_json::json;

use super::{Cluster, Container, GRACE, Scene, address, planned, until, wait_for};
use crate::support::{after, now, time};

/// How late work may start on a machine that is busy with other tests.
const TOLERANCE: Duration = Duration::SECOND.times(3);

const PREEMPTED_ON: &str = "select node from reporting.preemptions where resource = 'gpu'";

fn nodes(containers: &[Container]) -> Vec<String> {
    containers.iter().map(|container| container.node.clone()).collect()
}

pub async fn a_slot_opens_and_ends_on_time_on_a_full_cluster(cluster: &mut impl Cluster) {
    let scene = Scene::with_nodes(cluster, &["n1", "n2"]).await;
    let borrower = scene.borrow(4).await;
    let booked = scene.book("ada", 1, after("3s"), "4s").await;
    let start = time(&booked["start"]);
    let end = time(&booked["end"]);
    let work = scene.run_on(&booked).await;

    scene.until_cut_to(&borrower, 3, || start).await;
    assert!(now() >= start - GRACE, "a borrower was told too early");
    let running = scene.until_running(&work, 1).await;
    assert!((start..start + TOLERANCE).contains(&now()), "it started {} late", now() - start);
    assert_eq!(nodes(&running), planned(&scene.as_it_is_now(&booked).await));
    assert_eq!(scene.running(&borrower).await.len(), 3);
    scene.until_reported(PREEMPTED_ON, &[&running[0].node]).await;

    scene.until_cut_to(&work, 0, || now() + GRACE).await;
    assert!((end..end + TOLERANCE).contains(&now()), "it was stopped {} late", now() - end);
    let hours = "select concat_ws(' ', owner, round(promised * 3600), delivered between promised / 4 and asked)
        from reporting.reservation_hours(now() - interval '1h', now()) where resource = 'gpu'";
    scene.until_reported(hours, &["ada 4 t"]).await;
}

pub async fn a_slot_takes_the_node_that_is_idle_and_for_now_needs_no_grace(
    cluster: &mut impl Cluster,
) {
    let scene = Scene::with_nodes(cluster, &["n1", "n2"]).await;
    let borrower = scene.borrow(1).await;
    let before = scene.running(&borrower).await;

    let booked = scene.book("ada", 2, after("3s"), "1h").await;
    let work = scene.run_on(&booked).await;
    let running = scene.until_running(&work, 2).await;
    assert_eq!(nodes(&running), planned(&scene.as_it_is_now(&booked).await));

    let asked = now();
    let at_once = scene.book("bob", 1, asked, "1h").await;
    assert!(time(&at_once["start"]) < asked + GRACE, "it waits for a borrower that can stay");
    let running = scene.until_running(&scene.run_on(&at_once).await, 1).await;
    assert_eq!(nodes(&running), planned(&at_once));
    assert_eq!(scene.running(&borrower).await, before);
}

pub async fn unused_room_is_lent_and_called_back_with_grace<C: Cluster>(cluster: &mut C) {
    let scene = Scene::with_nodes(cluster, &["n1"]).await;
    let booked = scene.book("ada", 2, now(), "1h").await;
    scene.cluster.until_kept_free("n1").await;
    let borrower = scene.borrow(2).await;
    assert!(now() >= time(&booked["start"]) + C::LINGER, "the room was lent too soon");

    let asked = now();
    let work = scene.cluster.submit(&scene.server, Some(&booked), 1).await;
    until("the wait is shown", async || {
        (scene.shortfall().await[0]["reservation"] == booked["id"]).then_some(())
    })
    .await;
    scene.until_running(&work, 1).await;
    // A target may count in whole seconds.
    assert!(now() - asked > GRACE - Duration::SECOND, "the borrower got no grace");
    assert_eq!(scene.running(&borrower).await.len(), 1);
    scene.until_reported(PREEMPTED_ON, &["n1"]).await;
    until("nothing is short", async || (scene.shortfall().await == json!([])).then_some(())).await;
}

pub async fn work_follows_an_extension_a_release_and_a_cancellation(cluster: &mut impl Cluster) {
    let scene = Scene::with_nodes(cluster, &["n1"]).await;
    let admin = &scene.server.admin;
    let extended = scene.book("ada", 1, now(), "3s").await;
    let cancelled = scene.book("bob", 1, now(), "1h").await;
    let extended_work = scene.run_on(&extended).await;
    let cancelled_work = scene.run_on(&cancelled).await;
    let before = scene.until_running(&extended_work, 1).await;
    admin.post(&(address(&extended) + "/resize"), json!({"extend_by": "1h"})).await.is(200);

    scene.until_running(&cancelled_work, 1).await;
    admin.delete(&address(&cancelled)).await.is(200);
    scene.until_cut_to(&cancelled_work, 0, || now() + GRACE).await;

    wait_for(time(&extended["end"]) + Duration::from_millis(500)).await;
    assert_eq!(scene.running(&extended_work).await, before);
    admin.post(&(address(&extended) + "/release"), json!({})).await.is(200);
    scene.until_cut_to(&extended_work, 0, || now() + GRACE).await;
}

pub async fn a_slot_leaves_a_lost_node(cluster: &mut impl Cluster) {
    let scene = Scene::with_nodes(cluster, &["n1", "n2"]).await;
    let booked = scene.book("ada", 2, now(), "1h").await;
    let work = scene.run_on(&booked).await;
    assert_eq!(nodes(&scene.until_running(&work, 2).await), ["n1", "n1"]);
    scene.cluster.lose_node(&scene.server, "n1").await;
    until("it runs on the other node", async || {
        (nodes(&scene.running(&work).await) == ["n2", "n2"]).then_some(())
    })
    .await;
    assert_eq!(planned(&scene.as_it_is_now(&booked).await), ["n2", "n2"]);

    scene.cluster.lose_node(&scene.server, "n2").await;
    until("the risk is shown", async || {
        scene.shortfall().await[0]["detail"].to_string().contains("at risk").then_some(())
    })
    .await;
    assert_eq!(scene.as_it_is_now(&booked).await["at_risk"], true);
}

pub async fn only_an_idle_slot_is_released<C: Cluster>(cluster: &mut C) {
    let scene = Scene::with_nodes(cluster, &["n1"]).await;
    let used = scene.book("ada", 1, now(), "1h").await;
    let idle = scene.book("bob", 1, now(), "1h").await;
    scene.until_running(&scene.run_on(&used).await, 1).await;
    scene.server.cli(&format!("plan set {} --idle 600ms", C::PLAN)).ok();
    until("the idle slot is released", async || {
        (scene.as_it_is_now(&idle).await["released"] == true).then_some(())
    })
    .await;
    let warned = "select reservation::text from reporting.events where kind = 'reservation.idle'";
    scene.until_reported(warned, &[idle["id"].as_str().unwrap()]).await;
    assert_eq!(scene.as_it_is_now(&used).await["state"], "active");
}

pub async fn work_outlasts_a_restart_and_the_next_slot_opens_after_one(cluster: &mut impl Cluster) {
    let mut scene = Scene::with_nodes(cluster, &["n1"]).await;
    let lasting = scene.book("ada", 1, now(), "1h").await;
    let first = scene.book("bob", 1, now(), "4s").await;
    let next = scene.book("eve", 1, now(), "1h").await;
    assert_eq!(next["start"], first["end"]);
    let lasting_work = scene.run_on(&lasting).await;
    let first_work = scene.run_on(&first).await;
    let next_work = scene.run_on(&next).await;
    let before = scene.until_running(&lasting_work, 1).await;
    let open = "select reservation::text from reporting.container_runs
        where ended_at is null and resource = 'gpu' order by reservation";
    scene.until_reported(open, &["1", "2"]).await;

    scene.server.stop(Signal::KILL);
    wait_for(time(&next["start"])).await;
    scene.server.resume().await;
    scene.until_running(&next_work, 1).await;
    assert_eq!(scene.cluster.containers(&scene.server, &first_work).await, []);
    assert_eq!(scene.running(&lasting_work).await, before);
    scene.until_reported(open, &["1", "3"]).await;
}
