//! A no, with its evidence.

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::{Amount, Interval, Invalid, ResourceName, Terms, Timestamp, text::words};

words! {
    /// Why a sound request cannot be booked.
    RefusalCode {
        /// A gang is larger than the plan will ever be.
        ExceedsCapacity = "exceeds_capacity",
        /// It would fit but for the plan's policy.
        QuotaExceeded = "quota_exceeded",
        NoRoom = "no_room",
        /// The planner gave up before it knew whether there is room.
        SearchLimit = "search_limit",
    }
}

words! {
    /// How an offer differs from what was asked for: not at all, in its window, in the number of
    /// its containers, in its length, or in having more and smaller containers.
    OfferKind {
        AsAsked = "as_asked",
        Later = "later",
        Earlier = "earlier",
        Fewer = "fewer",
        Shorter = "shorter",
        Split = "split",
    }
}

/// A stretch of time in which one resource is short.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortfall {
    pub resource: ResourceName,
    pub start: Timestamp,
    pub end: Timestamp,
    /// In cores, bytes or a count.
    pub needed: Number,
    /// The least that is free in that time, or that the policy leaves.
    pub free: Number,
}

impl Shortfall {
    pub fn new(resource: &ResourceName, interval: Interval, needed: Amount, free: Amount) -> Self {
        let needed = resource.number(needed);
        let free = resource.number(free);
        Self { resource: resource.clone(), start: interval.start, end: interval.end, needed, free }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub terms: Terms,
    pub code: RefusalCode,
    pub detail: String,
    pub shortfall: Vec<Shortfall>,
    /// There is no way to fit it. Otherwise the search reached its limit first.
    pub is_proved: bool,
}

/// Why a request was not booked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rejection {
    Invalid(Invalid),
    Refused(Box<Refusal>),
}

impl From<Invalid> for Rejection {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.into())
    }
}
