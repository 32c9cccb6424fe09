//! `worker`.

use anyhow::Result;

use crate::{
    cli::{error::Usage, globals::Globals},
    server::stop_signal,
    worker::{self, Machine, Options},
};

#[derive(clap::Args)]
pub struct Worker {
    #[command(flatten)]
    machine: Machine,
    /// For a server that starts its own worker.
    #[arg(long, env = "EARMARK_WORKER_SPEC", hide = true)]
    spec: Option<String>,
    #[arg(long, env = "EARMARK_WORKER_PARENT", hide = true)]
    parent: Option<u32>,
}

impl Worker {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        if std::env::args()
            .any(|argument| argument == "--token" || argument.starts_with("--token="))
        {
            return Err(Usage(
                "every job could read a token on the command line; put it in EARMARK_TOKEN".into(),
            )
            .into());
        }
        let options = Options {
            client: globals.client()?,
            url: globals.server().0,
            name: self.machine.name()?,
            spec: self
                .spec
                .map_or_else(|| self.machine.spec(), |spec| Ok(serde_json::from_str(&spec)?))?,
            state_dir: globals.data_dir()?.path().into(),
            work_dir: self.machine.work_dir,
            parent: self.parent,
        };
        worker::run(options, stop_signal()?).await
    }
}
