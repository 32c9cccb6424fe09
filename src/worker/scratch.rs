//! The folder of one run of a worker, and cleaning up after the run before.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Seek, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{cgroup, processes};
use crate::model::NodeName;

/// Only the worker writes in it, so no job can plant a link there.
pub struct Scratch {
    folder: TempDir,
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
            let _ = fs::remove_dir_all(&earlier);
        }
        let folder = tempfile::Builder::new()
            .prefix("earmark-")
            .rand_bytes(12)
            .tempdir_in(std::path::absolute(work_dir)?);
        let folder =
            folder.with_context(|| format!("cannot make a folder in {}", work_dir.display()))?;
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o711))?;
        note.set_len(0).and_then(|()| note.rewind())?;
        note.write_all(folder.path().as_os_str().as_encoded_bytes())?;
        Ok(Self { folder, note })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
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
