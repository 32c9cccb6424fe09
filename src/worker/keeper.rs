//! The small process between a worker and one container.
//!
//! It adopts every process that the container leaves behind, also those that left its group, so
//! it can kill them all. It does that when its standard input closes, which is both how the worker
//! asks for it and what happens when the worker dies.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::mpsc,
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal as Os, WaitOptions, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};

use super::{account::Identity, processes::signal_descendants};
use crate::model::cluster::Signal;

/// The first line of a keeper's input. Each later one is an [`Instruction`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: Option<String>,
    pub folder: PathBuf,
    pub identity: Option<Identity>,
    /// The files through which it joins its cgroups.
    pub doors: Vec<PathBuf>,
    /// Where memory runs out, the kernel is to pick it before work on a reservation.
    #[serde(default)]
    pub goes_first: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Instruction {
    Notice(Signal),
    Stop,
}

enum Event {
    Told(Instruction),
    Kill,
    Exited(i32),
    NoneLeft,
}

/// Returns the command's exit code, once none of its processes is left.
pub fn keep() -> Result<i32> {
    let job: Job =
        serde_json::from_str(&io::stdin().lines().next().context("this command is for workers")??)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let program = job.command[0].clone();
    let leader = match start(job) {
        Ok(leader) => leader,
        Err(error) => {
            eprintln!("earmark: cannot run {program}: {error}");
            return Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    let (events, inbox) = mpsc::channel();
    let told = events.clone();
    std::thread::spawn(move || {
        let instructions =
            io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
        instructions.map(Event::Told).chain([Event::Kill]).try_for_each(|event| told.send(event))
    });
    std::thread::spawn(move || {
        while let Ok(Some((pid, status))) =
            rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
        {
            if pid == leader {
                let _ = events.send(Event::Exited(
                    status
                        .exit_status()
                        .or(status.terminating_signal().map(|signal| 128 + signal))
                        .unwrap_or(1),
                ));
            }
        }
        events.send(Event::NoneLeft)
    });
    Ok(attend(leader, &inbox))
}

fn attend(leader: Pid, inbox: &mpsc::Receiver<Event>) -> i32 {
    let mut exit_code = None;
    let mut is_stopping = false;
    let mut is_killing = false;
    loop {
        match inbox.recv_timeout(if is_killing { Duration::from_millis(5) } else { Duration::MAX })
        {
            Ok(Event::NoneLeft) => return exit_code.unwrap_or(1),
            // Once stopping, a shell that has died must not cut short the grace of its children.
            Ok(Event::Exited(code)) => {
                exit_code = Some(code);
                is_killing |= !is_stopping;
            }
            Ok(Event::Told(Instruction::Notice(signal))) if exit_code.is_none() => {
                let _ = kill_process(leader, number(signal));
            }
            Ok(Event::Told(Instruction::Notice(_))) => {}
            Ok(Event::Told(Instruction::Stop)) => {
                is_stopping = true;
                if cfg!(target_os = "linux") {
                    signal_descendants(Os::TERM)
                } else {
                    let _ = kill_process_group(leader, Os::TERM);
                }
            }
            Ok(Event::Kill) => {
                is_killing = true;
                if exit_code.is_none() {
                    let _ = kill_process_group(leader, Os::KILL);
                }
            }
            Err(_) => signal_descendants(Os::KILL),
        }
    }
}

fn number(signal: Signal) -> Os {
    match signal {
        Signal::Usr1 => Os::USR1,
        Signal::Usr2 => Os::USR2,
        Signal::Hup => Os::HUP,
        Signal::Int => Os::INT,
        Signal::Term => Os::TERM,
    }
}

fn start(
    Job { command, env, directory, folder, identity, doors, goes_first }: Job,
) -> io::Result<Pid> {
    let mut child = Command::new(&command[0]);
    child.args(&command[1..]).env_clear().envs(env).stdin(Stdio::null());
    let enter = move || {
        rustix::process::setsid()?;
        for door in &doors {
            fs::write(door, "0")?;
        }
        if goes_first {
            let _ = fs::write("/proc/self/oom_score_adj", "1000");
        }
        if let Some(identity) = &identity {
            identity.assume()?;
        }
        if let Some(directory) = &directory {
            match std::env::set_current_dir(directory) {
                Ok(()) => return Ok(()),
                Err(error) => eprintln!(
                    "earmark: cannot enter {directory} here ({error}), so this runs in a folder of its own"
                ),
            }
        }
        std::env::set_current_dir(&folder)
    };
    // SAFETY: this process has one thread, so nothing is locked when it forks.
    Ok(Pid::from_child(&unsafe { child.pre_exec(enter) }.spawn()?))
}
