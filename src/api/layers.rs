//! What every call passes through on its way to a route.
//!
//! The layers are put around the router once, and not around each route, which would box each of
//! them again for every call.

use std::{
    any::Any,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{self, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use tower::{ServiceBuilder, ServiceExt, util::BoxCloneSyncService};
use tower_http::{
    ServiceBuilderExt,
    catch_panic::{CatchPanicLayer, ResponseForPanic},
    request_id::{MakeRequestId, RequestId},
    timeout::TimeoutLayer,
    trace::TraceLayer,
};
use tracing::{Level, Span};

use super::{
    Options, compression,
    limits::Gate,
    proxy::{Proxy, SECRET_HEADER},
};
use crate::{
    service::{Error, Service},
    wire::{Code, Problem},
};

/// Until a reply begins, so it cuts no stream. It is twice the longest that a long poll waits.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The timeout layer's empty reply is known by this status, which no route gives.
const TIMED_OUT: StatusCode = StatusCode::GATEWAY_TIMEOUT;
/// How often a slow call looks whether its database is still there.
const LOOKOUT: Duration = Duration::from_secs(1);

/// The router within its layers.
pub type Stack = BoxCloneSyncService<Request, Response, Infallible>;

/// The outermost layer comes first.
pub fn stack(router: Router, service: Service, options: &Options) -> anyhow::Result<Stack> {
    let gate = Gate::new(Proxy::new(&options.proxy)?, options.user_rate).into();
    let secret_headers = [header::AUTHORIZATION, header::COOKIE, SECRET_HEADER];
    let log = TraceLayer::new_for_http().make_span_with(Span::none()).on_response(log_reply);
    let shared = Arc::new(Shared { router, service, gate });
    let stack = ServiceBuilder::new()
        .map_response(compression::taking_turns)
        .sensitive_request_headers(secret_headers.into())
        .sensitive_response_headers([header::SET_COOKIE].into())
        .set_x_request_id(SerialIds::new()?)
        .layer(log.on_request(()).on_body_chunk(()).on_eos(()).on_failure(()))
        .propagate_x_request_id()
        .map_request(compression::only_where_it_helps)
        .layer(compression::layer())
        .service_fn(move |request| shared.clone().answer(request).map(Ok).boxed());
    Ok(Stack::new(stack))
}

/// What all calls use.
struct Shared {
    router: Router,
    service: Service,
    gate: Arc<Gate>,
}

impl Shared {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let described = tracing::enabled!(Level::DEBUG).then(|| Described::of(&request));
        let mut response = if request.method().is_safe() {
            // The database goes on with a read whose caller has left, so it must keep its turn too.
            tokio::spawn(self.route(request)).await.unwrap_or_else(|_| fault())
        } else {
            self.route(request).await
        };
        if let Some(described) = described {
            response.extensions_mut().insert(described);
        }
        response
    }

    /// Holds the call's share of the limits for as long as it runs.
    async fn route(self: Arc<Self>, mut request: Request) -> Response {
        let visit = self.gate.visit();
        request.extensions_mut().insert(visit.clone());
        tokio::select! {
            biased;
            response = always_answering(self.router.clone(), request, TIME_LIMIT) => response,
            () = lost_the_lead(&self.service) => {
                given_up("this server lost the database or the lead")
            }
        }
    }
}

/// A route that panics or hangs still gives a problem document.
async fn always_answering(router: Router, request: Request, time_limit: Duration) -> Response {
    let guarded = ServiceBuilder::new()
        .layer(CatchPanicLayer::custom(AsFault))
        .layer(TimeoutLayer::with_status_code(TIMED_OUT, time_limit))
        .service(router);
    let Ok(response) = guarded.oneshot(request).await;
    match response.status() {
        TIMED_OUT => given_up(&format!("there was no answer within {time_limit:?}")),
        _ => response.into_response(),
    }
}

#[derive(Clone)]
struct AsFault;

impl ResponseForPanic for AsFault {
    type ResponseBody = Body;

    fn response_for_panic(&mut self, _: Box<dyn Any + Send>) -> Response {
        fault()
    }
}

/// Counting is cheaper than drawing a UUID. It starts at random, so that the ids of several
/// servers differ.
#[derive(Clone)]
struct SerialIds(Arc<AtomicU64>);

impl SerialIds {
    fn new() -> anyhow::Result<Self> {
        Ok(Self(Arc::new(getrandom::u64()?.into())))
    }
}

impl MakeRequestId for SerialIds {
    fn make_request_id<B>(&mut self, _: &http::Request<B>) -> Option<RequestId> {
        let id = format!("{:016x}", self.0.fetch_add(1, Relaxed));
        HeaderValue::try_from(id).ok().map(RequestId::new)
    }
}

/// A call's method and path, for the log. It leaves out the query, where a secret might be.
#[derive(Clone)]
struct Described(String);

impl Described {
    fn of(request: &Request) -> Self {
        Self(format!("{} {}", request.method(), request.uri().path()))
    }
}

fn log_reply<B>(response: &http::Response<B>, time: Duration, _: &Span) {
    let id = || response.extensions().get().map(RequestId::header_value).map(tracing::field::debug);
    if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
        tracing::error!(id = id(), "a call failed");
    } else if let Some(Described(call)) = response.extensions().get() {
        tracing::debug!(id = id(), status = response.status().as_u16(), ?time, "{call}");
    }
}

/// A read from a database that is cut off would itself never fail.
async fn lost_the_lead(service: &Service) {
    let Ok(tenure) = service.readiness() else { return std::future::pending().await };
    while service.readiness().is_ok_and(|present| present == tenure) {
        tokio::time::sleep(LOOKOUT).await;
    }
}

fn given_up(why: &str) -> Response {
    let detail = format!("{why}; the call may or may not have taken effect");
    Problem::new(Code::Unavailable, detail).into_response()
}

fn fault() -> Response {
    Box::<Problem>::from(Error::FAULT).into_response()
}

#[cfg(test)]
mod tests {
    use axum::{body::to_bytes, routing::get};
    use futures_util::stream;

    use super::*;

    const LIMIT: Duration = Duration::from_millis(20);

    async fn answer(path: &str) -> Vec<u8> {
        async fn panics() {
            panic!("as this test wants");
        }
        let slow_stream = async || {
            Body::from_stream(stream::once(async {
                tokio::time::sleep(3 * LIMIT).await;
                Ok::<_, Infallible>("late")
            }))
        };
        let router = Router::new()
            .route("/panics", get(panics))
            .route("/hangs", get(std::future::pending::<()>))
            .route("/streams", get(slow_stream));
        let request = Request::get(path).body(Body::empty()).unwrap();
        let response = always_answering(router, request, LIMIT).await;
        to_bytes(response.into_body(), usize::MAX).await.unwrap().into()
    }

    #[tokio::test]
    async fn a_route_that_panics_or_hangs_gives_a_problem() {
        for (path, code) in [("/panics", Code::Internal), ("/hangs", Code::Unavailable)] {
            let problem: Problem = serde_json::from_slice(&answer(path).await).unwrap();
            assert_eq!(problem.code, code);
        }
    }

    #[tokio::test]
    async fn a_stream_outlasts_the_time_limit() {
        assert_eq!(answer("/streams").await, b"late");
    }
}
