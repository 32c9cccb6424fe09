//! Real processes.

use std::process::Stdio;

use earmark::model::Duration;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::json;

use crate::support::*;

pub fn is_alive(pid: i64) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn all_gone(pids: &[i64]) {
    eventually("the processes are gone", async || {
        (!pids.iter().copied().any(is_alive)).then_some(())
    })
    .await;
}

pub fn sh(server: &Server, flags: &str, script: &str) -> std::process::Command {
    let mut command = server.command(&["run"]);
    command.args(flags.split_whitespace()).args(["--", "sh", "-c", script]).current_dir("/usr");
    command
}

/// Prints its own id, and that of a child which leaves its group and its parent.
const ESCAPER: &str = "(setsid sh -c 'trap \"\" TERM; echo pid $$; exec sleep 1000' &); trap '' TERM; echo pid $$; exec sleep 1000";

#[tokio::test]
async fn run_behaves_as_if_the_command_ran_here() {
    let server = Server::start_with(&["--gpu", "2", "--cpu", "2"]).await;
    let ran = run(sh(&server, "--env A=1 --env B", "pwd; echo $A$B$SECRET >/dev/stderr; exit 7")
        .env("B", "2")
        .env("SECRET", "3"));
    assert_eq!(
        (ran.code, &*ran.stdout, ran.stderr.lines().last()),
        (Some(7), "/usr\n", Some("12"))
    );
    assert_eq!(server.cli("book --cpu 0.1 -n 2 --for 1m -- printenv WORLD_SIZE").ok(), "2\n2\n");
    server.cli("cancel 1").ok();
    server.cli("run -- no-such-program").fails(127, "cannot run no-such-program");
    server.cli("run --gpu 3 -- true").fails(3, "no node could ever hold");
    assert_eq!(sh(&server, "", r"printf '\377\0\n'").output().unwrap().stdout, b"\xff\0\n");

    let gang = run(&mut sh(
        &server,
        "-n 2 --gpu 1",
        "echo $RANK $WORLD_SIZE $CUDA_VISIBLE_DEVICES $MASTER_ADDR:$MASTER_PORT",
    ))
    .ok();
    let mut lines: Vec<_> = gang.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
    lines.sort_unstable();
    assert_eq!((lines[0].0, lines[1].0, lines[0].1), ("0 2 0", "1 2 1", lines[1].1));
    let name = server.cli("nodes --json").json()["items"][0]["name"].clone();
    server.cli(&format!("drain {} --gpu 0", name.as_str().unwrap())).ok();
    assert_eq!(run(&mut sh(&server, "--gpu 1", "echo $CUDA_VISIBLE_DEVICES")).ok(), "1\n");

    let flood = run(&mut sh(&server, "", "head -c 17000000 /dev/zero | tr '\\0' x"));
    assert!(
        flood.stdout.len() == 16 << 20
            && flood.stderr.contains("up to 16 MiB")
            && flood.code == Some(0)
    );
}

#[tokio::test]
async fn ctrl_c_stops_the_job_and_all_that_it_started() {
    let server = Server::start().await;
    server.admin.put("/v1/queues/root", json!({"grace": "300ms"})).await.is(201);
    let mut command =
        sh(&server, "", ESCAPER).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("it is submitted", async || {
        (server.admin.get("/v1/applications/1").await.status == 200).then_some(())
    })
    .await;
    let pids = server.admin.printed("1", "pid", 2).await;
    kill_process(Pid::from_child(&command), Signal::INT).unwrap();
    assert_eq!(command.wait().unwrap().code(), Some(130));
    assert!(!pids.into_iter().any(is_alive));
    assert!(server.cli("jobs --all").ok().contains("killed by admin"));
}

#[tokio::test]
async fn a_killed_worker_leaves_no_orphans_and_its_job_runs_again() {
    let server = Server::start_with(&["--no-worker"]).await;
    let mut worker = Worker::join(&server, "n1").await;
    let id = server.admin.job(&format!("echo keeper $PPID; {ESCAPER}"), 1, 1, json!({})).await;
    let first = server.admin.printed(&id, "pid", 2).await;
    worker.0.kill().unwrap();
    worker.0.wait().unwrap();
    all_gone(&first).await;

    // This time its keeper dies with it.
    let mut worker = Worker::join(&server, "n1").await;
    let second = server.admin.printed(&id, "pid", 4).await;
    kill_process(Pid::from_child(&worker.0), Signal::STOP).unwrap();
    kill_process(
        Pid::from_raw(server.admin.printed(&id, "keeper", 2).await[1] as i32).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    worker.0.kill().unwrap();
    worker.0.wait().unwrap();
    assert!(is_alive(second[2]));
    let _worker = Worker::join(&server, "n1").await;
    all_gone(&second).await;
}

#[tokio::test]
async fn a_job_on_the_machine_of_the_server_outlives_its_crash() {
    let mut server = Server::start_with(&["--gpu", "1"]).await;
    let id = server
        .admin
        .job("trap 'echo again 1; exit' USR1; echo pid $$; sleep 1000 & wait", 1, 1, json!({}))
        .await;
    let pid = server.admin.printed(&id, "pid", 1).await[0];
    server.admin.url = "http://127.0.0.1:0".into();
    server.crash_and_resume().await;
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::USR1).unwrap();
    server.admin.printed(&id, "again", 1).await;
    run(&mut sh(&server, "--gpu 1", "true")).ok();
    assert_eq!(server.admin.get("/v1/applications/1").await.is(200)["attempt"], 1);
}

/// The benchmark measures how soon; this checks the order of things.
#[tokio::test]
async fn borrowers_give_way_to_two_owners_back_to_back_across_a_crash() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let _workers = [Worker::join(&server, "n1").await, Worker::join(&server, "n2").await];
    server.cli("plan set default --grace 1s").ok();
    let admin = server.admin.clone();
    let borrower = admin.job(STUBBORN, 4, 1, json!({"priority": -1})).await;
    admin.printed(&borrower, "start", 4).await;
    let (start, length) = (after("5s"), Duration::SECOND.times(3));
    let first = admin.job_in_slot(STUBBORN, 4, start, length).await;
    let second = admin.job_in_slot(STUBBORN, 4, start + length, Duration::HOUR).await;
    server.crash_and_resume().await;

    let (start, end) = (start.millis(), (start + length).millis());
    assert!(admin.printed(&borrower, "term", 4).await.iter().all(|at| *at >= start - 1000));
    assert!(admin.printed(&first, "start", 4).await.iter().all(|at| (start..end).contains(at)));
    assert!(admin.printed(&second, "start", 4).await.iter().all(|at| *at >= end));
    for (id, until) in [(&borrower, start), (&first, end)] {
        let containers = admin.get(&format!("/v1/applications/{id}/containers")).await.is(200);
        assert_eq!(column(&containers, "exit_code"), json!([137, 137, 137, 137]));
        assert!(
            containers["items"]
                .as_array()
                .unwrap()
                .iter()
                .all(|one| time(&one["ends_at"]).millis() >= until)
        );
    }
    assert!(!server.cli(&format!("logs {first}")).ok().contains("term"));
}

#[tokio::test]
async fn a_holder_can_read_its_end_and_ask_for_notice() {
    let server = Server::start().await;
    server.cli("plan set default --grace 2s").ok();
    let end =
        server.cli("book --cpu 0.5 --for 5s --json").json()["end"].as_str().unwrap().to_owned();
    let script = "trap 'echo $EARMARK_END; cat $EARMARK_END_FILE; exit 0' USR1; sleep 1000 & wait";
    assert_eq!(
        run(&mut sh(&server, "--reservation 1 --notice-signal USR1", script)).ok(),
        format!("{end}\n{end}\n")
    );
}

#[tokio::test]
async fn users_are_kept_apart_or_are_told_what_to_set_up() {
    let server = Server::start_with(&["--gpu", "2"]).await;
    let (ada, bob) = (server.admin.user("ada").await, server.admin.user("bob").await);
    let as_bob = |script: &str| {
        run(sh(&server, "--cpu 0.5", script)
            .env("EARMARK_TOKEN", &bob.token)
            .current_dir(server.data_dir()))
    };
    as_bob("true").fails(4, "earmark account set");
    server
        .cli(&format!("book --token {} --cpu 1 --for 1h -- true", bob.token))
        .fails(4, "Cancelled it again");
    server.cli("account set ada games").ok();
    server.cli("account set bob man").ok();
    if !geteuid().is_root() {
        return as_bob("true").fails(4, "cannot switch Unix accounts");
    }
    assert_eq!(run(&mut sh(&server, "", "id -un")).ok(), "nobody\n");
    let id = ada.job("echo private >secret; echo pid $$; exec sleep 1000", 1, 1, json!({})).await;
    let pid = ada.printed(&id, "pid", 1).await[0];
    let (folder, data_dir) =
        (std::fs::read_link(format!("/proc/{pid}/cwd")).unwrap(), server.data_dir());
    let secrets = [
        folder.join("secret"),
        data_dir.join("admin-token"),
        data_dir.join("worker-token"),
        format!("/proc/{pid}/environ").into(),
    ];
    let reads: String =
        secrets.iter().map(|path| format!("cat {} && echo read; ", path.display())).collect();
    let planted = server.file("precious", "");
    let ran = as_bob(&format!(
        "id -un; pwd; ln -s {} link; {reads} kill -0 {pid} && echo signalled; kill -0 $PPID && echo signalled; true",
        data_dir.parent().unwrap().display()
    ));
    assert!(ran.stderr.contains("runs in a folder of its own"), "{ran:?}");
    let said = ran.ok();
    let ["man", own] = said.lines().collect::<Vec<_>>()[..] else { panic!("{said}") };
    eventually("its folder is gone", async || (!std::fs::exists(own).unwrap()).then_some(())).await;
    assert!(std::fs::exists(planted).unwrap());
}

#[tokio::test]
async fn memory_is_limited_exactly_where_the_node_says_so() {
    let server = Server::start().await;
    let ran = run(&mut sh(
        &server,
        "--memory 20Mi",
        "cat /proc/self/cgroup; head -c 60000000 /dev/zero | tail | wc -c",
    ));
    assert_eq!(ran.stderr.contains("more memory than"), !ran.stdout.contains("60000000"));
    let said = ran.ok();
    let is_limited = server.cli("nodes --json").json()["items"][0]["enforces_limits"] == true;
    let has_swap =
        std::fs::read_to_string("/proc/swaps").is_ok_and(|swaps| swaps.lines().count() > 1);
    assert!(
        said.contains("/earmark-") == is_limited
            && (has_swap || said.contains("60000000") != is_limited),
        "{said}"
    );
}
