//! A no, with its evidence.

use super::{Amount, Interval, Invalid, ResourceName, Terms, text::words};

words! {
    /// Why a sound request cannot be booked.
    RefusalCode {
        /// A gang is larger than the plan will ever be.
        ExceedsCapacity = "exceeds_capacity",
        /// It would fit but for the plan's policy.
        QuotaExceeded = "quota_exceeded",
        NoRoom = "no_room",
    }
}

/// A stretch of time in which one resource is short.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortfall {
    pub resource: ResourceName,
    pub interval: Interval,
    pub needed: Amount,
    pub free: Amount,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub terms: Terms,
    pub code: RefusalCode,
    pub detail: String,
    pub shortfall: Vec<Shortfall>,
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
