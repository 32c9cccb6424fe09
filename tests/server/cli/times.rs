//! Each command reads a time by what its flag means, in the user's zone.

use chrono::{DateTime, Timelike, Utc};
use earmark::model::{Duration, Timestamp};
use serde_json::json;

use crate::support::*;

/// Its arguments have commas between them.
pub fn in_zone(server: &Server, zone: &str, line: &str) -> Ran {
    run(server
        .command(&line.split(',').collect::<Vec<_>>())
        .env("TZ", zone)
        .env("EARMARK_PLAN", "gpu"))
}

pub async fn with_a_long_horizon() -> Server {
    let server = Server::start().await;
    server.cli("plan set gpu --gpu 8 --horizon 36500d").ok();
    server
}

#[tokio::test]
async fn a_day_is_a_day_of_the_calendar() {
    let server = with_a_long_horizon().await;
    let cli = |line| in_zone(&server, "Europe/Berlin", line);
    // The clocks go forward on 28 March 2100, and back on 31 October.
    let all_day = cli("book,--gpu=1,--from=2100-03-28,--by=2100-03-28,--json").json();
    assert_eq!(all_day["stages"][0]["duration"], "23h");
    let night = cli("book,--gpu=1,--from=2100-10-30 20:00,--by=08:00,--json").json();
    assert_eq!(night["stages"][0]["duration"], "13h");

    let daily = "book,--gpu=1,--for=10m,--rule=FREQ=DAILY,--at=2100-10-29 23:30,--until=2100-11-02";
    assert!(cli(daily).ok().contains("until Tue 2100-11-02 in plan"));
    assert!(cli("skip,3,2100-10-31").ok().starts_with("Skipped Sun 2100-10-31 23:30"));
    assert!(cli("reschedule,3,2100-10-30,--to=14:00").ok().contains("into Sat 2100-10-30 14:00"));
    assert!(cli("reschedule,3,2100-11-01,--to=sunday").ok().contains("into Sun 2100-10-31 23:30"));
    let starts =
        column(&cli("occurrences,3,--from=2100-10-30,--to=2100-11-02,--json").json(), "start");
    assert_eq!(
        starts,
        json!(["2100-10-30T12:00:00Z", "2100-10-31T22:30:00Z", "2100-11-02T22:30:00Z"])
    );

    cli("book,--gpu=1,--for=10m,--every=6h,--at=2100-06-01,--count=8").ok();
    cli("skip,4,2100-06-01").fails(2, "several occurrences");
    assert!(cli("skip,4,2100-06-02 00:00").ok().starts_with("Skipped Wed 2100-06-02 00:00"));
}

#[tokio::test]
async fn today_counts_until_it_is_over() {
    let server = Server::with_gpus(8).await;
    // There it is about noon.
    let behind = Utc::now().hour() as i32 - 12;
    let zone = format!("Etc/GMT{behind:+}");
    let cli = |line: &str| in_zone(&server, &zone, line);
    let shift = Duration::HOUR.times(behind.into());
    let midnight = (now() - shift).round_down(Duration::DAY) + shift;
    let today = |hours| midnight + Duration::HOUR.times(hours);
    let weekday = |instant: Timestamp| DateTime::from(instant - shift).format("%A").to_string();

    let booked = cli("book,--gpu=1,--for=1h,--by=today,--json").json();
    assert_eq!(time(&booked["deadline"]), today(24));
    let rest = cli("book,--gpu=1,--from=now,--by=tonight,--json").json();
    assert_eq!(time(&rest["end"]), today(24));
    assert!(time(&rest["start"]) < after("10s"));
    cli("book,--gpu=1,--for=1h,--at=now").ok();

    let series = cli("book,--gpu=1,--for=1h,--at=18:00:00,--every=1d,--json").json();
    assert_eq!(time(&series["start"]), today(18));
    let skipped = cli(&format!("skip,4,{},--json", weekday(now()))).json();
    assert_eq!(skipped["recurrence"]["skip"], json!([today(18)]));

    let load = cli(&format!("report,load,--from={},--json", weekday(today(-48)))).json();
    assert_eq!(time(&load["items"][0]["start"]), today(-48));
}

#[tokio::test]
async fn the_zone_is_found_however_it_is_set() {
    let server = with_a_long_horizon().await;
    // A zone file with no changes of the clocks, nine hours ahead of UTC.
    let counts = [0_u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    let file = [&b"TZif"[..], &[0; 16], &counts, &32_400_u32.to_be_bytes(), b"\0\0JST\0"].concat();
    let path = server.file("localtime", "");
    std::fs::write(&path, file).unwrap();
    let weekly = "book,--gpu=1,--for=1h,--at=2100-07-01 09:00,--rule=FREQ=WEEKLY,--count=2,--json";
    for zone in ["Asia/Tokyo", ":Asia/Tokyo", "JST-9", &path, &format!(":{path}")] {
        let booked = in_zone(&server, zone, weekly).json();
        assert_eq!(booked["start"], "2100-07-01T00:00:00Z", "{zone}");
        let named = booked["recurrence"]["time_zone"].as_str().unwrap();
        let named: earmark::model::Zone = named.parse().unwrap();
        assert_eq!(named.offset(now()), Duration::HOUR.times(9), "{zone}");
    }
    let for_tokyo = in_zone(&server, "UTC", &format!("{weekly},--time-zone=Asia/Tokyo")).json();
    assert_eq!(for_tokyo["start"], "2100-07-01T00:00:00Z");
    let once = "book,--gpu=1,--for=1h,--at=2100-07-01 09:00,--time-zone=Asia/Tokyo,--json";
    assert_eq!(in_zone(&server, "UTC", once).json()["start"], "2100-07-01T00:00:00Z");
    in_zone(&server, "Asia/Tokio", weekly).fails(2, "TZ is \"Asia/Tokio\"");
    assert!(in_zone(&server, "Asia/Tokio", "list").ok().contains("2100-07-01 00:00 UTC"));
}

#[tokio::test]
async fn maintenance_is_undone_by_the_time_that_it_printed() {
    let server = with_a_long_horizon().await;
    let cli = |line: &str| in_zone(&server, "Europe/Berlin", line);
    for from in ["now", "in 2h", "friday", "2100-10-31T01:30:00.5Z"] {
        let said = cli(&format!("maintenance,--from={from},--for=1h")).ok();
        let (printed, _) = said.split_once(" to ").unwrap();
        cli(&format!("maintenance,--undo,--from={printed}")).ok();
    }
    cli("maintenance,--from=2100-06-01 08:00,--to=12:00").ok();
    cli("maintenance,--from=2100-06-01 14:00,--to=2100-06-02").ok();
    cli("maintenance,--undo,--from=2100-06-01").fails(2, "several changes begin then");
    assert!(cli("maintenance,--undo,--from=2100-06-01 08:00").ok().contains("08:00 to 12:00"));
    assert!(cli("maintenance,--undo,--from=2100-06-01").ok().contains("to Thu 2100-06-03 00:00"));
}

#[tokio::test]
async fn a_plan_counts_its_steps_in_its_own_zone() {
    let server = with_a_long_horizon().await;
    let shown = server.cli("plan set gpu --granularity 1h --time-zone Asia/Kolkata").ok();
    assert!(shown.contains("Asia/Kolkata"), "{shown}");
    in_zone(&server, "Asia/Kolkata", "book,--gpu=1,--for=1h,--at=2100-06-01 09:00").ok();
}
