//! The comparison, against a made-up target that does as it is told and no more.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::{Interval, NodeName, Request, ResourceName, UserName};

const GRACE: i64 = 30;

fn second(seconds: i64) -> Timestamp {
    Timestamp::from_millis(seconds * 1000)
}

fn gpus(occupant: &Occupant) -> i64 {
    occupant.size.get(&ResourceName::GPU)
}

struct World {
    plans: BTreeMap<PlanName, Plan>,
    snapshot: Snapshot,
    occupants: Vec<Occupant>,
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
            occupants: Vec::new(),
            now: second(0),
            made: 0,
        }
    }

    fn book(&mut self, namespace: &str, start: i64, stages: Value) -> Arc<Reservation> {
        let request =
            json!({"namespace": namespace, "earliest_start": second(start), "stages": stages});
        let plan = self.plans.get_mut(&PlanName::default()).unwrap();
        let request: Request = serde_json::from_value(request).unwrap();
        let terms = request.settle(plan.settings(), &UserName::ADMIN, self.now).unwrap();
        self.made += 1;
        plan.admit(ReservationId(self.made as i64), terms, self.now).unwrap()
    }

    /// Those in `a` and `b` are tenants. Each is younger than the last.
    fn add(&mut self, namespace: &str, size: &str, node: Option<&str>) -> &mut Occupant {
        self.made += 1;
        self.occupants.push(Occupant {
            id: self.made.to_string(),
            namespace: namespace.into(),
            name: format!("{:04}", self.made),
            standing: if namespace.len() == 1 { Standing::Tenant } else { Standing::Borrower },
            place: node.map_or(Place::Waiting, |node| Place::Bound(node.parse().unwrap())),
            size: size.parse().unwrap(),
            reservation: None,
            labels: Default::default(),
            priority: 0,
            created_at: self.now,
            leaves_at: None,
            obstacle: None,
        });
        self.occupants.last_mut().unwrap()
    }

    fn at(&mut self, seconds: i64) -> Comparison<'_> {
        self.now = second(seconds);
        self.snapshot.follow(&mut self.plans, self.now);
        let plans = Vec::from_iter(self.snapshot.plans.values().map(|plan| &**plan));
        compare(&plans, &Vec::from_iter(&self.occupants), self.now)
    }

    /// The GPUs of each who must leave, and the second by which.
    fn leaving(&mut self, seconds: i64) -> Vec<(i64, i64)> {
        self.at(seconds)
            .evictions
            .iter()
            .map(|one| (gpus(one.occupant), one.by.millis() / 1000))
            .collect()
    }

    /// Makes passes until one changes nothing. Nobody leaves before being killed.
    fn obey(&mut self, seconds: i64) -> BTreeMap<NodeName, Resources> {
        loop {
            let (mut next, now) = (self.occupants.clone(), second(seconds));
            let comparison = self.at(seconds);
            for Eviction { occupant, by } in &comparison.evictions {
                let one = next.iter_mut().find(|one| one.id == occupant.id).unwrap();
                let is_in_time = one.standing == Standing::Tenant
                    || one.leaves_at.is_some()
                    || *by >= second(seconds + GRACE);
                assert!(is_in_time, "{one} gets no grace");
                one.leaves_at = Some(one.leaves_at.map_or(*by, |at| at.min(*by)));
            }
            for (tenant, reservation, node) in &comparison.admissions {
                let one = next.iter_mut().find(|one| one.id == tenant.id).unwrap();
                (one.place, one.reservation) = (Place::Bound((*node).clone()), Some(*reservation));
            }
            next.retain(|one| one.leaves_at.is_none_or(|at| at > now));
            let holds =
                comparison.holds.into_iter().map(|(node, size)| (node.clone(), size)).collect();
            if std::mem::replace(&mut self.occupants, next) == self.occupants {
                return holds;
            }
        }
    }

    fn used(&self, node: &str) -> i64 {
        self.occupants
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
fn unused_seats_are_lent_and_taken_back_with_grace() {
    let mut world = World::new(1);
    world.book("a", 100, json!([stage(8, 1, 500)]));
    assert_eq!((world.at(109).holds.len(), world.at(110).holds.len()), (1, 0));
    world.add("batch", "gpu=2", Some("n0"));
    assert_eq!(world.leaving(200), []);
    world.add("a", "gpu=8", None);
    assert_eq!(world.leaving(200), [(2, 230)]);
    assert!(world.at(200).admissions.is_empty());
    world.obey(200);
    world.obey(230);
    assert_eq!((world.occupants.len(), world.used("n0")), (1, 8));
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
fn tenants_change_seats_before_one_is_evicted() {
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
fn a_tenant_that_fits_no_seat_is_told_why() {
    let mut world = World::new(1);
    let id = world.book("a", 100, json!([stage(1, 4, 50)])).id;
    world.add("a", "gpu=2", None);
    let comparison = world.at(100);
    assert!(comparison.admissions.is_empty());
    assert_eq!(
        comparison.uses[&id].shortfall.as_deref(),
        Some("a/0002 asks for gpu=2, but a container has gpu=1")
    );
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
                let (stage, namespace) = (&one.terms.stages[0], one.terms.namespace.as_ref().unwrap());
                for _ in 0..stage.containers {
                    world.add(namespace.as_str(), &stage.resources.to_string(), None).reservation = Some(one.id);
                }
            }
            let holds = world.obey(seconds);
            for placement in booked.iter().flat_map(|one| one.owed_during(Interval::starting(world.now, Duration::TICK)).map(|p| (one.id, p))) {
                let (id, placement) = placement;
                let running = world.occupants.iter().filter(|one| {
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
        prop_assert!(world.occupants.iter().all(|one| one.standing == Standing::Borrower));
    }
}
