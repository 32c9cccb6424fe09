//! `book`, `list`, `show`, `update` and `cancel`.

use anyhow::Result;

use super::{
    cluster::{Launch, run_job},
    error::Usage,
    output::{Output, cell, facts, joined, table},
    request::RequestFlags,
    when::{self, Bounds, Clock, When},
};
use crate::{
    client::{self, Client},
    model::{
        IdempotencyKey, PlanName, ReservationId, Resources, State, Timestamp, UserName,
        cluster::{ApplicationRequest, Ask},
    },
    wire::{Recurrence, Reservation, ReservationQuery},
};

#[derive(clap::Args)]
#[command(after_help = "Example: earmark book --gpu 1 -n 16 --for 3h --by \"friday 08:00\"")]
pub struct Book {
    #[command(flatten)]
    request: RequestFlags,
    /// The plan to book in [default: default]
    #[arg(long, env = "EARMARK_PLAN")]
    plan: Option<PlanName>,
    /// Book for someone else; for administrators
    #[arg(long, value_name = "USER")]
    owner: Option<UserName>,
    /// For a day, the same request with this key books only once; give it no relative times
    #[arg(long)]
    key: Option<IdempotencyKey>,
    #[command(flatten)]
    launch: Launch,
    /// A command to run in the slot
    #[arg(last = true, value_name = "CMD", conflicts_with = "owner")]
    command: Vec<String>,
}

impl Book {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let request = self.request.for_booking(self.plan, self.owner)?;
        let reservation = match &self.key {
            Some(key) => client.book_once(&request, key).await?,
            None => client.book(&request).await?,
        };
        if self.command.is_empty() {
            return output.show(&reservation, |booked| summary("Booked", booked));
        }
        eprintln!("{}", summary("Booked", &reservation));
        let request = ApplicationRequest {
            reservation: Some(reservation.id),
            ..ApplicationRequest::default()
        };
        let is_detached = self.launch.detach;
        let outcome = run_job(
            client,
            output,
            request,
            Ask { command: self.command, ..Ask::from(&reservation) },
            self.launch,
        )
        .await;
        if outcome.as_ref().is_err_and(is_refused) {
            client.cancel(reservation.id).await?;
            eprintln!("Cancelled it again, since the command cannot run.");
        } else if !is_detached {
            tell_what_is_held(client, reservation).await;
        }
        outcome
    }
}

fn is_refused(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(client::Error::Problem(problem)) => matches!(problem.status, 403 | 409 | 422),
        _ => error.is::<Usage>(),
    }
}

/// A booking outlives its command, however that ends.
async fn tell_what_is_held(client: &Client, booked: Reservation) {
    let id = booked.id;
    // A server that is away must not hold up the exit.
    let impatient = client.clone().with_patience(std::time::Duration::from_secs(1));
    let reservation = impatient.reservation(id).await.unwrap_or(booked);
    let held = match reservation.state {
        State::Ended | State::Cancelled => return,
        State::Waiting => "is still on the waitlist".into(),
        _ if reservation.series.is_some() => "still repeats".into(),
        _ => format!("is still held until {}", when::show(reservation.end)),
    };
    // `release` gives back only what is running.
    let has_more_to_come = reservation.series.is_some()
        || reservation.allocation.iter().any(|one| one.start > reservation.start);
    let verb =
        if reservation.state == State::Active && !has_more_to_come { "release" } else { "cancel" };
    eprintln!("earmark: reservation {id} {held}; give it back with `earmark {verb} {id}`");
}

#[derive(clap::Args)]
pub struct List {
    /// Only in this plan
    #[arg(long)]
    plan: Option<PlanName>,
    /// Only this user's
    #[arg(long, value_name = "USER")]
    owner: Option<UserName>,
    /// Only your own
    #[arg(long, conflicts_with = "owner")]
    mine: bool,
    /// Only those that are waiting, scheduled, active, ended, or cancelled (as released ones are)
    #[arg(long)]
    state: Option<State>,
    /// Only those with some allocation after this time
    #[arg(long, value_name = "TIME")]
    from: Option<When>,
    /// Only those with some allocation before this time
    #[arg(long, value_name = "TIME")]
    to: Option<When>,
    /// Also those that have ended or were cancelled
    #[arg(long, short)]
    all: bool,
}

impl List {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { plan, owner, mine, state, from, to, all } = self;
        let owner = if mine { Some(client.whoami().await?.user) } else { owner };
        let clock = Clock::read();
        let Bounds { from, to } = clock.look_ahead(from.as_ref(), to.as_ref())?;
        let only_live = !all && state.is_none() && from.or(to).is_none();
        let from = if only_live { Some(clock.now) } else { from };
        let query =
            ReservationQuery { plan, owner, state, from, to, ..ReservationQuery::default() };
        let mut found = client.all_reservations(query).await?;
        found.retain(|reservation| all || state.is_some() || reservation.state != State::Cancelled);
        found.sort_by_key(|reservation| (next_span(reservation).0, reservation.id));
        output.list(
            found,
            "No reservations.",
            ["ID", "STATE", "PLAN", "OWNER", "START", "END", "WHAT", "NAME"],
            |one| {
                let terms = &one.terms;
                let (start, end) = next_span(one);
                [
                    one.id.to_string(),
                    state_of(one),
                    terms.plan.to_string(),
                    terms.owner.to_string(),
                    when::show(start),
                    when::show(end),
                    what(one),
                    cell(&terms.name),
                ]
            },
        )
    }
}

#[derive(clap::Args)]
pub struct Show {
    id: ReservationId,
}

impl Show {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        output.show(&client.reservation(self.id).await?, details)
    }
}

#[derive(clap::Args)]
pub struct Update {
    id: ReservationId,
    #[command(flatten)]
    request: RequestFlags,
}

impl Update {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let old = client.reservation(self.id).await?;
        let request = self.request.for_update(&old)?;
        output.show(&client.update(self.id, &request, Some(old.version)).await?, |new| {
            summary("Updated", new)
        })
    }
}

#[derive(clap::Args)]
pub struct Cancel {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<ReservationId>,
}

impl Cancel {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        for id in self.ids {
            output.show(&client.cancel(id).await?, |reservation| match reservation.state {
                _ if reservation.released => format!("Reservation {id} had already been released."),
                State::Cancelled => format!("Cancelled reservation {id}."),
                _ => format!("Reservation {id} had already ended."),
            })?;
        }
        Ok(())
    }
}

pub fn state_of(reservation: &Reservation) -> String {
    let state = if reservation.released { "released" } else { reservation.state.as_str() };
    format!("{state}{}", if reservation.at_risk { ", at risk" } else { "" })
}

pub fn containers(count: u32, size: &Resources) -> String {
    match count {
        1 => size.to_string(),
        _ => format!("{count} x {size}"),
    }
}

fn repeats(recurrence: &Recurrence) -> String {
    let parts = [
        recurrence.every.map(|period| format!("every {period}")),
        recurrence.rule.as_ref().map(ToString::to_string),
        recurrence.time_zone.as_ref().map(|zone| format!("in {zone}")),
        recurrence.count.map(|count| format!("{count} times")),
        recurrence.until.map(|last| format!("until {}", when::show_last(last))),
    ];
    joined(parts.iter().flatten(), " ")
}

fn what(Reservation { terms, .. }: &Reservation) -> String {
    let stages = match &terms.stages[..] {
        [stage] => containers(stage.containers, &stage.resources),
        stages => format!("{} stages", stages.len()),
    };
    joined([stages].into_iter().chain(terms.recurrence.as_deref().map(repeats)), " ")
}

/// Of a series, its next occurrence matters more than its first.
fn next_span(reservation: &Reservation) -> (Timestamp, Timestamp) {
    let next = reservation.series.as_ref().and_then(|series| series.next.as_ref());
    next.map_or((reservation.start, reservation.end), |next| (next.start, next.end))
}

pub fn summary(verb: &str, reservation: &Reservation) -> String {
    let Reservation { id, terms, .. } = reservation;
    let (start, end) = next_span(reservation);
    let what = what(reservation);
    let plan = &terms.plan;
    let span = when::show_span(start, end);
    match (reservation.state, &reservation.series) {
        (State::Waiting, _) => {
            format!("Reservation {id} is waiting: {what} in plan {plan}, within {span}.")
        }
        (_, Some(_)) => format!("{verb} reservation {id}: {what} in plan {plan}, next {span}."),
        (_, None) => format!("{verb} reservation {id}: {what} in plan {plan}, {span}."),
    }
}

fn details(reservation: &Reservation) -> String {
    let terms = &reservation.terms;
    let stages = terms.stages.iter().map(|stage| {
        let gangs = if stage.gang < stage.containers {
            format!(", in gangs of {}", stage.gang)
        } else {
            String::new()
        };
        let labels = stage.labels.iter().map(|(name, value)| format!(", on {name}={value}"));
        let rack = if stage.same_rack { ", in one rack" } else { "" };
        format!(
            "{} for {}{gangs}{}{rack}",
            containers(stage.containers, &stage.resources),
            stage.duration.rough(),
            joined(labels, "")
        )
    });
    let movable = if terms.movable { ", movable" } else { "" };
    let recurrence = terms.recurrence.clone().unwrap_or_default();
    let moved = recurrence.moves.iter().map(|(key, window)| {
        format!(
            "{} into {}",
            when::show(*key),
            when::show_span(window.earliest_start, window.deadline)
        )
    });
    let next = reservation.series.as_ref().and_then(|series| series.next.as_ref());
    let head = facts([
        ("Reservation", format!("{}, version {}", reservation.id, reservation.version)),
        ("Name", cell(&terms.name)),
        ("State", state_of(reservation)),
        ("Reason", when::localise(&cell(&reservation.reason))),
        ("Plan", terms.plan.to_string()),
        ("Owner", terms.owner.to_string()),
        ("Namespace", cell(&terms.namespace)),
        ("For job", cell(&terms.application)),
        ("Shared with", joined(&terms.shared_with, ", ")),
        ("When", when::show_span(reservation.start, reservation.end)),
        (
            "Window",
            format!(
                "{}, {}{movable}",
                when::show_span(terms.earliest_start, terms.deadline),
                terms.prefer
            ),
        ),
        ("Repeats", repeats(&recurrence)),
        ("Next", cell(&next.map(|next| when::show_span(next.start, next.end)))),
        ("Skipped", joined(recurrence.skip.iter().copied().map(when::show), "\n")),
        ("Moved", joined(moved, "\n")),
        ("Stages", joined(stages, "\n")),
        ("Combine", cell(&(terms.stages.len() > 1).then_some(terms.combine))),
        ("Priority", cell(&(terms.priority != 0).then_some(terms.priority))),
    ]);
    let rows = reservation.allocation.iter().map(|placement| {
        let start = when::show(placement.start);
        let end = when::show(placement.end);
        [
            placement.stage.to_string(),
            start,
            end,
            placement.containers.to_string(),
            cell(&placement.node),
        ]
    });
    if reservation.allocation.is_empty() {
        return head;
    }
    format!("{head}\n\n{}", table(["STAGE", "START", "END", "CONTAINERS", "NODE"], rows))
}
