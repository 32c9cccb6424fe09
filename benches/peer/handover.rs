//! How long after its slot opens the last process of a gang runs, when borrowers that ignore
//! SIGTERM fill two real workers.

use earmark::model::Duration;
use serde_json::json;

use crate::support::{STUBBORN, Server, Worker, after};

const ROUNDS: usize = 100;
const GANG: usize = 4;

#[tokio::main(flavor = "current_thread")]
pub async fn measure() {
    let server = Server::start_with(&["--no-worker"]).await;
    let _workers = [Worker::join(&server, "n1").await, Worker::join(&server, "n2").await];
    server.cli("plan set default --grace 200ms").ok();
    let admin = &server.admin;
    let borrower = admin.job(STUBBORN, GANG as u32, 1, json!({})).await;
    let mut delays = Vec::new();
    for round in 1..=ROUNDS {
        admin.printed(&borrower, "start", GANG * round).await;
        let start = after("300ms");
        let holder = admin
            .job_in_slot(
                "echo start $(date +%s%3N)",
                GANG as u32,
                start,
                Duration::from_millis(300),
            )
            .await;
        let started = admin.printed(&holder, "start", GANG).await;
        delays.push(started.iter().max().unwrap() - start.millis());
    }
    delays.sort_unstable();
    println!(
        "\nHand-over, {ROUNDS} times: median {} ms, worst {} ms",
        delays[ROUNDS / 2],
        delays[ROUNDS - 1]
    );
}
