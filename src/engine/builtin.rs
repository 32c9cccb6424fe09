//! The built-in scheduler as a target. It records use by itself.

use super::{following::Relay, owner::Mailer, scheduling::Scheduling};
use crate::{
    delivery::{Entries, Snapshot},
    model::{PlanName, ReservationId, TargetHealth, TargetKind, Undelivered},
    targets::{Observed, Target},
};

pub struct Builtin {
    pub scheduler: Mailer<Scheduling>,
    pub relay: Relay,
}

impl Target for Builtin {
    const KIND: TargetKind = TargetKind::Builtin;

    async fn changed(&self) {
        tokio::select! {
            () = self.relay.nodes_changed.notified() => {}
            () = self.relay.has_idle.notified() => {}
        }
    }

    async fn observe(&self) -> Observed {
        let observing = self.scheduler.ask(|scheduling, _| Observed {
            nodes: Some(scheduling.nodes_for_plans().into()),
            entries: Entries { idle: scheduling.scheduler.idle(), ..Entries::default() },
        });
        observing.await.unwrap_or_default()
    }

    fn deliver(&self, owed: Snapshot, over: Vec<ReservationId>) {
        self.scheduler.send(|scheduling, _| scheduling.receive(owed, over));
    }

    async fn health(&self, plan: PlanName) -> TargetHealth {
        let asking = self.scheduler.ask(move |scheduling, turn| {
            let owed = scheduling.snapshot.iter().filter_map(|snapshot| snapshot.plans.get(&plan));
            let shortfall = owed.flat_map(|owed| &owed.near).filter_map(|near| {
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
        asking.await.unwrap_or_else(|| TargetHealth {
            problem: Some("the scheduler has stopped".into()),
            ..TargetHealth::default()
        })
    }
}
