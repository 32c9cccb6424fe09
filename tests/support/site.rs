//! Several servers on one outside database, each through a link that can fail.

use std::{
    net::TcpListener as StdListener,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use clap::Parser;
use earmark::{
    client::Client,
    store::embedded::{Embedded, Socket, Sources},
};
use rustix::process::{Pid, Signal, kill_process};
use sqlx::{Connection, Executor, PgConnection};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{oneshot, watch},
};

use super::{Server, User, eventually};

pub const PASSWORD: &str = "the-database-password";

/// Below the range from which the system hands out ports, so that no connection takes it later.
pub fn free_port() -> u16 {
    let draw = || 10_000 + (getrandom::u32().unwrap() % 20_000) as u16;
    std::iter::repeat_with(draw)
        .find(|port| StdListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

pub fn postmaster(data_dir: &Path) -> Option<Pid> {
    let pid_file = std::fs::read_to_string(data_dir.join("postgres/data/postmaster.pid")).ok()?;
    Pid::from_raw(pid_file.lines().next()?.parse().ok()?)
}

/// Work on a thread of its own, which goes on while the test waits for a command.
struct Background(Option<(oneshot::Sender<()>, std::thread::JoinHandle<()>)>);

impl Background {
    fn run(work: impl AsyncFnOnce(oneshot::Receiver<()>) + Send + 'static) -> Self {
        let (stop, stopped) = oneshot::channel();
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
        Self(Some((stop, std::thread::spawn(move || runtime().unwrap().block_on(work(stopped))))))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let (stop, thread) = self.0.take().unwrap();
        drop(stop);
        let _ = thread.join();
    }
}

/// A PostgreSQL on TCP that restarts by itself, with a database for a user who is no superuser.
pub struct Postgres {
    pub port: u16,
    _keeper: Background,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        #[derive(Parser)]
        struct Options {
            #[command(flatten)]
            sources: Sources,
        }
        let (folder, port, (up, is_up)) =
            (TempDir::new().unwrap(), free_port(), oneshot::channel());
        let sources = Sources { database_port: Some(port), ..Options::parse_from([""]).sources };
        let path = folder.path().to_owned();
        let keeper = Background::run(async move |stopped| {
            let embedded = Embedded::start(&path, &sources).await.unwrap();
            up.send(()).unwrap();
            let _ = stopped.await;
            embedded.stop().await;
        });
        is_up.await.unwrap();
        let this = Self { port, _keeper: keeper, folder };
        let mut superuser = this.superuser().await;
        let role = format!("create role site login password '{PASSWORD}'");
        superuser.execute(sqlx::AssertSqlSafe(role)).await.unwrap();
        superuser.execute("create database site owner site").await.unwrap();
        this
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("postgres/data")
    }

    pub async fn superuser(&self) -> PgConnection {
        let socket = Socket::open(self.folder.path()).unwrap();
        PgConnection::connect_with(&socket.options()).await.unwrap()
    }

    /// Returns once it has been started again.
    pub async fn signal(&self, signal: Signal) {
        let find = || postmaster(self.folder.path());
        let old = eventually("PostgreSQL runs", async || find()).await;
        kill_process(old, signal).unwrap();
        eventually("PostgreSQL runs again", async || find().filter(|new| *new != old)).await;
        let url = self.url();
        eventually("it takes connections", async || PgConnection::connect(&url).await.ok()).await;
    }
}

fn url(port: u16) -> String {
    format!("postgres://site:{PASSWORD}@127.0.0.1:{port}/site")
}

/// How the next batch of bookings is cut off.
#[derive(Debug, Clone, Copy)]
pub enum Cut {
    /// The database gets half of it.
    Half,
    /// The database commits it, and the server never hears.
    BeforeReply,
    /// The database gets half, and then the link falls silent.
    Silence,
}

/// The network between a server and its database.
pub struct Link {
    pub url: String,
    /// While it is false nothing passes, not even the end of a connection.
    pub is_up: watch::Sender<bool>,
    cut: Arc<Mutex<Option<Cut>>>,
    _relay: Background,
}

impl Link {
    pub fn to(database: &Postgres) -> Self {
        let (listener, port) = (StdListener::bind("127.0.0.1:0").unwrap(), database.port);
        listener.set_nonblocking(true).unwrap();
        let url = url(listener.local_addr().unwrap().port());
        let (is_up, cut) = (watch::Sender::new(true), Arc::<Mutex<_>>::default());
        let shared = (is_up.clone(), cut.clone());
        let relay = Background::run(async move |mut stopped| {
            let listener = TcpListener::from_std(listener).unwrap();
            loop {
                tokio::select! {
                    Ok((server, _)) = listener.accept() => tokio::spawn(relay(server, port, shared.clone())),
                    _ = &mut stopped => return,
                };
            }
        });
        Self { url, is_up, cut, _relay: relay }
    }

    /// Returns once it has happened.
    pub async fn cut(&self, how: Cut) {
        *self.cut.lock().unwrap() = Some(how);
        eventually("a commit is cut", async || self.cut.lock().unwrap().is_none().then_some(()))
            .await;
    }
}

async fn relay(
    mut server: TcpStream,
    port: u16,
    (is_up, cut): (watch::Sender<bool>, Arc<Mutex<Option<Cut>>>),
) -> std::io::Result<()> {
    let mut database = TcpStream::connect(("127.0.0.1", port)).await?;
    server.set_nodelay(true).and(database.set_nodelay(true))?;
    let (mut sent, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        let (is_sent, count) = tokio::select! {
            count = server.read(&mut sent) => (true, count),
            count = database.read(&mut answered) => (false, count),
        };
        drop(is_up.subscribe().wait_for(|is_up| *is_up).await);
        let bytes = &(if is_sent { &sent } else { &answered })[..count?];
        let is_batch = || is_sent && String::from_utf8_lossy(bytes).contains("reservation.booked");
        let cut = cut.lock().unwrap().take_if(|_| is_batch());
        let (first, second) = bytes.split_at(bytes.len() / 2);
        match cut {
            _ if bytes.is_empty() => return Ok(()),
            None if is_sent => database.write_all(bytes).await?,
            None => server.write_all(bytes).await?,
            Some(Cut::Half) => return database.write_all(first).await,
            Some(Cut::BeforeReply) => {
                database.write_all(bytes).await?;
                return database.read(&mut answered).await.map(drop);
            }
            Some(Cut::Silence) => {
                is_up.send_replace(false);
                database.write_all(first).await?;
                drop(is_up.subscribe().wait_for(|is_up| *is_up).await);
                database.write_all(second).await?;
            }
        }
    }
}

/// Two servers that know of each other. At first, server 0 leads.
pub struct Site {
    pub servers: [Server; 2],
    pub links: [Link; 2],
    pub database: Postgres,
}

impl Site {
    /// Server 0 has the arguments `first`, and server 1 no worker.
    pub async fn start(first: &[&str]) -> Self {
        let database = Postgres::start().await;
        let links = [Link::to(&database), Link::to(&database)];
        let second = format!("127.0.0.1:{}", free_port());
        let common = ["--database-url", &links[0].url, "--peers", &format!("http://{second}")];
        let leader = Server::start_with(&[&common, first].concat()).await;
        let arguments = ["--database-url", &links[1].url, "--no-worker"];
        let standby = Server::start_at(&second, &arguments).await;
        Self { servers: [leader, standby], links, database }
    }

    /// The administrator, at one server.
    pub fn admin(&self, server: usize) -> User {
        User::new(&self.servers[server].admin.url, &self.servers[0].admin.token)
    }

    /// With both addresses, and the patience for a busy machine.
    pub fn client(&self, token: &str) -> Client {
        let urls = self.servers.each_ref().map(|server| &*server.admin.url).join(",");
        Client::new(&urls, token).unwrap().with_patience(Duration::from_secs(120))
    }

    pub async fn leader(&self) -> usize {
        let client = self.client("");
        let url = eventually("a server leads", async || client.ready().await.ok()).await;
        self.servers.iter().position(|server| server.admin.url == url).unwrap()
    }
}
