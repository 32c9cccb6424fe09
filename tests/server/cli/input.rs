//! The command line and the API take the same documents.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_count_may_be_a_float_or_text() {
    let server = Server::with_gpus(64).await;
    for count in [json!(4.0), json!("4")] {
        let stage = json!({"resources": {"gpu": count}, "containers": count, "duration": "2H"});
        let request = json!({"plan": "gpu", "priority": "0", "stages": [stage]});
        let file = server.file("request.json", &format!("\u{feff}{request}"));
        let booked = server.cli(&format!("book --json --file {file}")).json();
        assert_eq!(booked["stages"][0]["containers"], 4);
        assert_eq!(server.admin.book(request).await.is(201)["stages"], booked["stages"]);

        let settings = format!("[plans.other]\ncapacity.gpu = 1\nmax_priority = {count}\n");
        server.cli(&format!("apply {}", server.file("plans.toml", &settings))).ok();
        assert_eq!(server.cli("plan show other --json").json()["max_priority"], 4);
    }
    let request = r#"{"stages": [{"resources": {"gpu": 1}, "containers": 4.5, "duration": "1h"}]}"#;
    let file = server.file("request.json", request);
    server.cli(&format!("book --file {file}")).fails(2, "stages[0].containers: 4.5 is no whole");
}

#[tokio::test]
async fn what_show_prints_can_be_edited_and_sent_back() {
    let server = Server::with_gpus(1).await;
    let booked = server.admin.book(gpus(1, 1, (0, 1))).await.is(201);
    let file = server.file("shown.json", &with(booked, json!({"name": "new"})).to_string());
    assert_eq!(server.cli(&format!("update 1 --json --file {file}")).json()["name"], "new");
    server.cli(&format!("book --file {file}")).fails(2, "unknown field");
}

#[tokio::test]
async fn memory_is_never_booked_in_bytes_by_a_slip() {
    let server = Server::start().await;
    server.cli("book --memory 4000m --for 1h").fails(2, "mebibytes are Mi");
    server.cli("book --resource memory=4000 --for 1h").fails(2, "4000Mi");
    let request = json!({"stages": [{"resources": {"memory": "4000m"}, "duration": "1h"}]});
    let problem = server.admin.book(request).await.is(422);
    assert!(problem["detail"].as_str().unwrap().contains("mebibytes are Mi"), "{problem}");
}
