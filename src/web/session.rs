//! Signing a browser in and out, and keeping other sites from calling in its name.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use axum::{
    Extension, Json, Router,
    extract::{ConnectInfo, DefaultBodyLimit, Request, State, rejection::JsonRejection},
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    middleware::Next,
    response::{AppendHeaders, IntoResponse, Response},
    routing::post,
};
use cookie::{Cookie, SameSite, time};
use serde::Deserialize;

use crate::{
    allowance::Rations,
    http::may_be_forged,
    service::{Error, Service},
    wire::{Code, Problem},
};

/// A browser takes a cookie of this name only by https, and not from a neighbouring host.
const SECURE_NAME: &str = "__Host-earmark";
/// Ports share their cookies, so the port follows this, or two servers would sign each other out.
const PLAIN_NAME: &str = "earmark-";
const MOST_COOKIES: usize = 8;
/// Nobody is known before it has been read.
const LONGEST_BODY: usize = 4 << 10;
const FAILURES_AT_ONCE: u32 = 20;
const FAILURES_EACH_MINUTE: u32 = 20;

type Reply = Result<Response, Box<Problem>>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Credentials {
    Token(String),
    Link(String),
}

pub fn routes() -> Router<Service> {
    let failures = Arc::new(Rations::<IpAddr>::new(FAILURES_AT_ONCE, FAILURES_EACH_MINUTE));
    Router::new()
        .route("/session", post(sign_in).delete(sign_out))
        .layer((Extension(failures), DefaultBodyLimit::max(LONGEST_BODY)))
}

/// A right token or link works whatever has failed before, or one person behind a proxy could shut
/// out all.
async fn sign_in(
    State(service): State<Service>,
    Extension(failures): Extension<Arc<Rations<IpAddr>>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Result<Json<Credentials>, JsonRejection>,
) -> Reply {
    // The rejection's own text might quote a secret.
    let Json(credentials) = body.map_err(|_| {
        Problem::new(Code::Malformed, "send a JSON object with either `token` or `link`")
    })?;
    let attempt = match credentials {
        Credentials::Token(token) => service.sign_ins()?.start_session(token.trim()).await,
        Credentials::Link(secret) => service.sign_ins()?.follow_link(&secret).await,
    };
    let session = match attempt {
        Err(Error::Unauthenticated(_)) if !failures.take(network_of(peer.ip())) => {
            let limit = format!(
                "at most {FAILURES_EACH_MINUTE} sign-ins a minute may fail from one address"
            );
            return Err(Error::TooMany(limit).into());
        }
        attempt => attempt?,
    };
    service.sign_ins()?.end_sessions(&secrets(&headers)).await?;
    let life = time::Duration::milliseconds((session.expires_at - service.now()).millis());
    Ok(set_cookie(&headers, session.secret, life))
}

/// In IPv6, one machine has a whole network of addresses.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

async fn sign_out(State(service): State<Service>, headers: HeaderMap) -> Reply {
    service.sign_ins()?.end_sessions(&secrets(&headers)).await?;
    Ok(set_cookie(&headers, String::new(), time::Duration::ZERO))
}

/// Refuses what another site had a browser send, and gives a session's call its token.
pub async fn admit(State(service): State<Service>, mut request: Request, next: Next) -> Reply {
    let headers = request.headers();
    let scheme = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().get(..7));
    if scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"bearer ")) {
        return Ok(next.run(request).await);
    }
    let secrets = secrets(headers);
    if !request.method().is_safe() && may_be_forged(headers, !secrets.is_empty()) {
        return Err(Error::Forbidden("another site may not call in your name".into()).into());
    }
    if !request.uri().path().starts_with("/v1/") {
        return Ok(next.run(request).await);
    }
    if !secrets.is_empty()
        && let Some(token) = service.sign_ins()?.session_token(&secrets).await?
        && let Ok(mut bearer) = HeaderValue::try_from(format!("Bearer {token}"))
    {
        bearer.set_sensitive(true);
        request.headers_mut().insert(header::AUTHORIZATION, bearer);
    }
    // A shared cache spares only what came with a token.
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

/// Those of all cookies that may be this server's, the safest first.
fn secrets(headers: &HeaderMap) -> Vec<String> {
    let lines = headers.get_all(header::COOKIE).iter();
    let mut cookies: Vec<_> = lines
        .flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())).flatten())
        .filter(|cookie| cookie.name() == SECURE_NAME || cookie.name().starts_with(PLAIN_NAME))
        .collect();
    // A browser sends the newest last, and old ones may be of servers that are gone.
    cookies.sort_by_key(|cookie| cookie.name() == SECURE_NAME);
    cookies.iter().rev().take(MOST_COOKIES).map(|cookie| cookie.value().into()).collect()
}

/// `Origin` is the address as the browser has it, whatever proxy stands between.
fn set_cookie(request: &HeaderMap, value: String, life: time::Duration) -> Response {
    let origin = request.get(header::ORIGIN).and_then(|text| Uri::try_from(text.as_bytes()).ok());
    let origin = origin.unwrap_or_default();
    let is_secure = origin.scheme_str() == Some("https")
        || request.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let plain = format!("{PLAIN_NAME}{}", origin.port_u16().unwrap_or(80));
    let cookie = Cookie::build((if is_secure { SECURE_NAME.into() } else { plain }, value))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(is_secure)
        .max_age(life);
    (StatusCode::NO_CONTENT, AppendHeaders([(header::SET_COOKIE, cookie.to_string())]))
        .into_response()
}
