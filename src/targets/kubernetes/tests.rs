//! The comparison, against a made-up cluster that does as it is told and no more.

use std::{collections::BTreeMap, sync::Arc};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    comparison::{Comparison, Eviction},
    pod::{Place, Pod, Role},
};
use crate::{
    delivery::Snapshot,
    model::{
        Duration, Groups, Interval, NodeName, PlanName, PlanVersion, Request, Reservation,
        ReservationId, ResourceName, Resources, TargetKind, Timestamp, UserName,
    },
    plan::{Moment, Petition, Plan},
};

const GRACE: i64 = 30;

fn second(seconds: i64) -> Timestamp {
    Timestamp::from_millis(seconds * 1000)
}

fn gpus(pod: &Pod) -> i64 {
    pod.size.get(&ResourceName::GPU)
}

struct World {
    plans: BTreeMap<PlanName, Plan>,
    snapshot: Snapshot,
    pods: Vec<Pod>,
    now: Timestamp,
    made: usize,
}

impl World {
    /// So many nodes, `n0` and on, of 8 GPUs and 64 cores.
    fn new(nodes: usize) -> Self {
        let nodes = (0..nodes)
            .map(|index| json!({"name": format!("n{index}"), "capacity": {"gpu": 8, "cpu": 64}}));
        let target = json!({"kind": "kubernetes", "namespaces": {"a": ["*"], "b": ["*"]}});
        let settings = json!({"nodes": Vec::from_iter(nodes), "target": target});
        let settings = Arc::new(serde_json::from_value(settings).unwrap());
        let version =
            PlanVersion { name: PlanName::default(), version: 1, updated_at: second(0), settings };
        Self {
            plans: [(PlanName::default(), Plan::new(version, &Groups::new()))].into(),
            snapshot: Snapshot { target: TargetKind::Kubernetes, ..Snapshot::default() },
            pods: Vec::new(),
            now: second(0),
            made: 0,
        }
    }

    fn book(&mut self, namespace: &str, start: i64, stages: Value) -> Arc<Reservation> {
        self.book_with(namespace, start, stages, json!({}))
    }

    fn book_with(
        &mut self,
        namespace: &str,
        start: i64,
        stages: Value,
        mut request: Value,
    ) -> Arc<Reservation> {
        request["namespace"] = namespace.into();
        request["earliest_start"] = json!(second(start));
        request["stages"] = stages;
        let plan = self.plans.get_mut(&PlanName::default()).unwrap();
        let request: Request = serde_json::from_value(request).unwrap();
        let terms = request.settle(plan.settings(), &UserName::ADMIN, self.now).unwrap();
        self.made += 1;
        let petition = Petition::book(ReservationId(self.made as i64), terms);
        plan.decide(petition, Moment::at(self.now)).unwrap().reservation
    }

    /// Those in `a` and `b` are tenants. Each is younger than the last.
    fn add(&mut self, namespace: &str, size: &str, node: Option<&str>) -> &mut Pod {
        self.made += 1;
        self.pods.push(Pod {
            uid: self.made.to_string(),
            namespace: namespace.into(),
            name: format!("{:04}", self.made),
            role: if namespace.len() == 1 { Role::Tenant } else { Role::Borrower },
            place: node.map_or(Place::Waiting, |node| Place::Bound(node.parse().unwrap())),
            size: size.parse().unwrap(),
            reservation: None,
            labels: Default::default(),
            priority: 0,
            created_at: self.now,
            leaves_at: None,
            obstacle: None,
            grace_seconds: 3600,
            gate: None,
        });
        self.pods.last_mut().unwrap()
    }

    fn at(&mut self, seconds: i64) -> Comparison<'_> {
        self.now = second(seconds);
        for (name, plan) in &mut self.plans {
            plan.advance(self.now);
            self.snapshot.post(name, Some(crate::delivery::Owed::by(plan, self.now).into()));
        }
        let plans = Vec::from_iter(self.snapshot.plans.values().map(|plan| &**plan));
        Comparison::of(&plans, &Vec::from_iter(&self.pods), self.now)
    }

    /// The GPUs of each who must leave, and the second by which.
    fn leaving(&mut self, seconds: i64) -> Vec<(i64, i64)> {
        self.at(seconds)
            .evictions
            .iter()
            .map(|one| (gpus(one.pod), one.by.millis() / 1000))
            .collect()
    }

    /// Makes passes until one changes nothing. Nobody leaves before being killed.
    fn obey(&mut self, seconds: i64) -> BTreeMap<NodeName, Resources> {
        loop {
            let mut next = self.pods.clone();
            let now = second(seconds);
            let comparison = self.at(seconds);
            for Eviction { pod, by } in &comparison.evictions {
                let one = next.iter_mut().find(|one| one.uid == pod.uid).unwrap();
                let is_in_time = one.role == Role::Tenant
                    || one.leaves_at.is_some()
                    || *by >= second(seconds + GRACE);
                assert!(is_in_time, "{one} gets no grace");
                one.leaves_at = Some(one.leaves_at.map_or(*by, |at| at.min(*by)));
            }
            for (tenant, reservation, node) in &comparison.admissions {
                let one = next.iter_mut().find(|one| one.uid == tenant.uid).unwrap();
                one.place = Place::Bound((*node).clone());
                one.reservation = Some(*reservation);
            }
            next.retain(|one| one.leaves_at.is_none_or(|at| at > now));
            let holds =
                comparison.kept_free.into_iter().map(|(node, size)| (node.clone(), size)).collect();
            if std::mem::replace(&mut self.pods, next) == self.pods {
                return holds;
            }
        }
    }

    fn used(&self, node: &str) -> i64 {
        self.pods
            .iter()
            .filter(|one| one.node().is_some_and(|name| name.as_str() == node))
            .map(gpus)
            .sum()
    }
}

fn stage(gpu: i64, containers: u32, seconds: i64) -> Value {
    json!({"resources": {"gpu": gpu}, "containers": containers, "duration": format!("{seconds}s")})
}

#[test]
fn only_as_many_borrowers_leave_as_need_to_and_the_least_important_first() {
    let mut world = World::new(1);
    world.add("batch", "gpu=1", Some("n0"));
    world.add("batch", "gpu=3", Some("n0")).priority = -1;
    world.add("batch", "gpu=4", Some("n0"));
    world.add("batch", "cpu=64", Some("n0")).priority = -2;
    world.book("a", 100, json!([stage(2, 1, 50)]));
    assert_eq!(world.leaving(69), []);
    assert_eq!(world.leaving(70), [(3, 100)]);
    assert_eq!(world.at(70).due, second(100));
}

#[test]
fn unused_containers_are_lent_and_taken_back_with_grace() {
    let mut world = World::new(1);
    world.book("a", 100, json!([stage(8, 1, 500)]));
    assert_eq!((world.at(109).kept_free.len(), world.at(110).kept_free.len()), (1, 0));
    world.add("batch", "gpu=2", Some("n0"));
    assert_eq!(world.leaving(200), []);
    world.add("a", "gpu=8", None);
    assert_eq!(world.leaving(200), [(2, 230)]);
    let comparison = world.at(200);
    assert!(comparison.admissions.is_empty());
    let shortfall = comparison.near[&ReservationId(1)].shortfall.as_deref();
    assert_eq!(shortfall, Some("a/0003 waits for others to leave n0"));
    world.obey(200);
    world.obey(230);
    assert_eq!((world.pods.len(), world.used("n0")), (1, 8));
}

#[test]
fn a_tenant_keeps_its_whole_slot_and_is_killed_only_where_the_room_is_booked_next() {
    let mut world = World::new(1);
    world.book("a", 100, json!([stage(3, 1, 50), stage(5, 1, 50)]));
    world.book("b", 150, json!([stage(4, 1, 50)]));
    world.at(100);
    world.add("a", "gpu=3", Some("n0"));
    world.add("a", "gpu=5", Some("n0"));
    assert_eq!(world.leaving(149), []);
    assert_eq!(world.leaving(150), [(3, 180), (5, 150)]);
}

#[test]
fn tenants_change_containers_before_one_is_evicted() {
    let mut world = World::new(1);
    let of = |gpu, cpu| json!({"resources": {"gpu": gpu, "cpu": cpu}, "duration": "50s"});
    world.book("a", 100, json!([of(1, 32), of(4, 1)]));
    world.add("a", "gpu=1,cpu=1", Some("n0"));
    world.add("a", "gpu=1,cpu=32", Some("n0"));
    assert_eq!(world.leaving(100), []);
    world.add("a", "gpu=1", Some("n0"));
    assert_eq!(world.leaving(100), [(1, 130)]);
}

#[test]
fn a_tenant_that_fits_no_container_is_told_why() {
    let mut world = World::new(1);
    let id = world.book("a", 100, json!([stage(1, 4, 50)])).id;
    world.add("a", "gpu=2", None);
    let comparison = world.at(100);
    assert!(comparison.admissions.is_empty());
    assert_eq!(
        comparison.near[&id].shortfall.as_deref(),
        Some("a/0002 asks for gpu=2, but a container has gpu=1")
    );
}

#[test]
fn a_later_stage_gets_a_pass_one_grace_period_ahead() {
    let mut world = World::new(1);
    let ordered = json!({"combine": "order_no_gap"});
    world.book_with("a", 100, json!([stage(1, 1, 200), stage(8, 1, 50)]), ordered);
    world.add("batch", "gpu=4", Some("n0"));
    assert_eq!(world.at(150).due, second(270));
    assert_eq!(world.leaving(270), [(4, 300)]);
}

#[test]
fn a_pod_that_comes_just_before_the_next_stage_has_its_room_when_that_opens() {
    let mut world = World::new(1);
    let ordered = json!({"combine": "order_no_gap"});
    world.book_with("a", 100, json!([stage(8, 1, 200), stage(8, 1, 200)]), ordered);
    world.add("batch", "gpu=4", Some("n0"));
    world.obey(270);
    world.at(290);
    world.add("a", "gpu=8", None);
    world.obey(290);
    assert_eq!(world.used("n0"), 4);
    world.obey(300);
    assert_eq!((world.pods.len(), world.used("n0")), (1, 8));
}

#[test]
fn a_pod_whose_room_is_clear_does_not_wait_for_another_that_is_calling_its_own_back() {
    let mut world = World::new(1);
    world.book("a", 100, json!([stage(4, 2, 500)]));
    world.add("batch", "gpu=4", Some("n0"));
    world.at(200);
    world.add("a", "gpu=4", None);
    world.add("a", "gpu=4", None);
    assert_eq!(world.at(200).admissions.len(), 1);
    assert_eq!(world.leaving(200), [(4, 230)]);
}

proptest! {
    #![proptest_config(crate::testing::seeded(100))]

    /// Borrowers take all that is not held. Still every tenant is on its nodes for its whole slot.
    #[test]
    fn every_booking_is_delivered_on_time(
        bookings in prop::collection::vec((0..2_usize, 4..12_i64, 1..=8_i64, 1..=3_u32, 1..6_i64), 1..8),
        borrowed in 1..=3_i64,
    ) {
        let mut world = World::new(3);
        let booked: Vec<_> = bookings.into_iter().map(|(tenant, start, gpu, containers, length)| {
            world.book(["a", "b"][tenant], 10 * start, json!([stage(gpu, containers, 10 * length)]))
        }).collect();
        let end = booked.iter().map(|one| one.span.end.millis() / 1000).max().unwrap() + GRACE;
        for seconds in (0..=end).step_by(10) {
            world.now = second(seconds);
            for one in booked.iter().filter(|one| one.span.start == second(seconds)) {
                let stage = &one.terms.stages[0];
                let namespace = one.terms.namespace.as_ref().unwrap();
                for _ in 0..stage.containers {
                    world.add(namespace.as_str(), &stage.resources.to_string(), None).reservation = Some(one.id);
                }
            }
            let holds = world.obey(seconds);
            for placement in booked.iter().flat_map(|one| one.owed_during(Interval::starting(world.now, Duration::TICK)).map(|p| (one.id, p))) {
                let (id, placement) = placement;
                let running = world.pods.iter().filter(|one| {
                    one.reservation == Some(id) && one.node() == placement.node.as_ref() && one.leaves_at.is_none()
                });
                prop_assert_eq!(running.count(), placement.containers as usize, "at {}", seconds);
            }
            for node in ["n0", "n1", "n2"] {
                prop_assert!(world.used(node) <= 8, "{} is overfull at {}", node, seconds);
                let held = holds.get(&node.parse().unwrap()).map_or(0, |size| size.get(&ResourceName::GPU));
                while world.used(node) + held + borrowed <= 8 {
                    world.add("batch", &format!("gpu={borrowed}"), Some(node));
                }
            }
        }
        prop_assert!(world.pods.iter().all(|one| one.role == Role::Borrower));
    }
}
