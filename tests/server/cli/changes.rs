//! A change alters what its flags name, and nothing else.

use serde_json::json;

use super::times::{in_zone, with_a_long_horizon};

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
