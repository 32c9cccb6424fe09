//! The scheduler through REST, with nodes that the tests play, and then with real workers.

#[path = "../../examples/driver.rs"]
#[allow(dead_code, reason = "its main is for running it by hand")]
mod example;
mod promises;
mod submitting;
mod time_limits;
mod unruly_jobs;
mod workers;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

async fn cluster(nodes: &[&str]) -> Server {
    let server = Server::start_with(&["--no-worker"]).await;
    for name in nodes {
        join(&server.admin, name).await;
    }
    server
}

async fn join(admin: &User, name: &str) {
    admin
        .put(&format!("/v1/nodes/{name}"), json!({"capacity": {"cpu": 8}, "rack": "/r1"}))
        .await
        .is(201);
}

async fn used(user: &User, queue: &str) -> Value {
    let queue = user.get(&format!("/v1/queues/{queue}")).await.is(200);
    json!([queue["used"]["cpu"], queue["pending"]["cpu"], queue["drivers"]["cpu"]])
}

async fn patch(user: &User, id: &str, change: Value) -> Reply {
    Reply::to(user.request(Method::PATCH, &format!("/v1/applications/{id}")).json(&change))
        .await
        .unwrap()
}

struct Driver {
    user: User,
    path: String,
    sequence: u64,
}

impl Driver {
    async fn outside(user: &User, more: Value) -> Self {
        let made = user
            .post("/v1/applications", with(json!({"outside_driver": true}), more))
            .await
            .is(201);
        let path = format!("/v1/applications/{}/allocate", made["id"].as_str().unwrap());
        Self { user: User::new(&user.url, made["token"].as_str().unwrap()), path, sequence: 0 }
    }

    async fn call(&mut self, wishes: Value) -> Value {
        let news = self
            .user
            .post(&self.path, with(json!({"sequence": self.sequence}), wishes))
            .await
            .is(200);
        self.sequence = news["next"].as_u64().unwrap();
        news
    }
}

fn each(list: &Value, field: &str) -> Value {
    column(&json!({"items": list}), field)
}

#[tokio::test]
async fn a_container_lost_before_delivery_gives_its_ask_back_even_across_a_crash() {
    let mut server = cluster(&["n1"]).await;
    let mut driver = Driver::outside(&server.admin, json!({})).await;
    driver.call(json!({"asks": [{"resources": {"cpu": 1}}]})).await;
    assert_eq!(used(&server.admin, "root.default").await, json!([1, null, null]));
    server.crash_and_resume().await;
    server.admin.delete("/v1/nodes/n1").await.is(204);
    assert_eq!(used(&server.admin, "root.default").await, json!([null, 1, null]));

    let (news, ()) = tokio::join!(driver.call(json!({"wait": "20s"})), join(&server.admin, "n1"));
    assert_eq!(
        (each(&news["granted"], "id"), &news["ended"], &news["pending"]),
        (json!(["2"]), &json!([]), &json!(0))
    );
    assert_eq!(driver.user.post(&driver.path, json!({"sequence": 1})).await.is(200), news);
    driver.user.post(&driver.path, json!({"sequence": 5})).await.is_problem(409, "out_of_step");
    server.admin.post(&driver.path, json!({"sequence": 2})).await.is(401);
    driver.user.get("/v1/queues").await.is(401);
    driver.call(json!({"finish": "succeeded"})).await;
    driver.user.post(&driver.path, json!({"sequence": 3})).await.is(401);
}

#[tokio::test]
async fn constraint_asks_are_served_in_order_of_priority_up_to_the_limit_of_the_queue() {
    let server = cluster(&["h1"]).await;
    let admin = &server.admin;
    admin.put("/v1/queues/root.q", json!({"max_priority": 10})).await.is(201);
    admin.put("/v1/nodes/h1/drain", json!({})).await.is(200);
    let mut drivers = Vec::new();
    for (user, priority) in [("ada", 5), ("bob", 99)] {
        let request =
            json!({"queue": "root.q", "priority": priority, "constraints": {"foo": "IN,NODE,bar"}});
        let mut driver = Driver::outside(&admin.user(user).await, request).await;
        driver
            .call(json!({"spec": "foo=1:bar=1", "each": {"resources": {"cpu": 1}, "tries": 0}}))
            .await;
        drivers.push(driver);
    }
    assert_eq!(column(&admin.get("/v1/applications").await.is(200), "priority"), json!([5, 10]));
    admin.delete("/v1/nodes/h1/drain").await.is(200);
    for (driver, ids) in drivers.iter_mut().zip([["3", "4"], ["1", "2"]]) {
        let granted = &driver.call(json!({})).await["granted"];
        assert_eq!(
            (each(granted, "ask"), each(granted, "id")),
            (json!(["bar", "foo"]), json!(ids))
        );
    }
}

#[tokio::test]
async fn unknown_places_are_named_and_what_can_never_fit_is_refused() {
    let server = cluster(&["h1"]).await;
    let mut driver = Driver::outside(&server.admin, json!({})).await;
    let ask = |name, strict| json!({"name": name, "resources": {"cpu": 1}, "containers": 2, "hosts": ["ghost"], "racks": ["/void"], "strict": strict});
    let news = driver.call(json!({"asks": [ask("relaxed", false), ask("strict", true)]})).await;
    let trimmed = |ask, containers| json!({"ask": ask, "hosts": ["ghost"], "racks": ["/void"], "containers": containers});
    assert_eq!(news["trimmed"], json!([trimmed("relaxed", 2), trimmed("strict", 0)]));
    assert_eq!(
        each(&driver.call(json!({})).await["granted"], "ask"),
        json!(["relaxed", "relaxed"])
    );
    for resources in [json!({"cpu": 9}), json!({"tpu": 1})] {
        driver
            .user
            .post(&driver.path, json!({"sequence": 2, "asks": [{"resources": resources}]}))
            .await
            .is_problem(409, "exceeds_capacity");
    }
}

#[tokio::test]
async fn the_driver_share_survives_a_move_and_a_crash() {
    let mut server = cluster(&["n1"]).await;
    let admin = server.admin.clone();
    admin
        .post("/v1/apply", json!({"queues": {"root.a": {"driver_share": "25%"}, "root.b": {}}}))
        .await
        .is(200);
    let request =
        json!({"queue": "root.a", "driver": {"resources": {"cpu": 2}, "command": ["drive"]}});
    admin.post("/v1/applications", request.clone()).await.is(201);
    let second = admin.post("/v1/applications", request).await.is(201);
    assert_eq!(
        second["waiting"],
        json!({"reason": "driver_share", "queue": "root.a", "resource": "cpu"})
    );
    admin.delete("/v1/applications/2").await.is(200);

    let orders = admin.post("/v1/nodes/n1/heartbeat", json!({})).await.is(200);
    let user = User::new(&admin.url, orders["containers"][0]["token"].as_str().unwrap());
    let mut driver = Driver { user, path: "/v1/applications/1/allocate".into(), sequence: 0 };
    driver.call(json!({"asks": [{"name": "worker", "resources": {"cpu": 1}}]})).await;
    admin.delete("/v1/queues/root.a").await.is_problem(409, "in_use");
    patch(&admin, "1", json!({"queue": "root.b"})).await.is(200);
    server.crash_and_resume().await;
    assert_eq!(
        (used(&admin, "root.a").await, used(&admin, "root.b").await),
        (json!([null, null, null]), json!([3, null, 2]))
    );

    admin
        .post("/v1/nodes/n1/heartbeat", json!({"ended": [{"id": "1", "exit_code": 1}]}))
        .await
        .is(200);
    driver.user.post(&driver.path, json!({"sequence": 1})).await.is(401);
    let application = admin.get("/v1/applications/1").await.is(200);
    assert_eq!(
        (&application["attempt"], &application["attempts"][0]["reason"]),
        (&json!(2), &json!("container 1 on n1 exited with code 1"))
    );
    assert_eq!(used(&admin, "root.b").await, json!([2, null, 2]));
}

#[tokio::test]
async fn nodes_queues_and_reservations_are_for_those_who_are_named() {
    let server = cluster(&["n1", "n2"]).await;
    let (admin, ada, bob, eve) = (
        &server.admin,
        server.admin.user("ada").await,
        server.admin.user("bob").await,
        server.admin.user("eve").await,
    );
    let node = User::new(
        &admin.url,
        admin.post("/v1/tokens", json!({"user": "n1", "role": "node"})).await.is(201)["token"]
            .as_str()
            .unwrap(),
    );
    node.post("/v1/nodes/n1/heartbeat", json!({})).await.is(200);
    admin
        .put("/v1/queues/root.lab", json!({"submit": ["ada"], "administer": ["bob"]}))
        .await
        .is(201);
    let stages = json!([{"resources": {"cpu": 1}, "duration": "1h"}]);
    ada.book(json!({"earliest_start": hour(0), "stages": stages, "shared_with": ["bob"]}))
        .await
        .is(201);
    let outside = |more| with(json!({"outside_driver": true}), more);
    ada.post("/v1/applications", outside(json!({"queue": "root.lab"}))).await.is(201);
    bob.post("/v1/applications", outside(json!({"reservation": "1"}))).await.is(201);
    for forbidden in [
        node.post("/v1/nodes/n2/heartbeat", json!({})).await,
        node.get("/v1/reservations").await,
        admin.user("n1").await.post("/v1/nodes/n1/heartbeat", json!({})).await,
        ada.put("/v1/nodes/n1/drain", json!({})).await,
        ada.put("/v1/accounts/ada", json!({"account": "games"})).await,
        ada.post("/v1/applications", json!({"job": {"resources": {"cpu": 1}, "command": ["id"]}}))
            .await,
        eve.post("/v1/applications", outside(json!({"queue": "root.lab"}))).await,
        eve.post("/v1/applications", outside(json!({"reservation": "1"}))).await,
        eve.get("/v1/applications/1").await,
        eve.delete("/v1/applications/1").await,
        patch(&eve, "2", json!({"priority": -1})).await,
        bob.get("/v1/applications/1/logs").await,
    ] {
        forbidden.is_problem(403, "forbidden");
    }
    assert_eq!(bob.delete("/v1/applications/1").await.is(200)["request"], json!(null));
    admin.put("/v1/accounts/ada", json!({"account": "root"})).await.blames("account");
    admin.put("/v1/accounts/ada", json!({"account": "games"})).await.is(200);
    admin.put("/v1/accounts/bob", json!({"account": "games"})).await.is_problem(409, "in_use");
    ada.delete("/v1/reservations/1").await.is(200);
    assert_eq!(used(admin, "root.default.default").await, json!([null, null, null]));
    assert_eq!(bob.get("/v1/applications/2").await.is(200)["queue"], "root.default.default");
}

#[tokio::test]
async fn plans_follow_their_nodes_and_a_silent_one_is_lost() {
    let server = Server::start_with(&["--no-worker", "--node-timeout", "2s"]).await;
    let admin = &server.admin;
    admin
        .put("/v1/plans/gpu", json!({"follow": {"pool": "gpu"}, "target": {"kind": "builtin"}}))
        .await
        .is(201);
    let spec = json!({"capacity": {"gpu": 2}, "labels": {"pool": "gpu"}, "devices": {"0": "gpu", "1": "gpu"}});
    admin.put("/v1/nodes/g1", spec).await.is(201);
    admin.book(gpus(2, 1, (0, 1))).await.is(201);
    join(admin, "c1").await;
    assert_eq!(each(&admin.get("/v1/plans/default").await.is(200)["nodes"], "name"), json!(["c1"]));
    let at_risk = async || admin.get("/v1/reservations/1").await.is(200)["at_risk"] == true;
    admin.put("/v1/nodes/g1/drain?device=1", json!({})).await.is(200);
    assert!(at_risk().await);
    admin.delete("/v1/nodes/g1/drain?device=1").await.is(200);

    eventually("the node is lost", async || {
        (admin.get("/v1/nodes/g1").await.is(200)["state"] == "lost" && at_risk().await)
            .then_some(())
    })
    .await;
    admin.post("/v1/nodes/g1/heartbeat", json!({})).await.is(200);
    eventually("it is restored", async || (!at_risk().await).then_some(())).await;
}

#[tokio::test]
async fn a_booking_for_now_waits_out_the_grace_only_where_borrowers_must_leave() {
    let server = cluster(&["n1"]).await;
    let admin = &server.admin;
    admin
        .post("/v1/applications", json!({"job": {"resources": {"cpu": 5}, "command": ["work"]}}))
        .await
        .is(201);
    for (cpu, wait) in [(3, 0), (1, 30_000)] {
        let booked = admin
            .book(json!({"stages": [{"resources": {"cpu": cpu}, "duration": "1h"}]}))
            .await
            .is(201);
        assert_eq!((time(&booked["start"]) - time(&booked["accepted_at"])).millis(), wait);
    }
}

#[tokio::test]
async fn the_example_driver_runs_to_its_end() {
    let server = Server::start().await;
    example::drive(&server.admin.url, &server.admin.token).await.unwrap();
    assert_eq!(server.admin.get("/v1/applications/1").await.is(200)["state"], "succeeded");
    let mut printed: Vec<_> = server.cli("logs 1").ok().lines().map(String::from).collect();
    printed.sort();
    assert_eq!(printed, ["part 0", "part 1", "part 2"]);
}
