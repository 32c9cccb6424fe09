//! What the parts that speak HTTP have in common.

use std::time::Duration;

use reqwest::header::{self, HeaderMap};

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
pub(crate) fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) fn client(is_plain: bool) -> reqwest::ClientBuilder {
    // Fails only if the program has chosen its own provider, which is then used.
    let _ = cryptography().install_default();
    let builder = reqwest::Client::builder();
    // Reading the machine's certificates takes longer than a whole call.
    if is_plain { builder.tls_certs_only([]) } else { builder }
        .user_agent(concat!("earmark/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
}

/// Whether another site may have had a browser send this, with whatever cookies it has.
///
/// Browsers say who is calling only to https and loopback addresses. Elsewhere the page proves
/// itself by a header, which another site could add only with a permission that is never given.
pub(crate) fn may_be_forged(headers: &HeaderMap, has_session: bool) -> bool {
    match headers.get("sec-fetch-site") {
        Some(site) => site != "same-origin",
        None => {
            (has_session || headers.contains_key(header::ORIGIN))
                && !headers.contains_key("x-requested-with")
        }
    }
}
