//! What comes from YARN itself: recorded exchanges, queue files, and a client written for it.

#[path = "../support/mod.rs"]
mod support;

use std::{collections::BTreeMap, path::PathBuf, process::Command};

use serde_json::{Value, json};
use support::*;

fn data(path: &str) -> PathBuf {
    outside("EARMARK_TEST_DATA", path)
}

fn read(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(data(path)).unwrap()).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn python(script: PathBuf) -> Command {
    let mut command = Command::new("python3");
    command.arg("-B").arg(script).env("no_proxy", "*");
    command
}

#[tokio::test]
async fn recorded_exchanges_get_the_same_statuses_and_shapes() {
    let server = Server::start().await;
    let header = format!("Authorization: Bearer {}", server.admin.user("ada").await.token);
    for file in ["cases/yarn-rest.json", "cases/yarn-rest-3.4.json"] {
        for plan in items(&read(file)["plans"]) {
            let percent = |name| format!("{}%", plan["quota"][name]);
            let quota = plan["quota"].is_object().then(|| {
                let window = format!("{}ms", plan["quota"]["window_ms"]);
                json!({"peak": percent("instantaneous_max_pct"), "average": percent("average_pct"), "window": window})
            });
            let capacity =
                json!({"cpu": plan["vcores"], "memory": format!("{}Mi", plan["memory_mb"])});
            let path = format!("/v1/plans/{}", plan["queue"].as_str().unwrap());
            let reply =
                server.admin.put(&path, json!({"capacity": capacity, "quota": quota})).await;
            assert!(reply.status < 300, "{reply:?}");
        }
        let mut player = python(data("cases/yarn_rest.py"));
        let said = run(player.arg(data(file)).args([&server.admin.url, "-H", &header])).ok();
        assert_eq!(said, "0 mismatches\n");
    }
    server.cli("audit").ok();
}

#[tokio::test]
async fn the_python_client_works_with_a_token_and_with_a_trusted_name() {
    let server = Server::start_with(&["--yarn-trust-user-name"]).await;
    server.cli("plan set dedicated --cpu 8 --memory 8Gi").ok();
    for token in [Some(server.admin.user("ada").await.token), None] {
        let mut client =
            python(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/yarn/client.py").into());
        assert_eq!(run(client.arg(&server.admin.url).args(token)).ok(), "done\n");
    }
}

/// The percentages of a queue and all above it, multiplied.
fn part_of_cluster(queues: &BTreeMap<&str, &Value>, path: &str, share: &str) -> f64 {
    let percent = queues[path][share].as_str().unwrap_or("100%").trim_end_matches('%');
    let above = path.rsplit_once('.').map(|(parent, _)| part_of_cluster(queues, parent, share));
    percent.parse::<f64>().unwrap() / 100.0 * above.unwrap_or(1.0)
}

fn part_among_siblings(queues: &BTreeMap<&str, &Value>, path: &str) -> f64 {
    let parent = |path: &str| path.rsplit_once('.').map(|(parent, _)| parent.to_owned());
    let weight = |path: &str| queues[path]["weight"].as_f64().unwrap();
    let siblings = queues.keys().filter(|other| parent(other) == parent(path));
    weight(path) / siblings.map(|sibling| weight(sibling)).sum::<f64>()
}

fn by_path(queues: &Value) -> BTreeMap<&str, &Value> {
    items(queues).map(|queue| (queue["path"].as_str().unwrap(), queue)).collect()
}

#[tokio::test]
async fn queue_files_give_the_queues_and_shares_that_yarn_makes_of_them() {
    let cases = read("cases/yarn-config.json");
    assert!(items(&cases["files"]).any(|case| case["accepted"] == true));
    for case in items(&cases["files"]) {
        let name = case["file"].as_str().unwrap();
        let server = Server::start_with(&["--no-worker"]).await;
        let file = data(&format!("data/yarn-config/{name}"));
        let imported = run(server.command(&["import", "yarn"]).arg(file));
        if case["accepted"] == false && imported.code != Some(0) {
            imported.fails(2, &format!("{name}: line {}: ", case["line"]));
            continue;
        }
        server.cli(&format!("apply {}", server.file("imported.toml", &imported.ok()))).ok();
        if case["accepted"] == false {
            continue;
        }
        let (tree, plans) = (
            server.admin.get("/v1/queues").await.is(200),
            server.admin.get("/v1/plans").await.is(200),
        );
        let (theirs, mut ours) = (by_path(&case["queues"]), by_path(&tree["items"]));
        // The plans add leaves, and the plan `default` its queue.
        ours.retain(|path, _| theirs.contains_key(path) || !path.ends_with(".default"));
        assert!(ours.keys().eq(theirs.keys()), "{name}: {:?}", ours.keys());
        for (path, queue) in &theirs {
            let shares = match case["scheduler"] == "fair" {
                true => {
                    vec![(part_among_siblings(&ours, path), part_among_siblings(&theirs, path))]
                }
                false => Vec::from([("guarantee", "capacity"), ("maximum", "maximum")].map(
                    |(here, there)| {
                        (part_of_cluster(&ours, path, here), queue[there].as_f64().unwrap())
                    },
                )),
            };
            assert!(shares.iter().all(|(a, b)| (a - b).abs() < 1e-6), "{name} {path}: {shares:?}");
            let has_plan = items(&plans["items"]).any(|plan| plan["target"]["queue"] == *path);
            assert_eq!(has_plan, queue["reservable"] == true, "{name} {path}");
        }
    }
}
