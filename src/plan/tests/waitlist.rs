use super::*;
use crate::model::{RefusalCode, State};

fn waiting(containers: u32, window: (f64, f64), priority: i32) -> Value {
    with(gpus(containers, 1.0, window), json!({"if_full": "wait", "priority": priority}))
}

fn full_of_pairs() -> World {
    let mut world = World::new(json!({"capacity": {"gpu": 4}}));
    (0..2).for_each(|_| drop(world.book(gpus(2, 4.0, (10.0, 14.0)))));
    world
}

#[test]
fn room_goes_by_priority_and_then_age() {
    let mut world = full_of_pairs();
    for priority in [0, 0, 1] {
        assert_eq!(world.book(waiting(2, (10.0, 11.0), priority)), []);
    }
    world.cancel(1);
    assert_eq!(world.events, [(5, "admitted")]);
    world.cancel(2);
    assert_eq!(world.events, [(3, "admitted")]);
    assert_eq!(world.get(4).state(world.now), State::Waiting);
}

#[test]
fn a_junior_gets_only_what_no_senior_needs() {
    let mut world = full_of_pairs();
    world.book(waiting(4, (10.0, 12.0), 0));
    world.book(waiting(1, (10.0, 12.0), 0));
    world.book(waiting(1, (10.0, 14.0), 0));
    world.cancel(1);
    assert_eq!(world.events, [(5, "admitted")]);
    assert_eq!(slots(&world.get(5).allocation), [(12.0, 13.0, 1)]);
    assert_eq!(world.book(waiting(1, (10.0, 11.0), 0)), []);
    world.cancel(2);
    assert_eq!(world.events, [(3, "admitted"), (4, "admitted")]);
}

#[test]
fn one_whose_time_has_passed_makes_way() {
    let mut world = full_of_pairs();
    world.book(waiting(4, (10.0, 12.0), 0));
    world.book(waiting(2, (10.0, 12.5), 0));
    world.cancel(1);
    assert_eq!(world.at(11.0).events, []);
    assert_eq!(world.at(11.25).events, [(3, "expired"), (4, "admitted")]);
    assert_eq!(world.get(3).state(world.now), State::Cancelled);
}

#[test]
fn new_capacity_admits_but_what_could_never_fit_does_not_wait() {
    let mut world = full_of_pairs();
    assert_eq!(world.refusal(waiting(5, (10.0, 12.0), 0)).code, RefusalCode::ExceedsCapacity);
    world.book(waiting(2, (10.0, 12.0), 0));
    assert_eq!(world.reshape(json!({"capacity": {"gpu": 6}})), [(3, "admitted")]);
}
