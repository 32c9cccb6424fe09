//! Real job logs from the Parallel Workloads Archive. Earliest-first has one right answer for each.

mod support;

use serde_json::{Value, json};
use support::*;

/// Each log with its requests, refusals and processor-hours.
const LOGS: [(&str, u32, u32, u32); 4] = [
    ("CTC-SP2-1996-3.1-cln", 77_205, 1_748, 1_933_222),
    ("NASA-iPSC-1993-3.1-cln", 18_066, 56, 120_516),
    ("KTH-SP2-1996-2.1-cln", 28_467, 493, 486_475),
    ("SDSC-BLUE-2000-4.2-cln", 232_536, 2_758, 17_921_754),
];

fn replays_exactly(
    mut command: std::process::Command,
    (name, requests, refused, hours): (&str, u32, u32, u32),
) -> Value {
    let log = outside("EARMARK_TEST_DATA", &format!("data/swf/{name}.swf.gz"));
    let report = run(command.arg(log).arg("--json")).json();
    let expected = json!({"requests": requests, "accepted": requests - refused, "refused": refused, "processor_hours": hours});
    assert_eq!(report, with(report.clone(), expected), "{name}");
    report
}

#[test]
fn each_log_replays_in_process() {
    for log in LOGS {
        let mut command = earmark(&std::env::temp_dir());
        command.arg("replay");
        replays_exactly(command, log);
    }
}

/// The fewest refusals of any of YARN's agents, in the order of [`LOGS`].
const YARN_REFUSES: [u32; 4] = [1_275, 56, 473, 2_625];

/// It takes a minute with `--release`, and far longer without.
#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn a_few_moves_halve_the_refusals() {
    for ((name, _, _, hours), yarn) in LOGS.into_iter().zip(YARN_REFUSES) {
        let log = outside("EARMARK_TEST_DATA", &format!("data/swf/{name}.swf.gz"));
        let report =
            run(earmark(&std::env::temp_dir()).args(["replay", "--movable", "--json"]).arg(log))
                .json();
        let number = |path| report.pointer(path).and_then(Value::as_f64).unwrap();
        assert!(
            2.0 * number("/refused") <= yarn.into() && number("/processor_hours") > hours.into(),
            "{report}"
        );
        assert!(number("/moves/median") <= 3.0 && number("/moves/mean") <= 6.0, "{report}");
    }
}

#[tokio::test]
async fn a_whole_log_replays_into_postgresql() {
    let server = Server::start().await;
    let report =
        replays_exactly(server.command(&["replay", "--server", &server.admin.url]), LOGS[0]);
    assert_eq!(
        server.cli("audit --json").json(),
        json!({"plans": 2, "reservations": report["accepted"], "findings": []})
    );
    assert_eq!(server.query("select count(*)::text from refusals").await, [LOGS[0].2.to_string()]);
}

/// It takes minutes unless built with `--release`.
#[tokio::test]
#[ignore = "long: run it with --ignored"]
async fn the_reported_hours_of_each_user_are_those_of_the_accepted_requests() {
    let (server, mut counted) =
        (Server::start().await, std::collections::BTreeMap::<_, i64>::new());
    replays_exactly(server.command(&["replay", "--server", &server.admin.url]), LOGS[3]);
    for booked in server.admin.client().all_reservations(Default::default()).await.unwrap() {
        let stage = &booked.terms.stages[0];
        *counted.entry(booked.terms.owner.to_string()).or_default() +=
            i64::from(stage.containers) * stage.duration.millis() / 60_000;
    }
    let query = "select owner, round(promised * 60) as minutes from user_hours(now(), 'infinity')";
    let report = run(&mut server.command(&["sql", "--json", query])).json();
    let reported =
        report["items"].as_array().unwrap().iter().map(|row| {
            (row["owner"].as_str().unwrap().to_owned(), row["minutes"].as_i64().unwrap())
        });
    assert_eq!(reported.collect::<std::collections::BTreeMap<_, _>>(), counted);
    assert_eq!((counted.values().sum::<i64>() + 30) / 60, i64::from(LOGS[3].3));
}

/// Each with its nodes, and what the mixed replay gave while a booking kept its first nodes and
/// unbooked work took the first with room: the hours lost, the mean delay and the refusals. The last
/// is the part of that loss that may remain.
const MIXES: [(usize, &str, f64, f64, f64, f64); 4] = [
    (2, "24", 47_185.0, 1.644, 0.0, 0.125),
    (0, "80", 39_216.0, 1.865, 0.0, 0.125),
    (2, "16", 64_911.0, 101.727, 1.0, 0.4),
    (0, "56", 48_436.0, 7.942, 0.0, 0.4),
];

#[test]
fn lending_loses_little_work_and_with_time_limits_none() {
    for (log, nodes, lost, delay, refused, part) in MIXES {
        let log = outside("EARMARK_TEST_DATA", &format!("data/swf/{}.swf.gz", LOGS[log].0));
        let variants = [(&[][..], part * lost, refused), (&["--time-limits"], 0.0, refused + 20.0)];
        for (flags, most_lost, most_refused) in variants {
            let mut command = earmark(&std::env::temp_dir());
            command.args(["replay", "--json", "--first", "6000", "--nodes", nodes]).args(flags);
            let report = run(command.arg(&log)).json();
            let number = |field| report[field].as_f64().unwrap();
            assert_eq!((number("undelivered_hours"), number("unfinished")), (0.0, 0.0), "{report}");
            assert!(number("lost_hours") <= most_lost, "{report}");
            assert!(
                number("refused") <= most_refused && number("mean_delay_hours") < delay,
                "{report}"
            );
        }
    }
}
