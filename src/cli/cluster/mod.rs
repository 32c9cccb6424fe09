//! The commands about what runs.

mod jobs;
mod nodes;
mod queues;
mod run;
mod worker;

use anyhow::Result;

pub use self::run::{Launch, run_job};
use super::{error::ExitWith, globals::Globals};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a command on the cluster, and exit as it does
    Run(Box<run::Run>),
    /// List applications and why they wait, or show or change one
    Jobs(jobs::Jobs),
    /// Print what an application printed
    Logs(jobs::Logs),
    /// Stop applications
    Kill(jobs::Kill),
    /// List the nodes, or add or remove one
    Nodes(nodes::Nodes),
    /// Take a node, or one of its GPUs, out of service
    Drain(nodes::Drain),
    /// Show the queue tree, or set or remove a queue
    Queues(queues::Queues),
    /// List, set and remove the Unix accounts that users' commands run under
    #[command(subcommand)]
    Account(nodes::Account),
    /// Run containers on this machine for a server
    Worker(Box<worker::Worker>),
    #[command(hide = true)]
    Keep,
}

impl Command {
    pub fn is_daemon(&self) -> bool {
        matches!(self, Self::Worker(_))
    }

    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let output = globals.output();
        match self {
            Self::Run(run) => run.run(&globals.client()?, output).await,
            Self::Jobs(jobs) => jobs.run(&globals.client()?, output).await,
            Self::Logs(logs) => logs.run(&globals.client()?).await,
            Self::Kill(kill) => kill.run(&globals.client()?, output).await,
            Self::Nodes(nodes) => nodes.run(globals).await,
            Self::Drain(drain) => drain.run(&globals.client()?, output).await,
            Self::Queues(queues) => queues.run(&globals.client()?, output).await,
            Self::Account(account) => account.run(&globals.client()?, output).await,
            Self::Worker(worker) => worker.run(globals).await,
            Self::Keep => Err(ExitWith(crate::worker::keep()?).into()),
        }
    }
}
