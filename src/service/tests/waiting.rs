//! A plan that is slow or broken, a machine that stalls, and a clock that jumps.

use tokio::sync::oneshot;

use super::*;
use crate::{
    model::{ReservationId, UserName},
    wire::TokenRequest,
};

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
async fn a_plan_takes_bookings_while_a_large_change_is_written_and_keeps_them_however_that_ends() {
    for is_abandoned in [false, true] {
        let rig = Rig::start().await;
        rig.book_many("a", 1200).await;
        // The change gets stuck at the row of the last reservation.
        let mut blocker = rig.connect().await;
        blocker
            .execute("begin; select from reservations where id = 1200 for update")
            .await
            .unwrap();
        let mut shrinking =
            Box::pin(rig.apply(with_plans(json!({"a": {"capacity": {"gpu": 10}}}))));
        let bookings = rig.service.bookings().unwrap();
        let cancelling =
            bookings.change(Caller::SERVER, ReservationId(11), Edit::Cancel, Conditions::default());
        let mut cancelling = Box::pin(cancelling);
        let meanwhile = async {
            let blocked = "select count(*) from pg_locks where not granted";
            eventually(async || (rig.count(blocked).await > 0).then_some(())).await;
            tokio::select! {
                biased;
                _ = &mut cancelling => panic!("a change did not wait"),
                () = rig.book_many("a", 5) => {}
            }
        };
        tokio::select! {
            _ = &mut shrinking => panic!("it was not held up"),
            () = meanwhile => {}
        }
        blocker.execute("rollback").await.unwrap();
        if is_abandoned {
            drop(shrinking);
        } else {
            assert_eq!(shrinking.await.unwrap().repairs.len(), 1195);
        }
        assert_eq!(cancelling.await.unwrap().version, if is_abandoned { 2 } else { 3 });
        let at_risk = "select count(*) from reservations where superseded_at is null and at_risk";
        assert_eq!(rig.count(at_risk).await, if is_abandoned { 0 } else { 1194 });
        assert_eq!(rig.count("select max(id) - count(*) from events").await, 0);
        rig.book("b", "after").await.unwrap();
        rig.stop().await;
    }
}

#[tokio::test]
async fn a_plan_that_cannot_be_loaded_fails_alone_and_returns_by_itself() {
    let rig = Rig::start().await;
    rig.book_many("a", 1).await;
    rig.break_plan("a").await;
    let failure = rig.book("a", "meanwhile").await.unwrap_err();
    assert!(failure.to_string().contains("plan a cannot be loaded"), "{failure}");
    let targets = rig.service.targets().unwrap();
    assert!(!targets.health(Caller::SERVER, "a".parse().unwrap()).await.unwrap().healthy);
    assert!(rig.service.metrics().await.unwrap().contains("earmark_plans_not_serving 1"));
    rig.book_many("b", 1).await;
    rig.apply(with_plans(json!({"c": {"capacity": {"gpu": 5}}}))).await.unwrap();
    assert!(rig.apply(both_with(5)).await.is_err());

    rig.mend_plan("a").await;
    rig.book_many("a", 1).await;
    rig.check().await;
    rig.stop().await;
}

#[tokio::test]
async fn a_plan_that_is_out_keeps_its_nodes_and_takes_in_what_it_missed_on_its_return() {
    let rig = Rig::start().await;
    let nodes = rig.service.nodes().unwrap();
    let label = async |pool| {
        let spec = from(json!({"capacity": {"gpu": 2}, "labels": {"pool": pool}}));
        nodes.register("n1".parse().unwrap(), spec).await.unwrap();
    };
    let with_members = |members| from::<wire::Configuration>(json!({"groups": {"lab": members}}));
    label("old").await;
    rig.apply(with_members(json!([])).into()).await.unwrap();
    let plan = |pool| {
        let rules = json!([{"group": "lab", "peak": {"gpu": 1}}]);
        json!({"follow": {"pool": pool}, "target": {"kind": "builtin"}, "rules": rules})
    };
    rig.apply(with_plans(json!({"old": plan("old"), "new": plan("new")}))).await.unwrap();
    let promised = rig.book("old", "promised").await.unwrap();

    rig.break_plan("old").await;
    rig.apply(with_members(json!([promised.terms.owner])).into()).await.unwrap();
    label("new").await;
    assert!(matches!(rig.book("new", "too soon").await, Err(Error::Refused(..))));

    rig.mend_plan("old").await;
    eventually(async || rig.book("new", "now").await.ok()).await;
    let at_risk = "select count(*) from reservations where superseded_at is null and at_risk";
    assert_eq!(rig.count(at_risk).await, 1);
    assert_eq!(*rig.plan("old").groups.lock(), rig.term().catalog.now().groups);
    rig.stop().await;
}

#[tokio::test]
async fn a_reminder_is_given_once_however_its_plan_is_loaded() {
    let rig = Rig::start().await;
    let booked = rig.book("a", "soon").await.unwrap();
    let given = async || {
        rig.load_of("a").await;
        rig.count("select count(*) from events where kind = 'reservation.starts_soon'").await
    };
    rig.break_plan("a").await;
    *rig.offset.lock() = booked.span.start - Duration::SECOND.times(29) - rig.service.now();
    rig.apply(with_plans(json!({"b": {"capacity": {"gpu": 5}}}))).await.unwrap();
    rig.mend_plan("a").await;
    assert_eq!(given().await, 1);
    rig.plan("a").owner.tell(|_, _| panic!("so that it is loaded again"));
    assert_eq!(given().await, 1);
    rig.stop().await;
}

#[tokio::test]
async fn a_call_to_a_plan_that_goes_before_it_is_ready_is_answered() {
    let rig = Rig::start().await;
    let settings = rig.service.settings().unwrap();
    for _ in 0..10 {
        let plan = json!({"c": {"follow": {}, "target": {"kind": "builtin"}}});
        rig.apply(with_plans(plan)).await.unwrap();
        let removing = settings.remove_plan(Caller::SERVER, "c".parse().unwrap(), FORCE);
        let (booked, removed) = tokio::join!(biased; rig.book("c", "late"), removing);
        removed.unwrap();
        assert!(matches!(booked, Err(Error::Invalid(_) | Error::Refused(..))), "{booked:?}");
    }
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
