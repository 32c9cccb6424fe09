//! What a caller who is not known can make the server do.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::*;

/// Announces a large body, and sends none. The status is 100 if the server wants it.
async fn first_status(server: &Server, call: &str, token: &str) -> u16 {
    let address = server.admin.url.trim_start_matches("http://");
    let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
    let head = format!(
        "{call} HTTP/1.1\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         content-length: 1000000\r\nexpect: 100-continue\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut line = String::new();
    stream.read_line(&mut line).await.unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

async fn sign_in(server: &Server, credentials: Value) -> Reply {
    let request = server.admin.holding("").request(Method::POST, "/session");
    Reply::to(request.json(&credentials)).await.unwrap()
}

#[tokio::test]
async fn no_route_reads_a_body_before_it_knows_the_caller() {
    let server = Server::start_with(&["--no-worker"]).await;
    let submit =
        async || server.admin.post("/v1/applications", json!({"outside_driver": true})).await;
    let first = submit().await.is(201);
    let second = submit().await.is(201);
    let mut calls: Vec<_> = ["submit", "update", "delete", "new-reservation"]
        .map(|call| format!("POST /ws/v1/cluster/reservation/{call}"))
        .into();
    let document = server.admin.get("/openapi.json").await.is(200);
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace("{id}", "1").replace(['{', '}'], "");
        let methods = methods.as_object().unwrap().keys().filter(|method| *method != "get");
        calls.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    for call in &calls {
        for token in ["ed_false", "em_false", second["token"].as_str().unwrap()] {
            assert_eq!(first_status(&server, call, token).await, 401, "{call} with {token}");
        }
    }
    let allocate = "POST /v1/applications/1/allocate";
    let own = first["token"].as_str().unwrap();
    assert_eq!(first_status(&server, allocate, own).await, 100);
    server.admin.delete("/v1/applications/1").await.is(200);
    assert_eq!(first_status(&server, allocate, own).await, 401);

    let padded = format!("{}{}", server.admin.token, " ".repeat(5000));
    sign_in(&server, json!({"token": padded})).await.is_problem(400, "malformed");
}

#[tokio::test]
async fn failed_sign_ins_are_limited_and_shut_out_no_right_token_or_link() {
    let server = Server::start_with(&["--no-worker"]).await;
    for _ in 0..10 {
        sign_in(&server, json!({"token": "em_guess"})).await.is(401);
        sign_in(&server, json!({"link": "es_guess"})).await.is(401);
    }
    for guess in [json!({"token": "em_guess"}), json!({"link": "es_guess"})] {
        let refusal = eventually("guesses are refused", async || {
            Some(sign_in(&server, guess.clone()).await).filter(|reply| reply.status != 401)
        });
        let problem = refusal.await.is_problem(429, "too_many_calls");
        assert!(problem.to_string().contains("at most 20 sign-ins a minute"), "{problem}");
    }
    sign_in(&server, json!({"token": server.admin.token})).await.is(204);
    let link = server.admin.post("/v1/links", json!({})).await.is(201);
    let secret = link["path"].as_str().unwrap().strip_prefix("/#/sign-in?link=");
    sign_in(&server, json!({"link": secret})).await.is(204);
}

#[tokio::test]
async fn a_user_cannot_sign_in_without_end() {
    let server = Server::start_with(&["--no-worker"]).await;
    let ada = server.admin.user("ada").await;
    for _ in 0..50 {
        sign_in(&server, json!({"token": ada.token})).await.is(204);
        ada.post("/v1/links", json!({})).await.is(201);
    }
    let refusal = eventually("she is refused", async || {
        Some(ada.post("/v1/links", json!({})).await).filter(|reply| reply.status != 201)
    });
    refusal.await.is_problem(429, "too_many_calls");
    server.admin.post("/v1/links", json!({})).await.is(201);
}
