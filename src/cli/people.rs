//! `token` and `group`.

use anyhow::Result;

use super::{
    output::{Output, cell, joined},
    when,
};
use crate::{
    client::Client,
    model::{Duration, GroupName, Label, Role, TokenId, UserName},
    wire::TokenRequest,
};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print its secret, which is never shown again
    Create {
        /// Whose it is [default: yours]
        user: Option<UserName>,
        /// user or admin
        #[arg(long, default_value = "user")]
        role: Role,
        /// How long it lasts, such as 90d [default: as long as your own]
        #[arg(long, value_name = "DURATION")]
        expires_in: Option<Duration>,
        /// A note of what it is for
        #[arg(long)]
        name: Option<Label>,
    },
    /// List tokens, without their secrets
    List,
    /// End a token, by the id that `list` shows
    Revoke { id: TokenId },
}

impl TokenCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::Create { user, role, expires_in, name } => {
                let request = TokenRequest { user, role, name, expires_in, expires_at: None };
                output.show(&client.create_token(&request).await?, |made| made.token.clone())
            }
            Self::List => output.list(
                client.tokens().await?,
                "No tokens.",
                ["ID", "USER", "ROLE", "MADE", "ENDS", "NAME"],
                |token| {
                    let ends = token
                        .revoked_at
                        .map(|_| "revoked".into())
                        .or(token.expires_at.map(when::show));
                    let made = when::show(token.created_at);
                    [
                        token.id.to_string(),
                        token.user.to_string(),
                        token.role.to_string(),
                        made,
                        cell(&ends),
                        cell(&token.name),
                    ]
                },
            ),
            Self::Revoke { id } => output.show(&client.revoke_token(id).await?, |revoked| {
                let user = &revoked.details.user;
                match &revoked.also_revoked[..] {
                    [] => format!("Revoked token {id} of {user}."),
                    others => format!(
                        "Revoked token {id} of {user}, and with it {}.",
                        joined(others, ", ")
                    ),
                }
            }),
        }
    }
}

#[derive(clap::Subcommand)]
pub enum GroupCommand {
    /// List groups and their members
    List,
    /// Add a group, or replace its members
    Set { name: GroupName, members: Vec<UserName> },
    /// Remove a group that no plan names
    Remove { name: GroupName },
}

impl GroupCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::List => {
                output.list(client.groups().await?, "No groups.", ["NAME", "MEMBERS"], |group| {
                    [group.name.to_string(), joined(&group.members, ", ")]
                })
            }
            Self::Set { name, members } => output
                .show(&client.set_group(&name, members.into_iter().collect()).await?, |_| {
                    format!("Set group {name}.")
                }),
            Self::Remove { name } => {
                client.remove_group(&name).await?;
                output
                    .show(&serde_json::json!({"name": name}), |_| format!("Removed group {name}."))
            }
        }
    }
}
