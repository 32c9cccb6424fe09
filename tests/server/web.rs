//! What stands behind the web page. The page itself is tested in `tests/browser/`.

use std::{
    fs::File,
    io::{Read, Write},
    process::Stdio,
};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A call with no token, and only these headers.
async fn call(server: &Server, line: &str, headers: &[(&str, &str)], body: Value) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request =
        http.request(method.parse::<Method>().unwrap(), format!("{}{path}", server.admin.url));
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    Reply::to(request.json(&body)).await.unwrap()
}

async fn sign_in(server: &Server, origin: &str, credentials: Value) -> Reply {
    call(server, "POST /session", &[("origin", origin), ("x-requested-with", "x")], credentials)
        .await
}

fn set_cookie(reply: &Reply) -> &str {
    assert_eq!(reply.status, 204, "{}", reply.body);
    reply.headers["set-cookie"].to_str().unwrap()
}

async fn cookie(server: &Server, credentials: Value) -> String {
    let reply = sign_in(server, &server.admin.url, credentials).await;
    set_cookie(&reply).split(';').next().unwrap().into()
}

async fn whoami(server: &Server, cookie: &str) -> Reply {
    call(server, "GET /v1/whoami", &[("cookie", cookie)], Value::Null).await
}

#[tokio::test]
async fn the_page_is_served_under_a_strict_policy() {
    let server = Server::start().await;
    let page = call(&server, "GET /", &[], Value::Null).await;
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(
        policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe")
    );
    assert!(page.is(200).as_str().unwrap().contains("page/app.js"));
    let script = call(&server, "GET /page/app.js", &[], Value::Null).await;
    assert_eq!(script.headers["content-type"], "text/javascript; charset=utf-8");
    let seen = [("if-none-match", script.headers["etag"].to_str().unwrap())];
    call(&server, "GET /page/app.js", &seen, Value::Null).await.is(304);
    call(&server, "GET /page/sign-in.js", &seen, Value::Null).await.is(200);
    call(&server, "GET /page/none.js", &[], Value::Null).await.is_problem(404, "not_found");
}

#[tokio::test]
async fn a_session_outlives_a_crash_but_not_its_token_its_time_or_a_sign_out() {
    let mut server = Server::start().await;
    let ada = server.admin.post("/v1/tokens", json!({"user": "ada"})).await.is(201);
    let (token, credentials) = (ada["token"].as_str().unwrap(), json!({"token": ada["token"]}));
    sign_in(&server, "http://a", json!({"token": "em_no"}))
        .await
        .is_problem(401, "unauthenticated");
    sign_in(&server, "http://a", json!({"word": "x"})).await.is_problem(400, "malformed");
    let node = server.admin.post("/v1/tokens", json!({"user": "n", "role": "node"})).await.is(201);
    sign_in(&server, "http://a", json!({"token": node["token"]}))
        .await
        .is_problem(403, "forbidden");

    let plain = sign_in(&server, "http://pool:7400", credentials.clone()).await;
    let plain = set_cookie(&plain);
    assert!(plain.starts_with("earmark-7400=") && plain.contains("; HttpOnly; SameSite=Strict"));
    assert!(!plain.contains("Secure") && !plain.contains(token), "{plain}");
    let secure = sign_in(&server, "https://pool", credentials.clone()).await;
    let secure = set_cookie(&secure);
    assert!(secure.starts_with("__Host-earmark=") && secure.contains("; Secure"), "{secure}");
    let stored = server.query("select encode(sealed_token, 'escape') from sign_ins").await;
    assert!(stored.len() == 2 && stored.iter().all(|sealed| !sealed.contains(&token[3..20])));

    let expired = cookie(&server, credentials.clone()).await;
    server.query("update sign_ins set expires_at = now() - interval '1s' returning ''").await;
    whoami(&server, &expired).await.is(401);
    let kept = cookie(&server, credentials.clone()).await;
    let left = cookie(&server, credentials).await;
    assert_eq!(server.query("select count(*)::text from sign_ins").await, ["2"]);
    let own = [("cookie", &*left), ("sec-fetch-site", "same-origin")];
    assert!(
        set_cookie(&call(&server, "DELETE /session", &own, Value::Null).await)
            .contains("Max-Age=0")
    );
    whoami(&server, &left).await.is(401);

    server.crash_and_resume().await;
    let among_others = format!("theme=dark; {kept}; earmark-1=of-another-server");
    assert_eq!(whoami(&server, &among_others).await.is(200)["user"], "ada");
    server.admin.delete(&format!("/v1/tokens/{}", ada["id"].as_str().unwrap())).await.is(200);
    whoami(&server, &kept).await.is_problem(401, "unauthenticated");
}

#[tokio::test]
async fn another_site_cannot_make_a_change_with_the_cookie() {
    let server = Server::with_gpus(8).await;
    let credentials = json!({"token": server.admin.token});
    let cookie = cookie(&server, credentials.clone()).await;
    let (session, foreign) = (("cookie", &*cookie), ("origin", "http://127.0.0.1:1"));
    for (headers, status) in [
        (vec![session], 403),
        (vec![session, foreign], 403),
        (vec![session, foreign, ("authorization", "Basic eDp4")], 403),
        (vec![session, ("sec-fetch-site", "same-site"), ("x-requested-with", "x")], 403),
        (vec![session, ("sec-fetch-site", "same-origin")], 201),
        (vec![session, ("x-requested-with", "x")], 201),
        (vec![], 401),
    ] {
        let reply = call(&server, "POST /v1/reservations", &headers, gpus(1, 1, (0, 9))).await;
        assert_eq!(reply.status, status, "{headers:?}");
    }
    call(&server, "POST /session", &[foreign], credentials).await.is(403);
    server.admin.with_header("origin", foreign.1).book(gpus(1, 1, (0, 9))).await.is(201);
}

#[tokio::test]
async fn a_link_works_once_and_is_never_logged() {
    let server = Server::start().await;
    let secret = || {
        let url = server.cli("open").ok();
        let (address, secret) = url.trim().split_once("/#/sign-in?link=").unwrap();
        assert_eq!(address, server.admin.url);
        secret.to_owned()
    };
    let link = secret();
    whoami(&server, &format!("earmark-1={link}")).await.is(401);
    User::new(&server.admin.url, &link).get("/v1/whoami").await.is(401);
    let tries = (0..4).map(|_| sign_in(&server, "http://a", json!({"link": link})));
    let mut replies = futures_util::future::join_all(tries).await;
    replies.sort_by_key(|reply| reply.status);
    assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [204, 401, 401, 401]);
    let cookie = set_cookie(&replies[0]).split(';').next().unwrap();
    assert_eq!(whoami(&server, cookie).await.is(200)["user"], "admin");

    let late = secret();
    server.query("update sign_ins set expires_at = expires_at - interval '5m' returning ''").await;
    sign_in(&server, "http://a", json!({"link": late})).await.is(401);
    assert!(!server.log().contains("link="));
}

/// The end that reads what is printed, and the terminal itself.
fn pseudo_terminal() -> (File, File) {
    use rustix::{fs, pty};

    let screen = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&screen).unwrap();
    pty::unlockpt(&screen).unwrap();
    let path = pty::ptsname(&screen, Vec::new()).unwrap();
    let terminal = fs::open(path, fs::OFlags::RDWR | fs::OFlags::NOCTTY, fs::Mode::empty());
    (screen.into(), terminal.unwrap().into())
}

#[tokio::test]
async fn serve_prints_a_link_only_to_a_terminal() {
    let (mut screen, mut terminal) = pseudo_terminal();
    let folder = TempDir::new().unwrap();
    let printed_to = async |stdout: Stdio| {
        let url = folder.path().join("url");
        let _ = std::fs::remove_file(&url);
        let mut command = earmark(folder.path());
        command.args(["serve", "--no-worker", "--listen", "127.0.0.1:0"]);
        let server = command.stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
        let url = eventually("it listens", async || std::fs::read_to_string(&url).ok()).await;
        User::new(url.trim(), "").get("/readyz").await.is(200);
        let pid = rustix::process::Pid::from_child(&server);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        let output = server.wait_with_output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(!printed_to(Stdio::piped()).await.contains("link="));
    assert!(!printed_to(terminal.try_clone().unwrap().into()).await.contains("link="));
    // With this on the screen, the read cannot block.
    terminal.write_all(b"end").unwrap();
    let mut shown = [0; 1000];
    let length = screen.read(&mut shown).unwrap();
    assert!(String::from_utf8_lossy(&shown[..length]).contains("/#/sign-in?link=es_"));
}

fn calendar(from: i64, to: i64) -> String {
    format!("/v1/plans/gpu/calendar?resource=gpu&from={}&to={}", hour(from), hour(to))
}

fn levels(steps: &[(i64, i64, u32)]) -> Value {
    let level =
        |&(start, end, amount)| json!({"start": hour(start), "end": hour(end), "amount": amount});
    steps.iter().map(level).collect()
}

#[tokio::test]
async fn a_calendar_shows_only_the_blocks_that_the_caller_may_see() {
    let server = Server::start().await;
    let nodes = ["a1", "b2"].map(|name| json!({"name": name, "capacity": {"gpu": 4}}));
    let plan = json!({
        "nodes": nodes, "access": {"see": ["ada"], "book": ["ada", "bob"]},
        "capacity_changes": [{"node": "b2", "start": hour(8), "end": hour(9)}],
    });
    server.admin.put("/v1/plans/gpu", plan).await.is(201);
    let (ada, bob) = (server.admin.user("ada").await, server.admin.user("bob").await);
    ada.book(with(gpus(8, 2, (0, 2)), json!({"name": "wide"}))).await.is(201);
    let series = json!({"recurrence": {"every": "3h", "count": 2}});
    bob.book(with(gpus(1, 1, (2, 3)), series)).await.is(201);
    let dropped = ada.book(gpus(2, 1, (3, 4))).await.is(201);
    ada.delete(&format!("/v1/reservations/{}", dropped["id"].as_str().unwrap())).await.is(200);

    let seen = ada.get(&calendar(1, 10)).await.is(200);
    assert_eq!(seen["capacity"], levels(&[(1, 8, 8), (8, 9, 4), (9, 10, 8)]));
    assert_eq!(seen["reserved"], levels(&[(1, 2, 8), (2, 3, 1), (5, 6, 1)]));
    assert_eq!(seen["own"], levels(&[(1, 2, 8)]));
    let owners = |calendar: &Value| column(&json!({"items": calendar["blocks"]}), "owner");
    assert_eq!(owners(&seen), json!(["ada", "bob", "bob"]));
    let wide = json!({
        "reservation": "1", "name": "wide", "owner": "ada", "start": hour(0), "end": hour(2),
        "amount": 8, "at_risk": false, "nodes": {"a1": 4, "b2": 4},
    });
    assert_eq!(seen["blocks"][0], wide);
    let one_node = ada.get(&format!("{}&node=b", calendar(0, 2))).await.is(200);
    assert_eq!(
        one_node["nodes"],
        json!([{"name": "b2", "capacity": 4, "reserved": levels(&[(0, 2, 4)])}])
    );

    let limited = bob.get(&calendar(1, 10)).await.is(200);
    assert_eq!((owners(&limited), &limited["blocks_left_out"]), (json!(["bob", "bob"]), &json!(0)));
    assert_eq!(limited["reserved"], seen["reserved"]);
    bob.get("/v1/reservations/1/usage").await.is(403);
    let usage = ada.get("/v1/reservations/1/usage").await.is(200);
    assert_eq!(column(&usage, "promised_hours"), json!([16.0]));
    server.admin.user("eve").await.get(&calendar(1, 10)).await.is(403);
    ada.get(&calendar(1, 1)).await.blames("to");
    ada.get(&calendar(0, 63 * 24)).await.blames("to");
}

#[tokio::test]
async fn a_calendar_has_the_past_once_whether_or_not_it_is_still_in_memory() {
    let mut server = Server::with_gpus(8).await;
    let request = json!({"plan": "gpu", "stages": [{"resources": {"gpu": 3}, "duration": "1h"}]});
    server.admin.book(request.clone()).await.is(201);
    server.admin.book(request).await.is(201);
    for (table, key) in [("reservations", "id"), ("allocations", "reservation")] {
        let sql = format!(
            "update {table} set starts_at = starts_at - interval '3h', ends_at = ends_at - interval '3h' where {key} = 1"
        );
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut server.sql().await).await.unwrap();
    }
    server.crash_and_resume().await;
    let seen = server.admin.get(&calendar(-96, 0)).await.is(200);
    assert_eq!(column(&json!({"items": seen["blocks"]}), "reservation"), json!(["1", "2"]));
    assert_eq!(column(&json!({"items": seen["reserved"]}), "amount"), json!([3, 3]));
}

#[tokio::test]
async fn applications_are_paged_newest_first() {
    let server = Server::start().await;
    for _ in 0..3 {
        server.admin.post("/v1/applications", json!({"outside_driver": true})).await.is(201);
    }
    let page = async |more| {
        server.admin.get(&format!("/v1/applications?newest_first=true&limit=2{more}")).await.is(200)
    };
    assert_eq!(column(&page("").await, "id"), json!(["3", "2"]));
    assert_eq!(column(&page("&cursor=2").await, "id"), json!(["1"]));
}

#[test]
fn the_demo_runs_a_real_command_and_leaves_nothing_behind() {
    let (own, scratch) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut demo = earmark(own.path());
    demo.args(["demo", "--exit"]).env("TMPDIR", scratch.path());
    let said = run(demo.env("DATABASE_URL", "not for the demo")).ok();
    let machine = run(std::process::Command::new("uname").arg("-snm")).ok();
    assert!(said.contains("simulated nodes") && said.contains("no room for"), "{said}");
    assert!(said.contains(&machine), "{said}");
    for folder in [own, scratch] {
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
