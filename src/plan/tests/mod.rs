//! The planner, judged after every step by the audit.

mod booking;
mod changing;
mod clocks;
mod cost;
mod exhaustive;
mod meanwhile;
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
    model::{
        Allocation, Interval, Invalid, Placement, PlanName, Refusal, Rejection, Request, Status,
        Terms, scatter,
    },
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
        let repairs = self.plan.advance(self.now);
        self.record(repairs);
        self
    }

    fn next_id(&self) -> ReservationId {
        ReservationId(self.stored.len() as i64 + 1)
    }

    /// Also checks that the quick way and the way by a rehearsal come to the same.
    fn decide(&mut self, petition: Petition) -> Result<Arc<Reservation>, Rejection> {
        let moment = Moment::at(self.now);
        let before = self.plan.clone();
        let outcome = self.plan.decide(petition.clone(), moment);

        let mut other = before.clone();
        match other.decide_quickly(petition.clone(), moment) {
            Ok(Some(quick)) => assert_eq!(outcome, Ok(quick)),
            Err(invalid) => assert_eq!(outcome, Err(invalid.into())),
            Ok(None) => {
                assert_same_books(&other, &before, self.now);
                let rehearsal = other.rehearse(petition.clone(), moment);
                assert_eq!(
                    outcome,
                    rehearsal.and_then(|found| other.confirm(petition, found, moment))
                );
            }
        }
        assert_same_books(&other, &self.plan, self.now);
        self.take_in(outcome)
    }

    fn take_in(
        &mut self,
        outcome: Result<Outcome, Rejection>,
    ) -> Result<Arc<Reservation>, Rejection> {
        let Outcome { event, before, reservation, mut repairs, recorded_after } =
            outcome.inspect_err(|_| self.record(Vec::new()))?;
        let events = events(&repairs);
        match before {
            Some(before) => {
                let own = Repair { event, before, reservation: reservation.clone(), is_hit: false };
                repairs.insert(recorded_after, own);
            }
            None => assert_eq!(self.stored.insert(reservation.id, reservation.clone()), None),
        }
        self.record(repairs);
        self.events = events;
        Ok(reservation)
    }

    fn try_book(&mut self, request: Value) -> Result<Arc<Reservation>, Rejection> {
        self.decide(Petition::book(self.next_id(), self.terms(request)))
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
        self.change(Petition::Update { id: old.id, terms, within: Interval::ALWAYS })
    }

    fn change(&mut self, petition: Petition) -> Result<Vec<(f64, f64, u32)>, Rejection> {
        self.decide(petition).map(|changed| slots(&changed.allocation))
    }

    fn cancel(&mut self, id: i64) {
        self.change(Petition::Cancel { id: ReservationId(id), reason: None }).unwrap();
    }

    /// Returns whether anything ran.
    fn release(&mut self, id: i64) -> bool {
        self.change(Petition::Release { id: ReservationId(id), reason: None }).is_ok()
    }

    fn resize(&mut self, id: i64, resize: Value) -> Result<Vec<(f64, f64, u32)>, Rejection> {
        let resize = serde_json::from_value(resize).unwrap();
        self.change(Petition::Resize { id: ReservationId(id), resize })
    }

    fn offers(&self, request: Value) -> Vec<Offer> {
        self.plan.offers(&self.terms(request), Moment::at(self.now)).unwrap_or_default().offers
    }

    fn take(&mut self, offer: &Offer) -> Result<Arc<Reservation>, Rejection> {
        self.decide(Petition::Book {
            id: self.next_id(),
            terms: offer.terms.clone(),
            within: offer.within,
        })
    }

    /// Also checks that it comes to the same as seating everyone anew.
    fn begin_reshaping(&self, settings: Value) -> Reshaping {
        let past: Vec<_> = self.stored.values().filter(|r| !r.is_live(self.now)).cloned().collect();
        let version = Self::version(settings, self.now);
        let reshaping = self.plan.reshape(version.clone(), &self.groups, &past, self.now);

        let mut anew = Plan::new(version, &self.groups);
        let everyone = self.stored.values().flat_map(|one| anew.enter(one, self.now)).collect();
        assert_eq!(
            reshaping.repairs(),
            Reshaping::new(&self.plan, anew, everyone, self.now).repairs()
        );
        reshaping
    }

    fn finish_reshaping(&mut self, reshaping: Reshaping) -> Vec<Repair> {
        let (plan, repairs) = reshaping.finish();
        assert!(plan.near_revision() > self.plan.near_revision());
        self.plan = plan;
        self.policy_since = self.now + Duration::TICK;
        self.record(repairs.clone());
        repairs
    }

    fn reshape(&mut self, settings: Value) -> Vec<(i64, &'static str)> {
        events(&self.finish_reshaping(self.begin_reshaping(settings)))
    }

    /// Also checks that the plan is exactly what loading the stored reservations would give.
    fn record(&mut self, repairs: Vec<Repair>) {
        self.events = events(&repairs);
        for Repair { before, reservation, .. } in repairs {
            assert_eq!(reservation.version, before.version + 1);
            assert_eq!(reservation.updated_at, self.now);
            assert_eq!(self.stored.insert(reservation.id, reservation), Some(before));
        }
        let all: Vec<_> = self.stored.values().cloned().collect();
        if let Some(finding) =
            audit(self.plan.version(), &self.groups, &all, self.policy_since).first()
        {
            panic!("{finding:?} {:?}", finding.reservation.map(|id| self.get(id.0)));
        }
        let mut loaded = Plan::loaded(self.plan.version().clone(), &self.groups, all, self.now);
        assert_eq!(loaded.count_series(self.now), []);
        assert_same_books(&self.plan, &loaded, self.now);
    }
}

fn events(repairs: &[Repair]) -> Vec<(i64, &'static str)> {
    repairs.iter().map(|one| (one.reservation.id.0, one.event.as_str())).collect()
}

fn assert_same_books(one: &Plan, other: &Plan, now: Timestamp) {
    let future = Interval::starting(now, one.settings().horizon);
    for (node, same) in one.free.nodes.iter().zip(&other.free.nodes) {
        assert_eq!(node.steps(future, usize::MAX), same.steps(future, usize::MAX));
    }
    assert_eq!(one.availability(future), other.availability(future));

    let live =
        |plan: &Plan| Vec::from_iter(plan.reservations().filter(|r| r.is_live(now)).cloned());
    assert_eq!(live(one), live(other));

    let remembered = one.remembered(now).until(future.end);
    for user in ["ada", "bob", "eve"] {
        let charged = |plan: &Plan| plan.quotas.clone().charged(&user.parse().unwrap(), remembered);
        assert_eq!(charged(one), charged(other), "what {user} is charged");
    }
}
