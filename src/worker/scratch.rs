//! The folder of one run of a worker, and cleaning up after the run before.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Seek, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{
    cgroup,
    processes::{self, PATH},
};
use crate::model::NodeName;

/// Only the worker writes in it, so no job can plant a link there.
pub struct Scratch {
    path: PathBuf,
    /// Locked, which tells systemd-tmpfiles to leave all of it alone, however old it gets.
    folder: File,
    /// Locked while the worker runs. It holds the folder's path.
    note: File,
}

impl Scratch {
    pub async fn claim(
        state_dir: &Path,
        work_dir: &Path,
        name: &NodeName,
        may_wait: bool,
    ) -> Result<Self> {
        let path = state_dir.join(format!("worker-{name}"));
        let made = DirBuilder::new().recursive(true).mode(0o700).create(state_dir);
        let note = made.and_then(|()| {
            File::options().read(true).write(true).create(true).truncate(false).open(&path)
        });
        let mut note = note.with_context(|| format!("cannot write {}", path.display()))?;
        while note.try_lock().is_err() {
            ensure!(
                may_wait,
                "a worker named {name} is already running here; give this one another --name"
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let earlier = PathBuf::from(io::read_to_string(&note)?);
        // Anyone may have made a folder of that name since.
        if earlier
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw())
        {
            processes::kill_marked(&earlier);
            cgroup::remove_earlier(&earlier.file_name().unwrap_or_default().to_string_lossy());
            remove(&earlier);
        }
        let id = format!("earmark-{}", hex::encode(&crate::random_bytes()[..8]));
        let path = std::path::absolute(work_dir)?.join(id);
        let folder = make(&path)?;
        note.set_len(0).and_then(|()| note.rewind())?;
        note.write_all(path.as_os_str().as_encoded_bytes())?;
        Ok(Self { path, folder, note })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the folder again, if a cleaner that heeds no lock has removed it.
    pub fn mend(&mut self) -> Result<()> {
        if self.is_removed() {
            self.folder = make(&self.path)?;
        }
        Ok(())
    }

    fn is_removed(&self) -> bool {
        let identity = |found: fs::Metadata| (found.dev(), found.ino());
        self.path.symlink_metadata().map(identity).ok() != self.folder.metadata().map(identity).ok()
    }

    /// Differs from run to run.
    pub fn id(&self) -> &str {
        self.path().file_name().and_then(|name| name.to_str()).expect("the name is ours")
    }

    /// False once the data folder has been deleted.
    pub fn is_wanted(&self) -> bool {
        self.note.metadata().is_ok_and(|note| note.nlink() > 0)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_removed() {
            remove(&self.path);
        }
    }
}

/// It fails where someone else has made one of that name.
fn make(path: &Path) -> Result<File> {
    let made = DirBuilder::new().mode(0o700).create(path);
    made.with_context(|| format!("cannot make the folder {}", path.display()))?;
    let folder = File::open(path)?;
    folder.set_permissions(fs::Permissions::from_mode(0o711))?;
    // Some network file systems have no locks on folders.
    let _ = folder.try_lock();
    Ok(folder)
}

/// Removes what a job has left, and follows no link. The standard library would need a stack frame
/// and an open file for each level of folders.
pub fn remove(folder: &Path) {
    let run = |program: &str, options: &[&str]| {
        let mut command = Command::new(program);
        command.args(options).arg(folder).env("PATH", PATH);
        command.output().is_ok_and(|output| output.status.success())
    };
    if run("rm", &["-rf"]) {
        return;
    }
    if !rustix::process::geteuid().is_root() {
        // The job may have taken away its own right to write, as Go's module cache does.
        run("chmod", &["-R", "u+rwx"]);
    }
    if !run("rm", &["-rf"]) {
        tracing::warn!("cannot remove all of {}", folder.display());
    }
}
