//! What a worker reports, and the orders that it gets back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Ask, convert::mirror};
use crate::model::{
    AccountName, Amount, Duration, Label, ReservationId, Timestamp, UserName,
    cluster::{self, ApplicationId, ContainerId, Phase},
};

/// What a node has, and how long it will wait for new orders.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    /// The one that the node registered with.
    pub session: Option<Label>,
    pub running: Vec<ContainerId>,
    /// Repeat each until the orders no longer have it.
    pub ended: Vec<Exit>,
    /// Those of the ended that it stopped to give shared memory back, which counts as preemption.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub yielded: Vec<Yielded>,
    /// Those that have ended, and whose output is still on its way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sending: Vec<ContainerId>,
    /// The bytes that reservations' containers hold of the shared memory. They are not lent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<i64>)]
    pub booked_work_memory: Option<Amount>,
    /// The `epoch` and `version` of the orders that it follows.
    pub epoch: i64,
    pub version: u64,
    /// While those are current, the reply waits this long, or a third of the node timeout.
    pub wait: Duration,
}

mirror! {
    Report = cluster::Report {
        session, running, ended, yielded, sending, booked_work_memory, epoch, version, wait
    } converting { ended, yielded }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Exit {
    pub id: ContainerId,
    /// 128 plus the signal, if one ended it. Absent if it never started.
    pub exit_code: Option<i32>,
}

mirror! { Exit = cluster::Exit { id, exit_code } }

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Yielded {
    pub id: ContainerId,
    /// The bytes that it held. It starts again only where there are as many.
    pub held: i64,
}

mirror! { Yielded = cluster::Yielded { id, held } }

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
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

mirror! {
    Orders = cluster::Orders {
        epoch, version, containers, devices_out, shared_memory
    } converting { containers, shared_memory }
}

/// One container that a node should have.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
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
    /// When its reservation's room ends.
    pub ends_at: Option<Timestamp>,
    /// Only for a driver: the token of its attempt.
    pub token: Option<String>,
}

mirror! {
    Order = cluster::Order {
        id, phase, application, attempt, owner, account, ask, index, rank, master, reservation,
        ends_at, token
    } converting { account, ask }
}

/// The bytes that the containers which name no memory may hold together. `soon` is once the slots
/// within their grace period have opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SharedMemory {
    /// What is neither granted nor owed. Beyond it, the borrowers among them must yield.
    pub now: i64,
    pub soon: i64,
    /// The same and what is granted to borrowers. Those on reservations may hold this much.
    pub booked_now: i64,
    pub booked_soon: i64,
}

mirror! { SharedMemory = cluster::SharedMemory { now, soon, booked_now, booked_soon } }

/// The Unix account that an application's commands run under.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Account {
    /// For an administrator with no mapping: the worker's own, or `nobody` where that is root.
    Worker,
    Mapped(AccountName),
    /// It may hold room, but run no command.
    Unmapped,
}

mirror! { Account = cluster::Account }

impl From<cluster::Account> for Account {
    fn from(account: cluster::Account) -> Self {
        match account {
            cluster::Account::Worker => Self::Worker,
            cluster::Account::Mapped(name) => Self::Mapped(name),
            cluster::Account::Unmapped => Self::Unmapped,
        }
    }
}

impl From<Account> for cluster::Account {
    fn from(account: Account) -> Self {
        match account {
            Account::Worker => Self::Worker,
            Account::Mapped(name) => Self::Mapped(name),
            Account::Unmapped => Self::Unmapped,
        }
    }
}
