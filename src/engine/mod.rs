//! Orders commands, commits their changes in batches, and recovers.
//!
//! A command goes to the one thread that owns its state ([`owner`]). That thread decides, changes
//! its memory and moves on; the reply waits for the [`committer`]. If a commit fails, the whole
//! [`term`] is dropped and memory is loaded again, so memory never has to be rolled back. The same
//! follows a panic, but then only the command at fault fails, and the others wait.

mod accounts;
mod applications;
mod availability;
mod booking;
mod builtin;
mod calendar;
mod clock;
mod committer;
mod directory;
mod error;
mod following;
mod history;
mod keys;
mod line;
mod listing;
mod memberships;
mod metrics;
mod nodes;
mod output;
mod owner;
mod past;
mod planning;
mod queues;
mod reminders;
mod removal;
mod scheduling;
mod settings;
mod sign_ins;
mod targets;
mod tenancy;
mod term;
#[cfg(test)]
mod tests;
mod tokens;
mod webhooks;
mod yarn_ids;

use std::sync::Arc;

use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
};

pub use self::{
    applications::{ApplicationChange, Described},
    booking::Conditions,
    error::{Conflict, Error, Result},
    nodes::NodeLoad,
    output::Printed,
    planning::Bootstrap,
    settings::{Applied, Manner},
    sign_ins::SignIn,
    tokens::new_secret,
};
use self::{
    clock::Clock,
    owner::{Owner, State, Turn, Unanswered},
    planning::Planning,
    term::{Failure, Term},
};
use crate::{
    allowance::Rations,
    model::{Duration, Timestamp, UserName},
    store::{Store, Tenure},
};

#[derive(Clone)]
enum Status {
    Starting,
    Leading(Arc<Term>),
    Standby,
    /// The cause, which is for the operator and not for callers.
    Failed(Arc<Failure>),
}

/// A handle, cheap to clone.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    store: Store,
    clock: Clock,
    node_timeout: Duration,
    sign_ins: Rations<UserName>,
    status: watch::Sender<Status>,
    is_stopping: watch::Sender<bool>,
}

/// The task that keeps an engine in the lead whenever it can.
pub struct Running {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Engine {
    /// Returns once it leads or knows that another server does. Later failures are retried, but
    /// a first one is likely a wrong setting, and is returned.
    pub async fn start(
        store: Store,
        bootstrap: Bootstrap,
        node_timeout: Duration,
    ) -> anyhow::Result<(Self, Running)> {
        let (status, mut watching) = watch::channel(Status::Starting);
        let engine = Self(Arc::new(Shared {
            store,
            clock: Clock::default(),
            node_timeout,
            sign_ins: sign_ins::rations(),
            status,
            is_stopping: watch::Sender::new(false),
        }));
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(term::supervise(engine.clone(), bootstrap, stopped));
        let first = watching.wait_for(|status| !matches!(status, Status::Starting)).await?.clone();
        match first {
            Status::Failed(cause) => anyhow::bail!("{cause}"),
            _ => Ok((engine, Running { stop, task })),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// Makes the calls that wait for news return, now and from now on.
    pub fn wind_down(&self) {
        self.0.is_stopping.send_replace(true);
    }

    /// Whether calls can be served now, and if so under which hold of the lease.
    pub fn readiness(&self) -> Result<Tenure> {
        Ok(self.term()?.tenure.clone())
    }

    /// Fails if earmark itself, and not the database, is why it cannot serve.
    pub fn health(&self) -> Result<()> {
        match &*self.0.status.borrow() {
            Status::Failed(failure) if failure.is_own_fault() => Err(Error::BROKEN),
            _ => Ok(()),
        }
    }

    fn term(&self) -> Result<Arc<Term>> {
        match &*self.0.status.borrow() {
            Status::Leading(term) if term.tenure.holds() => Ok(term.clone()),
            Status::Failed(failure) if failure.is_own_fault() => Err(Error::BROKEN),
            Status::Standby => {
                Err(Error::Unavailable("this server is a standby, or is still taking over"))
            }
            _ => Err(Error::DATABASE_AWAY),
        }
    }

    fn store(&self) -> &Store {
        &self.0.store
    }

    /// Runs a command on the plans' owner, and returns once all that it saw is committed.
    async fn plan<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Planning, &mut Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(|term| &term.planning, None, command).await
    }

    /// The same, for a command that may take long. Its time is charged to the user.
    async fn plan_for<T: Send + 'static>(
        &self,
        user: UserName,
        command: impl FnOnce(&mut Planning, &mut Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(|term| &term.planning, Some(user), command).await
    }

    /// A command that one term did not get to goes to the next.
    async fn call<S: State, T: Send + 'static>(
        &self,
        owner: fn(&Term) -> &Owner<S>,
        user: Option<UserName>,
        mut command: impl FnOnce(&mut S, &mut Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        loop {
            let term = self.term()?;
            let unanswered = match owner(&term).call(user.clone(), command).await {
                Ok(outcome) => return outcome,
                Err(unanswered) => unanswered,
            };
            // The caller at fault waits too, or their next call could get ahead of everyone's.
            self.outlive(&term).await;
            match unanswered {
                Unanswered::NotRun(unrun) => command = unrun,
                Unanswered::Lost => return Err(self.cause_of_loss(&term)),
            }
        }
    }

    async fn outlive(&self, term: &Arc<Term>) {
        let is_over =
            |status: &Status| !matches!(status, Status::Leading(now) if Arc::ptr_eq(now, term));
        let _ = self.0.status.subscribe().wait_for(is_over).await;
    }

    /// A term that ends without costing the lease has committed all but what a panic spoiled.
    fn cause_of_loss(&self, term: &Term) -> Error {
        if self.health().is_err() || self.readiness().is_ok_and(|tenure| tenure == term.tenure) {
            Error::FAULT
        } else {
            Error::Unavailable(
                "the database failed during this call, which may or may not have taken effect; \
                 a repeat with the same Idempotency-Key is safe",
            )
        }
    }
}

impl Running {
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}
