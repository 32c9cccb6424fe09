//! The plans' side of delivery: it hands each target what is owed, and learns of nodes and borrowers.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use tokio::sync::Notify;

use super::{
    Manner, Planning, Turn,
    booking::{as_of_now, pass_time, record_repairs},
    reminders::Reminders,
    targets::Targets,
};
use crate::{
    delivery::{Awaited, Dealer, Nodes, Plans, Settings, Snapshot, next_deal},
    model::{
        Caller, Configuration, Duration, Event, Interval, NodeSettings, Placement, PlanName,
        ReservationEvent, ReservationId, Resources, TargetKind, Terms, Timestamp, UserName,
    },
    plan::{Ask, Moment, Plan},
    targets::{Observed, SharedUse, Target},
};

/// How often the plans hear where work runs, if nothing else calls for it.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

/// What the plans know of the scheduler at the start.
pub struct SchedulerView {
    /// In order of name.
    pub nodes: Vec<NodeSettings>,
    pub node_use: SharedUse,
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
    /// When the nodes were last dealt, and when time alone next calls for that.
    last_deal: Timestamp,
    next_deal: Timestamp,
    next_look: Timestamp,
}

/// What one target was last told, and what it last said.
struct Followed {
    snapshot: Snapshot,
    /// `None` until it has been heard from, which is not the same as having no nodes.
    nodes: Option<Nodes>,
    node_use: SharedUse,
}

impl Followed {
    fn new(target: TargetKind, nodes: Option<Nodes>, node_use: SharedUse) -> Self {
        Self { snapshot: Snapshot { target, ..Snapshot::default() }, nodes, node_use }
    }

    fn deal_nodes(&self, wanted: &mut Plans, current: &BTreeMap<PlanName, Plan>, now: Timestamp) {
        let target = self.snapshot.target;
        let as_before = || {
            let own =
                current.values().map(Plan::settings).filter(|one| one.target.kind() == target);
            let mut nodes: Vec<_> = own.flat_map(|plan| &plan.nodes).cloned().collect();
            nodes.sort_by(|a, b| a.name.cmp(&b.name));
            Nodes::from(nodes)
        };
        let nodes = self.nodes.as_ref().map_or_else(|| Cow::Owned(as_before()), Cow::Borrowed);
        let running = self.node_use.lock().running.clone().unwrap_or_default();
        Dealer { target, nodes: &nodes, running: &running, current, now }.deal(wanted);
    }

    fn tell_what_runs(&self, plans: &mut BTreeMap<PlanName, Plan>, now: Timestamp) {
        let running = self.node_use.lock().running.clone().map(Arc::new);
        for plan in plans.values_mut() {
            if plan.settings().target.kind() == self.snapshot.target {
                plan.note_running(running.clone(), now);
            }
        }
    }
}

impl Following {
    pub fn new(targets: Arc<Targets>, view: SchedulerView, reminded_until: Timestamp) -> Self {
        Self {
            builtin: Followed::new(TargetKind::Builtin, Some(view.nodes.into()), view.node_use),
            kubernetes: Followed::new(
                TargetKind::Kubernetes,
                None,
                targets.kubernetes.node_use.clone(),
            ),
            targets,
            awaited: view.awaited,
            reminders: Reminders::default(),
            reminded_until,
            last_deal: Timestamp::MIN,
            next_deal: Timestamp::MAX,
            next_look: Timestamp::MIN,
        }
    }

    fn of(&mut self, kind: TargetKind) -> Option<&mut Followed> {
        [&mut self.builtin, &mut self.kubernetes]
            .into_iter()
            .find(|one| one.snapshot.target == kind)
    }

    /// Turns the plans as they were stated into what they really have.
    pub fn deal_nodes(
        &self,
        wanted: &mut Plans,
        current: &BTreeMap<PlanName, Plan>,
        now: Timestamp,
    ) {
        self.builtin.deal_nodes(wanted, current, now);
        self.kubernetes.deal_nodes(wanted, current, now);
    }

    /// Where borrowers would have to leave, the earliest start is now plus their grace period.
    pub fn respect_grace(&self, plan: &Plan, terms: &Terms, now: Timestamp) -> Moment {
        let soon = Interval::starting(now, plan.settings().grace);
        let mut followed = [&self.builtin, &self.kubernetes].into_iter();
        let Some(Followed { nodes: Some(nodes), node_use, .. }) =
            followed.find(|one| one.snapshot.target == plan.settings().target.kind())
        else {
            return Moment::at(now);
        };
        if terms.earliest_start >= soon.end || node_use.lock().borrowed.is_empty() {
            return Moment::at(now);
        }
        let Some(allocation) = plan.preview(terms, now) else { return Moment::at(now) };
        let early = || allocation.iter().filter(|placement| placement.start < soon.end);
        // By node: what is left once everyone has theirs.
        let mut left = BTreeMap::<_, Resources>::new();
        let mut take = |placement: &Placement, terms| {
            left.entry(placement.node.clone())
                .or_default()
                .add_times(placement.size(terms), -i64::from(placement.containers));
        };
        early().for_each(|placement| take(placement, terms));
        plan.near().for_each(|near| {
            near.owed_during(soon).for_each(|placement| take(&placement, &near.terms))
        });
        let node_use = node_use.lock();
        for (name, left) in &mut left {
            let Some(node) = name.as_ref().and_then(|name| nodes.get(name)) else { continue };
            left.add_times(&node.capacity, 1);
            if let Some(borrowed) = node_use.borrowed.get(&node.name) {
                left.add_times(borrowed, -1);
            }
        }
        if early().any(|placement| {
            placement
                .size(terms)
                .iter()
                .any(|(resource, _)| left[&placement.node].get(resource) < 0)
        }) {
            return Moment { now, not_before: soon.end };
        }
        Moment::at(now)
    }
}

impl Planning {
    /// Takes in what a target has seen. A change of its nodes repairs the plans.
    pub(super) fn learn(&mut self, kind: TargetKind, observed: Observed, turn: &mut Turn) {
        let Observed { nodes, entries } = observed;
        if let Some((nodes, followed)) = nodes.zip(self.following.of(kind)) {
            followed.nodes = Some(nodes);
            self.deal_again(turn);
        }
        turn.rows().append(entries.rows);
        for warning in entries.warnings {
            turn.record(&UserName::SERVER, warning);
        }
        for id in entries.idle {
            self.release_idle(id, turn);
        }
    }

    /// Brings the plans in line with the nodes as they are.
    pub(super) fn deal_again(&mut self, turn: &mut Turn) {
        let manner = Manner { force: true, ..Manner::default() };
        if let Err(error) = self.apply(&Caller::SERVER, Configuration::default(), manner, &[], turn)
        {
            tracing::error!("the plans cannot take in a change of nodes: {error}");
        }
        self.following.last_deal = turn.now;
    }

    /// Lets time pass in the plans, once they know which slots their work ties to a node.
    pub(super) fn look_at_work(&mut self, turn: &mut Turn) {
        self.following.builtin.tell_what_runs(&mut self.plans, turn.now);
        self.following.kubernetes.tell_what_runs(&mut self.plans, turn.now);
        self.following.next_look = turn.now + BETWEEN_LOOKS;
        self.plans.values_mut().for_each(|plan| pass_time(plan, turn));
    }

    fn release_idle(&mut self, id: ReservationId, turn: &mut Turn) -> Option<()> {
        let (old, plan) = as_of_now(&mut self.plans, id, turn)?;
        let reason = format!("nothing ran on it for {}", plan.settings().idle?);
        let outcome = plan
            .decide(Ask::Release { id, reason: Some(reason.into()) }, Moment::at(turn.now))
            .ok()?;
        turn.record(
            &UserName::SERVER,
            Event::Reservation {
                what: ReservationEvent::Released,
                before: Some(old),
                after: outcome.reservation,
                key: None,
            },
        );
        record_repairs(&outcome.repairs, &UserName::SERVER, turn);
        Some(())
    }

    /// Returns when the next pass is due.
    pub(super) fn follow(&mut self, turn: &mut Turn) -> Timestamp {
        let is_deal_due = self.following.next_deal <= turn.now;
        if is_deal_due {
            self.deal_again(turn);
        } else if self.following.next_look <= turn.now {
            self.look_at_work(turn);
        }
        self.plans.values_mut().for_each(|plan| pass_time(plan, turn));
        let Following { targets, builtin, kubernetes, awaited, reminders, reminded_until, .. } =
            &mut self.following;
        targets.builtin.relay.newly_awaited().drain(..).for_each(|id| awaited.add(id));
        let before = builtin.snapshot.version;
        for name in self.plans.keys().filter(|_| before == 0) {
            reminders.renew(&self.plans, name, *reminded_until);
        }
        let mut is_reconfigured = before == 0;
        for change in turn.recorded() {
            match &change.event {
                Event::Reservation { after: changed, .. } => awaited.changed(changed.id),
                Event::Plan(_) | Event::PlanRemoved(_) | Event::Queue(..) | Event::Group(..) => {
                    is_reconfigured = true
                }
                _ => {}
            }
        }
        if is_reconfigured {
            builtin
                .snapshot
                .configure(Settings { queues: self.queues.clone(), groups: self.groups.clone() });
        }
        let mut due = builtin.snapshot.follow(&self.plans, turn.now);
        let over = awaited.take_over(&self.plans, turn.now);
        if builtin.snapshot.version != before || !over.is_empty() {
            let (targets, owed) = (targets.clone(), builtin.snapshot.clone());
            turn.after_commit(move || targets.builtin.deliver(owed, over));
        }
        let before = kubernetes.snapshot.version;
        due = due.min(kubernetes.snapshot.follow(&self.plans, turn.now));
        if kubernetes.snapshot.version != before {
            let (targets, owed) = (targets.clone(), kubernetes.snapshot.clone());
            turn.after_commit(move || targets.kubernetes.deliver(owed, Vec::new()));
        }
        due = due.min(awaited.next_due()).min(reminders.tell(&self.plans, turn));
        if is_reconfigured || is_deal_due {
            let settings = self.plans.values().map(|plan| &plan.version().settings);
            let dues = settings.map(|settings| next_deal(settings, self.following.last_deal));
            self.following.next_deal = dues.min().unwrap_or(Timestamp::MAX);
        }
        due.min(self.following.next_deal)
    }
}

/// Carries news from the scheduler over to the plans.
#[derive(Clone, Default)]
pub struct Relay {
    pub nodes_changed: Arc<Notify>,
    pub has_idle: Arc<Notify>,
    newly_awaited: Arc<Mutex<Vec<ReservationId>>>,
}

impl Relay {
    /// Reservations that have got an application. The scheduler is to be told when they are over.
    pub fn newly_awaited(&self) -> MutexGuard<'_, Vec<ReservationId>> {
        self.newly_awaited.lock().expect("nothing panics with this lock")
    }
}
