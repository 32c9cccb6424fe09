use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn bad_input_is_answered_with_its_cause() {
    let server = Server::with_gpus(8).await;
    let admin = &server.admin;
    let raw = async |body: String| {
        Reply::to(admin.request(Method::POST, "/v1/reservations").body(body)).await.unwrap()
    };
    for body in ["", "{", "{\"plan\": 7, oops", "plan=gpu"] {
        raw(body.into()).await.is_problem(400, "malformed");
    }
    raw("[]".into()).await.blames("body");
    raw(format!("\u{feff}{}", gpus(1, 1, (0, 9)))).await.is(201);
    raw(gpus(1, 1, (0, 9)).to_string().replace(":1,", ":1.0,")).await.is(201);
    raw(" ".repeat((8 << 20) + 1)).await.is_problem(413, "too_large");
    let stage =
        |more| json!({"stages": [with(json!({"resources": {"gpu": 1}, "duration": "1h"}), more)]});
    for (change, field) in [
        (json!({"colour": "red"}), "colour"),
        (json!({"plan": "nowhere"}), "plan"),
        (json!({"name": "a\u{0}b"}), "name"),
        (json!({"combine": "some"}), "combine"),
        (json!({"deadline": "2001-01-01T00:00:00Z"}), "deadline"),
        (json!({"earliest_start": after("400d"), "deadline": after("401d")}), "earliest_start"),
        (json!({"stages": []}), "stages"),
        (json!({"stages": [{"resources": {"gpu": 1}}]}), "stages[0].duration"),
        (stage(json!({"duration": "10h"})), "deadline"),
        (stage(json!({"duration": 60})), "stages[0].duration"),
        (stage(json!({"resources": {"gpu": 0.5}})), "stages[0].resources.gpu"),
        (stage(json!({"containers": -1})), "stages[0].containers"),
        (stage(json!({"containers": 4, "gang": 3})), "stages[0].gang"),
    ] {
        admin.book(with(gpus(1, 1, (0, 9)), change)).await.blames(field);
    }
    admin
        .put("/v1/reservations/1", with(gpus(1, 1, (0, 9)), json!({"id": "1", "colour": "red"})))
        .await
        .blames("colour");
    admin.put("/v1/plans/a%20b", json!({"capacity": {"gpu": 1}})).await.blames("name");
    admin.put("/v1/plans/gpu", json!({})).await.blames("capacity");
    admin.get("/v1/events/stream?cursor=9999").await.blames("cursor");
    admin.get("/v2").await.is_problem(404, "not_found");
    admin.delete("/v1/offers").await.is_problem(405, "method_not_allowed");
    assert!(admin.get("/healthz").await.headers.contains_key("x-request-id"));
    assert_eq!(
        admin.with_header("X-Request-Id", "mine").get("/healthz").await.headers["x-request-id"],
        "mine"
    );
}

#[tokio::test]
async fn the_served_document_is_the_committed_one_and_every_call_in_it_needs_a_token() {
    let server = Server::start().await;
    let stranger = User::new(&server.admin.url, "em_unknown");
    let served = stranger.get("/openapi.json").await.is(200);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/earmark.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, format!("{served:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert!(served == committed, "run this test with UPDATE_OPENAPI=1, and review the change");
    assert_eq!(served["openapi"], "3.1.0");
    assert!(!served.to_string().contains("allOf"), "its parts would refuse each other's fields");
    let plan = server.admin.get("/v1/plans/default").await.is(200);
    let described = &served["components"]["schemas"]["Plan"]["properties"];
    assert!(plan.as_object().unwrap().keys().all(|field| described[field].is_object()));
    for reference in
        served.to_string().split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next())
    {
        assert!(served.pointer(reference).is_some(), "{reference} is not defined");
    }
    for (path, methods) in served["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let call = stranger
                .request(method.to_uppercase().parse().unwrap(), &path.replace(['{', '}'], ""));
            let expected = if path.starts_with("/v1/") || path == "/metrics" { 401 } else { 200 };
            assert_eq!(Reply::to(call).await.unwrap().status, expected, "{method} {path}");
        }
    }
    let page = stranger.get("/docs/").await.is(200);
    assert!(
        page.as_str().unwrap().contains("swagger-ui-bundle.js")
            && !page.as_str().unwrap().contains("https://")
    );
    stranger.get("/docs/swagger-ui-bundle.js").await.is(200);
}
