//! Reading the parts of a call. Whatever is wrong with one becomes a problem that names it.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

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
use serde_json::{Value, value::RawValue};

use super::{Reply, limits::Visit};
use crate::{
    engine::Conditions,
    model::Invalid,
    wire::{Code, Problem},
};

/// Room for a plan of 20,000 nodes.
const MAX_BODY: usize = 8 << 20;
/// A body that fails is read again as a tree, which takes many times its size, only up to this.
const MAX_TREE: usize = 1 << 20;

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
        located(&mut serde_json::Deserializer::from_slice(&self.0)).or_else(|problem| {
            let is_float = self.0.len() <= MAX_TREE && problem.detail.contains("floating point");
            let Some(Ok(mut tree)) = is_float.then(|| serde_json::from_slice(&self.0)) else {
                return Err(problem);
            };
            make_whole(&mut tree);
            located(tree)
        })
    }

    /// Takes what a `GET` returned, too.
    pub fn parse_ignoring<T: DeserializeOwned>(&self, read_only: &[&str]) -> Reply<T> {
        self.parse().or_else(|problem| {
            let mut fields: BTreeMap<String, Box<RawValue>> = self.parse()?;
            let before = fields.len();
            fields.retain(|field, _| !read_only.contains(&field.as_str()));
            let rest = serde_json::to_vec(&fields).ok().filter(|_| fields.len() < before);
            Self(rest.ok_or(problem)?.into()).parse()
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

/// To JSON, and to programs that write every number as a float, 16.0 is 16.
fn make_whole(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        _ => {
            let whole = value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e15);
            if let Some(whole) = whole {
                *value = (whole as i64).into();
            }
        }
    }
}
