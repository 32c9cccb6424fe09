//! The REST interface. A handler parses, makes one call to the service, and renders.

mod applications;
mod body;
mod calendar;
mod caller;
mod compression;
mod extract;
mod history;
mod json;
mod layers;
mod limits;
mod listener;
mod nodes;
mod openapi;
mod paging;
mod people;
mod plans;
mod problem;
mod proxy;
mod queues;
mod reservations;
mod yarn;

use std::num::NonZeroU32;

use axum::{
    Router,
    extract::State,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use utoipa_swagger_ui::{Config, SwaggerUi};

use self::json::Json;
pub use self::{
    layers::{Stack, stack},
    listener::{Listener, serve},
};
use crate::{
    service::Service,
    wire::{Code, Problem},
};

type Reply<T = Response> = Result<T, Box<Problem>>;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// How many calls a second each user may make; administrators are exempt
    #[arg(long, env = "EARMARK_USER_RATE", default_value = "1000", value_name = "CALLS")]
    user_rate: NonZeroU32,
    #[command(flatten)]
    yarn: yarn::YarnOptions,
    #[command(flatten)]
    proxy: proxy::ProxyOptions,
}

/// Each route is registered once, for both the router and the OpenAPI document.
fn routes() -> (Router<Service>, utoipa::openapi::OpenApi) {
    let (router, mut document) = OpenApiRouter::with_openapi(openapi::Document::openapi())
        .merge(reservations::routes())
        .merge(plans::routes())
        .merge(calendar::routes())
        .merge(queues::routes())
        .merge(nodes::routes())
        .merge(applications::routes())
        .merge(history::routes())
        .merge(people::routes())
        .routes(routes!(health))
        .routes(routes!(readiness))
        .split_for_parts();
    openapi::complete(&mut document);
    (router, document)
}

pub fn router(service: Service, options: &Options) -> Router {
    let (router, document) = routes();
    // Left to itself, the page would send the document's address to an outside validator.
    let page = SwaggerUi::new("/docs")
        .url("/openapi.json", document)
        .config(Config::default().validator_url("none"));
    body::limited::<Box<Problem>>(router, body::LONGEST)
        .merge(page)
        .merge(yarn::routes(options.yarn))
        .fallback(async || {
            Problem::new(Code::NotFound, "there is nothing at this path; /docs lists the calls")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(Code::MethodNotAllowed, "this path does not take that method")
        })
        .with_state(service)
}

/// Whether the process is sound
#[utoipa::path(get, path = "/healthz", tag = "health", security(()),
    responses((status = OK, description = "It serves, stands by, or waits for its database", body = String)))]
async fn health(State(service): State<Service>) -> Reply<&'static str> {
    service.health()?;
    Ok("ok\n")
}

/// Whether calls can be served
#[utoipa::path(get, path = "/readyz", tag = "health", security(()),
    responses((status = OK, description = "This server leads", body = String)))]
async fn readiness(State(service): State<Service>) -> Reply<&'static str> {
    caller::check_ready(&service)?;
    Ok("ok\n")
}

/// A document whose version is its ETag.
fn versioned(status: StatusCode, version: u32, document: impl Serialize + ToSchema) -> Response {
    let tag = HeaderValue::try_from(format!("\"{version}\"")).expect("digits suit a header");
    (status, [(header::ETAG, tag)], Json(document)).into_response()
}
