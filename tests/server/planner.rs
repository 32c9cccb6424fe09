use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn each_kind_of_offer_books_as_it_is() {
    let server = Server::with_gpus(8).await;
    let admin = &server.admin;
    admin.book(gpus(3, 1, (12, 13))).await.is(201);
    let refusal = admin.book(gpus(8, 4, (10, 14))).await.is_problem(409, "no_room");
    let offers = json!({"items": refusal["offers"]});
    assert_eq!(
        (&refusal["proved"], column(&offers, "kind")),
        (&json!(true), json!(["later", "earlier", "fewer", "shorter"]))
    );
    for offer in refusal["offers"].as_array().unwrap() {
        let booked = admin.book(offer["request"].clone()).await.is(201);
        assert_eq!(booked["allocation"], offer["allocation"]);
        admin.delete(&format!("/v1/reservations/{}", booked["id"].as_str().unwrap())).await.is(200);
    }
    let asking = format!("--plan gpu --gpu 1 -n 8 --for 4h --at {}", hour(10));
    let table = server.cli(&format!("offers {asking}")).ok();
    assert!(
        ["later", "earlier", "with 5 containers", "for 2h"].iter().all(|row| table.contains(row)),
        "{table}"
    );
    server.cli(&format!("book {asking}")).fails(3, "It would fit with 5 containers, from");
}

#[tokio::test]
async fn a_series_is_stored_listed_and_changed_occurrence_by_occurrence() {
    let mut server = Server::with_gpus(4).await;
    let booking =
        format!("book --plan gpu --gpu 4 --for 1h --at {} --rule FREQ=DAILY --json", hour(10));
    let booked = server.cli(&booking).json();
    assert_eq!(booked["recurrence"], json!({"rule": "FREQ=DAILY", "time_zone": "UTC"}));
    assert_eq!((time(&booked["end"]), &booked["series"]["end"]), (hour(11), &Value::Null));
    server.cli(&format!("skip 1 {}", hour(24))).ok();
    server.cli(&format!("skip 1 {}", hour(24))).fails(2, "no occurrence then");
    server.cli(&format!("reschedule 1 {} --to {}", hour(58), hour(60))).ok();
    server.cli(&format!("maintenance --plan gpu --from {} --for 2h --force", hour(81))).ok();
    server.crash_and_resume().await;

    let admin = &server.admin;
    let listed = server.cli("occurrences 1 --limit 4 --json").json();
    assert_eq!(column(&listed, "start"), json!([hour(10), hour(60), hour(82), hour(106)]));
    assert_eq!(column(&listed, "at_risk"), json!([false, false, true, false]));
    for (from, found) in
        [(34, json!([])), (60, json!(["1"])), (2410, json!(["1"])), (2411, json!([]))]
    {
        let query = format!("/v1/reservations?from={}&to={}", hour(from), hour(from + 1));
        assert_eq!(column(&admin.get(&query).await.is(200), "id"), found, "{from}");
    }
    admin
        .post("/v1/reservations/1/skip", json!({"occurrence": hour(11)}))
        .await
        .blames("occurrence");
    let mut series = admin.get("/v1/reservations/1").await.is(200);
    series["recurrence"]["skip"] = json!([]);
    admin.put("/v1/reservations/1", series).await.is(200);
    admin.book(gpus(1, 1, (34, 35))).await.is_problem(409, "no_room");
    assert!(server.cli("show 1").ok().contains("FREQ=DAILY in UTC"));
    server.cli("audit").ok();
    assert_eq!(admin.delete("/v1/reservations/1").await.is(200)["allocation"], json!([]));
    admin.book(gpus(4, 48, (0, 48))).await.is(201);
}

#[tokio::test]
async fn the_waitlist_survives_a_restart_and_lets_go_in_time() {
    let mut server = Server::with_gpus(4).await;
    let from_now =
        |deadline| json!({"earliest_start": now(), "deadline": deadline, "if_full": "wait"});
    server.admin.book(with(gpus(4, 96, (0, 0)), from_now(hour(999)))).await.is(201);
    let waiting =
        server.cli(&format!("book --plan gpu --gpu 4 --for 1h --at {} --wait", hour(10))).ok();
    assert!(waiting.starts_with("Reservation 2 is waiting"), "{waiting}");
    server.crash_and_resume().await;
    let admin = &server.admin;
    assert_eq!(
        column(&admin.get("/v1/reservations?state=waiting").await.is(200), "id"),
        json!(["2"])
    );
    admin.book(with(gpus(1, 1, (0, 0)), from_now(after("1h1s")))).await.is(201);
    let state =
        async |id| admin.get(&format!("/v1/reservations/{id}")).await.is(200)["state"].clone();
    eventually("its time has passed", async || (state(3).await == "cancelled").then_some(())).await;
    admin.delete("/v1/reservations/1").await.is(200);
    assert_eq!(state(2).await, "scheduled");
    let events = server.query("select kind from events where reservation > 1 order by id").await;
    assert_eq!(events[2..], ["reservation.expired", "reservation.admitted"]);
    server.cli("audit").ok();
}

#[tokio::test]
async fn resizing_keeps_the_start() {
    let server = Server::with_gpus(4).await;
    server.admin.book(gpus(4, 2, (0, 2))).await.is(201);
    server.admin.book(gpus(4, 2, (0, 4))).await.is(201);
    server.cli("cancel 1").ok();
    let slot = |line: &str| server.cli(line).json()["allocation"][0].clone();
    assert_eq!(
        slot("extend 2 3h --json"),
        json!({"stage": 0, "start": hour(2), "end": hour(7), "containers": 4})
    );
    assert_eq!(
        slot("shrink 2 1h -n 3 --json"),
        json!({"stage": 0, "start": hour(2), "end": hour(6), "containers": 3})
    );
    server.cli("shrink 2 -n 4").fails(2, "more than it has");
    server.cli("shrink 2 4h").fails(2, "must be less than 4h");
    server.cli("release 2").fails(3, "nothing of reservation 2 is running");
}

#[tokio::test]
async fn maintenance_says_who_is_hit_and_can_be_taken_back() {
    let mut server = Server::start().await;
    let node = |name, kind| json!({"name": name, "capacity": {"gpu": 8}, "rack": "r", "labels": {"kind": kind}});
    server
        .admin
        .put("/v1/plans/gpu", json!({"nodes": [node("a", "old"), node("b", "new")]}))
        .await
        .is(201);
    server
        .cli(&format!(
            "book --plan gpu --gpu 8 --for 1h --at {} --label kind=new --same-rack",
            hour(10)
        ))
        .ok();
    server.crash_and_resume().await;
    let at_risk = || server.cli("show 1 --json").json()["at_risk"] == true;
    let outage = format!("maintenance --plan gpu --node b --from {}", hour(9));
    let said = server.cli(&format!("{outage} --for 4h --dry-run")).ok();
    assert!(said.contains("Hit reservation 1") && said.contains("at risk") && !at_risk(), "{said}");
    server.cli(&format!("{outage} --for 4h")).fails(3, "--force");
    server.cli(&format!("{outage} --for 4h --force")).ok();
    assert!(at_risk());
    server.cli(&format!("{outage} --undo")).ok();
    assert!(!at_risk());
}
