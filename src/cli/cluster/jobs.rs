//! `jobs`, `logs` and `kill`.

use std::{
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
        self, QueuePath, ReservationId, UserName,
        cluster::{ApplicationId, Stream},
    },
    wire::{Application, ApplicationPatch, ApplicationQuery, Container, Follow, Paging},
};

/// How long a command that follows a job waits for a server that is away.
const PATIENCE: Duration = Duration::from_secs(300);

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
            return output.show(&client.application(id).await?, |application| {
                details(application, &containers)
            });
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
                    why(one),
                ]
            },
        )
    }
}

fn why(application: &Application) -> String {
    let has_failed = application.state.is_over() && application.exit_code != Some(0);
    match &application.waiting {
        Some(waiting) => when::localise(&waiting.to_string()),
        None if has_failed => when::localise(&cell(&application.reason)),
        None => String::new(),
    }
}

fn details(one: &Application, containers: &[Container]) -> String {
    let ask =
        one.request.as_ref().and_then(|request| request.job.as_ref().or(request.driver.as_ref()));
    let head = facts([
        ("Application", one.id.to_string()),
        ("Name", cell(&one.name)),
        ("State", one.state.to_string()),
        ("Why", why(one)),
        ("Owner", one.owner.to_string()),
        ("Queue", one.queue.to_string()),
        ("Reservation", cell(&one.reservation)),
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
