//! Puts the parts together: the data folder, the database, the engine and the listener.

mod data_dir;
mod database;

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

pub use self::{
    data_dir::DataDir,
    database::{Database, DatabaseOptions},
};
use crate::{
    api,
    engine::{Bootstrap, Engine},
    model::{self, PlanSettings, ResourceName, Resources, Target, TokenHash},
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
    #[command(flatten)]
    pub database: DatabaseOptions,
}

/// Serves until SIGINT or SIGTERM.
pub async fn serve(options: Options, data_dir: DataDir) -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        tracing::info!("stopping");
    };
    let stop = stop.shared();
    let listener = listen(&options).await?;
    data_dir.create()?;
    let database = tokio::select! {
        database = Database::start(&options.database, &data_dir) => database?,
        () = stop.clone() => return Ok(()),
    };
    let serving = async {
        let bootstrap = Bootstrap {
            admin_token: TokenHash::of(&data_dir.ensure_admin_token()?),
            default_plan: this_machine()?,
        };
        let (engine, running) =
            Engine::start(database.store(), bootstrap, options.node_timeout).await?;
        let url = url(listener.local_addr()?);
        data_dir.announce(&url)?;
        tracing::info!("serving at {url}; the API is described at {url}/docs");
        tracing::info!("an administrator's token is in {}", data_dir.admin_token_path().display());
        tokio::select! {
            served = api::serve(listener, engine, stop.clone()) => served?,
            () = stop.then(|()| tokio::time::sleep(SHUTDOWN_LIMIT)) => {}
        }
        running.stop().await;
        Ok(())
    };
    let outcome = serving.await;
    database.stop().await;
    outcome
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

fn this_machine() -> Result<PlanSettings> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory();
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let capacity = Resources::from_iter([
        (ResourceName::CPU, cores as i64 * 1000),
        (ResourceName::MEMORY, memory as i64),
    ]);
    Ok(PlanSettings {
        target: Target::Builtin { queue: None },
        ..PlanSettings::with_capacity(capacity)
    })
}
