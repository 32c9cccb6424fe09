//! One stretch of leading: from a load of the state to the first commit or renewal that fails.

use std::{
    convert::Infallible,
    sync::{Arc, RwLock, RwLockReadGuard},
    time::Duration,
};

use tokio::{
    sync::{Mutex, Notify, oneshot, watch},
    task::JoinSet,
};

use super::{
    Bootstrap, Engine, Status,
    committer::{self, Failure},
    directory::Directory,
    following::Following,
    owner::Owner,
    planning::Planning,
    scheduling::Scheduling,
    targets::Targets,
};
use crate::{model::EventId, store::Tenure};

/// How often a server without the lead tries for it.
const RETRY: Duration = Duration::from_millis(200);

pub struct Term {
    pub epoch: i64,
    pub tenure: Tenure,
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
}

pub async fn supervise(engine: Engine, bootstrap: Bootstrap, stopped: oneshot::Receiver<()>) {
    let terms = async {
        loop {
            let Err(failure) = stand_by_then_lead(&engine, &bootstrap).await;
            let cause = Arc::<str>::from(failure.to_string());
            match engine.0.status.send_replace(Status::Failed(cause.clone())) {
                Status::Starting => {}
                Status::Failed(before) if before == cause => {}
                _ => tracing::error!("{cause}"),
            }
            tokio::time::sleep(RETRY).await;
        }
    };
    tokio::select! {
        _ = stopped => {}
        () = terms => {}
    }
    engine.0.status.send_replace(Status::Starting);
    engine.store().close().await;
}

async fn stand_by_then_lead(engine: &Engine, bootstrap: &Bootstrap) -> Result<Infallible, Failure> {
    let mut lease = engine.store().lease().await?;
    let tenure = loop {
        if let Some(tenure) = lease.take().await? {
            break tenure;
        }
        if !matches!(engine.0.status.send_replace(Status::Standby), Status::Standby) {
            tracing::info!("another server leads, so this one stands by");
        }
        tokio::time::sleep(RETRY).await;
    };
    // A task of its own, so that a long load or a large batch cannot make it miss a renewal.
    let mut renewing = JoinSet::new();
    renewing.spawn(lease.keep());
    tokio::select! {
        Some(Ok(Err(lost))) = renewing.join_next() => Err(lost.into()),
        failed = lead(engine, bootstrap, tenure) => failed,
    }
}

async fn lead(
    engine: &Engine,
    bootstrap: &Bootstrap,
    tenure: Tenure,
) -> Result<Infallible, Failure> {
    let (writer, mut loaded) = engine.store().lead(engine.now()).await?;
    let (epoch, clock) = (writer.epoch(), &engine.0.clock);
    clock.not_before(loaded.last_event_at);
    let directory = RwLock::new(Directory::of(&loaded));
    let (committer, inbox) = committer::channel();
    let now = clock.now();
    let scheduling = Scheduling::new(&mut loaded, epoch, engine.0.node_timeout, now);
    let (relay, view) = (scheduling.relay.clone(), scheduling.view_for_plans());
    let scheduling = Owner::spawn("scheduling", scheduling, clock.clone(), committer.clone());
    let targets = Arc::new(Targets::new(scheduling.mailer(), relay));
    let following = Following::new(targets.clone(), view, loaded.last_event_at);
    let planning = tokio::task::spawn_blocking(move || Planning::new(loaded, following, now));
    let planning = planning.await.map_err(|_| Failure::OwnerGone)?;
    let planning = Owner::spawn("planning", planning, clock.clone(), committer);
    let term = Arc::new(Term {
        epoch,
        tenure,
        planning,
        scheduling,
        targets,
        directory,
        last_event: watch::Sender::new(EventId(writer.last_event())),
        series_changed: Notify::new(),
        writing_series: Mutex::new(()),
        webhooks_changed: Notify::new(),
    });

    let opening = async {
        let bootstrap = bootstrap.clone();
        if term.planning.call(|planning, turn| planning.bootstrap(bootstrap, turn)).await.is_ok() {
            term.sync_nodes().await;
            tracing::info!(epoch, "leading");
            engine.0.status.send_replace(Status::Leading(term.clone()));
        }
        tokio::join!(
            term.keep_following(engine),
            term.keep_series_written_out(engine),
            term.keep_webhooks_fed(engine)
        );
        Ok(())
    };
    let Err(failure) = tokio::try_join!(inbox.commit(writer, &term), opening);
    Err(failure)
}
