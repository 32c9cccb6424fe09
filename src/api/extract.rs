//! Reading the parts of a call. Whatever is wrong with one becomes a problem that names it.

use std::{fmt::Display, str::FromStr};

use axum::{
    body::{Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::request::Parts,
};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;

use super::{Reply, limits::Visit};
use crate::{
    engine::Conditions,
    input::json,
    model::Invalid,
    wire::{Code, Problem},
};

/// Room for a plan of 20,000 nodes.
const MAX_BODY: usize = 8 << 20;
/// Once read, the three bytes of `{},` can take hundreds.
const MAX_COLLECTIONS: usize = 400_000;
const MAX_VALUES: usize = 1_000_000;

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

pub async fn read_body(request: Request, most: usize) -> Reply<Bytes> {
    let (parts, body) = request.into_parts();
    let allow = |length| {
        if length > most {
            let detail = format!("a body may have at most {} MiB", most >> 20);
            return Err(Problem::new(Code::TooLarge, detail));
        }
        Visit::of(&parts).allow_body(length)
    };
    let announced = body.size_hint().lower() as usize;
    allow(announced)?;
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::with_capacity(announced));
    let cut = |error| Problem::new(Code::Malformed, format!("the body was cut short: {error}"));
    while let Some(chunk) = chunks.try_next().await.map_err(cut)? {
        allow(bytes.len() + chunk.len())?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

/// A JSON object, whatever the call's `Content-Type` says.
pub struct Body(Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Box<Problem>;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        let bytes = read_body(request, MAX_BODY).await?;
        if is_too_dense(&bytes) {
            let detail = format!(
                "a body may have at most {MAX_VALUES} values, {MAX_COLLECTIONS} of them objects or lists"
            );
            return Err(Problem::new(Code::TooLarge, detail));
        }
        Ok(Self(bytes))
    }
}

fn is_too_dense(json: &[u8]) -> bool {
    let mut collections = 0;
    let mut values = 0;
    let mut is_in_text = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_text = !is_in_text,
            b'\\' => _ = bytes.next(),
            b'{' | b'[' if !is_in_text => collections += 1,
            b',' if !is_in_text => values += 1,
            _ => {}
        }
    }
    collections > MAX_COLLECTIONS || values >= MAX_VALUES
}

impl Body {
    pub fn parse<T: DeserializeOwned>(&self) -> Reply<T> {
        json::read(&self.0).map_err(unreadable)
    }

    /// Takes what a `GET` returned, too.
    pub fn parse_ignoring<T: DeserializeOwned>(&self, read_only: &[&str]) -> Reply<T> {
        json::read_ignoring(&self.0, read_only).map_err(unreadable)
    }
}

fn unreadable(error: json::Error) -> Box<Problem> {
    match error {
        json::Error::Malformed(error) => {
            Problem::new(Code::Malformed, format!("the body is not JSON: {error}"))
        }
        json::Error::Invalid(invalid) => invalid.into(),
    }
}
