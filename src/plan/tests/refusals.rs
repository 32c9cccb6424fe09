//! A refusal names its true cause.

use super::*;
use crate::model::RefusalCode;

fn one(stage: Value) -> Value {
    with(gpus(1, 1.0, (10.0, 40.0)), json!({"stages": [stage]}))
}

fn needed_and_free(refusal: &Refusal) -> String {
    format!("{} needed, {} free", refusal.shortfall[0].needed, refusal.shortfall[0].free)
}

#[test]
fn a_container_is_compared_with_the_best_node() {
    let mut world = World::new(nodes(&[8, 8]));
    let refusal = world.refusal(one(stage(10, 1, 1.0)));
    assert!(refusal.detail.ends_with("more than any node of plan default has; the largest has 8"));
    assert_eq!(needed_and_free(&refusal), "10 needed, 8 free");
    world.book(one(stage(5, 2, 30.0)));
    assert_eq!(needed_and_free(&world.refusal(one(stage(4, 1, 1.0)))), "4 needed, 3 free");
}

#[test]
fn a_quota_is_compared_with_the_whole_request() {
    let mut world = World::new(with(nodes(&[8, 8]), json!({"quota": {"peak": {"gpu": 10}}})));
    let refusal = world.refusal(one(stage(8, 2, 1.0)));
    assert_eq!(needed_and_free(&refusal), "16 needed, 10 free");
    assert!(
        refusal.detail.ends_with("that is 10 gpu at once, and this would make it 16"),
        "{refusal:?}"
    );

    let mut world = World::new(with(nodes(&[8, 8]), json!({"quota": {"average": {"gpu": 2}}})));
    world.book(gpus(4, 10.0, (0.0, 10.0)));
    let detail = world.refusal(gpus(5, 2.5, (10.0, 12.5))).detail;
    assert!(
        detail.ends_with("that is 48 gpu-hours in any 1d, and this would make it 52.5"),
        "{detail}"
    );
}

#[test]
fn the_label_that_is_missing_is_named() {
    let node = |name, model, disk| json!({"name": name, "capacity": {"gpu": 8}, "labels": {"model": model, "disk": disk}});
    let mut world =
        World::new(json!({"nodes": [node("a", "a100", "ssd"), node("b", "h100", "hdd")]}));
    for (labels, ending) in [
        (
            json!({"disk": "ssd", "model": "h200"}),
            "has the label model=h200; there is model=a100, h100",
        ),
        (json!({"modle": "a100"}), "has the label modle=a100; none has a label modle"),
        (json!({"disk": "ssd", "model": "h100"}), "has all of the labels disk=ssd, model=h100"),
    ] {
        let detail = world.refusal(one(with(stage(1, 1, 1.0), json!({"labels": labels})))).detail;
        assert!(detail.ends_with(ending), "{detail}");
    }
}

#[test]
fn what_no_empty_plan_could_hold_does_not_wait() {
    let outage = json!([{"start": hour(50.0), "end": hour(60.0)}]);
    let rules = json!([{"group": "lab", "peak": {"gpu": 6}}, {"peak": {"gpu": 2}, "beyond": "1d"}]);
    let mut world =
        World::new(json!({"capacity": {"gpu": 8}, "rules": rules, "capacity_changes": outage}));
    let waiting = |request| with(request, json!({"if_full": "wait"}));
    assert_eq!(world.refusal(waiting(gpus(7, 1.0, (1.0, 9.0)))).code, RefusalCode::QuotaExceeded);
    let in_turn = json!({"owner": "eve", "stages": [with(stage(8, 3, 1.0), json!({"gang": 1}))]});
    let refusal = world.refusal(waiting(with(gpus(1, 1.0, (1.0, 3.0)), in_turn)));
    assert!(
        refusal.detail.contains("2 of its 3 gangs fit; that is so even in an empty plan"),
        "{refusal:?}"
    );
    for request in [gpus(1, 1.0, (50.0, 60.0)), gpus(4, 1.0, (30.0, 31.0))] {
        assert_eq!(world.try_book(waiting(request)).unwrap().status, Status::Waiting);
    }
}

#[test]
fn a_search_that_gives_up_does_not_say_that_there_is_no_room() {
    // They fit as 130 pairs of a three and a two, but there are too many to try that.
    let mut world = World::new(nodes(&[5; 130]));
    let gangs = |gpu| with(stage(gpu, 130, 1.0), json!({"gang": 1}));
    let mut asked = with(gpus(1, 1.0, (1.0, 2.0)), json!({"stages": [gangs(2), gangs(3)]}));
    world.book(asked.clone());
    world.cancel(1);
    asked["stages"] = json!([gangs(3), gangs(1), with(stage(3, 1, 1.0), json!({}))]);
    let refusal = world.refusal(asked);
    assert_eq!((refusal.code, refusal.is_proved), (RefusalCode::SearchLimit, false));
}

#[test]
fn a_series_that_lacks_room_in_a_later_occurrence_is_proved_to() {
    let mut world = World::new(json!({"capacity": {"gpu": 4}, "horizon": "10d"}));
    world.book(gpus(4, 1.0, (106.0, 107.0)));
    let in_turn = json!({"stages": [with(stage(4, 2, 1.0), json!({"gang": 1}))]});
    let refusal = world.refusal(every("1d", with(gpus(1, 1.0, (10.0, 12.0)), in_turn)));
    assert_eq!((refusal.code, refusal.is_proved), (RefusalCode::NoRoom, true));
}
