//! What nodes and drivers say to the scheduler, and what it says to them.

use std::sync::Arc;

use super::{Account, ApplicationId, Ask, ContainerId};
use crate::model::{
    Amount, Duration, Label, NodeName, RackName, ReservationId, Tag, Timestamp, UserName,
    text::words,
};

/// What a node has, and how long it will wait for new orders.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// The one that the node registered with.
    pub session: Option<Label>,
    pub running: Vec<ContainerId>,
    /// Repeat each until the orders no longer have it.
    pub ended: Vec<Exit>,
    /// Those of the ended that it stopped to give shared memory back, which counts as preemption.
    pub yielded: Vec<Yielded>,
    /// Those that have ended, and whose output is still on its way.
    pub sending: Vec<ContainerId>,
    /// The bytes that reservations' containers hold of the shared memory. They are not lent.
    pub booked_work_memory: Option<Amount>,
    /// The `epoch` and `version` of the orders that it follows.
    pub epoch: i64,
    pub version: u64,
    /// While those are current, the reply waits this long, or a third of the node timeout.
    pub wait: Duration,
}

#[derive(Debug, Clone)]
pub struct Exit {
    pub id: ContainerId,
    /// 128 plus the signal, if one ended it. Absent if it never started.
    pub exit_code: Option<i32>,
}

#[derive(Debug, Clone)]
pub struct Yielded {
    pub id: ContainerId,
    /// The bytes that it held. It starts again only where there are as many.
    pub held: i64,
}

words! {
    /// What a container should be doing. At `notice` it gets the signal that it asked for, at
    /// `stop` SIGTERM, and at `kill` SIGKILL. One that has not started by `stop` never does.
    #[derive(PartialOrd, Ord)]
    Phase {
        Run = "run",
        Notice = "notice",
        Stop = "stop",
        Kill = "kill",
    }
}

/// One container that a node should have.
#[derive(Debug, Clone)]
pub struct Order {
    pub id: ContainerId,
    pub phase: Phase,
    pub application: ApplicationId,
    pub attempt: u32,
    pub owner: UserName,
    pub account: Account,
    /// Its size and command. Left out once it runs.
    pub ask: Option<Arc<Ask>>,
    /// Its place among the ask's containers.
    pub index: u32,
    /// Its place in its gang.
    pub rank: u32,
    /// The address of the node that has rank 0.
    pub master: String,
    pub reservation: Option<ReservationId>,
    /// When its reservation's room or its time limit ends.
    pub ends_at: Option<Timestamp>,
    /// Only for a driver: the token of its attempt.
    pub token: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Orders {
    /// Rises with each new leader. Orders with a lower one than has been seen must be ignored.
    pub epoch: i64,
    pub version: u64,
    /// Any container that is not among these must be killed.
    pub containers: Vec<Order>,
    /// The devices to give to no container.
    pub devices_out: Vec<u16>,
    /// Only for a node that enforces limits.
    pub shared_memory: Option<SharedMemory>,
}

/// The bytes that the containers which name no memory may hold together. `soon` is once the slots
/// within their grace period have opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SharedMemory {
    /// What is neither granted nor owed. Beyond it, the borrowers among them must yield.
    pub now: i64,
    pub soon: i64,
    /// The same and what is granted to borrowers. Those on reservations may hold this much.
    pub booked_now: i64,
    pub booked_soon: i64,
}

words! {
    /// How a driver says that its application ended.
    Verdict {
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

words! {
    /// `could_not_place_on_node`: no node with room meets it. `could_not_schedule_on_node`: a
    /// queue's limit is in the way, which may pass.
    RejectionReason {
        CouldNotPlace = "could_not_place_on_node",
        CouldNotSchedule = "could_not_schedule_on_node",
    }
}

/// The rest of an ask that ran out of tries. Its count has been lowered by that many.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejected {
    pub ask: Tag,
    pub containers: u32,
    pub reason: RejectionReason,
}

/// The hosts and racks that were taken out of an ask, because no node has them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trimmed {
    pub ask: Tag,
    pub hosts: Vec<NodeName>,
    pub racks: Vec<RackName>,
    /// The ask's count as it was stored. Only that of a strict ask is ever lowered.
    pub containers: u32,
}

words! {
    Stream {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

/// A piece of what a container printed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    pub container: ContainerId,
    /// How many bytes the container had printed before, on both streams.
    pub position: u32,
    pub stream: Stream,
    pub data: Vec<u8>,
}

impl Chunk {
    /// How much of one container's output is kept.
    pub const MOST_BYTES: u32 = 16 << 20;
}
