//! The commands about what has happened.

mod database;
mod events;
mod report;
mod table;

use anyhow::Result;

use super::globals::Globals;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a common report
    Report(report::Report),
    /// Run a query on the reporting schema, under a read-only login
    Sql(database::Sql),
    /// Make or remove a read-only database login, for a BI tool
    Login(database::Login),
    /// Print events as they happen
    Watch(events::Watch),
    /// List, add and remove webhooks
    #[command(subcommand)]
    Webhook(events::Webhook),
    /// Delete old history
    Prune(database::Prune),
}

impl Command {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let output = globals.output();
        match self {
            Self::Report(report) => report.run(&globals.client()?, output).await,
            Self::Sql(sql) => sql.run(&globals.data_dir()?, output).await,
            Self::Login(login) => login.run(&globals.data_dir()?, output).await,
            Self::Watch(watch) => watch.run(&globals.client()?, output).await,
            Self::Webhook(webhook) => webhook.run(&globals.client()?, output).await,
            Self::Prune(prune) => prune.run(&globals.data_dir()?, output).await,
        }
    }
}
