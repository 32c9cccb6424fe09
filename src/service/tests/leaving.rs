//! A caller may leave wherever their call waits.

use std::{
    pin::pin,
    task::{Poll, ready},
};

use super::*;

/// Drops the call when it has to wait for the so manyth time, unless it ends before.
async fn leave_at<T>(waits: usize, call: impl Future<Output = T>) -> Option<T> {
    let mut call = pin!(call);
    let mut left = waits;
    std::future::poll_fn(|context| {
        let outcome = call.as_mut().poll(context);
        if outcome.is_pending() && left == 0 {
            return Poll::Ready(None);
        }
        left = left.saturating_sub(1);
        Poll::Ready(Some(ready!(outcome)))
    })
    .await
}

#[tokio::test]
async fn a_booking_that_was_left_at_any_step_is_made_once_by_its_repeat() {
    let rig = Rig::start().await;
    let bookings = rig.service.bookings().unwrap();
    for waits in 0.. {
        let key = format!("key {waits}").parse().ok();
        let book = || bookings.book(Caller::SERVER, request("a", "left"), key.clone());
        let has_ended = leave_at(waits, book()).await.is_some();
        let (first, second) = tokio::try_join!(book(), book()).unwrap();
        assert_eq!(first, second);
        assert_eq!(rig.count("select count(*) from reservations").await, waits as i64 + 1);
        if has_ended {
            break;
        }
    }
    rig.check().await;
    rig.stop().await;
}

#[tokio::test]
async fn a_change_of_two_plans_that_was_left_at_any_step_is_made_in_both_or_neither() {
    let rig = Rig::start().await;
    let mut version = rig.check().await;
    let mut outcomes = Vec::new();
    for waits in 0.. {
        rig.apply(both_with(GPUS)).await.unwrap();
        tokio::join!(rig.book_many("a", 2), rig.book_many("b", 2));
        version = version.max(rig.check().await);
        let has_ended = leave_at(waits, rig.apply(both_with(1))).await.is_some();
        let is_made = rig.check().await > version;
        let at_risk = "select count(*) from reservations where superseded_at is null and at_risk";
        let booked = 4 * (waits as i64 + 1);
        assert_eq!(rig.count(at_risk).await, if is_made { booked - 2 } else { 0 });
        outcomes.push(is_made);
        if has_ended {
            break;
        }
    }
    assert!(outcomes.iter().filter(|is_made| !**is_made).count() > 2, "{outcomes:?}");
    assert_eq!(outcomes.last(), Some(&true));
    rig.stop().await;
}
