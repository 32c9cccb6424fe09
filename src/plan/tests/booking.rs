use super::*;
use crate::model::{
    RefusalCode::{ExceedsCapacity, NoRoom, QuotaExceeded},
    ResourceName, Shortfall,
};

fn pool(gpu: u32) -> World {
    World::new(json!({"capacity": {"gpu": gpu}}))
}

fn gpus_short((start, end): (f64, f64), needed: i64, free: i64) -> Shortfall {
    Shortfall::new(&ResourceName::GPU, Interval::new(hour(start), hour(end)), needed, free)
}

fn stages(combine: &str, window: (f64, f64), stages: &[Value]) -> Value {
    with(gpus(1, 1.0, window), json!({"combine": combine, "stages": stages}))
}

#[test]
fn back_to_back_bookings_share_no_instant() {
    let mut world = pool(4);
    assert_eq!(world.book(gpus(4, 1.0, (10.0, 11.0))), [(10.0, 11.0, 4)]);
    assert_eq!(world.book(gpus(4, 1.0, (10.0, 12.0))), [(11.0, 12.0, 4)]);
    let refusal = world.refusal(gpus(1, 1.0, (9.5, 12.5)));
    assert_eq!(refusal.code, NoRoom);
    let [short] = &refusal.shortfall[..] else { panic!("{refusal:?}") };
    assert_eq!(*short, gpus_short((10.0, 12.0), 1, 0));
}

#[test]
fn preferences_pick_the_slot() {
    let mut world = pool(4);
    world.book(gpus(2, 2.0, (0.0, 2.0)));
    let prefer = |prefer| with(gpus(1, 1.0, (0.0, 4.0)), json!({"prefer": prefer}));
    assert_eq!(world.book(prefer("earliest")), [(0.0, 1.0, 1)]);
    assert_eq!(world.book(prefer("latest")), [(3.0, 4.0, 1)]);
    assert_eq!(world.book(prefer("spread")), [(2.0, 3.0, 1)]);
}

#[test]
fn gangs_go_side_by_side_while_they_fit_and_spread_when_asked() {
    let request = stages("all", (0.0, 3.0), &[with(stage(1, 6, 1.0), json!({"gang": 2}))]);
    assert_eq!(pool(5).book(request.clone()), [(0.0, 1.0, 4), (1.0, 2.0, 2)]);
    let spread = pool(5).book(with(request, json!({"prefer": "spread"})));
    assert_eq!(spread, [(0.0, 1.0, 2), (1.0, 2.0, 2), (2.0, 3.0, 2)]);
}

#[test]
fn stages_combine_in_four_ways() {
    let book = |combine, list: &[Value]| {
        let mut world = pool(10);
        world.book(gpus(5, 1.0, (1.0, 2.0)));
        world.book(stages(combine, (0.0, 5.0), list))
    };
    let small_then_whole = [stage(1, 5, 1.0), stage(1, 10, 1.0)];
    assert_eq!(book("all", &small_then_whole), [(0.0, 1.0, 5), (2.0, 3.0, 10)]);
    assert_eq!(book("order", &small_then_whole), [(0.0, 1.0, 5), (2.0, 3.0, 10)]);
    assert_eq!(book("order_no_gap", &small_then_whole), [(1.0, 2.0, 5), (2.0, 3.0, 10)]);
    assert_eq!(
        book("any", &[stage(1, 99, 1.0), stage(1, 10, 2.0), stage(1, 5, 4.0)]),
        [(0.0, 4.0, 5)]
    );
}

#[test]
fn all_does_not_depend_on_the_order_of_stages() {
    let mut world = pool(10);
    world.book(gpus(5, 1.0, (1.0, 2.0)));
    let request = stages("all", (0.0, 2.0), &[stage(1, 5, 1.0), stage(1, 10, 1.0)]);
    assert_eq!(world.book(request), [(0.0, 1.0, 10), (1.0, 2.0, 5)]);
}

#[test]
fn each_container_needs_one_node() {
    let nodes: Vec<_> =
        ["a", "b", "c"].map(|name| json!({"name": name, "capacity": {"gpu": 8}})).into();
    let mut world = World::new(json!({"nodes": nodes}));
    let fives = |count| stages("all", (0.0, 1.0), &[stage(5, count, 1.0)]);
    assert_eq!(world.refusal(fives(4)).code, ExceedsCapacity);
    let placed = world.try_book(fives(3)).unwrap();
    let names: Vec<_> =
        placed.allocation.iter().map(|p| p.node.as_ref().unwrap().as_str()).collect();
    assert_eq!(names, ["a", "b", "c"]);
    let refusal = world.refusal(fives(1));
    assert_eq!((refusal.code, refusal.shortfall), (NoRoom, vec![gpus_short((0.0, 1.0), 5, 3)]));
}

#[test]
fn every_resource_counts_and_unknown_ones_can_never_fit() {
    let mut world = World::new(json!({"capacity": {"gpu": 8, "memory": "1Gi"}}));
    let ask =
        |resources| stages("all", (0.0, 1.0), &[json!({"resources": resources, "duration": "1h"})]);
    world.book(ask(json!({"gpu": 1, "memory": "1Gi"})));
    assert_eq!(
        world.refusal(ask(json!({"gpu": 1, "memory": 1}))).shortfall[0].resource.as_str(),
        "memory"
    );
    assert_eq!(world.refusal(ask(json!({"tpu": 1}))).code, ExceedsCapacity);
}

#[test]
fn maintenance_is_planned_around() {
    let outage = json!({"start": hour(12.0), "end": hour(14.0), "remove": {"gpu": 4}});
    let mut world = World::new(json!({"capacity": {"gpu": 8}, "capacity_changes": [outage]}));
    assert_eq!(world.refusal(gpus(6, 2.0, (11.0, 15.0))).code, NoRoom);
    assert_eq!(world.book(gpus(6, 2.0, (11.0, 16.0))), [(14.0, 16.0, 6)]);
}

#[test]
fn the_agent_plans_around_quotas() {
    let quota = json!({"peak": "50%", "average": "25%", "window": "24h"});
    let mut world = World::new(json!({"capacity": {"gpu": 8}, "quota": quota}));
    let refusal = world.refusal(gpus(5, 1.0, (0.0, 48.0)));
    assert_eq!(
        (refusal.code, refusal.shortfall),
        (QuotaExceeded, vec![gpus_short((0.0, 1.0), 5, 4)])
    );
    assert_eq!(world.book(gpus(4, 12.0, (0.0, 48.0))), [(0.0, 12.0, 4)]);
    assert_eq!(world.book(gpus(4, 12.0, (0.0, 48.0))), [(24.0, 36.0, 4)]);
    assert_eq!(
        world.book(with(gpus(4, 1.0, (0.0, 48.0)), json!({"owner": "bob"}))),
        [(0.0, 1.0, 4)]
    );
}

#[test]
fn the_average_remembers_what_has_ended() {
    let mut world = World::new(json!({"capacity": {"gpu": 8}, "quota": {"average": {"gpu": 1}}}));
    world.book(gpus(8, 3.0, (0.0, 3.0)));
    assert_eq!(world.at(5.0).book(gpus(8, 1.0, (5.0, 48.0))), [(24.0, 25.0, 8)]);
}

#[test]
fn a_group_shares_its_limit() {
    let rules = json!([{"group": "lab", "peak": {"gpu": 3}}]);
    let mut world = World::new(json!({"capacity": {"gpu": 8}, "rules": rules}));
    let by = |owner| with(gpus(2, 1.0, (0.0, 1.0)), json!({"owner": owner}));
    world.book(by("ada"));
    assert_eq!(
        world.refusal(by("bob")).detail,
        "over quota: group lab may book gpu=3 at once; that is 3 gpu at once, and this would make it 4"
    );
    world.book(by("eve"));
}

#[test]
fn a_lead_time_frees_the_near_future() {
    let quota = json!({"peak": {"gpu": 2}, "beyond": "24h"});
    let mut world = World::new(json!({"capacity": {"gpu": 8}, "quota": quota}));
    assert_eq!(world.refusal(gpus(4, 1.0, (168.0, 200.0))).code, QuotaExceeded);
    assert_eq!(
        world.book(with(gpus(4, 1.0, (0.0, 200.0)), json!({"prefer": "latest"}))),
        [(23.0, 24.0, 4)]
    );
}

#[test]
fn limits_on_time_name_their_field() {
    let limits =
        json!({"capacity": {"gpu": 1}, "max_length": "7d", "notice": "1h", "horizon": "30d"});
    let mut world = World::new(limits);
    assert_eq!(world.invalid_field(gpus(1, 168.001, (0.0, 400.0))), "stages[0].duration");
    assert_eq!(world.invalid_field(gpus(1, 1.0, (0.0, 1.5))), "deadline");
    assert_eq!(world.invalid_field(gpus(1, 1.0, (721.0, 800.0))), "earliest_start");
    assert_eq!(world.book(gpus(1, 168.0, (0.0, 400.0))), [(1.0, 169.0, 1)]);
    assert_eq!(world.at(500.0).invalid_field(gpus(1, 1.0, (0.0, 400.0))), "deadline");
}

#[test]
fn granularity_rounds_lengths_and_aligns_starts() {
    let mut world = World::new(json!({"capacity": {"gpu": 1}, "granularity": "1h"}));
    assert_eq!(world.book(gpus(1, 1.25, (0.5, 9.5))), [(1.0, 3.0, 1)]);
    assert_eq!(
        world.book(with(gpus(1, 0.5, (0.5, 9.5)), json!({"prefer": "latest"}))),
        [(8.0, 9.0, 1)]
    );
}

#[test]
fn a_refusal_has_a_later_and_an_earlier_alternative() {
    let mut world = pool(1);
    world.book(gpus(1, 4.0, (10.0, 14.0)));
    let offers = world.offers(gpus(1, 1.0, (11.0, 12.0)));
    let offered: Vec<_> = offers.iter().map(|offer| slots(&offer.allocation)).collect();
    assert_eq!(offered, [[(14.0, 15.0, 1)], [(9.0, 10.0, 1)]]);
}
