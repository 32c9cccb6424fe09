//! Every way in which a call can fail.

use std::{borrow::Cow, fmt::Display};

use crate::{
    model::{Invalid, Refusal, ReservationId, Versions},
    plan::Offer,
    runtime::{NotLeading, Unanswered},
    scheduler, store,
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
    Unavailable(Cow<'static, str>),
    /// Nothing was done, so any call may be sent again.
    #[error("the server could not get to this call, which has changed nothing; try again shortly")]
    NotDone,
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
    const DATABASE_AWAY: Self =
        Self::unavailable("the database is away or cannot write; try again shortly");
    pub const NOT_THE_DRIVER: Self =
        Self::Unauthenticated("this is not the token of a live attempt of that application");
    pub const FAULT: Self = Self::Internal("a fault in earmark stopped this call");

    pub const fn unavailable(why: &'static str) -> Self {
        Self::Unavailable(Cow::Borrowed(why))
    }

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
            Self::unavailable("the database is busy or away, or this takes it too long")
        } else {
            Self::DATABASE_AWAY
        }
    }
}

impl From<NotLeading> for Error {
    fn from(why: NotLeading) -> Self {
        match why {
            NotLeading::Standby => {
                Self::unavailable("this server is a standby, or is still taking over")
            }
            NotLeading::DatabaseAway => Self::DATABASE_AWAY,
            NotLeading::Fault => Self::unavailable(
                "a fault in earmark keeps this server from leading; its log has the cause",
            ),
        }
    }
}

impl From<Unanswered> for Error {
    fn from(why: Unanswered) -> Self {
        match why {
            Unanswered::Busy => {
                Self::unavailable("the server has too many calls under way; try again shortly")
            }
            Unanswered::NotDone => Self::NotDone,
            Unanswered::Fault => Self::FAULT,
            Unanswered::InDoubt => Self::unavailable(
                "the database failed during this call, which may or may not have taken effect; \
                 a repeat with the same Idempotency-Key is safe",
            ),
        }
    }
}

impl From<scheduler::Error> for Error {
    fn from(error: scheduler::Error) -> Self {
        match error {
            scheduler::Error::Invalid(invalid) => Self::Invalid(invalid),
            scheduler::Error::NotFound(what) => Self::NotFound(what),
            scheduler::Error::Forbidden(why) => Self::Forbidden(why),
            scheduler::Error::OutOfStep(why) => Self::Conflict(Conflict::OutOfStep, why),
            scheduler::Error::QueueClosed(why) => Self::Conflict(Conflict::QueueClosed, why),
            scheduler::Error::NeverFits(why) => Self::Conflict(Conflict::NeverFits, why),
        }
    }
}
