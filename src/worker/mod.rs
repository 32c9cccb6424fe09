//! The process on a node that runs containers. It reports what it has, is told all that it should
//! have, and closes the gap.

mod account;
mod cgroup;
mod keeper;
mod launch;
mod machine;
mod output;
mod processes;
mod scratch;
mod sharing;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::{sync::mpsc, time::sleep};

use self::{
    cgroup::Cgroups,
    launch::{Launched, Launcher, News},
    scratch::Scratch,
};
pub use self::{
    keeper::keep,
    launch::this_program,
    machine::{Machine, host_name, label},
};
use crate::{
    client::Client,
    model::{
        self, Amount, NodeName,
        cluster::{ContainerId, Exit, NodeSpec, Orders, Phase, Report, Yielded},
    },
};

const RETRY: Duration = Duration::from_millis(100);
/// How long containers get when the worker itself is stopped.
const LAST_GRACE: Duration = Duration::from_secs(3);
/// How long a worker whose server has crashed keeps its containers for the next one.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(300);

pub struct Options {
    pub client: Client,
    pub url: String,
    pub name: NodeName,
    pub spec: NodeSpec,
    /// Where it notes what to clean up after a crash.
    pub state_dir: PathBuf,
    pub work_dir: PathBuf,
    /// The server that started it, if one did. Once that is gone, it stays only for its containers.
    pub parent: Option<u32>,
}

struct Worker {
    launcher: Launcher,
    orders: Orders,
    containers: BTreeMap<ContainerId, Launched>,
    exits: BTreeMap<ContainerId, Option<i32>>,
    /// Those that it has stopped to give shared memory back, and how much they held.
    yielded: BTreeMap<ContainerId, Amount>,
    /// Those that have ended, and whose output is still on its way.
    sending: BTreeSet<ContainerId>,
    has_joined: bool,
    /// The server has yet to hear of a start, an exit, or a change in what booked work holds.
    has_news: bool,
}

/// Works until `stop` completes, or the server no longer knows this node.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let Options { client, url, name, mut spec, state_dir, work_dir, parent } = options;
    tokio::pin!(stop);
    let scratch = tokio::select! {
        scratch = Scratch::claim(&state_dir, &work_dir, &name, parent.is_some()) => scratch?,
        () = &mut stop => return Ok(()),
    };
    let cgroups = Cgroups::set_up(scratch.id());
    match &cgroups {
        Ok(_) => tracing::info!("containers are held to their CPU and memory by cgroups"),
        Err(why) => tracing::warn!("containers are not held to their CPU and memory here: {why:#}"),
    }
    spec.enforces_limits = cgroups.is_ok();
    spec.session = scratch.id().parse().ok();
    spec.single_account = !rustix::process::geteuid().is_root();
    let (news, mut inbox) = mpsc::unbounded_channel();
    let launcher = Launcher {
        // The worker repeats its calls itself, with what it knows by then.
        client: tokio::sync::watch::Sender::new(client.with_patience(Duration::ZERO)),
        url,
        name,
        spec,
        scratch,
        cgroups: cgroups.ok(),
        news,
    };
    let mut worker = Worker {
        launcher,
        orders: Orders::default(),
        containers: BTreeMap::new(),
        exits: BTreeMap::new(),
        yielded: BTreeMap::new(),
        sending: BTreeSet::new(),
        has_joined: false,
        has_news: false,
    };
    let outcome = tokio::select! {
        outcome = worker.serve(&mut inbox, parent, &state_dir) => outcome,
        () = stop => Ok(()),
    };
    worker.stop_all(&mut inbox).await;
    if worker.has_joined && outcome.is_ok() {
        // Giving up the session tells the server at once that the containers are gone, at no fault
        // of theirs, and that no more may come.
        let Launcher { client, name, spec, .. } = &worker.launcher;
        let client = client.borrow().clone();
        let _ = tokio::time::timeout(
            LAST_GRACE,
            client.register(name, &NodeSpec { session: None, ..spec.clone() }),
        )
        .await;
    }
    outcome
}

impl Worker {
    async fn serve(
        &mut self,
        inbox: &mut mpsc::UnboundedReceiver<News>,
        parent: Option<u32>,
        data_dir: &Path,
    ) -> Result<()> {
        let name = self.launcher.name.clone();
        let spec = self.launcher.spec.clone();
        let mut away_since = None::<Instant>;
        loop {
            if parent.is_some_and(|parent| parent != std::os::unix::process::parent_id()) {
                if !self.is_worth_outliving_its_server(away_since) {
                    return Ok(());
                }
                self.find_next_server(data_dir)?;
            }
            let client = self.launcher.client.borrow().clone();
            let report = self.report();
            let has_joined = self.has_joined;
            let call = async {
                if !has_joined {
                    client.register(&name, &spec).await?;
                    tracing::info!("node {name} has joined with {}", spec.capacity);
                }
                client.heartbeat(&name, &report).await
            };
            let is_waiting = has_joined && !self.has_news;
            // Only a call that is waiting is cut short, so a stream of exits cannot starve the calls.
            let answer = tokio::select! {
                answer = call => answer,
                Some(news) = inbox.recv(), if is_waiting => {
                    self.note(news);
                    continue;
                }
                () = self.watch_booked_work(report.booked_work_memory), if is_waiting => {
                    self.has_news = true;
                    continue;
                }
            };
            match answer {
                Ok(orders) => {
                    self.has_joined = true;
                    self.has_news = false;
                    away_since = None;
                    if (orders.epoch, orders.version) >= (self.orders.epoch, self.orders.version) {
                        self.orders = orders;
                    }
                }
                Err(error) if !error.is_passing() => {
                    return Err(error).context("the server turned this node away");
                }
                Err(error) => {
                    if away_since.is_none() {
                        tracing::warn!("{error}; containers carry on, and the worker keeps trying");
                    }
                    away_since.get_or_insert_with(Instant::now);
                    sleep(RETRY).await;
                }
            }
            while let Ok(news) = inbox.try_recv() {
                self.note(news);
            }
            self.obey();
        }
    }

    fn is_worth_outliving_its_server(&self, away_since: Option<Instant>) -> bool {
        let is_idle = self.is_done() && self.exits.is_empty();
        let has_waited_enough = away_since.is_some_and(|since| since.elapsed() > ORPHAN_PATIENCE);
        !is_idle && !has_waited_enough && self.launcher.scratch.is_wanted()
    }

    /// The next server in the data folder may listen elsewhere.
    fn find_next_server(&mut self, data_dir: &Path) -> Result<()> {
        if let Ok(url) = std::fs::read_to_string(data_dir.join("url"))
            && url.trim() != self.launcher.url
        {
            self.launcher.url = url.trim().into();
            let moved = self.launcher.client.borrow().at(url.trim())?;
            self.launcher.client.send_replace(moved);
        }
        Ok(())
    }

    fn report(&self) -> Report {
        Report {
            session: self.launcher.spec.session.clone(),
            running: self.containers.keys().copied().collect(),
            ended: self
                .exits
                .iter()
                .map(|(id, exit_code)| Exit { id: *id, exit_code: *exit_code })
                .collect(),
            yielded: self
                .yielded
                .iter()
                .filter(|(id, _)| self.exits.contains_key(id))
                .map(|(id, held)| Yielded { id: *id, held: *held })
                .collect(),
            sending: self.sending.iter().copied().collect(),
            booked_work_memory: self.booked_work_memory(),
            epoch: self.orders.epoch,
            version: self.orders.version,
            wait: model::Duration::SECOND.times(if self.has_news { 0 } else { 10 }),
        }
    }

    fn is_done(&self) -> bool {
        self.containers.is_empty() && self.sending.is_empty()
    }

    fn note(&mut self, news: News) {
        match news {
            News::Exited { id, exit_code, is_sending } => {
                self.containers.remove(&id);
                self.exits.insert(id, Some(exit_code));
                if is_sending {
                    self.sending.insert(id);
                }
            }
            News::Sent(id) => drop(self.sending.remove(&id)),
        }
        self.has_news = true;
    }

    fn obey(&mut self) {
        self.share_memory();
        let orders: BTreeMap<_, _> =
            self.orders.containers.iter().map(|order| (order.id, order)).collect();
        self.exits.retain(|id, _| orders.contains_key(id));
        self.yielded.retain(|id, _| orders.contains_key(id));
        for (id, container) in &mut self.containers {
            container.follow(orders.get(id).copied());
        }
        for (id, order) in orders {
            if self.containers.contains_key(&id) || self.exits.contains_key(&id) {
                continue;
            }
            if self.has_no_memory_for(order) {
                self.yielded.insert(id, 0);
            }
            let may_start = order.phase < Phase::Stop && !self.yielded.contains_key(&id);
            let ask = match &order.ask {
                Some(ask) if may_start => ask,
                _ => {
                    self.exits.insert(id, None);
                    self.has_news = true;
                    continue;
                }
            };
            let taken = self
                .containers
                .values()
                .flat_map(|container| &container.devices)
                .chain(&self.orders.devices_out);
            // A device may still be with a container that is being killed.
            if let Some(devices) =
                self.launcher.free_devices(ask, &taken.copied().collect::<Vec<_>>())
            {
                self.containers.insert(id, self.launcher.launch(order, ask, devices));
                self.has_news = true;
            }
        }
    }

    async fn stop_all(&mut self, inbox: &mut mpsc::UnboundedReceiver<News>) {
        for phase in [Phase::Stop, Phase::Kill] {
            for container in self.containers.values_mut() {
                container.enter(phase);
            }
            let deadline = tokio::time::Instant::now() + LAST_GRACE;
            while !self.is_done()
                && let Ok(Some(news)) = tokio::time::timeout_at(deadline, inbox.recv()).await
            {
                self.note(news);
            }
        }
    }
}
