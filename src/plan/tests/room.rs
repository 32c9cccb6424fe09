use super::*;
use crate::model::{OfferKind, RefusalCode};

fn movable(containers: u32, hours: f64, window: (f64, f64)) -> Value {
    with(gpus(containers, hours, window), json!({"movable": true}))
}

fn nodes(count: usize) -> Vec<Value> {
    let node = |index: usize| {
        let rack = format!("r{}", index / 2);
        let labels = json!({"parity": format!("{}", index % 2)});
        json!({"name": format!("n{index}"), "capacity": {"gpu": 8}, "rack": rack, "labels": labels})
    };
    (0..count).map(node).collect()
}

/// Containers of that many GPUs from 10 to 11.
fn sized(gpu: u32, containers: u32, more: Value) -> Value {
    with(gpus(1, 1.0, (10.0, 11.0)), json!({"stages": [with(stage(gpu, containers, 1.0), more)]}))
}

fn names(reservation: &Reservation) -> Vec<&str> {
    reservation.allocation.iter().map(|p| p.node.as_ref().unwrap().as_str()).collect()
}

#[test]
fn one_move_is_preferred_to_several() {
    let mut world = World::new(json!({"capacity": {"gpu": 6}}));
    for containers in [1, 3, 1, 1] {
        world.book(movable(containers, 1.0, (10.0, 14.0)));
    }
    assert_eq!(world.book(gpus(3, 1.0, (10.0, 11.0))), [(10.0, 11.0, 3)]);
    assert_eq!(world.events, [(2, "moved")]);
}

#[test]
fn a_move_may_push_others_on() {
    let mut world = World::new(json!({"capacity": {"gpu": 1}}));
    for start in [10.0, 11.0, 12.0] {
        world.book(movable(1, 1.0, (start, start + 2.0)));
    }
    let wanted = gpus(1, 1.0, (10.0, 11.0));
    let offers = world.offers(wanted.clone());
    assert_eq!(offers[0].kind, OfferKind::AsAsked);
    world.book(wanted.clone());
    assert_eq!(world.events, [(1, "moved"), (2, "moved"), (3, "moved")]);
    assert!(world.refusal(wanted).is_proved);
}

#[test]
fn what_is_frozen_or_would_break_its_quota_stays() {
    let mut world =
        World::new(json!({"capacity": {"gpu": 2}, "freeze": "1h", "quota": {"peak": "50%"}}));
    world.book(movable(1, 1.0, (10.0, 12.0)));
    world.book(gpus(1, 1.0, (11.0, 12.0)));
    let by = |owner, request| with(request, json!({"owner": owner}));
    world.book(by("bob", movable(1, 1.0, (10.0, 20.0))));
    world.book(by("eve", gpus(1, 1.0, (10.0, 11.0))));
    assert_eq!(world.events, [(3, "moved")]);
    world.refusal(by("joe", gpus(1, 1.0, (10.0, 11.0))));
    assert!(world.at(10.5).refusal(by("joe", gpus(1, 1.0, (11.0, 12.0)))).is_proved);
}

#[test]
fn an_extension_makes_room_too() {
    let mut world = World::new(json!({"capacity": {"gpu": 4}}));
    world.book(gpus(4, 2.0, (0.0, 2.0)));
    world.book(movable(4, 1.0, (0.0, 9.0)));
    assert_eq!(world.at(1.0).update(1, gpus(4, 3.0, (0.0, 3.0))), Ok(vec![(0.0, 3.0, 4)]));
    assert_eq!(slots(&world.get(2).allocation), [(3.0, 4.0, 4)]);
}

#[test]
fn what_is_not_movable_changes_only_its_nodes() {
    let mut world = World::new(json!({"nodes": nodes(2)}));
    for _ in 0..3 {
        world.book(sized(4, 1, json!({})));
    }
    world.cancel(2);
    world.book(sized(8, 1, json!({})));
    assert_eq!(world.events, [(3, "moved")]);
    assert_eq!((names(&world.get(3)), world.get(3).span.start), (vec!["n0"], hour(10.0)));
}

#[test]
fn small_containers_leave_whole_nodes_for_large_ones() {
    let mut world = World::new(json!({"nodes": nodes(100), "freeze": "99h"}));
    for gpu in [1, 2, 4, 1, 3, 5].into_iter().cycle().take(150) {
        world.book(sized(gpu, 1, json!({})));
    }
    // Half of the GPUs are booked.
    world.book(sized(8, 50, json!({})));
}

#[test]
fn among_many_nodes_a_container_gets_the_slot_that_asking_each_finds() {
    let mut world = World::new(json!({"nodes": nodes(80), "freeze": "99h"}));
    for round in 0..2500 {
        let random = |salt: u64, bound| scatter((round * 4 + salt).pow(2)) % bound;
        let start = random(0, 600) as f64 / 60.0;
        let hours = (10 + random(1, 200)) as f64 / 60.0;
        let prefer = ["earliest", "latest"][random(2, 2)];
        let stages = [stage(1 + random(3, 8) as u32, 1, hours)];
        let terms = world.terms(with(
            gpus(1, 1.0, (start, start + 6.0)),
            json!({"stages": stages, "prefer": prefer}),
        ));
        let direction = if prefer == "latest" {
            direction::Direction::Backward
        } else {
            direction::Direction::Forward
        };
        let task = world.plan.task(&terms, 0).unwrap();
        let each =
            world.plan.free.nodes.iter().filter_map(|node| {
                node.first_fit(&task.size, task.length, terms.window(), direction)
            });
        let expected = each.min_by_key(|slot| direction.rank(*slot));
        let id = ReservationId(round as i64);
        let booked = world.plan.decide(Petition::book(id, terms), Moment::at(world.now)).ok();
        assert_eq!(booked.as_ref().map(|booked| booked.reservation.span), expected);
        if booked.is_some() && round % 3 == 0 {
            world
                .plan
                .decide(Petition::Cancel { id, reason: None }, Moment::at(world.now))
                .unwrap();
        }
    }
}

#[test]
fn a_stage_gets_its_labels_and_a_gang_its_rack() {
    let mut world = World::new(json!({"nodes": nodes(6), "freeze": "99h"}));
    let odd = json!({"labels": {"parity": "1"}});
    let rack = json!({"same_rack": true});
    assert_eq!(world.refusal(sized(8, 4, odd.clone())).code, RefusalCode::ExceedsCapacity);
    assert_eq!(world.refusal(sized(8, 3, rack.clone())).code, RefusalCode::ExceedsCapacity);
    assert_eq!(
        world.refusal(sized(1, 1, json!({"labels": {"a": "b"}}))).code,
        RefusalCode::ExceedsCapacity
    );
    assert_eq!(names(&world.try_book(sized(8, 1, odd)).unwrap()), ["n1"]);
    assert_eq!(names(&world.try_book(sized(8, 2, rack)).unwrap()), ["n2", "n3"]);
    let mut left = nodes(6);
    left.remove(3);
    world.reshape(json!({"nodes": left}));
    assert_eq!(names(&world.get(2)), ["n4", "n5"]);
}

#[test]
fn a_lost_node_costs_the_most_junior_of_those_at_that_time() {
    let mut world = World::new(json!({"nodes": nodes(3)}));
    for priority in [0, 0, 1] {
        world.book(with(sized(8, 1, json!({})), json!({"priority": priority})));
    }
    world.book(gpus(8, 1.0, (12.0, 13.0)));
    assert_eq!(world.reshape(json!({"nodes": nodes(2)})), [(2, "at_risk"), (3, "moved")]);
}

#[test]
fn a_senior_that_cannot_move_keeps_its_room_though_it_is_movable() {
    let mut world = World::new(json!({"capacity": {"gpu": 8}}));
    world.book(movable(4, 1.0, (10.0, 11.5)));
    world.book(gpus(4, 1.0, (10.0, 11.0)));
    assert_eq!(world.reshape(json!({"capacity": {"gpu": 4}})), [(2, "at_risk")]);
}

#[test]
fn a_search_that_is_cut_short_says_so() {
    let mut world = World::new(json!({"capacity": {"gpu": 100}}));
    // No three of these fit at once, which only trying every order shows.
    let stages: Vec<_> = (0..21).map(|index| stage(34 + index % 7, 1, 1.0)).collect();
    let refusal = world.refusal(with(gpus(1, 1.0, (0.0, 10.0)), json!({"stages": stages})));
    assert!(!refusal.is_proved && refusal.detail.contains("limit"), "{refusal:?}");
}

#[test]
fn a_refusal_offers_the_most_containers_and_the_longest_time_that_fit() {
    let mut world = World::new(json!({"capacity": {"gpu": 8}}));
    world.book(gpus(3, 1.0, (12.5, 13.5)));
    let offers =
        world.plan.alternatives(&world.terms(gpus(8, 4.0, (10.0, 14.0))), Moment::at(world.now));
    let offered: Vec<_> =
        offers.iter().map(|o| (o.kind.as_str(), slots(&o.allocation)[0])).collect();
    let expected = [
        ("later", (13.5, 17.5, 8)),
        ("earlier", (8.5, 12.5, 8)),
        ("fewer", (10.0, 14.0, 5)),
        ("shorter", (10.0, 12.5, 8)),
    ];
    assert_eq!(offered, expected);
}
