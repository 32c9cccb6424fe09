//! The server's folder, through which programs on the same machine also find the server.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::service::new_secret;

/// Shorter than this, a token that someone typed into the file could be guessed.
const SHORTEST_TOKEN: usize = 32;

#[derive(Debug, Clone)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn new(given: Option<PathBuf>) -> Result<Self> {
        Ok(Self(match given {
            Some(path) => std::path::absolute(path)?,
            None if rustix::process::geteuid().is_root() => "/var/lib/earmark".into(),
            None => dirs::data_local_dir()
                .context("there is no home folder; give --data-dir")?
                .join("earmark"),
        }))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn create(&self) -> Result<()> {
        let creating = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        creating.with_context(|| format!("cannot make the data folder {}", self.0.display()))
    }

    /// The right to run the embedded database, or `None` if another process has it.
    pub(super) fn lock(&self) -> Result<Option<File>> {
        let path = self.0.join("lock");
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    pub fn admin_token_path(&self) -> PathBuf {
        self.0.join("admin-token")
    }

    pub fn admin_token(&self) -> Option<String> {
        self.read("admin-token")
    }

    pub(super) fn ensure_admin_token(&self) -> Result<String> {
        let path = self.admin_token_path();
        if !path.exists() {
            // Of two servers that share the folder, the first one wins.
            let _ = self.draft(&new_secret())?.persist_noclobber(&path);
        }
        let token =
            self.admin_token().with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            token.len() >= SHORTEST_TOKEN,
            "the token in {} is too short; delete the file to get a new one",
            path.display()
        );
        Ok(token)
    }

    /// Where the server last listened.
    pub fn url(&self) -> Option<String> {
        self.read("url")
    }

    /// The same, as other machines reach it.
    pub fn public_url(&self) -> Option<String> {
        self.read("public-url")
    }

    pub(super) fn write(&self, name: &str, line: &str) -> Result<()> {
        self.draft(line)?.persist(self.0.join(name))?;
        Ok(())
    }

    pub(super) fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.join(name)).ok().map(|text| text.trim().into())
    }

    /// A file that only its owner can read, which appears under its name whole or not at all.
    fn draft(&self, line: &str) -> Result<NamedTempFile> {
        let mut file = NamedTempFile::new_in(&self.0)
            .with_context(|| format!("cannot write in {}", self.0.display()))?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all()?;
        Ok(file)
    }
}
