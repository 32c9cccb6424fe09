//! The plans' side of delivery: it hands each target what is owed, and learns of nodes and borrowers.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tokio::sync::Notify;

use super::{
    Manner, Planning, Turn,
    booking::{as_of_now, record_repairs},
    reminders::Reminders,
    targets::Targets,
};
pub use crate::targets::Borrowed;
use crate::{
    follower::{Awaited, Settings, Snapshot},
    model::{
        Caller, Configuration, Interval, NodeSettings, Placement, PlanName, PlanSettings,
        ReservationEvent, ReservationId, Resources, Subject, TargetKind, Terms, Timestamp,
        UserName, has_labels,
    },
    plan::Plan,
    targets::{Nodes, Observed, Target},
};

/// What the plans know of the scheduler at the start.
pub struct SchedulerView {
    /// In order of name.
    pub nodes: Vec<NodeSettings>,
    pub borrowed: Borrowed,
    pub awaited: Awaited,
}

pub struct Following {
    targets: Arc<Targets>,
    builtin: Followed,
    kubernetes: Followed,
    awaited: Awaited,
    reminders: Reminders,
    /// How far the last term got with reminders.
    reminded_until: Timestamp,
}

/// What one target was last told, and what it last said.
struct Followed {
    snapshot: Snapshot,
    /// `None` until it has been heard from, which is not the same as having no nodes.
    nodes: Option<Nodes>,
    borrowed: Borrowed,
}

impl Followed {
    fn new(target: TargetKind, nodes: Option<Nodes>, borrowed: Borrowed) -> Self {
        Self { snapshot: Snapshot { target, ..Snapshot::default() }, nodes, borrowed }
    }

    /// A node goes to the plan that lists it, or else to the one that asks for the most of its labels.
    fn deal_nodes(
        &self,
        wanted: &mut BTreeMap<PlanName, Arc<PlanSettings>>,
        current: &BTreeMap<PlanName, Plan>,
    ) {
        let is_own = |plan: &PlanSettings| plan.target.kind() == self.snapshot.target;
        let (mut following, listing): (Vec<_>, Vec<_>) =
            wanted.values_mut().partition(|plan| plan.follow.is_some());
        following.retain(|plan| is_own(plan));
        let listed: BTreeSet<_> =
            listing.iter().flat_map(|plan| &plan.nodes).map(|node| &node.name).collect();
        let mut left: Vec<_> = match &self.nodes {
            Some(nodes) => nodes.all.iter().collect(),
            None => {
                let own = current.values().map(Plan::settings).filter(|plan| is_own(plan));
                own.flat_map(|plan| &plan.nodes).collect()
            }
        };
        left.retain(|node| !listed.contains(&node.name));
        following.sort_by_key(|plan| Reverse(plan.follow.as_ref().map(BTreeMap::len)));
        for plan in following {
            let claimed = left.extract_if(.., |node| {
                plan.follow.iter().all(|wanted| has_labels(&node.labels, wanted))
            });
            let mut nodes: Vec<_> = claimed.cloned().collect();
            for node in &mut nodes {
                let taints = self.nodes.iter().filter_map(|nodes| nodes.taints.get(&node.name));
                if taints.flatten().any(|taint| !plan.target.tolerates(taint)) {
                    node.capacity.add_times(&node.capacity.clone(), -1);
                }
            }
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
}

impl Following {
    pub fn new(targets: Arc<Targets>, view: SchedulerView, reminded_until: Timestamp) -> Self {
        Self {
            builtin: Followed::new(TargetKind::Builtin, Some(view.nodes.into()), view.borrowed),
            kubernetes: Followed::new(
                TargetKind::Kubernetes,
                None,
                targets.kubernetes.borrowed.clone(),
            ),
            targets,
            awaited: view.awaited,
            reminders: Reminders::default(),
            reminded_until,
        }
    }

    fn of(&mut self, kind: TargetKind) -> Option<&mut Followed> {
        [&mut self.builtin, &mut self.kubernetes]
            .into_iter()
            .find(|one| one.snapshot.target == kind)
    }

    /// The scheduler will be told when this reservation is over.
    pub fn await_end(&mut self, id: ReservationId) {
        self.awaited.add(id);
    }

    /// Gives each plan that follows labels its nodes.
    pub fn deal_nodes(
        &self,
        wanted: &mut BTreeMap<PlanName, Arc<PlanSettings>>,
        current: &BTreeMap<PlanName, Plan>,
    ) {
        self.builtin.deal_nodes(wanted, current);
        self.kubernetes.deal_nodes(wanted, current);
    }

    /// Where borrowers would have to leave, the earliest start is now plus their grace period.
    pub fn respect_grace(&self, plan: &mut Plan, terms: &Terms, now: Timestamp) {
        plan.hold_back(Timestamp::MIN);
        let soon = Interval::starting(now, plan.settings().grace);
        let mut followed = [&self.builtin, &self.kubernetes].into_iter();
        let Some(Followed { nodes: Some(nodes), borrowed, .. }) =
            followed.find(|one| one.snapshot.target == plan.settings().target.kind())
        else {
            return;
        };
        let borrowed = || borrowed.lock().expect("nothing panics with this lock");
        if terms.earliest_start >= soon.end || borrowed().is_empty() {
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
        let (nodes, borrowed) = (&nodes.all, borrowed());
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
    /// Takes in what a target has seen. A change of its nodes repairs the plans.
    pub(super) fn learn(&mut self, kind: TargetKind, observed: Observed, turn: &mut Turn) {
        let Observed { nodes, entries } = observed;
        if let Some((nodes, followed)) = nodes.zip(self.following.of(kind)) {
            followed.nodes = Some(nodes);
            let manner = Manner { force: true, ..Manner::default() };
            if let Err(error) =
                self.apply(&Caller::SERVER, Configuration::default(), manner, &[], turn)
            {
                tracing::error!("the plans cannot take in a change of nodes: {error}");
            }
        }
        turn.rows().append(entries.rows);
        for warning in entries.warnings {
            turn.record(&UserName::SERVER, Subject::Happening(warning.into()));
        }
        for id in entries.idle {
            self.release_idle(id, turn);
        }
    }

    fn release_idle(&mut self, id: ReservationId, turn: &mut Turn) -> Option<()> {
        let (old, plan) = as_of_now(&mut self.plans, id, turn)?;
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
        let Following { targets, builtin, kubernetes, awaited, reminders, reminded_until } =
            &mut self.following;
        let before = builtin.snapshot.version;
        for name in self.plans.keys().filter(|_| before == 0) {
            reminders.renew(&self.plans, name, *reminded_until);
        }
        let mut is_reconfigured = before == 0;
        for change in turn.recorded() {
            match &change.subject {
                Subject::Reservation(_, changed, _) => awaited.changed(changed.id),
                Subject::Plan(_)
                | Subject::PlanRemoved(_)
                | Subject::Queue(..)
                | Subject::Group(..) => is_reconfigured = true,
                _ => {}
            }
        }
        if is_reconfigured {
            builtin
                .snapshot
                .configure(Settings { queues: self.queues.clone(), groups: self.groups.clone() });
        }
        self.plans.values_mut().for_each(|plan| plan.hold_back(Timestamp::MIN));
        let mut due = builtin.snapshot.follow(&mut self.plans, turn.now);
        let over = awaited.take_over(&self.plans, turn.now);
        if builtin.snapshot.version != before || !over.is_empty() {
            let (targets, owed) = (targets.clone(), builtin.snapshot.clone());
            turn.after_commit(move || targets.builtin.deliver(owed, over));
        }
        let before = kubernetes.snapshot.version;
        due = due.min(kubernetes.snapshot.follow(&mut self.plans, turn.now));
        if kubernetes.snapshot.version != before {
            let (targets, owed) = (targets.clone(), kubernetes.snapshot.clone());
            turn.after_commit(move || targets.kubernetes.deliver(owed, Vec::new()));
        }
        due.min(awaited.next_due()).min(reminders.tell(&self.plans, turn))
    }
}

/// Carries news from the scheduler over to the plans.
#[derive(Clone, Default)]
pub struct Relay {
    pub nodes_changed: Arc<Notify>,
    pub has_idle: Arc<Notify>,
}
