//! Every route against every role, and where secrets may not go.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const ANYONE: &str = "stranger driver node other-node other owner admin";
const PEOPLE: &str = "other owner admin";
const OWNER: &str = "owner admin";
const NODE: &str = "node admin";
const ADMIN: &str = "admin";

/// A call, who may make it, and its body. What a path names belongs to `owner` or to `node`.
fn table() -> Vec<(&'static str, &'static str, Value)> {
    let (none, request) = (|| json!({}), || gpus(1, 1, (0, 9)));
    vec![
        ("GET /healthz", ANYONE, none()),
        ("GET /readyz", ANYONE, none()),
        ("GET /metrics", PEOPLE, none()),
        ("GET /v1/whoami", PEOPLE, none()),
        ("POST /v1/offers", PEOPLE, request()),
        ("POST /v1/reservations", PEOPLE, request()),
        ("GET /v1/reservations", PEOPLE, none()),
        ("GET /v1/reservations/{id=1}", PEOPLE, none()),
        ("GET /v1/reservations/{id=1}/occurrences", PEOPLE, none()),
        ("GET /v1/reservations/{id=1}/usage", PEOPLE, none()),
        ("PUT /v1/reservations/{id=1}", OWNER, request()),
        ("POST /v1/reservations/{id=1}/resize", OWNER, json!({"extend_by": "1h"})),
        ("POST /v1/reservations/{id=1}/skip", OWNER, json!({"occurrence": hour(0)})),
        (
            "POST /v1/reservations/{id=1}/move",
            OWNER,
            json!({"occurrence": hour(0), "earliest_start": hour(1)}),
        ),
        ("POST /v1/reservations/{id=1}/release", OWNER, none()),
        ("DELETE /v1/reservations/{id=1}", OWNER, none()),
        ("GET /v1/plans", PEOPLE, none()),
        ("GET /v1/plans/{name=gpu}", PEOPLE, none()),
        ("GET /v1/plans/{name=gpu}/availability", PEOPLE, none()),
        ("GET /v1/plans/{name=gpu}/calendar", PEOPLE, none()),
        ("GET /v1/plans/{name=gpu}/target", PEOPLE, none()),
        ("PUT /v1/plans/{name=gpu}", ADMIN, json!({"capacity": {"gpu": 9}})),
        ("DELETE /v1/plans/{name=gpu}", ADMIN, none()),
        ("POST /v1/apply", ADMIN, json!({"groups": {"lab": []}})),
        ("GET /v1/queues", PEOPLE, none()),
        ("PUT /v1/queues/{path=root.a}", ADMIN, none()),
        ("GET /v1/queues/{path=root.a}", PEOPLE, none()),
        ("DELETE /v1/queues/{path=root.a}", ADMIN, none()),
        ("POST /v1/applications", PEOPLE, json!({"outside_driver": true})),
        ("GET /v1/applications", PEOPLE, none()),
        ("GET /v1/applications/{id=1}", PEOPLE, none()),
        ("GET /v1/applications/{id=1}/containers", PEOPLE, none()),
        ("GET /v1/applications/{id=1}/logs", OWNER, none()),
        ("POST /v1/applications/{id=1}/allocate", "driver", json!({"sequence": 0})),
        ("PATCH /v1/applications/{id=1}", OWNER, json!({"priority": 0})),
        ("GET /v1/nodes", PEOPLE, none()),
        ("PUT /v1/nodes/{name=n1}", NODE, json!({"capacity": {"cpu": 1}})),
        ("GET /v1/nodes/{name=n1}", PEOPLE, none()),
        ("POST /v1/nodes/{name=n1}/heartbeat", NODE, none()),
        ("POST /v1/nodes/{name=n1}/output", NODE, json!({"items": []})),
        ("PUT /v1/nodes/{name=n1}/drain", ADMIN, none()),
        ("DELETE /v1/nodes/{name=n1}/drain", ADMIN, none()),
        ("DELETE /v1/nodes/{name=n1}", ADMIN, none()),
        ("GET /v1/events", PEOPLE, none()),
        ("GET /v1/events/stream", PEOPLE, none()),
        ("GET /v1/reports/{name=load}", PEOPLE, none()),
        // The address is refused, so nothing is ever sent.
        ("POST /v1/webhooks", ADMIN, json!({"url": "nowhere"})),
        ("GET /v1/webhooks", ADMIN, none()),
        ("DELETE /v1/webhooks/{id=1}", ADMIN, none()),
        ("GET /v1/groups", PEOPLE, none()),
        ("PUT /v1/groups/{name=lab}", ADMIN, json!({"members": []})),
        ("DELETE /v1/groups/{name=lab}", ADMIN, none()),
        ("GET /v1/accounts", PEOPLE, none()),
        ("PUT /v1/accounts/{user=owner}", ADMIN, json!({"account": "somebody"})),
        ("DELETE /v1/accounts/{user=owner}", ADMIN, none()),
        ("POST /v1/tokens", OWNER, json!({"user": "owner"})),
        ("POST /v1/links", PEOPLE, none()),
        ("GET /v1/tokens", PEOPLE, none()),
        ("DELETE /v1/tokens/{id=2}", OWNER, none()),
        ("DELETE /v1/applications/{id=1}", OWNER, none()),
    ]
}

/// One side of each `{name=value}` in a call.
fn spelt(call: &str, side: impl Fn(&str, &str) -> String) -> String {
    let part = |part: &str| {
        let pair = part.trim_matches(['{', '}']).split_once('=');
        pair.map_or(part.into(), |(name, value)| side(name, value))
    };
    call.split('/').map(part).collect::<Vec<_>>().join("/")
}

#[tokio::test]
async fn each_route_is_open_to_just_its_roles_and_no_secret_is_repeated() {
    let server = Server::start_with(&["--no-worker"]).await.logging_everything().await;
    let admin = &server.admin;
    let token = async |user, role| {
        let made = admin.post("/v1/tokens", json!({"user": user, "role": role})).await.is(201);
        made["token"].as_str().unwrap().to_owned()
    };
    let (spare, owner) = (token("owner", "user").await, admin.user("owner").await);
    admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 8}})).await.is(201);
    owner.book(gpus(1, 1, (0, 9))).await.is(201);
    let driver = owner.post("/v1/applications", json!({"outside_driver": true})).await.is(201);
    let tokens = [
        format!("em_{}", "5".repeat(64)),
        driver["token"].as_str().unwrap().into(),
        token("n1", "node").await,
        token("n2", "node").await,
        token("other", "user").await,
        owner.token.clone(),
        admin.token.clone(),
    ];

    let (mut wrong, mut seen) = (Vec::new(), String::new());
    for (call, allowed, body) in table() {
        let target = spelt(call, |_, value| value.into());
        let (method, path) = target.split_once(' ').unwrap();
        for (role, token) in ANYONE.split(' ').zip(&tokens) {
            let request = admin.holding(token).request(method.parse::<Method>().unwrap(), path);
            let response = request.json(&body).send().await.unwrap();
            let status = response.status().as_u16();
            if allowed.split(' ').any(|one| one == role) == [401, 403].contains(&status)
                || status >= 500
            {
                wrong.push(format!("{call} as {role}: {status}"));
            }
            if !path.ends_with("stream") {
                seen += &response.text().await.unwrap();
            }
        }
    }
    assert_eq!(wrong, [""; 0]);

    let document = admin.get("/openapi.json").await.is(200);
    let described = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let tried = table().into_iter().map(|(call, ..)| spelt(call, |name, _| format!("{{{name}}}")));
    assert_eq!(tried.collect::<BTreeSet<_>>(), described.collect());

    let everything = "select query_to_xml(format('table %I.%I', table_schema, table_name), true, false, '')::text
        from information_schema.tables where table_schema in ('public', 'reporting')";
    seen += &(server.query(everything).await.concat() + &server.log());
    assert!(server.log().contains("DELETE /v1/tokens/2"));
    for secret in tokens.iter().chain([&spare]) {
        assert!(!seen.contains(&secret[3..]), "{secret} was shown");
    }
}

#[test]
fn a_password_is_in_no_message() {
    let folder = tempfile::tempdir().unwrap();
    let closed = format!("127.0.0.1:{}", free_port());
    for url in [
        format!("postgres://me:{PASSWORD}@{closed}/x"),
        format!("postgres://me:{PASSWORD}@{closed}:9/x"),
        format!("postgres://me@{closed}/x?pasword={PASSWORD}"),
        format!("postgres://me@{closed}/x?password={PASSWORD}&sslmode=no"),
        format!("mysql://me:{PASSWORD}@{closed}/x"),
    ] {
        for arguments in
            [&["serve", "--listen", "127.0.0.1:0"][..], &["audit"], &["serve", "--help"]]
        {
            let mut command = earmark(folder.path());
            command.args(arguments).env("EARMARK_DATABASE_URL", &url).env("EARMARK_LOG", "trace");
            let ran = format!("{:?}", run(&mut command));
            assert!(!ran.contains(PASSWORD), "{ran}");
        }
    }
    let url = format!("http://me:{PASSWORD}@{closed}");
    let ran =
        run(earmark(folder.path()).args(["list", "--token", PASSWORD]).env("EARMARK_URL", url));
    assert!(ran.code == Some(6) && !ran.stderr.contains(PASSWORD), "{ran:?}");
}
