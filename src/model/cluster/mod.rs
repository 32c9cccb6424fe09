//! What runs: nodes, applications, their asks and their containers.

mod application;
mod ask;
mod constraint;
mod container;
mod messages;
mod node;
mod run;

pub use application::{
    Account, Application, ApplicationId, ApplicationRequest, ApplicationState, AskProgress,
    Attempt, Cleared, Progress, Waiting,
};
pub use ask::{Ask, Signal};
pub use constraint::{Constraint, Constraints, Namespace, Scope, Spec, TagSelector};
pub use container::{Container, ContainerId, ContainerState, Ending, Shape};
pub use messages::{
    Chunk, Exit, Order, Orders, Phase, Rejected, RejectionReason, Report, SharedMemory, Stream,
    Trimmed, Verdict, Yielded,
};
pub use node::{Node, NodeSpec, NodeState};
pub use run::Run;

use super::{Idempotency, NodeName, ReservationId, Resources, Timestamp, UserName};

/// The rows that a target has changed, as they now are. Of two for one thing, the later counts.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    pub nodes: Vec<Node>,
    pub removed_nodes: Vec<NodeName>,
    pub applications: Vec<Application>,
    /// Of those among the applications that are new.
    pub keys: Vec<(ApplicationId, Idempotency)>,
    pub attempts: Vec<Attempt>,
    pub containers: Vec<Container>,
    pub deliveries: Vec<Delivery>,
    pub runs: Vec<Run>,
    pub output: Vec<(ApplicationId, Chunk)>,
}

impl Rows {
    pub fn is_empty(&self) -> bool {
        self.nodes.len()
            + self.removed_nodes.len()
            + self.applications.len()
            + self.attempts.len()
            + self.containers.len()
            + self.deliveries.len()
            + self.runs.len()
            + self.output.len()
            == 0
    }

    pub fn append(&mut self, later: Self) {
        self.nodes.retain(|node| !later.removed_nodes.contains(&node.name));
        self.nodes.extend(later.nodes);
        self.removed_nodes.extend(later.removed_nodes);
        self.applications.extend(later.applications);
        self.keys.extend(later.keys);
        self.attempts.extend(later.attempts);
        self.containers.extend(later.containers);
        self.deliveries.extend(later.deliveries);
        self.runs.extend(later.runs);
        self.output.extend(later.output);
    }
}

/// What a scheduler needs to carry on.
#[derive(Debug, Clone, Default)]
pub struct Stored {
    pub nodes: Vec<Node>,
    /// Those that are live, or still have containers.
    pub applications: Vec<Application>,
    /// In order of id: the live ones, and the endings that a driver has not acknowledged.
    pub containers: Vec<Container>,
    /// The last day's idempotency keys, oldest first: who used each, for what and when.
    pub keys: Vec<(UserName, Idempotency, ApplicationId, Timestamp)>,
    pub last_application: i64,
    pub last_container: i64,
}

/// From this instant on: how much of its entitlement a reservation's applications want, and hold.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Delivery {
    pub reservation: ReservationId,
    pub at: Timestamp,
    pub asked: Resources,
    pub delivered: Resources,
}
