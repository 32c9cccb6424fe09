//! The web page: its files, and the sessions that let it call the API.
//!
//! The page in `page/` is plain modules with no build step. It calls `/v1` like any other client,
//! so it has no access rules of its own.

mod files;
mod session;

use std::io::IsTerminal;

use axum::{Router, middleware};

use crate::service::Service;

/// Adds the page to the API, and lets a session's cookie stand for a token in its calls.
pub fn around(api: Router, service: Service) -> Router {
    files::routes()
        .merge(session::routes())
        .with_state(service.clone())
        .merge(api)
        .layer(middleware::from_fn_with_state(service, session::admit))
}

/// Prints a link that signs in with the token, but only to a terminal: a log has other readers.
pub async fn print_link(service: &Service, url: &str, token: &str) {
    if std::io::stdout().is_terminal()
        && let Ok(sign_ins) = service.sign_ins()
        && let Ok(link) = sign_ins.create_link(token).await
    {
        println!("\nThe calendar, signed in (the link works once):\n\n  {url}{}\n", link.path());
    }
}
