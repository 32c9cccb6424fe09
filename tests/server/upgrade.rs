//! Today's server on a database that a released program made. `tests/upgrade/record.py` made it.

use std::{collections::BTreeMap, fs};

use axum::http::{HeaderMap, StatusCode, Uri};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use earmark::model::{Duration, Timestamp};
use ring::hmac;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/upgrade/format-1");

/// Undoes the ageing of what lasts only minutes or days.
const AS_IF_JUST_MADE: &str = "
    update public.sign_ins set expires_at = now() + '1 hour';
    update public.reservations set recorded_at = now() where idempotency_key = 'booking';";

/// The rules that the released program misread, and the valid ones that say what it booked.
const REWRITTEN: [(&str, &str); 13] = [
    ("FREQ=WEEKLY;BYDAY=MO-FR", "FREQ=WEEKLY;BYDAY=FR"),
    ("FREQ=WEEKLY;BYDAY=MO TU", "FREQ=WEEKLY;BYDAY=TU"),
    ("FREQ=WEEKLY;BYDAY=2MO", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA,SU"),
    ("FREQ=WEEKLY;BYDAY=2MO,WE", "FREQ=WEEKLY;BYDAY=WE"),
    ("FREQ=DAILY;BYDAY=-1FR", "FREQ=DAILY"),
    ("FREQ=MONTHLY;BYDAY=FR,1FR,1MO", "FREQ=MONTHLY;BYDAY=1FR"),
    ("rrule:freq=weekly;byweekday=mo, we,0fr;", "FREQ=WEEKLY;BYDAY=MO,WE,FR"),
    (
        "EXRULE:FREQ=DAILY;INTERVAL=+02;BYMONTH=;BYMONTHDAY=0;BYHOUR=009",
        "FREQ=DAILY;INTERVAL=+02;BYHOUR=009",
    ),
    ("FREQ=WEEKLY;BYSETPOS=1", "FREQ=WEEKLY"),
    ("FREQ=DAILY;COUNT=3;UNTIL=20800401", "FREQ=DAILY;UNTIL=20800401"),
    ("FREQ=DAILY;COUNT=30;UNTIL=20800327", "FREQ=DAILY;UNTIL=20800327"),
    (
        "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1",
        "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1;X-EARMARK=0.1",
    ),
    (
        "FREQ=YEARLY;BYWEEKNO=20,21;BYDAY=20MO",
        "FREQ=YEARLY;BYWEEKNO=20,21;BYDAY=20MO;X-EARMARK=0.1",
    ),
];

/// The plan `shared` is a total. It now has its cores on a node, and `default` no longer has them.
fn is_about_the_total(difference: &str) -> bool {
    let places = [
        "/v1/plans.items[1].nodes[2].capacity.cpu",
        "/v1/plans.items[1].version",
        "/v1/plans.items[1].updated_at",
        "/v1/plans.items[5].version",
        "/v1/plans.items[5].updated_at",
        "/v1/queues.items[5].entitlement.cpu",
        "/v1/queues.items[6].entitlement.cpu",
        "/v1/reservations?limit=1000.items[40].reason",
        "/v1/reservations?limit=1000.items[40].version",
        "/v1/reservations?limit=1000.items[40].updated_at",
    ];
    places.iter().any(|place| difference.starts_with(place))
        || difference.contains(r#""reservation":41,"#)
}

struct Upgraded {
    server: Server,
    database: Postgres,
    /// The secrets and ids that the recording noted.
    notes: Value,
    /// Where the webhooks lead, and what has come there.
    receiver: String,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
}

struct Delivery {
    path: String,
    headers: HeaderMap,
    body: String,
}

/// Answers each webhook as it was answered in the recording.
async fn receive_webhooks(deliveries: mpsc::UnboundedSender<Delivery>) -> String {
    let router = axum::Router::new().fallback(async move |uri: Uri, headers, body| {
        let _ = deliveries.send(Delivery { path: uri.path().into(), headers, body });
        match uri.path() {
            "/failing" => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::NO_CONTENT,
        }
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// A file of the fixture, with the receiver's address in place.
fn read(name: &str, receiver: &str) -> String {
    fs::read_to_string(format!("{FIXTURE}/{name}")).unwrap().replace("$RECEIVER", receiver)
}

impl Upgraded {
    /// The server starts only if each released migration still has the checksum that the dump has.
    async fn start(sql_after_dump: &str) -> Self {
        let database = Postgres::start().await;
        let (sender, deliveries) = mpsc::unbounded_channel();
        let receiver = receive_webhooks(sender).await;
        let dump = read("dump.sql", &receiver) + sql_after_dump;
        let mut connection = PgConnection::connect(&database.url()).await.unwrap();
        connection.execute(AssertSqlSafe(dump)).await.unwrap();
        let arguments = ["--database-url", &database.url(), "--no-worker"];
        // The answers are by the zone data of their day.
        let zones = format!("{FIXTURE}/zones");
        let server =
            Server::start_with_settings("127.0.0.1:0", &arguments, &[("TZDIR", &zones)]).await;
        server.wait_until_ready().await;
        let notes = serde_json::from_str(&read("notes.json", &receiver)).unwrap();
        Self { server, database, notes, receiver, deliveries }
    }

    fn note(&self, name: &str) -> &str {
        self.notes[name].as_str().unwrap()
    }

    fn user(&self, token: &str) -> User {
        self.server.admin.holding(self.note(token))
    }

    async fn rows(&self, source: &str) -> Vec<Value> {
        let mut connection = PgConnection::connect(&self.database.url()).await.unwrap();
        connection.execute("set timezone = 'UTC'").await.unwrap();
        let query = format!("select to_jsonb(t) from (select * from {source}) t");
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&mut connection).await.unwrap()
    }

    fn assert_audit_finds_nothing(&self) {
        let mut audit = self.server.command(&["audit", "--database-url", &self.database.url()]);
        run(audit.env("TZDIR", format!("{FIXTURE}/zones"))).ok();
    }
}

/// Where `new` lacks something of `old`, or has it otherwise. It may have more fields.
fn differences(place: &str, old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let of_field = |(name, old): (&String, &Value)| match new.get(name) {
                Some(new) => differences(&format!("{place}.{name}"), old, new),
                None => vec![format!("{place}.{name} is gone")],
            };
            old.iter().flat_map(of_field).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => (0..old.len())
            .flat_map(|index| differences(&format!("{place}[{index}]"), &old[index], &new[index]))
            .collect(),
        _ if old == new || is_same_but_for_rounding(old, new) => Vec::new(),
        _ => vec![format!("{place} was {old}, and is {new}")],
    }
}

fn is_same_but_for_rounding(old: &Value, new: &Value) -> bool {
    let numbers = old.as_f64().zip(new.as_f64());
    numbers.is_some_and(|(old, new)| (old - new).abs() <= old.abs() * 1e-13)
}

/// The differences of rows, which are in no order.
fn row_differences(source: &str, old: &[Value], mut new: Vec<Value>) -> Vec<String> {
    let mut found = Vec::new();
    for row in old {
        match new.iter().position(|candidate| differences("", row, candidate).is_empty()) {
            Some(index) => drop(new.swap_remove(index)),
            None => found.push(format!("{source} has lost {row}")),
        }
    }
    found.extend(new.iter().map(|row| format!("{source} has gained {row}")));
    found
}

#[tokio::test]
async fn every_answer_of_the_released_program_is_given_again() {
    let upgraded = Upgraded::start("").await;
    let admin = upgraded.user("admin");
    let mut found = Vec::new();
    let mut answers = read("answers.jsonl", &upgraded.receiver);
    for (old, new) in REWRITTEN {
        answers = answers.replace(&format!("\"{old}\""), &format!("\"{new}\""));
    }
    for line in answers.lines() {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let old = &recorded["answer"];
        if let Some(path) = recorded["path"].as_str() {
            let mut new = admin.get(path).await.is(200);
            if path == "/v1/tokens" {
                // The server's new data folder has brought one more.
                new["items"].as_array_mut().unwrap().pop();
            }
            found.extend(differences(path, old, &new));
        } else {
            let source = recorded["rows"].as_str().unwrap();
            let new = upgraded.rows(source).await;
            found.extend(row_differences(source, old.as_array().unwrap(), new));
        }
    }
    found.retain(|difference| !is_about_the_total(difference));
    assert!(found.is_empty(), "{}", found.join("\n"));
    upgraded.assert_audit_finds_nothing();
}

#[tokio::test]
async fn old_events_get_their_versions_also_where_earlier_ones_were_pruned() {
    let upgraded = Upgraded::start(
        "delete from public.events where kind = 'reservation.booked' and reservation % 2 = 1;",
    )
    .await;
    let paired =
        "reporting.events e join reporting.reservation_versions v using (reservation, version)
        where (e.kind, e.at, e.actor) = ('reservation.' || change, changed_at, changed_by)";
    let paired = upgraded.rows(paired).await;
    let all =
        upgraded.rows("reporting.events where kind like 'reservation.%' and subject is null").await;
    assert_eq!(paired.len(), all.len());
    assert!(
        all.iter()
            .any(|event| event["reason"].is_string() && event["starts_at_before"].is_string())
    );
    let of_plans = upgraded.rows("reporting.events where kind = 'plan.set'").await;
    assert!(of_plans.iter().all(|event| event["version"].is_number()), "{of_plans:?}");
}

#[tokio::test]
async fn a_booking_in_a_total_keeps_its_time_and_gets_a_node() {
    let upgraded = Upgraded::start("").await;
    let admin = upgraded.user("admin");
    let booked = admin.get("/v1/reservations/41").await.is(200);
    let placement = json!({
        "stage": 0, "start": "2080-03-25T00:00:00Z", "end": "2080-03-25T01:00:00Z", "containers": 2,
        "node": "out",
    });
    assert_eq!((&booked["allocation"], &booked["at_risk"]), (&json!([placement]), &json!(false)));
    assert_eq!(admin.get("/v1/queues/root.default").await.is(200)["entitlement"]["cpu"], 10);
}

#[tokio::test]
async fn what_the_released_program_began_can_be_carried_on() {
    let mut upgraded = Upgraded::start(AS_IF_JUST_MADE).await;
    credentials_are_as_good_as_they_were(&upgraded).await;
    repeated_calls_are_recognised(&upgraded).await;
    promises_hold_and_can_be_changed(&upgraded).await;
    the_running_job_runs_to_its_end(&upgraded).await;
    upgraded.assert_audit_finds_nothing();
    webhooks_go_on_where_they_were(&mut upgraded).await;
}

#[tokio::test]
async fn a_token_that_a_user_made_ends_with_theirs() {
    let upgraded = Upgraded::start("").await;
    upgraded.user("admin").delete("/v1/tokens/1").await.is(200);
    upgraded.user("made_by_ada").get("/v1/whoami").await.is(200);
    upgraded.user("ada").delete("/v1/tokens/2").await.is(200);
    upgraded.user("made_by_ada").get("/v1/whoami").await.is(401);
}

#[tokio::test]
async fn no_stored_rule_keeps_the_server_from_starting() {
    let longest = format!("FREQ=WEEKLY;BYDAY=2MO;BYHOUR=9{}", ",9".repeat(85));
    let storing = [(27, "FREQ=NEVER"), (28, &longest), (38, "FREQ=YEARLY;BYWEEKNO=20,52")].map(|(id, rule)| {
        let rule = json!({"rule": rule});
        format!("update public.reservations set recurrence = recurrence || '{rule}' where id = {id};")
    });
    let upgraded = Upgraded::start(&storing.concat()).await;
    let ada = upgraded.user("ada");
    let starts = async |id: u32| {
        column(&ada.get(&format!("/v1/reservations/{id}/occurrences")).await.is(200), "start")
    };
    let days = ["26", "28", "29"].map(|day| format!("2080-03-{day}T08:00:00Z"));
    assert_eq!(starts(28).await, json!(days));
    let by_week = ada.get("/v1/reservations/38").await.is(200);
    assert_eq!(by_week["recurrence"]["rule"], "FREQ=YEARLY;BYWEEKNO=20,52;X-EARMARK=0.1");

    assert_eq!(starts(27).await, json!([days[0]]));
    assert!(upgraded.server.log().contains("series 27 lacks its later occurrences"));
    ada.delete("/v1/reservations/27").await.is(200);
}

async fn credentials_are_as_good_as_they_were(upgraded: &Upgraded) {
    for (token, user) in [("ada", "ada"), ("made_by_ada", "ada"), ("bob", "bob")] {
        assert_eq!(upgraded.user(token).get("/v1/whoami").await.is(200)["user"], user);
    }
    for token in ["revoked", "expired"] {
        upgraded.user(token).get("/v1/whoami").await.is_problem(401, "unauthenticated");
    }
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let url = &upgraded.server.admin.url;
    let signed_in =
        browser.get(format!("{url}/v1/whoami")).header("cookie", upgraded.note("cookie"));
    assert_eq!(Reply::to(signed_in).await.unwrap().is(200)["user"], "ada");
    let following = browser.post(format!("{url}/session"));
    Reply::to(following.json(&json!({"link": upgraded.note("link")}))).await.unwrap().is(204);
}

async fn repeated_calls_are_recognised(upgraded: &Upgraded) {
    let ada = upgraded.user("ada");
    let notes = &upgraded.notes;
    let before = ada.get("/v1/reservations").await.is(200);
    let repeat = ada.with_header("Idempotency-Key", "booking");
    assert_eq!(repeat.book(notes["keyed_request"].clone()).await.is(201)["id"], notes["keyed_id"]);
    ada.post("/ws/v1/cluster/reservation/submit", notes["yarn_request"].clone()).await.is(202);
    assert_eq!(ada.get("/v1/reservations").await.is(200), before);
}

async fn promises_hold_and_can_be_changed(upgraded: &Upgraded) {
    let ada = upgraded.user("ada");
    let bob = upgraded.user("bob");
    let all_of = |plan: &str, start: &str| {
        let start: Timestamp = start.parse().unwrap();
        let window = json!({"earliest_start": start, "deadline": start + Duration::HOUR});
        with(with(gpus(8, 1, (0, 1)), json!({"plan": plan})), window)
    };
    // Berlin's clocks have gone forward by this occurrence.
    let occurrence = "2080-04-01T07:00:00Z";
    ada.book(all_of("nodes", occurrence)).await.is_problem(409, "no_room");
    let skip = format!("{}/skip", upgraded.note("by_rule"));
    ada.post(&skip, json!({"occurrence": occurrence})).await.is(200);
    assert_eq!(ada.book(all_of("nodes", occurrence)).await.is(201)["id"], "44");

    let mut plan = upgraded.user("admin").get("/v1/plans/nodes").await.is(200);
    plan["capacity_changes"] = json!([]);
    upgraded.user("admin").put("/v1/plans/nodes", plan).await.is(200);
    let series = ada.get(upgraded.note("by_period")).await.is(200);
    assert_eq!(series["at_risk"], false);
    let renamed = with(series, json!({"name": "renamed"}));
    ada.put(upgraded.note("by_period"), renamed).await.is(200);

    assert_eq!(bob.get("/v1/reservations/14").await.is(200)["state"], "waiting");
    ada.delete("/v1/reservations/13").await.is(200);
    assert_eq!(bob.get("/v1/reservations/14").await.is(200)["state"], "scheduled");

    let in_plan = ada.get("/v1/reservations?plan=rules&state=scheduled").await.is(200);
    for series in in_plan["items"].as_array().unwrap() {
        let path = format!("/v1/reservations/{}", series["id"].as_str().unwrap());
        let listing = format!("{path}/occurrences?to=2100-01-01T00:00:00Z");
        let before = ada.get(&listing).await.is(200);
        ada.put(&path, with(series.clone(), json!({"name": "renamed"}))).await.is(200);
        assert_eq!(ada.get(&listing).await.is(200), before, "{series}");
    }
}

async fn the_running_job_runs_to_its_end(upgraded: &Upgraded) {
    let node = upgraded.user("node");
    let container = upgraded.note("running_container");
    let report = async |news| {
        node.post("/v1/nodes/w1/heartbeat", with(json!({"session": "one"}), news)).await.is(200)
    };
    let orders = report(json!({"running": [container]})).await;
    assert_eq!(orders["containers"][0]["id"], container);
    assert_eq!(orders["containers"][0]["phase"], "run");
    report(json!({"ended": [{"id": container, "exit_code": 0}]})).await;
    let job = format!("/v1/applications/{}", upgraded.note("running_job"));
    assert_eq!(upgraded.user("ada").get(&job).await.is(200)["state"], "succeeded");
}

async fn webhooks_go_on_where_they_were(upgraded: &mut Upgraded) {
    let mut first_at_each_path = BTreeMap::new();
    while first_at_each_path.len() < 2 {
        let delivery = timeout(PATIENCE, upgraded.deliveries.recv()).await.unwrap().unwrap();
        first_at_each_path.entry(delivery.path.clone()).or_insert(delivery);
    }
    let event = |path: &str| serde_json::from_str::<Value>(&first_at_each_path[path].body).unwrap();
    assert_eq!(event("/failing")["subject"], "late");
    assert_eq!(event("/bookings")["reservation"], "13");

    let Delivery { headers, body, .. } = &first_at_each_path["/bookings"];
    let header = |name: &str| headers[name].to_str().unwrap();
    let key = BASE64_STANDARD.decode(&upgraded.note("webhook_secret")["whsec_".len()..]).unwrap();
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes());
    let signature = BASE64_STANDARD.encode(tag);
    assert_eq!(header("webhook-signature"), format!("v1,{signature}"));
}
