//! Finding a container's processes, wherever they have gone.

use std::{fs, path::Path};

use rustix::process::{Pid, Signal, getpid, kill_process};

/// Every container has this variable, with the path of its own folder.
pub const MARK: &str = "EARMARK_FOLDER";
pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

fn all() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// Signals all that descend from this process.
pub fn signal_descendants(signal: Signal) {
    // The parent is the second field after the name, which may itself hold anything.
    let parent = |pid: Pid| {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        Pid::from_raw(
            String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?,
        )
    };
    let mut others: Vec<_> = all().filter_map(|pid| Some((pid, parent(pid)?))).collect();
    let mut family = vec![getpid()];
    while let Some(elder) = family.pop() {
        for (child, _) in others.extract_if(.., |(_, parent)| *parent == elder) {
            let _ = kill_process(child, signal);
            family.push(child);
        }
    }
}

/// For when a keeper was itself killed: kills what was started in or below a folder.
pub fn kill_marked(folder: &Path) {
    let is_marked = |pid: &Pid| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let mut marks = environment
            .split(|byte| *byte == 0)
            .filter_map(|entry| str::from_utf8(entry).ok()?.strip_prefix(MARK)?.strip_prefix('='));
        marks.any(|path| Path::new(path).starts_with(folder))
    };
    // Again and again, since they may fork meanwhile, but not for ever for one that cannot die.
    for _ in 0..100 {
        if all().filter(is_marked).filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count()
            == 0
        {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}
