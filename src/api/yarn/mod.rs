//! YARN's reservation REST API, as a second dialect over the same service.

mod body;
mod caller;
mod definition;
mod fault;
mod format;
mod listing;

use std::sync::{
    OnceLock,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use axum::{
    Extension, Router,
    extract::State,
    http::StatusCode,
    middleware::from_fn,
    response::{Html, IntoResponse, Response},
    routing::{any, get, post},
};
use serde_json::{Map, json};

use self::{
    body::Body,
    caller::{Claimed, User},
    fault::Fault,
    format::Format,
    listing::{Listing, Selection},
};
use super::extract::Query;
use crate::{
    model::{Timestamp, YarnId},
    service::Service,
};

/// The version of Hadoop whose API this is.
const HADOOP: &str = "3.5.0";

type Reply<T = Response> = Result<T, Fault>;

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct YarnOptions {
    /// In YARN's API, believe the `user.name` of a call that has no token. Anyone can then act as any user.
    #[arg(long, env = "EARMARK_YARN_TRUST_USER_NAME", value_parser = clap::builder::BoolishValueParser::new())]
    pub yarn_trust_user_name: bool,
}

pub fn routes(options: YarnOptions) -> Router<Service> {
    let unknown =
        "earmark serves only the reservation calls of YARN's API, and /ws/v1/cluster/info";
    let routes = Router::new()
        .route("/cluster", get(probe))
        .route("/ws/v1/cluster", get(info))
        .route("/ws/v1/cluster/info", get(info))
        .route("/ws/v1/cluster/reservation/new-reservation", post(new_id))
        .route("/ws/v1/cluster/reservation/submit", post(submit))
        .route("/ws/v1/cluster/reservation/update", post(update))
        .route("/ws/v1/cluster/reservation/delete", post(delete))
        .route("/ws/v1/cluster/reservation/list", get(list))
        .route("/ws/{*rest}", any(async move || Fault::new(StatusCode::NOT_FOUND, unknown)))
        .method_not_allowed_fallback(async || {
            Fault::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take that method")
        });
    super::body::limited::<Fault>(routes, body::LONGEST)
        .layer((from_fn(fault::envelop), Extension(options)))
}

/// When this process first answered as the leader. No other led at that instant, so the ids that
/// begin with it are unique without a commit.
fn stamp(service: &Service) -> Reply<i64> {
    static FIRST_ANSWER: OnceLock<Timestamp> = OnceLock::new();
    service.readiness()?;
    Ok(FIRST_ANSWER.get_or_init(|| service.now()).millis())
}

/// Clients take the first of their addresses at which this page is served.
async fn probe(State(service): State<Service>, claimed: Claimed) -> Reply<impl IntoResponse> {
    service.readiness()?;
    let page =
        "<!doctype html><title>earmark</title><p>earmark serves YARN's reservation API here.";
    Ok((claimed.cookie(), Html(page)))
}

async fn info(State(service): State<Service>, _: User, format: Format) -> Reply {
    let stamp = stamp(&service)?;
    let build = concat!("earmark ", env!("CARGO_PKG_VERSION"));
    let info = json!({
        "id": stamp, "startedOn": stamp, "state": "STARTED", "haState": "ACTIVE",
        "rmStateStoreName": "PostgreSQL", "haZooKeeperConnectionState": "Not used",
        "resourceManagerVersion": HADOOP, "hadoopVersion": HADOOP,
        "resourceManagerBuildVersion": build, "hadoopBuildVersion": build,
        "resourceManagerVersionBuiltOn": "Unknown", "hadoopVersionBuiltOn": "Unknown",
    });
    Ok(format.wrapped("clusterInfo", &info))
}

async fn new_id(State(service): State<Service>, _: User, format: Format) -> Reply {
    static SERIAL: AtomicI64 = AtomicI64::new(1);
    let id = YarnId { stamp: stamp(&service)?, serial: SERIAL.fetch_add(1, Relaxed) };
    let mut document = json!({"reservation-id": id});
    // The call has no body to show which form the client reads, so it gets both.
    if format == Format::Json {
        document["new-reservation"] = document.clone();
    }
    Ok(format.bare("new-reservation", &document))
}

async fn submit(State(service): State<Service>, User(user): User, body: Body) -> Reply<StatusCode> {
    let context = body.context("reservation-submission-context")?;
    let id = context.required("reservation-id")?;
    let queue = context.required("queue")?;
    service.yarn()?.submit(user, queue, id, definition::read(&context, service.now())?).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn update(
    State(service): State<Service>,
    User(user): User,
    format: Format,
    body: Body,
) -> Reply {
    let context = body.context("reservation-update-context")?;
    let id = context.required("reservation-id")?;
    service.yarn()?.update(user, id, definition::read(&context, service.now())?).await?;
    Ok(done(format, &body, "reservation-update-response"))
}

async fn delete(
    State(service): State<Service>,
    User(user): User,
    format: Format,
    body: Body,
) -> Reply {
    let id = body.context("reservation-delete-context")?.required("reservation-id")?;
    service.yarn()?.delete(user, id).await?;
    Ok(done(format, &body, "reservation-delete-response"))
}

async fn list(
    State(service): State<Service>,
    User(user): User,
    format: Format,
    query: super::Reply<Query<Selection>>,
) -> Reply {
    let Query(selection) = query?;
    let interval = selection.interval()?;
    let with_allocations = selection.with_allocations();
    let queue = selection.queue.unwrap_or_else(|| "default".into());
    let found = service.yarn()?.list(user, queue, selection.reservation_id, interval).await?;
    Ok(format.bare("reservationListInfo", &Listing::of(&found, with_allocations)?))
}

/// An empty document, which has a root name if the call's body had one.
fn done(format: Format, body: &Body, root: &str) -> Response {
    if body.has_root_name() {
        format.wrapped(root, &Map::new())
    } else {
        format.bare(root, &Map::new())
    }
}
