//! One stretch of leading: from a load of the state until that state must be dropped.

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::{Arc, LazyLock, RwLock, RwLockReadGuard},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    runtime::{Builder, Runtime},
    sync::{Mutex, Notify, oneshot, watch},
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep},
};

use super::{
    Bootstrap, Engine, Status, committer, directory::Directory, following::Following, owner::Owner,
    planning::Planning, scheduling::Scheduling, targets::Targets,
};
use crate::{
    model::EventId,
    store::{self, Tenure},
};

/// How often a server without the lead tries for it.
const RETRY: Duration = Duration::from_millis(200);

/// Nothing else runs on it, so no long load or large reply can make the lease miss a renewal.
static LEASE_THREAD: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("lease").enable_all();
    builder.build().expect("a thread can be started")
});

/// Why a server cannot lead.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("a fault in earmark keeps it from leading")]
    Panic,
}

impl Failure {
    pub fn is_own_fault(&self) -> bool {
        match self {
            Self::Store(error) => error.is_own_fault(),
            Self::Panic => true,
        }
    }
}

pub struct Term {
    pub tenure: Tenure,
    pub fenced: store::Fenced,
    pub last_webhook: std::sync::atomic::AtomicI64,
    pub planning: Owner<Planning>,
    pub scheduling: Owner<Scheduling>,
    pub targets: Arc<Targets>,
    pub directory: RwLock<Directory>,
    /// The newest that is committed.
    pub last_event: watch::Sender<EventId>,
    pub series_changed: Notify,
    pub writing_series: Mutex<()>,
    pub webhooks_changed: Notify,
}

impl Term {
    pub fn directory(&self) -> RwLockReadGuard<'_, Directory> {
        self.directory.read().expect("nothing panics with this lock")
    }

    /// Ends the term in good order: all that was decided is committed, and the state is loaded again.
    pub fn halt(&self) {
        self.planning.halt();
        self.scheduling.halt();
    }

    async fn owners_answer(&self) -> bool {
        self.planning.mailer().ask(|_, _| ()).await.is_some()
            && self.scheduling.mailer().ask(|_, _| ()).await.is_some()
    }

    async fn work_in_background(&self, engine: &Engine) {
        tokio::join!(
            restarting("following the targets", || self.keep_following(engine)),
            restarting("writing out series", || self.keep_series_written_out(engine)),
            restarting("feeding webhooks", || self.keep_webhooks_fed(engine)),
            async {
                // Memory has let go of a past that may now be the future.
                engine.0.clock.was_set_back().await;
                self.halt();
            },
        );
    }
}

/// Starts the work again whenever it panics.
pub async fn restarting<F: Future<Output = ()>>(name: &str, work: impl Fn() -> F) {
    while AssertUnwindSafe(work()).catch_unwind().await.is_err() {
        tracing::error!("a fault in earmark stopped {name}, which is started again");
        sleep(RETRY).await;
    }
}

pub async fn supervise(engine: Engine, bootstrap: Bootstrap, stopped: oneshot::Receiver<()>) {
    let terms = async {
        loop {
            let leading = AssertUnwindSafe(stand_by_then_lead(&engine, &bootstrap));
            let Err(failure) = leading.catch_unwind().await.unwrap_or(Err(Failure::Panic));
            let cause = failure.to_string();
            match engine.0.status.send_replace(Status::Failed(failure.into())) {
                Status::Starting => {}
                Status::Failed(before) if before.to_string() == cause => {}
                _ => tracing::error!("{cause}"),
            }
            sleep(RETRY).await;
        }
    };
    tokio::select! {
        _ = stopped => {}
        () = terms => {}
    }
    engine.0.status.send_replace(Status::Starting);
    engine.store().close().await;
}

async fn hold_lease(engine: Engine, taken: oneshot::Sender<Tenure>) -> store::Result<Infallible> {
    let mut lease = engine.store().lease().await?;
    let tenure = loop {
        if let Some(tenure) = lease.take().await? {
            break tenure;
        }
        if !matches!(engine.0.status.send_replace(Status::Standby), Status::Standby) {
            tracing::info!("another server leads, so this one stands by");
        }
        sleep(RETRY).await;
    };
    let _ = taken.send(tenure);
    lease.keep().await
}

async fn stand_by_then_lead(engine: &Engine, bootstrap: &Bootstrap) -> Result<Infallible, Failure> {
    let (taken, tenure) = oneshot::channel();
    let mut holding = JoinSet::new();
    holding.spawn_on(hold_lease(engine.clone(), taken), LEASE_THREAD.handle());
    let terms = async {
        let Ok(tenure) = tenure.await else { return std::future::pending().await };
        let mut pace = interval(RETRY);
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            pace.tick().await;
            lead(engine, bootstrap, tenure.clone()).await?;
            tracing::warn!("memory can no longer be trusted, and is loaded again; calls wait");
        }
    };
    tokio::select! {
        Some(ended) = holding.join_next() => Ok(ended.map_err(|_| Failure::Panic)??),
        failed = terms => failed,
    }
}

/// Returns once the term has been halted. Callers are not told, and so wait for the next.
async fn lead(engine: &Engine, bootstrap: &Bootstrap, tenure: Tenure) -> Result<(), Failure> {
    let clock = &engine.0.clock;
    clock.go_on_from(clock.now());
    let (writer, mut loaded) = engine.store().lead(clock.now()).await?;
    let epoch = writer.epoch();
    let last_webhook = loaded.last_webhook.0.into();
    let repeatable = engine.store().load_repeatable(clock.now()).await?;
    let mut reservations = Vec::new();
    for plan in &loaded.plans {
        let remembered =
            crate::model::Interval::ALWAYS.since(clock.now() - plan.settings.retention());
        reservations.push(engine.store().load_plan(&plan.name, remembered).await?);
    }
    clock.go_on_from(loaded.last_event_at);
    // Be it long revoked, it must not be taken for a new one.
    loaded.tokens.extend(engine.store().token_with(bootstrap.admin_token).await?);
    let directory = RwLock::new(Directory::of(&loaded));
    let (committer, inbox) = committer::channel();
    let now = clock.now();
    let scheduling = Scheduling::new(&mut loaded, epoch, engine.0.node_timeout, now);
    let (relay, view) = (scheduling.relay.clone(), scheduling.view_for_plans());
    let scheduling = Owner::spawn("scheduling", scheduling, clock.clone(), committer.clone());
    let targets = Arc::new(Targets::new(scheduling.mailer(), relay));
    let following = Following::new(targets.clone(), view, loaded.last_event_at.min(now));
    let planning = tokio::task::spawn_blocking(move || {
        Planning::new(loaded, reservations, repeatable, following, now)
    });
    let planning = planning.await.map_err(|_| Failure::Panic)?;
    let planning = Owner::spawn("planning", planning, clock.clone(), committer);
    let term = Arc::new(Term {
        tenure,
        fenced: writer.fenced(),
        last_webhook,
        planning,
        scheduling,
        targets,
        directory,
        last_event: watch::Sender::new(EventId(writer.last_event())),
        series_changed: Notify::new(),
        writing_series: Mutex::new(()),
        webhooks_changed: Notify::new(),
    });

    let mut has_opened = false;
    let serving = async {
        let bootstrap = bootstrap.clone();
        let starting =
            term.planning.call(None, |planning, turn| planning.bootstrap(bootstrap, turn));
        if let Ok(Ok(())) = starting.await {
            term.sync_nodes().await;
            has_opened = term.owners_answer().await;
        }
        if has_opened {
            tracing::info!(epoch, "leading");
            engine.0.status.send_replace(Status::Leading(term.clone()));
            term.work_in_background(engine).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        committed = inbox.commit(writer, &term) => committed?,
        () = serving => {}
    }
    if has_opened { Ok(()) } else { Err(Failure::Panic) }
}
