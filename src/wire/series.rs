//! Recurring reservations.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Placement, convert::mirror};
use crate::model::{self, Duration, Interval, Label, RuleText, Timestamp};

/// Repeats the request's window. An occurrence is known by its key, which is when its window opens
/// by this rule. With neither `count` nor `until`, the series goes on until it is cancelled.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recurrence {
    /// A fixed period. Give this or `rule`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Duration>,
    /// An iCalendar rule such as `FREQ=WEEKLY;BYDAY=MO,WE`, counted from `earliest_start`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleText>,
    /// The zone whose clocks the rule follows, such as `Europe/Berlin`. Default: UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<Label>,
    /// How many occurrences there are, the skipped ones included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    /// No occurrence's window opens after this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The keys of occurrences that are left out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skip: BTreeSet<Timestamp>,
    /// By key, the occurrences that have a window of their own.
    #[serde(rename = "move", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Window>)]
    pub moves: BTreeMap<Timestamp, Window>,
}

mirror! {
    Recurrence = model::Recurrence {
        every, rule, time_zone, count, until, skip, moves
    } converting { moves }
}

/// When one occurrence may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub earliest_start: Timestamp,
    pub deadline: Timestamp,
}

mirror! { Window = model::Window { earliest_start, deadline } }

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
    pub allocation: Vec<Placement>,
}

impl From<model::Occurrence> for Occurrence {
    fn from(one: model::Occurrence) -> Self {
        let Interval { start, end } = one.span();
        Self {
            occurrence: one.key,
            start,
            end,
            at_risk: one.at_risk,
            allocation: super::placements(one.allocation),
        }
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
