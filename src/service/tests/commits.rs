//! The database refuses a commit, or is cut off in the middle of one.

use super::*;

/// Putting so many at risk, in each of two plans, is a change that is written apart.
const MANY: usize = 1500;

#[tokio::test]
async fn a_change_that_the_database_refuses_fails_as_our_fault_and_spares_other_plans() {
    let rig = Rig::start().await;
    rig.execute("alter table reservations add check (name <> 'poison')").await;
    let tenure = rig.service.readiness().unwrap();
    let before = rig.load_of("b").await;
    let bookings = rig.service.bookings().unwrap();
    let book = |name| bookings.book(Caller::SERVER, request("a", name), "key".parse().ok());
    let ((), poisoned, ()) =
        tokio::join!(biased; rig.book_many("b", 30), book("poison"), rig.book_many("b", 30));
    assert!(matches!(poisoned, Err(Error::Internal(_))), "{poisoned:?}");
    book("the key is still free").await.unwrap();
    assert!(rig.service.readiness().unwrap() == tenure);
    assert_eq!(rig.load_of("b").await, before);
    assert_eq!(rig.count("select count(*) from reservations").await, 61);
    rig.check().await;
    rig.stop().await;
}

#[tokio::test]
async fn a_change_of_two_plans_that_is_cut_in_the_middle_is_made_in_neither() {
    let rig = Rig::start().await;
    for count in [2, MANY] {
        tokio::join!(rig.book_many("a", count), rig.book_many("b", count));
        let version = rig.check().await;

        rig.execute("alter table reservations add constraint cut check (plan = 'a' or not at_risk) not valid").await;
        let refused = rig.apply(both_with(1)).await;
        assert!(matches!(refused, Err(Error::Internal(_))), "{refused:?}");
        rig.execute("alter table reservations drop constraint cut").await;
        assert_eq!(rig.check().await, version);

        let mut blocker = rig.connect().await;
        let blocking = "begin; select from reservations where plan = 'b' for update";
        blocker.execute(blocking).await.unwrap();
        let cutting = eventually(async || {
            let cut = "select count(pg_terminate_backend(pid)) from pg_stat_activity
                where wait_event_type = 'Lock'";
            (rig.count(cut).await > 0).then_some(())
        });
        let (cut, ()) = tokio::join!(rig.apply(both_with(1)), cutting);
        assert!(matches!(cut, Err(Error::Unavailable(_) | Error::NotDone)), "{cut:?}");
        blocker.execute("rollback").await.unwrap();
        eventually(async || rig.book("a", "after the cut").await.ok()).await;
        assert_eq!(rig.check().await, version);
    }
    rig.stop().await;
}

#[tokio::test]
async fn a_very_large_change_holds_up_no_other_plan() {
    let rig = Rig::start().await;
    tokio::join!(rig.book_many("a", MANY), rig.book_many("a", MANY));
    let mut blocker = rig.connect().await;
    blocker.execute("begin; select from reservations for update").await.unwrap();
    let settings = rig.service.settings().unwrap();
    let removing = settings.remove_plan(Caller::SERVER, "a".parse().unwrap(), FORCE);
    let beside = async {
        let waiting = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'";
        eventually(async || (rig.count(waiting).await > 0).then_some(())).await;
        rig.book_many("b", 5).await;
        let refusal = rig.book("a", "too late").await.unwrap_err();
        assert!(refusal.to_string().contains("plan a is being removed"), "{refusal}");
        blocker.execute("rollback").await.unwrap();
    };
    tokio::join!(removing, beside).0.unwrap();
    let cancelled = "select count(*) from events where kind = 'reservation.cancelled'";
    assert_eq!(rig.count(cancelled).await, 2 * MANY as i64);
    assert_eq!(rig.count("select max(id) - count(*) from events").await, 0);
    rig.stop().await;
}
