//! Reading a call's body, within the limits on its size.

use axum::{
    Router,
    body::{Bytes, HttpBody},
    extract::{FromRequest, Request},
    http::{self, StatusCode, header},
    response::IntoResponse,
};
use futures_util::TryStreamExt;
use http_body_util::LengthLimitError;
use serde::de::DeserializeOwned;
use tower::util::MapResponseLayer;
use tower_http::limit::{RequestBodyLimitLayer, ResponseBody};
use utoipa::ToSchema;

use super::{Reply, limits::Visit};
use crate::{
    input::json,
    service::Service,
    wire::{Code, Problem},
};

/// Room for a plan of 20,000 nodes.
pub const LONGEST: usize = 8 << 20;
/// Once read, the three bytes of `{},` can take hundreds.
const MAX_COLLECTIONS: usize = 400_000;
const MAX_VALUES: usize = 1_000_000;

/// Cuts off a body that is too long. One that says so at the start is refused as an `Error`.
pub fn limited<Error>(routes: Router<Service>, longest: usize) -> Router<Service>
where
    Error: From<Box<Problem>> + IntoResponse,
{
    let explain = move |response: http::Response<ResponseBody<axum::body::Body>>| {
        let is_plain = |media_type: &http::HeaderValue| media_type.as_bytes().starts_with(b"text/");
        let is_from_the_layer = response.status() == StatusCode::PAYLOAD_TOO_LARGE
            && response.headers().get(header::CONTENT_TYPE).is_some_and(is_plain);
        if is_from_the_layer {
            Error::from(too_long(longest)).into_response()
        } else {
            response.into_response()
        }
    };
    routes.layer((MapResponseLayer::new(explain), RequestBodyLimitLayer::new(longest)))
}

fn too_long(longest: usize) -> Box<Problem> {
    Problem::new(Code::TooLarge, format!("a body may have at most {} MiB", longest >> 20))
}

/// Counts it against the caller's limits as it arrives. Its route is [`limited`] to `longest`.
pub async fn read(request: Request, longest: usize) -> Reply<Bytes> {
    let (parts, body) = request.into_parts();
    let visit = Visit::of(&parts);
    let announced = body.size_hint().lower() as usize;
    visit.allow_body(announced)?;
    let cut = |error: axum::Error| {
        let first: &dyn std::error::Error = &error;
        let mut causes = std::iter::successors(Some(first), |cause| cause.source());
        if causes.any(|cause| cause.is::<LengthLimitError>()) {
            return too_long(longest);
        }
        Problem::new(Code::Malformed, format!("the body was cut short: {error}"))
    };
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::with_capacity(announced);
    while let Some(chunk) = chunks.try_next().await.map_err(cut)? {
        visit.allow_body(bytes.len() + chunk.len())?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

/// A JSON object, whatever the call's `Content-Type` says. Only the API's documents have a schema,
/// so it is never read as one of the model's structs.
pub struct Body(Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Box<Problem>;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        let bytes = read(request, LONGEST).await?;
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
    pub fn parse<T: DeserializeOwned + ToSchema>(&self) -> Reply<T> {
        json::read(&self.0).map_err(unreadable)
    }

    /// Takes what a `GET` returned, too.
    pub fn parse_ignoring<T: DeserializeOwned + ToSchema>(&self, read_only: &[&str]) -> Reply<T> {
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
