//! `demo`: a throw-away server with a sample cluster, and a real command run in a real slot.

mod sample;
mod simulated;
mod throwaway;

use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

use self::throwaway::Throwaway;
use super::output::print;
use crate::{model::PlanName, server::stop_signal, wire::ReservationQuery};

#[derive(clap::Args)]
pub struct Demo {
    /// The address to listen on [default: a free port on loopback]
    #[arg(
        long,
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:0",
        hide_default_value = true
    )]
    listen: String,
    /// Stop after the tour, and do not stay for the calendar
    #[arg(long)]
    exit: bool,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        let stop = stop_signal()?;
        let mut hang_up = signal(SignalKind::hangup())?;
        print("1. Starting a server and its database in a temporary folder.")?;
        let mut server = Throwaway::start(&self.listen)?;
        let outcome = tokio::select! {
            outcome = self.tour(&mut server) => outcome,
            () = stop => Ok(()),
            _ = hang_up.recv() => Ok(()),
        };
        server.remove().await?;
        outcome?;
        print("\nThe server has stopped, and its folder is gone.")
    }

    async fn tour(&self, server: &mut Throwaway) -> Result<()> {
        let (url, client) = server.ready().await?;
        print(&format!(
            "\n2. Adding {} simulated nodes of {} GPUs as the plan `{}`. They are made up, and run nothing.",
            sample::NODES,
            sample::GPUS_PER_NODE,
            sample::PLAN,
        ))?;
        sample::add_cluster(&client).await?;

        print("\n3. Booking a week of sample work on them.")?;
        let booked = sample::book_week(&client, &url).await?;
        print(&format!("   {booked} reservations fit, around half a day of maintenance."))?;

        print("\n4. Asking for too much. A refusal says what is short, and what would work.")?;
        let plan = sample::PLAN;
        let greedy = format!("book --plan {plan} --gpu 8 -n 6 --for 12h --by 24h");
        ensure!(server.show(&greedy).await? == Some(3), "that should have been refused");

        print("\n5. Booking a slot on this machine, which is real, and running a command in it.")?;
        let modest = "book --cpu 1 --for 15m --name first-slot";
        ensure!(server.show(modest).await? == Some(0), "the slot could not be booked");
        let query =
            ReservationQuery { plan: Some(PlanName::default()), ..ReservationQuery::default() };
        let slot = client.reservations(&query).await?.items.pop().context("the slot is gone")?;
        let job = format!("run --reservation {} -- uname -snm", slot.id);
        ensure!(server.show(&job).await? == Some(0), "the command failed");
        if self.exit {
            return Ok(());
        }

        print("\n6. Your turn.")?;
        if std::io::stdout().is_terminal() {
            let link = client.create_link().await?.path;
            print(&format!(
                "   The calendar, signed in (the link works once):\n\n     {url}{link}\n"
            ))?;
        }
        print(&format!(
            "   In another terminal, for a sign-in link and all other commands:\n\n     \
            export EARMARK_DATA_DIR={}\n     earmark open\n\n   Ctrl-C stops the demo and deletes everything.",
            server.data_dir.path().display()
        ))?;
        Err(server.failure().await)
    }
}
