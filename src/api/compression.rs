//! Which replies are compressed: large ones, without secrets, that go to another machine.

use std::net::SocketAddr;

use axum::{
    BoxError,
    body::{Body, Bytes, HttpBody},
    extract::{ConnectInfo, Request},
    http::{self, Method, header},
    response::Response,
};
use futures_util::StreamExt;
use tower_http::compression::{
    CompressionLayer, CompressionLevel, Predicate,
    predicate::{NotForContentType, SizeAbove},
};

/// Below this, little is saved for the cost of setting up a compressor.
const SMALLEST: u64 = 4 << 10;
/// The length of a compressed reply can give away a secret in it. Tokens and keys are shown only in
/// the reply to a `POST`, but these have commands' variables and output, and receivers' addresses.
const MAY_HAVE_SECRETS: [&str; 2] = ["/v1/applications", "/v1/webhooks"];

/// A compressor would hold back the events of a stream.
pub fn layer() -> CompressionLayer<impl Predicate> {
    let is_worth_it =
        SizeAbove::new(SMALLEST).and(NotForContentType::SSE).and(NotForContentType::IMAGES);
    CompressionLayer::new().quality(CompressionLevel::Fastest).compress_when(is_worth_it)
}

/// The layer judges only replies, so this hides `Accept-Encoding` where the call rules it out. The
/// layer would also answer 406 to a call that takes neither gzip nor plain text.
pub fn only_where_it_helps(mut request: Request) -> Request {
    let accepted = request.headers().get(header::ACCEPT_ENCODING);
    let Some(accepted) = accepted else { return request };
    let takes_gzip = accepted.to_str().is_ok_and(|list| list.contains("gzip"));
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    let is_local = peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback());
    let may_have_secrets = request.method() != Method::GET
        || MAY_HAVE_SECRETS.iter().any(|start| request.uri().path().starts_with(start));
    if !takes_gzip || is_local || may_have_secrets {
        request.headers_mut().remove(header::ACCEPT_ENCODING);
    }
    request
}

/// A body is compressed while it is sent. This lets other calls run after each piece of it.
pub fn taking_turns<B>(response: http::Response<B>) -> Response
where
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let response = response.map(Body::new);
    if !response.headers().contains_key(header::CONTENT_ENCODING) {
        return response;
    }
    response.map(|body| {
        Body::from_stream(body.into_data_stream().then(async |piece| {
            tokio::task::yield_now().await;
            piece
        }))
    })
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, io::read_to_string};

    use axum::{body::to_bytes, response::IntoResponse};
    use flate2::read::GzDecoder;
    use futures_util::FutureExt;
    use tower::{ServiceBuilder, ServiceExt};

    use super::*;

    const FAR: &str = "192.0.2.1:1";
    const JSON: &str = "application/json";

    fn text(lines: usize) -> String {
        (0..lines).map(|number| format!("line {number}\n")).collect()
    }

    async fn reply(
        call: &str,
        peer: &str,
        accepted: &str,
        media_type: &str,
        lines: usize,
    ) -> Response {
        let (method, path) = call.split_once(' ').unwrap();
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::ACCEPT_ENCODING, accepted)
            .extension(ConnectInfo(peer.parse::<SocketAddr>().unwrap()));
        let route = async |_: Request| {
            Ok::<_, Infallible>(([(header::CONTENT_TYPE, media_type)], text(lines)).into_response())
        };
        let stack = ServiceBuilder::new()
            .map_response(taking_turns)
            .map_request(only_where_it_helps)
            .layer(layer())
            .service_fn(route);
        stack.oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
    }

    #[tokio::test]
    async fn a_large_reply_is_compressed_a_piece_at_a_time() {
        let large = || reply("GET /v1/reservations", FAR, "br, gzip", JSON, 50_000);
        let bytes = to_bytes(large().await.into_body(), usize::MAX).await.unwrap();
        assert_eq!(read_to_string(GzDecoder::new(&bytes[..])).unwrap(), text(50_000));
        assert!(to_bytes(large().await.into_body(), usize::MAX).now_or_never().is_none());
    }

    #[tokio::test]
    async fn other_replies_are_sent_as_they_are() {
        for (call, peer, accepted, media_type, lines) in [
            ("GET /v1/reservations", FAR, "gzip", JSON, 10),
            ("GET /v1/reservations", FAR, "br, identity;q=0", JSON, 1000),
            ("GET /v1/reservations", "127.0.0.1:1", "gzip", JSON, 1000),
            ("GET /v1/reservations", "[::ffff:127.0.0.1]:1", "gzip", JSON, 1000),
            ("GET /v1/events/stream", FAR, "gzip", "text/event-stream", 1000),
            ("GET /v1/applications/1/logs", FAR, "gzip", JSON, 1000),
            ("POST /v1/tokens", FAR, "gzip", JSON, 1000),
        ] {
            let response = reply(call, peer, accepted, media_type, lines).await;
            assert_eq!(response.status(), 200);
            let bytes = to_bytes(response.into_body(), usize::MAX).await.unwrap();
            assert!(bytes == text(lines), "{call} from {peer}");
        }
    }
}
