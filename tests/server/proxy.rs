//! Sign-in through a proxy.

use std::io::Write;

use earmark::model::Duration;
use serde_json::json;

use crate::support::*;

const SECRET: &str = "what-only-the-proxy-and-the-server-know";

async fn behind_proxy() -> (Server, tempfile::NamedTempFile) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    writeln!(file, "{SECRET}").unwrap();
    let secret = format!("--proxy-secret-file={}", file.path().display());
    let groups = ["--proxy-groups-header=X-Groups", "--proxy-admin-group=ops"];
    (Server::start_with(&[&secret, groups[0], groups[1], "--gpu=1"]).await, file)
}

fn named(server: &Server, user: &str) -> User {
    User::new(&server.admin.url, "").with_header("X-Forwarded-User", user)
}

fn proxied(server: &Server, user: &str, groups: &str) -> User {
    named(server, user).with_header("Earmark-Proxy-Secret", SECRET).with_header("X-Groups", groups)
}

#[tokio::test]
async fn headers_are_believed_only_from_the_proxy() {
    let plain = Server::start().await;
    proxied(&plain, "ada", "ops").get("/v1/whoami").await.is(401);

    let (server, _secret) = behind_proxy().await;
    named(&server, "ada").get("/v1/whoami").await.is(401);
    named(&server, "ada")
        .with_header("Earmark-Proxy-Secret", "a guess")
        .get("/v1/whoami")
        .await
        .is(401);
    for (groups, role) in [("", "user"), ("lab, ops", "admin"), ("devops", "user")] {
        let caller = proxied(&server, "ada", groups).get("/v1/whoami").await.is(200);
        assert_eq!([&caller["user"], &caller["role"]], ["ada", role]);
    }
    let ada = proxied(&server, "ada", "");
    for forbidden in [
        proxied(&server, "admin", "").get("/v1/whoami").await,
        ada.with_header("X-Forwarded-User", "bob").get("/v1/whoami").await,
        ada.with_header("Sec-Fetch-Site", "same-site").post("/v1/tokens", json!({})).await,
        ada.with_header("Origin", "http://elsewhere.test").post("/v1/tokens", json!({})).await,
    ] {
        forbidden.is_problem(403, "forbidden");
    }
    let made = ada
        .with_header("Sec-Fetch-Site", "same-origin")
        .post("/v1/tokens", json!({}))
        .await
        .is(201);
    assert!(time(&made["expires_at"]) <= after("30d"));
}

#[tokio::test]
async fn the_providers_groups_open_plans_and_bind_quotas_and_leave_other_groups_alone() {
    let (server, _secret) = behind_proxy().await;
    let admin = &server.admin;
    admin.put("/v1/groups/sso.lab", json!({"members": []})).await.is(201);
    admin.put("/v1/groups/lab", json!({"members": ["bob"]})).await.is(201);
    let rules = json!([{"group": "sso.lab", "peak": "50%"}]);
    let plan =
        json!({"capacity": {"gpu": 4}, "access": {"see": ["group:sso.lab"]}, "rules": rules});
    admin.put("/v1/plans/gpu", plan).await.is(201);
    proxied(&server, "ada", "lab,other").book(gpus(2, 1, (0, 1))).await.is(201);
    proxied(&server, "bob", "other").book(gpus(1, 1, (0, 1))).await.is(403);
    proxied(&server, "bob", "lab").book(gpus(1, 1, (0, 1))).await.is_problem(409, "quota_exceeded");
    proxied(&server, "ada", "").book(gpus(1, 1, (1, 2))).await.is(403);
    assert_eq!(
        column(&admin.get("/v1/groups").await.is(200), "members"),
        json!([["bob"], ["bob"]])
    );
}

/// Field report 12. After the submission no call comes through the proxy, as if it were down.
#[tokio::test]
async fn a_booking_is_delivered_while_the_identity_provider_is_away() {
    let (mut server, _secret) = behind_proxy().await;
    let start = after("4s");
    let ada = proxied(&server, "ada", "ops");
    let job = ada.job_in_slot("echo ran $(date +%s%3N)", 1, start, Duration::MINUTE).await;
    server.crash_and_resume().await;
    assert!(server.admin.printed(&job, "ran", 1).await[0] >= start.millis());
    let reservation = server.admin.get("/v1/reservations/1").await.is(200);
    assert_eq!([&reservation["owner"], &reservation["state"]], ["ada", "active"]);
}

#[tokio::test]
async fn groups_are_read_as_providers_spell_them() {
    let (server, _secret) = behind_proxy().await;
    for group in ["sso.lab", "sso.lab.vision", "sso.org.team", "sso.team"] {
        server.admin.put(&format!("/v1/groups/{group}"), json!({"members": []})).await.is(201);
    }
    let ada = proxied(&server, "ada", "/lab,/lab/vision,org:team,/lab/ops");
    let groups = ada.get("/v1/groups").await.is(200);
    assert_eq!(column(&groups, "name"), json!(["sso.lab", "sso.lab.vision", "sso.org.team"]));
    assert_eq!(proxied(&server, "bob", "/ops").get("/v1/whoami").await.is(200)["role"], "admin");
}

#[tokio::test]
async fn a_providers_opaque_id_is_not_taken_for_a_name_nor_is_another_header_believed() {
    let (server, _secret) = behind_proxy().await;
    let whoami = async |user| {
        let caller = proxied(&server, user, "").with_header("X-Forwarded-Email", "ada@example.org");
        caller.get("/v1/whoami").await
    };
    for id in ["f81d4fae-7dec-11d0-a765-00a0c91e6bf6", "110169484474386276334", "auth0|5f7c"] {
        let refusal = whoami(id).await.is_problem(403, "forbidden").to_string();
        assert!(refusal.contains("--proxy-user-header X-Forwarded-Email"), "{refusal}");
    }
    assert_eq!(whoami("bob2").await.is(200)["user"], "bob2");
}
