//! The state of the scheduler's owner, and the calls that wait for news from it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use tokio::{sync::oneshot, time::Instant};

use super::{
    Conflict, Engine, Error, Result,
    following::{Relay, SchedulerView},
    keys::Keys,
    metrics::METRICS,
    owner::{State, Turn},
};
use crate::{
    delivery::{Awaited, Snapshot},
    model::{
        AccountName, Duration, NodeName, NodeSettings, ReservationId, Timestamp, UserName,
        cluster::{ApplicationId, Node},
    },
    scheduler::{self, Scheduler},
    store::Loaded,
    targets::{NodeUse, SharedUse},
};

/// Well within the time limit on a call, and within that of most proxies.
const LONGEST_WAIT: Duration = Duration::SECOND.times(30);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Node(NodeName),
    Application(ApplicationId),
}

pub struct Scheduling {
    pub scheduler: Scheduler,
    pub epoch: i64,
    pub accounts: BTreeMap<UserName, AccountName>,
    /// What the scheduler follows. Until there is one, it grants nothing.
    pub snapshot: Option<Snapshot>,
    pub relay: Relay,
    pub keys: Keys<ApplicationId>,
    /// Of several that arrive together, only the newest is worked through.
    arrived: Option<Snapshot>,
    over: Vec<ReservationId>,
    waiters: HashMap<Topic, Vec<oneshot::Sender<()>>>,
    node_use: SharedUse,
}

impl Scheduling {
    pub fn new(loaded: &mut Loaded, epoch: i64, node_timeout: Duration, now: Timestamp) -> Self {
        let mut keys = Keys::default();
        for (user, key, id, at) in std::mem::take(&mut loaded.cluster.keys) {
            keys.insert(&user, &key, id, at);
        }
        let this = Self {
            keys,
            scheduler: Scheduler::restored(std::mem::take(&mut loaded.cluster), node_timeout, now),
            epoch,
            accounts: std::mem::take(&mut loaded.accounts),
            snapshot: None,
            relay: Relay::default(),
            arrived: None,
            over: Vec::new(),
            waiters: HashMap::default(),
            node_use: SharedUse::default(),
        };
        this.publish_use(this.scheduler.nodes().map(|node| node.name.clone()).collect());
        this
    }

    pub fn view_for_plans(&self) -> SchedulerView {
        let mut awaited = Awaited::default();
        self.scheduler.reservations().for_each(|id| awaited.add(id));
        SchedulerView { nodes: self.nodes_for_plans(), node_use: self.node_use.clone(), awaited }
    }

    pub fn nodes_for_plans(&self) -> Vec<NodeSettings> {
        let mut nodes: Vec<_> = self.scheduler.nodes().map(Node::in_plan).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes
    }

    pub fn receive(&mut self, snapshot: Snapshot, over: Vec<ReservationId>) {
        self.arrived = Some(snapshot);
        self.over.extend(over);
    }

    /// Comes before every command.
    fn catch_up(&mut self, now: Timestamp) {
        if self.snapshot.is_some() || self.arrived.is_some() {
            if self.scheduler.next_change_point() <= now {
                METRICS
                    .follower_lag
                    .observe((now - self.scheduler.next_change_point()).millis() as f64 / 1000.0);
            }
            self.scheduler.advance(now);
        }
        if let Some(snapshot) = self.arrived.take() {
            self.scheduler.follow(
                &snapshot,
                self.snapshot.as_ref(),
                &std::mem::take(&mut self.over),
            );
            self.snapshot = Some(snapshot);
        }
    }

    pub fn listen(&mut self, topic: Topic) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        let waiters = self.waiters.entry(topic).or_default();
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.push(sender);
        receiver
    }

    /// It need not wait for the commit: whoever is woken asks again, and that reply does.
    pub fn announce(&mut self, topic: &Topic) {
        self.waiters.remove(topic);
    }

    /// Comes after every command, so that a panic in a later one cannot spoil its changes.
    fn hand_over(&mut self, turn: &mut Turn) {
        let changes = self.scheduler.take_changes();
        let changed = changes.rows.applications.iter().map(|changed| changed.id);
        changed
            .chain(changes.output_ended)
            .map(Topic::Application)
            .chain(changes.nodes_to_tell.into_iter().map(Topic::Node))
            .for_each(|topic| self.announce(&topic));
        self.publish_use(changes.nodes_used);
        if !changes.rows.nodes.is_empty() || !changes.rows.removed_nodes.is_empty() {
            self.relay.nodes_changed.notify_one();
        }
        if changes.has_idle {
            self.relay.has_idle.notify_one();
        }
        turn.rows().append(changes.rows);
        for (by, event) in changes.events {
            turn.record(&by, event);
        }
    }

    fn publish_use(&self, nodes: Vec<NodeName>) {
        let NodeUse { borrowed, running } = &mut *self.node_use.lock();
        let running = running.get_or_insert_default();
        for name in nodes {
            let at_work = self.scheduler.reservations_at_work_on(&name);
            let mut before = running.get(&name).into_iter().flatten();
            if before.any(|id| self.scheduler.is_at_risk(*id) && !at_work.contains(id)) {
                // Its slot is now free to go to another node, before a latecomer books that.
                self.relay.nodes_changed.notify_one();
            }
            if at_work.is_empty() {
                running.remove(&name);
            } else {
                running.insert(name.clone(), at_work);
            }
            match self.scheduler.borrowed(&name) {
                Some(amounts) => borrowed.insert(name, amounts),
                None => borrowed.remove(&name),
            };
        }
    }
}

impl State for Scheduling {
    fn settle(&mut self, turn: &mut Turn) -> Timestamp {
        self.keys.expire(turn.now);
        self.catch_up(turn.now);
        if self.snapshot.is_none() {
            return Timestamp::MAX;
        }
        self.scheduler.schedule();
        self.hand_over(turn);
        self.scheduler.next_due()
    }
}

impl Engine {
    /// Runs a command on the scheduler's owner, and returns once all that it saw is committed.
    pub(super) async fn schedule<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Scheduling, &mut Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let in_step = |scheduling: &mut Scheduling, turn: &mut Turn| {
            scheduling.catch_up(turn.now);
            let outcome = command(scheduling, turn);
            scheduling.hand_over(turn);
            outcome
        };
        self.call(|term| &term.scheduling, None, in_step).await
    }

    /// Asks again whenever there is news on the topic, until there is an answer. Once the time is
    /// up it says so, and must then be answered.
    pub(super) async fn poll<T: Send + 'static>(
        &self,
        topic: Topic,
        wait: Duration,
        first: impl FnOnce(&mut Scheduling) -> Result<()> + Send + 'static,
        ask: impl Fn(&mut Scheduling, bool) -> Result<Option<T>> + Clone + Send + 'static,
    ) -> Result<T> {
        let (deadline, mut first) = (self.deadline(wait), Some(first));
        loop {
            let (topic, first, ask, is_up) =
                (topic.clone(), first.take(), ask.clone(), self.is_past(deadline));
            let asking = self.schedule(move |scheduling, _| {
                first.map_or(Ok(()), |first| first(scheduling))?;
                Ok(ask(scheduling, is_up)?.ok_or_else(|| scheduling.listen(topic)))
            });
            match asking.await? {
                Ok(answer) => return Ok(answer),
                Err(news) => self.wait_for(news, deadline).await,
            }
        }
    }

    pub(super) fn deadline(&self, wait: Duration) -> Instant {
        Instant::now() + wait.min(LONGEST_WAIT).into()
    }

    pub(super) fn is_past(&self, deadline: Instant) -> bool {
        Instant::now() >= deadline || *self.0.is_stopping.borrow()
    }

    pub(super) async fn wait_for(&self, news: impl Future, deadline: Instant) {
        let mut is_stopping = self.0.is_stopping.subscribe();
        tokio::select! {
            _ = news => {}
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => {}
            () = tokio::time::sleep_until(deadline) => {}
        }
    }
}

impl From<scheduler::Error> for Error {
    fn from(error: scheduler::Error) -> Self {
        match error {
            scheduler::Error::Invalid(invalid) => Self::Invalid(invalid),
            scheduler::Error::NotFound(what) => Self::NotFound(what),
            scheduler::Error::Forbidden(why) => Self::Forbidden(why),
            scheduler::Error::OutOfStep(why) => Self::Conflict(Conflict::OutOfStep, why),
            scheduler::Error::QueueClosed(why) => Self::Conflict(Conflict::QueueClosed, why),
            scheduler::Error::NeverFits(why) => Self::Conflict(Conflict::NeverFits, why),
        }
    }
}
