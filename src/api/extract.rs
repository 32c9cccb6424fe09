//! Reading a call's path, query and headers. Whatever is wrong with one becomes a problem that names it.

use std::{fmt::Display, str::FromStr};

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
};
use serde::de::DeserializeOwned;

use super::Reply;
use crate::{
    input::json,
    model::Invalid,
    service::Conditions,
    wire::{Code, Problem},
};

impl<S: Sync> FromRequestParts<S> for Conditions {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let lines = |name| {
            let values = parts.headers.get_all(name).into_iter();
            values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let key = lines("idempotency-key").next().map(|key| key.parse()).transpose();
        // Several lines of a list mean the same as one.
        let tags = lines("if-match").reduce(|all, line| all + "," + &line);
        let tags = tags.filter(|tags| tags != "*");
        let version = tags.map(|tags| tags.parse()).transpose();
        Ok(Self {
            key: key.map_err(|error| Invalid::new("Idempotency-Key", format!("{error}")))?,
            version: version.map_err(|error| Invalid::new("If-Match", format!("{error}")))?,
        })
    }
}

/// The one parameter of a path.
pub struct Named(String);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let found = Path::from_request_parts(parts, state).await;
        found
            .map(|Path(text)| Self(text))
            .map_err(|wrong| Problem::new(Code::NotFound, wrong.body_text()))
    }
}

impl Named {
    /// Nothing exists under a name that is not allowed.
    pub fn existing<T: FromStr<Err: Display>>(&self) -> Reply<T> {
        self.0.parse().map_err(|error: T::Err| Problem::new(Code::NotFound, error.to_string()))
    }

    pub fn allowed<T: FromStr<Err: Display>>(&self, field: &str) -> Reply<T> {
        self.0.parse().map_err(|error: T::Err| Invalid::new(field, error.to_string()).into())
    }
}

/// The query string. A parameter with no value counts as absent.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        // No parameter holds a space, so a plus sign is that of a time's offset, sent as typed.
        let pairs =
            parts.uri.query().unwrap_or_default().split('&').filter(|pair| !pair.ends_with('='));
        let query = pairs.collect::<Vec<_>>().join("&").replace('+', "%2B");
        let pairs = form_urlencoded::parse(query.as_bytes());
        Ok(Self(json::located(serde_urlencoded::Deserializer::new(pairs))?))
    }
}
