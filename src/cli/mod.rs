//! The command line. Most commands make one call through the client and print its answer.

mod apply;
mod audit;
mod changes;
mod chart;
mod cluster;
mod demo;
mod error;
mod exit;
mod files;
mod globals;
mod history;
mod import;
mod maintenance;
mod offers;
mod open;
mod output;
mod people;
mod plans;
mod repeat;
mod replay;
mod request;
mod reservations;
mod size;
mod status;
pub mod when;

use std::{io::IsTerminal, process::ExitCode};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use tracing_subscriber::{EnvFilter, field::MakeExt, fmt::format::debug_fn};

use self::globals::Globals;
use crate::server;

/// Books cluster capacity ahead of time, and then delivers it
#[derive(Parser)]
#[command(name = "earmark", version, after_long_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the server
    Serve(server::Options),
    /// Try earmark out on a throw-away server with a sample cluster
    Demo(demo::Demo),
    /// Print a one-time link that signs you in to the calendar
    Open,
    /// Say whether the server is ready, and whose token you hold
    Status,
    /// Book capacity
    Book(reservations::Book),
    /// Ask when you could get something, without booking it
    Offers(offers::Offers),
    /// List reservations
    List(reservations::List),
    /// Show one reservation
    Show(reservations::Show),
    /// Change a reservation; what is not given stays as it is
    Update(reservations::Update),
    #[command(flatten)]
    Change(changes::Command),
    /// Cancel reservations
    Cancel(reservations::Cancel),
    /// List, show, set and remove plans
    #[command(subcommand)]
    Plan(plans::Command),
    /// Take capacity out of a plan for a time, or announce more
    Maintenance(maintenance::Maintenance),
    #[command(flatten)]
    Cluster(cluster::Command),
    #[command(flatten)]
    History(history::Command),
    /// Make, list and revoke tokens
    #[command(subcommand)]
    Token(people::TokenCommand),
    /// List, set and remove groups of users
    #[command(subcommand)]
    Group(people::GroupCommand),
    /// Set the groups, queues and plans of a TOML file, all or none
    Apply(apply::Apply),
    /// Turn another scheduler's queues into a file for `apply`
    #[command(subcommand)]
    Import(import::Command),
    /// Recount every plan from the database, and report what is overbooked or out of place
    Audit(server::DatabaseOptions),
    /// Try a policy on a job log, in the Standard Workload Format or from `sacct`
    Replay(replay::Replay),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let Arguments { command, globals } = Arguments::parse();
    let is_server = matches!(command, Command::Serve(_))
        || matches!(&command, Command::Cluster(command) if command.is_daemon());
    start_log(is_server);
    let mut runtime = if is_server {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let runtime = runtime.enable_all().build().context("cannot start");
    let outcome = runtime.and_then(|runtime| runtime.block_on(run(command, &globals)));
    outcome.map_or_else(|error| exit::report(&error, globals.output()), |()| ExitCode::SUCCESS)
}

fn start_log(is_server: bool) {
    let filter = EnvFilter::try_from_env("EARMARK_LOG").unwrap_or_else(|_| {
        // The verifier repeats at each attempt what our own message says once.
        let own = if is_server { "info" } else { "warn" };
        EnvFilter::new(format!("warn,rustls_platform_verifier=off,earmark={own}"))
    });
    let fields = debug_fn(|writer, field, value| match field.name() {
        "message" => write!(writer, "{value:?}"),
        // Under these, sqlx repeats a misspelt parameter or line, which may hold the password.
        "value" | "line" => Ok(()),
        name => write!(writer, "{name}={value:?}"),
    });
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .fmt_fields(fields.delimited(" "))
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
}

async fn run(command: Command, globals: &Globals) -> Result<()> {
    let output = globals.output();
    match command {
        Command::Serve(options) => server::serve(options, globals.data_dir()?).await,
        Command::Demo(demo) => demo.run().await,
        Command::Open => open::run(globals).await,
        Command::Status => status::run(globals).await,
        Command::Book(book) => book.run(&globals.client()?, output).await,
        Command::Offers(offers) => offers.run(&globals.client()?, output).await,
        Command::Change(command) => command.run(&globals.client()?, output).await,
        Command::Maintenance(change) => change.run(&globals.client()?, output).await,
        Command::List(list) => list.run(&globals.client()?, output).await,
        Command::Show(show) => show.run(&globals.client()?, output).await,
        Command::Update(update) => update.run(&globals.client()?, output).await,
        Command::Cancel(cancel) => cancel.run(&globals.client()?, output).await,
        Command::Plan(command) => command.run(&globals.client()?, output).await,
        Command::Cluster(command) => command.run(globals).await,
        Command::History(command) => command.run(globals).await,
        Command::Token(command) => command.run(&globals.client()?, output).await,
        Command::Group(command) => command.run(&globals.client()?, output).await,
        Command::Apply(apply) => apply.run(&globals.client()?, output).await,
        Command::Import(command) => command.run(output),
        Command::Audit(options) => audit::run(&options, &globals.data_dir()?, output).await,
        Command::Replay(replay) => replay.run(globals).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "earmark", &mut script);
            output::print(String::from_utf8(script)?.trim_end())
        }
    }
}
