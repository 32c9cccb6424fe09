//! What an application holds.

use std::{collections::BTreeSet, sync::Arc};

use super::ApplicationId;
use crate::model::{
    NodeName, PlanName, ReservationId, Resources, Tag, Timestamp, reservation::id, text::words,
};

id!(
    /// The id of a container. The members of a gang have ids in a row.
    ContainerId
);

words! {
    /// A container is `granted` until its driver, or else its node, has been told of it. While it
    /// is `stopping` it no longer counts against its queue, but still has its room.
    ContainerState {
        Granted = "granted",
        Delivered = "delivered",
        Running = "running",
        Stopping = "stopping",
        Ended = "ended",
    }
}

words! {
    /// Why a container ended, or is stopping.
    Ending {
        Exited = "exited",
        Released = "released",
        Preempted = "preempted",
        NodeLost = "node_lost",
        /// Its node did not start it in time.
        Expired = "expired",
        /// Its gang, attempt or application ended.
        Aborted = "aborted",
    }
}

/// What all containers of one ask share.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shape {
    pub ask: Tag,
    pub resources: Resources,
    pub tags: BTreeSet<Tag>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Container {
    pub id: ContainerId,
    pub application: ApplicationId,
    pub attempt: u32,
    /// Its place among its ask's containers. A job's container keeps it when it is tried again.
    pub index: u32,
    pub shape: Arc<Shape>,
    pub node: NodeName,
    /// Its reservation's plan, or else its node's, or else its queue's.
    pub plan: Option<PlanName>,
    /// The reservation on whose room it started.
    pub reservation: Option<ReservationId>,
    pub state: ContainerState,
    pub ending: Option<Ending>,
    pub exit_code: Option<i32>,
    pub granted_at: Timestamp,
    pub started_at: Option<Timestamp>,
    /// While it is stopping, when it will be killed.
    pub ends_at: Option<Timestamp>,
}
