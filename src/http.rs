//! What every outgoing HTTP call has in common, and the cryptography of all TLS.

use std::time::Duration;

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
