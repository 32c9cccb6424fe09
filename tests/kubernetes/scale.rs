//! 1,000 nodes and 200 tenants. It takes minutes.

use std::{collections::BTreeMap, time::Duration};

use futures_util::{StreamExt, stream};
use serde_json::{Map, json};

use crate::{control_plane::ControlPlane, objects::*, support::*};

pub async fn an_idle_follower_only_watches(cluster: &mut ControlPlane) {
    let cluster = &*cluster;
    let tenants: Vec<_> = (0..200).map(|index| format!("team{index}")).collect();
    let adding = stream::iter(&tenants)
        .for_each_concurrent(16, |name| cluster.add_namespace(name, json!({"earmark/tenant": ""})));
    adding.await;
    let adding = stream::iter(0..1000).for_each_concurrent(16, async |index| {
        let node = format!("n{index}");
        cluster.add_node(&node, "gpu").await;
        for guest in 0..4 {
            let spec = with(borrower(1), json!({"nodeName": node}));
            cluster.create(&path("batch", "pods"), pod(&format!("{node}-{guest}"), spec)).await;
        }
    });
    adding.await;
    let server = follower("").await;
    let namespaces = Map::from_iter(tenants.iter().map(|name| (name.clone(), json!([name]))));
    let plan = json!({"follow": {"pool": "gpu"}, "grace": "3s", "target": {"kind": "kubernetes", "namespaces": namespaces}});
    server.admin.put("/v1/plans/gpu", plan).await.is(200);
    for name in &tenants {
        server.admin.book(with(slot(2, 4, now(), "2h"), json!({"owner": name}))).await.is(201);
    }
    for name in &tenants {
        cluster.until_quota(name, "pods", "2").await;
        cluster.add_workload(name, "deployments", 2, tenant(4)).await;
    }
    for name in &tenants {
        until("the tenant runs", async || cluster.bound(name).await.len() == 2).await;
    }
    until("the holds are gone", async || cluster.pods("earmark").await.is_empty()).await;
    let mut before = 0;
    until("the follower is at rest", async || {
        tokio::time::sleep(Duration::from_secs(5)).await;
        std::mem::replace(&mut before, cluster.writes().len()) == before
    })
    .await;

    let before = cluster.calls().len();
    let mut passes = BTreeMap::new();
    for _ in 0..130 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let health = health(&server).await;
        assert_eq!((&health["healthy"], &health["shortfall"]), (&json!(true), &json!([])));
        passes.insert(time(&health["last_pass"]), health["last_pass_seconds"].as_f64().unwrap());
    }
    let (watches, others): (Vec<_>, Vec<_>) =
        cluster.calls().split_off(before).into_iter().partition(|(verb, _)| verb == "watch");
    println!(
        "  in 130 s: {} watches and {others:?}; passes took {:.3?} s",
        watches.len(),
        passes.values()
    );
    assert!(
        watches.len() <= 3 * 9
            && others.len() <= 3
            && others.iter().all(|(_, path)| path == "/version")
    );
}
