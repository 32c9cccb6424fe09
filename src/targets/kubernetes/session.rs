//! One connection to the cluster, from its first lists to its first failure.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use kube::{Client, Config};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{
    Clock, Kubernetes, Report,
    cluster::{self, Cluster, Key},
    locked,
    steps::{Phase, Step, Steps},
};
use crate::{
    delivery::{Ledger, Nodes, Snapshot, Standing, compare},
    model::Timestamp,
    targets::NodeUse,
};

/// How often an idle follower makes sure that the cluster still answers, and looks at it all again.
const RESYNC: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a pass waits to see the writes of the one before. Without them it could give a seat twice.
const ECHO_TIMEOUT: Duration = Duration::from_secs(3);
const CALLS_AT_ONCE: usize = 16;
/// A pass leaves the rest to the next, so that a slot which opens meanwhile goes first.
const CALLS_PER_PASS: usize = 128;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const MOST_LISTED: usize = 200;

pub struct Session<'a> {
    target: &'a Kubernetes,
    clock: Clock<'a>,
    client: Client,
    /// What the plans were last told.
    nodes: Option<Nodes>,
    failures: BTreeMap<Key, Failure>,
}

struct Failure {
    problem: String,
    pause: Duration,
    retry_at: Instant,
}

/// What a pass leaves for the next.
struct Outcome {
    ended: Instant,
    /// The next change point.
    due: Timestamp,
    /// How long changes in the cluster wait, so that a busy one cannot keep a core to itself.
    rest: Duration,
}

impl<'a> Session<'a> {
    /// Returns once no plan is left, and what was made for the plans has been removed.
    pub async fn follow(
        target: &'a Kubernetes,
        ledger: &mut Ledger,
        clock: Clock<'a>,
    ) -> Result<()> {
        let mut config = Config::infer()
            .await
            .context("there is no service account, and no usable kubeconfig")?;
        // The library would repeat an eviction that a budget refuses, for minutes.
        config.default_retry = false;
        let client = Client::try_from(config).context("cannot use the kubeconfig")?;
        let mut news = cluster::watch(&client).ready_chunks(1024);
        let mut session = Self { target, clock, client, nodes: None, failures: BTreeMap::new() };
        let (mut cluster, mut owed) = (Cluster::new(), target.owed.subscribe());
        let mut resync = interval(RESYNC);
        resync.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last = Outcome { ended: Instant::now(), due: Timestamp::MIN, rest: Duration::ZERO };
        loop {
            let wait = session.wait(&cluster, &last);
            if wait.is_zero() {
                let snapshot = owed.borrow_and_update().clone();
                last = session.pass(&snapshot, &mut cluster, ledger).await?;
                if snapshot.plans.is_empty() && cluster.awaited.is_empty() {
                    return Ok(());
                }
                continue;
            }
            tokio::select! {
                Some(news) = news.next() => news.into_iter().try_for_each(|one| cluster.take_in(one))?,
                _ = owed.changed() => cluster.has_changed = true,
                _ = resync.tick() => {
                    let answer = timeout(CALL_TIMEOUT, session.client.apiserver_version()).await;
                    answer.context("the cluster does not answer")?.context("cannot reach the cluster")?;
                    cluster.has_changed = true;
                }
                // The wall clock may jump, so no wait trusts it for long.
                () = sleep(wait.min(Duration::from_secs(1))) => {}
            }
        }
    }

    /// How long it is until the next pass, unless there is news first.
    fn wait(&self, cluster: &Cluster, last: &Outcome) -> Duration {
        let after = |pause: Duration| pause.saturating_sub(last.ended.elapsed());
        let retries =
            self.failures.values().map(|failure| failure.retry_at.duration_since(Instant::now()));
        let wait = retries
            .chain(cluster.has_changed.then(|| after(last.rest)))
            .fold((last.due - (self.clock)()).into(), Duration::min);
        match (cluster.is_whole(), cluster.awaited.is_empty()) {
            (false, _) => Duration::MAX,
            (true, false) => wait.max(after(ECHO_TIMEOUT)),
            (true, true) => wait,
        }
    }

    async fn pass(
        &mut self,
        owed: &Snapshot,
        cluster: &mut Cluster,
        ledger: &mut Ledger,
    ) -> Result<Outcome> {
        let (now, began) = ((self.clock)(), Instant::now());
        let borrowed = cluster.held_by(Standing::Borrower);
        *self.target.node_use.lock() = NodeUse { borrowed, running: Some(cluster.running()) };
        if std::mem::take(&mut cluster.has_resized) {
            let nodes = cluster.capacity();
            if self.nodes.as_ref() != Some(&nodes) {
                self.target.tell(|news| news.nodes = Some(self.nodes.insert(nodes).clone()));
            }
        }
        let (dry_run, real): (Vec<_>, Vec<_>) = owed
            .plans
            .values()
            .map(|plan| &**plan)
            .partition(|plan| plan.settings.target.is_dry_run());
        let occupants: Vec<_> = cluster.pods().map(|pod| &pod.occupant).collect();
        let real = compare(&real, &occupants, now);
        let dry_run = compare(&dry_run, if dry_run.is_empty() { &[] } else { &occupants }, now);
        let steps = Steps::toward(&real, cluster, now);
        let supposed = Steps::toward(&dry_run, cluster, now).all.into_iter();
        let would = supposed.filter(|step| step.phase != Phase::Remove).map(|step| step.what);
        let idle_due =
            self.target.tell(|news| ledger.note(&real, &dry_run, &mut news.entries, now));
        let deciding = began.elapsed();

        let written = self.take(&steps.all).await?;
        let shortfall = real.uses.iter().filter_map(|(id, one)| {
            let namespace = one.reservation.terms.namespace.as_ref();
            let unsettled =
                namespace.filter(|name| one.is_open && steps.unsettled.contains(name.as_str()));
            let unsettled =
                unsettled.map(|name| format!("the quota of {name} is not yet in force"));
            Some((*id, one.shortfall.clone().or(unsettled)?))
        });
        let mut problems =
            steps.problems.iter().chain(self.failures.values().map(|failure| &failure.problem));
        let problem = problems.next().map(|first| match problems.count() {
            0 => first.clone(),
            more => format!("{first} (and {more} more)"),
        });
        let report = Report {
            last_pass: Some((now, began.elapsed())),
            away: None,
            problem,
            shortfall: shortfall.collect(),
            would: would.take(MOST_LISTED).collect(),
        };
        if std::mem::replace(&mut *locked(&self.target.report), report).away.is_some() {
            tracing::info!("the cluster answers again");
        }
        let due = steps.due.min(dry_run.due).min(idle_due);
        cluster.has_changed = written.len() + self.failures.len() < steps.all.len();
        cluster.awaited = written.into_iter().collect();
        Ok(Outcome { ended: Instant::now(), due, rest: 4 * deciding })
    }

    /// Takes the steps, phase by phase, and returns what it wrote to. A step that the cluster
    /// refuses is tried again later and holds up no other. Any other failure ends the session.
    async fn take(&mut self, steps: &[Step]) -> Result<Vec<Key>> {
        let now = Instant::now();
        let mut old = std::mem::take(&mut self.failures);
        self.failures = steps.iter().filter_map(|step| old.remove_entry(&step.key)).collect();
        let is_due = |step: &&Step| {
            self.failures.get(&step.key).is_none_or(|failure| failure.retry_at <= now)
        };
        let due: Vec<_> = steps.iter().filter(is_due).take(CALLS_PER_PASS).collect();
        let mut written = Vec::new();
        for phase in due.chunk_by(|one, other| one.phase == other.phase) {
            let client = &self.client;
            let calls = phase.iter().map(|step| async move {
                (*step, timeout(CALL_TIMEOUT, step.call.make(client, &step.key)).await)
            });
            let mut answers = stream::iter(Vec::from_iter(calls)).buffer_unordered(CALLS_AT_ONCE);
            while let Some((Step { key, what, .. }, answer)) = answers.next().await {
                let before = self.failures.remove(key);
                match answer.with_context(|| format!("cannot {what}"))? {
                    Ok(()) => {
                        tracing::info!("Kubernetes: {what}");
                        written.push(key.clone());
                    }
                    Err(kube::Error::Api(status)) => {
                        let problem = format!("cannot {what}: {}", status.message);
                        if before.is_none() {
                            tracing::warn!("{problem}");
                        }
                        let pause = before
                            .map_or(FIRST_RETRY, |before| LONGEST_RETRY.min(2 * before.pause));
                        self.failures
                            .insert(key.clone(), Failure { problem, pause, retry_at: now + pause });
                    }
                    Err(error) => return Err(error).context(format!("cannot {what}")),
                }
            }
        }
        Ok(written)
    }
}
