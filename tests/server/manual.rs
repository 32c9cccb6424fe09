//! The manual's links and examples. Its SQL is run in `history`, and its backups in `operations`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use chrono::Timelike;
use regex_lite::Regex;
use serde_json::{Value, json};

use crate::support::*;

/// A block with any of these needs more than a server, or never ends. It is only parsed.
const NOT_RUN: [&str; 6] =
    ["cargo ", "docker ", "kubectl ", "$BACKUP", "earmark serve", "earmark demo"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        docs.filter(|path| path.extension().unwrap() == "md").chain([root().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|one| one[1].to_owned()).collect()
}

fn blocks(language: &str, text: &str) -> Vec<String> {
    found(&format!("(?s)```{language}\n(.*?)```"), text)
}

#[test]
fn every_link_and_path_leads_somewhere() {
    for (page, text) in pages() {
        for link in found(r"\]\(([^):]+)\)", &text) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{page:?}: {link}");
            let slug = |heading: &String| {
                heading.to_lowercase().replace(' ', "-").replace(['\'', ','], "")
            };
            let headings = || found("(?m)^#+ (.*)", &fs::read_to_string(&target).unwrap());
            assert!(
                anchor.is_empty() || headings().iter().any(|one| slug(one) == anchor),
                "{page:?}: {link}"
            );
        }
        for path in found(r"`((?:src|tests|deploy|migrations|\.ci)/[^` ]*)", &text) {
            assert!(root().join(&path).exists(), "{page:?}: {path}");
        }
    }
}

fn shell(script: &str, folder: &Path) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_earmark")).parent().unwrap();
    let mut command = Command::new("bash");
    command.args(["-ec", script]).current_dir(folder).env_clear();
    command.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    command
}

#[test]
fn every_command_and_flag_that_is_named_exists() {
    let folder = tempfile::tempdir().unwrap();
    for (page, text) in pages() {
        for line in found(r"(?m)(?:`|^ *)(earmark [a-z][^`#>\[\n]*)(?:`|#|>|\[|$)", &text) {
            let in_code =
                text.contains(&format!("`{line}")) || blocks("sh", &text).concat().contains(&line);
            if in_code {
                let line = line.split(" -- ").next().unwrap();
                let ran = run(&mut shell(&format!("{line} --help"), folder.path()));
                // The text may have a placeholder for a value, or none.
                assert!(
                    ran.code == Some(0) || ran.stderr.contains(" value "),
                    "{page:?}: {line}: {ran:?}"
                );
            }
        }
    }
}

/// What the examples take for granted: a large machine, two more plans, and seven reservations.
async fn site(is_new: bool) -> Server {
    let server = Server::start_with(&["--cpu=512", "--memory=4Ti", "--gpu=128"]).await;
    if !is_new {
        server.cli("plan set cpu --cpu 64").ok();
        server.cli("plan set gpu --gpu 32 --cpu 256 --memory 2Ti").ok();
        (0..7).for_each(|_| drop(server.cli("book --cpu 1 --for 1h").ok()));
        server.cli("token create bob").ok();
        server.cli("group set ml bob").ok();
    }
    let queues = "<configuration><property><name>yarn.scheduler.capacity.root.queues</name><value>a</value></property>
        <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>100</value></property></configuration>";
    server.file("capacity-scheduler.xml", queues);
    server.file(
        "last-year.swf.gz",
        "; MaxProcs: 8\n1 0 5 100 2 -1 -1 2 -1 -1 1 7 -1 -1 -1 -1 -1 -1\n",
    );
    server
}

#[tokio::test]
async fn the_examples_run() {
    // There it is about noon, so "friday 08:00" is never too soon.
    let zone = format!("Etc/GMT{:+}", chrono::Utc::now().hour() as i32 - 12);
    let stand_in = Regex::new(r" -- (make|python) [^#\n]*|earmark watch .*").unwrap();
    let mut count = 0;
    for (page, text) in pages() {
        let mut scripts = blocks("sh", &text);
        scripts.retain(|script| !NOT_RUN.iter().any(|word| script.contains(word)));
        if scripts.is_empty() && blocks("(?:toml|json)", &text).is_empty() {
            continue;
        }
        let server = site(page.ends_with("getting-started.md")).await;
        let files = blocks("toml", &text)
            .into_iter()
            .map(|settings| server.file("cluster.toml", &settings));
        let apply = |flags: &str| {
            files.clone().for_each(|file| drop(server.cli(&format!("apply {file}{flags}")).ok()))
        };
        apply(" --dry-run");
        for document in blocks("json", &text) {
            let mut document: Value = serde_json::from_str(&document).unwrap();
            if document["stages"].is_null() {
                let node = json!({"capacity": {"cpu": 64}, "labels": document["labels"]});
                server.admin.put("/v1/nodes/n1", node).await.is(201);
                server.admin.post("/v1/applications", json!({"job": document})).await.is(201);
            } else {
                document.as_object_mut().unwrap().retain(|_, time| {
                    time.as_str()
                        .is_none_or(|time| time.parse::<earmark::model::Timestamp>().is_err())
                });
                server.admin.book(document).await.is(201);
            }
        }
        for script in scripts {
            let script = stand_in.replace_all(&script, |found: &regex_lite::Captures| {
                found.get(1).map_or("", |_| " -- true ")
            });
            let script = script
                .replace("http://127.0.0.1:7400", &server.admin.url)
                .replace("curl ", "curl --fail ");
            let mut command = shell(&script, server.data_dir().parent().unwrap());
            command.envs(
                server.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))),
            );
            let ran = run(command.env("EARMARK_TOKEN", &server.admin.token).env("TZ", &zone));
            assert_eq!(ran.code, Some(0), "{page:?}: {script}: {ran:?}");
            count += 1;
            // Later examples build on the page's settings.
            apply(" --force");
        }
    }
    assert!(count >= 12, "only {count} examples were found");
}
