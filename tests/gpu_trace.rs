//! The Alibaba GPU cluster trace of 2023 (Weng et al., USENIX ATC 2023) as reservations, on a few
//! of its nodes, with borrowers filling the rest. Planner, follower and scheduler run on its clock.

mod support;

use std::{collections::BTreeMap, fs::File, io::Read, sync::Arc};

use earmark::{
    delivery::{Awaited, Owed, QueuesAndGroups, Snapshot},
    model::{
        Duration, Groups, NodeName, PlanName, PlanSettings, PlanVersion, Request, Reservation,
        ReservationId, Resources, Timestamp, UserName,
        cluster::{
            Account, ApplicationRequest, Ask, Container, Ending, Exit, NodeSpec, Phase, Report,
        },
    },
    plan::{self, Moment, Plan},
    scheduler::Scheduler,
};
use serde_json::json;

/// The first nodes with eight GPUs, as many as refuse about a fifth of the tasks.
const NODES: usize = 4;
const FAIL_EVERY: Duration = Duration::HOUR.times(53);
const REPAIR_TIME: Duration = Duration::HOUR.times(5);

fn rows(input: impl Read) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(input).deserialize().map(Result::unwrap).collect()
}

fn size(row: &BTreeMap<String, String>, gpus: &str) -> Resources {
    format!("cpu={}m,memory={}Mi,gpu={}", row["cpu_milli"], row["memory_mib"], row[gpus])
        .parse()
        .unwrap()
}

struct Cluster {
    now: Timestamp,
    scheduler: Scheduler,
    plans: BTreeMap<PlanName, Plan>,
    snapshot: Snapshot,
    followed: Option<Snapshot>,
    awaited: Awaited,
    reservations: BTreeMap<ReservationId, Arc<Reservation>>,
    /// When each was marked at risk.
    warned: BTreeMap<ReservationId, Vec<Timestamp>>,
    /// The holders' containers.
    held: BTreeMap<i64, Container>,
    preempted: usize,
}

impl Cluster {
    fn plan(&mut self) -> &mut Plan {
        self.plans.get_mut(&PlanName::default()).unwrap()
    }

    fn note(&mut self, reservation: Arc<Reservation>) {
        self.warned
            .entry(reservation.id)
            .or_default()
            .extend(reservation.status.is_at_risk().then_some(self.now));
        self.awaited.changed(reservation.id);
        self.reservations.insert(reservation.id, reservation);
    }

    fn sync_nodes(&mut self) {
        let mut nodes: Vec<_> = self.scheduler.nodes().map(|node| node.in_plan()).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let settings: PlanSettings = serde_json::from_value(
            json!({"nodes": nodes, "target": {"kind": "builtin"}, "at_end": "stop"}),
        )
        .unwrap();
        let version = PlanVersion {
            name: PlanName::default(),
            version: 1,
            updated_at: self.now,
            settings: settings.into(),
        };
        let old = self
            .plans
            .remove(&version.name)
            .unwrap_or_else(|| Plan::new(version.clone(), &Groups::new()));
        let (plan, repairs) = old.reshape(version, &Groups::new(), &[], self.now).finish();
        self.plans.insert(PlanName::default(), plan);
        repairs.into_iter().for_each(|repair| self.note(repair.reservation));
        self.snapshot.configure(QueuesAndGroups::default());
    }

    fn submit(&mut self, size: Resources, containers: u32, reservation: Option<ReservationId>) {
        let job = Some(
            Ask { gang: Some(1), command: vec!["work".into()], ..Ask::new(size, containers) }
                .into(),
        );
        let request = ApplicationRequest { job, reservation, ..ApplicationRequest::default() }
            .settle()
            .unwrap();
        self.scheduler
            .submit(
                UserName::ADMIN,
                Account::Worker,
                request,
                &"root.default".parse().unwrap(),
                [0; 32],
            )
            .unwrap();
        if let Some(id) = reservation {
            self.awaited.add(id);
        }
    }

    /// Does all that is due now, and returns when more will be. Every container ignores SIGTERM.
    fn run_once(&mut self) -> Timestamp {
        self.scheduler.advance(self.now);
        let now = self.now;
        self.plan().advance(now).into_iter().for_each(|repair| self.note(repair.reservation));
        let plan = &self.plans[&PlanName::default()];
        let posted =
            self.snapshot.plans.get(&PlanName::default()).filter(|owed| owed.is_current(plan, now));
        let owed = posted.cloned().unwrap_or_else(|| Owed::by(plan, now).into());
        let due = plan.next_due().min(owed.capacity_until);
        self.snapshot.post(&PlanName::default(), Some(owed));
        let live_until = |id| plan.reservation(id).map_or(Timestamp::MIN, |one| one.live_until());
        self.scheduler.follow(
            &self.snapshot,
            self.followed.as_ref(),
            &self.awaited.take_over(now, live_until),
        );
        self.followed = Some(self.snapshot.clone());
        loop {
            self.scheduler.schedule();
            let changes = self.scheduler.take_changes();
            self.preempted += changes
                .rows
                .containers
                .iter()
                .filter(|one| {
                    one.ending == Some(Ending::Preempted)
                        && one.exit_code.is_some()
                        && one.reservation.is_none()
                })
                .count();
            self.held.extend(
                changes
                    .rows
                    .containers
                    .into_iter()
                    .filter(|one| one.reservation.is_some())
                    .map(|one| (one.id.0, one)),
            );
            if changes.nodes_to_tell.is_empty() {
                return due.min(self.scheduler.next_due()).min(self.awaited.next_due());
            }
            for name in changes.nodes_to_tell {
                let orders = self.scheduler.orders(&name, 1).unwrap().containers;
                let ended = orders
                    .iter()
                    .filter(|order| order.phase == Phase::Kill)
                    .map(|order| Exit { id: order.id, exit_code: Some(137) });
                let session = self.scheduler.node(&name).unwrap().node.spec.session.clone();
                let report = Report {
                    session,
                    running: orders.iter().map(|order| order.id).collect(),
                    ended: ended.collect(),
                    ..Report::default()
                };
                self.scheduler.report(&name, &report).unwrap();
            }
        }
    }

    fn pass_until(&mut self, instant: Timestamp) {
        while self.now < instant {
            self.now = self.run_once().min(instant);
        }
        self.run_once();
    }
}

/// Returns the share of tasks refused, and how many reservations did not get all of their time.
fn play(has_failures: bool) -> (f64, usize) {
    let open = |name: &str| {
        File::open(support::outside("EARMARK_TEST_DATA", &format!("data/gpu/{name}"))).unwrap()
    };
    let nodes = rows(open("openb_node_list_gpu_node.csv"))
        .into_iter()
        .filter(|row| row["gpu"] == "8")
        .take(NODES);
    let nodes: Vec<(NodeName, _)> = nodes
        .map(|row| {
            (
                row["sn"].parse().unwrap(),
                NodeSpec { capacity: size(&row, "gpu"), ..NodeSpec::default() },
            )
        })
        .collect();
    let time = |row: &BTreeMap<String, String>, column: &str| {
        Timestamp::from_millis(row[column].parse::<i64>().unwrap() * 1000)
    };
    let mut tasks = rows(flate2::read::GzDecoder::new(open("openb_pod_list_default.csv.gz")));
    tasks.retain(|row| time(row, "creation_time") < time(row, "deletion_time"));
    tasks.sort_by_key(|row| time(row, "creation_time"));

    let now = Timestamp::from_millis(0);
    let mut cluster = Cluster {
        now,
        scheduler: Scheduler::new(Duration::LONGEST, now),
        plans: BTreeMap::new(),
        snapshot: Snapshot::default(),
        followed: None,
        awaited: Awaited::default(),
        reservations: BTreeMap::new(),
        warned: BTreeMap::new(),
        held: BTreeMap::new(),
        preempted: 0,
    };
    nodes
        .iter()
        .for_each(|(name, spec)| assert!(cluster.scheduler.register(name, spec.clone()).unwrap()));
    cluster.sync_nodes();
    cluster.run_once();
    cluster.submit("cpu=8,gpu=1".parse().unwrap(), 1000, None);

    let mut outages = 0;
    let mut next_outage = if has_failures { now + FAIL_EVERY } else { Timestamp::MAX };
    for (row, id) in tasks.iter().zip((1..).map(ReservationId)) {
        let created = time(row, "creation_time");
        let length = time(row, "deletion_time") - time(row, "creation_time");
        while next_outage <= created {
            cluster.pass_until(next_outage);
            let (name, spec) = &nodes[outages / 2 % NODES];
            let is_out = outages % 2 == 0;
            // A new session ends all that the node had, as its loss does.
            cluster.scheduler.drain(name, None, is_out).unwrap();
            cluster
                .scheduler
                .register(
                    name,
                    NodeSpec { session: outages.to_string().parse().ok(), ..spec.clone() },
                )
                .unwrap();
            cluster.sync_nodes();
            outages += 1;
            next_outage = next_outage + if is_out { REPAIR_TIME } else { FAIL_EVERY };
        }
        cluster.pass_until(created);
        // A task that wants part of a GPU has 1 in this column.
        let request = Request {
            deadline: Some(created + length + Duration::HOUR.times(12)),
            ..Request::new(size(row, "num_gpu"), 1, length)
        };
        let plan = cluster.plan();
        let terms = request.settle(plan.settings(), &UserName::ADMIN, created).unwrap();
        let moment = Moment { now: created, not_before: created + plan.settings().grace };
        if let Ok(outcome) = plan.decide(plan::Petition::book(id, terms), moment) {
            outcome.repairs.into_iter().for_each(|repair| cluster.note(repair.reservation));
            cluster.note(outcome.reservation);
            cluster.submit(size(row, "num_gpu"), 1, Some(id));
        }
    }
    cluster.pass_until(cluster.now + Duration::DAY.times(400));

    let mut delivered = BTreeMap::<_, Vec<&Container>>::new();
    cluster
        .held
        .values()
        .for_each(|one| delivered.entry(one.reservation.unwrap()).or_default().push(one));
    let mut short = 0;
    for (id, reservation) in &cluster.reservations {
        let span = reservation.span;
        let mut covered_until = reservation.span.start;
        let mut gaps = Vec::new();
        for container in delivered.get(id).into_iter().flatten() {
            gaps.extend((covered_until < container.granted_at).then_some(covered_until));
            covered_until = container.ends_at.unwrap();
        }
        gaps.extend((covered_until < span.end).then_some(covered_until));
        short += usize::from(!gaps.is_empty());
        assert!(
            gaps.iter().all(|gap| cluster.warned[id].iter().any(|warned| warned <= gap)),
            "{reservation:?} went without at {gaps:?}"
        );
    }
    let refused = 1.0 - cluster.reservations.len() as f64 / tasks.len() as f64;
    println!(
        "{:.1}% of {} refused; {} borrowers preempted; {} outages; {short} reservations short",
        refused * 100.0,
        tasks.len(),
        cluster.preempted,
        outages / 2
    );
    assert!(cluster.preempted > 100);
    (refused, short)
}

#[test]
fn all_that_is_promised_is_delivered() {
    let (refused, short) = play(false);
    assert!((0.15..0.25).contains(&refused) && short == 0);
}

#[test]
fn with_nodes_failing_whatever_is_not_delivered_was_marked_at_risk_first() {
    assert!(play(true).1 > 0);
}
