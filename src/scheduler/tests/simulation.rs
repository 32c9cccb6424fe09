//! Planner, follower and scheduler together in many small worlds. `PROPTEST_CASES` widens it.

use proptest::prelude::*;

use super::*;
use crate::{
    audit::audit,
    model::cluster::{Ask, Orders},
};

const GRACE: i64 = 3;

/// A node's own memory: it knows only the orders that reached it.
#[derive(Default)]
struct Machine {
    version: (i64, u64),
    /// Each running container, with when it exits by itself.
    running: BTreeMap<ContainerId, Timestamp>,
    ended: BTreeMap<ContainerId, i32>,
}

struct Simulation {
    world: World,
    dice: u64,
    epoch: i64,
    machines: BTreeMap<NodeName, Machine>,
    late_reports: Vec<(NodeName, Report)>,
    late_orders: Vec<(NodeName, Orders)>,
    /// Each reservation that a job waits for, from before its start.
    promises: Vec<(ReservationId, ApplicationId)>,
    drivers: Vec<ApplicationId>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let queues = json!({
            "root": {"grace": "2s", "locality_delay": "1s"}, "root.a": {"guarantee": "40%", "policy": "drf"},
            "root.b": {"weight": 2, "max_running": 3}, "root.b.x": {"policy": "fair"}, "root.b.y": {"guarantee": {"gpu": 2}},
        });
        let (machines, late_reports, late_orders, promises, drivers) = Default::default();
        let mut this = Self {
            world: World::new(&[], queues),
            dice: seed,
            epoch: 1,
            machines,
            late_reports,
            late_orders,
            promises,
            drivers,
        };
        let at_end = this.pick(&["move", "stop"]);
        this.world.set_plan(json!({"grace": format!("{GRACE}s"), "at_end": at_end}));
        for number in 0..1 + this.roll(4) {
            let name = format!("n{number}");
            let capacity =
                json!({"gpu": 2 + this.roll(4), "cpu": 4 + this.roll(5), "memory": "2Gi"});
            this.world.add_node(&name, ["/r1", "/r2"][number as usize % 2], capacity);
            this.machines.insert(name.parse().unwrap(), Machine::default());
        }
        // The listed node may be smaller than the plan says, or absent.
        let other = this.pick(&[
            json!({"capacity": {"gpu": 3, "cpu": 4, "memory": "1Gi"}}),
            json!({"nodes": [{"name": "n3", "capacity": {"gpu": 4, "cpu": 6, "memory": "2Gi"}}]}),
        ]);
        this.world.apply("other", with(other, json!({"grace": format!("{GRACE}s")})));
        this
    }

    fn roll(&mut self, sides: u32) -> u32 {
        self.dice = self
            .dice
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.dice >> 33) as u32 % sides
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.roll(choices.len() as u32) as usize].clone()
    }

    fn size(&mut self) -> Value {
        let memory = self.pick(&["0", "0", "1Gi", "2Gi"]);
        json!({"gpu": self.roll(3), "cpu": 1 + self.roll(3), "memory": memory})
    }

    fn act(&mut self) {
        let now = self.world.now.millis() / 1000;
        let size = self.size();
        let count = 1 + self.roll(3);
        let placed = json!({"queue": self.pick(&["root.default", "root.a", "root.b.x", "root.b.y"]), "priority": self.roll(2)});
        let live: Vec<_> = self
            .world
            .applications
            .values()
            .filter(|one| !one.state.is_over())
            .map(|one| one.id)
            .collect();
        let owner = self.pick(&["ada", "bob"]);
        let someone = (!live.is_empty()).then(|| self.pick(&live));
        match (self.roll(10), someone) {
            (0..=2, _) => {
                let start = now + GRACE + i64::from(self.roll(10));
                let length = 1 + i64::from(self.roll(10));
                let plan = self.pick(&["default", "default", "other"]);
                if let Some(booked) = self
                    .world
                    .try_book_in(plan, start, length, size.clone(), count)
                    .filter(|_| self.roll(5) > 0)
                {
                    let id = self
                        .world
                        .submit(job(size, count, count), json!({"reservation": booked.id}));
                    self.promises.push((booked.id, id));
                }
            }
            (3..=5, _) => {
                let limit = self.pick(&[json!(null), json!(null), json!("4s"), json!("20s")]);
                let request = with(job(size, (1 + self.roll(3)) * count, count), placed);
                let _ = self.world.try_submit(owner, with(request, json!({"time_limit": limit})));
            }
            (6, _) => self.drivers.extend(
                self.world.try_submit(owner, with(json!({"outside_driver": true}), placed)),
            ),
            (7, Some(id)) if self.promises.iter().all(|(_, promised)| *promised != id) => {
                let _ = self.world.scheduler.move_to(id, &from(placed["queue"].clone()));
            }
            (8, Some(id)) => self.world.scheduler.kill(id, String::new()).unwrap(),
            (9, _) if !self.promises.is_empty() => {
                let (reservation, _) = self.pick(&self.promises.clone());
                let now = self.world.now;
                if self.world.reservation(reservation).is_some_and(|found| found.is_live(now)) {
                    self.world.cancel(reservation);
                }
            }
            _ => {}
        }
        self.world.step();
        self.drivers.retain(|id| !self.world.state(*id).is_over());
        for id in self.drivers.clone() {
            let more = [
                json!({}),
                json!({"hosts": ["n1", "ghost"]}),
                json!({"tags": ["t"], "constraint": "NOTIN,NODE,all/t"}),
            ];
            let wanted: Ask = from(with(
                ask(&format!("a{now}"), count, json!({"resources": self.size()})),
                self.pick(&more),
            ));
            match self.roll(4) {
                0 => drop(self.world.wish(id, json!([wanted]))),
                1 => drop(self.world.news(id)),
                _ => {}
            }
        }
        self.world.step();
    }

    fn obey(&mut self, name: &NodeName, orders: Orders) {
        let lives: Vec<_> =
            orders.containers.iter().map(|_| (self.roll(15), self.roll(2) == 0)).collect();
        let now = self.world.now;
        let machine = self.machines.get_mut(name).unwrap();
        if (orders.epoch, orders.version) < machine.version {
            return;
        }
        machine.version = (orders.epoch, orders.version);
        let is_ordered = |id: &ContainerId| orders.containers.iter().any(|order| order.id == *id);
        machine.running.retain(|id, _| is_ordered(id));
        machine.ended.retain(|id, _| is_ordered(id));
        for (order, (life, heeds_sigterm)) in orders.containers.iter().zip(lives) {
            if !machine.ended.contains_key(&order.id) {
                let end = *machine
                    .running
                    .entry(order.id)
                    .or_insert(now + Duration::SECOND.times(1 + i64::from(life)));
                if end <= now
                    || order.phase == Phase::Kill
                    || (order.phase == Phase::Stop && heeds_sigterm)
                {
                    machine.running.remove(&order.id);
                    machine.ended.insert(order.id, i32::from(end > now || life == 0));
                }
            }
        }
    }

    fn heartbeats(&mut self, has_faults: bool) {
        for name in self
            .machines
            .keys()
            .filter(|name| !self.world.silent.contains(name))
            .cloned()
            .collect::<Vec<_>>()
        {
            let machine = &self.machines[&name];
            let ended =
                machine.ended.iter().map(|(id, code)| Exit { id: *id, exit_code: Some(*code) });
            let report = Report {
                running: machine.running.keys().copied().collect(),
                ended: ended.collect(),
                ..Report::default()
            };
            self.world.scheduler.report(&name, &report).unwrap();
            let orders = self.world.scheduler.orders(&name, self.epoch).unwrap();
            self.world.step();
            if has_faults && self.roll(4) == 0 {
                self.late_reports.push((name.clone(), report));
                self.late_orders.push((name, orders));
            } else {
                self.obey(&name, orders);
            }
        }
    }

    fn fault(&mut self) {
        let node = self.pick(&self.machines.keys().cloned().collect::<Vec<_>>());
        match self.roll(13) {
            0 => drop(self.world.silent.insert(node)),
            1 => self.world.resume_worker(&node),
            2 => {
                self.epoch += 1;
                self.world.restart();
            }
            3 => self.world.scheduler.drain(&node, None, self.dice >> 63 == 0).unwrap(),
            4 => self.world.now = self.world.now + NODE_TIMEOUT,
            5..=7 if !self.late_reports.is_empty() => {
                let (name, report) = self.pick(&self.late_reports.clone());
                // A stopped worker's late report would have the session that it gave up.
                if !self.world.stopped.contains(&name) {
                    self.world.scheduler.report(&name, &report).unwrap();
                }
                let (name, orders) = self.pick(&self.late_orders.clone());
                self.obey(&name, orders);
            }
            8 => self.world.stop_worker(&node),
            9 => self.add_maintenance(node),
            10 => self.world.is_slow = !self.world.is_slow,
            _ => {}
        }
        self.world.step();
    }

    fn add_maintenance(&mut self, node: NodeName) {
        let start = self.world.now + Duration::SECOND.times(self.roll(8).into());
        let end = start + Duration::SECOND.times((1 + self.roll(8)).into());
        let change = from(json!({"start": start, "end": end, "node": node}));
        let mut settings = PlanSettings::clone(self.world.plan().version().settings.as_stated());
        if settings.nodes.iter().any(|known| known.name == node) {
            settings.capacity_changes.push(change);
            self.world.deal(Some((PlanName::default(), settings.into())));
        }
    }

    fn tick(&mut self, has_faults: bool) {
        self.world.now = self.world.now + Duration::SECOND;
        self.world.step();
        (0..3).for_each(|_| self.heartbeats(has_faults));
        self.world.step();
        self.world.check_risks_are_real();
    }

    /// Each gang of a job with a time limit starts with a booking of its own, and keeps to its limit.
    fn check_limited_jobs(&self) {
        for one in self.world.containers.values() {
            let application = &self.world.applications[&one.application];
            let Some(limit) = application.request.time_limit else { continue };
            assert!(one.ending.is_some() || self.world.now < one.granted_at + limit);
            // It runs unbooked if the other plan has taken too much.
            if let Some(booking) = one.reservation.and_then(|id| self.world.reservation(id)) {
                assert_eq!(booking.terms.application, Some(application.id));
                assert_eq!(booking.span.start, one.granted_at);
            }
        }
    }

    /// Every promised container is granted at its start, and no holder is stopped within its slot.
    fn check_promises(&mut self) {
        for (reservation, id) in self.promises.clone() {
            let Some(booked) =
                self.world.reservation(reservation).filter(|booked| !booked.status.is_cancelled())
            else {
                continue;
            };
            let own = || self.world.containers.values().filter(|one| one.application == id);
            if booked.span.start == self.world.now
                && self.world.state(id) != ApplicationState::Killed
            {
                assert_eq!(
                    own().count() as u32,
                    booked.terms.stages[0].containers,
                    "reservation {reservation}"
                );
                assert!(own().all(|one| {
                    booked
                        .allocation
                        .iter()
                        .any(|placement| placement.node.as_ref() == Some(&one.node))
                }));
            }
            assert!(
                !booked.span.contains(self.world.now)
                    || own().all(|one| one.ending != Some(Ending::Preempted))
            );
        }
    }

    fn converge(mut self) {
        for plan in self.world.plans.values() {
            let all: Vec<_> = plan.reservations().cloned().collect();
            assert_eq!(audit(plan.version(), &Groups::new(), &all, Timestamp::MAX), []);
        }
        self.world.is_slow = false;
        self.world.silent.clear();
        self.world.stopped.clear();
        self.machines
            .keys()
            .for_each(|name| self.world.scheduler.drain(name, None, false).unwrap());
        self.drivers.iter().for_each(|id| drop(self.world.scheduler.kill(*id, String::new())));
        for _ in 0..3000 {
            self.tick(false);
            if self.world.scheduler.apps.is_empty() && self.world.scheduler.bookings.is_empty() {
                assert!(self.machines.values().all(|machine| machine.running.is_empty()));
                return assert!(
                    self.world
                        .scheduler
                        .hosts
                        .iter()
                        .all(|host| !host.set_aside.has_any() && host.balance.claims.is_empty())
                );
            }
        }
        let stuck: Vec<_> = self.world.scheduler.apps.keys().copied().collect();
        panic!(
            "still there: {:?}",
            stuck
                .into_iter()
                .map(|id| (id, self.world.scheduler.why_waiting(id)))
                .collect::<Vec<(_, Option<Waiting>)>>()
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..crate::testing::seeded(100) })]

    #[test]
    fn with_no_faults_every_promise_is_kept(seed: u64) {
        let mut simulation = Simulation::new(seed);
        for _ in 0..25 {
            simulation.act();
            simulation.tick(false);
            simulation.check_promises();
            simulation.check_limited_jobs();
        }
        simulation.converge();
    }

    #[test]
    fn once_faults_stop_all_work_ends(seed: u64) {
        let mut simulation = Simulation::new(seed);
        for _ in 0..25 {
            simulation.act();
            simulation.fault();
            simulation.tick(true);
        }
        simulation.converge();
    }
}
