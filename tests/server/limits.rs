//! Each limit, at its edge and far beyond, and all of it within bounded memory.

use std::time::Instant;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

const MIB: usize = 1 << 20;

async fn capped(arguments: &[&str]) -> Server {
    let server = Server::start_with(&[&["--no-worker"], arguments].concat()).await;
    server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 10_000_000}})).await.is(201);
    server
}

#[track_caller]
fn assert_small(server: &Server) {
    let peak = server.memory("VmHWM");
    println!("the server's memory peaked at {} MiB", peak / MIB);
    assert!(peak < 512 * MIB);
}

fn stage(more: Value) -> Value {
    json!({"plan": "gpu", "stages": [with(json!({"resources": {"gpu": 1}, "duration": "1s"}), more)]})
}

fn ask(more: Value) -> Value {
    json!({"job": with(json!({"resources": {"gpu": 1}, "command": ["true"]}), more)})
}

fn numbered(count: usize, each: impl Fn(String) -> Value) -> Vec<Value> {
    (0..count).map(|number| each(format!("n{number}"))).collect()
}

type Sized = fn(usize) -> Value;

#[tokio::test]
async fn a_value_at_its_limit_is_taken_and_one_beyond_is_refused_by_name() {
    let server = capped(&[]).await;
    let (book, submit, plan) =
        ("POST /v1/reservations", "POST /v1/applications", "PUT /v1/plans/p");
    let table: [(&str, &str, usize, usize, Sized); 12] = [
        (book, "name", 200, 8_000_000, |n| with(stage(json!({})), json!({"name": "x".repeat(n)}))),
        (book, "owner", 128, 8_000_000, |n| {
            with(stage(json!({})), json!({"owner": "x".repeat(n)}))
        }),
        (
            book,
            "stages",
            100,
            150_000,
            |n| json!({"plan": "gpu", "stages": vec![&stage(json!({}))["stages"][0]; n]}),
        ),
        (book, "containers", 1_000_000, 4_000_000_000, |n| {
            stage(json!({"containers": n, "gang": 1}))
        }),
        (book, "containers", 1_000_000, 4_000_000_000, |n| {
            stage(json!({"containers": n, "gang": n}))
        }),
        (book, "count", 110_000, 4_000_000_000, |n| {
            with(stage(json!({})), json!({"recurrence": {"every": "1m", "count": n}}))
        }),
        (book, "shared_with", 100, 500_000, |n| {
            with(stage(json!({})), json!({"shared_with": numbered(n, Value::from)}))
        }),
        (submit, "gang", 100_000, 100_000_000, |n| ask(json!({"containers": n, "gang": n}))),
        (submit, "constraint", 16, 500, |n| {
            ask(json!({"constraint": format!("{}a=b{}", "AND(".repeat(n), ")".repeat(n))}))
        }),
        (
            plan,
            "capacity",
            64,
            500_000,
            |n| json!({"capacity": (0..n).map(|n| (format!("r{n}"), json!(1))).collect::<Value>()}),
        ),
        (
            plan,
            "nodes",
            20_000,
            150_000,
            |n| json!({"nodes": numbered(n, |name| json!({"name": name, "capacity": {"gpu": 8}}))}),
        ),
        ("GET /v1/reservations", "limit", 10_000, 4_000_000_000, |n| json!({"limit": n})),
    ];
    for (call, field, limit, far, document) in table {
        let (method, path) = call.split_once(' ').unwrap();
        for size in [limit, limit + 1, far] {
            let request = server.admin.request(method.parse().unwrap(), path);
            let document = document(size);
            let request =
                if method == "GET" { request.query(&document) } else { request.json(&document) };
            let began = Instant::now();
            let reply = Reply::to(request).await.unwrap();
            println!("{field} of {size}: {} in {:?}", reply.status, began.elapsed());
            if size == limit {
                assert!(reply.status < 300, "{field}: {}", reply.body);
            } else {
                let problem = reply.is_problem(422, "invalid").to_string();
                assert!(
                    problem.contains(field) && problem.contains(&limit.to_string()),
                    "{problem}"
                );
                assert!(problem.len() < 1000, "the refusal repeats the value");
            }
        }
    }
    assert_small(&server);
}

#[tokio::test]
async fn a_body_that_does_not_announce_its_length_is_cut_off_at_the_limit() {
    let server = capped(&[]).await;
    let User { url, token, .. } = &server.admin;
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    let length = 8 * MIB + 1;
    let call = format!(
        "POST /v1/offers HTTP/1.1\r\nauthorization: Bearer {token}\r\ntransfer-encoding: chunked\r\n\r\n{length:x}\r\n{}\r\n0\r\n\r\n",
        " ".repeat(length)
    );
    stream.write_all(call.as_bytes()).await.unwrap();
    let reply = first_words(&mut stream).await;
    assert!(reply.contains("413") && reply.contains("at most 8 MiB"), "{reply}");
}

/// Sends the head of a call that announces a body, and none of the body.
async fn announce(user: &User, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(user.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST /v1/offers HTTP/1.1\r\nauthorization: Bearer {}\r\ncontent-length: {length}\r\nexpect: 100-continue\r\n\r\n",
        user.token
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn first_words(stream: &mut TcpStream) -> String {
    let mut bytes = vec![0; 4096];
    let count = stream.read(&mut bytes).await.unwrap();
    String::from_utf8_lossy(&bytes[..count]).into()
}

/// Opens so many such calls. Returns those that were let in, and what the last other one was told.
async fn crowd(user: &User, count: usize, length: usize) -> (Vec<TcpStream>, String) {
    let (mut open, mut refusal) = (Vec::new(), String::new());
    for _ in 0..count {
        let mut stream = announce(user, length).await;
        match first_words(&mut stream).await {
            words if words.starts_with("HTTP/1.1 100") => open.push(stream),
            words => refusal = words,
        }
    }
    (open, refusal)
}

#[tokio::test]
async fn bodies_calls_and_streams_are_bounded_for_each_user_and_leave_room_for_others() {
    rustix::process::setrlimit(rustix::process::Resource::Nofile, {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        rustix::process::Rlimit { current: limit.maximum, ..limit }
    })
    .unwrap();
    let server = capped(&["--user-rate=1000000"]).await;
    let admin = &server.admin;
    let (ada, bob, cy) = (admin.user("ada").await, admin.user("bob").await, admin.user("cy").await);
    let request = stage(json!({})).to_string();
    let padded = request.clone() + &" ".repeat(8 * MIB - request.len());
    Reply::to(admin.request(Method::POST, "/v1/offers").body(padded)).await.unwrap().is(200);

    let mut held = Vec::new();
    for (user, length, tries, let_in, status, limit) in [
        (&ada, 1 << 40, 1, 0, "413", "at most 8 MiB"),
        (&ada, 8 * MIB, 100, 2, "429", "at most 16 MiB of bodies"),
        (admin, 8 * MIB, 100, 6, "429", "at most 64 MiB of bodies"),
        (&bob, 100, 2000, 1000, "429", "at most 1000 calls under way"),
    ] {
        let (open, refusal) = crowd(user, tries, length).await;
        assert!(
            open.len() == let_in && refusal[9..].starts_with(status) && refusal.contains(limit),
            "{} {refusal}",
            open.len()
        );
        held.extend(open);
    }
    let open = async || cy.request(Method::GET, "/v1/events/stream").send().await.unwrap();
    let (streams, refused): (Vec<_>, Vec<_>) =
        join_all((0..300).map(|_| open())).await.into_iter().partition(|one| one.status() == 200);
    assert_eq!(streams.len(), 100);
    assert!(
        refused.into_iter().next().unwrap().text().await.unwrap().contains("at most 100 streams")
    );
    cy.book(stage(json!({}))).await.is(201);
    cy.get("/v1/reservations").await.is(200);

    drop((held, streams));
    eventually("streams open again", async || (open().await.status() == 200).then_some(())).await;
    eventually("calls pass again", async || {
        (bob.get("/v1/plans").await.status == 200).then_some(())
    })
    .await;
    let huge = ada.with_header("X-Padding", "x".repeat(100_000)).request(Method::GET, "/v1/plans");
    assert_eq!(huge.send().await.unwrap().status(), 431);
    let heavy = admin.request(Method::POST, "/v1/offers").body(vec![b' '; 100 * MIB]);
    Reply::to(heavy).await.unwrap().is_problem(413, "too_large");
    assert_small(&server);
}

#[tokio::test]
async fn a_users_rate_is_limited_and_the_client_waits_its_turn() {
    let server = capped(&["--user-rate=5"]).await;
    let (admin, ada) = (&server.admin, server.admin.user("ada").await);
    let burst =
        async |user: &User, count| join_all((0..count).map(|_| user.get("/v1/plans"))).await;
    assert!(burst(&ada, 10).await.iter().all(|reply| reply.status == 200));
    let refused = burst(&ada, 200).await.into_iter().find(|reply| reply.status != 200).unwrap();
    assert_eq!(refused.headers["retry-after"], "1");
    assert!(
        refused.is_problem(429, "too_many_calls").to_string().contains("at most 5 calls a second")
    );
    assert!(burst(admin, 200).await.iter().all(|reply| reply.status == 200));
    admin.user("bob").await.get("/v1/plans").await.is(200);
    let client = ada.client();
    for _ in 0..3 {
        client.create_token(&Default::default()).await.unwrap();
    }
}

#[tokio::test]
async fn a_user_cannot_make_tokens_without_end() {
    let server = capped(&[]).await;
    let ada = server.admin.user("ada").await;
    for _ in 0..37 {
        for reply in join_all((0..27).map(|_| ada.post("/v1/tokens", json!({})))).await {
            reply.is(201);
        }
    }
    let refusal = ada.post("/v1/tokens", json!({})).await.is(403);
    assert!(refusal.to_string().contains("at most 1000 tokens a day"));
}
