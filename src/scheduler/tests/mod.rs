//! The scheduler with the real planner and follower, on a made-up clock. After every step it is
//! checked against a recount.

mod drivers;
mod invariants;
mod jobs;
mod lending;
mod maintenance;
mod memory;
mod placement;
mod plans;
mod queues;
mod reservations;
mod simulation;
mod sparing;
mod time_limits;

use std::{collections::BTreeMap, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::{
    delivery::{Amounts, Awaited, Dealer, Owed, Plans, QueuesAndGroups, Snapshot, Workload, seat},
    model::{
        Groups, PlanName, PlanSettings, PlanVersion, QueuePath, Queues, Request, Reservation,
        TargetKind,
        cluster::{
            Account, Application, ApplicationRequest, ApplicationState, Container, ContainerState,
            Ending, Exit, Node, NodeSpec, Phase, Report, Stored, Waiting,
        },
    },
    plan::{self, Moment, Plan, Running},
};

const NODE_TIMEOUT: Duration = Duration::SECOND.times(30);

fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn second(seconds: i64) -> Timestamp {
    Timestamp::from_millis(seconds * 1000)
}

/// Megabytes and cores.
fn size(memory: u32, cpu: u32) -> Value {
    json!({"memory": memory, "cpu": cpu})
}

fn with(mut document: Value, more: Value) -> Value {
    document.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    document
}

fn ask(name: &str, containers: u32, more: Value) -> Value {
    with(json!({"name": name, "containers": containers, "resources": size(1024, 1)}), more)
}

fn job(resources: Value, containers: u32, gang: u32) -> Value {
    json!({"job": {"resources": resources, "containers": containers, "gang": gang, "command": ["work"]}})
}

struct World {
    scheduler: Scheduler,
    now: Timestamp,
    queues: Queues,
    plans: BTreeMap<PlanName, Plan>,
    snapshot: Snapshot,
    followed: Option<Snapshot>,
    calendars: Calendars,
    /// The rounds that no plan has taken yet. They wait while `is_slow`.
    bids: Vec<(PlanName, Bids)>,
    is_slow: bool,
    awaited: Awaited,
    last_reservation: i64,
    /// What a store would have.
    nodes: BTreeMap<NodeName, Node>,
    applications: BTreeMap<ApplicationId, Application>,
    containers: BTreeMap<ContainerId, Container>,
    events: Vec<crate::model::EventKind>,
    /// The nodes that send no heartbeats.
    silent: BTreeSet<NodeName>,
    /// Those of them whose worker has said that it stops.
    stopped: BTreeSet<NodeName>,
}

impl World {
    /// Every node is `(name, rack, capacity)`. The plan `default` follows them all.
    fn new(nodes: &[(&str, &str, Value)], queues: Value) -> Self {
        let now = second(0);
        let (plans, snapshot, followed, last_reservation, events, silent) = Default::default();
        let scheduler = Scheduler::new(NODE_TIMEOUT, now);
        let queues = from(queues);
        let (applications, containers) = Default::default();
        let mut world = Self {
            scheduler,
            now,
            queues,
            plans,
            snapshot,
            followed,
            calendars: Calendars::new(),
            bids: Vec::new(),
            is_slow: false,
            awaited: Awaited::default(),
            last_reservation,
            nodes: BTreeMap::new(),
            applications,
            containers,
            events,
            silent,
            stopped: BTreeSet::new(),
        };
        world.set_plan(json!({"grace": "10s"}));
        nodes
            .iter()
            .for_each(|(name, rack, capacity)| world.add_node(name, rack, capacity.clone()));
        world
    }

    fn plan(&mut self) -> &mut Plan {
        self.plans.get_mut(&PlanName::default()).unwrap()
    }

    fn set_plan(&mut self, more: Value) {
        let nodes = self.plans.get(&PlanName::default()).map(|plan| &plan.settings().nodes[..]);
        let follows = json!({"follow": {}, "nodes": nodes.unwrap_or_default()});
        self.apply("default", with(follows, more));
    }

    /// Adds or replaces a plan.
    fn apply(&mut self, name: &str, settings: Value) {
        let settings = from(with(json!({"target": {"kind": "builtin"}}), settings));
        self.deal(Some((name.parse().unwrap(), settings)));
        self.step();
    }

    /// Brings the plans in line with the nodes, as the service does.
    fn deal(&mut self, changed: Option<(PlanName, Arc<PlanSettings>)>) {
        let now = self.now;
        let running = self.tell_what_runs();
        let stated = self.plans.iter();
        let stated =
            stated.map(|(name, plan)| (name.clone(), plan.version().settings.as_stated().clone()));
        let mut wanted: Plans = stated.chain(changed).collect();
        let nodes: Vec<_> = self.nodes.values().map(Node::in_plan).collect();
        let current = self.plans.iter().map(|(name, plan)| (name.clone(), plan.version().clone()));
        let dealer = Dealer {
            target: TargetKind::Builtin,
            nodes: &nodes.into(),
            running: &running,
            current: &current.collect(),
            booked: &self.plans,
            now,
        };
        dealer.deal(&mut wanted);
        for (name, settings) in wanted {
            let version = PlanVersion { name: name.clone(), version: 1, updated_at: now, settings };
            let old = self.plans.remove(&name);
            let old = old.unwrap_or_else(|| Plan::new(version.clone(), &Groups::new()));
            self.plans.insert(name, old.reshape(version, &Groups::new(), &[], now).finish().0);
        }
        self.calendars.clear();
        self.snapshot
            .configure(QueuesAndGroups { queues: self.queues.clone(), groups: Groups::new() });
    }

    fn workload(&self) -> Workload {
        let work = |name: &NodeName| Some((name.clone(), self.scheduler.work_on(name)?.into()));
        self.nodes.keys().filter_map(work).collect()
    }

    fn tell_what_runs(&mut self) -> Arc<Running> {
        let at_work =
            |name: &NodeName| (name.clone(), self.scheduler.reservations_at_work_on(name));
        let running: Arc<Running> = Arc::new(self.nodes.keys().map(at_work).collect());
        self.plans.values_mut().for_each(|plan| plan.note_running(Some(running.clone()), self.now));
        running
    }

    fn reservation(&self, id: ReservationId) -> Option<Arc<Reservation>> {
        self.plans.values().find_map(|plan| plan.reservation(id)).cloned()
    }

    fn set_queues(&mut self, queues: Value) {
        self.queues = from(queues);
        self.snapshot
            .configure(QueuesAndGroups { queues: self.queues.clone(), groups: Groups::new() });
        self.step();
    }

    fn add_node(&mut self, name: &str, rack: &str, capacity: Value) {
        self.scheduler
            .register(&name.parse().unwrap(), from(json!({"capacity": capacity, "rack": rack})))
            .unwrap();
        self.step();
    }

    /// Its worker is restarted, and then stops cleanly.
    fn stop_worker(&mut self, name: &NodeName) {
        for session in ["run".parse().ok(), None] {
            let spec = NodeSpec { session, ..self.nodes[name].spec.clone() };
            self.scheduler.register(name, spec).unwrap();
        }
        self.silent.insert(name.clone());
        self.stopped.insert(name.clone());
        self.step();
    }

    fn resume_worker(&mut self, name: &NodeName) {
        self.silent.remove(name);
        self.stopped.remove(name);
    }

    fn remove_node(&mut self, name: &str) {
        self.scheduler.remove_node(&name.parse().unwrap()).unwrap();
        self.step();
    }

    fn follow(&mut self) {
        self.tell_what_runs();
        let workload = self.workload();
        for (name, plan) in &mut self.plans {
            plan.advance(self.now);
            if !self.snapshot.plans.get(name).is_some_and(|owed| owed.is_current(plan, self.now)) {
                seat(plan, &workload, self.now);
                self.snapshot.post(name, Some(Owed::by(plan, self.now).into()));
            }
            if !self.calendars.get(name).is_some_and(|shown| shown.is_current(plan)) {
                self.calendars.insert(name.clone(), plan.calendar().into());
            }
        }
        self.scheduler.see(&self.calendars);
        let over = self.awaited.take_over(self.now, |id| {
            let found = self.plans.values().find_map(|plan| plan.reservation(id));
            found.map_or(Timestamp::MIN, |found| found.live_until())
        });
        if !over.is_empty()
            || self.followed.as_ref().is_none_or(|last| last.version != self.snapshot.version)
        {
            self.scheduler.follow(&self.snapshot, self.followed.as_ref(), &over);
            self.followed = Some(self.snapshot.clone());
        }
    }

    /// What the service does after each run of commands.
    fn step(&mut self) {
        self.scheduler.advance(self.now);
        self.follow();
        self.scheduler.schedule();
        let Changes { rows, events, bids, .. } = self.scheduler.take_changes();
        self.events.extend(events.iter().map(|(_, event)| event.kind()));
        self.applications.extend(rows.applications.into_iter().map(|one| (one.id, one)));
        self.containers.extend(rows.containers.into_iter().map(|one| (one.id, one)));
        self.bids.extend(bids);
        if self.bids.is_empty() {
            self.check();
        }
        if !rows.nodes.is_empty() || !rows.removed_nodes.is_empty() {
            self.nodes.retain(|name, _| !rows.removed_nodes.contains(name));
            self.nodes.extend(rows.nodes.into_iter().map(|one| (one.name.clone(), one)));
            self.deal(None);
            self.step();
        } else if !self.bids.is_empty() && !self.is_slow {
            self.answer_bids();
            self.step();
        } else {
            self.check_promises_are_true();
        }
    }

    fn answer_bids(&mut self) {
        for (name, bids) in std::mem::take(&mut self.bids) {
            let verdicts = self.take_bids(&name, bids);
            self.follow();
            self.scheduler.hear(&name, Some(verdicts));
        }
    }

    fn take_bids(
        &mut self,
        name: &PlanName,
        bids: Bids,
    ) -> Vec<std::result::Result<(), plan::Declined>> {
        let new_id = || {
            self.last_reservation += 1;
            ReservationId(self.last_reservation)
        };
        let answers = self.plans.get_mut(name).unwrap().take_bids(bids, new_id, self.now);
        answers.bookings.into_iter().map(|booking| booking.map(drop)).collect()
    }

    /// Every node that is not silent starts what it is told to, ignores SIGTERM, and obeys SIGKILL.
    fn heartbeats(&mut self) {
        for _ in 0..3 {
            for name in self
                .nodes
                .keys()
                .filter(|name| !self.silent.contains(name))
                .cloned()
                .collect::<Vec<_>>()
            {
                let orders = self.scheduler.orders(&name, 1).unwrap().containers;
                let ended = orders
                    .iter()
                    .filter(|order| order.phase == Phase::Kill)
                    .map(|order| Exit { id: order.id, exit_code: Some(137) });
                let report = Report {
                    running: orders.iter().map(|order| order.id).collect(),
                    ended: ended.collect(),
                    ..Report::default()
                };
                self.scheduler.report(&name, &report).unwrap();
            }
            self.step();
        }
    }

    /// Lets time pass, from each instant at which something is due to the next.
    fn skip_to(&mut self, seconds: i64) {
        self.heartbeats();
        while self.now < second(seconds) {
            let plans = self.plans.values().map(Plan::next_due);
            let due = plans.fold(self.scheduler.next_due(), Timestamp::min);
            self.now = due.min(self.now + Duration::SECOND.times(25)).min(second(seconds));
            self.step();
            self.heartbeats();
        }
    }

    /// Lets time pass, second by second.
    fn until(&mut self, seconds: i64) {
        self.heartbeats();
        while self.now < second(seconds) {
            self.now = self.now + Duration::SECOND;
            self.step();
            self.heartbeats();
        }
    }

    fn exit(&mut self, id: ContainerId, code: i32) {
        let node = self.containers[&id].node.clone();
        self.scheduler.orders(&node, 1).unwrap();
        self.scheduler
            .report(
                &node,
                &Report { ended: vec![Exit { id, exit_code: Some(code) }], ..Report::default() },
            )
            .unwrap();
        self.step();
    }

    fn restart(&mut self) {
        let is_live = |one: &&Container| one.state != ContainerState::Ended;
        let is_untold = |one: &Container| {
            let application = &self.applications[&one.application];
            !application.state.is_over()
                && application.progress.told_until.is_some_and(|told| one.ends_at >= Some(told))
        };
        let has_containers =
            |id| self.containers.values().filter(is_live).any(|one| one.application == id);
        let stored = Stored {
            nodes: self.nodes.values().cloned().collect(),
            applications: self
                .applications
                .values()
                .filter(|one| !one.state.is_over() || has_containers(one.id))
                .cloned()
                .collect(),
            containers: self
                .containers
                .values()
                .filter(|one| is_live(one) || is_untold(one))
                .cloned()
                .collect(),
            keys: Vec::new(),
            last_application: self.applications.len() as i64,
            last_container: self.containers.len() as i64,
        };
        // The plans answer a scheduler that is no more.
        for (name, bids) in std::mem::take(&mut self.bids) {
            self.take_bids(&name, bids);
        }
        self.scheduler = Scheduler::restored(stored, NODE_TIMEOUT, self.now);
        self.followed = None;
        self.awaited = Awaited::default();
        self.scheduler.reservations().for_each(|id| self.awaited.add(id));
        self.follow();
        self.step();
    }

    fn try_book(
        &mut self,
        start: i64,
        seconds: i64,
        resources: Value,
        containers: u32,
    ) -> Option<Arc<Reservation>> {
        self.try_book_in("default", start, seconds, resources, containers)
    }

    fn try_book_in(
        &mut self,
        plan: &str,
        start: i64,
        seconds: i64,
        resources: Value,
        containers: u32,
    ) -> Option<Arc<Reservation>> {
        let stages = json!([{"resources": resources, "containers": containers, "duration": format!("{seconds}s")}]);
        let request: Request = from(
            json!({"plan": plan, "earliest_start": second(start), "deadline": second(start + seconds), "stages": stages}),
        );
        self.last_reservation += 1;
        let id = ReservationId(self.last_reservation);
        let now = self.now;
        let plan = self.plans.get_mut(&plan.parse().unwrap()).unwrap();
        let terms = request.settle(plan.settings(), &UserName::ADMIN, now).unwrap();
        let outcome = plan.decide(plan::Petition::book(id, terms), Moment::at(now));
        self.step();
        Some(outcome.ok()?.reservation)
    }

    fn book(
        &mut self,
        start: i64,
        seconds: i64,
        resources: Value,
        containers: u32,
    ) -> ReservationId {
        self.try_book(start, seconds, resources, containers).unwrap().id
    }

    fn book_series(&mut self, request: Value) -> ReservationId {
        self.last_reservation += 1;
        let id = ReservationId(self.last_reservation);
        let now = self.now;
        let plan = self.plan();
        let terms = from::<Request>(request).settle(plan.settings(), &UserName::ADMIN, now);
        plan.decide(plan::Petition::book(id, terms.unwrap()), Moment::at(now)).unwrap();
        id
    }

    fn cancel(&mut self, id: ReservationId) {
        let now = self.now;
        let plan = self.plans.values_mut().find(|plan| plan.reservation(id).is_some()).unwrap();
        if plan.reservation(id).unwrap().is_live(now) {
            plan.decide(plan::Petition::Cancel { id, reason: None }, Moment::at(now)).unwrap();
        }
        self.awaited.changed(id);
        self.step();
    }

    fn try_submit(&mut self, owner: &str, request: Value) -> Result<ApplicationId> {
        let request = from::<ApplicationRequest>(request).settle()?;
        request.reservation.into_iter().for_each(|id| self.awaited.add(id));
        let queue = request.queue.clone().unwrap_or(QueuePath::root().child("default"));
        let submitted = self.scheduler.submit(
            owner.parse().unwrap(),
            Account::Worker,
            request,
            &queue,
            [0; 32],
        );
        self.step();
        submitted.map(|(id, _)| id)
    }

    fn submit(&mut self, request: Value, more: Value) -> ApplicationId {
        self.try_submit("ada", with(request, more)).unwrap()
    }

    fn outside(&mut self, more: Value) -> ApplicationId {
        self.submit(json!({"outside_driver": true}), more)
    }

    /// A driver's call, with no pass after it and no answer yet.
    fn wish(&mut self, id: ApplicationId, asks: Value) -> Result<()> {
        let sequence = self.scheduler.apps[&id].record.progress.sequence.map_or(0, |last| last + 1);
        self.scheduler.allocate(id, Wishes { sequence, asks: from(asks), ..Wishes::default() })
    }

    fn ask(&mut self, id: ApplicationId, asks: Value) {
        self.wish(id, asks).unwrap();
        self.step();
    }

    /// The driver calls, and takes its news.
    fn news(&mut self, id: ApplicationId) -> Arc<Answer> {
        self.wish(id, json!([])).unwrap();
        let sequence = self.scheduler.apps[&id].record.progress.sequence.unwrap();
        let answer = self.scheduler.answer(id, sequence, true).unwrap().unwrap();
        self.step();
        answer
    }

    /// Its containers that are neither stopping nor ended.
    fn held(&self, id: ApplicationId) -> Vec<&Container> {
        self.containers
            .values()
            .filter(|one| one.application == id && one.ending.is_none())
            .collect()
    }

    fn nodes_of(&self, id: ApplicationId) -> Vec<&str> {
        self.held(id).into_iter().map(|one| one.node.as_str()).collect()
    }

    /// Those of a reservation, once for each placement.
    fn seats_of(&self, id: ReservationId) -> Vec<String> {
        let allocation = self.reservation(id).unwrap().allocation.clone();
        allocation.into_iter().map(|placement| placement.node.unwrap().to_string()).collect()
    }

    /// Ends all of its containers well.
    fn complete(&mut self, id: ApplicationId) {
        for container in self.held(id).iter().map(|one| one.id).collect::<Vec<_>>() {
            self.exit(container, 0);
        }
    }

    fn pending(&self, id: ApplicationId) -> u32 {
        let app = &self.scheduler.apps[&id];
        app.wanted().map(|ask| app.pending(ask)).sum()
    }

    fn state(&self, id: ApplicationId) -> ApplicationState {
        self.applications[&id].state
    }

    fn why(&mut self, id: ApplicationId) -> Value {
        json!(self.scheduler.why_waiting(id).map(crate::wire::Waiting::from))["reason"].clone()
    }

    fn queue(&self, path: &str) -> QueueView {
        self.scheduler.queues().remove(&path.parse().unwrap()).unwrap()
    }

    fn used(&self, path: &str) -> i64 {
        self.queue(path).used.get(&crate::model::ResourceName::MEMORY)
    }

    fn drivers(&self, path: &str) -> i64 {
        self.queue(path).drivers.get(&crate::model::ResourceName::MEMORY)
    }
}
