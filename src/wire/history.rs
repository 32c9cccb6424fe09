//! The documents about what has happened.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::model::{
    EventId, Interval, Label, PlanName, RecordedEvent, ReservationId, Timestamp, UserName,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub id: EventId,
    pub at: Timestamp,
    /// Such as `reservation.moved`.
    pub kind: String,
    /// Who caused it; `earmark` is the server itself.
    pub actor: UserName,
    pub plan: Option<PlanName>,
    pub reservation: Option<ReservationId>,
    /// The owner of that reservation or application.
    pub owner: Option<UserName>,
    /// The application, node, queue, group, token or user that it is about.
    pub subject: Option<String>,
    /// The version of the reservation or plan that it made.
    pub version: Option<u32>,
    /// Why that version of the reservation was made, if not by its owner's wish.
    pub reason: Option<String>,
    /// The reservation's times in the version before, if it had any.
    pub before: Option<EventTimes>,
    /// Its times in the new version, unless it has never left the waitlist.
    pub after: Option<EventTimes>,
}

/// From the first start of a reservation to its last end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct EventTimes {
    pub start: Timestamp,
    /// Null for a series with no end.
    pub end: Option<Timestamp>,
}

impl From<RecordedEvent> for Event {
    fn from(event: RecordedEvent) -> Self {
        Self {
            id: event.id,
            at: event.at,
            kind: event.kind.to_string(),
            actor: event.actor,
            plan: event.plan,
            reservation: event.reservation,
            owner: event.owner,
            subject: event.subject,
            version: event.version,
            reason: event.reason,
            before: event.before.map(EventTimes::from),
            after: event.after.map(EventTimes::from),
        }
    }
}

impl From<Interval> for EventTimes {
    fn from(span: Interval) -> Self {
        Self { start: span.start, end: (span.end < Timestamp::LAST).then_some(span.end) }
    }
}

/// Which events.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// A kind such as `reservation.moved`, or the part before its dot.
    pub kind: Option<Label>,
    pub plan: Option<PlanName>,
    pub reservation: Option<ReservationId>,
    pub owner: Option<UserName>,
    /// The id of the event to start after. Default: for a list the beginning, for a stream now.
    pub cursor: Option<String>,
    /// For a list. Default: 100.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
}
