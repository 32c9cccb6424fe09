//! What a leading server has in memory, which the subjects of the service share.
//!
//! Each plan has an owner, and so has the scheduler. Their memory is ahead of the database, so
//! whatever they answer waits for the commit. The [catalog](Catalog), the [index](Index) and what
//! the targets are told only ever learn what has been committed, and so anyone may read them at
//! any time.

mod builtin;
mod catalog;
mod index;
mod keys;
mod loading;
mod plan;
mod plans;
mod refusals;
mod reminders;
mod scheduling;
mod targets;

use std::{sync::Arc, time::Duration as Wait};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use self::{
    builtin::Builtin, catalog::SharedCatalog, index::Index, plans::PlanHandles,
    refusals::RefusalCap, targets::FollowedTargets,
};
pub use self::{
    catalog::{Catalog, Part},
    keys::tie,
    plan::{PlanState, event_of},
    plans::PlanHandle,
    scheduling::{Scheduling, Topic},
    targets::Followed,
};
use super::{Result, metrics::METRICS};
use crate::{
    allowance::Rations,
    delivery::Awaited,
    model::{
        Change, Duration, Event, EventId, EventKind, PlanName, ReservationEvent, Timestamp,
        UserName, cluster::Rows,
    },
    runtime::{Chore, Clock, Committer, Listener, Lock, Locks, Steward, Tasks, Turn},
    store::{Fenced, Loaded, Store, Tenure},
};

/// Well within the time limit on a call, and within that of most proxies.
const LONGEST_WAIT: Duration = Duration::SECOND.times(30);
/// Each link and each session is a row.
pub const SIGN_INS_AT_ONCE: u32 = 100;
pub const SIGN_INS_EACH_MINUTE: u32 = 10;

/// What outlasts a term.
#[derive(Clone)]
pub struct Surroundings {
    pub store: Store,
    pub clock: Clock,
    pub node_timeout: Duration,
    pub is_stopping: watch::Sender<bool>,
}

/// One stretch of leading: from taking the lease until it, or the database, is lost.
pub struct Term {
    pub store: Store,
    /// For the few writes that are no events.
    pub fenced: Fenced,
    pub clock: Clock,
    pub node_timeout: Duration,
    pub tenure: Tenure,
    is_stopping: watch::Sender<bool>,
    committer: Committer,
    tasks: Tasks,

    pub catalog: SharedCatalog,
    pub index: Index,
    pub plans: PlanHandles,
    pub targets: FollowedTargets,
    builtin: Arc<Builtin>,
    /// The reservations that the scheduler's applications wait for.
    pub awaited: Mutex<Awaited>,

    /// Brings the plans in line with the nodes as they were last seen.
    pub deal: Chore,
    /// The newest that is committed.
    pub last_event: watch::Sender<EventId>,
    pub series_changed: Notify,
    pub writing_series: tokio::sync::Mutex<()>,
    pub webhooks_changed: Notify,

    /// Each user has one question at a time worked on for each plan, and one about several.
    pub questions: Locks<(UserName, Option<PlanName>)>,
    pub sign_ins: Rations<UserName>,
    pub refusals: Mutex<RefusalCap>,
}

impl Term {
    /// The owners go on loading in the background.
    pub fn start(
        surroundings: Surroundings,
        mut loaded: Loaded,
        tenure: Tenure,
        committer: Committer,
        fenced: Fenced,
        tasks: Tasks,
    ) -> Arc<Self> {
        let Surroundings { store, clock, node_timeout, is_stopping } = surroundings;
        let (scheduler, steward) =
            Steward::new("the scheduler".into(), clock.clone(), committer.clone());
        let builtin = Arc::new(Builtin::new(scheduler));
        let catalog = Catalog::of(&loaded);
        let term = Arc::new(Self {
            store,
            fenced,
            clock,
            node_timeout,
            tenure,
            is_stopping,
            committer,
            tasks,
            index: Index::of(&loaded),
            plans: PlanHandles::default(),
            targets: FollowedTargets::new(builtin.clone(), &catalog),
            catalog: SharedCatalog::new(catalog),
            builtin,
            awaited: Mutex::default(),
            deal: Chore::default(),
            last_event: watch::Sender::new(EventId(loaded.last_event)),
            series_changed: Notify::new(),
            writing_series: tokio::sync::Mutex::new(()),
            webhooks_changed: Notify::new(),
            questions: Locks::default(),
            sign_ins: Rations::new(SIGN_INS_AT_ONCE, SIGN_INS_EACH_MINUTE),
            refusals: Mutex::default(),
        });
        let cluster = std::mem::take(&mut loaded.cluster);
        term.tasks.spawn(scheduling::keep(term.clone(), steward, cluster));
        let catalog = term.catalog.now();
        for name in catalog.plans.keys() {
            loading::start_plan(&term, name, loaded.last_event_at.min(term.now()));
        }
        term.targets.hand_out(&catalog);
        term.supervise("keeping the index", index::keep);
        term
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Runs background work for as long as the term lasts, and starts it again if it fails.
    pub fn supervise<F>(
        self: &Arc<Self>,
        name: impl Into<String>,
        work: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) where
        F: Future<Output = anyhow::Result<()>> + Send,
    {
        let term = self.clone();
        self.tasks.supervise(name, move || work(term.clone()));
    }

    /// Commits changes that no owner has made.
    pub async fn commit(&self, turn: Turn) -> Result<()> {
        Ok(self.committer.commit(turn).await?)
    }

    /// The same, under the lock that it was decided with.
    pub async fn commit_locked(&self, mut turn: Turn, lock: Lock) -> Result<()> {
        turn.after_commit(move || drop(lock));
        self.commit(turn).await
    }

    pub fn is_stopping(&self) -> bool {
        *self.is_stopping.borrow()
    }

    /// For a call that may wait so long for news.
    pub fn deadline(&self, wait: Duration) -> Instant {
        Instant::now() + wait.min(LONGEST_WAIT).into()
    }

    pub fn is_past(&self, deadline: Instant) -> bool {
        Instant::now() >= deadline || self.is_stopping()
    }

    pub async fn wait_for(&self, news: impl Future, deadline: Instant) {
        let mut is_stopping = self.is_stopping.subscribe();
        tokio::select! {
            _ = news => {}
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => {}
            () = tokio::time::sleep_until(deadline) => {}
        }
    }
}

impl Listener for Arc<Term> {
    fn committed(&self, changes: &[Change], rows: &Rows, last: EventId, took: Option<Wait>) {
        if let Some(took) = took {
            METRICS.commit_time.observe(took.as_secs_f64());
        }
        self.index.learn(changes, rows);
        self.catalog.learn(changes);
        let catalog = self.catalog.now();
        let mut admissions = 0;
        let mut is_reconfigured = false;
        let mut concerns_scheduler = false;
        for Change { event, at, .. } in changes {
            match event {
                Event::Reservation { what, after, .. } => {
                    admissions += u64::from(*what == ReservationEvent::Booked);
                    concerns_scheduler |= self.awaited.lock().changed(after.id);
                    if after.series.is_some() {
                        self.series_changed.notify_one();
                    }
                }
                Event::Plan(plan) => {
                    is_reconfigured = true;
                    if self.plans.get(&plan.name).is_none() {
                        loading::start_plan(self, &plan.name, *at);
                    }
                }
                Event::PlanRemoved(name) => {
                    is_reconfigured = true;
                    self.plans.remove(name);
                }
                Event::Queue(..) | Event::Group(..) => is_reconfigured = true,
                _ if matches!(event.kind(), EventKind::Webhook(_)) => {
                    self.webhooks_changed.notify_one();
                }
                _ => {}
            }
        }
        METRICS.admissions.inc_by(admissions);
        if is_reconfigured {
            self.targets.configure(&catalog);
        }
        self.targets.hand_out(&catalog);
        if concerns_scheduler {
            self.builtin.wake();
        }
        self.last_event.send_if_modified(|known| std::mem::replace(known, last) != last);
    }
}
