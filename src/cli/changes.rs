//! `extend`, `shrink` and `release`, and the commands for single occurrences.

use anyhow::Result;
use chrono::NaiveTime;

use super::{Output, exit::Usage, reservations::summary, when};
use crate::{
    client::Client,
    model::{Duration, ReservationId, Resize, Timestamp},
    wire::{MoveRequest, Occurrence, OccurrenceQuery},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a reservation longer, also while it runs
    Extend {
        id: ReservationId,
        /// By how much, such as 30m
        #[arg(value_name = "DURATION")]
        by: Duration,
    },
    /// Make a reservation shorter or smaller, also while it runs
    #[command(group = clap::ArgGroup::new("how").required(true).multiple(true))]
    Shrink {
        id: ReservationId,
        /// By how much time, such as 30m
        #[arg(value_name = "DURATION", group = "how")]
        by: Option<Duration>,
        /// How many containers to keep
        #[arg(long, short = 'n', value_name = "N", group = "how")]
        containers: Option<u32>,
    },
    /// Hand back the rest of a running reservation, or of a series' running occurrence
    Release { id: ReservationId },
    /// List the occurrences of a series
    Occurrences {
        id: ReservationId,
        /// Only those that end after this time [default: now]
        #[arg(long, value_name = "TIME", value_parser = when::parse)]
        from: Option<Timestamp>,
        /// Only those that start before this time
        #[arg(long, value_name = "TIME", value_parser = when::parse)]
        to: Option<Timestamp>,
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: u32,
    },
    /// Leave out one occurrence of a series
    Skip(Which),
    /// Give one occurrence of a series another time
    Reschedule {
        #[command(flatten)]
        which: Which,
        /// Its new earliest start
        #[arg(long, value_name = "TIME", value_parser = when::parse)]
        to: Timestamp,
        /// When it must have ended [default: so that it starts exactly then]
        #[arg(long, value_name = "TIME", value_parser = when::parse)]
        by: Option<Timestamp>,
    },
}

#[derive(clap::Args)]
pub struct Which {
    id: ReservationId,
    /// A time at which the occurrence runs, or its day, such as friday
    #[arg(value_name = "TIME", value_parser = when::parse)]
    occurrence: Timestamp,
}

impl Command {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::Extend { id, by } => {
                let resize = Resize { extend_by: Some(by), ..Resize::default() };
                output.show(&client.resize(id, resize).await?, |new| summary("Extended", new))
            }
            Self::Shrink { id, by, containers } => {
                let resize = Resize { shorten_by: by, containers, ..Resize::default() };
                output.show(&client.resize(id, resize).await?, |new| summary("Shrank", new))
            }
            Self::Release { id } => {
                output.show(&client.release(id).await?, |_| format!("Released reservation {id}."))
            }
            Self::Occurrences { id, from, to, limit } => {
                let query = OccurrenceQuery { from, to, limit: Some(limit) };
                let found = client.occurrences(id, &query).await?;
                output.list(found, "No occurrences.", ["START", "END", "NOTE"], |one| {
                    let note = if one.at_risk { "at risk" } else { "" };
                    [when::show(one.start), when::show(one.end), note.into()]
                })
            }
            Self::Skip(which) => {
                let Occurrence { occurrence, start, end, .. } = which.find(client).await?;
                let skipped =
                    format!("Skipped {} of reservation {}.", when::show_span(start, end), which.id);
                output.show(&client.skip(which.id, occurrence).await?, |_| skipped)
            }
            Self::Reschedule { which, to, by } => {
                let Occurrence { occurrence, start, end, .. } = which.find(client).await?;
                let deadline = by.unwrap_or(to + (end - start));
                let request =
                    MoveRequest { occurrence, earliest_start: to, deadline: Some(deadline) };
                output.show(&client.move_occurrence(which.id, &request).await?, |_| {
                    let (old, new) = (when::show_span(start, end), when::show_span(to, deadline));
                    format!("Moved {old} of reservation {} into {new}.", which.id)
                })
            }
        }
    }
}

impl Which {
    async fn find(&self, client: &Client) -> Result<Occurrence> {
        let (id, time) = (self.id, self.occurrence);
        let is_day = when::local(time).time() == NaiveTime::MIN;
        let to = time + if is_day { Duration::DAY } else { Duration::TICK };
        let query = OccurrenceQuery { from: Some(time), to: Some(to), limit: Some(3) };
        let mut found = client.occurrences(id, &query).await?;
        found.retain(|one| !is_day || one.start >= time);
        let is_sure = found.len() == 1 || found.first().is_some_and(|first| first.start == time);
        let what = if found.is_empty() { "no occurrence" } else { "several occurrences" };
        let unclear = format!("reservation {id} has {what} then; see `earmark occurrences {id}`");
        Ok(found.into_iter().next().filter(|_| is_sure).ok_or(Usage(unclear))?)
    }
}
