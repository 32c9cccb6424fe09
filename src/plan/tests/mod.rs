//! The planner, judged after every step by the audit.

mod booking;
mod changing;
mod random;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::{
    audit::audit,
    model::{PlanName, Refusal, Rejection, Request, Terms},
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
}

impl World {
    fn new(settings: Value) -> Self {
        let groups = serde_json::from_value(json!({"lab": ["ada", "bob"]})).unwrap();
        let now = hour(0.0);
        let plan = Plan::new(Self::version(settings, now - Duration::TICK), &groups);
        Self { plan, groups, now, policy_since: now, stored: BTreeMap::new() }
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
        match self.try_book(request) {
            Err(Rejection::Invalid(invalid)) => invalid.field,
            other => panic!("expected invalid input: {other:?}"),
        }
    }

    fn get(&self, id: i64) -> Arc<Reservation> {
        self.stored[&ReservationId(id)].clone()
    }

    fn update(&mut self, id: i64, request: Value) -> Result<Vec<(f64, f64, u32)>, Rejection> {
        let old = self.get(id);
        let terms = Terms { owner: old.terms.owner.clone(), ..self.terms(request) };
        let outcome = self.plan.update(&old, terms, self.now);
        self.record(outcome.iter().cloned());
        outcome.map(|updated| slots(&updated.allocation))
    }

    fn cancel(&mut self, id: i64) {
        let cancelled = self.plan.cancel(&self.get(id), self.now);
        let restored = self.plan.restore(self.now).into_iter().map(|repair| repair.reservation);
        self.record([cancelled].into_iter().chain(restored));
    }

    fn reshape(&mut self, settings: Value) -> Vec<(i64, &'static str)> {
        let past: Vec<_> = self.stored.values().filter(|r| !r.is_live(self.now)).cloned().collect();
        let version = Self::version(settings, self.now);
        let (plan, repairs) = self.plan.reshaped(version, &self.groups, &past, self.now);
        (self.plan, self.policy_since) = (plan, self.now + Duration::TICK);
        self.record(repairs.iter().map(|repair| repair.reservation.clone()));
        repairs.iter().map(|repair| (repair.reservation.id.0, repair.event.as_str())).collect()
    }

    /// Also checks that the plan is exactly what loading the stored reservations would give.
    fn record(&mut self, changed: impl Iterator<Item = Arc<Reservation>>) {
        self.stored.extend(changed.map(|reservation| (reservation.id, reservation)));
        let all: Vec<_> = self.stored.values().cloned().collect();
        assert_eq!(audit(self.plan.version(), &self.groups, &all, self.policy_since), []);
        let mut loaded = Plan::new(self.plan.version().clone(), &self.groups);
        all.into_iter().for_each(|reservation| loaded.load(reservation, self.now));
        let future = Interval::ALWAYS.since(self.now);
        assert_eq!(self.plan.availability(future), loaded.availability(future));
    }
}
