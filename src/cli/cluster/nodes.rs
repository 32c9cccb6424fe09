//! `nodes`, `drain` and `account`.

use anyhow::Result;
use serde_json::json;

use crate::{
    cli::{
        globals::Globals,
        output::{Output, cell, joined},
    },
    client::Client,
    model::{AccountName, NodeName, Role, UserName, cluster::NodeState},
    wire::{Node, TokenRequest},
};

#[derive(clap::Args)]
pub struct Nodes {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a token for a new node, and print the command with which it joins
    Add { name: NodeName },
    /// Forget a node that is gone for good
    Remove { name: NodeName },
}

fn state(node: &Node) -> String {
    let mut parts = vec![node.state.to_string()];
    if !node.devices_out.is_empty() {
        parts.push(format!("without GPU {}", joined(&node.devices_out, ", ")));
    }
    if node.state != NodeState::Maintenance && !node.in_maintenance.is_empty() {
        parts.push(format!("with {} in maintenance", node.in_maintenance));
    }
    parts.join(", ")
}

impl Nodes {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let client = globals.client()?;
        let output = globals.output();
        match self.command {
            None => output.list(
                client.nodes().await?,
                "No nodes.",
                ["NAME", "STATE", "CAPACITY", "USED", "LIMITS", "RACK", "LABELS"],
                |node| {
                    let labels = joined(
                        node.labels.iter().map(|(name, value)| format!("{name}={value}")),
                        ", ",
                    );
                    [
                        node.name.to_string(),
                        state(node),
                        node.capacity.to_string(),
                        node.used.to_string(),
                        if node.enforces_limits { "enforced" } else { "not enforced" }.into(),
                        cell(&node.rack),
                        labels,
                    ]
                },
            ),
            Some(Command::Add { name }) => {
                let made = client
                    .create_token(&TokenRequest {
                        user: Some(name.as_str().parse()?),
                        role: Role::Node,
                        ..TokenRequest::default()
                    })
                    .await?;
                let url = globals.public_url().replace('\'', "%27");
                output.show(&made, |made| {
                    format!(
                        "EARMARK_URL='{url}' EARMARK_TOKEN={} earmark worker --name={name}",
                        made.token
                    )
                })
            }
            Some(Command::Remove { name }) => {
                client.remove_node(&name).await?;
                output.show(&json!({"name": name}), |_| format!("Removed node {name}."))
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Drain {
    name: NodeName,
    /// Only the GPU with this index
    #[arg(long, value_name = "INDEX")]
    gpu: Option<u16>,
    /// Put it back in service
    #[arg(long)]
    undo: bool,
}

impl Drain {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let node = client.drain(&self.name, self.gpu, !self.undo).await?;
        output.show(&node, |node| {
            format!("Node {} is {}. Containers on it: {}.", node.name, state(node), node.containers)
        })
    }
}

#[derive(clap::Subcommand)]
pub enum Account {
    /// List users and their accounts
    List,
    /// Have a user's commands run under an account that every node has
    Set { user: UserName, account: AccountName },
    /// Let a user run no more commands
    Remove { user: UserName },
}

impl Account {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::List => {
                output.list(client.accounts().await?, "No accounts.", ["USER", "ACCOUNT"], |one| {
                    [one.user.to_string(), one.account.to_string()]
                })
            }
            Self::Set { user, account } => output
                .show(&client.set_account(&user, account).await?, |one| {
                    format!("The commands of {user} run as {}.", one.account)
                }),
            Self::Remove { user } => {
                client.remove_account(&user).await?;
                output.show(&json!({"user": user}), |_| format!("Removed the account of {user}."))
            }
        }
    }
}
