//! The options of every command, and finding the server by them.

use std::path::PathBuf;

use anyhow::Result;
use reqwest::Url;

use super::{error::NoToken, output::Output};
use crate::{
    client::{Client, is_loopback},
    server::DataDir,
};

const DEFAULT_URL: &str = "http://127.0.0.1:7400";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The server, or several with commas between [default: the one on this machine]
    #[arg(long, global = true, env = "EARMARK_URL")]
    pub url: Option<String>,
    /// Your token [default: the administrator's, from the data folder]
    #[arg(long, global = true, env = "EARMARK_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// The server's folder [default: earmark in your data folder; for root, /var/lib/earmark]
    #[arg(long, global = true, env = "EARMARK_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

impl Globals {
    pub fn output(&self) -> Output {
        Output { json: self.json }
    }

    pub fn data_dir(&self) -> Result<DataDir> {
        DataDir::new(self.data_dir.clone())
    }

    pub fn client(&self) -> Result<Client> {
        let (url, token) = self.server();
        Ok(Client::new(&url, &token.ok_or(NoToken)?)?)
    }

    /// The address to give to another machine.
    pub fn public_url(&self) -> String {
        let own = match self.url {
            Some(_) => None,
            None => self.data_dir().ok().and_then(|folder| folder.public_url()),
        };
        own.unwrap_or_else(|| self.server().0)
    }

    /// Its address, and the token to send.
    pub fn server(&self) -> (String, Option<String>) {
        let data_dir = self.data_dir().ok();
        let local = data_dir.as_ref().and_then(DataDir::url);
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let url = given(&self.url).or(local.clone()).unwrap_or_else(|| DEFAULT_URL.into());
        // The administrator's token goes only to the server whose folder it is in.
        let local_port = |url: &str| Url::parse(url).ok().filter(is_loopback)?.port();
        let is_local = local.is_some_and(|local| {
            url == local || local_port(&url).is_some_and(|port| local_port(&local) == Some(port))
        });
        let admin_token = || if is_local { data_dir?.admin_token() } else { None };
        (url, given(&self.token).or_else(admin_token))
    }
}
