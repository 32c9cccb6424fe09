mod changes;
mod input;
mod times;

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_first_booking_needs_no_setup() {
    let server = Server::start().await;
    let said = run(&mut server
        .command(&["book", "--cpu", "1", "--for", "2h", "--by", "in 1d", "--name", "first"]))
    .ok();
    assert!(said.starts_with("Booked reservation 1: cpu=1 in plan default"), "{said}");
    assert!(server.cli("list").ok().lines().nth(1).unwrap().ends_with("first"));
    assert!(server.cli("plan show").ok().contains("The most booked in each half hour"));
    assert_eq!(server.cli("update 1 --for 3h --json").json()["stages"][0]["duration"], "3h");
    assert!(server.cli("show 1").ok().contains("cpu=1 for 3h"));
    assert_eq!(server.cli("cancel 1").ok(), "Cancelled reservation 1.\n");
    assert_eq!(server.cli("list").ok(), "No reservations.\n");
    assert_eq!(column(&server.cli("list --all --json").json(), "state"), json!(["cancelled"]));
    assert!(server.cli("status").ok().contains("You are admin"));
    assert!(server.cli("completions bash").ok().contains("--gang"));
}

#[tokio::test]
async fn times_are_read_and_shown_in_the_zone_of_the_user() {
    let server = Server::start().await;
    server.cli("plan set gpu --gpu 8 --horizon 36500d").ok();
    let in_berlin =
        |arguments: &[&str]| run(server.command(arguments).env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3"));
    let book =
        |time| in_berlin(&["book", "--plan", "gpu", "--gpu", "4", "--for", "2h", "--at", time]);
    assert!(book("2100-07-01 18:00").ok().ends_with("Thu 2100-07-01 18:00 to 20:00.\n"));
    assert_eq!(server.cli("show 1 --json").json()["start"], "2100-07-01T16:00:00Z");
    book("2000-07-01 18:00").fails(2, "is in the past");
    in_berlin(&["book", "--plan", "gpu", "--gpu", "5", "--for", "1h", "--at", "2100-07-01 18:00"])
        .fails(3, "from Thu 2100-07-01 18:00");
    book("2100-03-28 02:30").fails(2, "the clocks change");
    let chart = in_berlin(&["plan", "show", "gpu", "--from", "2100-07-01", "--days", "1"]).ok();
    assert!(
        chart.contains(&format!("Thu 01 Jul  {}▄▄▄▄{} 4\n", "·".repeat(36), "·".repeat(8))),
        "{chart}"
    );
    assert_eq!(server.cli("update 1 --for 3h --json").json()["end"], "2100-07-01T19:00:00Z");
}

#[tokio::test]
async fn exit_codes_tell_failures_apart() {
    let mut server = Server::with_gpus(1).await;
    let slot = format!("book --plan gpu --gpu 1 --for 1h --at {}", hour(0));
    server.cli(&slot).ok();
    server.cli(&slot).fails(3, "It would fit from");
    assert!(server.cli(&format!("{slot} --json")).stdout.contains("\"no_room\""));
    server.cli("book --cpu 1").fails(2, "--for");
    server.cli("book --memory 64 --for 1h").fails(2, "64Gi");
    server.cli("book --plan tpu --cpu 1 --for 1h").fails(2, "there is no plan tpu");
    let token = server.cli("token create ada").ok();
    server.cli(&format!("cancel 1 --token {}", token.trim())).fails(4, "another user");
    server.cli("list --url http://127.0.0.1:1").fails(4, "there is no token");
    server.cli("show 9").fails(5, "there is no reservation 9");
    server.stop(rustix::process::Signal::INT);
    server.cli("list").fails(6, "no answer");
}

#[tokio::test]
async fn apply_is_repeatable_and_all_or_nothing() {
    let server = Server::start().await;
    let text = "\u{feff}[groups]\r\nlab = ['ada']\r\n[queues.'root.lab']\r\nguarantee = '30%'\r\n\
        [plans.gpu]\r\ncapacity = { gpu = 8, memory = '1Ti' }\r\ntarget = { kind = 'builtin', queue = 'root.lab.gpu' }\r\n\
        capacity_changes = [{ start = 2100-01-01T00:00:00Z, add = { gpu = 8 } }]\r\n";
    let apply = |text: &str, flags: &str| {
        server.cli(&format!("apply {}{flags}", server.file("earmark.toml", text)))
    };
    let outcomes = |flags: &str| column(&apply(text, &format!(" --json{flags}")).json(), "outcome");
    apply(&text.replace("lab.gpu", "nowhere.gpu"), "")
        .fails(2, "plans.gpu.target.queue: there is no queue root.nowhere");
    apply("[plans.gpu]\nhorizon = 7\n", "").fails(2, "line 2");
    // The plan takes its memory from `default`.
    assert_eq!(outcomes(" --dry-run"), json!(["created", "created", "created", "updated"]));
    assert_eq!(outcomes(""), json!(["created", "created", "created", "updated"]));
    assert_eq!(outcomes(""), json!(["unchanged", "unchanged", "unchanged"]));
    assert!(server.cli("queues").ok().contains("root.lab.gpu.default"));
    apply("[groups]\nlab = []\n", "").fails(3, "group lab would lose all of its members");
    apply("[groups]\nlab = []\n", " --force").ok();
}

#[tokio::test]
async fn a_log_replays_alike_in_process_and_on_a_server() {
    let server = Server::start().await;
    // Job numbers 24 apart get the same lead, so all five want the same 13 or 14 hours.
    let jobs = [(8, 7200), (8, 36_000), (8, 3600), (4, 3600), (9, 60)].into_iter().zip(0..).map(
        |((processors, seconds), index)| {
            format!(
                "{} 0 0 {seconds} {processors} -1 -1 -1 -1 -1 1 {index} -1 -1 -1 -1 -1 -1\n",
                24 * index
            )
        },
    );
    let log = server.file("log.swf", &format!("; MaxProcs: 8\n{}", jobs.collect::<String>()));
    for (flags, accepted, hours) in
        [("", 3, 104), (" --server", 3, 104), (" --peak 50%", 1, 4), (" --peak 50% --server", 1, 4)]
    {
        let report = server.cli(&format!("replay {log} --json{flags}")).json();
        let expected = json!({"requests": 5, "accepted": accepted, "refused": 5 - accepted, "processor_hours": hours});
        assert_eq!(report, with(report.clone(), expected), "{flags}");
    }
    server.cli(&format!("replay {log} --notice 1h --server")).fails(2, "without --server");
}

#[test]
fn a_mixed_replay_counts_the_work_that_is_lost_and_time_limits_save_it() {
    // The second job books the only node from the third hour, while the first has run for three.
    let log = "JobID|User|Submit|Elapsed|Timelimit|NCPUS\n\
        1|ada|2026-03-01T00:00:00|05:00:00|06:00:00|8\n\
        2|bob|2026-03-01T00:00:00|01:00:00|01:00:00|5\n";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sacct.txt");
    std::fs::write(&path, log).unwrap();
    for (flags, lost, preempted, delay) in
        [(&[][..], 24.0, 1, 4.0), (&["--time-limits"], 0.0, 0, 0.0)]
    {
        let mut command = earmark(folder.path());
        command.args(["replay", "--nodes", "1", "--book-every", "2", "--json"]).args(flags);
        let report = run(command.arg(&path)).json();
        let expected = json!({
            "accepted": 1, "processor_hours": 5.0, "undelivered_hours": 0.0, "unbooked_hours": 40.0,
            "lost_hours": lost, "preempted": preempted, "mean_delay_hours": delay,
        });
        assert_eq!(report, with(report.clone(), expected));
    }
}

#[tokio::test]
async fn status_fails_with_a_token_that_no_longer_works() {
    let server = Server::start().await;
    let made = server.cli("token create ada --json").json();
    let status = format!("status --token {}", made["token"].as_str().unwrap());
    assert!(server.cli(&status).ok().contains("You are ada"));
    server.cli(&format!("token revoke {}", made["id"].as_str().unwrap())).ok();
    server.cli(&status).fails(4, "your token did not work");
    let elsewhere = tempfile::tempdir().unwrap();
    run(earmark(elsewhere.path()).args(["status", "--url", &server.admin.url])).ok();
}

#[tokio::test]
async fn a_booking_that_outlives_its_command_says_how_to_give_it_back() {
    let server = Server::start().await;
    let book = "book --cpu 0.1 --for 8h --";
    server.cli(&format!("{book} no-such-program")).fails(127, "`earmark release 1`");
    server.cli("release 1").ok();

    let mut later = server.command(&["book", "--cpu=0.1", "--for=8h", "--at=in 1d", "--", "true"]);
    let waiting = later.stderr(std::process::Stdio::piped()).spawn().unwrap();
    eventually("the command is submitted", async || {
        (server.admin.get("/v1/applications/2").await.status == 200).then_some(())
    })
    .await;
    let pid = rustix::process::Pid::from_child(&waiting);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    let stopped = waiting.wait_with_output().unwrap();
    let said = String::from_utf8(stopped.stderr).unwrap();
    assert_eq!(stopped.status.code(), Some(130), "{said}");
    assert!(said.contains("is still held until") && said.contains("`earmark cancel 2`"), "{said}");
}

#[tokio::test]
async fn offers_say_why_the_request_itself_does_not_fit() {
    let server = Server::with_gpus(1).await;
    let taken = hour(43) + "46m32s520ms".parse::<earmark::model::Duration>().unwrap();
    server.cli(&format!("book --plan gpu --gpu 1 --for 1d --at {taken}")).ok();
    let ask = format!("offers --plan gpu --gpu 1 --for 2d --at {}", hour(0));
    let said = server.cli(&ask).ok();
    assert!(said.contains("does not fit") && said.contains("1 needed, 0 free"), "{said}");
    assert!(said.contains("for 1d19h46m "), "{said}");

    let answer = server.cli(&format!("{ask} --json")).json();
    assert_eq!(answer["refusal"]["code"], "no_room");
    assert_eq!(time(&answer["refusal"]["shortfall"][0]["start"]), taken);
    let offers = answer["items"].as_array().unwrap();
    let shorter = &offers.iter().find(|offer| offer["kind"] == "shorter").unwrap()["request"];
    assert_eq!(shorter["stages"][0]["duration"], "1d19h46m");
    let file = server.file("offer.json", &shorter.to_string());
    let elsewhere = server.cli(&format!("book --json --file {file} --at {}", hour(100))).json();
    assert_eq!(time(&elsewhere["start"]), hour(100));
}
