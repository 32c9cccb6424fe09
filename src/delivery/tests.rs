//! The rules that all targets share, on one node of 8 GPUs. The grace period is 30 seconds.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::{
    Duration, Interval, PlanSettings, Request, Reservation, ReservationId, Resources, Status,
    Timestamp, UserName,
};

const GRACE: Duration = Duration::SECOND.times(30);
const CHOICES: [Choice; 2] = [Choice::LeastWork, Choice::LeastImportant];

fn second(seconds: i64) -> Timestamp {
    Timestamp::from_millis(seconds * 1000)
}

fn gpus(count: i64) -> Resources {
    format!("gpu={count}").parse().unwrap()
}

struct Node {
    balance: Balance<Resources>,
    occupants: Vec<Occupant<usize, Resources>>,
}

impl Node {
    /// With a borrower of each size, the oldest first.
    fn lent(sizes: &[i64]) -> Self {
        let balance = Balance { nominal: gpus(8), capacity: gpus(8), ..Balance::default() };
        let mut node = Self { balance, occupants: Vec::new() };
        for size in sizes {
            node.add(*size, Standing::Borrower);
        }
        node
    }

    fn add(&mut self, size: i64, standing: Standing) {
        self.balance.used += &gpus(size);
        if let Standing::Booked(claim) = standing {
            self.balance.claims[claim].used += &gpus(size);
        }
        self.occupants.push(Occupant {
            id: self.occupants.len(),
            gang: self.occupants.len(),
            size: gpus(size),
            loses: gpus(size),
            standing,
            priority: 0,
            since: second(0),
            leaves_at: None,
        });
    }

    /// Its berth is kept free for 5 seconds.
    fn book(&mut self, size: i64, start: i64, end: i64) -> &mut Claim<Resources> {
        let berth = Berth {
            node: None,
            size: gpus(size),
            containers: 1,
            interval: Interval::new(second(start), second(end)),
            kept_until: second(start + 5),
        };
        let mut claim = Claim::new(ReservationId(self.balance.claims.len() as i64), GRACE);
        claim.add(&berth, gpus(size));
        self.balance.claims.push(claim);
        self.balance.claims.last_mut().unwrap()
    }

    /// Tells those who must leave. Returns the position of each, and the second by which.
    fn clear(&mut self, choice: Choice, now: i64) -> Vec<(usize, i64)> {
        let departures = self.balance.departures(self.occupants.clone(), choice, second(now));
        let mut told = Vec::new();
        for Departure { occupant, by, .. } in departures {
            let leaves_at = self.occupants[occupant].leaves_at.get_or_insert(by);
            *leaves_at = by.min(*leaves_at);
            told.push((occupant, leaves_at.millis() / 1000));
        }
        told.sort_unstable();
        told
    }
}

#[test]
fn a_slot_asks_to_be_looked_at_in_time_for_a_stage_that_is_days_away() {
    let stages = json!([{"resources": {"gpu": 1}, "duration": "10s"}]);
    let request: Request = serde_json::from_value(json!({"stages": stages})).unwrap();
    let terms = request.settle(&PlanSettings::with_capacity(gpus(8)), &UserName::ADMIN, second(0));
    let late = 3 * 86_400 + 10;
    let placement = |start| {
        let placement =
            json!({"stage": 0, "containers": 1, "start": second(start), "end": second(start + 10)});
        serde_json::from_value::<crate::wire::Placement>(placement).unwrap().into()
    };
    let asked = Reservation::asked(ReservationId(1), terms.unwrap(), second(0));
    let mut reservation = asked.with_allocation([0, late].into_iter().map(placement).collect());
    reservation.status = Status::placed(false);
    let at = |now| Slot::of(&reservation, GRACE, Duration::SECOND, now);
    let mut now = second(10);
    while at(now).berths.is_empty() {
        assert!(at(now).is_under_way);
        now = at(now).next_change;
    }
    assert_eq!(now, second(late) - GRACE);
}

#[test]
fn each_choice_takes_the_victims_that_its_manual_names() {
    let expected = [vec![(0, 100)], vec![(1, 100), (3, 100), (4, 100)]];
    for (choice, victims) in CHOICES.into_iter().zip(expected) {
        let mut node = Node::lent(&[4, 1, 1, 1, 1]);
        node.occupants[0].since = second(60);
        for low in [1, 3, 4] {
            node.occupants[low].priority = -1;
        }
        node.book(3, 100, 200);
        assert_eq!(node.clear(choice, 70), victims);
    }
}

#[test]
fn those_who_are_leaving_go_first_and_then_those_who_outstay() {
    for choice in CHOICES {
        let mut node = Node::lent(&[2, 2]);
        node.add(2, Standing::Outstaying);
        node.add(2, Standing::Borrower);
        node.occupants[0].leaves_at = Some(second(500));
        node.book(4, 100, 200);
        assert_eq!(node.clear(choice, 70), [(0, 100), (2, 100)]);
    }
}

#[test]
fn a_node_that_has_shrunk_is_cleared_by_the_start_all_the_same() {
    for choice in CHOICES {
        let mut node = Node::lent(&[1; 8]);
        node.balance.capacity = gpus(6);
        assert_eq!(node.clear(choice, 60), []);
        node.book(1, 100, 200);
        assert_eq!(node.clear(choice, 70), [(5, 100), (6, 100), (7, 100)]);
    }
}

#[test]
fn what_is_called_back_leaves_a_whole_grace_period_that_does_not_begin_again() {
    for choice in CHOICES {
        let mut node = Node::lent(&[4, 4]);
        node.book(8, 0, 500);
        assert_eq!(node.clear(choice, 100), []);
        node.balance.claims[0].call_back(gpus(4));
        assert_eq!(node.clear(choice, 100), [(1, 130)]);
        node.balance.claims[0].call_back(gpus(8));
        assert_eq!(node.clear(choice, 120), [(0, 150), (1, 130)]);
    }
}

#[test]
fn nobody_leaves_for_a_slot_that_ends_within_their_grace() {
    for choice in CHOICES {
        let mut node = Node::lent(&[8]);
        node.book(8, 0, 120).call_back(gpus(8));
        assert_eq!(node.clear(choice, 100), []);
    }
}

#[test]
fn who_is_in_the_way_of_a_start_is_told_that_deadline_and_not_a_later_one() {
    for choice in CHOICES {
        let mut node = Node::lent(&[4, 4]);
        node.book(4, 0, 500).call_back(gpus(4));
        node.book(4, 110, 500);
        assert_eq!(node.clear(choice, 100), [(0, 130), (1, 110)]);
    }
}

#[test]
fn room_that_passes_from_one_slot_to_the_next_is_wanted_but_keeps_no_other_from_being_lent() {
    let mut node = Node::lent(&[]);
    node.book(4, 0, 100);
    node.add(4, Standing::Booked(0));
    node.book(4, 100, 200);
    assert_eq!(node.balance.wanted(second(80)), gpus(4));
    assert_eq!(node.balance.lendable(second(80)), gpus(4));
}

#[test]
fn maintenance_of_a_part_of_a_drained_node_takes_only_that_part() {
    let mut node = Node::lent(&[2; 4]);
    node.balance.capacity = gpus(0);
    let interval = Interval::new(second(100), second(200));
    node.balance.outages.push(Outage::new(interval, Some(gpus(2)), GRACE, &[], second(70)));
    assert_eq!(node.clear(Choice::LeastWork, 70), [(3, 100)]);
}

#[test]
fn a_total_withdraws_its_own_maintenance_and_not_what_it_has_inherited() {
    let plan = |settings: Value| serde_json::from_value::<PlanSettings>(settings).unwrap();
    let during = json!({"start": second(100), "end": second(200)});
    let with = |key: &str, value: Value| {
        let mut change = during.clone();
        change[key] = value;
        change
    };
    let own = with("remove", json!({"gpu": 1}));
    let total = plan(json!({"capacity": {"gpu": 6}, "capacity_changes": [own]}));
    let mut beyond_its_part = with("remove", json!({"gpu": 4}));
    beyond_its_part["node"] = "n1".into();
    let rest = plan(json!({
        "nodes": [{"name": "n1", "capacity": {"gpu": 2}}], "capacity_changes": [beyond_its_part],
    }));
    let share = plan(json!({"nodes": [{"name": "n1", "capacity": {"gpu": 6}}]})).nodes;
    let mut dealt = totals::on_nodes(&total, &share, Some(&rest), second(0));
    dealt.stated = Some(total.into());
    assert_eq!(dealt.capacity_changes.len(), 2);
    let (near, _) = Withdrawal::near_in(&dealt, second(100));
    assert_eq!(Vec::from_iter(near.iter().map(|one| one.part.clone())), [Some(gpus(1))]);
    assert_eq!(Withdrawal::new_in(&dealt, None, second(0)), near);
}

#[test]
fn a_slot_is_idle_only_while_it_is_open_and_nothing_runs_or_waits() {
    let idle = Reading { owed: gpus(4), idle_limit: Some(GRACE), ..Reading::default() };
    for (reading, is_released) in [
        (idle.clone(), true),
        (Reading { owed: gpus(0), ..idle.clone() }, false),
        (Reading { asked: gpus(1), ..idle.clone() }, false),
        (Reading { asked: "cpu=1".parse().unwrap(), ..idle.clone() }, false),
        (Reading { has_misfits: true, ..idle.clone() }, false),
    ] {
        let mut usage = Usage::default();
        let warnings = [0, 14, 15, 30].map(|at| usage.note(&reading, second(at)).warning);
        assert_eq!(warnings, [None, None, is_released.then_some(second(30)), None]);
        assert_eq!(usage.is_to_be_released(second(30)), is_released, "{reading:?}");
    }
}

#[test]
fn only_changes_go_on_record_and_never_more_than_is_owed() {
    let mut usage = Usage::default();
    let greedy =
        Reading { owed: gpus(4), asked: gpus(8), delivered: gpus(1), ..Reading::default() };
    let closed = Reading::default();
    let records = [&closed, &greedy, &greedy, &closed].map(|one| usage.note(one, second(0)).record);
    let none = Resources::default;
    let during = Record { asked: gpus(4), delivered: gpus(1) };
    assert_eq!(
        records,
        [None, Some(during), None, Some(Record { asked: none(), delivered: none() })]
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn no_other_choice_of_victims_loses_less(
        borrowers in prop::collection::vec((1..4_i64, 0..70_i64), 1..8),
        booked in 1..=8_i64,
    ) {
        let mut node = Node::lent(&[]);
        for (size, since) in &borrowers {
            node.add(*size, Standing::Borrower);
            node.occupants.last_mut().unwrap().since = second(*since);
        }
        node.book(booked, 100, 200);
        let loss = |position: usize| borrowers[position].0 * (100 - borrowers[position].1);
        let sets = (0..1 << borrowers.len()).map(|set: u32| {
            (0..borrowers.len()).partition::<Vec<_>, _>(|position| set >> position & 1 == 1)
        });
        let enough = sets.filter(|(_, staying)| {
            staying.iter().map(|position| borrowers[*position].0).sum::<i64>() + booked <= 8
        });
        let least = enough.map(|(leaving, _)| leaving.into_iter().map(loss).sum::<i64>()).min();
        let victims = node.clear(Choice::LeastWork, 70).into_iter();
        prop_assert_eq!(Some(victims.map(|(position, _)| loss(position)).sum()), least);
    }

    #[test]
    fn enough_leave_and_none_needlessly_and_asking_again_changes_nothing(
        sizes in prop::collection::vec((1..4_i64, -1..2_i32), 0..8),
        booked in 1..=8_i64,
        choice in prop::sample::select(&CHOICES[..]),
    ) {
        let mut node = Node::lent(&[]);
        for (size, priority) in &sizes {
            node.add(*size, Standing::Borrower);
            node.occupants.last_mut().unwrap().priority = *priority;
        }
        node.book(booked, 100, 200);
        let victims = node.clear(choice, 70);
        let freed: i64 = victims.iter().map(|(position, _)| sizes[*position].0).sum();
        let staying = sizes.iter().map(|(size, _)| size).sum::<i64>() - freed;
        prop_assert!(staying + booked <= 8);
        prop_assert!(victims.iter().all(|(position, _)| staying + sizes[*position].0 + booked > 8));
        prop_assert_eq!(node.clear(choice, 80), victims);
    }
}
