//! `apply`, and reading the files that commands name.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::Deserialize;

use super::{
    Output,
    exit::Usage,
    output::{cell, joined},
    reservations::{state_of, summary},
    when,
};
use crate::{
    client::Client,
    input::AnyNumbers,
    model::Configuration,
    wire::{self, Applied, ApplyOptions, Cleared, Reservation},
};

/// Twice what the server takes, so that the server's limit is the one that counts.
const LARGEST_FILE: u64 = 16 << 20;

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

pub fn read_configuration(path: &Path) -> Result<Configuration> {
    let wrong = |error: toml::de::Error| {
        Usage(format!("{}: {}", path.display(), error.to_string().trim_end()))
    };
    let text = read_text(path)?;
    let mut document = toml::Value::Table(text.parse().map_err(wrong)?);
    // Only errors from the text itself can point at a line.
    let read = if quote_times(&mut document) {
        wire::Configuration::deserialize(AnyNumbers(document))
    } else {
        wire::Configuration::deserialize(AnyNumbers(
            toml::Deserializer::parse(&text).map_err(wrong)?,
        ))
    };
    Ok(read.map_err(wrong)?.into())
}

/// Makes strings of TOML's own times. Returns whether there were any.
fn quote_times(value: &mut toml::Value) -> bool {
    match value {
        toml::Value::Datetime(time) => {
            *value = time.to_string().into();
            true
        }
        toml::Value::Array(items) => {
            items.iter_mut().map(quote_times).filter(|found| *found).count() > 0
        }
        toml::Value::Table(table) => {
            table.iter_mut().map(|(_, item)| quote_times(item)).filter(|found| *found).count() > 0
        }
        _ => false,
    }
}

pub fn open(path: &Path) -> Result<Box<dyn Read>, Usage> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| unreadable(path, &error))?))
}

pub fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> Usage {
    Usage(format!("cannot read {}: {cause}", path.display()))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Usage> {
    let mut bytes = Vec::new();
    match open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes) {
        Ok(length) if length as u64 == LARGEST_FILE => Err(unreadable(path, &"it is over 16 MiB")),
        read => read.map(|_| bytes).map_err(|error| unreadable(path, &error)),
    }
}

pub fn read_text(path: &Path) -> Result<String, Usage> {
    io::read_to_string(crate::input::decoded(&read_bytes(path)?[..]))
        .map_err(|error| unreadable(path, &error))
}
