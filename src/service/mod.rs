//! Who may do what. Each subject has a folder, and a small face that [`Service`] hands out while
//! this server leads. They all work on what is in [`state`].

mod booking;
mod calendar;
mod cluster;
mod error;
mod following;
mod history;
mod metrics;
mod people;
mod settings;
mod start;
mod state;
#[cfg(test)]
mod tests;
mod webhooks;

use std::sync::Arc;

use tokio::sync::watch;

use self::state::{Surroundings, Term};
pub use self::{
    booking::{Bookings, Conditions, Edit, Yarn},
    calendar::Calendars,
    cluster::{ApplicationChange, Applications, Described, NodeLoad, Nodes, Printed, Queues},
    error::{Conflict, Error, Result},
    following::Targets,
    history::History,
    people::{Accounts, SignIn, SignIns, Tokens, new_secret},
    settings::{Applied, Manner, Settings},
    start::Bootstrap,
    webhooks::Webhooks,
};
pub use crate::runtime::Running;
use crate::{
    model::{Caller, Duration, Timestamp},
    runtime::{Clock, Lead, NotLeading},
    store::{Store, Tenure},
};

/// A handle, cheap to clone.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    lead: Lead<Term>,
    surroundings: Surroundings,
}

/// For each subject, the method that hands out its face.
macro_rules! faces {
    ($($method:ident: $face:ident,)+) => {
        impl Service {
            $(pub fn $method(&self) -> Result<$face> {
                Ok($face { term: self.term()? })
            })+
        }
    };
}

faces! {
    accounts: Accounts,
    applications: Applications,
    bookings: Bookings,
    calendars: Calendars,
    history: History,
    nodes: Nodes,
    queues: Queues,
    settings: Settings,
    sign_ins: SignIns,
    targets: Targets,
    tokens: Tokens,
    webhooks: Webhooks,
    yarn: Yarn,
}

impl Service {
    /// Returns once it leads or knows that another server does.
    pub async fn start(
        store: Store,
        bootstrap: Bootstrap,
        node_timeout: Duration,
    ) -> anyhow::Result<(Self, Running)> {
        let clock = Clock::following(|| chrono::Utc::now().into());
        Self::start_with(clock, store, bootstrap, node_timeout).await
    }

    async fn start_with(
        clock: Clock,
        store: Store,
        bootstrap: Bootstrap,
        node_timeout: Duration,
    ) -> anyhow::Result<(Self, Running)> {
        let is_stopping = watch::Sender::new(false);
        let surroundings = Surroundings { store: store.clone(), clock, node_timeout, is_stopping };
        let around = surroundings.clone();
        let term = move |lead, tenure| start::term(around.clone(), bootstrap.clone(), lead, tenure);
        let (lead, running) = Lead::start(store, term).await?;
        Ok((Self(Arc::new(Shared { lead, surroundings })), running))
    }

    pub fn now(&self) -> Timestamp {
        self.0.surroundings.clock.now()
    }

    pub fn authenticate(&self, secret: &str) -> Result<Caller> {
        self.tokens()?.authenticate(secret)
    }

    /// Makes the calls that wait for news return, now and from now on.
    pub fn wind_down(&self) {
        self.0.surroundings.is_stopping.send_replace(true);
    }

    /// Whether calls can be served now, and if so under which hold of the lease.
    pub fn readiness(&self) -> Result<Tenure> {
        Ok(self.term()?.tenure.clone())
    }

    /// Fails if earmark itself, and not the database, is why it cannot serve.
    pub fn health(&self) -> Result<()> {
        match self.0.lead.term() {
            Err(NotLeading::Fault) => Err(NotLeading::Fault.into()),
            _ => Ok(()),
        }
    }

    /// In the OpenMetrics text format.
    pub async fn metrics(&self) -> Result<String> {
        let term = self.term()?;
        let undelivered = term.schedule(|scheduling, _| Ok(scheduling.scheduler.undelivered()));
        Ok(metrics::text(&undelivered.await?, term.plans.not_serving().len()))
    }

    fn term(&self) -> Result<Arc<Term>> {
        Ok(self.0.lead.term()?)
    }
}
