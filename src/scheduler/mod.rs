//! The live scheduler: it grants containers on nodes, and takes them back for those who are owed.
//!
//! Everything here is synchronous and is handed the time. A call records what happened, and
//! [`Scheduler::schedule`] then makes one pass for any number of calls. What has changed is
//! collected with [`Scheduler::take_changes`].
//!
//! `state` has the data, and each other file has one part of the behaviour. What is owed to
//! reservations, and who must leave for them, is decided in [`crate::delivery`].

mod applications;
mod bidding;
mod booked_work;
mod calendars;
mod constraints;
mod containers;
mod driver;
mod endings;
mod following;
mod forecast;
mod job_bookings;
mod judge;
mod limits;
mod memory;
mod nodes;
mod orders;
mod pass;
mod place;
mod preemption;
mod queues;
mod restarts;
mod restore;
mod rounds;
mod setting_aside;
mod state;
#[cfg(test)]
mod tests;
mod time_limits;
mod view;

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashMap;

use self::state::{
    App, BegunIndex, Booking, Columns, Desk, FreeIndex, Grant, Host, NodeId, Size, Tags, Tree,
    UserId, Vector,
};
pub use self::{
    calendars::Calendars,
    driver::Wishes,
    state::Answer,
    view::{NodeLoad, QueueView},
};
use crate::{
    model::{
        Duration, Event, IdMap, Invalid, NodeName, PlanName, PlanSettings, RackName, ReservationId,
        Timestamp, UserName,
        cluster::{ApplicationId, ContainerId, Rows},
    },
    plan::Bids,
};

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("there is no {0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    OutOfStep(String),
    #[error("{0}")]
    QueueClosed(String),
    #[error("{0}")]
    NeverFits(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// What has happened since the last look.
#[derive(Debug, Default)]
pub struct Changes {
    pub rows: Rows,
    /// Each with who caused it.
    pub events: Vec<(UserName, Event)>,
    /// Some slot has been idle for as long as its plan allows.
    pub has_idle: bool,
    /// Nodes whose orders have changed.
    pub nodes_to_tell: Vec<NodeName>,
    /// Nodes whose use has changed.
    pub nodes_used: Vec<NodeName>,
    /// Applications with a container whose output came to its end after the container did.
    pub output_ended: Vec<ApplicationId>,
    /// Each is for a plan to take, and must be followed by [`Scheduler::hear`].
    pub bids: Vec<(PlanName, Bids)>,
}

/// A reason to look again at some instant. One that is no longer needed finds nothing to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Booking(ReservationId),
    Kill(NodeId),
    Silence(NodeId),
    Driver(ApplicationId),
    Limit(ContainerId),
    Bids,
    Maintenance,
    Pass,
}

/// What has been touched, and is still to be reported or looked at.
#[derive(Debug, Default)]
struct Touched {
    applications: Vec<ApplicationId>,
    containers: Vec<ContainerId>,
    nodes: Vec<NodeId>,
    /// Nodes on which a reservation or maintenance may need room back.
    contested: BTreeSet<NodeId>,
    /// Reservations whose applications may want more or less than they did.
    bookings: BTreeSet<ReservationId>,
    /// Whether a pass could grant something.
    pass: bool,
}

#[derive(Debug)]
pub struct Scheduler {
    now: Timestamp,
    node_timeout: Duration,
    columns: Columns,
    /// The capacity that is in service.
    total: Vector,
    hosts: Vec<Host>,
    host_ids: HashMap<NodeName, NodeId>,
    node_plans: HashMap<NodeName, PlanName>,
    plans: BTreeMap<PlanName, Arc<PlanSettings>>,
    calendars: Calendars,
    /// Of the plans that have had a job with a time limit.
    desks: BTreeMap<PlanName, Desk>,
    racks: HashMap<RackName, BTreeSet<NodeId>>,
    free: FreeIndex,
    begun: RefCell<BegunIndex>,
    /// By size: no node lets such a container last longer. It holds for one pass.
    longest_lives: RefCell<HashMap<Size, Timestamp>>,
    /// It holds until the next changes are taken.
    clashes: OnceCell<Vec<forecast::Clash>>,
    tags: Tags,
    tree: Tree,
    bookings: BTreeMap<ReservationId, Booking>,
    user_ids: HashMap<UserName, UserId>,
    apps: HashMap<ApplicationId, App>,
    containers: IdMap<ContainerId, Grant>,
    /// Those that have ended, while their node still sends their output.
    sending: BTreeMap<(NodeId, ContainerId), ApplicationId>,
    last_application: ApplicationId,
    last_container: ContainerId,
    timers: BTreeSet<(Timestamp, Timer)>,
    touched: Touched,
    changes: Changes,
    actor: UserName,
}

impl Scheduler {
    /// A node that is silent for `node_timeout` is lost.
    pub fn new(node_timeout: Duration, now: Timestamp) -> Self {
        Self {
            now,
            node_timeout,
            columns: Columns::default(),
            total: Vector::default(),
            hosts: Vec::new(),
            host_ids: HashMap::default(),
            node_plans: HashMap::default(),
            plans: BTreeMap::new(),
            calendars: Calendars::new(),
            desks: BTreeMap::new(),
            racks: HashMap::default(),
            free: FreeIndex::default(),
            begun: RefCell::default(),
            longest_lives: RefCell::default(),
            clashes: OnceCell::new(),
            tags: Tags::default(),
            tree: Tree::new(),
            bookings: BTreeMap::new(),
            user_ids: HashMap::default(),
            apps: HashMap::default(),
            containers: IdMap::default(),
            sending: BTreeMap::new(),
            last_application: ApplicationId(0),
            last_container: ContainerId(0),
            timers: BTreeSet::new(),
            touched: Touched::default(),
            changes: Changes::default(),
            actor: UserName::SERVER,
        }
    }

    /// For calls that are to come before what is due at their own instant.
    pub fn set_clock(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
    }

    /// Lets time pass. Every other call happens at the time last given here.
    pub fn advance(&mut self, now: Timestamp) {
        self.set_clock(now);
        while self.next_due() <= self.now {
            let Some((_, timer)) = self.timers.pop_first() else { break };
            match timer {
                Timer::Booking(id) => self.review_booking(id),
                Timer::Kill(node) => self.kill_overdue(node),
                Timer::Silence(node) => self.check_silence(node),
                Timer::Driver(id) => self.check_driver(id),
                Timer::Limit(id) => self.check_time_limit(id),
                Timer::Bids => self.stir(|_| true),
                Timer::Maintenance => self.review_maintenance(),
                Timer::Pass => self.touched.pass = true,
            }
        }
    }

    /// When [`Self::advance`] next has something to do.
    pub fn next_due(&self) -> Timestamp {
        self.timers.first().map_or(Timestamp::MAX, |(due, _)| *due)
    }

    /// Puts a user's name on the events of some calls.
    pub fn on_behalf_of<T>(&mut self, user: UserName, calls: impl FnOnce(&mut Self) -> T) -> T {
        self.actor = user;
        let outcome = calls(self);
        self.actor = UserName::SERVER;
        outcome
    }

    pub fn take_changes(&mut self) -> Changes {
        self.clashes.take();
        self.changes.rows.containers.reserve(self.touched.containers.len());
        for id in self.touched.containers.drain(..) {
            if let Some(grant) = self.containers.get_mut(&id) {
                grant.is_touched = false;
                self.changes.rows.containers.push(grant.record.clone());
            }
        }
        for id in std::mem::take(&mut self.touched.applications) {
            let app = self.app_mut(id);
            app.is_touched = false;
            let record = app.export();
            let is_gone = app.record.state.is_over() && app.containers.is_empty();
            self.changes.rows.applications.push(record);
            if is_gone {
                self.apps.remove(&id);
            }
        }
        for node in std::mem::take(&mut self.touched.nodes) {
            let shared_memory = self.shared_memory(node);
            let host = &mut self.hosts[node];
            host.is_touched = false;
            host.has_news |= host.told_memory != shared_memory;
            self.changes.nodes_used.push(host.record.name.clone());
            if host.has_news {
                self.changes.nodes_to_tell.push(host.record.name.clone());
            }
        }
        std::mem::take(&mut self.changes)
    }

    fn wake(&mut self, at: Timestamp, timer: Timer) {
        self.timers.insert((at, timer));
    }

    fn tell(&mut self, event: Event) {
        self.changes.events.push((self.actor.clone(), event));
    }
}
