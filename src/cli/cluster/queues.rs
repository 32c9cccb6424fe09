//! `queues`, `queues set` and `queues remove`.

use anyhow::Result;

use crate::{
    cli::output::{Output, cell},
    client::Client,
    model::{Duration, Policy, QueuePath, QueueSettings, QueueState, Share},
};

#[derive(clap::Args)]
pub struct Queues {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a queue, or change what is given of one; `apply` sets everything else
    Set(Box<Set>),
    /// Remove a queue that holds nothing
    Remove { path: QueuePath },
}

#[derive(clap::Args)]
struct Set {
    path: QueuePath,
    /// What it can always get, such as 30% or gpu=8
    #[arg(long, value_name = "SHARE")]
    guarantee: Option<Share>,
    /// What it never goes above
    #[arg(long, value_name = "SHARE")]
    maximum: Option<Share>,
    /// Its part of spare capacity, relative to its siblings [default: 1]
    #[arg(long, value_name = "N")]
    weight: Option<u32>,
    /// The order of its applications: fifo, fair or drf [default: fifo]
    #[arg(long)]
    policy: Option<Policy>,
    /// open, or stopped to take no new applications
    #[arg(long)]
    state: Option<QueueState>,
    /// The time limit of an application that states none
    #[arg(long, value_name = "DURATION")]
    default_time_limit: Option<Duration>,
    /// The longest time limit that one may state
    #[arg(long, value_name = "DURATION")]
    max_time_limit: Option<Duration>,
}

impl Queues {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self.command {
            None => output.list(
                client.queues().await?,
                "",
                ["QUEUE", "ENTITLEMENT", "USED", "PENDING", "GUARANTEE", "MAXIMUM", "WEIGHT"],
                |queue| {
                    let QueueSettings { guarantee, maximum, weight, .. } = &queue.settings;
                    [
                        queue.path.to_string(),
                        cell(&queue.entitlement),
                        queue.used.to_string(),
                        queue.pending.to_string(),
                        cell(guarantee),
                        cell(maximum),
                        weight.to_string(),
                    ]
                },
            ),
            Some(Command::Set(set)) => {
                let Set {
                    path,
                    guarantee,
                    maximum,
                    weight,
                    policy,
                    state,
                    default_time_limit,
                    max_time_limit,
                } = *set;
                let old = client.queues().await?.into_iter().find(|queue| queue.path == path);
                let old = old.map(|queue| queue.settings).unwrap_or_default();
                let settings = QueueSettings {
                    guarantee: guarantee.or(old.guarantee),
                    maximum: maximum.or(old.maximum),
                    weight: weight.unwrap_or(old.weight),
                    policy: policy.unwrap_or(old.policy),
                    state: state.unwrap_or(old.state),
                    default_time_limit: default_time_limit.or(old.default_time_limit),
                    max_time_limit: max_time_limit.or(old.max_time_limit),
                    ..old
                };
                output.show(&client.set_queue(&path, &settings).await?, |_| {
                    format!("Set queue {path}.")
                })
            }
            Some(Command::Remove { path }) => {
                client.remove_queue(&path).await?;
                output
                    .show(&serde_json::json!({"path": path}), |_| format!("Removed queue {path}."))
            }
        }
    }
}
