use std::sync::{Arc, Mutex};

use base64::{Engine, prelude::BASE64_STANDARD};
use earmark::wire::EventQuery;
use ring::hmac;
use serde_json::{Value, json};
use sqlx::Executor;

use crate::support::*;

fn sql(server: &Server, query: &str) -> Ran {
    run(&mut server.command(&["sql", "--csv", query]))
}

async fn with_a_past() -> Server {
    let server = Server::start_with(&["--no-worker"]).await;
    server.sql().await.execute(include_str!("history.sql")).await.unwrap();
    server
}

#[tokio::test]
async fn the_ten_questions_of_the_manual_get_the_answers_worked_out_from_the_story() {
    let server = with_a_past().await;
    let queries: Vec<_> = include_str!("../../docs/reporting.md")
        .split("```sql")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    let answers = [
        // 4 x 6 h, of which 4.5 held and 1 unwanted; 2 x 4 h; 1 x the 2 h that lie in March.
        "ada,24,18,4 bob,8,0,8 cy,2,0,2",
        "2,bob,8",
        "1,2",
        "lab,80",
        // Saturday: 8 x 24 - 4 x 2; 2 x 4 + 4 x 2; 6 x 3.5 + 4 x 1.5. Sunday has 23 hours.
        "2026-03-28,184,16,27 2026-03-29,184,16,12",
        "eve,no_room,gpu,3",
        "1,booked,bob 2,released,admin",
        "1,4,6 2,2,10",
        "root.gpu.default,00:45:00",
        "dee,2,21",
    ];
    let found: Vec<_> = queries
        .iter()
        .map(|query| sql(&server, query).ok().lines().skip(1).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(found, answers);
    let uncommented = "select count(*) from pg_class where relnamespace = 'reporting'::regnamespace and obj_description(oid) is null";
    assert_eq!(sql(&server, uncommented).ok(), "count\n0\n");
    for name in ["reservations", "users", "groups", "plans", "refusals", "waiting", "preemptions"] {
        assert!(
            server
                .cli(&format!("report {name} --from 2026-03-01 --to 2026-04-01 --csv"))
                .ok()
                .lines()
                .count()
                > 1,
            "{name}"
        );
    }
}

#[tokio::test]
async fn pruning_deletes_only_what_is_old_and_ids_count_on() {
    let mut server = with_a_past().await;
    server.cli("prune --older-than 1h").fails(1, "must stay");
    let counts =
        json!({"reservations": 2, "applications": 0, "containers": 0, "refusals": 1, "events": 0});
    assert_eq!(server.cli("prune --older-than 30d --dry-run --json").json(), counts);
    assert_eq!(server.cli("prune --older-than 30d --json").json(), counts);
    assert_eq!(
        server
            .query(
                "select concat((select count(*) from stages), (select count(*) from deliveries))"
            )
            .await,
        ["10"]
    );
    server.crash_and_resume().await;
    server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 1}})).await.is(200);
    assert_eq!(server.admin.book(gpus(1, 1, (0, 1))).await.is(201)["id"], "4");
}

#[tokio::test]
async fn a_reporting_login_reads_that_schema_and_nothing_else() {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let server = Server::start_with(&["--no-worker", "--database-port", &port]).await;
    let owner = server.query("select current_user::text").await.remove(0);
    for forbidden in [
        "select hash from public.tokens",
        "reset role; select request from public.applications",
        &format!("set session authorization {owner}"),
        "set search_path = public; select * from reservations_during(now(), now())",
        "begin read write; delete from refusals",
        "select pg_read_file('postgresql.conf')",
    ] {
        sql(&server, forbidden).fails(2, "permission denied");
    }
    assert_eq!(
        sql(&server, "select '=1+1' as a, -1 as a, null as b, 'x,\"y' as c").ok(),
        "a,a_2,b,c\n'=1+1,-1,,\"x,\"\"y\"\n"
    );
    assert_eq!(sql(&server, "select owner from reservations").ok(), "owner\n");

    let shadowed = "begin read write; create temporary view plans as select 1 as decoy; select count(*) from load('default', now() - interval '1h', now())";
    assert_eq!(sql(&server, shadowed).ok(), "count\n0\n");

    let login = server.cli("login grafana --json").json();
    let connect = async |url: &str| <sqlx::PgConnection as sqlx::Connection>::connect(url).await;
    let url = login["url"].as_str().unwrap();
    connect(url).await.unwrap().execute("select * from plan_hours(now(), now())").await.unwrap();
    assert!(connect(&url.replace(login["password"].as_str().unwrap(), "guess")).await.is_err());
    assert!(connect(&url.replace("grafana", &owner)).await.is_err());
    server.cli(&format!("login {owner}")).fails(1, "not a login for reports");
    server.cli("login grafana --remove").ok();
    assert!(connect(url).await.is_err());
}

#[tokio::test]
async fn hours_follow_what_really_happens_and_an_idle_slot_is_released() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let admin = server.admin.clone();
    admin.put("/v1/nodes/n1", json!({"capacity": {"gpu": 8}})).await.is(201);
    server.cli("plan set default --idle 1h").ok();
    let start = time(
        &admin
            .book(json!({"stages": [{"resources": {"gpu": 1}, "containers": 4, "duration": "8h"}]}))
            .await
            .is(201)["start"],
    );
    admin.job("work", 3, 3, json!({"reservation": "1"})).await;
    admin.job("work", 2, 2, json!({"reservation": "1"})).await;
    assert!(
        admin
            .get("/metrics")
            .await
            .is(200)
            .as_str()
            .unwrap()
            .contains("earmark_undelivered_entitlement{resource=\"gpu\"} 1.0\n")
    );
    server.crash_and_resume().await;
    let running = admin.get("/v1/reports/users").await.is(200);
    assert!(running["items"][0]["delivered_hours"].as_f64() > Some(0.0));
    let [second, first] = [
        admin.delete("/v1/applications/2").await.is(200),
        admin.delete("/v1/applications/1").await.is(200),
    ];
    server.cli("plan set default --idle 300ms").ok();
    let released = eventually("it is released", async || {
        Some(admin.get("/v1/reservations/1").await.is(200)).filter(|found| found["version"] == 2)
    })
    .await;
    assert_eq!(released["reason"], "nothing ran on it for 300ms");
    assert_eq!(
        column(&admin.get("/v1/events?kind=reservation").await.is(200), "kind"),
        json!(["reservation.booked", "reservation.idle", "reservation.released"])
    );

    let length = |one: &Value| (time(&one["ended_at"]) - time(&one["submitted_at"])).millis();
    let promised = 4 * (time(&released["end"]) - start).millis();
    let held = 3 * length(&first);
    let query = "select round(promised * 3600000), round(delivered * 3600000), round(asked * 3600000), round((asked + idle) * 3600000) from plan_hours('-infinity', 'infinity')";
    let figures: Vec<i64> = sql(&server, query)
        .ok()
        .lines()
        .nth(1)
        .unwrap()
        .split(',')
        .map(|cell| cell.parse().unwrap())
        .collect();
    // A command and the pass after it may fall in different milliseconds.
    assert!(
        figures[0] == promised
            && figures[3] == promised
            && (figures[1] - held).abs() < 300
            && (figures[2] - held - length(&second)).abs() < 400,
        "{figures:?}"
    );
}

#[tokio::test]
async fn reports_and_events_show_only_what_the_caller_may_see() {
    let server = Server::start_with(&["--no-worker"]).await;
    let admin = &server.admin;
    let ada = admin.user("ada").await;
    let bob = admin.user("bob").await;
    admin
        .put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}, "access": {"see": [], "book": ["*"]}}))
        .await
        .is(201);
    ada.book(with(gpus(2, 1, (0, 1)), json!({"recurrence": {"every": "6h"}}))).await.is(201);
    bob.book(gpus(1, 3, (0, 3))).await.is(201);
    bob.book(gpus(9, 3, (0, 3))).await.is(409);
    let day = format!("from={}&to={}", hour(0), hour(24));
    for (user, hours) in [(admin, json!([8.0, 3.0])), (&ada, json!([8.0]))] {
        let found: Value =
            column(&user.get(&format!("/v1/reports/users?{day}")).await.is(200), "promised_hours")
                .as_array()
                .unwrap()
                .iter()
                .map(Value::as_f64)
                .collect();
        assert_eq!(found, hours);
    }
    let load =
        bob.get(&format!("/v1/reports/load?plan=gpu&bucket=12h&format=csv&{day}")).await.is(200);
    assert_eq!(
        load.as_str().unwrap().lines().nth(1).unwrap(),
        format!("{},{},gpu,96,7,0", hour(0), hour(12))
    );
    assert_eq!(column(&ada.get("/v1/events").await.is(200), "owner"), json!([null, "ada"]));
    assert_eq!(
        column(&bob.get("/v1/events?plan=gpu").await.is(200), "kind"),
        json!(["reservation.booked", "request.refused"])
    );
    bob.get("/v1/webhooks").await.is(403);
    bob.get("/v1/reports/load?bucket=1ms").await.blames("bucket");
    let metrics = bob.get("/metrics").await.is(200);
    assert!(
        ["earmark_admissions_total 2\n", "earmark_refusals_total{code=\"exceeds_capacity\"} 1\n"]
            .iter()
            .all(|line| metrics.as_str().unwrap().contains(line))
    );
}

#[tokio::test]
async fn an_event_has_its_version_its_reason_and_the_times_before_and_after() {
    let server = Server::with_gpus(1).await;
    let admin = &server.admin;
    admin.book(gpus(1, 1, (0, 1))).await.is(201);
    admin.book(with(gpus(1, 1, (0, 1)), json!({"if_full": "wait"}))).await.is(201);
    admin.put("/v1/reservations/1", gpus(1, 2, (3, 5))).await.is(200);

    let times = |start, end| json!({"start": hour(start), "end": hour(end)});
    let events = admin.get("/v1/events?kind=reservation").await.is(200);
    assert_eq!(column(&events, "version"), json!([1, 1, 2, 2]));
    assert_eq!(column(&events, "before"), json!([null, null, times(0, 1), null]));
    assert_eq!(column(&events, "after"), json!([times(0, 1), null, times(3, 5), times(0, 1)]));
    let reasons = column(&events, "reason");
    assert!(reasons[1].as_str().unwrap().starts_with("no room for"));
    assert_eq!((&reasons[2], &reasons[3]), (&Value::Null, &json!("room has appeared for it")));

    let in_sql = "select version, reason is not null as why, starts_at - starts_at_before as later,
        ends_at - starts_at as length from events where kind like 'reservation.%' order by event";
    assert_eq!(
        sql(&server, in_sql).ok(),
        "version,why,later,length\n1,false,,01:00:00\n1,true,,\n2,false,03:00:00,02:00:00\n2,true,,01:00:00\n"
    );
}

#[tokio::test]
async fn a_stream_goes_on_after_a_crash_with_no_gap_or_repeat() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let admin = server.admin.clone();
    admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}, "grace": "300ms"})).await.is(201);
    let mut watch = admin.client().watch(EventQuery {
        kind: "reservation".parse().ok(),
        cursor: Some("0".into()),
        ..EventQuery::default()
    });
    let mut next = async || eventually("an event comes", async || watch.next().await.ok()).await;
    admin.book(gpus(1, 1, (0, 9))).await.is(201);
    let first = next().await;
    server.crash_and_resume().await;
    let booked = admin.book(json!({"plan": "gpu", "earliest_start": after("1s"), "stages": [{"resources": {"gpu": 1}, "duration": "500ms"}]})).await.is(201);
    let rest = [next().await, next().await, next().await];
    assert_eq!(
        rest.each_ref().map(|event| &*event.kind),
        ["reservation.booked", "reservation.starts_soon", "reservation.ends_soon"]
    );
    assert!(
        first.id < rest[0].id
            && (time(&booked["start"]) - rest[1].at).millis() <= 300
            && rest[2].subject.as_deref() == booked["end"].as_str()
    );

    let resuming = admin.with_header("Last-Event-ID", rest[1].id);
    let mut stream =
        resuming.request(reqwest::Method::GET, "/v1/events/stream").send().await.unwrap();
    let mut text = String::new();
    while !text.contains("data:") {
        text += std::str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
    }
    assert!(text.contains("ends_soon") && !text.contains("starts_soon"), "{text}");
}

#[tokio::test]
async fn a_webhook_is_signed_follows_no_redirect_and_is_tried_until_it_works() {
    use axum::http::{HeaderMap, StatusCode, Uri};

    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = calls.clone();
    let receiver =
        axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
            let mut seen = seen.lock().unwrap();
            seen.push((uri.path().to_owned(), headers, body));
            (
                if seen.len() == 1 { StatusCode::TEMPORARY_REDIRECT } else { StatusCode::OK },
                [("location", "/elsewhere")],
            )
        });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, receiver).into_future());

    let mut server = Server::with_gpus(8).await;
    let made = server
        .admin
        .post("/v1/webhooks", json!({"url": url, "kinds": ["reservation.booked"]}))
        .await
        .is(201);
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    eventually("it is tried again", async || (calls.lock().unwrap().len() >= 2).then_some(()))
        .await;
    server.crash_and_resume().await;
    server.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    eventually("the next comes", async || {
        calls
            .lock()
            .unwrap()
            .iter()
            .any(|(.., body)| body.contains("\"reservation\":\"2\""))
            .then_some(())
    })
    .await;
    let key = BASE64_STANDARD.decode(&made["secret"].as_str().unwrap()["whsec_".len()..]).unwrap();
    assert!(server.admin.get("/v1/webhooks").await.is(200)["items"][0].get("secret").is_none());
    for (path, headers, body) in calls.lock().unwrap().iter() {
        let header = |name| headers[name].to_str().unwrap();
        let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
        let tag = BASE64_STANDARD.decode(&header("webhook-signature")[3..]).unwrap();
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes(), &tag).unwrap();
        assert!(path == "/hook" && body.contains("reservation.booked"));
    }
}
