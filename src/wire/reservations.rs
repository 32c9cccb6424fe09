//! Accepted requests.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Series, Terms, convert::mirror};
use crate::model::{
    self, Allocation, Interval, NodeName, PlanName, ReservationId, Resources, State, Timestamp,
    UserName,
};

/// An accepted request, and where it was put.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Reservation {
    pub id: ReservationId,
    /// Raised by each change, but not by passing time. It is also the ETag.
    pub version: u32,
    pub state: State,
    /// It is `cancelled` because the last of it was handed back while that ran.
    pub released: bool,
    /// Its capacity is gone. It gets its allocation back if room returns. For a series: that is
    /// so of an occurrence that is not over.
    pub at_risk: bool,
    /// Why this version differs from the last, if not by the owner's wish.
    pub reason: Option<String>,
    /// With `end` and `allocation`: of the first occurrence, if it recurs. While it waits, its window.
    pub start: Timestamp,
    pub end: Timestamp,
    #[serde(flatten)]
    pub terms: Terms,
    pub allocation: Vec<Placement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<Series>,
    pub accepted_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Reservation {
    /// The fields that a `PUT` ignores.
    pub const READ_ONLY: &[&str] = &[
        "id",
        "version",
        "state",
        "released",
        "at_risk",
        "reason",
        "start",
        "end",
        "allocation",
        "series",
        "yarn_id",
        "application",
        "accepted_at",
        "updated_at",
    ];

    pub fn of(reservation: &model::Reservation, now: Timestamp) -> Self {
        let (span, allocation) = match &reservation.series {
            None => (reservation.span, reservation.allocation.clone()),
            Some(_) => match reservation.occurrences_in_order(Interval::ALWAYS).next() {
                Some(first) => (first.span(), first.allocation),
                None => (reservation.span, Allocation::new()),
            },
        };
        Self {
            id: reservation.id,
            version: reservation.version,
            state: reservation.state(now),
            released: reservation.status == model::Status::Released,
            at_risk: reservation.is_at_risk(now),
            reason: reservation.reason.as_deref().map(Into::into),
            start: span.start,
            end: span.end,
            terms: reservation.terms.clone().into(),
            allocation: placements(allocation),
            series: reservation.series.as_ref().map(|_| Series::of(reservation, now)),
            accepted_at: reservation.accepted_at,
            updated_at: reservation.updated_at,
        }
    }
}

/// Containers of one stage that run at the same time, on the same node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Placement {
    /// The stage's position in the request, from 0.
    pub stage: u16,
    pub start: Timestamp,
    pub end: Timestamp,
    pub containers: u32,
    /// Only where the plan has nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeName>,
    /// Only on what was delivered before the stage was resized: the size of a container then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Box<Resources>>,
}

mirror! { Placement = model::Placement { stage, start, end, containers, node, resources } }

pub(crate) fn placements(allocation: Allocation) -> Vec<Placement> {
    allocation.into_iter().map(Placement::from).collect()
}

/// Which reservations to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReservationQuery {
    pub plan: Option<PlanName>,
    pub owner: Option<UserName>,
    pub state: Option<State>,
    /// Only those with some allocation after this time.
    pub from: Option<Timestamp>,
    /// Only those with some allocation before this time.
    pub to: Option<Timestamp>,
    /// Default: 100.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}
