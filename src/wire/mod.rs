//! The JSON documents of the REST API that are not plain [`model`](crate::model) values.

mod cluster;
mod history;
mod link;

mod series;

pub use self::series::{MoveRequest, Occurrence, OccurrenceQuery, Series, SkipRequest};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use self::cluster::*;
pub use self::history::*;
pub use self::link::Link;
use crate::model::{
    self, Allocation, Effect, GroupName, Interval, Members, OfferKind, Placement, PlanName,
    PlanSettings, PlanVersion, RefusalCode, Request, ReservationId, Resources, Shortfall, State,
    Terms, Timestamp, Token, TokenId, UserName,
};

/// A whole list.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Items<T> {
    pub items: Vec<T>,
}

impl<T> FromIterator<T> for Items<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().collect() }
    }
}

/// One page of a list.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Send it as `cursor` for the next page. It is null on the last.
    pub next_cursor: Option<String>,
}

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
    #[schema(value_type = Vec<Placement>)]
    pub allocation: Allocation,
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
            terms: reservation.terms.clone(),
            allocation,
            series: reservation.series.as_ref().map(|_| Series::of(reservation, now)),
            accepted_at: reservation.accepted_at,
            updated_at: reservation.updated_at,
        }
    }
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

/// An allocation that would be accepted now, but is not held.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Offer {
    pub kind: OfferKind,
    pub start: Timestamp,
    pub end: Timestamp,
    #[schema(value_type = Vec<Placement>)]
    pub allocation: Allocation,
    /// Sent as it is, it books this offer or is refused.
    pub request: Request,
}

/// What a request would get.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Offers {
    pub items: Vec<Offer>,
    /// Why the request itself would be refused, if it would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

/// Its fields are those of the problem that booking would give.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub code: RefusalCode,
    pub detail: String,
    pub shortfall: Vec<Shortfall>,
    pub proved: bool,
}

/// The calendar of one pool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub name: PlanName,
    pub version: u32,
    pub updated_at: Timestamp,
    #[serde(flatten)]
    pub settings: PlanSettings,
}

impl Plan {
    /// The fields that a `PUT` ignores.
    pub const READ_ONLY: &[&str] = &["name", "version", "updated_at"];
}

impl From<PlanVersion> for Plan {
    fn from(PlanVersion { name, version, updated_at, settings }: PlanVersion) -> Self {
        Self { name, version, updated_at, settings: PlanSettings::clone(settings.as_stated()) }
    }
}

/// A stretch of time in which a plan's load does not change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Availability {
    pub start: Timestamp,
    pub end: Timestamp,
    pub capacity: Resources,
    pub reserved: Resources,
    pub free: Resources,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TimeRange {
    /// Default: now.
    pub from: Option<Timestamp>,
    /// Default: a week after `from`.
    pub to: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Force {
    /// Go ahead even if reservations lose their time.
    pub force: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ApplyOptions {
    /// Only say what would happen.
    pub dry_run: bool,
    /// Go ahead even if reservations lose their time.
    pub force: bool,
}

/// What a configuration changed, or would change.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Applied {
    pub items: Vec<Effect>,
    /// The reservations that lose their time, as they then are: moved or at risk.
    pub hit: Vec<Reservation>,
    /// The unbooked work that runs now where this change takes capacity out of service. What still
    /// runs then is stopped with grace, and queues again.
    #[serde(default)]
    pub cleared: Vec<crate::model::cluster::Cleared>,
}

/// Users who share rights or a quota.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Group {
    pub name: GroupName,
    #[schema(value_type = Vec<UserName>)]
    pub members: Members,
}

impl Group {
    /// The fields that a `PUT` ignores.
    pub const READ_ONLY: &[&str] = &["name"];
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupRequest {
    #[schema(value_type = Vec<UserName>)]
    pub members: Members,
}

/// A token with its secret, which is shown only this once.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    /// Send it as `Authorization: Bearer TOKEN`.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct RevokedToken {
    #[serde(flatten)]
    pub details: Token,
    /// The other tokens that this call has revoked.
    #[serde(default)]
    pub also_revoked: Vec<TokenId>,
}

/// An error, as RFC 9457 has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{}{detail}", field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default())]
pub struct Problem {
    /// Always `about:blank`: programs tell problems apart by `code`.
    pub r#type: String,
    pub title: String,
    pub status: u16,
    pub code: Code,
    pub detail: String,
    /// With 422: the value at fault, as a path such as `stages[0].gang`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// With a refused request: what is short, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Vec<Shortfall>>,
    /// With a refused request: true if there is no way to fit it, and false if the search reached
    /// its limit first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proved: Option<bool>,
    /// With a refused request: the nearest that would be accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offers: Option<Vec<Offer>>,
    /// With `breaks_promises`: the first 1,000 of the reservations that would be hit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservations: Option<Vec<ReservationId>>,
}

/// What went wrong. A code never changes its meaning, but new ones may come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    ExceedsCapacity,
    QuotaExceeded,
    NoRoom,
    SearchLimit,
    NotRunning,
    AlreadyOver,
    InUse,
    OutOfStep,
    QueueClosed,
    BreaksPromises,
    StaleVersion,
    TooLarge,
    Invalid,
    KeyReused,
    TooManyCalls,
    Internal,
    NotReady,
    Unavailable,
    /// What a client makes of a code that is newer than itself.
    #[serde(other)]
    Unknown,
}
