//! A server process with a folder of its own.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
};

use earmark::store::embedded::Socket;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use super::{User, database::Database, eventually};

/// The program, with none of the settings that the person running the tests may have.
pub fn earmark(data_dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_earmark"));
    let is_setting = |name: &str| {
        name == "DATABASE_URL"
            || (name.starts_with("EARMARK_") && !name.starts_with("EARMARK_POSTGRES_"))
    };
    for (name, _) in std::env::vars().filter(|(name, _)| is_setting(name)) {
        command.env_remove(name);
    }
    command.env("EARMARK_DATA_DIR", data_dir).env("TZ", "UTC");
    command
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &str) {
        assert!(self.code == Some(code) && self.stderr.contains(saying), "{self:?}");
    }
}

pub struct Server {
    pub admin: User,
    process: Child,
    arguments: Vec<String>,
    database: Database,
    folder: TempDir,
}

impl Server {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Also has the plan `gpu`, with so many GPUs.
    pub async fn with_gpus(count: u32) -> Self {
        let server = Self::start().await;
        server.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": count}})).await.is(201);
        server
    }

    pub async fn start_with(arguments: &[&str]) -> Self {
        Self::start_at("127.0.0.1:0", arguments).await
    }

    pub async fn start_at(address: &str, arguments: &[&str]) -> Self {
        Self::start_with_settings(address, arguments, &[]).await
    }

    /// The settings are variables of its environment.
    pub async fn start_with_settings(
        address: &str,
        arguments: &[&str],
        settings: &[(&str, &str)],
    ) -> Self {
        let (folder, database) = (TempDir::new().unwrap(), Database::start().await);
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let mut command = serve(folder.path(), &database, address, &arguments);
        let process = command.envs(settings.iter().copied()).spawn().unwrap();
        let mut server =
            Self { admin: User::new("http://127.0.0.1", ""), process, arguments, database, folder };
        server.wait_until_up().await;
        server
    }

    async fn wait_until_up(&mut self) {
        let data_dir = self.data_dir();
        let read =
            |name| fs::read_to_string(data_dir.join(name)).map(|text| text.trim().to_owned());
        let url = eventually("the server listens", async || {
            assert_eq!(self.process.try_wait().unwrap(), None, "the server stopped");
            read("url").ok()
        });
        let urls = url.await;
        self.admin = User::new(urls.split(',').next().unwrap(), &read("admin-token").unwrap());
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// A file beside the data folder.
    pub fn file(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().into()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = earmark(&self.data_dir());
        command.args(arguments).envs(self.database.url().map(|url| ("DATABASE_URL", url)));
        command
    }

    /// Runs a command whose arguments have no spaces.
    pub fn cli(&self, line: &str) -> Ran {
        run(&mut self.command(&line.split(' ').collect::<Vec<_>>()))
    }

    pub async fn sql(&self) -> PgConnection {
        match self.database.url() {
            Some(url) => PgConnection::connect(url).await.unwrap(),
            None => PgConnection::connect_with(&Socket::open(&self.data_dir()).unwrap().options())
                .await
                .unwrap(),
        }
    }

    /// The first column of each row, as text.
    pub async fn query(&self, sql: &'static str) -> Vec<String> {
        sqlx::query_scalar(sql).fetch_all(&mut self.sql().await).await.unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.process.wait().unwrap()
    }

    /// After a stop, at the same address.
    pub async fn resume(&mut self) {
        self.resume_with(&[]).await;
    }

    pub async fn resume_with(&mut self, settings: &[(&str, &str)]) {
        fs::remove_file(self.data_dir().join("url")).unwrap();
        let address = self.admin.url.trim_start_matches("http://");
        let mut command = serve(self.folder.path(), &self.database, address, &self.arguments);
        self.process = command.envs(settings.iter().copied()).spawn().unwrap();
        self.wait_until_up().await;
    }

    pub async fn logging_everything(mut self) -> Self {
        self.stop(Signal::TERM);
        self.resume_with(&[("EARMARK_LOG", "trace")]).await;
        self
    }

    /// A line of the process's status, such as `VmRSS`, in bytes.
    pub fn memory(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim_matches([':', ' ', '\t', 'k', 'B']).parse::<usize>().unwrap() << 10
    }

    pub async fn crash_and_resume(&mut self) {
        self.stop(Signal::KILL);
        self.resume().await;
    }

    pub async fn wait_until_ready(&self) {
        eventually("the server is ready", async || {
            (self.admin.get("/readyz").await.status == 200).then_some(())
        })
        .await;
    }
}

fn serve(folder: &Path, database: &Database, address: &str, arguments: &[String]) -> Command {
    let log = File::options().create(true).append(true).open(folder.join("log")).unwrap();
    let mut command = earmark(&folder.join("data"));
    command
        .args(["serve", "--listen", address])
        .args(arguments)
        .envs(database.url().map(|url| ("DATABASE_URL", url)));
    command.stderr(log);
    command
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::CONT);
            self.stop(Signal::TERM);
        }
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}
