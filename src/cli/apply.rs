//! `apply`, and telling who loses by a change.

use std::path::PathBuf;

use anyhow::Result;

use super::{
    error::Usage,
    files::read_configuration,
    output::{Output, cell, joined},
    reservations::{state_of, summary},
    when,
};
use crate::{
    client::Client,
    model::Configuration,
    wire::{Applied, ApplyOptions, Cleared, Reservation},
};

#[derive(clap::Args)]
pub struct Apply {
    /// A TOML file with [groups], [queues."root.NAME"] and [plans.NAME]; - is standard input
    file: PathBuf,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Go ahead even if reservations lose their time
    #[arg(long)]
    force: bool,
}

impl Apply {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { file, dry_run, force } = self;
        let configuration = read_configuration(&file)?;
        // This is what a failed export leaves.
        if configuration == Configuration::default() {
            return Err(Usage(format!("{} has no group, queue or plan", file.display())).into());
        }
        let applied = client.apply(&configuration, ApplyOptions { dry_run, force }).await?;
        output.show(&applied, |Applied { items, hit, cleared }| {
            let effects = items
                .iter()
                .map(|effect| format!("{} {}: {}", effect.kind, effect.name, effect.outcome));
            let note = dry_run.then(|| "Nothing was changed.".into());
            let losses = describe_hits(hit).chain(describe_cleared(cleared));
            joined(effects.chain(losses).chain(note), "\n")
        })
    }
}

pub fn describe_hits(hit: &[Reservation]) -> impl Iterator<Item = String> {
    hit.iter().map(|one| {
        format!(
            "{} It is {}: {}.",
            summary("Hit", one),
            state_of(one),
            when::localise(&cell(&one.reason))
        )
    })
}

pub fn describe_cleared(cleared: &[Cleared]) -> impl Iterator<Item = String> {
    cleared.iter().map(|Cleared { application, name, owner, node }| {
        let name = name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("Job {application}{name} of {owner} must leave {node} by then, and queues again.")
    })
}
