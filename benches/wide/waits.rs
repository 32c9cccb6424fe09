//! The longest wait of a small booking, while another call does something long to a large plan.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use sqlx::Executor;

use crate::{support::*, workload};

const NODES: usize = 500;
const RESERVATIONS: usize = 100_000;
/// So many days of the plan are full.
const DAYS: i64 = 41;
/// Between two small bookings of one user.
const PAUSE: Duration = Duration::from_millis(2);
/// What a change sets off, such as a retry of those at risk, counts too.
const AFTERMATH: Duration = Duration::from_secs(1);

struct Bench {
    admin: User,
    in_another_plan: User,
    in_the_same_plan: User,
}

/// In milliseconds. A refusal is an answer too.
async fn longest_wait(user: &User, plan: &str, is_over: &Cell<bool>) -> f64 {
    let mut longest = Duration::ZERO;
    for day in (0..DAYS).cycle().take_while(|_| !is_over.get()) {
        let began = Instant::now();
        let reply = user.book(workload::small_request(plan, day)).await;
        longest = longest.max(began.elapsed());
        assert!(matches!(reply.status, 201 | 409 | 422), "{}", reply.body);
        tokio::time::sleep(PAUSE).await;
    }
    longest.as_secs_f64() * 1000.0
}

impl Bench {
    async fn row(&self, name: &str, work: impl Future<Output = ()>) {
        let is_over = Cell::new(false);
        let working = async {
            let began = Instant::now();
            work.await;
            let took = began.elapsed().as_secs_f64() * 1000.0;
            tokio::time::sleep(AFTERMATH).await;
            is_over.set(true);
            took
        };
        let (took, other, same) = tokio::join!(
            working,
            longest_wait(&self.in_another_plan, "small", &is_over),
            longest_wait(&self.in_the_same_plan, "default", &is_over),
        );
        println!("| {name} | {took:.0} | {other:.0} | {same:.0} |");
    }

    /// The reply is not parsed, since that would hold up the small bookings here in the client.
    async fn call(&self, name: &str, call: &str, body: Value, status: u16) {
        let (method, path) = call.split_once(' ').unwrap();
        let calling = async {
            let request = self.admin.request(method.parse().unwrap(), path).json(&body);
            let reply = request.send().await.unwrap();
            assert_eq!(reply.status(), status, "{call}: {:?}", reply.text().await);
            reply.bytes().await.unwrap();
        };
        self.row(name, calling).await;
    }

    /// In a cluster of this size, the plan follows after the reply.
    async fn change_node(&self, name: &str, change: impl Future<Output = Reply>) {
        let version = async || self.admin.get("/v1/plans/default").await.body["version"].clone();
        let before = version().await;
        let changing = async {
            assert!(change.await.status < 300);
            eventually("the plan follows", async || (version().await != before).then_some(()))
                .await;
        };
        self.row(name, changing).await;
    }
}

fn with_maintenance(end: i64) -> Value {
    let outage = |node| json!({"node": format!("n{node}"), "start": hour(0), "end": hour(end)});
    let node = |number| with(workload::node(), json!({"name": format!("n{number}")}));
    let mut plan = workload::plan();
    plan["nodes"] = (0..NODES / 2).map(node).collect();
    plan["capacity_changes"] = (0..NODES / 2).map(outage).collect();
    plan
}

pub async fn measure() {
    let server = Server::start_with(&["--no-worker", "--node-timeout", "1d"]).await;
    let admin = server.admin.clone();
    workload::set_up(&admin, NODES).await;
    workload::book(&admin, NODES, 0..RESERVATIONS).await;
    server.sql().await.execute("vacuum analyze").await.unwrap();
    let bench = Bench {
        in_another_plan: admin.user("ada").await,
        in_the_same_plan: admin.user("bob").await,
        admin: admin.clone(),
    };
    println!("| Milliseconds | The call | Wait in another plan | In the same plan |");
    println!("|---|---|---|---|");
    bench.row("Nothing", async {}).await;
    questions(&bench).await;

    bench.change_node("A node joins", admin.put("/v1/nodes/new", workload::node())).await;
    bench.change_node("A node is lost", admin.delete("/v1/nodes/n499")).await;
    let set =
        async |name, plan| bench.call(name, "PUT /v1/plans/default?force=true", plan, 200).await;
    set("The horizon changes", with(workload::plan(), json!({"horizon": "300d"}))).await;
    let quota = json!({"peak": "9%", "average": "6%", "window": "14d"});
    set("A quota changes", with(workload::plan(), json!({"quota": quota}))).await;

    set("Forced maintenance of half the nodes, for a day", with_maintenance(24)).await;
    set("The same for as long as the plan is full", with_maintenance(24 * DAYS)).await;
    bench.call("Removing the plan", "DELETE /v1/plans/default?force=true", Value::Null, 200).await;
}

async fn questions(bench: &Bench) {
    let request = |containers: u32| {
        let stage = json!({"resources": {"gpu": 8}, "containers": containers, "duration": "2h"});
        json!({"stages": [stage], "earliest_start": hour(48), "deadline": hour(120)})
    };
    bench.call("Offers", "POST /v1/offers", request(45), 200).await;
    bench.call("A refusal, with its offers", "POST /v1/reservations", request(45), 409).await;
    let maintenance = json!({"plans": {"default": with_maintenance(24 * DAYS)}});
    bench.call("A dry run of maintenance", "POST /v1/apply?dry_run=true", maintenance, 200).await;
    let month = format!("from={}&to={}", hour(0), hour(24 * 31));
    let calendar = format!("GET /v1/plans/default/calendar?{month}&resource=gpu");
    bench.call("The calendar of a month", &calendar, Value::Null, 200).await;
    let report = format!("GET /v1/reports/users?{month}");
    bench.call("A month's report by user", &report, Value::Null, 200).await;
}
