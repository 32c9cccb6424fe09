//! The plans' side of delivery: it hands the scheduler what is owed, and learns of nodes and borrowers.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use foldhash::HashMap;
use tokio::sync::Notify;

use super::{
    Manner, Planning, Turn, booking::record_repairs, owner::Mailer, reminders::Reminders,
    scheduling::Scheduling, term::Term,
};
use crate::{
    follower::{Awaited, Settings, Snapshot},
    model::{
        Caller, Configuration, Interval, NodeName, NodeSettings, Placement, PlanName, PlanSettings,
        ReservationEvent, ReservationId, Resources, Subject, Terms, Timestamp, UserName,
        has_labels,
    },
    plan::Plan,
};

/// What is borrowed of each node that has borrowers.
pub type Borrowed = Arc<Mutex<HashMap<NodeName, Resources>>>;

/// What the plans know of the scheduler.
pub struct SchedulerView {
    /// In order of name.
    pub nodes: Vec<NodeSettings>,
    pub borrowed: Borrowed,
    pub awaited: Awaited,
}

pub struct Following {
    snapshot: Snapshot,
    scheduler: Mailer<Scheduling>,
    view: SchedulerView,
    reminders: Reminders,
    /// How far the last term got with reminders.
    reminded_until: Timestamp,
}

impl Following {
    pub fn new(
        scheduler: Mailer<Scheduling>,
        view: SchedulerView,
        reminded_until: Timestamp,
    ) -> Self {
        Self {
            snapshot: Snapshot::default(),
            scheduler,
            view,
            reminders: Reminders::default(),
            reminded_until,
        }
    }

    /// The scheduler will be told when this reservation is over.
    pub fn await_end(&mut self, id: ReservationId) {
        self.view.awaited.add(id);
    }

    /// Gives each plan that follows labels its nodes. A node goes to the plan that lists it, or
    /// else to the one that asks for the most of its labels.
    pub fn deal_nodes(&self, plans: &mut BTreeMap<PlanName, Arc<PlanSettings>>) {
        let (mut following, listing): (Vec<_>, Vec<_>) =
            plans.values_mut().partition(|plan| plan.follow.is_some());
        let listed: BTreeSet<_> =
            listing.iter().flat_map(|plan| &plan.nodes).map(|node| &node.name).collect();
        let mut left: Vec<_> =
            self.view.nodes.iter().filter(|node| !listed.contains(&node.name)).collect();
        following.sort_by_key(|plan| Reverse(plan.follow.as_ref().map(BTreeMap::len)));
        for plan in following {
            let claimed = left.extract_if(.., |node| {
                plan.follow.iter().all(|wanted| has_labels(&node.labels, wanted))
            });
            let nodes: Vec<_> = claimed.cloned().collect();
            if nodes != plan.nodes {
                let plan = Arc::make_mut(plan);
                plan.capacity_changes.retain(|change| {
                    change
                        .node
                        .as_ref()
                        .is_none_or(|name| nodes.iter().any(|node| node.name == *name))
                });
                plan.nodes = nodes;
            }
        }
    }

    /// Where borrowers would have to leave, the earliest start is now plus their grace period.
    pub fn respect_grace(&self, plan: &mut Plan, terms: &Terms, now: Timestamp) {
        plan.hold_back(Timestamp::MIN);
        let soon = Interval::starting(now, plan.settings().grace);
        let borrowed = || self.view.borrowed.lock().expect("nothing panics with this lock");
        if terms.earliest_start >= soon.end
            || !self.snapshot.plans.contains_key(&terms.plan)
            || borrowed().is_empty()
        {
            return;
        }
        let Some(offer) = plan.offers(terms, now).into_iter().flatten().next() else { return };
        let early = || offer.allocation.iter().filter(|placement| placement.start < soon.end);
        // By node, or under `None` for the whole cluster: what is left once everyone has theirs.
        let mut left = BTreeMap::<_, Resources>::new();
        let mut take = |placement: &Placement, terms| {
            left.entry(placement.node.clone())
                .or_default()
                .add_times(placement.size(terms), -i64::from(placement.containers));
        };
        early().for_each(|placement| take(placement, &offer.terms));
        plan.near().for_each(|near| {
            near.owed_during(soon).for_each(|placement| take(&placement, &near.terms))
        });
        let (nodes, borrowed) = (&self.view.nodes, borrowed());
        for (name, left) in &mut left {
            let one = |name| {
                nodes
                    .binary_search_by(|node| node.name.cmp(name))
                    .map_or(&nodes[..], |found| &nodes[found..=found])
            };
            for node in name.as_ref().map_or(&nodes[..], one) {
                left.add_times(&node.capacity, 1);
                borrowed
                    .get(&node.name)
                    .into_iter()
                    .for_each(|amounts| left.add_times(amounts, -1));
            }
        }
        if early().any(|placement| {
            placement
                .size(&offer.terms)
                .iter()
                .any(|(resource, _)| left[&placement.node].get(resource) < 0)
        }) {
            plan.hold_back(soon.end);
        }
    }
}

impl Planning {
    fn release_idle(&mut self, id: ReservationId, turn: &mut Turn) -> Option<()> {
        let (old, plan) =
            self.plans.values_mut().find_map(|plan| Some((plan.reservation(id)?.clone(), plan)))?;
        let reason = format!("nothing ran on it for {}", plan.settings().idle?);
        let released =
            plan.release(old.is_live(turn.now).then_some(&old)?, Some(&reason), turn.now).ok()?;
        turn.record(
            &UserName::SERVER,
            Subject::Reservation(ReservationEvent::Released, released, None),
        );
        record_repairs(&plan.restore(turn.now), &UserName::SERVER, turn);
        Some(())
    }

    /// Returns when the next pass is due.
    pub(super) fn follow(&mut self, turn: &mut Turn) -> Timestamp {
        let Following { snapshot, scheduler, view, reminders, reminded_until } =
            &mut self.following;
        let before = snapshot.version;
        for name in self.plans.keys().filter(|_| before == 0) {
            reminders.renew(&self.plans, name, *reminded_until);
        }
        let mut is_reconfigured = before == 0;
        for change in turn.recorded() {
            match &change.subject {
                Subject::Reservation(_, changed, _) => view.awaited.changed(changed.id),
                Subject::Plan(_)
                | Subject::PlanRemoved(_)
                | Subject::Queue(..)
                | Subject::Group(..) => is_reconfigured = true,
                _ => {}
            }
        }
        if is_reconfigured {
            snapshot
                .configure(Settings { queues: self.queues.clone(), groups: self.groups.clone() });
        }
        self.plans.values_mut().for_each(|plan| plan.hold_back(Timestamp::MIN));
        let due = snapshot.follow(&mut self.plans, turn.now);
        let over = view.awaited.take_over(&self.plans, turn.now);
        if snapshot.version != before || !over.is_empty() {
            let snapshot = snapshot.clone();
            scheduler.send_after_commit(turn, |scheduling, _| scheduling.receive(snapshot, over));
        }
        due.min(view.awaited.next_due()).min(reminders.tell(&self.plans, turn))
    }
}

/// Carries news from the scheduler over to the plans.
#[derive(Clone, Default)]
pub struct Relay {
    pub nodes_changed: Arc<Notify>,
    pub has_idle: Arc<Notify>,
    one_at_a_time: Arc<tokio::sync::Mutex<()>>,
}

impl Term {
    /// Returns how long to pause before the next. Each writes its plans anew with all of their
    /// nodes, so the pause grows with the cluster.
    pub async fn sync_nodes(&self) -> std::time::Duration {
        let _turn = self.relay.one_at_a_time.lock().await;
        let syncing = async {
            let nodes =
                self.scheduling.call(|scheduling, _| Ok(scheduling.nodes_for_plans())).await?;
            let pause = std::time::Duration::from_micros(500 * nodes.len() as u64);
            let applying = self.planning.call(move |planning, turn| {
                planning.following.view.nodes = nodes;
                planning.apply(
                    &Caller::SERVER,
                    Configuration::default(),
                    Manner { force: true, ..Manner::default() },
                    &[],
                    turn,
                )
            });
            applying.await.map(|_| pause)
        };
        syncing.await.unwrap_or_else(|error| {
            tracing::warn!("the plans have not yet learnt of a change of nodes: {error}");
            self.relay.nodes_changed.notify_one();
            std::time::Duration::from_secs(1)
        })
    }

    pub async fn keep_releasing_idle(&self) {
        loop {
            self.relay.has_idle.notified().await;
            let releasing = async {
                let idle =
                    self.scheduling.call(|scheduling, _| Ok(scheduling.scheduler.idle())).await?;
                self.planning
                    .call(move |planning, turn| {
                        for id in idle {
                            planning.release_idle(id, turn);
                        }
                        Ok(())
                    })
                    .await
            };
            if releasing.await.is_err() {
                self.relay.has_idle.notify_one();
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        }
    }

    pub async fn keep_nodes_in_sync(&self) {
        loop {
            self.relay.nodes_changed.notified().await;
            tokio::time::sleep(self.sync_nodes().await).await;
        }
    }
}
