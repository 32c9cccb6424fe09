//! YARN's reservation API, and above all where it must differ from YARN's own answers.

use earmark::model::{Duration, Timestamp};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

const API: &str = "/ws/v1/cluster/reservation";
const ID: &str = "reservation_1_0001";
const HOUR: i64 = Duration::HOUR.millis();

async fn start(arguments: &[&str]) -> (Server, User) {
    let server = Server::start_with(arguments).await;
    server.cli("plan set p --cpu 128 --memory 128Gi --gpu 4").ok();
    let ada = server.admin.user("ada").await;
    (server, ada)
}

/// One gang of one-core containers for so many hours, within a window.
fn context(containers: u32, hours: i64, window: (i64, i64)) -> Value {
    let stage = json!({
        "duration": hours * HOUR, "num-containers": containers, "min-concurrency": containers,
        "capability": {"memory": 1024, "vCores": 1},
    });
    json!({"queue": "p", "reservation-id": ID, "reservation-definition": {
        "arrival": hour(window.0).millis(), "deadline": hour(window.1).millis(),
        "reservation-requests": {"reservation-request-interpreter": 1, "reservation-request": [stage]},
    }})
}

const DEFINITION: &str = "/reservation-definition";
const REQUESTS: &str = "/reservation-definition/reservation-requests";
const STAGE: &str = "/reservation-definition/reservation-requests/reservation-request/0";

fn edited(mut context: Value, part: &str, fields: Value) -> Value {
    let part = context.pointer_mut(part).unwrap();
    *part = with(part.take(), fields);
    context
}

async fn call(user: &User, name: &str, body: &Value) -> Reply {
    user.post(&format!("{API}/{name}"), body.clone()).await
}

async fn list(user: &User, query: &str) -> Vec<Value> {
    let listing = user.get(&format!("{API}/list?queue=p&{query}")).await.is(200);
    listing["reservations"].as_array().cloned().unwrap_or_default()
}

async fn new_id(user: &User) -> Value {
    call(user, "new-reservation", &Value::Null).await.is(200)["reservation-id"].take()
}

fn without_token(user: &User, method: Method, path: &str) -> RequestBuilder {
    let (http, request) = user.request(method, path).build_split();
    let mut request = request.unwrap();
    request.headers_mut().remove("authorization");
    RequestBuilder::from_parts(http, request)
}

#[track_caller]
fn is_fault(reply: Reply, status: u16, saying: &str) {
    assert_eq!(reply.headers["content-type"], "application/json;charset=utf-8");
    let body = reply.is(status);
    assert!(body["RemoteException"]["message"].as_str().unwrap().contains(saying), "{body}");
}

#[tokio::test]
async fn a_reservation_of_either_dialect_shows_and_changes_in_the_other() {
    let (server, ada) = start(&[]).await;
    let gpu = json!({"resourceInformation": [{"name": "yarn.io/gpu", "value": 1}]});
    let asked = edited(context(4, 1, (0, 2)), DEFINITION, json!({"priority": 3}));
    let asked = edited(asked, &format!("{STAGE}/capability"), json!({"resourceInformations": gpu}));
    call(&ada, "submit", &asked).await.is(202);
    let native = ada.get("/v1/reservations/1").await.is(200);
    assert_eq!((&native["yarn_id"], &native["priority"]), (&json!(ID), &json!(-3)));
    assert_eq!(native["stages"][0]["resources"], json!({"cpu": 1, "memory": 1 << 30, "gpu": 1}));
    ada.put("/v1/reservations/1", with(native, json!({"name": "<new>"}))).await.is(200);
    let stage = json!({"resources": {"cpu": 0.5}, "duration": "1h"});
    let other = json!({"plan": "p", "earliest_start": hour(5), "stages": [stage], "movable": true});
    ada.book(other).await.is(201);

    let [first, second] = list(&ada, "include-resource-allocations=True").await.try_into().unwrap();
    let definition = &first["reservation-definition"];
    assert_eq!((&first["reservation-id"], &definition["priority"]), (&json!(ID), &json!(3)));
    assert_eq!(definition["reservation-name"], "<new>");
    let step = &first["resource-allocations"][0];
    assert_eq!(
        (&step["startTime"], &step["resource"]["memory"]),
        (&json!(hour(0).millis()), &json!(4096))
    );
    let gpus = &step["resource"]["resourceInformations"]["resourceInformation"][2];
    assert_eq!((&gpus["name"], &gpus["value"]), (&json!("yarn.io/gpu"), &json!(4)));
    let xml = ada.with_header("accept", "application/json;q=0.5, application/xml");
    let xml = xml.get(&format!("{API}/list?queue=root.p")).await.is(200);
    assert!(xml.as_str().unwrap().contains("<reservation-name>&lt;new&gt;<"), "{xml}");

    let listed_back = edited(second, &format!("{STAGE}/capability"), json!({"vCores": 2}));
    assert_eq!(call(&ada, "update", &listed_back).await.is(200), json!({}));
    let native = ada.get("/v1/reservations/2").await.is(200);
    assert_eq!(
        (&native["stages"][0]["resources"], &native["movable"]),
        (&json!({"cpu": 2}), &json!(true))
    );
    call(&ada, "delete", &listed_back).await.is(200);
    ada.delete("/v1/reservations/1").await.is(200);
    assert_eq!(list(&ada, "").await, [] as [Value; 0]);
    call(&ada, "submit", &asked).await.is(202);
    let states = column(&ada.get("/v1/reservations").await.is(200), "state");
    assert_eq!(states, json!(["cancelled", "cancelled", "scheduled"]));
    server.cli("audit").ok();
}

#[tokio::test]
async fn ids_outlive_a_crash_and_their_reservation() {
    let (mut server, ada) = start(&[]).await;
    let (issued, whole) = (new_id(&ada).await, context(128, 1, (0, 1)));
    let brief = with(context(1, 1, (0, 1)), json!({"reservation-id": issued}));
    let brief =
        edited(edited(brief, STAGE, json!({"duration": 1})), DEFINITION, json!({"arrival": null}));
    let repeats = (0..8).map(|_| call(&ada, "submit", &whole));
    futures_util::future::join_all(repeats).await.into_iter().for_each(|reply| drop(reply.is(202)));
    let before = now();
    call(&ada, "submit", &brief).await.is(202);
    let ended = eventually("it has ended", async || {
        Some(ada.get("/v1/reservations/2").await.is(200)).filter(|one| one["state"] == "ended")
    });
    assert!(time(&ended.await["start"]) >= before, "nothing is placed in the past");
    // So long ago that its plan no longer holds it.
    server.query("update reservations set starts_at = starts_at - interval '1h', ends_at = ends_at - interval '1h' where id = 2").await;

    server.crash_and_resume().await;
    assert_ne!(new_id(&ada).await, issued);
    for repeat in [&whole, &brief] {
        call(&ada, "submit", repeat).await.is(202);
    }
    assert_eq!(column(&ada.get("/v1/reservations").await.is(200), "id"), json!(["1", "2"]));
    is_fault(call(&ada, "submit", &context(1, 1, (0, 1))).await, 400, "another definition");
    is_fault(call(&ada, "update", &brief).await, 400, "is ended");
    for deleted in [&whole, &brief] {
        call(&ada, "delete", deleted).await.is(200);
        is_fault(call(&ada, "delete", deleted).await, 400, "there is no reservation_");
        is_fault(call(&ada, "update", deleted).await, 400, "there is no reservation_");
    }
    server.crash_and_resume().await;
    assert_eq!(list(&ada, "").await, [] as [Value; 0]);
    for anew in [&whole, &brief] {
        call(&ada, "submit", anew).await.is(202);
    }
    assert_eq!(list(&ada, "").await.len(), 2);
}

#[tokio::test]
async fn what_yarn_wrongly_refuses_is_booked() {
    let (server, ada) = start(&[]).await;
    server.cli("plan set p --peak 100% --average 100%").ok();
    let whole = context(128, 9, (0, 9));
    call(&ada, "submit", &whole).await.is(202);
    assert_eq!(call(&ada, "update", &whole).await.is(200), json!({}));
    call(&ada, "update", &context(77, 47, (0, 47))).await.is(200);
    assert_eq!(call(&ada, "delete", &json!({"reservation-id": ID})).await.is(200), json!({}));
    call(&ada, "submit", &context(77, 47, (0, 47))).await.is(202);
    call(&ada, "delete", &whole).await.is(200);

    let week = (168 * HOUR).to_string();
    let weekly = edited(context(4, 1, (3, 4)), DEFINITION, json!({"recurrence-expression": week}));
    call(&ada, "submit", &weekly).await.is(202);
    let [listed] = list(&ada, "include-resource-allocations=true").await.try_into().unwrap();
    assert_eq!(listed["reservation-definition"]["recurrence-expression"], week);
    assert_eq!(listed["resource-allocations"][0]["startTime"], hour(3).millis() % (168 * HOUR));
    for (from, to, count) in [(0, 2, 0), (0, 3, 1), (4, 170, 0), (4, 171, 1), (171, 171, 1)] {
        let [from, to] = [from, to].map(hour).map(Timestamp::millis);
        assert_eq!(list(&ada, &format!("start-time={from}&end-time={to}")).await.len(), count);
    }
}

#[tokio::test]
async fn bad_input_is_a_400_that_names_the_field() {
    let (_server, ada) = start(&[]).await;
    let tpu = json!({"resourceInformations": {"resourceInformation": {"name": "tpu", "value": 1}}});
    for (part, fields, saying) in [
        (STAGE, json!({"duration": null}), "[0].duration: must be longer"),
        (STAGE, json!({"duration": -HOUR}), "[0].duration: is negative"),
        (STAGE, json!({"capability": null}), "[0].capability: is required"),
        (STAGE, json!({"capability": tpu}), "tpu"),
        (STAGE, json!({"min-concurrency": 3}), "reservation-request[0].min-concurrency: "),
        (STAGE, json!({"num-containers": 4.5}), "num-containers: 4.5 is no whole number"),
        (REQUESTS, json!({"reservation-request-interpreter": 7}), "interpreter: must be 0"),
        (REQUESTS, json!({"reservation-request-interpreter": "R_ALL"}), "interpreter: R_ALL"),
        (DEFINITION, json!({"recurrence-expression": "-1"}), "recurrence-expression: is neg"),
        (DEFINITION, json!({"recurrence-expression": HOUR}), "recurrence-expression: is shorter"),
        (DEFINITION, json!({"reservation-name": "a\0"}), "reservation-name: "),
        (DEFINITION, json!({"priority": -1}), "only an administrator"),
        ("", json!({"reservation-id": "nonsense"}), "reservation-id: \"nonsense\""),
        ("", json!({"queue": "root.other.p"}), "queue: there is no plan"),
    ] {
        let body = edited(context(4, 1, (0, 2)), part, fields);
        is_fault(call(&ada, "submit", &body).await, 400, saying);
    }
    let nonsense = json!({"reservation-delete-context": {"reservation-id": "nonsense"}});
    is_fault(call(&ada, "delete", &nonsense).await, 400, "reservation-id: ");
    for field in ["reservation-id", "start-time"] {
        is_fault(ada.get(&format!("{API}/list?queue=p&{field}=soon")).await, 400, field);
    }
    let entity = format!(
        "<!DOCTYPE a [<!ENTITY id '{ID}'>]><reservation-delete-context>\
         <reservation-id>&id;</reservation-id></reservation-delete-context>"
    );
    for (media_type, status, saying) in
        [("text/plain", 415, "Content-Type"), ("application/xml", 400, "entity")]
    {
        let request = ada.request(Method::POST, &format!("{API}/delete")).body(entity.clone());
        is_fault(
            Reply::to(request.header("content-type", media_type)).await.unwrap(),
            status,
            saying,
        );
    }
    let heavy = ada.request(Method::POST, &format!("{API}/submit")).body(vec![b' '; 9 << 20]);
    is_fault(Reply::to(heavy).await.unwrap(), 413, "at most 1 MiB");
    is_fault(ada.get(&format!("{API}/submit")).await, 405, "method");
    is_fault(ada.get("/ws/v1/cluster/apps").await, 404, "only the reservation calls");
    assert_eq!(list(&ada, "").await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_name_proves_nothing() {
    let (server, ada) = start(&[]).await;
    let (bob, asked) = (server.admin.user("bob").await, context(4, 1, (0, 2)));
    for query in ["", "user.name=ada"] {
        for (method, name) in
            [(Method::POST, "submit"), (Method::GET, "list"), (Method::POST, "delete")]
        {
            let request =
                without_token(&ada, method, &format!("{API}/{name}?{query}")).json(&asked);
            is_fault(Reply::to(request).await.unwrap(), 401, "token");
        }
    }
    call(&ada, "submit?user.name=bob", &asked).await.is(202);
    assert_eq!(list(&bob, "").await[0]["user"], "ada");
    for name in ["submit", "update", "delete"] {
        is_fault(call(&bob, &format!("{name}?user.name=ada"), &asked).await, 400, "another user");
    }
    let plan = server.admin.get("/v1/plans/p").await.is(200);
    server.admin.put("/v1/plans/p", with(plan, json!({"access": {"see": []}}))).await.is(200);
    let by_id = format!("reservation-id={ID}");
    assert_eq!(list(&ada, &by_id).await.len(), 1);
    for query in ["", &by_id] {
        is_fault(bob.get(&format!("{API}/list?queue=p&{query}")).await, 400, "only their own");
    }
}

#[tokio::test]
async fn a_trusted_name_is_a_user_and_no_more() {
    let (_server, ada) = start(&["--yarn-trust-user-name"]).await;
    let asked = context(4, 1, (0, 2));
    let named = async |call: &str| {
        let request = without_token(&ada, Method::POST, &format!("{API}/{call}"));
        Reply::to(request.json(&asked)).await.unwrap()
    };
    is_fault(named("submit").await, 401, "token");
    named("submit?user.name=bob").await.is(202);
    assert_eq!(list(&ada, "").await[0]["user"], "bob");
    is_fault(named("delete?user.name=admin").await, 400, "another user");
    is_fault(call(&ada, "delete?user.name=bob", &asked).await, 400, "another user");
    is_fault(call(&User::new(&ada.url, "wrong"), "delete?user.name=bob", &asked).await, 401, "");
    let native = without_token(&ada, Method::GET, "/v1/reservations?user.name=bob");
    Reply::to(native).await.unwrap().is(401);
}

#[tokio::test]
async fn an_imported_reservable_queue_takes_bookings_under_its_path() {
    let server = Server::start_with(&["--label", "pool=p", "--cpu", "4", "--memory", "4Gi"]).await;
    let file = server.file(
        "fair-scheduler.xml",
        "<allocations><queue name='root'><aclSubmitApps> </aclSubmitApps>\
         <queue name='lab'><aclSubmitApps>ada</aclSubmitApps><queue name='p'><reservation/></queue>\
         </queue></queue></allocations>",
    );
    let imported = server.cli(&format!("import yarn {file}"));
    assert!(imported.stderr.contains("follows the nodes labelled pool=p"), "{imported:?}");
    server.cli(&format!("apply {}", server.file("imported.toml", &imported.ok()))).ok();
    server.cli(&format!("apply {}", server.file("failed.toml", ""))).fails(2, "has no group");
    let (ada, bob) = (server.admin.user("ada").await, server.admin.user("bob").await);
    let asked = with(context(4, 1, (0, 2)), json!({"queue": "root.lab.p"}));
    is_fault(call(&bob, "submit", &asked).await, 400, "may not book");
    call(&ada, "submit", &asked).await.is(202);
    assert_eq!(list(&ada, "").await.len(), 1);
}
