//! Finding the database: the one at a given address, or else the embedded one.

use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result, ensure};
use sqlx::postgres::PgConnectOptions;

use super::DataDir;
use crate::store::{
    Store,
    embedded::{Embedded, Socket, Sources},
};

#[derive(Debug, clap::Args)]
pub struct DatabaseOptions {
    /// A PostgreSQL to use in place of the embedded one; DATABASE_URL is read too
    #[arg(long, env = "EARMARK_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// A file that holds the password for that database
    #[arg(long, env = "EARMARK_DATABASE_PASSWORD_FILE", value_name = "FILE")]
    pub database_password_file: Option<PathBuf>,
    #[command(flatten)]
    pub sources: Sources,
}

pub enum Database {
    Outside(Box<PgConnectOptions>),
    /// With the lock on the data folder.
    Embedded(Embedded, File),
    /// The embedded database of a server that is running.
    Borrowed(Socket),
}

impl Database {
    /// For a server, which must have its embedded database to itself.
    pub async fn start(options: &DatabaseOptions, data_dir: &DataDir) -> Result<Self> {
        let busy =
            || format!("another earmark is using the data folder {}", data_dir.path().display());
        Self::own(options, data_dir).await?.with_context(busy)
    }

    /// For a command that goes to the database itself, whether or not a server is running.
    pub async fn with<T>(
        options: &DatabaseOptions,
        data_dir: &DataDir,
        work: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let database = Self::find(options, data_dir).await?;
        let outcome = work(&database).await;
        database.stop().await;
        outcome
    }

    async fn find(options: &DatabaseOptions, data_dir: &DataDir) -> Result<Self> {
        if let Some(outside) = options.outside()? {
            return Ok(outside);
        }
        let socket = Socket::open(data_dir.path())?;
        Ok(Self::own(options, data_dir).await?.unwrap_or(Self::Borrowed(socket)))
    }

    async fn own(options: &DatabaseOptions, data_dir: &DataDir) -> Result<Option<Self>> {
        if let Some(outside) = options.outside()? {
            return Ok(Some(outside));
        }
        let Some(lock) = data_dir.lock()? else { return Ok(None) };
        Ok(Some(Self::Embedded(Embedded::start(data_dir.path(), &options.sources).await?, lock)))
    }

    pub fn options(&self) -> PgConnectOptions {
        match self {
            Self::Outside(options) => (**options).clone(),
            Self::Embedded(Embedded { socket, .. }, _) | Self::Borrowed(socket) => socket.options(),
        }
    }

    pub fn store(&self) -> Store {
        Store::new(self.options())
    }

    pub async fn stop(self) {
        if let Self::Embedded(embedded, _lock) = self {
            embedded.stop().await;
        }
    }
}

impl DatabaseOptions {
    fn outside(&self) -> Result<Option<Database>> {
        let url = self.database_url.clone().or_else(|| std::env::var("DATABASE_URL").ok());
        let Some(url) = url.filter(|url| !url.is_empty()) else { return Ok(None) };
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        ensure!(is_postgres, "the database's address must look like postgres://USER@HOST/DATABASE");
        let mut options: PgConnectOptions =
            url.parse().context("the database's address cannot be read")?;
        if let Some(path) = &self.database_password_file {
            let password = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            options = options.password(password.trim_end_matches(['\r', '\n']));
        }
        Ok(Some(Database::Outside(Box::new(options))))
    }
}
