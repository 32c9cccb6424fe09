//! The one place where errors become statuses and problem documents.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};

use super::Json;
use crate::{
    model::{Invalid, RefusalCode, Request},
    plan,
    service::{Conflict, Error},
    wire::{Code, Convert, Offer, Offers, Problem, Refusal, placements},
};

pub const MEDIA_TYPE: &str = "application/problem+json";

impl Code {
    fn status(self) -> StatusCode {
        match self {
            Self::Malformed => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::ExceedsCapacity
            | Self::QuotaExceeded
            | Self::NoRoom
            | Self::SearchLimit
            | Self::NotRunning
            | Self::AlreadyOver
            | Self::InUse
            | Self::OutOfStep
            | Self::QueueClosed
            | Self::BreaksPromises => StatusCode::CONFLICT,
            Self::StaleVersion => StatusCode::PRECONDITION_FAILED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Invalid | Self::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Internal | Self::Unknown => StatusCode::INTERNAL_SERVER_ERROR,
            Self::TooManyCalls => StatusCode::TOO_MANY_REQUESTS,
            Self::NotReady | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl Problem {
    pub(crate) fn new(code: Code, detail: impl Into<String>) -> Box<Self> {
        Box::new(Self {
            r#type: "about:blank".into(),
            title: code.status().canonical_reason().unwrap_or_default().into(),
            status: code.status().as_u16(),
            code,
            detail: detail.into(),
            field: None,
            shortfall: None,
            proved: None,
            offers: None,
            reservations: None,
        })
    }
}

impl From<Invalid> for Box<Problem> {
    fn from(Invalid { field, detail }: Invalid) -> Self {
        Box::new(Problem { field: Some(field), ..*Problem::new(Code::Invalid, detail) })
    }
}

impl From<Error> for Box<Problem> {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        let plain = |code| *Problem::new(code, detail);
        Box::new(match error {
            Error::Invalid(invalid) => return invalid.into(),
            Error::Unauthenticated(_) => plain(Code::Unauthenticated),
            Error::Forbidden(_) => plain(Code::Forbidden),
            Error::NotFound(_) => plain(Code::NotFound),
            Error::KeyReused => {
                Problem { field: Some("Idempotency-Key".into()), ..plain(Code::KeyReused) }
            }
            Error::Stale(_) => plain(Code::StaleVersion),
            Error::NotDone => plain(Code::NotReady),
            Error::Unavailable(_) => plain(Code::Unavailable),
            Error::Internal(_) => plain(Code::Internal),
            Error::TooMany(_) => plain(Code::TooManyCalls),
            Error::Conflict(Conflict::Over, _) => plain(Code::AlreadyOver),
            Error::Conflict(Conflict::NotRunning, _) => plain(Code::NotRunning),
            Error::Conflict(Conflict::OutOfStep, _) => plain(Code::OutOfStep),
            Error::Conflict(Conflict::QueueClosed, _) => plain(Code::QueueClosed),
            Error::Conflict(Conflict::NeverFits, _) => plain(Code::ExceedsCapacity),
            Error::Conflict(Conflict::InUse, _) => plain(Code::InUse),
            Error::Conflict(Conflict::BreaksPromises(ids), _) => {
                Problem { reservations: Some(ids), ..plain(Code::BreaksPromises) }
            }
            Error::Refused(refusal, offers) => Problem {
                shortfall: Some(refusal.shortfall.clone().convert()),
                proved: Some(refusal.is_proved),
                offers: Some(offers.into_iter().map(Offer::from).collect()),
                ..plain(match refusal.code {
                    RefusalCode::ExceedsCapacity => Code::ExceedsCapacity,
                    RefusalCode::QuotaExceeded => Code::QuotaExceeded,
                    RefusalCode::NoRoom => Code::NoRoom,
                    RefusalCode::SearchLimit => Code::SearchLimit,
                })
            },
        })
    }
}

impl From<plan::Offer> for Offer {
    fn from(plan::Offer { kind, terms, within, allocation, span }: plan::Offer) -> Self {
        let request = Request { offered: Some(within.into()), ..terms.into() };
        Self { kind, start: span.start, end: span.end, allocation: placements(allocation), request }
    }
}

impl From<plan::Offers> for Offers {
    fn from(plan::Offers { offers, refusal }: plan::Offers) -> Self {
        let refusal = refusal.map(|refusal| Refusal {
            code: refusal.code,
            detail: refusal.detail,
            shortfall: refusal.shortfall.convert(),
            proved: refusal.is_proved,
        });
        Self { items: offers.into_iter().map(Offer::from).collect(), refusal }
    }
}

impl IntoResponse for Box<Problem> {
    fn into_response(self) -> Response {
        let code = self.code;
        let mut response =
            (code.status(), [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(*self)).into_response();
        let advice = match code {
            Code::Unauthenticated => Some((header::WWW_AUTHENTICATE, "Bearer")),
            Code::TooManyCalls | Code::NotReady | Code::Unavailable => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
