use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_user_changes_only_their_own() {
    let server = Server::with_gpus(8).await;
    let (admin, ada, bob) =
        (&server.admin, server.admin.user("ada").await, server.admin.user("bob").await);
    ada.book(gpus(1, 1, (0, 9))).await.is(201);
    bob.get("/v1/reservations/1").await.is(200);
    for forbidden in [
        bob.put("/v1/reservations/1", gpus(2, 1, (0, 9))).await,
        bob.delete("/v1/reservations/1").await,
        bob.book(with(gpus(1, 1, (0, 9)), json!({"owner": "ada"}))).await,
        bob.book(with(gpus(1, 1, (0, 9)), json!({"priority": 1}))).await,
        ada.put("/v1/reservations/1", with(gpus(1, 1, (0, 9)), json!({"priority": 1}))).await,
        bob.put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}})).await,
        bob.put("/v1/plans/mine", json!({"capacity": {"gpu": 8}})).await,
        bob.delete("/v1/plans/gpu").await,
        bob.put("/v1/queues/root.mine", json!({})).await,
        bob.put("/v1/groups/lab", json!({"members": ["bob"]})).await,
        bob.post("/v1/tokens", json!({"user": "ada"})).await,
        bob.post("/v1/tokens", json!({"role": "admin"})).await,
        bob.delete("/v1/tokens/1").await,
    ] {
        forbidden.is_problem(403, "forbidden");
    }
    assert_eq!(admin.put("/v1/reservations/1", gpus(2, 1, (0, 9))).await.is(200)["owner"], "ada");
    assert_eq!(
        admin.book(with(gpus(1, 1, (0, 9)), json!({"owner": "eve", "priority": 5}))).await.is(201)
            ["owner"],
        "eve"
    );
}

#[tokio::test]
async fn a_plan_says_who_may_see_book_and_administer() {
    let server = Server::start().await;
    let admin = &server.admin;
    let [ada, bob, cy, eve] = [
        admin.user("ada").await,
        admin.user("bob").await,
        admin.user("cy").await,
        admin.user("eve").await,
    ];
    let plan = json!({"capacity": {"gpu": 8}, "access": {"see": ["group:lab"], "book": ["group:lab", "bob"], "administer": ["cy"]}});
    admin.put("/v1/plans/gpu", plan.clone()).await.blames("access");
    admin.put("/v1/groups/lab", json!({"members": ["ada"]})).await.is(201);
    admin.put("/v1/plans/gpu", plan.clone()).await.is(201);
    admin.delete("/v1/groups/lab").await.is_problem(409, "in_use");
    ada.book(gpus(1, 1, (0, 9))).await.is(201);
    bob.book(gpus(1, 1, (0, 9))).await.is(201);

    for (user, ids) in [(&ada, json!(["1", "2"])), (&bob, json!(["2"])), (&eve, json!([]))] {
        assert_eq!(column(&user.get("/v1/reservations").await.is(200), "id"), ids);
    }
    assert_eq!(column(&eve.get("/v1/plans").await.is(200), "name"), json!(["default"]));
    for forbidden in [
        bob.get("/v1/reservations/1").await,
        eve.book(gpus(1, 1, (0, 9))).await,
        eve.post("/v1/offers", gpus(1, 1, (0, 9))).await,
        eve.get("/v1/plans/gpu").await,
        eve.get("/v1/plans/gpu/availability").await,
        cy.put("/v1/plans/gpu", with(plan.clone(), json!({"capacity": {"gpu": 80}}))).await,
    ] {
        forbidden.is_problem(403, "forbidden");
    }
    cy.put("/v1/plans/gpu", with(plan, json!({"quota": {"peak": "50%"}}))).await.is(200);
    cy.delete("/v1/reservations/2").await.is(200);

    admin.put("/v1/groups/lab", json!({"members": ["eve"]})).await.is(200);
    eve.book(gpus(1, 1, (0, 9))).await.is(201);
    ada.book(gpus(1, 1, (0, 9))).await.is(403);
    ada.delete("/v1/reservations/1").await.is(200);
}

#[tokio::test]
async fn tokens_expire_are_revoked_and_are_never_stored() {
    let mut server = Server::start().await;
    let admin = server.admin.clone();
    let holder = |made: &serde_json::Value| User::new(&admin.url, made["token"].as_str().unwrap());
    let made = admin.post("/v1/tokens", json!({"user": "ada", "expires_in": "1h"})).await.is(201);
    let ada = holder(&made);
    ada.post("/v1/tokens", json!({"expires_in": "2h"})).await.blames("expires_in");
    assert_eq!(ada.post("/v1/tokens", json!({})).await.is(201)["expires_at"], made["expires_at"]);
    assert_eq!(column(&ada.get("/v1/tokens").await.is(200), "id"), json!(["3", "4"]));
    let brief = holder(
        &admin.post("/v1/tokens", json!({"user": "bob", "expires_in": "200ms"})).await.is(201),
    );
    eventually("the token expires", async || {
        (brief.get("/v1/whoami").await.status == 401).then_some(())
    })
    .await;

    assert_eq!(ada.get("/v1/whoami").await.is(200)["user"], "ada");
    admin.delete("/v1/tokens/3").await.is(200);
    ada.get("/v1/whoami").await.is_problem(401, "unauthenticated");
    admin.delete("/v1/tokens/1").await.is(200);
    server.crash_and_resume().await;
    ada.get("/v1/whoami").await.is(401);
    admin.get("/v1/whoami").await.is(401);

    let kept = server.query("select t::text from tokens t").await.concat() + &server.log();
    assert!(![&admin.token, &ada.token].iter().any(|token| kept.contains(&token[3..])));
    std::fs::remove_file(server.data_dir().join("admin-token")).unwrap();
    server.crash_and_resume().await;
    assert_eq!(server.admin.get("/v1/whoami").await.is(200)["role"], "admin");
}
