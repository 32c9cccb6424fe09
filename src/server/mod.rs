//! Puts the parts together: the data folder, the database, the engine and the listener.

mod data_dir;
mod database;
mod local_worker;

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use self::local_worker::LocalWorker;
pub use self::{
    data_dir::DataDir,
    database::{Database, DatabaseOptions},
};
use crate::{
    api,
    engine::{Bootstrap, Engine},
    model::{self, Labels, PlanSettings, Target, TokenHash},
    worker::Machine,
};

/// How long calls under way get to finish.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The address to listen on; port 0 takes a free one
    #[arg(
        long,
        env = "EARMARK_LISTEN",
        default_value = "127.0.0.1:7400",
        value_name = "HOST:PORT"
    )]
    pub listen: String,
    /// Allow plain HTTP, and so tokens in the clear, on an address that is not loopback
    #[arg(long, env = "EARMARK_TRUSTED_NETWORK", value_parser = clap::builder::BoolishValueParser::new())]
    pub trusted_network: bool,
    /// How long a node may be silent before it is lost
    #[arg(long, env = "EARMARK_NODE_TIMEOUT", default_value = "30s", value_name = "DURATION")]
    pub node_timeout: model::Duration,
    /// Run no containers on this machine
    #[arg(long, env = "EARMARK_NO_WORKER", value_parser = clap::builder::BoolishValueParser::new())]
    pub no_worker: bool,
    #[command(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    pub database: DatabaseOptions,
}

/// Completes at SIGINT or SIGTERM.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        tracing::info!("stopping");
    })
}

/// Serves until SIGINT or SIGTERM.
pub async fn serve(options: Options, data_dir: DataDir) -> Result<()> {
    let stop = stop_signal()?.shared();
    let listener = listen(&options).await?;
    data_dir.create()?;
    let database = tokio::select! {
        database = Database::start(&options.database, &data_dir) => database?,
        () = stop.clone() => return Ok(()),
    };
    let outcome = serve_from(&database, listener, &options, &data_dir, stop).await;
    database.stop().await;
    outcome
}

async fn serve_from(
    database: &Database,
    listener: TcpListener,
    options: &Options,
    data_dir: &DataDir,
    stop: impl Future<Output = ()> + Clone + Send + 'static,
) -> Result<()> {
    let worker =
        (!options.no_worker).then(|| LocalWorker::new(&options.machine, data_dir)).transpose()?;
    let default_plan = PlanSettings {
        follow: Some(Labels::new()),
        target: Target::Builtin { queue: None },
        ..PlanSettings::default()
    };
    let bootstrap =
        Bootstrap { admin_token: TokenHash::of(&data_dir.ensure_admin_token()?), default_plan };
    let (engine, running) =
        Engine::start(database.store(), bootstrap, options.node_timeout).await?;
    if let Some(worker) = worker.as_ref().filter(|_| engine.readiness().is_ok()) {
        worker.enrol(&engine).await?;
    }
    let url = url(listener.local_addr()?);
    data_dir.write("url", &url)?;
    tracing::info!("serving at {url}; the API is described at {url}/docs");
    tracing::info!("an administrator's token is in {}", data_dir.admin_token_path().display());
    tracing::info!("to add a machine, run there what `earmark nodes add NAME` prints");
    tracing::info!("`earmark open` prints a link that signs you in to the calendar");
    crate::web::print_link(&engine, &url, &data_dir.ensure_admin_token()?).await;

    // The worker stops first, while it can still tell the server so.
    let (close, closed) = tokio::sync::oneshot::channel::<()>();
    let working = async {
        match &worker {
            Some(worker) => worker.keep_running(&engine, &url, stop).await?,
            None => stop.await,
        }
        drop(close);
        tokio::time::sleep(SHUTDOWN_LIMIT).await;
        anyhow::Ok(())
    };
    tokio::select! {
        served = api::serve(listener, engine.clone(), closed.map(drop)) => served?,
        worked = working => worked?,
    }
    running.stop().await;
    Ok(())
}

async fn listen(options: &Options) -> Result<TcpListener> {
    let context = || format!("cannot listen on {}", options.listen);
    let addresses: Vec<_> =
        tokio::net::lookup_host(&options.listen).await.with_context(context)?.collect();
    ensure!(
        options.trusted_network || addresses.iter().all(|address| address.ip().is_loopback()),
        "{} is not a loopback address, and plain HTTP shows tokens to the network; add --trusted-network if that is safe",
        options.listen
    );
    TcpListener::bind(&addresses[..]).await.with_context(context)
}

/// Where a program on this machine reaches the listener.
fn url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(match address {
            SocketAddr::V4(_) => std::net::Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => std::net::Ipv6Addr::LOCALHOST.into(),
        });
    }
    format!("http://{address}")
}
