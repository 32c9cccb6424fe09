//! Kubernetes as a target.
//!
//! A quota opens the priority class to a namespace for its slot. Pods of that class wait behind a
//! scheduling gate until they are tied to the node that the plan chose. Before that, borrowers are
//! evicted, and a hold keeps new ones away. `deploy/kubernetes` has the cluster's half of this.

mod amounts;
mod calls;
mod cluster;
mod comparison;
mod kind;
mod matching;
mod namespaces;
mod objects;
mod pod;
mod session;
mod steps;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

pub use self::namespaces::refuse_namespace;
use self::session::Session;
use super::{Booker, Clock, Observed, SharedUse, Target, Unsuited};
use crate::{
    delivery::{History, Snapshot},
    model::{
        PlanName, PlanSettings, ReservationId, TargetHealth, TargetKind, Terms, Timestamp,
        Undelivered, cluster::Run,
    },
    store::Store,
};

/// The name of the priority class, of each quota, of the admission policy and of the holds' namespace.
const NAME: &str = "earmark";
const HOLD_CLASS: &str = "earmark-hold";
const HOLD_PRIORITY: i64 = 999_999_999;
const GATE: &str = "earmark/slot";
const RESERVATION_LABEL: &str = "earmark/reservation";
const NODE_ANNOTATION: &str = "earmark/node";
const WOKEN_ANNOTATION: &str = "earmark/woken-for";
const MANAGER_LABEL: &str = "app.kubernetes.io/managed-by";

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Kubernetes {
    node_use: SharedUse,
    owed: watch::Sender<Snapshot>,
    news: Mutex<Observed>,
    has_news: Notify,
    report: Mutex<Report>,
}

#[derive(Default)]
struct Report {
    /// When it began, and how long it took.
    last_pass: Option<(Timestamp, Duration)>,
    /// Why there are no passes. Without a `last_pass`, there has not been time for one.
    away: Option<String>,
    /// What the last pass could not do.
    problem: Option<String>,
    shortfall: BTreeMap<ReservationId, String>,
    would: Vec<String>,
}

impl Kubernetes {
    /// Follows the cluster until no plan is left for it. `open` are the runs with no end on record.
    async fn follow(&self, open: Vec<Run>, clock: Clock<'_>) {
        let mut history = History::new(open);
        let mut pause = SHORTEST_PAUSE;
        loop {
            let began = clock();
            let Err(error) = Session::follow(self, &mut history, clock).await else { break };
            let away = format!("{error}: {}", error.root_cause());
            if self.owed.borrow().plans.is_empty() {
                tracing::warn!("quotas and holds may be left in the cluster: {away}");
                self.tell(|news| history.close_all(&mut news.entries, clock()));
                break;
            }
            {
                let mut report = self.report.lock();
                if report.last_pass.is_some_and(|(at, _)| at >= began) {
                    pause = SHORTEST_PAUSE;
                }
                if report.away.replace(away.clone()).as_ref() != Some(&away) {
                    tracing::warn!("{away}");
                }
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        *self.report.lock() = Report::default();
    }

    fn tell<T>(&self, add: impl FnOnce(&mut Observed) -> T) -> T {
        let mut news = self.news.lock();
        let outcome = add(&mut news);
        if news.nodes.is_some() || !news.entries.is_empty() {
            self.has_news.notify_one();
        }
        outcome
    }
}

#[async_trait]
impl Target for Kubernetes {
    fn kind(&self) -> TargetKind {
        TargetKind::Kubernetes
    }

    fn complete(
        &self,
        terms: &mut Terms,
        before: Option<&Terms>,
        plan: &PlanSettings,
        booker: Booker,
    ) -> Result<(), Unsuited> {
        let had = before.and_then(|before| before.namespace.as_ref());
        namespaces::choose(booker, &plan.target, terms, had)
    }

    /// Nothing looks for a cluster until some plan has this target.
    async fn work(&self, store: &Store, clock: Clock<'_>) -> anyhow::Result<()> {
        loop {
            self.owed.subscribe().wait_for(|owed| !owed.plans.is_empty()).await?;
            self.follow(store.open_runs().await?, clock).await;
        }
    }

    fn node_use(&self) -> &SharedUse {
        &self.node_use
    }

    async fn changed(&self) {
        self.has_news.notified().await;
    }

    async fn observe(&self) -> Observed {
        std::mem::take(&mut self.news.lock())
    }

    fn deliver(&self, owed: Snapshot) {
        self.owed.send_replace(owed);
    }

    async fn health(&self, plan: PlanName) -> TargetHealth {
        let owed = self.owed.borrow().plans.get(&plan).cloned();
        let report = self.report.lock();
        let unreached =
            report.last_pass.is_none().then(|| "the cluster is still being read".into());
        let away = report.away.clone().or(unreached);
        let shortfall = owed.iter().flat_map(|owed| &owed.near).filter_map(|near| {
            let detail = match away {
                Some(_) => "nothing is opened or cleared until the cluster answers",
                None => report.shortfall.get(&near.id)?,
            };
            Some(Undelivered { reservation: near.id, detail: detail.into() })
        });
        TargetHealth {
            last_pass: report.last_pass.map(|(at, _)| at),
            last_pass_seconds: report.last_pass.map(|(_, took)| took.as_secs_f64()),
            shortfall: shortfall.collect(),
            problem: away.or(report.problem.clone()),
            would: report.would.clone(),
            ..TargetHealth::default()
        }
    }
}
