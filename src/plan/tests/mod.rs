//! The planner, judged after every step by the audit.

mod booking;
mod changing;
mod clocks;
mod cost;
mod exhaustive;
mod offers;
mod random;
mod refusals;
mod resizing;
mod room;
mod series;
mod waitlist;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::{
    audit::audit,
    model::{Interval, Invalid, PlanName, Refusal, Rejection, Request, Terms},
};

/// So many hours into the first day.
fn hour(hours: f64) -> Timestamp {
    Timestamp::from_millis((hours * 3_600_000.0) as i64)
}

/// One gang of one-GPU containers, for so many hours, within a window.
fn gpus(containers: u32, hours: f64, window: (f64, f64)) -> Value {
    json!({
        "earliest_start": hour(window.0), "deadline": hour(window.1),
        "stages": [stage(1, containers, hours)],
    })
}

fn stage(gpu: u32, containers: u32, hours: f64) -> Value {
    json!({"resources": {"gpu": gpu}, "containers": containers, "duration": hour(hours) - hour(0.0)})
}

fn with(mut request: Value, more: Value) -> Value {
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

fn every(period: &str, request: Value) -> Value {
    with(request, json!({"recurrence": {"every": period}}))
}

/// Nodes named by their position, each with so many GPUs.
fn nodes(sizes: &[u32]) -> Value {
    let node = |(name, gpu)| json!({"name": format!("n{name}"), "capacity": {"gpu": gpu}});
    json!({"nodes": sizes.iter().enumerate().map(node).collect::<Vec<_>>()})
}

/// Each placement as its start and end in hours, and its containers.
fn slots(allocation: &Allocation) -> Vec<(f64, f64, u32)> {
    let hours = |time: Timestamp| time.millis() as f64 / 3_600_000.0;
    allocation.iter().map(|p| (hours(p.start), hours(p.end), p.containers)).collect()
}

struct World {
    plan: Plan,
    groups: Groups,
    now: Timestamp,
    policy_since: Timestamp,
    /// Every reservation ever, as a store would have it.
    stored: BTreeMap<ReservationId, Arc<Reservation>>,
    /// What the last step did to reservations without their owners' doing.
    events: Vec<(i64, &'static str)>,
}

impl World {
    fn new(settings: Value) -> Self {
        let groups = serde_json::from_value(json!({"lab": ["ada", "bob"]})).unwrap();
        let now = hour(0.0);
        let plan = Plan::new(Self::version(settings, now - Duration::TICK), &groups);
        Self { plan, groups, now, policy_since: now, stored: BTreeMap::new(), events: Vec::new() }
    }

    fn version(settings: Value, updated_at: Timestamp) -> PlanVersion {
        let settings: PlanSettings = serde_json::from_value(settings).unwrap();
        settings.check().unwrap();
        PlanVersion {
            name: PlanName::default(),
            version: 1,
            updated_at,
            settings: Arc::new(settings),
        }
    }

    fn terms(&self, request: Value) -> Terms {
        let request: Request = serde_json::from_value(request).unwrap();
        request.settle(self.plan.settings(), &"ada".parse().unwrap(), self.now).unwrap()
    }

    fn at(&mut self, hours: f64) -> &mut Self {
        self.now = hour(hours);
        self.plan.advance(self.now);
        self.record([]);
        self
    }

    fn try_book(&mut self, request: Value) -> Result<Arc<Reservation>, Rejection> {
        let id = ReservationId(self.stored.len() as i64 + 1);
        let outcome = self.plan.admit(id, self.terms(request), self.now);
        self.record(outcome.iter().cloned());
        outcome
    }

    fn book(&mut self, request: Value) -> Vec<(f64, f64, u32)> {
        slots(&self.try_book(request).unwrap().allocation)
    }

    fn refusal(&mut self, request: Value) -> Refusal {
        match self.try_book(request) {
            Err(Rejection::Refused(refusal)) => *refusal,
            other => panic!("expected a refusal: {other:?}"),
        }
    }

    fn invalid_field(&mut self, request: Value) -> String {
        self.invalid(request).field
    }

    fn invalid(&mut self, request: Value) -> Invalid {
        match self.try_book(request) {
            Err(Rejection::Invalid(invalid)) => invalid,
            other => panic!("expected invalid input: {other:?}"),
        }
    }

    fn get(&self, id: i64) -> Arc<Reservation> {
        self.stored[&ReservationId(id)].clone()
    }

    /// The placements of all occurrences that start within the first hours.
    fn all_slots(&self, id: i64, hours: f64) -> Vec<(f64, f64, u32)> {
        let reservation = self.get(id);
        let all = reservation.occurrences_in_order(Interval::ALWAYS.until(hour(hours)));
        all.flat_map(|one| slots(&one.allocation)).collect()
    }

    fn update(&mut self, id: i64, request: Value) -> Result<Vec<(f64, f64, u32)>, Rejection> {
        let old = self.get(id);
        let terms = Terms { owner: old.terms.owner.clone(), ..self.terms(request) };
        self.change(id, |plan, old, now| plan.update(old, terms, now))
    }

    fn change(
        &mut self,
        id: i64,
        change: impl FnOnce(&mut Plan, &Reservation, Timestamp) -> Result<Arc<Reservation>, Rejection>,
    ) -> Result<Vec<(f64, f64, u32)>, Rejection> {
        let old = self.get(id);
        let outcome = change(&mut self.plan, &old, self.now);
        self.plan.repairs = if outcome.is_ok() { self.plan.restore(self.now) } else { Vec::new() };
        self.record(outcome.iter().cloned());
        outcome.map(|updated| slots(&updated.allocation))
    }

    fn cancel(&mut self, id: i64) {
        self.change(id, |plan, old, now| Ok(plan.cancel(old, now))).unwrap();
    }

    /// Returns whether anything ran.
    fn release(&mut self, id: i64) -> bool {
        let idle = || Invalid::new("id", "nothing runs").into();
        self.change(id, |plan, old, now| plan.release(old, None, now).ok_or_else(idle)).is_ok()
    }

    fn resize(&mut self, id: i64, resize: Value) -> Result<Vec<(f64, f64, u32)>, Rejection> {
        let resize = serde_json::from_value(resize).unwrap();
        self.change(id, |plan, old, now| plan.resize(old, resize, now))
    }

    fn offers(&mut self, request: Value) -> Vec<Offer> {
        self.plan.offers(&self.terms(request), self.now).unwrap_or_default().offers
    }

    fn take(&mut self, offer: &Offer) -> Result<Arc<Reservation>, Rejection> {
        let id = ReservationId(self.stored.len() as i64 + 1);
        let outcome = self.plan.admit_within(id, offer.terms.clone(), offer.within, self.now);
        self.record(outcome.iter().cloned());
        outcome
    }

    fn reshape(&mut self, settings: Value) -> Vec<(i64, &'static str)> {
        let past: Vec<_> = self.stored.values().filter(|r| !r.is_live(self.now)).cloned().collect();
        let version = Self::version(settings, self.now);
        let mut anew = Plan::new(version.clone(), &self.groups);
        let tenants = anew.count_anew(&self.plan, &past, self.now);
        let (plan, repairs) = self.plan.reshaped(version, &self.groups, &past, self.now);
        let versions =
            |repairs: &[Repair]| Vec::from_iter(repairs.iter().map(|one| one.reservation.clone()));
        assert_eq!(versions(&repairs), versions(&anew.seat_in_turn(tenants, self.now)));
        (self.plan, self.policy_since) = (plan, self.now + Duration::TICK);
        self.plan.repairs = repairs;
        self.record([]);
        self.events.clone()
    }

    /// Also checks that the plan is exactly what loading the stored reservations would give.
    fn record(&mut self, changed: impl IntoIterator<Item = Arc<Reservation>>) {
        let repairs = self.plan.take_repairs();
        self.events =
            repairs.iter().map(|one| (one.reservation.id.0, one.event.as_str())).collect();
        for new in changed.into_iter().chain(repairs.into_iter().map(|one| one.reservation)) {
            let old = self.stored.insert(new.id, new.clone());
            assert_eq!(new.version, old.map_or(1, |old| old.version + 1));
        }
        let all: Vec<_> = self.stored.values().cloned().collect();
        if let Some(finding) =
            audit(self.plan.version(), &self.groups, &all, self.policy_since).first()
        {
            panic!("{finding:?} {:?}", finding.reservation.map(|id| self.get(id.0)));
        }
        let mut loaded = Plan::new(self.plan.version().clone(), &self.groups);
        all.into_iter().for_each(|reservation| loaded.load(reservation, self.now));
        loaded.catch_up(self.now);
        assert!(loaded.repairs.is_empty(), "{:?}", loaded.repairs);
        let future = Interval::starting(self.now, self.plan.settings().horizon);
        for (node, same) in self.plan.free.nodes.iter().zip(&loaded.free.nodes) {
            assert_eq!(node.steps(future, usize::MAX), same.steps(future, usize::MAX));
        }
        assert_eq!(self.plan.availability(future), loaded.availability(future));
    }
}
