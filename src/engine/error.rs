//! Every way in which a call can fail.

use std::fmt::Display;

use crate::{
    model::{Invalid, Refusal, ReservationId, Versions},
    plan::Offer,
    store,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(String),
    #[error("there is no {0}")]
    NotFound(String),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("this Idempotency-Key has been used for another request")]
    KeyReused,
    #[error("it has changed since that version, and is now at version {0}")]
    Stale(u32),
    #[error("{}", .0.detail)]
    Refused(std::sync::Arc<Refusal>, Vec<Offer>),
    #[error("{1}")]
    Conflict(Conflict, String),
    #[error("{0}")]
    Unavailable(&'static str),
    #[error("{0}")]
    Internal(&'static str),
    #[error("{0}; try again shortly")]
    TooMany(String),
}

/// Why a sound change does not suit the present state.
#[derive(Debug)]
pub enum Conflict {
    /// The thing has ended or was cancelled.
    Over,
    /// There is nothing to release.
    NotRunning,
    /// Something else depends on it.
    InUse,
    /// The caller has missed something, and must start again.
    OutOfStep,
    /// The queue is stopped or full.
    QueueClosed,
    /// No node or queue could ever hold it.
    NeverFits,
    /// These would lose their time.
    BreaksPromises(Vec<ReservationId>),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(super) const DATABASE_AWAY: Self =
        Self::Unavailable("the database is away or cannot write; try again shortly");
    pub(super) const BROKEN: Self = Self::Unavailable(
        "a fault in earmark keeps this server from leading; its log has the cause",
    );
    pub const NOT_THE_DRIVER: Self =
        Self::Unauthenticated("this is not the token of a live attempt of that application");
    pub const FAULT: Self = Self::Internal("a fault in earmark stopped this call");

    pub fn not_found(kind: &str, name: impl Display) -> Self {
        Self::NotFound(format!("{kind} {name}"))
    }

    pub(super) fn unless(allowed: bool, why: impl FnOnce() -> String) -> Result<()> {
        if allowed { Ok(()) } else { Err(Self::Forbidden(why())) }
    }

    pub(super) fn unless_current(expected: Option<Versions>, current: u32) -> Result<()> {
        if expected.is_none_or(|expected| expected.contains(current)) {
            Ok(())
        } else {
            Err(Self::Stale(current))
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        if error.is_own_fault() {
            tracing::error!("{error}");
            return Self::FAULT;
        }
        tracing::warn!("{error}");
        if error.is_timeout() {
            Self::Unavailable("the database is busy or away, or this takes it too long")
        } else {
            Self::DATABASE_AWAY
        }
    }
}
