//! Sign-in through a proxy that has checked who the user is.
//!
//! The proxy is known by a secret and not by its address, which every job on its machine shares.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use axum::http::{HeaderName, request::Parts};

use super::Reply;
use crate::{
    http::may_be_forged,
    model::{Caller, Duration, Role, TokenHash, UserName},
    service::{Error, Service},
};

pub const SECRET_HEADER: HeaderName = HeaderName::from_static("earmark-proxy-secret");
const USER_HEADER: HeaderName = HeaderName::from_static("x-forwarded-user");
/// Where oauth2-proxy puts names that people know. They are not believed unasked, since a proxy
/// that does not set them lets a client's own through.
const BETTER_HEADERS: [&str; 2] = ["X-Forwarded-Email", "X-Forwarded-Preferred-Username"];
const SHORTEST_SECRET: usize = 32;
/// The tokens that such a user makes last no longer, so access ends soon after the provider's.
const LIFETIME: Duration = Duration::DAY.times(30);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sign-in through a proxy")]
pub struct ProxyOptions {
    /// Believe the user named by a proxy that sends this file's secret as Earmark-Proxy-Secret
    #[arg(long, env = "EARMARK_PROXY_SECRET_FILE", value_name = "FILE")]
    proxy_secret_file: Option<PathBuf>,
    /// The header that names the user [default: X-Forwarded-User]
    #[arg(long, env = "EARMARK_PROXY_USER_HEADER", value_name = "NAME")]
    proxy_user_header: Option<HeaderName>,
    /// The header that lists the user's groups, with commas between [default: none is read]
    #[arg(long, env = "EARMARK_PROXY_GROUPS_HEADER", value_name = "NAME")]
    #[arg(requires = "proxy_secret_file")]
    proxy_groups_header: Option<HeaderName>,
    /// The group in that header whose members are administrators
    #[arg(long, env = "EARMARK_PROXY_ADMIN_GROUP", value_name = "GROUP")]
    #[arg(requires = "proxy_groups_header")]
    proxy_admin_group: Option<String>,
}

pub struct Proxy {
    secret: TokenHash,
    user_header: HeaderName,
    is_user_header_chosen: bool,
    groups_header: Option<HeaderName>,
    admin_group: Option<String>,
}

impl Proxy {
    pub fn new(options: &ProxyOptions) -> anyhow::Result<Option<Self>> {
        let Some(path) = &options.proxy_secret_file else { return Ok(None) };
        let secret = std::fs::read_to_string(path);
        let secret = secret.with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            secret.trim().len() >= SHORTEST_SECRET,
            "the secret in {} must have at least {SHORTEST_SECRET} characters",
            path.display()
        );
        Ok(Some(Self {
            secret: TokenHash::of(secret.trim()),
            user_header: options.proxy_user_header.clone().unwrap_or(USER_HEADER),
            is_user_header_chosen: options.proxy_user_header.is_some(),
            groups_header: options.proxy_groups_header.clone(),
            admin_group: options.proxy_admin_group.clone(),
        }))
    }

    /// `None` if the call did not come through the proxy, or names no user.
    pub async fn caller(&self, parts: &Parts, service: &Service) -> Reply<Option<Caller>> {
        let values = |name: &str| {
            let all = parts.headers.get_all(name).into_iter().filter(|value| !value.is_empty());
            all.map(|value| String::from_utf8_lossy(value.as_bytes())).collect::<Vec<_>>()
        };
        let secrets = values(SECRET_HEADER.as_str());
        let users = values(self.user_header.as_str());
        if secrets.is_empty() || users.is_empty() {
            return Ok(None);
        } else if !secrets.iter().any(|secret| TokenHash::of(secret) == self.secret) {
            return Err(Error::Unauthenticated("the proxy's secret is wrong").into());
        } else if !parts.method.is_safe() && may_be_forged(&parts.headers, false) {
            return Err(Error::Forbidden("another site may not call in your name".into()).into());
        }
        let refuse = |why: String| Error::Forbidden(format!("{}: {why}", self.user_header));
        // A proxy that adds to a client's own header has not checked the first value.
        let [user] = &users[..] else { return Err(refuse("it is given twice".into()).into()) };
        if !self.is_user_header_chosen
            && is_opaque(user)
            && let Some(better) =
                BETTER_HEADERS.iter().find(|name| values(name).iter().any(|other| other != user))
        {
            return Err(refuse(format!(
                "it holds the provider's id and no name; start the server with --proxy-user-header {better}, or with --proxy-user-header X-Forwarded-User to book under such ids"
            ))
            .into());
        }
        let user = user.parse::<UserName>().map_err(|error| refuse(error.to_string()))?;
        if [UserName::ADMIN, UserName::SERVER].contains(&user) {
            return Err(refuse(format!("the name {user} is the server's own")).into());
        }
        let mut role = Role::User;
        if let Some(header) = &self.groups_header {
            let listed = values(header.as_str()).join(",");
            let groups = listed.split(',').map(without_root).filter(|group| !group.is_empty());
            let admin_group = self.admin_group.as_deref().map(without_root);
            if groups.clone().any(|group| Some(group) == admin_group) {
                role = Role::Admin;
            }
            service.settings()?.adopt_groups(&user, groups.map(as_group_name).collect()).await?;
        }
        Ok(Some(Caller { user, role, expires_at: Some(service.now() + LIFETIME), token: None }))
    }
}

/// Whether it looks like the `sub` of OpenID Connect: a number, a UUID, or other random text.
fn is_opaque(user: &str) -> bool {
    user.parse::<UserName>().is_err()
        || user.chars().all(|c| c.is_ascii_digit())
        || (user.len() >= 20
            && !user.contains(['@', '.'])
            && user.contains(|c: char| c.is_ascii_digit()))
}

/// Keycloak gives a group as a path, such as `/lab`.
fn without_root(group: &str) -> &str {
    group.trim().trim_start_matches('/')
}

/// `org:team` and `lab/vision` hold characters that a name here cannot.
fn as_group_name(group: &str) -> String {
    group.replace([':', '/', ' '], ".")
}
