//! Clearing nodes for maintenance. The plan's grace period is 10 seconds.

use super::{
    reservations::{gpus, preempted, two_nodes},
    *,
};

fn close(world: &mut World, start: i64, end: i64, more: Value) {
    let change = with(json!({"start": second(start), "end": second(end)}), more);
    world.set_plan(json!({"grace": "10s", "capacity_changes": [change]}));
}

fn kill_times(world: &World) -> Vec<i64> {
    let victims = preempted(world).into_iter().map(|id| &world.containers[&ContainerId(id)]);
    victims.map(|one| one.ends_at.unwrap().millis() / 1000).collect()
}

#[test]
fn a_node_is_cleared_with_grace_and_takes_no_work_until_the_end() {
    for restart_at in [None, Some(95), Some(120)] {
        let mut world = two_nodes();
        let borrower = world.submit(job(gpus(4), 2, 1), json!({}));
        close(&mut world, 100, 150, json!({"node": "n1"}));
        for (at, held) in [(89, 2), (90, 1), (95, 1), (120, 1), (149, 1), (150, 2)] {
            world.until(at);
            if restart_at == Some(at) {
                world.restart();
            }
            assert_eq!(world.held(borrower).len(), held, "at {at}");
        }
        assert_eq!(kill_times(&world), [100]);
    }
}

#[test]
fn maintenance_from_now_leaves_the_whole_grace_and_takes_only_what_it_names() {
    for (change, victims) in [(json!({}), 8), (json!({"node": "n2", "remove": gpus(3)}), 3)] {
        let mut world = two_nodes();
        let borrower = world.submit(job(gpus(1), 8, 1), json!({}));
        world.until(20);
        close(&mut world, 20, 100, change);
        world.until(99);
        assert_eq!(
            (kill_times(&world), world.pending(borrower)),
            (vec![30; victims], victims as u32)
        );
    }
}

#[test]
fn a_slot_that_ends_as_maintenance_begins_is_whole() {
    let mut world = two_nodes();
    close(&mut world, 50, 100, json!({}));
    let slot = world.book(45, 5, gpus(4), 1);
    let holder = world.submit(job(gpus(4), 1, 1), json!({"reservation": slot}));
    world.until(49);
    assert_eq!(world.held(holder).len(), 1);
    world.until(50);
    assert_eq!(kill_times(&world), [50]);
}
