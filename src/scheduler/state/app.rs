//! An application as the scheduler has it.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use super::{
    amounts::{Size, Vector},
    ids::{NodeId, QueueId, UserId},
    line::{Class, Rank},
    mailbox::Mailbox,
};
use crate::{
    model::{
        Amount, Duration, PlanName, ReservationId, Timestamp,
        cluster::{Application, Ask, AskProgress, Container, ContainerId, Shape},
    },
    plan::Declined,
};

/// A node has room for billions of containers of one byte, and the server does not.
const MOST_CONTAINERS: usize = 100_000;

#[derive(Debug)]
pub struct App {
    pub record: Application,
    pub queue: QueueId,
    pub user: UserId,
    /// The request's own ask, if it has one, and then the driver's in order of priority.
    pub wants: Vec<Want>,
    pub containers: BTreeSet<ContainerId>,
    pub usage: Vector,
    /// Whether it counts against limits on running applications.
    pub is_running: bool,
    pub place: Option<(Class, Rank)>,
    pub set_aside: Option<SetAside>,
    pub starving_since: Timestamp,
    /// Only for a job whose gangs are booked for its time limit.
    pub timed: Option<Box<Timed>>,
    pub mailbox: Mailbox,
    pub is_touched: bool,
}

/// How far a job's waiting gangs are with their bookings.
#[derive(Debug)]
pub struct Timed {
    pub plan: PlanName,
    /// By start.
    pub promises: BTreeSet<(Timestamp, ReservationId)>,
    /// How many more are being bid for.
    pub bids: u32,
    pub refusal: Option<Refusal>,
}

/// A bid for a promise has been declined. It is not made again until room may have come free.
#[derive(Debug)]
pub struct Refusal {
    pub why: Declined,
    /// Its desk's count of those times, when it was made.
    pub stirs: u64,
}

impl Timed {
    /// How many gangs need no turn of their own.
    pub fn spoken_for(&self) -> u32 {
        self.promises.len() as u32 + self.bids
    }
}

/// Room that is kept for one application as it comes free.
#[derive(Debug, Clone)]
pub struct SetAside {
    pub size: Size,
    /// Each once for each container of that size.
    pub nodes: Vec<NodeId>,
}

#[derive(Debug)]
pub struct Want {
    pub ask: Arc<Ask>,
    pub shape: Arc<Shape>,
    pub size: Size,
    pub granted: u32,
    /// When it began to wait for its preferred nodes.
    pub since: Timestamp,
    pub failures: u32,
    pub next_try: Timestamp,
    /// Where the search for its last container ended.
    pub cursor: NodeId,
    /// The most shared memory that one of its containers has had to give back.
    pub yielded_memory: Amount,
    /// The longest run that one of a job's gangs has lost by preemption, and when it last lost one.
    pub lost_run: Option<(Duration, Timestamp)>,
}

impl App {
    pub fn has_own(&self) -> bool {
        !self.record.request.outside_driver
    }

    pub fn is_full(&self) -> bool {
        self.containers.len() >= MOST_CONTAINERS
    }

    pub fn is_driver(&self, ask: usize) -> bool {
        ask == 0 && self.record.request.driver.is_some()
    }

    /// Whether the scheduler asked for it, and not a driver.
    pub fn is_own(&self, container: &Container) -> bool {
        self.record.request.own_ask().is_some_and(|ask| ask.name == container.shape.ask)
    }

    /// The ask that a container came from, unless its driver's attempt is over.
    #[inline]
    pub fn find(&self, container: &Container) -> Option<usize> {
        let is_current =
            self.record.request.job.is_some() || container.attempt == self.record.attempt;
        self.wants.iter().position(|want| is_current && want.ask.name == container.shape.ask)
    }

    /// The number of a job's gang, and the ids of its members.
    pub fn gang_of(&self, container: &Container) -> (u32, Range<ContainerId>) {
        let size = self.wants[0].ask.gang.unwrap_or(1);
        let first = container.id.0 - i64::from(container.index % size);
        (container.index / size, ContainerId(first)..ContainerId(first + i64::from(size)))
    }

    #[inline]
    pub fn pending(&self, ask: usize) -> u32 {
        let want = &self.wants[ask];
        let again = self.record.progress.requeued.len() as u32 * want.ask.gang.unwrap_or(1);
        if self.record.state.is_over() {
            0
        } else {
            want.ask.containers.saturating_sub(want.granted) + again
        }
    }

    /// How many containers its next grant must have.
    #[inline]
    pub fn step(&self, ask: usize) -> u32 {
        self.pending(ask).min(self.wants[ask].ask.gang.unwrap_or(1))
    }

    #[inline]
    pub fn wanted(&self) -> impl Iterator<Item = usize> {
        (0..self.wants.len()).filter(|ask| self.pending(*ask) > 0)
    }

    /// The size of all that it still wants.
    pub fn all_pending(&self) -> Vector {
        let mut pending = Vector::default();
        for ask in self.wanted() {
            pending.add(&self.wants[ask].size, self.pending(ask).into());
        }
        pending
    }

    /// The first of the containers that leave with this one, and what all that are lost then hold.
    pub fn lost_with(&self, container: &Container, size: &Size) -> (ContainerId, Vector) {
        match self.find(container) {
            Some(ask) if self.is_driver(ask) => (container.id, self.usage.clone()),
            Some(ask) if self.record.request.job.is_some() => {
                let members = self.wants[ask].ask.gang.unwrap_or(1);
                (self.gang_of(container).1.start, Vector::of(size, members.into()))
            }
            _ => (container.id, Vector::of(size, 1)),
        }
    }

    /// How many of a job's gangs wait.
    pub fn waiting_gangs(&self) -> u32 {
        self.pending(0) / self.wants[0].ask.gang.unwrap_or(1)
    }

    /// The container-minutes that one of a job's gangs books.
    pub fn gang_minutes(&self) -> i64 {
        let limit = self.record.request.time_limit.unwrap_or_default();
        let minutes = limit.round_up(Duration::MINUTE).millis() / Duration::MINUTE.millis();
        i64::from(self.wants[0].ask.gang.unwrap_or(1)) * minutes
    }

    pub fn is_bidding(&self) -> bool {
        self.timed.as_ref().is_some_and(|timed| timed.bids > 0)
    }

    pub fn export(&self) -> Application {
        let mut record = self.record.clone();
        let asks = self.wants.iter().enumerate().map(|(index, want)| AskProgress {
            ask: (index > 0 || !self.has_own()).then(|| want.ask.clone()),
            granted: want.granted,
        });
        record.progress.asks = asks.collect();
        record
    }

    pub fn class(&self) -> Option<Class> {
        let mut wanted = self.wanted();
        let first = wanted.next()?;
        if self.timed.as_ref().is_some_and(|timed| timed.spoken_for() >= self.waiting_gangs()) {
            return None;
        }
        let Want { ask, size, yielded_memory, lost_run, .. } = &self.wants[first];
        let is_particular = ask.names_places()
            || ask.constraint.is_some()
            || ask.tries.is_some()
            || *yielded_memory > 0
            || lost_run.is_some()
            || !(ask.tags.is_empty() && ask.labels.is_empty() && ask.avoid.is_empty());
        if is_particular
            || self.is_driver(first)
            || self.is_full()
            || self.set_aside.is_some()
            || wanted.next().is_some()
        {
            return Some(Class::Alone(self.record.id));
        }
        Some(Class::Alike {
            size: size.clone(),
            gang: self.step(first),
            owner: self.record.owner.clone(),
            is_running: self.is_running,
            limit: self.timed.as_ref().and(self.record.request.time_limit),
        })
    }
}
