//! `watch` and `webhook`.

use std::time::Duration;

use anyhow::Result;

use crate::{
    cli::{
        output::{Output, cell, joined, print},
        when,
    },
    client::Client,
    model::{EventId, Label, PlanName, ReservationId, UserName, WebhookId},
    wire::{Event, EventQuery, WebhookRequest},
};

#[derive(clap::Args)]
pub struct Watch {
    /// Only this kind, such as reservation.moved, or all of reservation
    #[arg(long)]
    kind: Option<Label>,
    /// Only in this plan
    #[arg(long)]
    plan: Option<PlanName>,
    /// Only about this reservation
    #[arg(long, value_name = "ID")]
    reservation: Option<ReservationId>,
    /// Only about what is yours
    #[arg(long)]
    mine: bool,
    /// Start after this event; 0 is the beginning [default: now]
    #[arg(long, value_name = "ID")]
    after: Option<EventId>,
}

impl Watch {
    /// With `--json`, each line is one document.
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { kind, plan, reservation, mine, after } = self;
        // Also without `--mine`, so that a wrong address fails at once and is not waited for.
        let user = client.whoami().await?.user;
        let owner = mine.then_some(user);
        let mut watch = client.watch(EventQuery {
            kind,
            plan,
            reservation,
            owner,
            cursor: after.map(|id| id.to_string()),
            limit: None,
        });
        loop {
            match watch.next().await {
                Ok(event) if output.json => print(&serde_json::to_string(&event)?)?,
                Ok(event) => print(&describe(&event))?,
                Err(error) if error.is_passing() => {
                    tokio::time::sleep(Duration::from_millis(500)).await
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn describe(event: &Event) -> String {
    let parts = [
        event.subject.as_deref().map(when::localise),
        event.reservation.map(|id| format!("reservation {id}")),
        event.plan.as_ref().map(|plan| format!("in plan {plan}")),
        (event.actor != UserName::SERVER).then(|| format!("by {}", event.actor)),
    ];
    format!(
        "{}  {}  {}: {}",
        event.id,
        when::show(event.at),
        event.kind,
        joined(parts.iter().flatten(), ", ")
    )
}

#[derive(clap::Subcommand)]
pub enum Webhook {
    /// List webhooks, and how far each has got
    List,
    /// Send events to an address, and print the secret of their signatures
    Add {
        #[arg(id = "address", value_name = "URL")]
        url: String,
        /// Only this kind, such as reservation.moved, or all of reservation; may be repeated
        #[arg(long)]
        kind: Vec<Label>,
        /// Only in this plan
        #[arg(long)]
        plan: Option<PlanName>,
    },
    /// Stop sending
    Remove { id: WebhookId },
}

impl Webhook {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::List => output.list(
                client.webhooks().await?,
                "No webhooks.",
                ["ID", "URL", "KINDS", "PLAN", "REACHED", "ERROR"],
                |one| {
                    [
                        one.id.to_string(),
                        one.url.escape_debug().to_string(),
                        joined(&one.kinds, ", "),
                        cell(&one.plan),
                        one.delivered_until.to_string(),
                        cell(&one.last_error),
                    ]
                },
            ),
            Self::Add { url, kind, plan } => output.show(
                &client.add_webhook(&WebhookRequest { url, kinds: kind, plan }).await?,
                |made| cell(&made.secret),
            ),
            Self::Remove { id } => {
                client.remove_webhook(id).await?;
                output.show(&serde_json::json!({"id": id}), |_| format!("Removed webhook {id}."))
            }
        }
    }
}
