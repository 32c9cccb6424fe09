//! Errors.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Offer, Shortfall};
use crate::model::ReservationId;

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
