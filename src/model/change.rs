//! What was decided, as values on their way to the tables and the events.

use std::sync::Arc;

use super::{
    Duration, GroupName, IdempotencyKey, Members, PlanName, PlanVersion, QueuePath, QueueSettings,
    Refusal, Reservation, ReservationId, Timestamp, Token, TokenHash, UserName, text::words,
};

#[derive(Debug)]
pub struct Change {
    pub at: Timestamp,
    pub by: UserName,
    pub subject: Subject,
}

/// The thing that changed, as it is now. `None` means that it was removed.
#[derive(Debug)]
pub enum Subject {
    Reservation(ReservationEvent, Arc<Reservation>, Option<Idempotency>),
    /// A refused booking, or a refused update of that reservation.
    Refusal(Arc<Refusal>, Option<ReservationId>),
    Plan(PlanVersion),
    PlanRemoved(PlanName),
    Queue(QueuePath, Option<Box<QueueSettings>>),
    Group(GroupName, Option<Members>),
    Token(Token, TokenHash),
    Happening(Box<Happening>),
}

/// An event whose rows, if it has any, are written another way.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Happening {
    /// Such as `application.submitted`.
    pub kind: &'static str,
    pub plan: Option<PlanName>,
    pub reservation: Option<ReservationId>,
    /// The application, node or user that it is about.
    pub subject: Option<String>,
}

words! {
    /// What made a new version of a reservation.
    ReservationEvent {
        Booked = "booked",
        Updated = "updated",
        Cancelled = "cancelled",
        Moved = "moved",
        AtRisk = "at_risk",
        Restored = "restored",
        Released = "released",
        /// It has left the waitlist, with room or without.
        Admitted = "admitted",
        Expired = "expired",
    }
}

/// A client's key for a change, with a hash of the call that carried it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Idempotency {
    pub key: IdempotencyKey,
    pub request_hash: [u8; 16],
}

impl Idempotency {
    /// How long a repeat gets the first outcome.
    pub const LIFETIME: Duration = Duration::DAY;
}
