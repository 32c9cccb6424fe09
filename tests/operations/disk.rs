//! A disk that fills up.

use std::{fs, io, path::PathBuf, process::Command};

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::json;

use crate::support::*;

struct Mounted(PathBuf);

impl Drop for Mounted {
    fn drop(&mut self) {
        run(Command::new("umount").arg("--lazy").arg(&self.0));
    }
}

#[tokio::test]
#[ignore = "it mounts a small disk, which needs root"]
async fn on_a_full_disk_the_server_is_not_ready_and_then_resumes_with_nothing_lost() {
    let mut server = Server::start_with(&["--gpu=1"]).await;
    server.stop(Signal::TERM);
    let moving = r#"mv "$0" "$0.old" && mkdir "$0" && mount -t tmpfs -o size=128m disk "$0" && cp -a "$0.old/." "$0""#;
    run(Command::new("sh").args(["-c", moving]).arg(server.data_dir())).ok();
    let _disk = Mounted(server.data_dir());
    server.resume().await;
    let admin = &server.admin;
    admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 1_000_000}})).await.is(201);
    let job = admin.job("echo start $$; exec sleep 1000", 1, 1, json!({})).await;
    let process = Pid::from_raw(admin.printed(&job, "start", 1).await[0] as i32).unwrap();

    let ballast = server.data_dir().join("ballast");
    io::copy(&mut io::repeat(0), &mut fs::File::create(&ballast).unwrap()).unwrap_err();
    let mut booked = 0;
    let refusal = loop {
        match admin.book(gpus(1, 1, (0, 1))).await {
            reply if reply.status == 201 => booked += 1,
            reply => break reply,
        }
    };
    refusal.is(503);
    eventually("the cause is logged", async || {
        server.log().contains("No space left").then_some(())
    })
    .await;
    let leads = || server.log().matches("leading").count();
    let (before, until) = (leads(), after("3s"));
    while now() < until {
        admin.get("/readyz").await.is_problem(503, "not_ready");
    }
    assert_eq!(leads(), before);

    fs::remove_file(ballast).unwrap();
    server.wait_until_ready().await;
    assert_eq!(admin.book(gpus(1, 1, (0, 1))).await.is(201)["id"], (booked + 1).to_string());
    test_kill_process(process).unwrap();
    assert_eq!(admin.get(&format!("/v1/applications/{job}")).await.is(200)["state"], "running");
}
