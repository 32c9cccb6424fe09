//! The commands about what has happened.

mod database;
mod events;
mod report;

use anyhow::Result;
use serde_json::Value;

use super::{
    globals::Globals,
    output::{self, Output},
};
use crate::model::Table;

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

fn show(
    table: &Table,
    as_csv: bool,
    output: Output,
    for_people: impl Fn(&str) -> String,
) -> Result<()> {
    if as_csv {
        return output::print(table.to_csv().trim_end_matches('\n'));
    }
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => for_people(text),
        other => other.to_string(),
    };
    let rows = table.rows().map(|row| row.map(cell).collect());
    output.show(table, |table| {
        output::aligned(
            std::iter::once(
                table.columns.iter().map(|name| name.to_uppercase()).collect::<Vec<_>>(),
            )
            .chain(rows),
        )
    })
}
