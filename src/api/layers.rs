//! What every call passes through: an id, a log line, and limits on size and time.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use axum::{
    ServiceExt,
    extract::{DefaultBodyLimit, Request},
    http::{HeaderValue, StatusCode},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use tokio::net::TcpListener;
use tower::ServiceBuilder;
use tower_http::{
    catch_panic::CatchPanicLayer,
    request_id::{MakeRequestId, PropagateRequestIdLayer, RequestId, SetRequestIdLayer},
    timeout::TimeoutLayer,
    trace::TraceLayer,
};

use crate::{
    engine::Engine,
    wire::{Code, Problem},
};

/// Room for a plan of 20,000 nodes.
pub const MAX_BODY: usize = 8 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Serves until `stop` completes and the calls under way have their replies.
pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    stop: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    let stopping = engine.clone();
    let stop = async move {
        stop.await;
        stopping.wind_down();
    };
    let span = |request: &Request| {
        let id = request.headers().get("x-request-id");
        tracing::debug_span!("call", method = %request.method(), path = request.uri().path(), id = id.map(tracing::field::debug))
    };
    let failed =
        |_| Problem::new(Code::Internal, "a fault in earmark stopped this call").into_response();
    let service = ServiceBuilder::new()
        .map_response(IntoResponse::into_response)
        .layer(SetRequestIdLayer::x_request_id(Serial(getrandom::u32().unwrap_or_default())))
        .layer(
            TraceLayer::new_for_http()
                .make_span_with(span)
                .on_request(())
                .on_response(log)
                .on_eos(())
                .on_failure(()),
        )
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(CatchPanicLayer::custom(failed))
        .map_response(explain_timeout)
        .layer(TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, TIME_LIMIT))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .service(crate::web::around(super::router(engine.clone()), engine));
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, service.into_make_service()).with_graceful_shutdown(stop).await
}

fn log<B>(response: &Response<B>, time: Duration, _: &tracing::Span) {
    let status = response.status().as_u16();
    if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
        tracing::error!(
            id = response.headers().get("x-request-id").map(tracing::field::debug),
            "a call failed"
        );
    }
    tracing::debug!(status, ?time);
}

fn explain_timeout(response: Response) -> Response {
    if response.status() != StatusCode::REQUEST_TIMEOUT {
        return response;
    }
    let detail = format!("the call took over {TIME_LIMIT:?}, and may or may not have taken effect");
    Problem::new(Code::Unavailable, detail).into_response()
}

/// Request ids: a number drawn for this process, and a count.
#[derive(Clone)]
struct Serial(u32);

impl MakeRequestId for Serial {
    fn make_request_id<B>(&mut self, _: &Request<B>) -> Option<RequestId> {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        let id = format!("{:08x}-{}", self.0, COUNT.fetch_add(1, Relaxed));
        HeaderValue::try_from(id).ok().map(RequestId::new)
    }
}
