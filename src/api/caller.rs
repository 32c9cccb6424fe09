//! Who is calling. Taking a caller from a call also applies that user's limits.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    Reply,
    extract::Named,
    limits::{Holder, Visit},
};
use crate::{
    model::{Caller, NodeName, Role, cluster::ApplicationId},
    service::{Error, Service},
    wire::{Code, Problem},
};

/// After this, a stream that came through the proxy must pass it again.
const PROXIED_STREAM: Duration = Duration::from_secs(600);

/// Its error tells a client that nothing was done, so that any call may go to another server.
pub fn check_ready(service: &Service) -> Reply<()> {
    service.readiness().map(drop).map_err(|why| Problem::new(Code::NotReady, why.to_string()))
}

pub fn bearer(headers: &HeaderMap) -> Reply<&str> {
    let credentials =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, secret) = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or(Error::Unauthenticated("send a token, as `Authorization: Bearer TOKEN`"))?;
    Ok(secret.trim())
}

/// The caller, and the token unless it was the proxy that vouched.
async fn identify<'a>(parts: &'a Parts, service: &Service) -> Reply<(Caller, Option<&'a str>)> {
    check_ready(service)?;
    if let Some(proxy) = Visit::of(parts).proxy()
        && let Some(caller) = proxy.caller(parts, service).await?
    {
        return Ok((caller, None));
    }
    let token = bearer(&parts.headers)?;
    Ok((service.authenticate(token)?, Some(token)))
}

async fn admit<'a>(parts: &'a Parts, service: &Service) -> Reply<(Caller, Option<&'a str>)> {
    let (caller, token) = identify(parts, service).await?;
    if caller.role == Role::Node {
        let why = "a node's token is good only for that node's own calls";
        return Err(Error::Forbidden(why.into()).into());
    }
    Visit::of(parts).admit(&caller)?;
    Ok((caller, token))
}

impl FromRequestParts<Service> for Caller {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Reply<Self> {
        let (caller, _) = admit(parts, service).await?;
        if parts.method.is_safe() {
            let visit = Visit::of(parts);
            visit.hold(visit.turn_to_read().await);
        }
        Ok(caller)
    }
}

/// The caller of a read that mostly waits, and so takes none of the user's turns to read.
pub struct Waiter(pub Caller);

impl FromRequestParts<Service> for Waiter {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Reply<Self> {
        Ok(Self(admit(parts, service).await?.0))
    }
}

/// The caller of a stream, which counts as open for as long as this lives.
pub struct Subscriber {
    caller: Caller,
    token: Option<String>,
    since: Instant,
    visit: Arc<Visit>,
}

impl FromRequestParts<Service> for Subscriber {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Reply<Self> {
        let (caller, token) = admit(parts, service).await?;
        let visit = Visit::of(parts).clone();
        visit.open_stream()?;
        Ok(Self { caller, token: token.map(Into::into), since: Instant::now(), visit })
    }
}

impl Subscriber {
    /// Waits for the user's turn to read. Returns `None` once the sign-in no longer holds.
    pub async fn next_read(
        &self,
        service: &Service,
    ) -> Option<(Caller, Option<OwnedSemaphorePermit>)> {
        let caller = match &self.token {
            Some(token) => service.authenticate(token).ok()?,
            None => (self.since.elapsed() < PROXIED_STREAM).then(|| self.caller.clone())?,
        };
        Some((caller, self.visit.turn_to_read().await))
    }
}

/// The node in the path, if the caller is that node or an administrator.
pub struct AsNode(pub NodeName);

impl FromRequestParts<Service> for AsNode {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Reply<Self> {
        let (caller, _) = identify(parts, service).await?;
        let name: NodeName = Named::from_request_parts(parts, service).await?.allowed("name")?;
        if !caller.is_admin() && (caller.role, caller.user.as_str()) != (Role::Node, name.as_str())
        {
            return Err(Error::Forbidden(format!("this is not a token of node {name}")).into());
        }
        if !caller.is_admin() {
            Visit::of(parts).admit_program(Holder::Node(name.clone()));
        }
        Ok(Self(name))
    }
}

/// The application in the path, if the caller is its driver.
pub struct AsDriver {
    pub application: ApplicationId,
    pub token: String,
}

impl FromRequestParts<Service> for AsDriver {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Reply<Self> {
        check_ready(service)?;
        let token = bearer(&parts.headers)?.to_owned();
        if !token.starts_with("ed_") {
            return Err(Error::Unauthenticated("this call takes the token of a driver").into());
        }
        let application = Named::from_request_parts(parts, service).await?.existing()?;
        let owner = service.tokens()?.authenticate_driver(application, &token)?;
        Visit::of(parts).admit_program(Holder::Drivers(owner));
        Ok(Self { application, token })
    }
}
