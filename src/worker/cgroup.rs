//! Limits on CPU and memory. The groups lie below the worker's own, so its limits bind them too.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::model::{Amount, ResourceName, Resources};

const ROOT: &str = "/sys/fs/cgroup";
/// The kernel's default, in microseconds, and the least quota that it takes.
const PERIOD: i64 = 100_000;
const LEAST_QUOTA: i64 = 1000;

/// A group for containers that name no memory. There are two, so that the kernel never holds work
/// on a reservation to account for what borrowers use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    Booked,
    Borrowed,
}

impl Pool {
    pub const ALL: [Self; 2] = [Self::Booked, Self::Borrowed];

    fn name(self) -> &'static str {
        match self {
            Self::Booked => "booked",
            Self::Borrowed => "borrowed",
        }
    }
}

/// One folder under cgroup v2; under v1, one for `cpu` and one for `memory`.
pub struct Cgroups(Vec<PathBuf>);

fn is_v2() -> bool {
    Path::new(ROOT).join("cgroup.controllers").exists()
}

fn own() -> Result<Vec<PathBuf>> {
    let lines = fs::read_to_string("/proc/self/cgroup").context("this system has no cgroups")?;
    let find = |controller: &str| {
        let mut entries = lines.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (_, path) =
            entries.find(|(controllers, _)| controllers.split(',').any(|one| one == controller))?;
        Some(Path::new(ROOT).join(controller).join(path.trim_start_matches('/')))
    };
    let controllers: &[&str] = if is_v2() { &[""] } else { &["cpu", "memory"] };
    controllers
        .iter()
        .map(|controller| find(controller).context("the cpu or memory controller is missing"))
        .collect()
}

fn write(path: PathBuf, text: impl ToString) -> Result<()> {
    fs::write(&path, text.to_string()).with_context(|| format!("cannot write {}", path.display()))
}

fn limit_memory(folder: &Path, bytes: Amount) -> Result<()> {
    write(folder.join(if is_v2() { "memory.max" } else { "memory.limit_in_bytes" }), bytes)
}

impl Cgroups {
    pub fn set_up(id: &str) -> Result<Self> {
        let own = own()?;
        let this = Self(own.iter().map(|own| own.join(id)).collect());
        for folder in &this.0 {
            fs::create_dir(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        let enable = |folder: &Path| write(folder.join("cgroup.subtree_control"), "+cpu +memory");
        if is_v2() {
            // A group that hands controllers down may hold no process itself.
            if enable(&own[0]).is_err() {
                let is_alone =
                    fs::read_to_string(own[0].join("cgroup.procs"))?.lines().count() == 1;
                ensure!(
                    is_alone,
                    "the worker shares its cgroup; give it one of its own, as systemd's Delegate=yes does"
                );
                fs::create_dir_all(own[0].join("worker"))?;
                write(own[0].join("worker/cgroup.procs"), 0)?;
                enable(&own[0])?;
            }
            enable(&this.0[0])?;
        }
        for pool in Pool::ALL.map(Pool::name) {
            for folder in &this.0 {
                fs::create_dir(folder.join(pool))?;
            }
            if is_v2() {
                enable(&this.0[0].join(pool))?;
            }
        }
        Ok(this)
    }

    /// Without cores it has no limit on them, and without memory it is held to its pool's.
    pub fn child(&self, name: &str, size: &Resources, pool: Pool) -> Result<Self> {
        let amount = |resource| Some(size.get(&resource)).filter(|amount| *amount > 0);
        let parent = if amount(ResourceName::MEMORY).is_some() { "" } else { pool.name() };
        let child = Self(self.0.iter().map(|folder| folder.join(parent).join(name)).collect());
        child.0.iter().try_for_each(fs::create_dir)?;
        if let Some(quota) = amount(ResourceName::CPU)
            .map(|millicores| (millicores * PERIOD / 1000).max(LEAST_QUOTA))
        {
            // Under v1 the kernel refuses a quota above the worker's own, which then binds anyway.
            let _ =
                write(child.0[0].join(if is_v2() { "cpu.max" } else { "cpu.cfs_quota_us" }), quota);
        }
        if let Some(bytes) = amount(ResourceName::MEMORY) {
            limit_memory(child.memory(), bytes)?;
        }
        Ok(child)
    }

    fn memory(&self) -> &Path {
        &self.0[self.0.len() - 1]
    }

    pub fn limit_shared_memory(&self, pool: Pool, bytes: Amount) -> Result<()> {
        limit_memory(&self.memory().join(pool.name()), bytes)
    }

    /// What a child holds of the shared memory, less the cache that the kernel can take back.
    pub fn shared_memory_of(&self, pool: Pool, name: &str) -> Option<Amount> {
        let counts = self.memory().join(pool.name()).join(name).join("memory.stat");
        let counts = fs::read_to_string(counts).ok()?;
        let counts = counts.lines().filter_map(|line| line.split_once(' '));
        let held = counts.filter(|(kind, _)| ["anon", "rss", "shmem"].contains(kind));
        held.map(|(_, bytes)| bytes.parse::<Amount>().ok()).sum()
    }

    pub fn has_run_out_of_memory(&self) -> bool {
        let counts =
            self.memory().join(if is_v2() { "memory.events" } else { "memory.oom_control" });
        fs::read_to_string(counts).is_ok_and(|text| {
            text.lines().any(|line| line.starts_with("oom_kill ") && line != "oom_kill 0")
        })
    }

    /// A process joins by writing 0 to each.
    pub fn doors(&self) -> Vec<PathBuf> {
        self.0.iter().map(|folder| folder.join("cgroup.procs")).collect()
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        for folder in &self.0 {
            remove(folder);
        }
    }
}

pub fn remove_earlier(id: &str) {
    for folder in own().unwrap_or_default() {
        remove(&folder.join(id));
    }
}

/// Kills whatever is still in it.
fn remove(folder: &Path) {
    let children =
        fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    for child in children {
        remove(&child.path());
    }
    for _ in 0..100 {
        let members = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
        for pid in members.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)) {
            let _ = kill_process(pid, Signal::KILL);
        }
        if fs::remove_dir(folder).is_ok() || !folder.exists() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}
