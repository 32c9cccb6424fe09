//! `jobs`, `logs` and `kill`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::{
    cli::{
        output::{Output, cell, facts, joined, table},
        when,
    },
    client::{self, Client},
    model::{
        self, QueuePath, ReservationId, State, Timestamp, UserName,
        cluster::{ApplicationId, ApplicationState, Stream, Waiting},
    },
    wire::{Application, ApplicationPatch, ApplicationQuery, Container, Follow, Paging},
};

/// How long a command that follows a job waits for a server that is away.
const PATIENCE: Duration = Duration::from_secs(300);
/// A list looks up the start of so many reservations, each with a call of its own.
const MOST_STARTS: usize = 50;

#[derive(clap::Args)]
pub struct Jobs {
    /// Show this one, with its containers
    id: Option<ApplicationId>,
    /// Move it to this queue
    #[arg(long, value_name = "PATH", requires = "id")]
    move_to: Option<QueuePath>,
    /// Give it this priority
    #[arg(long, value_name = "N", requires = "id", allow_negative_numbers = true)]
    set_priority: Option<i32>,
    /// Only this user's
    #[arg(long, value_name = "USER")]
    owner: Option<UserName>,
    /// Only those in and below this queue
    #[arg(long, value_name = "PATH")]
    queue: Option<QueuePath>,
    /// Only those that name this reservation
    #[arg(long, value_name = "ID")]
    reservation: Option<ReservationId>,
    /// Also those that are over
    #[arg(long, short)]
    all: bool,
}

impl Jobs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { id, move_to, set_priority, owner, queue, reservation, all } = self;
        if let Some(id) = id {
            if move_to.is_some() || set_priority.is_some() {
                client
                    .amend(id, &ApplicationPatch { queue: move_to, priority: set_priority })
                    .await?;
            }
            let containers = client.containers(id, &Paging::default()).await?.items;
            let application = client.application(id).await?;
            let starts = Starts::of(client, [&application]).await;
            return output.show(&application, |one| details(one, &containers, &starts));
        }
        let mut query = ApplicationQuery {
            owner,
            queue,
            reservation,
            live: Some(!all),
            limit: Some(1000),
            ..ApplicationQuery::default()
        };
        let mut found = Vec::new();
        loop {
            let page = client.applications(&query).await?;
            found.extend(page.items);
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                break;
            }
        }
        let starts = Starts::of(client, &found).await;
        output.list(
            found,
            "No applications.",
            ["ID", "STATE", "OWNER", "QUEUE", "SUBMITTED", "NAME", "WHY"],
            |one| {
                let submitted = when::show(one.submitted_at);
                [
                    one.id.to_string(),
                    one.state.to_string(),
                    one.owner.to_string(),
                    one.queue.to_string(),
                    submitted,
                    cell(&one.name),
                    why(one, &starts),
                ]
            },
        )
    }
}

/// When the reservations start that some applications wait for, as far as that is one time.
pub struct Starts(BTreeMap<ReservationId, Timestamp>);

impl Starts {
    pub async fn of(client: &Client, applications: impl IntoIterator<Item = &Application>) -> Self {
        let awaited = applications.into_iter().filter_map(|one| match one.waiting {
            Some(Waiting::SlotNotOpen { reservation }) => Some(reservation),
            _ => None,
        });
        let mut starts = BTreeMap::new();
        for id in awaited.collect::<BTreeSet<_>>().into_iter().take(MOST_STARTS) {
            // The caller may not be allowed to see it.
            if let Ok(booked) = client.reservation(id).await
                && booked.terms.recurrence.is_none()
                && booked.state == State::Scheduled
            {
                starts.insert(id, booked.start);
            }
        }
        Self(starts)
    }

    pub fn why_waiting(&self, application: &Application) -> String {
        let why = when::localise(&cell(&application.waiting));
        match application.reservation.and_then(|id| self.0.get(&id)) {
            Some(start) => format!("{why} (it is booked from {})", when::show(*start)),
            None => why,
        }
    }
}

pub fn safety(until: Timestamp) -> String {
    if until <= when::Clock::read().now {
        "its room is booked, and may be called back at any time".into()
    } else {
        format!("safe until {}", when::show(until))
    }
}

fn why(application: &Application, starts: &Starts) -> String {
    match (application.state, application.safe_until) {
        (state, _) if state.is_over() && application.exit_code != Some(0) => {
            when::localise(&cell(&application.reason))
        }
        (state, _) if state.is_over() => String::new(),
        (_, Some(until)) if application.waiting.is_some() => {
            format!("{}; for more: {}", safety(until), starts.why_waiting(application))
        }
        (_, Some(until)) => safety(until),
        (ApplicationState::Running, None) if application.waiting.is_none() => {
            "no booking needs its room".into()
        }
        _ => starts.why_waiting(application),
    }
}

fn details(one: &Application, containers: &[Container], starts: &Starts) -> String {
    let ask =
        one.request.as_ref().and_then(|request| request.job.as_ref().or(request.driver.as_ref()));
    let head = facts([
        ("Application", one.id.to_string()),
        ("Name", cell(&one.name)),
        ("State", one.state.to_string()),
        ("Why", why(one, starts)),
        ("Owner", one.owner.to_string()),
        ("Queue", one.queue.to_string()),
        ("Reservation", cell(&one.reservation)),
        ("Time limit", cell(&one.time_limit)),
        ("Priority", one.priority.to_string()),
        ("Asks for", cell(&ask.map(|ask| format!("{} x {}", ask.containers, ask.resources)))),
        ("Command", cell(&ask.map(|ask| format!("{:?}", ask.command)))),
        ("Failed attempts", joined(one.attempts.iter().map(|attempt| &attempt.reason), "\n")),
    ]);
    let rows = containers.iter().map(|one| {
        let started = cell(&one.started_at.map(when::show));
        let ends = cell(&one.ends_at.map(when::show));
        [
            one.id.to_string(),
            one.node.to_string(),
            one.state.to_string(),
            started,
            ends,
            cell(&one.ending),
            cell(&one.exit_code),
        ]
    });
    format!(
        "{head}\n\n{}",
        table(["CONTAINER", "NODE", "STATE", "STARTED", "ENDS", "ENDING", "EXIT"], rows)
    )
}

#[derive(clap::Args)]
pub struct Logs {
    id: ApplicationId,
    /// Go on until the application is over
    #[arg(long, short)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, client: &Client) -> Result<()> {
        print_output(client, self.id, self.follow).await
    }
}

pub async fn print_output(client: &Client, id: ApplicationId, follows: bool) -> Result<()> {
    let mut follow =
        Follow { cursor: 0, wait: model::Duration::SECOND.times(if follows { 30 } else { 0 }) };
    loop {
        let read = async || client.logs(id, &follow).await;
        let logs = if follows { patiently(read).await? } else { read().await? };
        for chunk in &logs.items {
            match chunk.stream {
                Stream::Stdout => std::io::stdout()
                    .write_all(chunk.data.bytes())
                    .and_then(|()| std::io::stdout().flush())?,
                Stream::Stderr => std::io::stderr().write_all(chunk.data.bytes())?,
            }
        }
        if logs.complete || (!follows && logs.items.is_empty()) {
            return Ok(());
        }
        follow.cursor = logs.cursor;
    }
}

/// Rides out a restart of the server.
pub async fn patiently<T>(call: impl AsyncFn() -> client::Result<T>) -> client::Result<T> {
    let began = Instant::now();
    loop {
        match call().await {
            Err(error) if error.is_passing() && began.elapsed() < PATIENCE => {
                tokio::time::sleep(Duration::from_millis(200)).await
            }
            outcome => return outcome,
        }
    }
}

#[derive(clap::Args)]
pub struct Kill {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<ApplicationId>,
}

impl Kill {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        for id in self.ids {
            output.show(&client.kill(id).await?, |application| {
                format!("Application {id}: {}.", application.state)
            })?;
        }
        Ok(())
    }
}
