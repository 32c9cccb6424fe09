//! How tokens end.

use rustix::process::Signal;
use serde_json::{Value, json};
use sqlx::Executor;

use crate::support::*;

struct Made {
    holder: User,
    path: String,
}

async fn make(maker: &User, request: Value) -> Made {
    let made = maker.post("/v1/tokens", request).await.is(201);
    let holder = maker.holding(made["token"].as_str().unwrap());
    Made { holder, path: format!("/v1/tokens/{}", made["id"].as_str().unwrap()) }
}

async fn works(token: &Made) -> bool {
    token.holder.get("/v1/whoami").await.status != 401
}

#[tokio::test]
async fn a_token_takes_along_those_that_it_made_for_its_user_and_no_others() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let stolen = make(&server.admin, json!({"user": "ada", "role": "admin"})).await;
    let other = make(&server.admin, json!({"user": "ada"})).await;
    let child = make(&stolen.holder, json!({})).await;
    let sibling = make(&stolen.holder, json!({"role": "admin"})).await;
    let grandchild = make(&child.holder, json!({})).await;
    let child_of_other = make(&other.holder, json!({})).await;
    let for_bob = make(&stolen.holder, json!({"user": "bob"})).await;
    let for_node = make(&stolen.holder, json!({"user": "ada", "role": "node"})).await;
    server.crash_and_resume().await;

    let said = server.cli("token revoke 2").ok();
    assert_eq!(said.trim(), "Revoked token 2 of ada, and with it 4, 5, 6.");
    for _ in 0..2 {
        for ended in [&stolen, &child, &sibling, &grandchild] {
            assert!(!works(ended).await, "{}", ended.path);
        }
        for kept in [&other, &child_of_other, &for_bob, &for_node] {
            assert!(works(kept).await, "{}", kept.path);
        }
        server.crash_and_resume().await;
    }
    let events = server.admin.get("/v1/events?kind=token.revoked").await.is(200);
    assert_eq!(column(&events, "subject"), json!(["2", "4", "5", "6"]));
    server.admin.delete(&child_of_other.path).await.is(200);
    assert!(works(&other).await);
}

#[tokio::test]
async fn a_token_whose_maker_is_not_on_record_ends_with_any_that_could_have_made_it() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let first = make(&server.admin, json!({"user": "ada"})).await;
    let given = make(&server.admin, json!({"user": "ada"})).await;
    let own = make(&first.holder, json!({})).await;
    let later = make(&server.admin, json!({"user": "ada"})).await;
    let forgetting = "update tokens set made_by = null, is_maker_unknown = true where id = 4";
    server.sql().await.execute(forgetting).await.unwrap();
    server.crash_and_resume().await;

    server.admin.delete(&later.path).await.is(200);
    assert!(works(&own).await);
    server.admin.delete(&first.path).await.is(200);
    assert!(!works(&own).await && works(&given).await);
}

#[tokio::test]
async fn tokens_that_ended_long_ago_take_no_memory_and_stay_ended() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let keeper = make(&server.admin, json!({"user": "ada", "role": "admin"})).await.holder;
    keeper.delete("/v1/tokens/1").await.is(200);
    let ageing = "
        insert into tokens select id, sha256(int8send(id)), 'bob', 'user', repeat('x', 200), now(), now()
        from generate_series(3::bigint, 100000) id;
        update tokens set created_at = created_at - interval '2 days'";
    server.sql().await.execute(ageing).await.unwrap();
    let before = server.memory("VmHWM");
    server.stop(Signal::TERM);
    server.resume().await;

    assert!(server.memory("VmHWM") < before + (20 << 20));
    server.admin.get("/v1/whoami").await.is(401);
    assert_eq!(keeper.get("/v1/tokens").await.is(200)["items"].as_array().unwrap().len(), 1001);
    assert_eq!(keeper.delete("/v1/tokens/3").await.is(200)["user"], "bob");
    assert_eq!(make(&keeper, json!({})).await.path, "/v1/tokens/100001");
}
