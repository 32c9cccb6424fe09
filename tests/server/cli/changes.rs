//! A change alters what its flags name, and nothing else.

use earmark::model::Duration;
use serde_json::json;

use super::times::{in_zone, with_a_long_horizon};
use crate::support::*;

#[tokio::test]
async fn a_new_end_of_a_series_replaces_the_old_one() {
    let server = with_a_long_horizon().await;
    let cli = |line: &str| in_zone(&server, "UTC", line);
    cli("book,--gpu=1,--for=1h,--at=2100-06-01 09:00,--rule=FREQ=DAILY;COUNT=3").ok();
    for (flag, last_day) in [
        ("--count=6", "06"),
        ("--rule=RRULE:until=21000604;freq=daily", "04"),
        ("--until=2100-06-09", "09"),
        ("--count=12", "12"),
        ("--until=2100-06-20", "20"),
        ("--rule=FREQ=DAILY;INTERVAL=2", "19"),
    ] {
        let updated = cli(&format!("update,1,{flag},--json")).json();
        assert_eq!(updated["series"]["end"], format!("2100-06-{last_day}T10:00:00Z"), "{flag}");
    }
}

#[tokio::test]
async fn an_update_keeps_what_it_does_not_name() {
    let server = with_a_long_horizon().await;
    let cli = |line: &str| in_zone(&server, "UTC", line);
    cli("book,--gpu=1,--for=2h,--at=2100-06-01 09:00,--prefer=latest").ok();
    for (flag, from, by) in [
        ("--name=new", "09", "11"),
        ("--for=1h", "09", "10"),
        ("--for=3h", "09", "12"),
        ("--at=14:00", "14", "17"),
        ("--from=15:00", "15", "18"),
        ("--from=08:00", "08", "18"),
        ("--for=1h", "08", "18"),
        ("--by=20:00", "08", "20"),
    ] {
        let updated = cli(&format!("update,1,{flag},--json")).json();
        let window = [from, by].map(|hour| format!("2100-06-01T{hour}:00:00Z"));
        assert_eq!(
            json!([updated["earliest_start"], updated["deadline"]]),
            json!(window),
            "{flag}"
        );
    }
}

#[tokio::test]
async fn a_series_keeps_its_skips_when_its_time_or_its_end_changes() {
    let server = with_a_long_horizon().await;
    let cli = |line: &str| in_zone(&server, "UTC", line);
    let starts = || column(&cli("occurrences,1,--json").json(), "start");
    cli("book,--gpu=1,--for=1h,--at=2100-06-01 09:00,--rule=FREQ=DAILY;COUNT=3").ok();
    cli("skip,1,2100-06-02").ok();
    cli("update,1,--at=10:00").ok();
    assert_eq!(starts(), json!(["2100-06-01T10:00:00Z", "2100-06-03T10:00:00Z"]));
    cli("update,1,--count=1").ok();
    assert_eq!(starts(), json!(["2100-06-01T10:00:00Z"]));
}

#[tokio::test]
async fn a_skip_keeps_its_day_in_a_zone_far_from_that_of_the_plan() {
    let server = with_a_long_horizon().await;
    let cli = |line: &str| in_zone(&server, "America/Los_Angeles", line);
    let cases = [
        ("--at=22:00", &["01-05T06", "01-07T06"][..]),
        ("--at=22:00,--count=4", &["01-05T06", "01-07T06", "01-08T06"]),
        ("--at=22:00,--count=1", &["01-05T06"]),
        ("--at=2100-01-04 22:00", &["01-05T06", "01-07T06"]),
        ("--at=2100-01-05 08:00", &["01-06T16", "01-07T16"]),
        ("--at=2100-01-06 00:00", &["01-06T08", "01-07T08", "01-08T08"]),
    ];
    for (id, (flags, expected)) in (1..).zip(cases) {
        cli("book,--gpu=1,--for=1h,--at=2100-01-04 09:00,--every=1d,--count=3").ok();
        cli(&format!("skip,{id},2100-01-05")).ok();
        cli(&format!("update,{id},{flags}")).ok();
        let starts = column(&cli(&format!("occurrences,{id},--json")).json(), "start");
        let expected: Vec<_> = expected.iter().map(|hour| format!("2100-{hour}:00:00Z")).collect();
        assert_eq!(starts, json!(expected), "{flags}");
    }
}

#[tokio::test]
async fn an_earlier_end_does_not_drop_what_was_moved_to_before_it() {
    let server = with_a_long_horizon().await;
    let cli = |line: &str| in_zone(&server, "UTC", line);
    cli("book,--gpu=1,--for=1h,--at=2100-06-01 09:00,--rule=FREQ=DAILY;COUNT=5").ok();
    cli("reschedule,1,2100-06-05,--to=2100-06-02 14:00").ok();
    cli("update,1,--until=2100-06-03").fails(2, "skip it first");
    cli("update,1,--until=2100-06-01").ok();
}

#[tokio::test]
async fn a_time_that_has_passed_today_does_not_move_a_booking_to_tomorrow() {
    let server = Server::with_gpus(2).await;
    // A zone in which it is about noon.
    let ahead = 12 - after("0s").millis() / Duration::HOUR.millis() % 24;
    let cli = |line: &str| in_zone(&server, &format!("Etc/GMT{:+}", -ahead), line);
    cli("book,--gpu=1,--for=1h,--at=20:00").ok();
    cli("book,--gpu=1,--for=1h,--at=20:00,--rule=FREQ=WEEKLY").ok();
    cli("update,1,--at=08:00").fails(2, "deadline");
    cli("update,2,--at=08:00").fails(2, "too late");
}

#[tokio::test]
async fn a_series_that_has_begun_gets_another_time_of_day() {
    let server = Server::with_gpus(1).await;
    let cli = |line: &str| in_zone(&server, "UTC", line);
    cli("book,--gpu=1,--for=100ms,--rule=FREQ=DAILY,--count=4").ok();
    eventually("the first occurrence is over", async || {
        (column(&cli("occurrences,1,--json").json(), "start").as_array()?.len() == 3).then_some(())
    })
    .await;
    let before = cli("show,1,--json").json();
    let first_day = time(&before["earliest_start"]).round_down(Duration::DAY);
    cli("update,1,--at=00:00").ok();
    let days = [1, 2, 3].map(|day| first_day + Duration::DAY.times(day));
    assert_eq!(column(&cli("occurrences,1,--json").json(), "start"), json!(days));
}

#[tokio::test]
async fn a_release_says_what_it_gave_back() {
    let server = Server::with_gpus(4).await;
    let stage = |gpus| json!({"resources": {"gpu": gpus}, "duration": "1h"});
    let stages = json!({"plan": "gpu", "combine": "order", "stages": [stage(1), stage(4)]});
    server.admin.book(stages).await.is(201);
    let said = server.cli("release 1").ok();
    assert!(said.contains("Gave back gpu=1,") && said.contains("Still booked: gpu=4,"), "{said}");
    server.cli("release 1").fails(3, "running");

    server.cli("book --plan gpu --gpu 2 --for 10m").ok();
    assert!(!server.cli("release 2").ok().contains("Still booked"));
    assert!(server.cli("release 2").ok().contains("nothing left to give back; it is released"));
    assert!(server.cli("list --all").ok().contains("released"));
    assert_eq!(server.cli("show 2 --json").json()["state"], "cancelled");

    server.admin.book(gpus(1, 1, (0, 1))).await.is(201);
    server.cli("release 3").fails(3, "running");
}
