//! Who may do what, in earmark and in the cluster.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    control_plane::{ACCOUNT, ControlPlane},
    objects::*,
    support::*,
};

pub async fn a_dry_run_changes_nothing_and_no_plan_means_no_calls(cluster: &mut ControlPlane) {
    cluster.add_node("n1", "gpu").await;
    cluster.create(&path("batch", "pods"), pod("guest", borrower(8))).await;
    cluster.until_bound("batch", &["n1"]).await;
    let calls = cluster.calls().len();
    let writes = cluster.writes().len();
    let plain = Server::with_gpus(8).await;
    plain.admin.book(gpus(1, 1, (0, 9))).await.is(201);
    plain
        .admin
        .book(with(gpus(1, 1, (0, 9)), json!({"namespace": "ada"})))
        .await
        .blames("namespace");
    assert_eq!(health(&plain).await["kind"], "none");
    let builtin = plain.admin.get("/v1/plans/default/target").await.is(200);
    assert_eq!((&builtin["kind"], &builtin["healthy"]), (&json!("builtin"), &json!(true)));
    drop(plain);
    assert_eq!(cluster.calls()[calls..], []);

    let server = follower("--target-dry-run").await;
    let ada = server.admin.user("ada").await;
    ada.book(slot(1, 8, now(), "1h")).await.is(201);
    let would = json!([
        "close the quota of ada",
        "close the quota of bob",
        "close the quota of eve",
        "hold cpu=1, gpu=8 on n1",
        "evict pod batch/guest from n1",
    ]);
    until("the steps are listed", async || health(&server).await["would"] == would).await;
    let shown = ada.get("/v1/plans/gpu/target").await.is(200);
    assert_eq!((&shown["dry_run"], &shown["would"]), (&json!(true), &json!([])));
    assert!(server.cli("plan show gpu").ok().contains("evict pod batch/guest from n1"));
    assert_eq!(cluster.writes()[writes..], []);
    server.cli("plan set gpu --target-dry-run=false").ok();
    until("the borrower leaves", async || cluster.bound("batch").await.is_empty()).await;
}

pub async fn only_those_who_are_mapped_book_and_use_the_class(cluster: &mut ControlPlane) {
    cluster.add_node("n1", "gpu").await;
    let server = follower("--namespace bob=bob,eve").await;
    let admin = &server.admin;
    let later = slot(1, 1, after("1h"), "1h");
    let ada = admin.user("ada").await;
    let eve = admin.user("eve").await;
    let for_namespace = |name| with(later.clone(), json!({"namespace": name}));
    admin.user("zoe").await.book(later.clone()).await.is_problem(403, "forbidden");
    ada.book(for_namespace("bob")).await.is_problem(403, "forbidden");
    eve.book(later.clone()).await.blames("namespace");
    eve.book(for_namespace("bob")).await.is(201);
    assert_eq!(eve.put("/v1/reservations/1", later.clone()).await.is(200)["namespace"], "bob");
    eve.put("/v1/reservations/1", for_namespace("ada")).await.is_problem(403, "forbidden");

    let plan =
        with(admin.get("/v1/plans/gpu").await.is(200), json!({"access": {"administer": ["ada"]}}));
    admin.put("/v1/plans/gpu", plan.clone()).await.is(200);
    let mapping = |namespaces| {
        with(plan.clone(), json!({"target": {"kind": "kubernetes", "namespaces": namespaces}}))
    };
    ada.put("/v1/plans/gpu", mapping(json!({"bob": ["ada"]}))).await.is_problem(403, "forbidden");
    for wrong in [json!({"kube-system": ["ada"]}), json!({"ada": ["group:none"]})] {
        admin.put("/v1/plans/gpu", mapping(wrong)).await.blames("target.namespaces");
    }
    admin
        .put("/v1/plans/total", json!({"capacity": {"gpu": 8}, "target": {"kind": "kubernetes"}}))
        .await
        .blames("follow");

    let foreign = json!({"metadata": {"name": "earmark"}, "spec": {"hard": {"pods": "7"}}});
    cluster.create(&path("batch", "resourcequotas"), foreign).await;
    server.cli("plan set gpu --namespace batch=ada --namespace nowhere=ada").ok();
    let problem = "batch has a quota called earmark that earmark did not make (and 1 more)";
    until("both are reported", async || health(&server).await["problem"] == problem).await;
    assert_eq!(cluster.get(&quota_path("batch")).await.body["spec"]["hard"], json!({"pods": "7"}));
    cluster.delete(&quota_path("batch")).await;

    cluster.until_quota("ada", "pods", "0").await;
    let critical = with(borrower(1), json!({"priorityClassName": "system-cluster-critical"}));
    for (namespace, spec, saying) in [
        ("ada", tenant(0), "exceeded quota"),
        ("batch", tenant(1), "for namespaces with the label earmark/tenant"),
        ("ada", with(tenant(1), json!({"schedulingGates": []})), "needs schedulingGates"),
        ("ada", critical.clone(), "could take reserved room"),
        ("batch", critical, "could take reserved room"),
    ] {
        refused(
            cluster.call(Method::POST, &path(namespace, "pods"), pod("work", spec)).await,
            saying,
        );
    }

    // A pod that is too large for its container stays behind its gate.
    ada.book(with(slot(2, 1, now(), "1h"), json!({"namespace": "ada"}))).await.is(201);
    cluster.until_quota("ada", "pods", "2").await;
    cluster.create(&path("ada", "pods"), pod("work", tenant(2))).await;
    let too_large = "ada/work asks for cpu=1, gpu=2, but a container has cpu=1, gpu=1";
    until("the cause is shown", async || {
        health(&server).await["shortfall"][0]["detail"] == too_large
    })
    .await;
    assert!(server.cli("plan target gpu").ok().contains(too_large));
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:aggregate-to-edit"});
    let binding = json!({"metadata": {"name": "ada"}, "roleRef": role, "subjects": [{"kind": "User", "name": "ada"}]});
    cluster.create("/apis/rbac.authorization.k8s.io/v1/namespaces/ada/rolebindings", binding).await;
    let acting = async |user: &str, method, path: String, body: Value| {
        Reply::to(cluster.request(method, &path).header("impersonate-user", user).json(&body))
            .await
            .unwrap()
    };
    let work = path("ada", "pods") + "/work";
    until("she may edit", async || {
        acting("ada", Method::PATCH, work.clone(), json!({})).await.status == 200
    })
    .await;
    let lifting = json!({"spec": {"schedulingGates": []}});
    refused(acting("ada", Method::PATCH, work, lifting).await, "only earmark lifts");
    let hold = pod("hold", with(borrower(1), json!({"priorityClassName": "earmark-hold"})));
    refused(
        acting("ada", Method::POST, path("ada", "pods"), hold).await,
        "could take reserved room",
    );

    cluster.create(&path("kube-system", "pods"), pod("agent", borrower(0))).await;
    cluster.add_workload("eve", "statefulsets", 0, tenant(1)).await;
    for (method, path, body, saying) in [
        (
            Method::DELETE,
            path("kube-system", "pods") + "/agent",
            json!({}),
            "leaves kube-system alone",
        ),
        (
            Method::PATCH,
            path("eve", "statefulsets") + "/work",
            json!({"spec": {"replicas": 1}}),
            "only annotates",
        ),
        (
            Method::POST,
            path("eve", "resourcequotas"),
            json!({"metadata": {"name": "other"}}),
            "only its own quota",
        ),
        (Method::PATCH, "/api/v1/nodes/n1".into(), json!({}), "cannot patch"),
    ] {
        refused(acting(ACCOUNT, method, path, body).await, saying);
    }
}

#[track_caller]
fn refused(reply: Reply, saying: &str) {
    assert!(reply.status >= 400 && reply.body["message"].to_string().contains(saying), "{reply:?}");
}
