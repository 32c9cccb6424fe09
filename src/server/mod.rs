//! Puts the parts together: the data folder, the database, the service and the listener.

mod data_dir;
mod database;
mod local_worker;
mod network;

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};

pub use self::{
    data_dir::DataDir,
    database::{Database, DatabaseOptions},
    network::{Network, url_for_link},
};
use self::{local_worker::LocalWorker, network::Listening};
use crate::{
    api,
    model::{self, Labels, PlanSettings, Target, TokenHash},
    service::{Bootstrap, Service},
    web,
    worker::Machine,
};

/// How long calls under way get to finish.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub network: Network,
    /// How long a node may be silent before it is lost
    #[arg(long, env = "EARMARK_NODE_TIMEOUT", default_value = "30s", value_name = "DURATION")]
    pub node_timeout: model::Duration,
    /// Run no containers on this machine
    #[arg(long, env = "EARMARK_NO_WORKER", value_parser = clap::builder::BoolishValueParser::new())]
    pub no_worker: bool,
    #[command(flatten)]
    pub api: api::Options,
    #[command(flatten)]
    pub machine: Machine,

    #[command(flatten)]
    pub database: DatabaseOptions,
}

/// Completes at SIGINT or SIGTERM.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        tracing::info!("stopping");
    })
}

/// Serves until SIGINT or SIGTERM.
pub async fn serve(options: Options, data_dir: DataDir) -> Result<()> {
    let stop = stop_signal()?.shared();
    let listening = options.network.listen().await?;
    data_dir.create()?;
    let database = tokio::select! {
        database = Database::start(&options.database, &data_dir) => database?,
        () = stop.clone() => return Ok(()),
    };
    let outcome = serve_from(&database, listening, &options, &data_dir, stop).await;
    database.stop().await;
    outcome
}

async fn serve_from(
    database: &Database,
    Listening { listeners, local_url, public_url }: Listening,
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
    let (service, running) =
        Service::start(database.store(), bootstrap, options.node_timeout).await?;
    let router = web::around(api::router(service.clone(), &options.api), service.clone());
    let stack = api::stack(router, service.clone(), &options.api)?;
    match &worker {
        Some(worker) if service.readiness().is_ok() => drop(worker.enrol(&service).await?),
        Some(_) if options.network.peers.is_empty() => tracing::warn!(
            "without --peers, this machine's worker cannot follow the lead to another server"
        ),
        _ => {}
    }
    let url = options.network.with_peers(&local_url);
    data_dir.write("public-url", &options.network.with_peers(&public_url))?;
    data_dir.write("url", &url)?;
    tracing::info!("serving at {public_url}; the API is described at {public_url}/docs");
    tracing::info!("an administrator's token is in {}", data_dir.admin_token_path().display());
    tracing::info!("to add a machine, run there what `earmark nodes add NAME` prints");
    tracing::info!("`earmark open` prints a link that signs you in to the calendar");
    let page = url_for_link(&public_url).unwrap_or(&local_url);
    web::print_link(&service, page, &data_dir.ensure_admin_token()?).await;

    // The worker stops first, while it can still tell the server so.
    let (close, closed) = tokio::sync::oneshot::channel::<()>();
    let working = async {
        match &worker {
            Some(worker) => worker.keep_running(&service, &url, stop).await?,
            None => stop.await,
        }
        drop(close);
        tokio::time::sleep(SHUTDOWN_LIMIT).await;
        anyhow::Ok(())
    };
    tokio::select! {
        () = api::serve(listeners, stack, closed.map(|_| service.wind_down())) => {}
        worked = working => worked?,
    }
    running.stop().await;
    Ok(())
}
