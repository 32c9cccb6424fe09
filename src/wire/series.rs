//! The documents for recurring reservations.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::model::{self, Allocation, Interval, Placement, Timestamp};

/// How far a recurring reservation has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Series {
    /// The occurrence that is running, or else the next.
    pub next: Option<Occurrence>,
    /// When its last occurrence ends. It is null if it goes on until it is cancelled.
    pub end: Option<Timestamp>,
}

impl Series {
    pub(super) fn of(series: &model::Reservation, now: Timestamp) -> Self {
        let next = series.occurrences_in_order(Interval::ALWAYS.since(now)).next();
        let end = Some(series.span.end).filter(|end| *end < Timestamp::LAST);
        Self { next: next.map(Occurrence::from), end }
    }
}

/// One run of a reservation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Occurrence {
    /// Its key: when its window opens by the rule, even if it has been moved.
    pub occurrence: Timestamp,
    pub start: Timestamp,
    pub end: Timestamp,
    pub at_risk: bool,
    #[schema(value_type = Vec<Placement>)]
    pub allocation: Allocation,
}

impl From<model::Occurrence> for Occurrence {
    fn from(one: model::Occurrence) -> Self {
        let Interval { start, end } = one.span();
        Self { occurrence: one.key, start, end, at_risk: one.at_risk, allocation: one.allocation }
    }
}

/// Which occurrences to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct OccurrenceQuery {
    /// Only those that end after this time. Default: now.
    pub from: Option<Timestamp>,
    /// Only those that start before this time.
    pub to: Option<Timestamp>,
    /// Default: 100.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SkipRequest {
    /// The key of the occurrence.
    pub occurrence: Timestamp,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveRequest {
    /// The key of the occurrence.
    pub occurrence: Timestamp,
    pub earliest_start: Timestamp,
    /// Default: so that the window is as long as the series' is.
    pub deadline: Option<Timestamp>,
}
