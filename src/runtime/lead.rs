//! Position by, and leading for one term after another. A term lasts while the lease does.

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    runtime::{Builder, Runtime},
    sync::{oneshot, watch},
    task::{JoinHandle, JoinSet},
    time::sleep,
};

use crate::store::{self, Store, Tenure};

/// How often a server without the lead tries for it.
const RETRY: Duration = Duration::from_millis(200);

/// Nothing else runs on it, so no long load or large reply can make the lease miss a renewal.
static LEASE_THREAD: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("lease").enable_all();
    builder.build().expect("a thread can be started")
});

/// Why a term ended, or could not begin.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("a fault in earmark keeps it from leading")]
    Fault,
}

/// The same for callers, who are not told the cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotLeading {
    Standby,
    DatabaseAway,
    Fault,
}

enum Position<T> {
    Starting,
    Standby,
    Leading(Arc<T>, Tenure),
    Failed(Failure),
}

/// Whether this server leads, and if so with what state `T`. A handle, cheap to clone.
pub struct Lead<T>(watch::Sender<Position<T>>);

impl<T> Clone for Lead<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The task that keeps a server in the lead whenever it can.
pub struct Running {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl<T: Send + Sync + 'static> Lead<T> {
    /// `term` runs whenever the lease has been taken, and calls [`Self::open`] once it can serve.
    ///
    /// Returns once it leads or knows that another server does. Later failures are retried, but
    /// a first one is likely a wrong setting, and is returned.
    pub async fn start<F>(
        store: Store,
        term: impl Fn(Self, Tenure) -> F + Send + Sync + 'static,
    ) -> anyhow::Result<(Self, Running)>
    where
        F: Future<Output = Result<Infallible, Failure>> + Send,
    {
        let lead = Self(watch::Sender::new(Position::Starting));
        let mut watching = lead.0.subscribe();
        let (stop, stopped) = oneshot::channel();
        let leading = lead.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = stopped => {}
                () = leading.keep_trying(&store, &term) => {}
            }
            leading.0.send_replace(Position::Starting);
            store.close().await;
        });
        let first = watching.wait_for(|position| !matches!(position, Position::Starting)).await?;
        match &*first {
            Position::Failed(cause) => anyhow::bail!("{cause}"),
            _ => Ok((lead, Running { stop, task })),
        }
    }

    pub fn open(&self, state: Arc<T>, tenure: Tenure) {
        self.0.send_replace(Position::Leading(state, tenure));
    }

    pub fn term(&self) -> Result<Arc<T>, NotLeading> {
        match &*self.0.borrow() {
            Position::Leading(state, tenure) if tenure.holds() => Ok(state.clone()),
            Position::Standby => Err(NotLeading::Standby),
            Position::Failed(Failure::Fault) => Err(NotLeading::Fault),
            Position::Failed(Failure::Store(error)) if error.is_own_fault() => {
                Err(NotLeading::Fault)
            }
            _ => Err(NotLeading::DatabaseAway),
        }
    }

    async fn keep_trying<F>(&self, store: &Store, term: &impl Fn(Self, Tenure) -> F)
    where
        F: Future<Output = Result<Infallible, Failure>>,
    {
        loop {
            let leading = AssertUnwindSafe(self.stand_by_then_lead(store, term));
            let Err(failure) = leading.catch_unwind().await.unwrap_or(Err(Failure::Fault));
            let cause = failure.to_string();
            match self.0.send_replace(Position::Failed(failure)) {
                Position::Starting => {}
                Position::Failed(before) if before.to_string() == cause => {}
                _ => tracing::error!("{cause}"),
            }
            sleep(RETRY).await;
        }
    }

    async fn stand_by_then_lead<F>(
        &self,
        store: &Store,
        term: &impl Fn(Self, Tenure) -> F,
    ) -> Result<Infallible, Failure>
    where
        F: Future<Output = Result<Infallible, Failure>>,
    {
        let (taken, tenure) = oneshot::channel();
        let mut holding = JoinSet::new();
        holding.spawn_on(self.clone().hold_lease(store.clone(), taken), LEASE_THREAD.handle());
        let leading = async {
            let Ok(tenure) = tenure.await else { return std::future::pending().await };
            term(self.clone(), tenure).await
        };
        tokio::select! {
            Some(ended) = holding.join_next() => Ok(ended.map_err(|_| Failure::Fault)??),
            failed = leading => failed,
        }
    }

    async fn hold_lease(
        self,
        store: Store,
        taken: oneshot::Sender<Tenure>,
    ) -> store::Result<Infallible> {
        let mut lease = store.lease().await?;
        let tenure = loop {
            if let Some(tenure) = lease.take().await? {
                break tenure;
            }
            if !matches!(self.0.send_replace(Position::Standby), Position::Standby) {
                tracing::info!("another server leads, so this one stands by");
            }
            sleep(RETRY).await;
        };
        let _ = taken.send(tenure);
        lease.keep().await
    }
}

impl Running {
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}
