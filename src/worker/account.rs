//! The Unix account that a container runs under.

use std::{io, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};
use uzers::{get_user_by_name, os::unix::UserExt};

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
        let user = match (account, geteuid().is_root()) {
            (Account::Worker, false) => return Ok(None),
            (Account::Worker, true) => {
                get_user_by_name("nobody").context("this node has no account named nobody")?
            }
            (Account::Mapped(name), true) => {
                let user = get_user_by_name(name.as_str()).with_context(|| {
                    format!("this node has no account named {name}; an administrator must add it")
                })?;
                let mut reserved = Account::RESERVED.into_iter().filter_map(get_user_by_name);
                ensure!(
                    user.uid() != 0 && reserved.all(|reserved| reserved.uid() != user.uid()),
                    "the account {name} is one of the system's own"
                );
                user
            }
            _ => bail!(
                "this worker cannot run commands for you; an administrator must map your account, and run it as root"
            ),
        };
        Ok(Some(Self {
            name: user.name().to_string_lossy().into(),
            uid: user.uid(),
            gid: user.primary_group_id(),
            home: user.home_dir().into(),
        }))
    }

    /// Makes this process the account's, for good. It must have only one thread, since Linux
    /// keeps ids for each thread.
    #[cfg(target_os = "linux")]
    pub fn assume(&self) -> io::Result<()> {
        use rustix::thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid};

        let groups = uzers::get_user_groups(&self.name, self.gid);
        let groups = groups.ok_or_else(|| io::Error::other("cannot list the account's groups"))?;
        let groups: Vec<_> = groups.iter().map(|group| Gid::from_raw(group.gid())).collect();
        // So that it can open /dev/stdout and /dev/stderr.
        for pipe in ["/proc/self/fd/1", "/proc/self/fd/2"] {
            std::os::unix::fs::chown(pipe, Some(self.uid), None)?;
        }
        set_thread_groups(&groups)?;
        set_thread_gid(Gid::from_raw(self.gid))?;
        Ok(set_thread_uid(Uid::from_raw(self.uid))?)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn assume(&self) -> io::Result<()> {
        let name = &self.name;
        Err(io::Error::other(format!("only a worker on Linux can switch to the account {name}")))
    }
}
