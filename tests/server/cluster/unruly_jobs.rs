//! What a job does must not cost its neighbours, or the next owner, what they were promised.

use std::{fs, path::Path};

use earmark::model::Duration;
use serde_json::{Value, json};

use super::workers::{is_alive, sh};
use crate::support::*;

async fn containers(admin: &User, id: &str) -> Value {
    admin.get(&format!("/v1/applications/{id}/containers")).await.is(200)
}

#[tokio::test]
async fn the_job_of_a_worker_that_stops_waits_for_another() {
    let server = Server::start_with(&["--no-worker"]).await;
    let admin = &server.admin;
    let worker = Worker::join(&server, "n1").await;
    let id = admin.job("echo pid $$; exec sleep 1000", 1, 1, json!({})).await;
    admin.printed(&id, "pid", 1).await;
    drop(worker);
    assert_eq!(admin.get("/v1/applications/1").await.is(200)["state"], "waiting");
    assert_eq!(admin.get("/v1/nodes/n1").await.is(200)["state"], "stopped");
    let _worker = Worker::join(&server, "n1").await;
    admin.printed(&id, "pid", 2).await;
}

#[tokio::test]
async fn a_borrower_that_floods_both_streams_does_not_make_the_owner_late() {
    let server = Server::start_with(&["--gpu", "1"]).await;
    let admin = &server.admin;
    server.cli("plan set default --grace 1s").ok();
    let flood = "trap '' TERM; echo start 1; while :; do echo a; echo b >&2; done";
    let borrower = admin.job(flood, 1, 1, json!({})).await;
    admin.printed(&borrower, "start", 1).await;
    let start = after("3s");
    let owner = admin.job_in_slot(STUBBORN, 1, start, Duration::HOUR).await;
    let late = admin.printed(&owner, "start", 1).await[0] - start.millis();
    assert!(late < 2000, "{late} ms late");
    admin.delete(&format!("/v1/applications/{borrower}")).await.is(200);

    let both = "for i in $(seq 20000); do echo $i; echo $i >&2; done";
    let ran = run(&mut sh(&server, "--cpu 0.5", both));
    let expected: String = (1..=20_000).map(|number| format!("{number}\n")).collect();
    assert!(ran.stdout == expected && ran.stderr.ends_with(&expected));
}

#[tokio::test]
async fn output_that_comes_after_the_exit_is_kept_and_waited_for() {
    let server = super::cluster(&["n1"]).await;
    let admin = &server.admin;
    let job = json!({"job": {"resources": {"cpu": 8}, "command": ["work"]}});
    admin.post("/v1/applications", job).await.is(201);
    let report = async |report| admin.post("/v1/nodes/n1/heartbeat", report).await.is(200);
    let logs = async || admin.get("/v1/applications/1/logs").await.is(200);
    report(json!({})).await;
    report(json!({"ended": [{"id": "1", "exit_code": 0}], "sending": ["1"]})).await;
    assert_eq!(admin.get("/v1/nodes/n1").await.is(200)["containers"], 0);
    assert_eq!(logs().await["complete"], false);
    let chunk = json!({"container": "1", "position": 0, "stream": "stdout", "data": "last"});
    admin.post("/v1/nodes/n1/output", json!({"items": [chunk]})).await.is(204);
    report(json!({})).await;
    let logs = logs().await;
    assert_eq!((column(&logs, "data"), &logs["complete"]), (json!(["last"]), &json!(true)));
}

#[tokio::test]
async fn a_deep_tree_is_removed_and_a_cleared_scratch_folder_is_made_again() {
    let server = Server::start_with(&["--gpu", "1", "--cpu", "2"]).await;
    let neighbour = server.admin.job("echo pid $$; exec sleep 1000", 1, 1, json!({})).await;
    let pid = server.admin.printed(&neighbour, "pid", 1).await[0];
    // Each round puts what there is 1,000 levels further down.
    let dig = "cd $TMPDIR; pwd; deep=$(printf 'd/%.0s' $(seq 1000)); mkdir old; \
        for round in $(seq 15); do mkdir -p new/$deep; mv old new/$deep; mv new old; done; chmod 0 old";
    let folder = run(&mut sh(&server, "", dig)).ok();
    let folder = Path::new(folder.trim());
    eventually("its folder is gone", async || (!folder.exists()).then_some(())).await;
    assert!(is_alive(pid));

    let scratch = folder.parent().unwrap();
    assert!(fs::File::open(scratch).unwrap().try_lock().is_err());
    fs::remove_dir_all(scratch).unwrap();
    run(&mut sh(&server, "", "touch $TMPDIR/file")).ok();
}

#[tokio::test]
async fn a_borrower_that_names_no_memory_yields_what_is_booked() {
    let server = Server::start_with(&["--gpu", "1", "--memory", "256Mi"]).await;
    let admin = &server.admin;
    server.cli("plan set default --grace 1s").ok();
    let hold = "trap '' TERM; (head -c 150000000 /dev/zero; echo holds 1 >&2; sleep 1000) | tail >/dev/null";
    let borrower = admin.job(hold, 1, 1, json!({})).await;
    admin.printed(&borrower, "holds", 1).await;
    let is_limited = server.cli("nodes --json").json()["items"][0]["enforces_limits"] == true;
    // Without cgroups nobody knows how much it holds, so it leaves only where nothing is left.
    let memory = if is_limited { "192Mi" } else { "256Mi" };
    let stages = json!([{"resources": {"memory": memory}, "duration": "1h"}]);
    admin.book(json!({"earliest_start": after("1500ms"), "stages": stages})).await.is(201);
    let first = eventually("it has ended", async || {
        Some(containers(admin, &borrower).await["items"][0].clone())
            .filter(|one| one["state"] == "ended")
    })
    .await;
    assert_eq!(first["ending"], "preempted");
    admin.delete(&format!("/v1/applications/{borrower}")).await.is(200);

    let has_swap = fs::read_to_string("/proc/swaps").is_ok_and(|swaps| swaps.lines().count() > 1);
    if is_limited && !has_swap {
        let ran = run(&mut sh(&server, "", "head -c 150000000 /dev/zero | tail >/dev/null"));
        ran.fails(137, "name the memory that it needs");
    }
}

#[tokio::test]
async fn booked_work_that_names_no_memory_grows_at_the_cost_of_borrowers() {
    let hold = "(head -c 150000000 /dev/zero; echo holds 1 >&2; sleep 1000) | tail >/dev/null";
    for resources in [json!({"memory": "256Mi"}), json!({"cpu": "100m"})] {
        let server = Server::start_with(&["--gpu", "1", "--memory", "256Mi"]).await;
        let admin = &server.admin;
        server.cli("plan set default --grace 1s").ok();
        let job = json!({"resources": resources, "command": ["sh", "-c", hold]});
        admin.post("/v1/applications", json!({"job": job})).await.is(201);
        admin.printed("1", "holds", 1).await;
        let start = now() + Duration::SECOND.times(2);
        let booked = admin.job_in_slot(hold, 1, start, Duration::HOUR).await;
        admin.printed(&booked, "holds", 1).await;
        // Without cgroups nobody knows how much it holds, and nothing limits it.
        if server.cli("nodes --json").json()["items"][0]["enforces_limits"] == true {
            let ended = eventually("the borrower has ended", async || {
                Some(containers(admin, "1").await).filter(|all| all["items"][0]["state"] == "ended")
            });
            assert_eq!(column(&ended.await, "ending"), json!(["preempted"]));
        }
        assert_eq!(column(&containers(admin, &booked).await, "state"), json!(["running"]));
    }
}

#[tokio::test]
async fn a_worker_offers_no_more_memory_than_its_own_cgroup_has() {
    let server = Server::start().await;
    // A container has a cgroup with a limit, as a unit with `MemoryMax` has.
    let program = server.file("earmark", "");
    fs::copy(env!("CARGO_BIN_EXE_earmark"), &program).unwrap();
    let folder = Path::new(&program).parent().unwrap();
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o711)).unwrap();
    let env = json!({"EARMARK_URL": server.admin.url, "EARMARK_TOKEN": server.admin.token});
    let script =
        format!("EARMARK_DATA_DIR=$TMPDIR exec {program} worker --name inner --work-dir $TMPDIR");
    let job =
        json!({"resources": {"memory": "768Mi"}, "command": ["sh", "-c", script], "env": env});
    server.admin.post("/v1/applications", json!({"job": job})).await.is(201);
    let inner = eventually("it joins", async || {
        Some(server.admin.get("/v1/nodes/inner").await).filter(|reply| reply.status == 200)
    })
    .await;
    let nodes = server.admin.get("/v1/nodes").await.is(200);
    let is_limited = column(&nodes, "enforces_limits").as_array().unwrap().contains(&json!(true));
    assert_eq!(inner.body["capacity"]["memory"] == 512 << 20, is_limited, "{}", inner.body);
}
