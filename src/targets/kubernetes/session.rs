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
    cluster::{self, Cluster},
    comparison::Comparison,
    kind::Key,
    steps::{Phase, Step, Steps},
};
use crate::{
    delivery::{Amounts, History, Inventory, Snapshot},
    model::{ReservationId, Timestamp},
    targets::NodeUse,
};

/// How often an idle follower makes sure that the cluster still answers, and looks at it all again.
const RESYNC: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a pass waits to see the writes of the one before. Without them it could give a container twice.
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
    nodes: Option<Inventory>,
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
        history: &mut History,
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
        let mut cluster = Cluster::new();
        let mut owed = target.owed.subscribe();
        let mut resync = interval(RESYNC);
        resync.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last = Outcome { ended: Instant::now(), due: Timestamp::MIN, rest: Duration::ZERO };
        loop {
            let wait = session.wait(&cluster, &last);
            if wait.is_zero() {
                let snapshot = owed.borrow_and_update().clone();
                last = session.pass(&snapshot, &mut cluster, history).await?;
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
        history: &mut History,
    ) -> Result<Outcome> {
        let now = (self.clock)();
        let began = Instant::now();
        self.publish_nodes(cluster);
        let plans = owed.plans.values().map(|plan| &**plan);
        let (dry_run, real): (Vec<_>, Vec<_>) =
            plans.partition(|plan| plan.settings.target.is_dry_run());
        let pods: Vec<_> = cluster.pods().collect();
        let real = Comparison::of(&real, &pods, now);
        let mut dry_run =
            Comparison::of(&dry_run, if dry_run.is_empty() { &[] } else { &pods }, now);
        let steps = Steps::toward(&real, cluster, now);
        let supposed = Steps::toward(&dry_run, cluster, now).all.into_iter();
        let would = supposed.filter(|step| step.phase != Phase::Remove).map(|step| step.what);
        let idle_due = self.record(&real, &mut dry_run, history, now);
        let deciding = began.elapsed();

        let written = self.take(&steps.all).await?;
        let report = Report {
            last_pass: Some((now, began.elapsed())),
            away: None,
            problem: self.problem(&steps),
            shortfall: shortfall(&real, &steps),
            would: would.take(MOST_LISTED).collect(),
        };
        if std::mem::replace(&mut *self.target.report.lock(), report).away.is_some() {
            tracing::info!("the cluster answers again");
        }
        let due = steps.due.min(dry_run.due).min(idle_due);
        cluster.has_changed = written.len() + self.failures.len() < steps.all.len();
        cluster.awaited = written.into_iter().collect();
        Ok(Outcome { ended: Instant::now(), due, rest: 4 * deciding })
    }

    /// Tells the plans what the nodes have, and what runs there.
    fn publish_nodes(&mut self, cluster: &mut Cluster) {
        if std::mem::take(&mut cluster.has_resized) {
            let nodes = cluster.capacity();
            if self.nodes.as_ref() != Some(&nodes) {
                self.target.tell(|news| news.nodes = Some(self.nodes.insert(nodes).clone()));
            }
        }
        let workload = self.nodes.as_ref().map(|nodes| cluster.workload(nodes)).unwrap_or_default();
        *self.target.node_use.lock() =
            NodeUse { workload: workload.into(), running: Some(cluster.running()) };
    }

    /// Returns when the idle rule is next due.
    fn record<'p>(
        &self,
        real: &Comparison<'p>,
        dry_run: &mut Comparison<'p>,
        history: &mut History,
        now: Timestamp,
    ) -> Timestamp {
        // A dry run evicts and delivers nothing, so it counts only for who is present.
        for sighting in &mut dry_run.sightings {
            sighting.is_preempted = false;
        }
        let sightings = real.sightings.iter().chain(&dry_run.sightings);
        let readings = real.near.iter().map(|(id, near)| (*id, &near.plan.name, &near.reading));
        self.target.tell(|news| {
            history.note_occupants(sightings, &mut news.entries, now);
            history.note_slots(readings, &mut news.entries, now)
        })
    }

    fn problem(&self, steps: &Steps) -> Option<String> {
        let failures = self.failures.values().map(|failure| &failure.problem);
        let mut problems = steps.problems.iter().chain(failures);
        let first = problems.next()?;
        Some(match problems.count() {
            0 => first.clone(),
            more => format!("{first} (and {more} more)"),
        })
    }

    /// Takes the steps, phase by phase, and returns what it wrote to. A step that the cluster
    /// refuses is tried again later and delays no other. Any other failure ends the session.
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

/// Why each reservation has less than it asks for.
fn shortfall(comparison: &Comparison, steps: &Steps) -> BTreeMap<ReservationId, String> {
    let mut shortfall = BTreeMap::new();
    for (id, near) in &comparison.near {
        if let Some(why) = &near.shortfall {
            shortfall.insert(*id, why.clone());
        } else if let Some(namespace) = &near.reservation.terms.namespace
            && near.reading.owed.has_any()
            && steps.not_in_force.contains(namespace.as_str())
        {
            shortfall.insert(*id, format!("the quota of {namespace} is not yet in force"));
        }
    }
    shortfall
}
