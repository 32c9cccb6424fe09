//! A private PostgreSQL in the data folder, on a socket and no TCP port.
//!
//! PostgreSQL refuses to run as root, another account cannot enter `/root`, and a socket's path
//! is short. So on Linux everyone reaches the folder through an open descriptor, as
//! `/proc/self/fd/N`. PostgreSQL's processes also inherit a lock on that descriptor: while any
//! of them lives the lock is held, so there is no guessing from process ids after a crash.

mod download;
mod programs;

use std::{
    fs::{self, DirBuilder, File},
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::{
            fs::{DirBuilderExt, chown},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};
use tokio::{process::Child, sync::oneshot, task::JoinHandle, time::sleep};

pub use self::programs::Sources;
use self::programs::{Account, Programs};

const POLL: Duration = Duration::from_millis(10);
const RESTART_PAUSE: Duration = Duration::from_millis(200);
/// A socket is named after a port, even where none is open.
const NO_PORT: u16 = 5432;

/// The way to the database in a data folder. It is good for as long as this value lives.
#[derive(Debug)]
pub struct Socket {
    folder: File,
    path: PathBuf,
}

impl Socket {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join("postgres");
        let folder = File::open(&path).with_context(|| {
            format!(
                "there is no database in {}; for an outside one, give --database-url",
                data_dir.display()
            )
        })?;
        Ok(Self { folder, path })
    }

    fn shortcut(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.folder.as_raw_fd()).into()
        } else {
            self.path.clone()
        }
    }

    fn port(&self) -> Option<u16> {
        fs::read_to_string(self.path.join("data/postmaster.pid")).ok()?.lines().nth(3)?.parse().ok()
    }

    pub fn options(&self) -> PgConnectOptions {
        let options = PgConnectOptions::new_without_pgpass()
            .socket(self.shortcut())
            .port(self.port().unwrap_or(NO_PORT));
        options
            .username("earmark")
            .database("postgres")
            .ssl_mode(sqlx::postgres::PgSslMode::Disable)
    }
}

/// A running database, which is started again whenever it dies.
#[derive(Debug)]
pub struct Embedded {
    pub socket: Socket,
    stop: oneshot::Sender<()>,
    keeper: JoinHandle<()>,
}

struct Cluster {
    data_dir: PathBuf,
    programs: Programs,
    account: Option<Account>,
    port: Option<u16>,
}

impl Embedded {
    /// Returns once it takes connections. The caller must have the data folder to itself.
    pub async fn start(data_dir: &Path, sources: &Sources) -> Result<Self> {
        let home = data_dir.join("postgres");
        let account = Account::for_postgres(&home.join("data"))?;
        let version = fs::read_to_string(home.join("data/PG_VERSION")).ok();
        let programs = Programs::find(sources, version.as_deref().map(str::trim), account).await?;
        DirBuilder::new().recursive(true).mode(0o700).create(&home)?;
        if let Some(Account { uid, gid }) = account
            && version.is_none()
        {
            chown(&home, Some(uid), Some(gid))?;
        }
        let cluster =
            Cluster { data_dir: data_dir.into(), programs, account, port: sources.database_port };
        if version.is_none() {
            cluster.create().await?;
        }
        let socket = Socket::open(data_dir)?;
        let mut child = cluster.launch().await?;
        while PgConnection::connect_with(&socket.options()).await.is_err() {
            if child.try_wait()?.is_some() {
                bail!("PostgreSQL did not start: {}", cluster.last_words());
            }
            sleep(POLL).await;
        }
        let (stop, stopped) = oneshot::channel();
        Ok(Self { socket, stop, keeper: tokio::spawn(cluster.keep_running(child, stopped)) })
    }

    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.keeper.await;
    }
}

impl Cluster {
    fn home(&self) -> PathBuf {
        self.data_dir.join("postgres")
    }

    fn log(&self) -> PathBuf {
        self.data_dir.join("postgres.log")
    }

    fn last_words(&self) -> String {
        let log = fs::read(self.log()).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        format!(
            "{} ends with\n{}",
            self.log().display(),
            lines[lines.len().saturating_sub(5)..].join("\n")
        )
    }

    /// Waits until no process of an earlier run is left, and asks one that still serves to stop.
    async fn lock_folder(&self) -> Result<Socket> {
        let socket = Socket::open(&self.data_dir)?;
        let began = Instant::now();
        if socket.folder.try_lock().is_err() {
            let pid_file =
                fs::read_to_string(self.home().join("data/postmaster.pid")).unwrap_or_default();
            interrupt(pid_file.lines().next().and_then(|pid| pid.parse().ok()));
        }
        while socket.folder.try_lock().is_err() {
            let patient = began.elapsed() < Duration::from_secs(60);
            ensure!(patient, "an earlier PostgreSQL is still running in {}", self.home().display());
            sleep(POLL).await;
        }
        Ok(socket)
    }

    fn spawn(&self, mut command: Command, locked: &Socket) -> Result<Child> {
        let log = File::options().create(true).append(true).open(self.log())?;
        // In a group of its own, a Ctrl-C does not reach it before the server has finished.
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
        let folder = locked.folder.as_raw_fd();
        // SAFETY: between fork and exec this makes only plain system calls, and `locked` keeps
        // the descriptor open until the spawn has returned.
        unsafe {
            command.pre_exec(move || {
                rustix::io::fcntl_setfd(
                    BorrowedFd::borrow_raw(folder),
                    rustix::io::FdFlags::empty(),
                )?;
                #[cfg(target_os = "linux")]
                rustix::process::set_parent_process_death_signal(Some(Signal::INT))?;
                Ok(())
            });
        }
        tokio::process::Command::from(command).spawn().context("cannot run PostgreSQL")
    }

    /// Makes the database beside its place, so that a crash leaves no half-made one.
    async fn create(&self) -> Result<()> {
        let locked = self.lock_folder().await?;
        let _ = fs::remove_dir_all(self.home().join("new"));
        let mut initdb = self.programs.command("initdb", self.account);
        initdb.args(["--username=earmark", "--auth-local=trust", "--auth-host=scram-sha-256"]);
        initdb
            .args(["--encoding=UTF8", "--no-locale", "--no-instructions"])
            .arg(locked.shortcut().join("new"));
        let made = self.spawn(initdb, &locked)?.wait().await?.success();
        ensure!(made, "PostgreSQL could not make a database: {}", self.last_words());
        fs::rename(self.home().join("new"), self.home().join("data"))?;
        Ok(locked.folder.sync_all()?)
    }

    async fn launch(&self) -> Result<Child> {
        let locked = self.lock_folder().await?;
        for stale in
            ["data/postmaster.pid", &format!(".s.PGSQL.{}.lock", self.port.unwrap_or(NO_PORT))]
        {
            let _ = fs::remove_file(self.home().join(stale));
        }
        let mut postgres = self.programs.command("postgres", self.account);
        postgres.arg("-D").arg(locked.shortcut().join("data")).arg("-k").arg(locked.shortcut());
        postgres
            .args(["--fsync=on", "--log_checkpoints=off"])
            .arg(format!("--port={}", self.port.unwrap_or(NO_PORT)));
        // Its own user has no password, so only reporting logins can come in this way.
        postgres.arg(if self.port.is_some() {
            "--listen_addresses=127.0.0.1"
        } else {
            "--listen_addresses="
        });
        self.spawn(postgres, &locked)
    }

    async fn keep_running(self, mut child: Child, mut stopped: oneshot::Receiver<()>) {
        loop {
            tokio::select! {
                _ = &mut stopped => break,
                _ = child.wait() => sleep(RESTART_PAUSE).await,
            }
            tracing::warn!("the embedded PostgreSQL stopped, and is started again");
            match self.launch().await {
                Ok(next) => child = next,
                Err(error) => tracing::error!("{error:#}"),
            }
        }
        interrupt(child.id());
        let _ = child.wait().await;
    }
}

/// PostgreSQL's fast shutdown.
fn interrupt(pid: Option<u32>) {
    if let Some(pid) = pid.and_then(|pid| Pid::from_raw(pid.try_into().ok()?)) {
        let _ = kill_process(pid, Signal::INT);
    }
}
