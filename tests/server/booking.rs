use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_booking_gets_its_defaults_and_can_be_changed_and_cancelled() {
    let server = Server::with_gpus(8).await;
    let ada = server.admin.user("ada").await;
    let reply = ada.book(gpus(8, 2, (0, 10))).await;
    assert_eq!(
        (&reply.headers["etag"], &reply.headers["location"]),
        (&"\"1\"".parse().unwrap(), &"/v1/reservations/1".parse().unwrap())
    );
    let booked = reply.is(201);
    let expected = json!({
        "id": "1", "version": 1, "state": "scheduled", "at_risk": false, "reason": null, "start": hour(0), "end": hour(2),
        "plan": "gpu", "name": null, "owner": "ada", "earliest_start": hour(0), "deadline": hour(10),
        "stages": [{"resources": {"gpu": 1}, "containers": 8, "gang": 8, "duration": "2h"}],
        "combine": "all", "prefer": "earliest", "movable": false, "priority": 0,
        "allocation": [{"stage": 0, "start": hour(0), "end": hour(2), "containers": 8}],
    });
    assert_eq!(booked, with(booked.clone(), expected));
    assert_eq!(ada.get("/v1/reservations/1").await.is(200), booked);

    let later = with(booked.clone(), json!({"earliest_start": hour(1)}));
    let updated =
        ada.with_header("If-Match", "\"1\"").put("/v1/reservations/1", later.clone()).await.is(200);
    assert_eq!(
        (&updated["version"], time(&updated["start"]), &updated["accepted_at"]),
        (&json!(2), hour(1), &booked["accepted_at"])
    );
    ada.with_header("If-Match", "\"1\"")
        .put("/v1/reservations/1", later.clone())
        .await
        .is_problem(412, "stale_version");
    ada.put("/v1/reservations/1", gpus(9, 1, (0, 10))).await.is_problem(409, "exceeds_capacity");
    assert_eq!(ada.get("/v1/reservations/1").await.is(200), updated);

    let cancelled = ada.delete("/v1/reservations/1").await.is(200);
    assert_eq!((&cancelled["state"], &cancelled["version"]), (&json!("cancelled"), &json!(3)));
    assert_eq!(ada.delete("/v1/reservations/1").await.is(200), cancelled);
    ada.put("/v1/reservations/1", later).await.is_problem(409, "already_over");
    ada.book(gpus(8, 10, (0, 10))).await.is(201);
    for missing in ["/v1/reservations/99", "/v1/reservations/one"] {
        ada.get(missing).await.is_problem(404, "not_found");
        ada.delete(missing).await.is_problem(404, "not_found");
    }
}

#[tokio::test]
async fn a_refusal_gives_its_cause_and_offers_that_book() {
    let server = Server::start().await;
    let (admin, ada) = (&server.admin, server.admin.user("ada").await);
    admin
        .put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}, "quota": {"peak": "75%"}}))
        .await
        .is(201);
    admin.book(gpus(6, 4, (0, 4))).await.is(201);
    ada.book(gpus(9, 1, (0, 4))).await.is_problem(409, "exceeds_capacity");
    ada.book(gpus(7, 1, (5, 9))).await.is_problem(409, "quota_exceeded");
    let refusal = ada.book(gpus(3, 2, (1, 3))).await.is_problem(409, "no_room");
    assert_eq!(
        refusal["shortfall"],
        json!([{"resource": "gpu", "start": hour(1), "end": hour(3), "needed": 3, "free": 2}])
    );

    let offers = ada.post("/v1/offers", gpus(3, 2, (1, 3))).await.is(200);
    assert_eq!(offers["items"], refusal["offers"]);
    assert_eq!(column(&offers, "start"), json!([hour(4), hour(-2), hour(1)]));
    for offer in offers["items"].as_array().unwrap() {
        assert_eq!(
            ada.book(offer["request"].clone()).await.is(201)["allocation"],
            offer["allocation"]
        );
    }
    assert_eq!(
        server.query("select code from refusals order by event").await,
        ["exceeds_capacity", "quota_exceeded", "no_room"]
    );
}

#[tokio::test]
async fn a_key_gives_the_first_outcome_even_after_a_crash() {
    let mut server = Server::with_gpus(8).await;
    let ada = server.admin.user("ada").await.with_header("Idempotency-Key", "one");
    ada.book(gpus(9, 1, (0, 9))).await.is(409);
    let firsts = join_all((0..8).map(|_| ada.book(gpus(1, 1, (0, 9))))).await;
    let first = firsts[0].body.clone();
    firsts.into_iter().for_each(|reply| assert_eq!(reply.is(201), first));
    server.admin.delete("/v1/reservations/1").await.is(200);

    server.crash_and_resume().await;
    assert_eq!(ada.book(gpus(1, 1, (0, 9))).await.is(201), first);
    ada.book(gpus(2, 1, (0, 9))).await.is_problem(422, "key_reused");
    let admin = server.admin.with_header("Idempotency-Key", "one");
    assert_eq!(admin.book(gpus(1, 1, (0, 9))).await.is(201)["id"], "2");
    let updating =
        server.admin.with_header("Idempotency-Key", "two").with_header("If-Match", "\"1\"");
    for _ in 0..2 {
        assert_eq!(
            updating.put("/v1/reservations/2", gpus(3, 1, (0, 9))).await.is(200)["version"],
            2
        );
    }
}

#[tokio::test]
async fn fifty_clients_racing_for_the_last_gpu_give_one_winner() {
    let server = Server::with_gpus(1).await;
    for slot in 0..5 {
        let replies =
            join_all((0..50).map(|_| server.admin.book(gpus(1, 1, (slot, slot + 1))))).await;
        let count = |status| replies.iter().filter(|reply| reply.status == status).count();
        assert_eq!((count(201), count(409)), (1, 49));
    }
}

#[tokio::test]
async fn lists_are_filtered_and_paged() {
    let server = Server::with_gpus(1).await;
    let (admin, ada) = (&server.admin, server.admin.user("ada").await);
    for slot in 0..5 {
        [admin, &ada][slot % 2].book(gpus(1, 1, (0, 9))).await.is(201);
    }
    admin.delete("/v1/reservations/3").await.is(200);
    let in_berlin = chrono::DateTime::from(hour(4))
        .with_timezone(&chrono::FixedOffset::east_opt(3600).unwrap())
        .to_rfc3339();
    for (query, ids) in [
        ("plan=&owner=&state=&from=&to=&limit=&cursor=".into(), json!(["1", "2", "3", "4", "5"])),
        ("owner=ada".into(), json!(["2", "4"])),
        ("plan=default".into(), json!([])),
        ("state=cancelled".into(), json!(["3"])),
        (format!("state=scheduled&from={}&to={}", hour(1), hour(4)), json!(["2", "4"])),
        (format!("from={in_berlin}"), json!(["5"])),
    ] {
        let page = ada.get(&format!("/v1/reservations?{query}")).await.is(200);
        assert_eq!((column(&page, "id"), &page["next_cursor"]), (ids, &json!(null)), "{query}");
    }
    let first = ada.get("/v1/reservations?limit=3").await.is(200);
    let rest = ada
        .get(&format!("/v1/reservations?limit=2&cursor={}", first["next_cursor"].as_str().unwrap()))
        .await
        .is(200);
    assert_eq!(
        (column(&first, "id"), column(&rest, "id")),
        (json!(["1", "2", "3"]), json!(["4", "5"]))
    );
    assert_eq!(rest["next_cursor"], json!(null));
    for (query, field) in [
        ("limit=0", "limit"),
        ("state=busy", "state"),
        ("cursor=x", "cursor"),
        ("from=monday", "from"),
        ("user=ada", "user"),
    ] {
        ada.get(&format!("/v1/reservations?{query}")).await.blames(field);
    }
}

#[tokio::test]
async fn a_running_reservation_can_be_extended_and_keeps_what_it_had() {
    let server = Server::with_gpus(2).await;
    let request = |duration| json!({"plan": "gpu", "stages": [{"resources": {"gpu": 2}, "duration": duration}]});
    let booked = server.admin.book(request("1h")).await.is(201);
    assert_eq!(booked["state"], "active");
    eventually("time has passed", async || (now() > time(&booked["start"])).then_some(())).await;
    let extended = server.admin.put("/v1/reservations/1", request("2h")).await.is(200);
    assert_eq!(
        (&extended["start"], time(&extended["end"]) - time(&booked["end"])),
        (&booked["start"], hour(1) - hour(0))
    );
    let cancelled = server.admin.delete("/v1/reservations/1").await.is(200);
    assert_eq!(
        (&cancelled["start"], &cancelled["end"]),
        (&booked["start"], &cancelled["updated_at"])
    );

    let load = server
        .admin
        .get(&format!("/v1/plans/gpu/availability?from={}", time(&booked["start"])))
        .await
        .is(200);
    assert_eq!(column(&load, "reserved"), json!([{"gpu": 2}, {"gpu": 0}]));
    assert_eq!(load["items"][0]["end"], cancelled["end"]);
}
