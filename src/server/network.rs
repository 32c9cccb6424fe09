//! Where the server listens, its certificate, and the addresses by which it is reached.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
};
use tokio_rustls::TlsAcceptor;

use crate::{api::Listener, client::Client, worker::host_name};

/// After a failover every worker connects at once.
const BACKLOG: u32 = 4096;

#[derive(Debug, clap::Args)]
pub struct Network {
    /// The address to listen on; port 0 takes a free one
    #[arg(long, env = "EARMARK_LISTEN", value_name = "HOST:PORT")]
    #[arg(default_value = "127.0.0.1:7400")]
    pub listen: String,
    /// Serve HTTPS with this certificate chain, in PEM; SIGHUP reads it again
    #[arg(long, env = "EARMARK_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "EARMARK_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Allow plain HTTP, and so tokens in the clear, on an address that is not loopback
    #[arg(long, env = "EARMARK_TRUSTED_NETWORK", value_parser = clap::builder::BoolishValueParser::new())]
    pub trusted_network: bool,
    /// The other servers on this database, for this machine's worker and command line
    #[arg(long, env = "EARMARK_PEERS", value_name = "URL,...", value_delimiter = ',')]
    pub peers: Vec<String>,
}

pub struct Listening {
    pub listeners: Vec<Listener>,
    /// For programs on this machine. It is always plain, since a certificate seldom names loopback.
    pub local_url: String,
    pub public_url: String,
}

impl Network {
    pub(super) async fn listen(&self) -> Result<Listening> {
        // Even with nothing to read again, a reload must not end the process.
        let hangups = signal(SignalKind::hangup())?;
        let context = || format!("cannot listen on {}", self.listen);
        let found = tokio::net::lookup_host(&self.listen).await.with_context(context)?;
        let address = found.min_by_key(SocketAddr::is_ipv6).with_context(context)?;
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        let tls = files.map(|(chain, key)| keep_loaded(chain, key, hangups)).transpose()?;
        ensure!(
            tls.is_some() || self.trusted_network || address.ip().is_loopback(),
            "{} is not a loopback address, and plain HTTP shows tokens to the network; give --tls-cert and --tls-key, or add --trusted-network if that is safe",
            self.listen
        );
        let socket = bind(address).with_context(context)?;
        let mut local = socket.local_addr()?;
        let port = local.port();
        let host = if address.ip().is_unspecified() {
            host_name()?
        } else {
            self.listen.rsplit_once(':').unwrap_or_default().0.into()
        };
        let public_url =
            format!("{}://{host}:{port}", if tls.is_some() { "https" } else { "http" });
        let mut listeners = Vec::new();
        if tls.is_some() {
            let socket = bind((Ipv4Addr::LOCALHOST, 0).into())?;
            local = socket.local_addr()?;
            listeners.push(Listener { socket, tls: None });
        } else if local.ip().is_unspecified() {
            local.set_ip(match local {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        listeners.push(Listener { socket, tls });
        let local_url = format!("http://{local}");
        Client::new(&self.with_peers(&local_url), "").context("--peers")?;
        Ok(Listening { listeners, local_url, public_url })
    }

    pub(super) fn with_peers(&self, url: &str) -> String {
        self.peers.iter().fold(url.into(), |urls, peer| format!("{urls},{peer}"))
    }
}

/// The address for a sign-in link, if the public one is better than a plain one, which a server
/// with TLS has only for its own machine. Of several servers, the link needs the one that leads.
pub fn url_for_link(public_url: &str) -> Option<&str> {
    let is_better = public_url.starts_with("https:") && !public_url.contains(',');
    is_better.then_some(public_url)
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Reads the files now, and again at each SIGHUP.
fn keep_loaded(
    chain: PathBuf,
    key: PathBuf,
    mut hangups: Signal,
) -> Result<watch::Receiver<TlsAcceptor>> {
    let (renew, current) = watch::channel(load(&chain, &key)?);
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            match load(&chain, &key).map(|renewed| renew.send_replace(renewed)) {
                Ok(_) => tracing::info!("the certificate was read again"),
                Err(error) => tracing::error!("the old certificate stays: {error:#}"),
            }
        }
    });
    Ok(current)
}

fn load(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
    let certificates: Vec<_> = certificates
        .with_context(|| format!("cannot read certificates from {}", chain.display()))?;
    ensure!(!certificates.is_empty(), "there is no certificate in {}", chain.display());
    let private = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("cannot read a private key from {}", key.display()))?;
    let config = rustls::ServerConfig::builder_with_provider(crate::http::cryptography().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(certificates, private)
        .with_context(|| format!("{} is not the key of {}", key.display(), chain.display()))?;
    Ok(Arc::new(config).into())
}
