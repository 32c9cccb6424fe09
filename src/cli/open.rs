//! `open`: a link that signs a browser in.

use anyhow::Result;
use serde_json::json;

use super::globals::Globals;
use crate::server::url_for_link;

/// It starts no browser, since other accounts can read a program's arguments.
pub async fn run(globals: &Globals) -> Result<()> {
    let client = globals.client()?;
    let link = client.create_link().await?;
    let server = match url_for_link(&globals.public_url()) {
        Some(url) => url.into(),
        None => client.ready().await?,
    };
    let url = format!("{}{}", server.trim_end_matches('/'), link.path);
    globals.output().show(&json!({"url": url, "expires_at": link.expires_at}), |_| {
        eprintln!("Open this in your browser. It signs you in once, within five minutes.");
        url.clone()
    })
}
