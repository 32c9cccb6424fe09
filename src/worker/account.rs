//! The Unix account that a container runs under.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{User, geteuid};
use serde::{Deserialize, Serialize};

use crate::model::cluster::Account;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: PathBuf,
}

impl Identity {
    /// `None` means the worker's own.
    pub fn of(account: &Account) -> Result<Option<Self>> {
        let find = |name: &str| User::from_name(name).ok().flatten();
        let user = match (account, geteuid().is_root()) {
            (Account::Worker, false) => return Ok(None),
            (Account::Worker, true) => {
                find("nobody").context("this node has no account named nobody")?
            }
            (Account::Mapped(name), true) => {
                let user = find(name.as_str()).with_context(|| {
                    format!("this node has no account named {name}; an administrator must add it")
                })?;
                let is_reserved = Account::RESERVED
                    .into_iter()
                    .filter_map(find)
                    .any(|reserved| reserved.uid == user.uid);
                ensure!(
                    !is_reserved && !user.uid.is_root(),
                    "the account {name} is one of the system's own"
                );
                user
            }
            _ => bail!(
                "this worker cannot run commands for you; an administrator must map your account, and run it as root"
            ),
        };
        Ok(Some(Self {
            name: user.name,
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
            home: user.dir,
        }))
    }
}
