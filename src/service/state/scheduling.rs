//! What the scheduler's owner holds, and the calls that wait for news from it.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use foldhash::HashMap;
use tokio::sync::{oneshot, watch};

use super::{Term, keys::Keys};
use crate::{
    delivery::Snapshot,
    model::{
        Duration, NodeName, NodeSettings, PlanName, ReservationId, TargetKind, Timestamp,
        cluster::{ApplicationId, Node, Orders, Report, Stored},
    },
    plan::Bids,
    runtime::{State, Steward, Turn},
    scheduler::{Calendars, Scheduler},
    service::{Result, metrics::METRICS},
    targets::{NodeUse, Target},
};

/// More than one load of the scheduler ever gives one node.
const ORDERS_PER_LOAD: u64 = 1 << 36;
/// A plan's nodes are not lent while it has bids to answer, so one that is slow is given up on.
const LONGEST_ROUND: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Node(NodeName),
    Application(ApplicationId),
}

pub struct Scheduling {
    pub term: Arc<Term>,
    pub scheduler: Scheduler,
    /// What the scheduler follows.
    pub snapshot: Snapshot,
    pub keys: Keys<ApplicationId>,
    owed: watch::Receiver<Option<Snapshot>>,
    calendars: watch::Receiver<Calendars>,
    /// Workers ignore orders older than those they have, and each load counts from zero.
    first_order: u64,
    waiters: HashMap<Topic, Vec<oneshot::Sender<()>>>,
}

/// `first` is what the term has already read.
pub(super) async fn keep(term: Arc<Term>, steward: Steward<Scheduling>, first: Stored) {
    let mut first = Some(first);
    let mut next_order = 0;
    let load = |_| {
        let first_order = next_order;
        next_order += ORDERS_PER_LOAD;
        Scheduling::load(term.clone(), first.take(), first_order)
    };
    steward.keep(load).await;
}

impl Scheduling {
    async fn load(
        term: Arc<Term>,
        stored: Option<Stored>,
        first_order: u64,
    ) -> anyhow::Result<Self> {
        let mut stored = match stored {
            Some(stored) => stored,
            None => term.store.load_cluster().await?,
        };
        let mut owed = term.builtin.owed.subscribe();
        let snapshot = owed.wait_for(Option::is_some).await?.clone().unwrap_or_default();
        let mut keys = Keys::default();
        for (user, key, id, at) in std::mem::take(&mut stored.keys) {
            keys.insert(&user, &key, id, at);
        }
        let mut scheduler = Scheduler::restored(stored, term.node_timeout, term.now());
        scheduler.reservations().for_each(|id| term.awaited.lock().add(id));
        let mut calendars = term.builtin.calendars.subscribe();
        scheduler.see(&calendars.borrow_and_update().clone());
        scheduler.follow(&snapshot, None, &[]);
        let waiters = HashMap::default();
        let this = Self { term, scheduler, snapshot, keys, owed, calendars, first_order, waiters };
        this.publish_use(this.scheduler.nodes().map(|node| node.name.clone()).collect());
        this.term.builtin.has_news.notify_one();
        Ok(this)
    }

    pub fn nodes_for_plans(&self) -> Vec<NodeSettings> {
        let mut nodes: Vec<_> = self.scheduler.nodes().map(Node::in_plan).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes
    }

    /// Whether the node that made this report has its newest orders.
    pub fn is_current(&self, node: &NodeName, report: &Report) -> bool {
        let version = report.version.checked_sub(self.first_order);
        report.epoch == self.term.fenced.epoch()
            && version.is_some_and(|version| self.scheduler.is_current(node, version))
    }

    pub fn orders(&mut self, node: &NodeName) -> Result<Orders> {
        let mut orders = self.scheduler.orders(node, self.term.fenced.epoch())?;
        orders.version += self.first_order;
        Ok(orders)
    }

    /// Comes before every command.
    fn pass_time(&mut self, now: Timestamp) {
        let change_point = self.scheduler.next_change_point();
        if change_point <= now {
            METRICS.follower_lag.observe((now - change_point).millis() as f64 / 1000.0);
        }
        self.scheduler.advance(now);
        let over = self.term.awaited.lock().take_over(now, |id| self.owed_until(id, now));
        let has_news = self.owed.has_changed().unwrap_or(false) || !over.is_empty();
        let snapshot = has_news.then(|| self.owed.borrow_and_update().clone().unwrap_or_default());
        if self.calendars.has_changed().unwrap_or(false) {
            let calendars = self.calendars.borrow_and_update().clone();
            self.scheduler.see(&calendars);
        }
        if let Some(snapshot) = snapshot {
            self.scheduler.follow(&snapshot, Some(&self.snapshot), &over);
            self.snapshot = snapshot;
        }
    }

    /// When a reservation's end is to be looked into again.
    fn owed_until(&self, id: ReservationId, now: Timestamp) -> Timestamp {
        let Some((plan, live_until)) = self.term.index.life_of(id) else {
            return now + Duration::SECOND;
        };
        let catalog = self.term.catalog.now();
        let plan = plan.and_then(|plan| catalog.plans.get(&plan));
        if plan.is_some_and(|plan| plan.settings.target.kind() == TargetKind::Builtin) {
            live_until
        } else {
            Timestamp::MIN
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
        let applications = changed.chain(changes.output_ended).map(Topic::Application);
        for topic in applications.chain(changes.nodes_to_tell.into_iter().map(Topic::Node)) {
            self.announce(&topic);
        }
        self.publish_use(changes.nodes_used);
        let has_new_nodes =
            !changes.rows.nodes.is_empty() || !changes.rows.removed_nodes.is_empty();
        if has_new_nodes || changes.has_idle {
            self.term.builtin.has_news.notify_one();
        }
        turn.rows().append(changes.rows);
        for (by, event) in changes.events {
            turn.record(&by, event);
        }
        for (plan, bids) in changes.bids {
            let term = self.term.clone();
            let round = bid(term.clone(), plan, bids, self.first_order);
            // No booking must name an application that might yet be lost.
            turn.after_commit(move || term.tasks.spawn(round));
        }
    }

    fn publish_use(&self, nodes: Vec<NodeName>) {
        let builtin = &self.term.builtin;
        let NodeUse { workload, running } = &mut *builtin.node_use().lock();
        let running = running.get_or_insert_default();
        for name in nodes {
            let at_work = self.scheduler.reservations_at_work_on(&name);
            let mut before = running.get(&name).into_iter().flatten();
            if before.any(|id| self.scheduler.is_at_risk(*id) && !at_work.contains(id)) {
                // Its slot is now free to go to another node, before a latecomer books that.
                builtin.has_news.notify_one();
            }
            if at_work.is_empty() {
                running.remove(&name);
            } else {
                running.insert(name.clone(), at_work);
            }
            match self.scheduler.work_on(&name) {
                Some(work) => Arc::make_mut(workload).insert(name, work.into()),
                None => Arc::make_mut(workload).remove(&name),
            };
        }
    }
}

/// Takes a round of bids to its plan, and the verdicts back to the load of the scheduler that made it.
async fn bid(term: Arc<Term>, plan: PlanName, bids: Bids, first_order: u64) {
    let asking = async {
        let handle = term.plans.get(&plan)?;
        handle.ready().await.ok()?;
        handle.out_of_lull().await;
        handle.owner.ask(|state, turn| state.take_bids(bids, turn)).await.ok()?
    };
    let verdicts = tokio::time::timeout(LONGEST_ROUND, asking).await.ok().flatten();
    term.builtin.owner.tell(move |scheduling, turn| {
        if scheduling.first_order == first_order {
            scheduling.pass_time(turn.now);
            scheduling.scheduler.hear(&plan, verdicts);
            // The room that was held passes to the jobs before any other command can see it free.
            scheduling.scheduler.schedule();
            scheduling.hand_over(turn);
        }
    });
}

impl State for Scheduling {
    fn end_turn(&mut self, turn: &mut Turn) -> Timestamp {
        self.keys.expire(turn.now);
        self.pass_time(turn.now);
        self.scheduler.schedule();
        self.hand_over(turn);
        let awaits_calendars = self.scheduler.awaits_calendars();
        self.term.builtin.awaits_calendars.store(awaits_calendars, SeqCst);
        if awaits_calendars && self.calendars.has_changed().unwrap_or(false) {
            return turn.now;
        }
        self.scheduler.next_due().min(self.term.awaited.lock().next_due())
    }
}

impl Term {
    /// Runs a command on the scheduler's owner, and returns once all that it saw is committed.
    pub async fn schedule<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Scheduling, &mut Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let in_step = |scheduling: &mut Scheduling, turn: &mut Turn| {
            scheduling.pass_time(turn.now);
            let outcome = command(scheduling, turn);
            scheduling.hand_over(turn);
            outcome
        };
        self.builtin.owner.call(None, in_step).await?
    }

    /// Asks again whenever there is news on the topic, until there is an answer. Once the time is
    /// up it says so, and must then be answered.
    pub async fn poll<T: Send + 'static>(
        &self,
        topic: Topic,
        wait: Duration,
        first: impl FnOnce(&mut Scheduling) -> Result<()> + Send + 'static,
        ask: impl Fn(&mut Scheduling, bool) -> Result<Option<T>> + Clone + Send + 'static,
    ) -> Result<T> {
        let deadline = self.deadline(wait);
        let mut first = Some(first);
        loop {
            let topic = topic.clone();
            let first = first.take();
            let ask = ask.clone();
            let is_up = self.is_past(deadline);
            let asking = self.schedule(move |scheduling, _| {
                if let Some(first) = first {
                    first(scheduling)?;
                }
                Ok(ask(scheduling, is_up)?.ok_or_else(|| scheduling.listen(topic)))
            });
            match asking.await? {
                Ok(answer) => return Ok(answer),
                Err(news) => self.wait_for(news, deadline).await,
            }
        }
    }
}
