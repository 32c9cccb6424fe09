//! Sign-in through a proxy that has checked who the user is.
//!
//! The proxy is known by a secret and not by its address, which every job on its machine shares.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, ensure};
use axum::http::{HeaderName, request::Parts};

use super::Reply;
use crate::{
    engine::{Engine, Error},
    http::may_be_forged,
    model::{Caller, Duration, Role, TokenHash, UserName},
};

const SECRET_HEADER: &str = "earmark-proxy-secret";
const SHORTEST_SECRET: usize = 32;
/// The tokens that such a user makes last no longer, so access ends soon after the provider's.
const LIFETIME: Duration = Duration::DAY.times(30);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sign-in through a proxy")]
pub struct ProxyOptions {
    /// Believe the user named by a proxy that sends this file's secret as Earmark-Proxy-Secret
    #[arg(long, env = "EARMARK_PROXY_SECRET_FILE", value_name = "FILE")]
    proxy_secret_file: Option<PathBuf>,
    /// The header that names the user
    #[arg(long, env = "EARMARK_PROXY_USER_HEADER", value_name = "NAME")]
    #[arg(default_value = "X-Forwarded-User")]
    proxy_user_header: HeaderName,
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
            user_header: options.proxy_user_header.clone(),
            groups_header: options.proxy_groups_header.clone(),
            admin_group: options.proxy_admin_group.clone(),
        }))
    }

    /// `None` if the call did not come through the proxy, or names no user.
    pub async fn caller(&self, parts: &Parts, engine: &Engine) -> Reply<Option<Caller>> {
        let values = |name: &str| {
            let all = parts.headers.get_all(name).into_iter().filter(|value| !value.is_empty());
            all.map(|value| String::from_utf8_lossy(value.as_bytes())).collect::<Vec<_>>()
        };
        let (secrets, users) = (values(SECRET_HEADER), values(self.user_header.as_str()));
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
        let user = user.parse::<UserName>().map_err(|error| refuse(error.to_string()))?;
        if [UserName::ADMIN, UserName::SERVER].contains(&user) {
            return Err(refuse(format!("the name {user} is the server's own")).into());
        }
        let mut role = Role::User;
        if let Some(header) = &self.groups_header {
            let listed = values(header.as_str()).join(",");
            let groups: BTreeSet<_> = listed.split(',').map(|name| name.trim().into()).collect();
            if self.admin_group.iter().any(|group| !group.is_empty() && groups.contains(group)) {
                role = Role::Admin;
            }
            engine.adopt_groups(&user, groups).await?;
        }
        Ok(Some(Caller { user, role, expires_at: Some(engine.now() + LIFETIME) }))
    }
}
