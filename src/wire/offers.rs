//! What a request would get, and why not.

use serde::{Deserialize, Serialize};
use serde_json::Number;
use utoipa::ToSchema;

use super::{
    Placement, Request,
    convert::{as_document, mirror},
};
use crate::model::{self, OfferKind, RefusalCode, ResourceName, Timestamp};

/// An allocation that would be accepted now, but is not held.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Offer {
    pub kind: OfferKind,
    pub start: Timestamp,
    pub end: Timestamp,
    pub allocation: Vec<Placement>,
    /// Sent as it is, it books this offer or is refused.
    #[serde(with = "as_document")]
    #[schema(value_type = Request)]
    pub request: model::Request,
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

/// A stretch of time in which one resource is short.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Shortfall {
    pub resource: ResourceName,
    pub start: Timestamp,
    pub end: Timestamp,
    /// In cores, bytes or a count.
    #[schema(value_type = f64)]
    pub needed: Number,
    /// The least that is free in that time, or that the policy leaves.
    #[schema(value_type = f64)]
    pub free: Number,
}

mirror! { Shortfall = model::Shortfall { resource, start, end, needed, free } }
