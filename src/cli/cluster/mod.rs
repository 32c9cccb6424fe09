//! The commands about what runs.

mod queues;

use anyhow::Result;

use super::Globals;
use crate::model::{Label, LabelName, ParseError};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the queue tree, or set or remove a queue
    Queues(queues::Queues),
}

impl Command {
    pub fn is_daemon(&self) -> bool {
        false
    }

    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Queues(queues) => queues.run(&globals.client()?, globals.output()).await,
        }
    }
}

pub fn label(text: &str) -> Result<(LabelName, Label), ParseError> {
    let (name, value) =
        text.split_once('=').ok_or_else(|| ParseError("a label is NAME=VALUE".into()))?;
    Ok((name.parse()?, value.parse()?))
}
