//! Series by an iCalendar rule.

use serde_json::{Value, json};

use crate::support::*;

/// An hour of one GPU, by a rule that is counted from a Saturday.
fn by_rule(rule: &str) -> Value {
    let window =
        json!({"earliest_start": "2080-03-02T09:00:00Z", "deadline": "2080-03-02T10:00:00Z"});
    with(with(gpus(1, 1, (0, 1)), window), json!({"recurrence": {"rule": rule}}))
}

#[tokio::test]
async fn a_rule_books_what_it_says_or_is_refused() {
    let server = Server::start().await;
    let admin = &server.admin;
    admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}, "horizon": "36500d"})).await.is(201);
    for days in ["MO-FR", "MO TU", "2MO", "月"] {
        let refusal = admin.book(by_rule(&format!("FREQ=WEEKLY;BYDAY={days}"))).await;
        assert!(refusal.body["detail"].as_str().unwrap().contains("BYDAY"), "{}", refusal.body);
        refusal.blames("recurrence.rule");
    }
    admin.book(by_rule("FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30")).await.blames("recurrence");

    for (rule, days) in [
        ("FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;COUNT=3", ["2080-03-04", "2080-03-05", "2080-03-06"]),
        ("FREQ=MONTHLY;BYDAY=2MO;COUNT=3", ["2080-03-11", "2080-04-08", "2080-05-13"]),
        ("FREQ=MONTHLY;BYDAY=SU,1MO;COUNT=3", ["2080-03-03", "2080-03-04", "2080-03-10"]),
    ] {
        let id = admin.book(by_rule(rule)).await.is(201)["id"].clone();
        let path = format!("/v1/reservations/{}/occurrences", id.as_str().unwrap());
        let starts = days.map(|day| format!("{day}T09:00:00Z"));
        assert_eq!(column(&admin.get(&path).await.is(200), "start"), json!(starts), "{rule}");
    }
}
