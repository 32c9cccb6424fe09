//! Each preemption in many small worlds, against every seating that there is.

use proptest::prelude::*;

use super::{reservations::gpus, *};
use crate::model::{Interval, ResourceName};

const GRACE: i64 = 3;
const GPUS: i64 = 4;

/// One container of a booking.
#[derive(Debug, Clone, Copy)]
struct Seat {
    gpus: i64,
    interval: Interval,
    node: usize,
}

/// A job that runs, with its GPUs on each node.
#[derive(Debug)]
struct Gang {
    gpus: Vec<i64>,
    since: Timestamp,
    ids: Vec<ContainerId>,
}

/// What there is just before the grace of some bookings begins.
#[derive(Debug)]
struct Scene {
    nodes: usize,
    start: Timestamp,
    fixed: Vec<Seat>,
    open: Vec<Seat>,
    gangs: Vec<Gang>,
    /// How many bookings have those.
    bookings: usize,
}

fn booked_on(node: usize, instant: Timestamp, seats: &[Seat]) -> i64 {
    let there = seats.iter().filter(|seat| seat.node == node && seat.interval.contains(instant));
    there.map(|seat| seat.gpus).sum()
}

impl Gang {
    fn loss(&self, at: Timestamp) -> i64 {
        self.gpus.iter().sum::<i64>() * (at - self.since).millis()
    }
}

impl Scene {
    fn of(world: &World, start: Timestamp) -> Self {
        let position = |name: &NodeName| world.nodes.keys().position(|node| node == name).unwrap();
        let nodes = world.nodes.len();
        let mut scene =
            Self { nodes, start, fixed: vec![], open: vec![], gangs: vec![], bookings: 0 };
        for booking in world.plans[&PlanName::default()].reservations() {
            scene.bookings += usize::from(booking.span.start >= start);
            let seats = if booking.span.start < start { &mut scene.fixed } else { &mut scene.open };
            for placement in &booking.allocation {
                let seat = Seat {
                    gpus: placement.size(&booking.terms).get(&ResourceName::GPU),
                    interval: placement.interval(),
                    node: position(placement.node.as_ref().unwrap()),
                };
                seats.extend(std::iter::repeat_n(seat, placement.containers as usize));
            }
        }
        for job in world.applications.values().filter(|one| one.request.reservation.is_none()) {
            let held = world.held(job.id);
            let Some(first) = held.first() else { continue };
            let mut gang = Gang { gpus: vec![0; nodes], since: first.granted_at, ids: Vec::new() };
            for one in held {
                gang.gpus[position(&one.node)] += one.shape.resources.get(&ResourceName::GPU);
                gang.ids.push(one.id);
            }
            scene.gangs.push(gang);
        }
        scene
    }

    /// Whether the open seats from that one on can be given nodes, beside what stays on each.
    fn can_seat(&self, first: usize, seats: &mut Vec<Seat>, staying: &[i64]) -> bool {
        let Some(&seat) = self.open.get(first) else { return true };
        (0..self.nodes).any(|node| {
            seats.push(Seat { node, ..seat });
            let fits = seats.iter().all(|one| booked_on(node, one.interval.start, seats) <= GPUS)
                && (seat.interval.start > self.start
                    || booked_on(node, self.start, seats) + staying[node] <= GPUS)
                && self.can_seat(first + 1, seats, staying);
            seats.pop();
            fits
        })
    }

    fn least_loss(&self) -> i64 {
        let picked = |set: u32| (0..self.gangs.len()).filter(move |gang| set >> gang & 1 == 1);
        let loss = |set| picked(set).map(|gang| self.gangs[gang].loss(self.start)).sum::<i64>();
        let mut sets: Vec<u32> = (0..1 << self.gangs.len()).collect();
        sets.sort_by_cached_key(|set| loss(*set));
        let is_enough = |set: &u32| {
            let on = |node| picked(!set).map(|gang| self.gangs[gang].gpus[node]).sum::<i64>();
            self.can_seat(0, &mut self.fixed.clone(), &Vec::from_iter((0..self.nodes).map(on)))
        };
        loss(sets.into_iter().find(is_enough).expect("the plan's own seating is one"))
    }
}

/// What happens in one second.
#[derive(Debug, Clone)]
enum Act {
    Book { lead: i64, length: i64, gpus: u32, containers: u32 },
    Run { gpus: u32, containers: u32 },
    End(usize),
}

fn act() -> impl Strategy<Value = Act> {
    let book = (1..7_i64, 2..9_i64, 1..=4_u32, 1..=2_u32);
    prop_oneof![
        book.prop_map(|(lead, length, gpus, containers)| Act::Book {
            lead,
            length,
            gpus,
            containers
        }),
        (1..=4_u32, 1..=2_u32).prop_map(|(gpus, containers)| Act::Run { gpus, containers }),
        (0..8_usize).prop_map(Act::End),
    ]
}

fn perform(world: &mut World, act: &Act) {
    match *act {
        Act::Book { lead, length, gpus: size, containers } => {
            let start = world.now.millis() / 1000 + GRACE + lead;
            if let Some(booked) = world.try_book(start, length, gpus(size), containers) {
                let work = job(gpus(size), containers, containers);
                world.submit(work, json!({"reservation": booked.id}));
            }
        }
        Act::Run { gpus: size, containers } => {
            world.submit(job(gpus(size), containers, containers), json!({}));
        }
        Act::End(which) => {
            let jobs = world.applications.values().filter(|one| one.request.reservation.is_none());
            let running = jobs.filter(|one| !world.held(one.id).is_empty());
            if let Some(id) = running.map(|one| one.id).nth(which) {
                world.complete(id);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..crate::testing::seeded(150) })]

    #[test]
    fn no_job_is_preempted_that_another_seating_would_have_spared(
        nodes in 2..=4_usize,
        acts in prop::collection::vec(act(), 20..30),
    ) {
        let names = ["n1", "n2", "n3", "n4"].map(|name| (name, "/r1", gpus(GPUS as u32)));
        let mut world = World::new(&names[..nodes], json!({}));
        world.set_plan(json!({"grace": format!("{GRACE}s"), "at_end": "stop"}));
        for (act, now) in acts.iter().zip(1..) {
            perform(&mut world, act);
            world.heartbeats();
            let scene = Scene::of(&world, second(now + GRACE));
            world.until(now);
            let is_lost = |gang: &&Gang| gang.ids.iter().any(|id| world.containers[id].ending.is_some());
            let lost: i64 = scene.gangs.iter().filter(is_lost).map(|gang| gang.loss(scene.start)).sum();
            if lost > 0 {
                let least = scene.least_loss();
                prop_assert!(least > 0, "nobody had to leave: {scene:?}");
                // The least is not certain where others make way, or a gang may leave several nodes.
                let is_wide = |gang: &Gang| gang.gpus.iter().filter(|gpus| **gpus > 0).count() > 1;
                let is_plain = scene.bookings == 1 && !scene.gangs.iter().any(is_wide);
                prop_assert!(!is_plain || lost == least, "{lost} for {least}: {scene:?}");
            }
        }
    }
}
