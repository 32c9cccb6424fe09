//! Reading the parts of a call. Whatever is wrong with one becomes a problem that names it.

use std::{fmt::Display, str::FromStr};

use axum::{
    body::{Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::request::Parts,
};
use futures_util::TryStreamExt;
use serde::{
    Deserializer,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};

use super::{Reply, limits::Visit};
use crate::{
    engine::Conditions,
    model::Invalid,
    wire::{Code, Problem},
};

impl<S: Sync> FromRequestParts<S> for Conditions {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let text =
            |name| parts.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let key = text("idempotency-key").map(|key| key.parse()).transpose();
        // What is no version of ours matches none, and no version is the largest number.
        let version =
            |tag: &str| tag.trim_start_matches("W/").trim_matches('"').parse().unwrap_or(u32::MAX);
        Ok(Self {
            key: key.map_err(|error| Invalid::new("Idempotency-Key", format!("{error}")))?,
            version: text("if-match").filter(|tag| tag != "*").map(|tag| version(&tag)),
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
        located(serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes())))
            .map(Self)
    }
}

/// A JSON object, whatever the call's `Content-Type` says.
pub struct Body(Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Box<Problem>;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        let (parts, body) = request.into_parts();
        let (visit, announced) = (Visit::of(&parts), body.size_hint().lower() as usize);
        visit.allow_body(announced)?;
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::with_capacity(announced));
        let cut = |error| Problem::new(Code::Malformed, format!("the body was cut short: {error}"));
        while let Some(chunk) = chunks.try_next().await.map_err(cut)? {
            visit.allow_body(bytes.len() + chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        let bytes = Bytes::from(bytes);
        Ok(Self(bytes.slice_ref(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))))
    }
}

impl Body {
    pub fn parse<T: DeserializeOwned>(&self) -> Reply<T> {
        let is_object = self.0.trim_ascii_start().starts_with(b"{");
        if let (true, Ok(value)) = (is_object, serde_json::from_slice(&self.0)) {
            return Ok(value);
        }
        // Only a call that fails pays for finding out where.
        serde_json::from_slice::<IgnoredAny>(&self.0).map_err(|error| {
            Problem::new(Code::Malformed, format!("the body is not JSON: {error}"))
        })?;
        if !is_object {
            return Err(Invalid::new("body", "must be a JSON object").into());
        }
        located(&mut serde_json::Deserializer::from_slice(&self.0))
    }

    /// Takes what a `GET` returned, too.
    pub fn parse_ignoring<T: DeserializeOwned>(&self, read_only: &[&str]) -> Reply<T> {
        self.parse().or_else(|problem| {
            let mut fields: Map<String, Value> = self.parse()?;
            let before = fields.len();
            fields.retain(|field, _| !read_only.contains(&field.as_str()));
            if fields.len() < before { located(fields) } else { Err(problem) }
        })
    }
}

fn located<'de, T: DeserializeOwned>(input: impl Deserializer<'de>) -> Reply<T> {
    serde_path_to_error::deserialize(input).map_err(|error| {
        let message = error.inner().to_string();
        let detail = message.rsplit_once(" at line ").map_or(&*message, |(detail, _)| detail);
        let missing =
            detail.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        let invalid = match (missing, error.path().iter().len()) {
            (Some(field), 0) => Invalid::new(field, "is required"),
            (Some(field), _) => Invalid::new(field, "is required").within(error.path()),
            (None, _) => Invalid::new(error.path().to_string(), detail),
        };
        invalid.into()
    })
}
