//! What runs: a job, or a program with a driver of its own.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Ask, Constraints};
use crate::model::{
    AccountName, Duration, Invalid, Label, NodeName, PlanName, QueuePath, ReservationId,
    ResourceName, Tag, TimeLimits, Timestamp, UserName, reservation::id, text::words,
};

const MAX_RETRIES: u32 = 1000;
const MAX_TAGS: usize = 32;

id!(
    /// The id of an application. Later ones have larger ids.
    ApplicationId
);

words! {
    /// An application is `running` while it has a container or a driver.
    ApplicationState {
        Waiting = "waiting",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Killed = "killed",
    }
}

impl ApplicationState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running)
    }
}

/// Something to run. Give one of `job`, `driver` and `outside_driver`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApplicationRequest {
    pub name: Option<Label>,
    /// A leaf, or a plan's queue for its default leaf. Default: `root.default`.
    pub queue: Option<QueuePath>,
    /// Run on this reservation's room, and wait for it if it has not started.
    pub reservation: Option<ReservationId>,
    /// It is stopped once it has run this long. A job that names no reservation is booked for that
    /// time. Default: that of its queue or plan, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<Duration>,
    /// Within its leaf, the larger goes first. It is lowered to the queue's `max_priority`.
    pub priority: i32,
    /// How often to try again after a failure of its own. Default: 0 for a job, 1 for a driver.
    pub retries: Option<u32>,
    /// What the namespace `app-tag/TAG` knows it by.
    pub tags: BTreeSet<Tag>,
    /// By tag, a constraint on all of its containers that have that tag.
    pub constraints: Constraints,
    /// Containers that run one command to its end.
    pub job: Option<Arc<Ask>>,
    /// One container that then asks for the others.
    pub driver: Option<Arc<Ask>>,
    /// The driver is a program of the caller's, which gets its token in the reply.
    pub outside_driver: bool,
}

impl ApplicationRequest {
    /// The ask that the scheduler makes for it.
    pub fn own_ask(&self) -> Option<&Arc<Ask>> {
        self.job.as_ref().or(self.driver.as_ref())
    }

    pub fn own_field(&self) -> &'static str {
        if self.job.is_some() { "job" } else { "driver" }
    }

    /// Fills in the defaults.
    pub fn settle(mut self) -> Result<Self, Invalid> {
        let kinds = [self.job.is_some(), self.driver.is_some(), self.outside_driver];
        if kinds.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err(Invalid::new("job", "give one of `job`, `driver` and `outside_driver`"));
        }
        if self.queue.is_some() && self.reservation.is_some() {
            return Err(Invalid::new(
                "queue",
                "a reservation has a leaf of its own, so name only one of the two",
            ));
        }
        TimeLimits::check_one("time_limit", self.time_limit)?;
        if *self.retries.get_or_insert(self.driver.is_some().into()) > MAX_RETRIES {
            return Err(Invalid::new("retries", format!("must be at most {MAX_RETRIES}")));
        }
        if self.tags.len().max(self.constraints.len()) > MAX_TAGS {
            return Err(Invalid::new(
                "tags",
                format!("an application may have at most {MAX_TAGS} tags, and as many constraints"),
            ));
        }
        if let Some(job) = self.job.as_mut().map(Arc::make_mut) {
            job.gang.get_or_insert(job.containers.max(1));
        }
        let Some(ask) = self.own_ask() else { return Ok(self) };
        let checked = match ask.containers {
            0 => Err(Invalid::new("containers", "must be at least 1")),
            2.. if self.driver.is_some() => {
                Err(Invalid::new("containers", "a driver is one container"))
            }
            _ if ask.command.is_empty() => Err(Invalid::new("command", "is required")),
            _ => ask.check(),
        };
        checked.map_err(|invalid| invalid.within(self.own_field()))?;
        Ok(self)
    }
}

/// The Unix account that an application's commands run under.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Account {
    /// For an administrator with no mapping: the worker's own, or `nobody` where that is root.
    Worker,
    Mapped(AccountName),
    /// It may hold room, but run no command.
    Unmapped,
}

impl Account {
    /// Those of the machine, the database, the server and administrators' commands.
    pub const RESERVED: [&str; 5] = ["root", "postgres", "daemon", "earmark", "nobody"];
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Application {
    pub id: ApplicationId,
    pub owner: UserName,
    pub request: Arc<ApplicationRequest>,
    pub account: Account,
    /// Each attempt's token is derived from it.
    pub secret: [u8; 32],
    pub queue: QueuePath,
    /// Until that reservation ends, or the application is moved.
    pub reservation: Option<ReservationId>,
    pub priority: i32,
    pub state: ApplicationState,
    pub attempt: u32,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub submitted_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub progress: Progress,
}

/// What the scheduler needs to carry on with an application after a restart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub failures: u32,
    pub asks: Vec<AskProgress>,
    /// A job's gangs that are being stopped, to run again.
    pub broken: BTreeSet<u32>,
    /// A job's gangs that wait to run again.
    pub requeued: BTreeSet<u32>,
    /// Whether this attempt's driver counts against its leaf's driver share.
    pub is_charged: bool,
    /// The number of the driver's last call.
    pub sequence: Option<u64>,
    /// The driver has acknowledged every ending before this.
    pub told_until: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AskProgress {
    /// `None` for the request's own ask.
    pub ask: Option<Arc<Ask>>,
    pub granted: u32,
}

/// An attempt that is over. For a job, each gang that has to run again ends one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub application: ApplicationId,
    pub number: u32,
    pub ended_at: Timestamp,
    pub reason: String,
}

/// Why an application does not have all that it wants.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Waiting {
    #[error("the slot of reservation {reservation} is not open")]
    SlotNotOpen { reservation: ReservationId },
    #[error("reservation {reservation} has lost its capacity")]
    ReservationAtRisk { reservation: ReservationId },
    #[error("what is left of reservation {reservation} cannot hold it")]
    ReservationFull { reservation: ReservationId },
    #[error("it is promised a start by {start}, on reservation {reservation}")]
    Promised { reservation: ReservationId, start: Timestamp },
    #[error("room is being booked for jobs with time limits")]
    BeingBooked,
    #[error(
        "no room is free for long enough, and jobs ahead of it are the next to be promised a start"
    )]
    BehindOthers,
    #[error("its owner's quota in plan {plan} has no room for it")]
    Quota { plan: PlanName },
    #[error("the room that is free is booked for others too soon")]
    BookedAhead,
    #[error(
        "the free room is booked before it would get as far as it had; it waits for better until {until} at most"
    )]
    WouldNotLast { until: Timestamp },
    #[error("its room is being cleared")]
    Reclaiming,
    #[error("queue {queue} is at its maximum of {resource}")]
    QueueMaximum { queue: QueuePath, resource: ResourceName },
    #[error("its owner is at the limit of {resource} for one user in queue {queue}")]
    UserLimit { queue: QueuePath, resource: ResourceName },
    #[error("queue {queue} runs as many applications as it may, in all or for one user")]
    ApplicationLimit { queue: QueuePath },
    #[error("it has as many containers as one application may have at once")]
    ContainerLimit,
    #[error("drivers may take no more {resource} in queue {queue}")]
    DriverShare { queue: QueuePath, resource: ResourceName },
    #[error("it waits for a preferred node until {until}")]
    Locality { until: Timestamp },
    #[error("no node with room meets its constraints")]
    Constraint,
    #[error("no node has room")]
    NoRoom,
}

impl Waiting {
    /// Whether it would start if others made way.
    pub fn lacks_only_room(&self) -> bool {
        matches!(self, Self::NoRoom | Self::Constraint | Self::BookedAhead)
    }
}

/// An application that maintenance will clear off a node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cleared {
    pub application: ApplicationId,
    pub name: Option<Label>,
    pub owner: UserName,
    pub node: NodeName,
}
