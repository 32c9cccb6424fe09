//! What is prepared on a snapshot, while the plan goes on booking.

use proptest::{prelude::*, sample::Index};

use super::{
    random::{delivered, extras, request, settings},
    resident::has_same_times,
    *,
};
use crate::model::ReservationEvent;

/// Something that an owner asks for.
#[derive(Debug, Clone)]
struct Step {
    request: Value,
    action: u8,
    pick: Index,
}

fn step() -> impl Strategy<Value = Step> {
    (request(2, 2), extras(), 0..10_u8, any::<Index>()).prop_map(
        |(request, extras, action, pick)| Step { request: with(request, extras), action, pick },
    )
}

fn steps(most: usize) -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(step(), 0..most)
}

impl World {
    fn ask(&self, Step { request, action, pick }: Step) -> Petition {
        let live: Vec<_> = self.stored.values().filter(|one| one.is_live(self.now)).collect();
        let terms = self.terms(request);
        if action > 3 || live.is_empty() {
            return Petition::book(self.next_id(), terms);
        }
        let old = pick.get(&live);
        let id = old.id;
        match action {
            0 => Petition::Cancel { id, reason: None },
            1 => Petition::Release { id, reason: None },
            2 => Petition::Resize {
                id,
                resize: serde_json::from_value(json!({"extend_by": "1h"})).unwrap(),
            },
            _ => {
                let terms = Terms { owner: old.terms.owner.clone(), ..terms };
                Petition::Update { id, terms, within: Interval::ALWAYS }
            }
        }
    }

    /// Each after so many hours.
    fn play(&mut self, steps: Vec<Step>, hours: f64) {
        for step in steps {
            self.at(self.now.millis() as f64 / 3_600_000.0 + hours);
            drop(self.decide(self.ask(step)));
        }
    }

    fn rehearse(&self, request: Value) -> (Terms, Rehearsal) {
        let terms = self.terms(request);
        let rehearsal = self
            .plan
            .rehearse(Petition::book(ReservationId(0), terms.clone()), Moment::at(self.now));
        (terms, rehearsal.unwrap())
    }

    fn confirm(
        &mut self,
        (terms, rehearsal): (Terms, Rehearsal),
    ) -> Result<Arc<Reservation>, Rejection> {
        let petition = Petition::book(self.next_id(), terms);
        let outcome = self.plan.confirm(petition, rehearsal, Moment::at(self.now));
        self.take_in(outcome)
    }
}

/// Whether an occurrence that had room and is not over has lost it, or has other times.
fn has_lost_time(Repair { before, reservation, .. }: &Repair, now: Timestamp) -> bool {
    let coming = Interval::starting(now, Duration::HOUR.times(50));
    let rest = |allocation: &Allocation| -> Allocation {
        let rest = allocation.iter().filter(|one| one.end > now);
        rest.map(|one| Placement { start: one.start.max(now), resources: None, ..one.clone() })
            .collect()
    };
    before.occurrences(coming).filter(|was| !was.at_risk).any(|was| {
        let is = reservation.occurrence(was.key).unwrap();
        is.at_risk || !has_same_times(&rest(&was.allocation), &rest(&is.allocation))
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded(200))]

    #[test]
    fn new_settings_catch_up_with_whatever_has_happened(
        (old, mut new, keeps_rules) in (settings(), settings(), any::<bool>()),
        before in steps(20),
        meanwhile in prop::collection::vec(steps(6), 1..4),
    ) {
        let mut world = World::new(old);
        world.play(before, 0.5);
        // Nothing bridges so long a time for a rule that comes to look further back.
        let looks_back = World::new(new.clone()).plan.settings().lookback();
        if keeps_rules || looks_back > world.plan.settings().lookback() {
            new["rules"] = json!(world.plan.settings().rules);
        }
        let mut reshaping = world.begin_reshaping(new);
        for steps in meanwhile {
            world.play(steps, 0.5);
            reshaping = reshaping.catch_up(&world.plan, world.now);
        }
        let (mut plan, repairs) = reshaping.finish();
        for repair in &repairs {
            prop_assert_eq!(delivered(&repair.reservation, world.now), delivered(&repair.before, world.now));
            prop_assert!(repair.is_hit || !has_lost_time(repair, world.now), "{repair:?}");
            let is_unharmed = repair.before.series.is_none() && !has_lost_time(repair, world.now);
            prop_assert!(!(repair.is_hit && is_unharmed), "{repair:?}");
        }
        // The audit judges capacity from when the settings took effect.
        plan.version.updated_at = world.now;
        world.plan = plan;
        world.policy_since = world.now + Duration::TICK;
        world.record(repairs);
        for hours in [30.0, 55.0] {
            world.at(hours);
        }
    }

    #[test]
    fn a_rehearsal_is_confirmed_only_as_far_as_it_still_holds(
        settings in settings(),
        before in steps(16),
        rounds in prop::collection::vec((step(), steps(3), any::<bool>()), 1..8),
    ) {
        let mut world = World::new(settings);
        world.play(before, 0.0);
        for (step, meanwhile, takes_long) in rounds {
            let mut petition = world.ask(step);
            let Ok(rehearsal) = world.plan.rehearse(petition.clone(), Moment::at(world.now)) else { continue };
            world.play(meanwhile, if takes_long { 0.5 } else { 0.0 });
            if let Petition::Book { id, .. } = &mut petition {
                *id = world.next_id();
            }
            let outcome = world.plan.confirm(petition, rehearsal, Moment::at(world.now));
            if let Ok(Outcome { before: Some(before), reservation, .. }) = &outcome {
                prop_assert_eq!(delivered(reservation, world.now), delivered(before, world.now));
            }
            drop(world.take_in(outcome));
        }
    }
}

fn total(gpus: u32) -> Value {
    json!({"capacity": {"gpu": gpus}})
}

#[test]
fn what_was_rehearsed_is_taken_with_its_moves_even_if_a_new_search_would_differ() {
    let mut world = World::new(total(4));
    world.book(with(gpus(4, 1.0, (10.0, 14.0)), json!({"movable": true})));
    world.book(gpus(4, 1.0, (11.0, 12.0)));
    let request = gpus(4, 1.0, (10.0, 11.0));
    let petition = Petition::book(world.next_id(), world.terms(request.clone()));
    assert_eq!(world.plan.decide_quickly(petition, Moment::at(world.now)), Ok(None));

    let rehearsed = world.rehearse(request);
    world.cancel(2);
    world.book(gpus(1, 1.0, (20.0, 21.0)));
    assert_eq!(world.at(1.0).confirm(rehearsed).unwrap().id, ReservationId(4));
    assert_eq!(slots(&world.get(1).allocation), [(12.0, 13.0, 4)]);
    assert_eq!(
        world.get(1).reason.as_deref(),
        Some("its time changed to make room for reservation 4")
    );
}

#[test]
fn a_rehearsal_whose_room_or_quota_has_gone_is_decided_anew() {
    let mut world = World::new(with(total(4), json!({"quota": {"peak": {"gpu": 3}}})));
    let rehearsed = world.rehearse(gpus(2, 1.0, (10.0, 14.0)));
    world.book(with(gpus(3, 1.0, (10.0, 11.0)), json!({"owner": "bob"})));
    assert_eq!(world.confirm(rehearsed).unwrap().span.start, hour(11.0));

    let rehearsed = world.rehearse(gpus(2, 1.0, (20.0, 21.0)));
    world.book(gpus(2, 1.0, (20.0, 21.0)));
    assert!(matches!(world.confirm(rehearsed), Err(Rejection::Refused(_))));
}

#[test]
fn what_was_to_start_at_once_stands_only_for_a_moment() {
    let mut world = World::new(total(4));
    for (waited, start) in
        [(Duration::SECOND, hour(0.0)), (Duration::MINUTE, hour(0.0) + Duration::SECOND.times(61))]
    {
        let rehearsed = world.rehearse(json!({"stages": [stage(1, 1, 1.0)]}));
        world.now = world.now + waited;
        assert_eq!(world.confirm(rehearsed).unwrap().span.start, start);
    }
}

#[test]
fn a_latecomer_is_hit_by_new_settings_but_not_for_a_gift() {
    let mut world = World::new(total(4));
    let smaller = world.begin_reshaping(total(2));
    world.book(gpus(3, 1.0, (10.0, 11.0)));
    let [repair] = &smaller.catch_up(&world.plan, world.now).repairs()[..] else { panic!() };
    assert!(repair.is_hit && repair.event == ReservationEvent::AtRisk);

    let mut world = World::new(total(4));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    assert_eq!(world.reshape(total(2)), [(1, "at_risk")]);
    let larger = world.begin_reshaping(total(4));
    assert_eq!(events(&larger.repairs()), [(1, "restored")]);
    world.book(gpus(2, 1.0, (10.0, 11.0)));
    assert_eq!(world.finish_reshaping(larger.catch_up(&world.plan, world.now)), []);
}

#[test]
fn a_long_round_of_retries_goes_on_in_stints_and_by_rank() {
    const COUNT: i64 = 12_000;
    let version = |gpus| World::version(total(gpus), hour(0.0));
    let world = World::new(total(COUNT as u32));
    let terms = world.terms(gpus(1, 1.0, (10.0, 11.0)));
    let mut plan = world.plan;
    for id in 1..=COUNT {
        plan.decide(Petition::book(ReservationId(id), terms.clone()), Moment::at(world.now))
            .unwrap();
    }
    let (shrunk, _) = plan.reshape(version(1), &world.groups, &[], world.now).finish();
    let stored = shrunk.reservations().cloned().collect();
    let mut plan = Plan::loaded(version(COUNT as u32), &world.groups, stored, world.now);

    let mut stints = Vec::new();
    while plan.next_due() < hour(1.0) {
        stints.push(plan.advance(plan.next_due()));
    }
    assert!(stints[0].len() < COUNT as usize - 1);
    assert!(stints.iter().flatten().map(|repair| repair.reservation.id.0).eq(2..=COUNT));
}

#[test]
fn removing_a_plan_cancels_what_is_live() {
    let mut world = World::new(total(4));
    world.book(gpus(1, 1.0, (0.0, 1.0)));
    world.book(gpus(1, 2.0, (0.0, 2.0)));
    let [cancelled] = &world.at(1.0).plan.cancel_all("gone", hour(1.0))[..] else { panic!() };
    assert_eq!(cancelled.reservation.status, Status::Cancelled);
    assert_eq!(slots(&cancelled.reservation.allocation), [(0.0, 1.0, 1)]);
}

fn waiting(request: Value) -> Value {
    with(request, json!({"if_full": "wait"}))
}

#[test]
fn those_who_were_given_the_soonest_times_keep_their_order() {
    let mut world = World::new(total(4));
    world.book(gpus(4, 20.0, (0.0, 20.0)));
    world.book(waiting(gpus(4, 1.0, (0.0, 10.0))));
    world.book(waiting(gpus(4, 1.0, (0.0, 10.0))));
    let mut larger = world.begin_reshaping(total(8));
    for now in [0.25, 0.5] {
        world.at(now);
        larger = larger.catch_up(&world.plan, world.now);
    }
    world.finish_reshaping(larger);
    assert_eq!([2, 3].map(|id| world.get(id).span.start), [hour(0.5), hour(1.5)]);
}

#[test]
fn on_a_total_a_late_senior_comes_before_an_early_junior() {
    let mut world = World::new(total(8));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    let smaller = world.begin_reshaping(total(4));
    world.book(with(gpus(4, 1.0, (10.0, 11.0)), json!({"priority": 1})));
    let repairs = world.finish_reshaping(smaller.catch_up(&world.plan, world.now));
    assert_eq!(events(&repairs), [(1, "at_risk")]);
}

#[test]
fn room_that_is_freed_during_a_round_goes_to_the_most_senior_promise() {
    const COUNT: i64 = 12_000;
    let mut world = World::new(total(COUNT as u32));
    let moment = Moment::at(world.now);
    let terms = world.terms(gpus(1, 1.0, (10.0, 11.0)));
    for id in 1..=COUNT {
        world.plan.decide(Petition::book(ReservationId(id), terms.clone()), moment).unwrap();
    }
    let version = World::version(total(1), world.now);
    let (mut plan, _) = world.plan.reshape(version, &world.groups, &[], world.now).finish();
    let waiter = world.terms(waiting(gpus(1, 1.0, (10.0, 11.0))));
    plan.decide(Petition::book(ReservationId(COUNT + 1), waiter), moment).unwrap();

    // The first begins a round, in the middle of which the second frees the room.
    let mut repairs = Vec::new();
    for id in [COUNT, 1].map(ReservationId) {
        repairs.extend(plan.decide(Petition::Cancel { id, reason: None }, moment).unwrap().repairs);
    }
    let mut now = world.now;
    while plan.next_due() < hour(0.01) {
        now = now.max(plan.next_due());
        repairs.extend(plan.advance(now));
    }
    assert_eq!(events(&repairs), [(2, "restored")]);
}

#[test]
fn what_was_withdrawn_since_the_past_was_read_stays_away() {
    let mut world = World::new(total(4));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    let past = [world.try_book(waiting(gpus(4, 1.0, (10.0, 11.0)))).unwrap()];
    world.cancel(2);
    let version = World::version(with(total(8), json!({"horizon": "9d"})), world.now);
    let (plan, repairs) = world.plan.reshape(version, &world.groups, &past, world.now).finish();
    assert!(repairs.is_empty() && plan.reservation(ReservationId(2)).is_none());
}

#[test]
fn a_running_gang_grows_as_rehearsed_but_only_from_when_that_is_confirmed() {
    let mut world = World::new(total(4));
    world.book(gpus(2, 4.0, (0.0, 4.0)));
    world.book(with(gpus(2, 1.0, (3.0, 9.0)), json!({"movable": true})));
    world.book(gpus(4, 1.0, (4.0, 5.0)));
    let resize = serde_json::from_value(json!({"containers": 4})).unwrap();
    let petition = Petition::Resize { id: ReservationId(1), resize };
    let rehearsal = world.at(1.0).plan.rehearse(petition.clone(), Moment::at(hour(1.0))).unwrap();
    // A new search would move the neighbour into this hour.
    world.cancel(3);
    let outcome = world.at(1.5).plan.confirm(petition, rehearsal, Moment::at(hour(1.5)));
    assert_eq!(slots(&world.take_in(outcome).unwrap().allocation), [(0.0, 1.5, 2), (1.5, 4.0, 4)]);
    assert_eq!(world.get(2).span.start, hour(5.0));
}
