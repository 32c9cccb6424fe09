//! A server in a temporary folder, which takes none of the user's settings and so cannot touch
//! their database.

use std::{process::Stdio, time::Duration};

use anyhow::{Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::{cli::output::print, client::Client, server::DataDir, worker::this_program};

const POLL: Duration = Duration::from_millis(20);

pub struct Throwaway {
    pub data_dir: DataDir,
    process: Child,
    folder: TempDir,
}

impl Throwaway {
    pub fn start(listen: &str) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("earmark-demo-").tempdir()?;
        let data_dir = DataDir::new(Some(folder.path().join("data")))?;
        let mut command = earmark(&data_dir)?;
        command.args(["serve", "--listen", listen]).stdout(Stdio::null()).process_group(0);
        // SAFETY: between fork and exec this makes one plain system call.
        #[cfg(target_os = "linux")]
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)
            });
        }
        Ok(Self { process: command.spawn()?, data_dir, folder })
    }

    /// Its address, and its administrator's client.
    pub async fn ready(&mut self) -> Result<(String, Client)> {
        loop {
            if let Some((url, token)) = self.data_dir.url().zip(self.data_dir.admin_token()) {
                let client = Client::new(&url, &token)?;
                return Ok((url, client));
            }
            if let Ok(failure) = tokio::time::timeout(POLL, self.failure()).await {
                return Err(failure);
            }
        }
    }

    /// Waits for the server to end by itself.
    pub async fn failure(&mut self) -> anyhow::Error {
        let _ = self.process.wait().await;
        anyhow!("the demo's server has stopped")
    }

    /// Runs a command as if the user had typed it, and returns its exit code.
    pub async fn show(&self, line: &str) -> Result<Option<i32>> {
        print(&format!("\n   $ earmark {line}"))?;
        let mut command = earmark(&self.data_dir)?;
        let ran = command.args(line.split(' ')).kill_on_drop(true).output().await?;
        for said in String::from_utf8_lossy(&[ran.stderr, ran.stdout].concat()).lines() {
            print(&format!("   {said}"))?;
        }
        Ok(ran.status.code())
    }

    pub async fn remove(mut self) -> Result<()> {
        if let Some(pid) = self.process.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process(pid, Signal::TERM)?;
        }
        self.process.wait().await?;
        Ok(self.folder.close()?)
    }
}

fn earmark(data_dir: &DataDir) -> Result<Command> {
    let finds_postgres = |name: &str| name.starts_with("POSTGRES_") || name == "CACHE_DIR";
    let mut command = Command::new(this_program()?);
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.strip_prefix("EARMARK_").is_some_and(|rest| !finds_postgres(rest)) {
            command.env_remove(name);
        }
    }
    command.arg0("earmark").stdin(Stdio::null()).env_remove("DATABASE_URL");
    command.env("EARMARK_DATA_DIR", data_dir.path()).env("EARMARK_LOG", "error");
    Ok(command)
}
