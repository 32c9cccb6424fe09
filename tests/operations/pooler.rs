//! A server behind a real PgBouncer, with its default settings.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::{Child, Command, Stdio},
};

use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::support::*;

const NOBODY: u32 = 65534;

struct Pooler {
    url: String,
    process: Child,
    _folder: TempDir,
}

impl Pooler {
    async fn before(database: &Postgres, mode: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let port = free_port();
        let settings = format!(
            "[databases]\nsite = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_file = users\npool_mode = {mode}\n",
            database.port
        );
        fs::write(folder.path().join("settings.ini"), settings).unwrap();
        fs::write(folder.path().join("users"), format!("\"site\" \"{PASSWORD}\"\n")).unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = Command::new("pgbouncer");
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        command.arg("settings.ini").current_dir(&folder).env("PATH", path).stderr(Stdio::null());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        let url = format!("postgres://site:{PASSWORD}@127.0.0.1:{port}/site");
        let process = command.spawn().expect("this suite needs pgbouncer");
        let this = Self { url, process, _folder: folder };
        eventually("it listens", async || TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
        this
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[tokio::test]
async fn servers_lead_and_take_over_through_a_session_pooler() {
    let database = Postgres::start().await;
    let pooler = Pooler::before(&database, "session").await;
    let arguments = ["--database-url", &pooler.url, "--no-worker"];
    let mut leader = Server::start_with(&arguments).await;
    let standby = Server::start_with(&arguments).await;
    leader.admin.put("/v1/plans/gpu", json!({"capacity": {"gpu": 1}})).await.is(201);
    leader.admin.book(gpus(1, 1, (0, 1))).await.is(201);
    standby.admin.get("/readyz").await.is(503);
    leader.stop(rustix::process::Signal::KILL);
    standby.wait_until_ready().await;
    standby.admin.get("/v1/reservations/1").await.is(200);
    standby.admin.book(gpus(1, 1, (0, 1))).await.is_problem(409, "no_room");
}

#[tokio::test]
async fn a_transaction_pooler_is_refused_by_name() {
    let database = Postgres::start().await;
    let pooler = Pooler::before(&database, "transaction").await;
    let folder = TempDir::new().unwrap();
    let arguments = ["serve", "--listen=127.0.0.1:0", "--no-worker", "--database-url", &pooler.url];
    run(earmark(folder.path()).args(arguments)).fails(1, "set its pool mode to session");
}
