//! How the cost of planning grows with the plan, and what the hardest calls cost.
//!
//! An argument picks the parts whose names contain it.

use std::{sync::Arc, time::Instant};

use earmark::{
    model::{
        Duration, Groups, PlanSettings, PlanVersion, Rejection, Request, Reservation,
        ReservationId, ResourceName, Timestamp, UserName,
    },
    plan::{Moment, Petition, Plan},
};
use serde_json::{Value, json};

#[global_allocator]
static AS_IN_THE_PROGRAM: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NOW: Timestamp = Timestamp::from_millis(0);
/// What is cancelled then is forgotten by now, so that a small plan stays small.
const LONG_AGO: Timestamp = Timestamp::from_millis(-86_400_000);
const ROUNDS: usize = 15;

/// A plan of GPUs, and a seeded stream of requests for it.
struct Bench {
    plan: Plan,
    seed: u64,
    last_id: i64,
    /// Windows open within this time.
    span: Duration,
    movable: bool,
}

fn version(mut settings: Value) -> PlanVersion {
    settings["horizon"] = settings.get("horizon").cloned().unwrap_or(json!(Duration::LONGEST));
    let settings: PlanSettings = serde_json::from_value(settings).unwrap();
    PlanVersion { name: Default::default(), version: 1, updated_at: NOW, settings: settings.into() }
}

fn total(nodes: usize) -> Value {
    json!({"capacity": {"gpu": 8 * nodes}})
}

fn on_nodes(nodes: usize) -> Value {
    let node = |index| json!({"name": format!("n{index}"), "capacity": {"gpu": 8}});
    json!({"nodes": (0..nodes).map(node).collect::<Value>()})
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let began = Instant::now();
    let outcome = work();
    (began.elapsed().as_secs_f64(), outcome)
}

impl Bench {
    fn new(settings: Value) -> Self {
        let plan = Plan::new(version(settings), &Groups::new());
        Self { plan, seed: 1, last_id: 0, span: Duration::DAY, movable: false }
    }

    /// Makes so many requests, over a time in which they take that percentage of the capacity.
    fn loaded(settings: Value, count: i64, percent: i64, movable: bool) -> Self {
        let mut bench = Self { movable, ..Self::new(settings) };
        let gpus = bench.plan.settings().nominal().get(&ResourceName::GPU);
        // A request takes 3 GPUs for 125 minutes on average.
        bench.span = Duration::MINUTE.times(count * 3 * 125 * 100 / percent / gpus);
        let settings = bench.plan.version().clone();
        // With nothing to thaw, filling the plan moves nobody.
        let frozen = PlanSettings { freeze: Duration::LONGEST, ..(*settings.settings).clone() };
        bench.plan =
            Plan::new(PlanVersion { settings: frozen.into(), ..settings.clone() }, &Groups::new());
        for _ in 0..count {
            let request = bench.request();
            drop(bench.admit(&request));
        }
        if movable {
            bench.plan = bench.plan.reshape(settings, &Groups::new(), &[], NOW).finish().0;
        }
        bench
    }

    fn below(&mut self, bound: i64) -> i64 {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.seed >> 20) as i64 % bound
    }

    /// One container of up to a whole node, for up to four hours, with two hours of slack.
    fn request(&mut self) -> Request {
        let gpus = [1, 1, 1, 1, 2, 2, 8, 8][self.below(8) as usize];
        let length = Duration::SECOND.times(600 + self.below(230 * 60));
        let start = NOW + Duration::HOUR + Duration::from_millis(self.below(self.span.millis()));
        Request {
            earliest_start: Some(start),
            deadline: Some(start + length + Duration::HOUR.times(2)),
            movable: self.movable,
            ..Request::new([(ResourceName::GPU, gpus)].into_iter().collect(), 1, length)
        }
    }

    fn admit(&mut self, request: &Request) -> Result<Arc<Reservation>, Rejection> {
        let terms = request.settle(self.plan.settings(), &UserName::SERVER, NOW)?;
        self.last_id += 1;
        let petition = Petition::book(ReservationId(self.last_id), terms);
        Ok(self.plan.decide(petition, Moment::at(NOW))?.reservation)
    }

    /// Microseconds for one admission. They are cancelled off the clock, so that the load stays.
    fn round(&mut self) -> f64 {
        let mut seconds = 0.0;
        for _ in 0..50 {
            let requests: Vec<_> = (0..20).map(|_| self.request()).collect();
            let mut booked = Vec::with_capacity(requests.len());
            seconds += timed(|| booked.extend(requests.iter().flat_map(|r| self.admit(r)))).0;
            for reservation in booked {
                let cancel = Petition::Cancel { id: reservation.id, reason: None };
                self.plan.decide(cancel, Moment::at(LONG_AGO)).unwrap();
            }
            self.plan.advance(NOW);
        }
        seconds * 1e6 / 1000.0
    }
}

/// Takes turns, so that a busy machine slows both alike.
fn compare(what: &str, mut small: impl FnMut() -> f64, mut large: impl FnMut() -> f64) {
    let (mut small, mut large): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (small(), large())).unzip();
    [&mut small, &mut large].into_iter().for_each(|times| times.sort_by(f64::total_cmp));
    let small = small[ROUNDS / 2];
    let large = large[ROUNDS / 2];
    println!("{what:58} {small:7.2} us {large:7.2} us {:6.2}x", large / small);
}

fn standing() {
    let [mut few, mut many] =
        [1000, 1_000_000].map(|count| Bench::loaded(total(16), count, 70, false));
    compare("1,000 and 1,000,000 standing, 70% load", || few.round(), || many.round());
}

fn nodes() {
    for percent in [50, 70, 80, 90] {
        let loaded =
            |nodes: usize| Bench::loaded(on_nodes(nodes), 40 * nodes as i64, percent, false);
        let mut few = loaded(10);
        let mut many = loaded(1000);
        compare(&format!("10 and 1,000 nodes, {percent}% load"), || few.round(), || many.round());
    }
}

fn series() {
    const COUNT: u32 = 5000;
    let hourly =
        [json!({"every": "1h"}), json!({"rule": "FREQ=HOURLY", "time_zone": "Asia/Tokyo"})];
    for (pool, settings) in [("a total", total(16)), ("16 nodes", on_nodes(16))] {
        for mut recurrence in hourly.clone() {
            let kind = if recurrence["every"].is_null() { "rule" } else { "period" };
            recurrence["count"] = json!(COUNT);
            let at = |hour: u32| Request {
                earliest_start: Some(NOW + Duration::HOUR.times(hour.into())),
                deadline: Some(NOW + Duration::HOUR.times(i64::from(hour) + 1)),
                ..Request::new("gpu=1".parse().unwrap(), 1, Duration::MINUTE.times(20))
            };
            let singly: Vec<_> = (0..COUNT).map(at).collect();
            let whole =
                [Request { recurrence: serde_json::from_value(recurrence).unwrap(), ..at(0) }];
            let book = |requests: &[Request]| {
                let mut bench = Bench::loaded(settings.clone(), 20_000, 20, false);
                let all = || requests.iter().for_each(|one| drop(bench.admit(one).unwrap()));
                timed(all).0 * 1e6 / f64::from(COUNT)
            };
            compare(
                &format!("an occurrence singly and by a {kind}, on {pool}"),
                || book(&singly),
                || book(&whole),
            );
        }
    }
}

/// The slowest of the requests, each with its explanation and its offers, as the server answers.
fn worst(what: &str, bench: &mut Bench, requests: Vec<Request>) {
    let mut slowest = 0.0_f64;
    let mut unproved = 0;
    for request in &requests {
        let answer = || {
            if let Err(Rejection::Refused(refusal)) = bench.admit(request) {
                unproved += usize::from(!refusal.is_proved);
                bench.plan.alternatives(&refusal.terms, Moment::at(NOW));
            }
        };
        slowest = slowest.max(timed(answer).0);
    }
    println!(
        "{what:58} {:7.1} ms at worst; {unproved} of {} used up the budget",
        slowest * 1e3,
        requests.len()
    );
}

fn search() {
    for (pool, settings, size) in [("a total", total(100), 1), ("100 nodes", on_nodes(100), 8)] {
        // No three stages fit at once, and there is one too many for pairs.
        let tight = |hours: i64| {
            let stage = |index| json!({"resources": {"gpu": size}, "containers": (272 + 8 * (index % 7)) / size, "duration": "1h"});
            let stages: Value = (0..=2 * hours).map(stage).collect();
            serde_json::from_value(
                json!({"stages": stages, "deadline": NOW + Duration::HOUR.times(hours)}),
            )
            .unwrap()
        };
        let requests = [3, 5, 10, 20, 49].map(tight).into();
        worst(
            &format!("a search over up to 99 stages, on {pool}"),
            &mut Bench::new(settings),
            requests,
        );
    }
}

fn room() {
    for (pool, settings) in [("a total", total(1000)), ("1,000 nodes", on_nodes(1000))] {
        let mut bench = Bench::loaded(settings, 30_000, 98, true);
        let wide = |index: u32| {
            let mut request = bench.request();
            request.stages[0].containers = Some(1 << (index % 10));
            request
        };
        let requests = (0..100).map(wide).collect();
        worst(&format!("making room among 30,000, 98% load, on {pool}"), &mut bench, requests);
    }
}

fn loss() {
    for (pool, sized) in [("a total", total as fn(usize) -> Value), ("1,000 nodes", on_nodes)] {
        for percent in [70, 95] {
            let bench = Bench::loaded(sized(1000), 30_000, percent, true);
            // The first nodes are the fullest.
            let mut left = sized(if pool == "a total" { 900 } else { 1000 });
            left.get_mut("nodes").and_then(Value::as_array_mut).map(|nodes| nodes.drain(..100));
            let left = version(left);
            let (seconds, (_, repairs)) =
                timed(|| bench.plan.reshape(left, &Groups::new(), &[], NOW).finish());
            let at_risk =
                repairs.iter().filter(|repair| repair.reservation.status.is_at_risk()).count();
            let what = format!("losing a tenth under 30,000, {percent}% load, of {pool}");
            println!(
                "{what:58} {:7.1} ms; {} moved, {at_risk} at risk",
                seconds * 1e3,
                repairs.len() - at_risk
            );
        }
    }
}

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let parts: [(&str, fn()); 6] = [
        ("standing", standing),
        ("nodes", nodes),
        ("series", series),
        ("search", search),
        ("room", room),
        ("loss", loss),
    ];
    for (name, part) in parts {
        if wanted.as_ref().is_none_or(|wanted| name.contains(wanted)) {
            part();
        }
    }
}
