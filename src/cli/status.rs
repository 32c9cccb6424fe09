//! `status`.

use anyhow::Result;

use super::globals::Globals;
use crate::client::Client;

/// Needs no token, so that it can serve as a health check. One that is given must be good.
pub async fn run(globals: &Globals) -> Result<()> {
    let (url, token) = globals.server();
    let client = Client::new(&url, token.as_deref().unwrap_or_default())?;
    let url = client.ready().await?;
    let caller = match client.whoami().await {
        Ok(caller) => Some(caller),
        Err(error) if globals.token.as_ref().is_some_and(|token| !token.is_empty()) => {
            return Err(anyhow::Error::from(error)
                .context(format!("{url} is ready, but your token did not work")));
        }
        Err(_) => None,
    };
    globals.output().show(&serde_json::json!({"url": url, "caller": caller}), |_| match &caller {
        Some(caller) => {
            format!("{url} is ready. You are {}, with the role {}.", caller.user, caller.role)
        }
        None => format!("{url} is ready. You have no valid token for it."),
    })
}
