//! A node that speaks the worker's protocol, and runs nothing.

use std::collections::BTreeSet;

use crate::{
    client::{Client, Result},
    model::{
        Duration, NodeName,
        cluster::{Chunk, Exit, Phase, Report, Stream},
    },
};

/// A container with this command lasts until it is stopped. Any other ends at once.
pub const LASTING: &str = "simulated-work";

pub async fn pretend(client: Client, name: NodeName) {
    let mut report = Report::default();
    loop {
        if step(&client, &name, &mut report).await.is_err() {
            tokio::time::sleep(Duration::SECOND.into()).await;
        }
    }
}

async fn step(client: &Client, name: &NodeName, report: &mut Report) -> Result<()> {
    let orders = client.heartbeat(name, report).await?;
    let was_running: BTreeSet<_> = report.running.iter().copied().collect();
    let mut next = Report { epoch: orders.epoch, version: orders.version, ..Report::default() };
    let mut output = Vec::new();
    for order in orders.containers {
        let is_new = !was_running.contains(&order.id);
        if is_new {
            let text = format!("{name} is a simulated node, so no command really ran.\n");
            output.push(Chunk {
                container: order.id,
                position: 0,
                stream: Stream::Stderr,
                data: text.into(),
            });
        }
        let lasts = !is_new || order.ask.is_some_and(|ask| ask.command == [LASTING]);
        if lasts && order.phase < Phase::Stop {
            next.running.push(order.id);
        } else {
            next.ended.push(Exit { id: order.id, exit_code: Some(0) });
        }
    }
    if !output.is_empty() {
        client.send_output(name, &output).await?;
    } else if next.ended.is_empty() {
        next.wait = Duration::SECOND.times(10);
    }
    *report = next;
    Ok(())
}
