//! Who is calling: the holder of a token or, where an operator allows it, whoever they say.

use axum::{
    extract::FromRequestParts,
    http::{HeaderName, header, request::Parts},
};
use cookie::{Cookie, SameSite};

use super::{Fault, Reply, YarnOptions};
use crate::{
    api::limits::Visit,
    model::{Caller, Invalid, Role, UserName},
    service::Service,
};

/// Some clients give their name once, and then send what Hadoop sets under this name.
const COOKIE: &str = "hadoop.auth";

pub struct User(pub Caller);

/// The name that a call without a token gives, if that is believed.
pub struct Claimed(Option<UserName>);

impl FromRequestParts<Service> for User {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Reply<Self> {
        Ok(Self(match Claimed::from_request_parts(parts, service).await?.0 {
            Some(user) => {
                let caller = Caller { user, role: Role::User, expires_at: None, token: None };
                let visit = Visit::of(parts);
                visit.admit(&caller)?;
                if parts.method.is_safe() {
                    visit.hold(visit.turn_to_read().await);
                }
                caller
            }
            None => Caller::from_request_parts(parts, service).await?,
        }))
    }
}

impl FromRequestParts<Service> for Claimed {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &Service) -> Reply<Self> {
        let options = parts.extensions.get::<YarnOptions>().copied().unwrap_or_default();
        if !options.yarn_trust_user_name || parts.headers.contains_key(header::AUTHORIZATION) {
            return Ok(Self(None));
        }
        let name = name_in(parts.uri.query().unwrap_or_default()).or_else(|| {
            let mut cookies =
                Cookie::split_parse(parts.headers.get(header::COOKIE)?.to_str().ok()?);
            name_in(cookies.find_map(|one| one.ok().filter(|one| one.name() == COOKIE))?.value())
        });
        let user = name.map(|name| name.parse()).transpose();
        Ok(Self(user.map_err(|error| Invalid::new("user.name", format!("{error}")))?))
    }
}

impl Claimed {
    /// It holds no more than the parameter did, and proves as little.
    pub fn cookie(&self) -> Option<[(HeaderName, String); 1]> {
        let value = serde_urlencoded::to_string([("user.name", self.0.as_ref()?)]).ok()?;
        let cookie =
            Cookie::build((COOKIE, value)).path("/").http_only(true).same_site(SameSite::Strict);
        Some([(header::SET_COOKIE, cookie.to_string())])
    }
}

fn name_in(query: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(query.as_bytes());
    pairs.find(|(key, name)| key == "user.name" && !name.is_empty()).map(|(_, name)| name.into())
}
