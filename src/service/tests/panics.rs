use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::*;
use crate::{
    model::{Event, NodeName, UserName},
    runtime::Turn,
};

#[tokio::test]
async fn a_command_that_panics_fails_alone_and_only_its_plan_is_loaded_again() {
    let rig = Rig::start().await;
    let before = [rig.load_of("a").await, rig.load_of("b").await];
    let plan = rig.plan("a");
    let spoiling = plan.call::<()>(UserName::ADMIN, |state, turn| {
        turn.record(&UserName::SERVER, Event::PlanRemoved(state.plan.version().name.clone()));
        state.plan = crate::plan::Plan::new(state.plan.version().clone(), &Default::default());
        panic!("half-way");
    });
    let ((), spoiled, (), ()) = tokio::join!(
        biased;
        rig.book_many("a", 30), spoiling, rig.book_many("a", 30), rig.book_many("b", 30)
    );
    assert!(matches!(spoiled, Err(Error::Internal(_))), "{spoiled:?}");
    assert_ne!(rig.load_of("a").await, before[0]);
    assert_eq!(rig.load_of("b").await, before[1]);
    assert_eq!(rig.count("select count(*) from reservations").await, 90);
    rig.check().await;
    rig.stop().await;
}

#[tokio::test]
async fn after_a_panic_in_the_scheduler_nodes_take_its_orders_and_no_plan_notices() {
    let rig = Rig::start().await;
    let before = rig.load_of("a").await;
    let nodes = rig.service.nodes().unwrap();
    let name = |number: u32| format!("n{number}").parse::<NodeName>().unwrap();
    let register = async |numbers: std::ops::Range<u32>| {
        let calls = numbers.map(|n| nodes.register(name(n), from(json!({"capacity": {"cpu": 1}}))));
        assert!(join_all(calls).await.into_iter().all(|outcome| outcome.unwrap().0));
    };
    register(0..10).await;
    let orders = nodes.heartbeat(name(0), from::<wire::Report>(json!({})).into()).await.unwrap();
    let term = rig.term();
    let spoiling = term.schedule::<()>(move |scheduling, turn| {
        turn.rows().removed_nodes.push(name(0));
        scheduling.scheduler.remove_node(&name(1)).unwrap();
        panic!("half-way");
    });
    let ((), spoiled, ()) = tokio::join!(biased; register(10..20), spoiling, register(20..30));
    assert!(matches!(spoiled, Err(Error::Internal(_))), "{spoiled:?}");
    assert_eq!(nodes.list().await.unwrap().len(), 30);
    let later = nodes.heartbeat(name(0), from::<wire::Report>(json!({})).into()).await.unwrap();
    assert!((later.epoch, later.version) > (orders.epoch, orders.version));
    assert_eq!(rig.load_of("a").await, before);
    rig.stop().await;
}

#[tokio::test]
async fn a_task_that_dies_is_started_again() {
    let rig = Rig::start().await;
    let starts = Arc::new(AtomicU32::new(0));
    let counted = starts.clone();
    rig.term().supervise("a test", move |_| {
        let start = counted.fetch_add(1, Relaxed);
        async move {
            assert!(start > 0);
            anyhow::ensure!(start > 1);
            Ok(())
        }
    });
    eventually(async || (starts.load(Relaxed) == 3).then_some(())).await;
    rig.stop().await;
}

#[tokio::test]
async fn if_the_committer_dies_a_new_term_has_what_it_wrote() {
    let rig = Rig::start().await;
    rig.book_many("a", 3).await;
    let term = rig.term();
    let mut turn = Turn::at(term.now());
    turn.record(&UserName::SERVER, Event::Group("lab".parse().unwrap(), Some(Default::default())));
    turn.publish(|| panic!("after the commit"));
    let outcome = term.commit(turn).await;
    assert!(outcome.unwrap_err().to_string().contains("may or may not"));
    let next =
        eventually(async || rig.service.term().ok().filter(|next| !Arc::ptr_eq(next, &term)));
    assert_eq!(next.await.catalog.now().groups.len(), 1);
    rig.book_many("a", 3).await;
    rig.check().await;
    rig.stop().await;
}
