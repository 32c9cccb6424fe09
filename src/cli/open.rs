//! `open`: a link that signs a browser in.

use anyhow::Result;
use serde_json::json;

use super::Globals;

/// It starts no browser, since other accounts can read a program's arguments.
pub async fn run(globals: &Globals) -> Result<()> {
    let link = globals.client()?.create_link().await?;
    let url = format!("{}{}", globals.server().0.trim_end_matches('/'), link.path);
    globals.output().show(&json!({"url": url, "expires_at": link.expires_at}), |_| {
        eprintln!("Open this in your browser. It signs you in once, within five minutes.");
        url.clone()
    })
}
