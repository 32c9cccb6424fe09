//! `run`: submits a job, and behaves as if its command ran here.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::jobs::{Starts, patiently, print_output, safety};
use crate::{
    cli::{
        error::{ExitWith, Usage},
        output::{Output, cell},
        size::Size,
    },
    client::Client,
    model::{
        Duration, Label, LabelName, NodeName, QueuePath, ReservationId, ResourceName,
        cluster::{ApplicationId, ApplicationRequest, ApplicationState, Ask, Signal},
    },
    wire::Reservation,
};

#[derive(clap::Args)]
#[command(after_help = "Example: earmark run --reservation 7 -- python train.py")]
pub struct Run {
    /// Run on this reservation's room, waiting for it if need be; the size defaults to its first stage's
    #[arg(long, short, value_name = "ID")]
    reservation: Option<ReservationId>,
    /// The queue to run in [default: root.default]
    #[arg(long, value_name = "PATH", conflicts_with = "reservation")]
    queue: Option<QueuePath>,
    #[command(flatten)]
    size: Size,
    /// Stop it once it has run this long; it is booked for that time, so no slot preempts it
    #[arg(long = "for", value_name = "DURATION")]
    time_limit: Option<Duration>,
    /// How many containers, each running the command [default: 1]
    #[arg(long, short = 'n', value_name = "N")]
    containers: Option<u32>,
    /// How many of them must start together [default: all]
    #[arg(long, value_name = "N")]
    gang: Option<u32>,
    /// Only on this node; may be repeated
    #[arg(long, value_name = "NAME")]
    node: Vec<NodeName>,
    /// Only on nodes with this label; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = crate::worker::label)]
    label: Vec<(LabelName, Label)>,
    /// Within its queue, the larger goes first
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    priority: i32,
    /// What to call it [default: the command]
    #[arg(long)]
    name: Option<Label>,
    #[command(flatten)]
    launch: Launch,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

/// How a command is run.
#[derive(clap::Args)]
#[command(next_help_heading = "Running a command")]
pub struct Launch {
    /// Set a variable, or with no value pass yours on; may be repeated
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// How often to try again if the command fails
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Send it this signal one grace period before its reservation or time limit ends: USR1, USR2, HUP, INT or TERM
    #[arg(long, value_name = "SIGNAL", value_parser = |text: &str| text.to_uppercase().trim_start_matches("SIG").parse::<Signal>())]
    notice_signal: Option<Signal>,
    /// Print the application's id, and do not wait
    #[arg(long, short)]
    pub detach: bool,
}

impl Run {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let given = self.size.resources();
        let mut ask = match self.reservation {
            Some(id) if given.is_empty() => Ask::from(&client.reservation(id).await?),
            _ => Ask::new(given, 1),
        };
        if self.reservation.is_none() && ask.resources.named(&ResourceName::CPU).is_none() {
            ask.resources.add(&ResourceName::CPU, 1000);
        }
        if let Some(containers) = self.containers {
            ask.containers = containers;
            ask.gang = None;
        }
        ask.gang = self.gang.or(ask.gang);
        let ask = Ask {
            strict: !self.node.is_empty(),
            hosts: self.node,
            labels: self.label.into_iter().collect(),
            command: self.command,
            ..ask
        };
        let request = ApplicationRequest {
            name: self.name,
            queue: self.queue,
            reservation: self.reservation,
            time_limit: self.time_limit,
            priority: self.priority,
            ..ApplicationRequest::default()
        };
        run_job(client, output, request, ask, self.launch).await
    }
}

/// All of the stage that comes first.
impl From<&Reservation> for Ask {
    fn from(reservation: &Reservation) -> Self {
        let stage = &reservation.terms.stages
            [reservation.allocation.first().map_or(0, |first| first.stage.into())];
        Self { gang: Some(stage.gang), ..Self::new(stage.resources.clone(), stage.containers) }
    }
}

impl Launch {
    /// The request, with the ask as its job.
    fn complete(self, request: ApplicationRequest, mut ask: Ask) -> Result<ApplicationRequest> {
        for entry in self.env {
            if let Some((name, value)) = entry.split_once('=') {
                ask.env.insert(name.into(), value.into());
            } else if let Ok(value) = std::env::var(&entry) {
                ask.env.insert(entry, value);
            } else {
                let why = format!("--env {entry}: you have no such variable to pass on");
                return Err(Usage(why).into());
            }
        }
        let folder = std::env::current_dir().ok();
        ask.directory = folder.and_then(|folder| folder.into_os_string().into_string().ok());
        ask.notice_signal = self.notice_signal;
        // Others see the name, and arguments may be secret.
        let program = || ask.command.first()?.rsplit('/').next()?.parse().ok();
        Ok(ApplicationRequest {
            name: request.name.or_else(program),
            retries: Some(self.retries),
            job: Some(ask.into()),
            ..request
        })
    }
}

pub async fn run_job(
    client: &Client,
    output: Output,
    request: ApplicationRequest,
    ask: Ask,
    launch: Launch,
) -> Result<()> {
    let is_detached = launch.detach;
    let request = launch.complete(request, ask)?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let application = client.submit(&request).await?;
    if is_detached {
        return output.show(&application, |submitted| submitted.id.to_string());
    }
    let id = application.id;
    let printing = print_output(client, id, true);
    tokio::pin!(printing);
    let mut stopped =
        async || tokio::select! { _ = interrupt.recv() => 130, _ = terminate.recv() => 143 };
    let outcome = tokio::select! {
        outcome = &mut printing => outcome,
        Err(error) = narrate(client, id) => Err(error),
        code = stopped() => {
            eprintln!("earmark: stopping application {id}; press Ctrl-C again not to wait for that");
            client.kill(id).await?;
            tokio::select! { _ = printing => {}, _ = stopped() => {} }
            return Err(ExitWith(code).into());
        }
    };
    if let Err(error) = outcome {
        // Nobody reads its output any more, as after `| head`.
        if error.is::<std::io::Error>() {
            client.kill(id).await?;
        }
        return Err(error.context(format!("lost track of application {id}")));
    }
    let ended = patiently(async || client.application(id).await).await?;
    match ended.exit_code {
        Some(0) => Ok(()),
        Some(code) => Err(ExitWith(code).into()),
        None => anyhow::bail!(
            "application {id} is {}: {}",
            ended.state,
            ended.reason.unwrap_or_default()
        ),
    }
}

/// Says why it waits, until when it is safe, and when it has had to start again.
async fn narrate(client: &Client, id: ApplicationId) -> Result<std::convert::Infallible> {
    let mut told = None;
    let mut told_safe_until = None;
    let mut attempt = 1;
    let mut pause = std::time::Duration::from_millis(300);
    loop {
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(std::time::Duration::from_secs(5));
        let application = patiently(async || client.application(id).await).await?;
        if application.attempt != attempt {
            attempt = application.attempt;
            eprintln!("earmark: {}; it will run again", cell(&application.reason));
        }
        if application.waiting.is_some() && application.waiting != told {
            let starts = Starts::of(client, [&application]).await;
            eprintln!("earmark: application {id} waits: {}", starts.why_waiting(&application));
        }
        // Whoever has named a reservation knows when that ends.
        if application.reservation.is_none() && application.state == ApplicationState::Running {
            let safe_until = application.safe_until.map(safety);
            if safe_until != told_safe_until {
                let news = safe_until.as_deref().unwrap_or("no booking needs its room any more");
                eprintln!("earmark: application {id} runs: {news}");
            }
            told_safe_until = safe_until;
        }
        told = application.waiting;
    }
}
