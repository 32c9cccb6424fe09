//! `import`, which needs no server.

use std::path::PathBuf;

use anyhow::Result;

use super::{error::Usage, files::read_bytes, output::Output};
use crate::{
    import::{self, Import},
    wire,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read YARN's queues, and list on standard error what is not carried over
    Yarn {
        /// capacity-scheduler.xml or fair-scheduler.xml; - is standard input
        file: PathBuf,
    },
}

impl Command {
    pub fn run(self, output: Output) -> Result<()> {
        let Self::Yarn { file } = self;
        let Import { configuration, notes } = import::yarn(&read_bytes(&file)?)
            .map_err(|error| Usage(format!("{}: {error}", file.display())))?;
        output.show(&wire::Configuration::from(configuration), import::as_toml)?;
        for note in notes {
            eprintln!("{note}");
        }
        Ok(())
    }
}
