//! A plan that is slow or broken, a machine that stalls, and a clock that jumps.

use tokio::sync::oneshot;

use super::*;
use crate::{model::UserName, wire::TokenRequest};

#[tokio::test]
async fn neither_a_long_command_nor_a_long_question_holds_up_more_than_it_must() {
    let rig = Rig::start().await;
    let term = rig.term();
    let plan = rig.plan("a");
    let (release, released) = oneshot::channel::<()>();
    let (begin, begun) = oneshot::channel();
    let asker = UserName::ADMIN;
    let asking = term.question(&asker, &plan, |snapshot, _| {
        begin.send(()).unwrap();
        released.blocking_recv().unwrap();
        snapshot.reservations().count()
    });
    let beside = async {
        begun.await.unwrap();
        rig.book_many("a", 3).await;
        release.send(()).unwrap();
    };
    assert_eq!(tokio::join!(asking, beside).0.unwrap(), 0);

    let (release, released) = oneshot::channel::<()>();
    let commanding = plan.call(UserName::ADMIN, |_, _| Ok(released.blocking_recv()));
    let beside = async {
        rig.book_many("b", 3).await;
        let tokens = rig.service.tokens().unwrap();
        tokens.create(Caller::SERVER, TokenRequest::default()).await.unwrap();
        rig.apply(with_plans(json!({"b": {"capacity": {"gpu": 5}}}))).await.unwrap();
        release.send(()).unwrap();
    };
    tokio::join!(biased; commanding, beside).0.unwrap().unwrap();
    rig.stop().await;
}

#[tokio::test]
async fn a_plan_that_cannot_be_loaded_fails_alone_and_returns_by_itself() {
    let rig = Rig::start().await;
    rig.book_many("a", 1).await;
    rig.execute("update reservations set recurrence = '{\"every\": true}'").await;
    rig.plan("a").owner.tell(|_, _| panic!("so that it is loaded again"));
    let failure = rig.book("a", "meanwhile").await.unwrap_err();
    assert!(failure.to_string().contains("plan a cannot be loaded"), "{failure}");
    let targets = rig.service.targets().unwrap();
    assert!(!targets.health(Caller::SERVER, "a".parse().unwrap()).await.unwrap().healthy);
    assert!(rig.service.metrics().await.unwrap().contains("earmark_plans_not_serving 1"));
    rig.book_many("b", 1).await;
    rig.apply(with_plans(json!({"c": {"capacity": {"gpu": 5}}}))).await.unwrap();
    assert!(rig.apply(both_with(5)).await.is_err());

    rig.execute("update reservations set recurrence = null").await;
    eventually(async || rig.book("a", "again").await.ok()).await;
    rig.check().await;
    rig.stop().await;
}

#[tokio::test]
async fn the_lease_outlasts_work_that_blocks_every_other_task() {
    let rig = Rig::start().await;
    let tenure = rig.service.readiness().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(6));
    rig.book_many("a", 1).await;
    assert!(rig.service.readiness().unwrap() == tenure);
    rig.stop().await;
}

#[tokio::test]
async fn what_a_clock_that_jumped_ahead_made_a_plan_forget_is_there_once_it_is_put_right() {
    let rig = Rig::start().await;
    let booked = rig.book("a", "to come").await.unwrap();
    let is_known = async || {
        let id = booked.id;
        let plan = rig.plan("a");
        plan.call(UserName::ADMIN, move |state, _| Ok(state.plan.reservation(id).is_some())).await
    };
    *rig.offset.lock() = Duration::DAY.times(365);
    assert!(!is_known().await.unwrap());
    *rig.offset.lock() = Duration::ZERO;
    assert!(is_known().await.unwrap());
    assert!(
        rig.book("a", "later").await.unwrap().accepted_at < booked.accepted_at + Duration::HOUR
    );
    rig.check().await;
    rig.stop().await;
}
