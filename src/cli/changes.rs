//! `extend`, `shrink` and `release`, and the commands for single occurrences.

use anyhow::Result;

use super::{
    error::Usage,
    output::Output,
    reservations::{containers, state_of, summary},
    when::{self, Bounds, Clock, When},
};
use crate::{
    client::Client,
    model::{Duration, Interval, ReservationId, Resize, Timestamp},
    wire::{MoveRequest, Occurrence, OccurrenceQuery, Placement, Reservation},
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
    /// Hand back the rest of what is running; later stages and occurrences stay
    Release { id: ReservationId },
    /// List the occurrences of a series
    Occurrences {
        id: ReservationId,
        /// Only those that end after this time [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<When>,
        /// Only those that start before this time
        #[arg(long, value_name = "TIME")]
        to: Option<When>,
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
        /// Its new earliest start; a time alone keeps its day, and a day alone its time
        #[arg(long, value_name = "TIME")]
        to: When,
        /// When it must have ended [default: so that it starts exactly then]
        #[arg(long, value_name = "TIME")]
        by: Option<When>,
    },
}

#[derive(clap::Args)]
pub struct Which {
    id: ReservationId,
    /// A time at which the occurrence runs, or its day, such as friday
    #[arg(value_name = "TIME")]
    occurrence: When,
}

impl Command {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let clock = Clock::read();
        match self {
            Self::Extend { id, by } => {
                let resize = Resize { extend_by: Some(by), ..Resize::default() };
                output.show(&client.resize(id, resize).await?, |new| summary("Extended", new))
            }
            Self::Shrink { id, by, containers } => {
                let stages = client.reservation(id).await?.terms.stages;
                if stages.iter().all(|stage| Some(stage.containers) < containers) {
                    return Err(Usage("that is more than it has; use update -n".into()).into());
                }
                let resize = Resize { shorten_by: by, containers, ..Resize::default() };
                output.show(&client.resize(id, resize).await?, |new| summary("Shrank", new))
            }
            Self::Release { id } => {
                let old = client.reservation(id).await?;
                output.show(&client.release(id).await?, |new| describe_release(&old, new))
            }
            Self::Occurrences { id, from, to, limit } => {
                let Bounds { from, to } = clock.look_ahead(from.as_ref(), to.as_ref())?;
                let query = OccurrenceQuery { from, to, limit: Some(limit) };
                let found = client.occurrences(id, &query).await?;
                output.list(found, "No occurrences.", ["START", "END", "NOTE"], |one| {
                    let note = if one.at_risk { "at risk" } else { "" };
                    [when::show(one.start), when::show(one.end), note.into()]
                })
            }
            Self::Skip(which) => {
                let Occurrence { occurrence, start, end, .. } = which.find(client, &clock).await?;
                let skipped =
                    format!("Skipped {} of reservation {}.", when::show_span(start, end), which.id);
                output.show(&client.skip(which.id, occurrence).await?, |_| skipped)
            }
            Self::Reschedule { which, to, by } => {
                let Occurrence { occurrence, start, end, .. } = which.find(client, &clock).await?;
                let to = new_start(&clock, &to, start)?;
                let deadline = by.map_or(Ok(to + (end - start)), |by| clock.end(&by, to))?;
                let request =
                    MoveRequest { occurrence, earliest_start: to, deadline: Some(deadline) };
                output.show(&client.move_occurrence(which.id, &request).await?, |_| {
                    let old = when::show_span(start, end);
                    let new = when::show_span(to, deadline);
                    format!("Moved {old} of reservation {} into {new}.", which.id)
                })
            }
        }
    }
}

/// Says what was given back, and what is still booked.
fn describe_release(old: &Reservation, new: &Reservation) -> String {
    let id = new.id;
    if new.version == old.version {
        return format!("Reservation {id} had nothing left to give back; it is {}.", state_of(new));
    }
    let released_at = new.updated_at;
    let mut lines = vec![format!("Released reservation {id}.")];
    for (what, span) in gangs(old, |one| one.start <= released_at && released_at < one.end) {
        lines.push(format!("Gave back {what}, which was booked until {}.", when::show(span.end)));
    }
    for (what, span) in gangs(new, |one| one.end > released_at) {
        lines.push(format!("Still booked: {what}, {}.", when::show_span(span.start, span.end)));
    }
    lines.join("\n")
}

/// For each stage, the containers of the chosen placements. A series has its present or next run's.
fn gangs(
    reservation: &Reservation,
    is_chosen: impl Fn(&Placement) -> bool,
) -> Vec<(String, Interval)> {
    let next = reservation.series.as_ref().and_then(|series| series.next.as_ref());
    let allocation = next.map_or(&reservation.allocation, |next| &next.allocation);
    let stages = reservation.terms.stages.iter().zip(0..).filter_map(|(stage, index)| {
        let chosen = allocation.iter().filter(|one| one.stage == index && is_chosen(one));
        let count = chosen.clone().map(|one| one.containers).sum();
        let span = chosen.map(|one| Interval::new(one.start, one.end)).reduce(Interval::hull)?;
        Some((containers(count, &stage.resources), span))
    });
    stages.collect()
}

/// What `to` leaves out is taken from the old start, and a weekday is the nearest one to come.
fn new_start(clock: &Clock, to: &When, old: Timestamp) -> Result<Timestamp, Usage> {
    if to.lacks_day() {
        return clock.exact_start(to, clock.day_of(old)?.start);
    }
    let since = clock.day_of(old - Duration::DAY.times(3))?.start.max(clock.now);
    if to.lacks_time() {
        return clock.exact_start(&to.at(clock.zone()?.local(old).time()), since);
    }
    clock.exact_start(to, since)
}

impl Which {
    async fn find(&self, client: &Client, clock: &Clock) -> Result<Occurrence> {
        let id = self.id;
        let span = clock.span(&self.occurrence, clock.now)?;
        let mut found = occurrences_in(client, id, span).await?;
        // On Friday evening, `friday` is next week's.
        if found.last().is_some_and(|last| last.end <= clock.now) {
            found = occurrences_in(client, id, clock.span(&self.occurrence, span.end)?).await?;
        }
        // Scripts name a day by its first instant.
        let day = clock.day_of(span.start)?;
        if found.is_empty() && self.occurrence.has_date() && span.start == day.start {
            found = occurrences_in(client, id, day).await?;
        }
        if found.len() == 1 {
            return Ok(found.remove(0));
        }
        let what = if found.is_empty() { "no occurrence" } else { "several occurrences" };
        let time = if span.is_empty() {
            when::show(span.start)
        } else {
            when::show_span(span.start, span.end)
        };
        let advice = format!("see `earmark occurrences {id}`");
        Err(Usage(format!("reservation {id} has {what} then ({time}); {advice}")).into())
    }
}

/// Those that start in those days, or else that run in the second of that instant.
async fn occurrences_in(
    client: &Client,
    id: ReservationId,
    span: Interval,
) -> Result<Vec<Occurrence>> {
    let asked = span.hull(Interval::starting(span.start, Duration::SECOND));
    let query = OccurrenceQuery { from: Some(asked.start), to: Some(asked.end), limit: None };
    let mut found = client.occurrences(id, &query).await?;
    if !span.is_empty() || found.iter().any(|one| asked.contains(one.start)) {
        found.retain(|one| asked.contains(one.start));
    }
    Ok(found)
}
