//! The built-in scheduler as a target. It records use by itself.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use async_trait::async_trait;
use tokio::sync::{Notify, watch};

use super::Scheduling;
use crate::{
    delivery::{Entries, Snapshot},
    model::{PlanName, TargetHealth, TargetKind, Undelivered},
    plan::Calendar,
    runtime::Owner,
    scheduler::Calendars,
    targets::{Observed, SharedUse, Target},
};

pub struct Builtin {
    pub owner: Owner<Scheduling>,
    /// Of several that arrive together, the scheduler works through only the newest.
    pub owed: watch::Sender<Option<Snapshot>>,
    /// They change with every booking, so the scheduler is woken for that only if it waits for them.
    pub calendars: watch::Sender<Calendars>,
    pub awaits_calendars: AtomicBool,
    /// Its nodes have changed, a slot is idle, or work has left one that is at risk.
    pub has_news: Notify,
    node_use: SharedUse,
}

impl Builtin {
    pub fn new(owner: Owner<Scheduling>) -> Self {
        Self {
            owner,
            owed: watch::Sender::new(None),
            calendars: watch::Sender::default(),
            awaits_calendars: AtomicBool::new(false),
            has_news: Notify::new(),
            node_use: SharedUse::default(),
        }
    }

    /// It catches up at the end of every turn.
    pub fn wake(&self) {
        self.owner.tell(|_, _| {});
    }
}

#[async_trait]
impl Target for Builtin {
    fn kind(&self) -> TargetKind {
        TargetKind::Builtin
    }

    async fn changed(&self) {
        self.has_news.notified().await;
    }

    async fn observe(&self) -> Observed {
        let observing = self.owner.ask(|scheduling, _| Observed {
            nodes: Some(scheduling.nodes_for_plans().into()),
            entries: Entries { idle: scheduling.scheduler.idle(), ..Entries::default() },
        });
        observing.await.unwrap_or_default()
    }

    fn node_use(&self) -> &SharedUse {
        &self.node_use
    }

    fn deliver(&self, owed: Snapshot) {
        self.calendars.send_if_modified(|calendars| {
            calendars.extract_if(.., |plan, _| !owed.plans.contains_key(plan)).count() > 0
        });
        self.owed.send_replace(Some(owed));
        self.wake();
    }

    fn show(&self, plan: &PlanName, calendar: Arc<Calendar>) {
        self.calendars.send_modify(|calendars| drop(calendars.insert(plan.clone(), calendar)));
        if self.awaits_calendars.load(SeqCst) {
            self.wake();
        }
    }

    async fn health(&self, plan: PlanName) -> TargetHealth {
        let asking = self.owner.ask(move |scheduling, turn| {
            let near = scheduling.snapshot.plans.get(&plan).into_iter().flat_map(|owed| &owed.near);
            let shortfall = near.filter_map(|near| {
                let lacking = || {
                    Some(format!("it waits for {}", scheduling.scheduler.undelivered_to(near.id)?))
                };
                let detail = near.risk(turn.now).or_else(lacking)?;
                Some(Undelivered { reservation: near.id, detail })
            });
            // A pass follows every command, and so this one.
            TargetHealth {
                last_pass: Some(turn.now),
                shortfall: shortfall.collect(),
                ..TargetHealth::default()
            }
        });
        asking.await.unwrap_or_else(|_| TargetHealth {
            problem: Some("the scheduler has stopped".into()),
            ..TargetHealth::default()
        })
    }
}
