//! Real workers, and the jobs that fill them.

use std::process::Child;

use earmark::model::{Duration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Server, User, column, eventually, with};

pub struct Worker(pub Child);

impl Worker {
    /// With two cores and two GPUs. It joins by the command that the server prints.
    pub async fn join(server: &Server, name: &str) -> Self {
        Self::join_with(server, name, &[]).await
    }

    pub async fn join_with(server: &Server, name: &str, settings: &[(&str, &str)]) -> Self {
        let printed = server.cli(&format!("nodes add {name}")).ok();
        let words: Vec<_> = printed.split_whitespace().map(|word| word.replace('\'', "")).collect();
        let mut command = server.command(&[
            &words[3],
            &words[4],
            "--cpu",
            "2",
            "--gpu",
            "2",
            "--address",
            "127.0.0.1",
        ]);
        command
            .envs(words[..2].iter().filter_map(|setting| setting.split_once('=')))
            .envs(settings.iter().copied())
            .env("EARMARK_LOG", "error");
        let session =
            async || server.query("select session from nodes where session is not null").await;
        let (before, worker) = (session().await, Self(command.spawn().unwrap()));
        eventually("the worker joins", async || (session().await != before).then_some(())).await;
        worker
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.0.try_wait().is_ok_and(|status| status.is_none()) {
            kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
            self.0.wait().unwrap();
        }
    }
}

/// Prints when it starts and whenever it gets SIGTERM, which it otherwise ignores.
pub const STUBBORN: &str = "trap 'echo term $(date +%s%3N)' TERM; echo start $(date +%s%3N); while :; do sleep 1000 & wait; done";

impl User {
    /// Submits a job of one-GPU containers, and returns its id.
    pub async fn job(&self, script: &str, containers: u32, gang: u32, more: Value) -> String {
        let job = json!({"resources": {"gpu": 1}, "containers": containers, "gang": gang, "command": ["sh", "-c", script]});
        self.post("/v1/applications", with(json!({"job": job}), more)).await.is(201)["id"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Books so many GPUs, and has a job wait for them.
    pub async fn job_in_slot(
        &self,
        script: &str,
        containers: u32,
        start: Timestamp,
        length: Duration,
    ) -> String {
        let stages =
            json!([{"resources": {"gpu": 1}, "containers": containers, "duration": length}]);
        let booked = self
            .book(json!({"earliest_start": start, "deadline": start + length, "stages": stages}))
            .await
            .is(201);
        self.job(script, containers, containers, json!({"reservation": booked["id"]})).await
    }

    /// Waits for so many lines that start with a word, and returns the number after each.
    pub async fn printed(&self, id: &str, word: &str, count: usize) -> Vec<i64> {
        let (mut cursor, mut numbers) = (json!(0), Vec::new());
        eventually(&format!("application {id} prints {word}"), async || {
            let logs = self
                .get(&format!("/v1/applications/{id}/logs?cursor={cursor}&wait=1s"))
                .await
                .is(200);
            let text: String = column(&logs, "data")
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str)
                .collect();
            numbers.extend(
                text.lines().filter_map(|line| line.strip_prefix(word)?.trim().parse::<i64>().ok()),
            );
            cursor = logs["cursor"].clone();
            (numbers.len() >= count).then(|| numbers[..count].to_vec())
        })
        .await
    }
}
