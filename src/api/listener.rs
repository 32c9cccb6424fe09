//! Connections: how many, for how long, and with or without TLS.

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{ConnectInfo, Request},
};
use futures_util::future::join_all;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite, copy, sink},
    net::TcpListener,
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use super::Stack;

/// Two for each of 20,000 workers, and as many as 10,000 for everyone else.
const MOST_CONNECTIONS: u64 = 50_000;
/// Kept back for the database, webhooks and files.
const SPARE_DESCRIPTORS: u64 = 256;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// For the head of the next call. Load balancers commonly reuse a connection for up to a minute.
const IDLE_LIMIT: Duration = Duration::from_secs(75);
const LINGER: Duration = Duration::from_secs(5);
const LONGEST_HEAD: usize = 64 << 10;

pub struct Listener {
    pub socket: TcpListener,
    /// It changes when the certificate is renewed.
    pub tls: Option<watch::Receiver<TlsAcceptor>>,
}

/// Serves until `stop` completes and the calls under way have their replies.
pub async fn serve(listeners: Vec<Listener>, stack: Stack, stop: impl Future) {
    let open = watch::Sender::new(());
    let room = Arc::new(Semaphore::new(most_connections()));
    let accepting = listeners.into_iter().map(|listener| listener.accept(&stack, &open, &room));
    tokio::select! {
        _ = join_all(accepting) => {}
        _ = stop => {}
    }
    open.send_replace(());
    open.closed().await;
}

/// Raises the limit on open files, which is often as low as 1,024.
fn most_connections() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = (MOST_CONNECTIONS + SPARE_DESCRIPTORS).min(maximum.unwrap_or(u64::MAX));
    let mut files = current.unwrap_or(wanted).min(wanted);
    if files < wanted
        && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()
    {
        files = wanted;
    }
    files.saturating_sub(SPARE_DESCRIPTORS).max(files / 2) as usize
}

impl Listener {
    async fn accept(self, stack: &Stack, open: &watch::Sender<()>, room: &Arc<Semaphore>) {
        while let Ok(place) = room.clone().acquire_owned().await {
            let Ok((stream, peer)) = self.socket.accept().await else {
                sleep(Duration::from_millis(10)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let tls = self.tls.as_ref().map(|tls| tls.borrow().clone());
            let stack = stack.clone();
            let stop = open.subscribe();
            tokio::spawn(async move {
                let _place = place;
                let Some(tls) = tls else { return converse(stream, peer, stack, stop).await };
                // Boxed, so that plain connections do not carry its size.
                let securing = Box::pin(timeout(HANDSHAKE_LIMIT, tls.accept(stream)));
                if let Ok(Ok(stream)) = securing.await {
                    converse(Box::new(stream), peer, stack, stop).await;
                }
            });
        }
    }
}

async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    stack: Stack,
    mut stop: watch::Receiver<()>,
) {
    let answer = service_fn(move |mut request: Request<_>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        stack.clone().oneshot(request.map(Body::new))
    });
    {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_LIMIT)
                .max_header_size(LONGEST_HEAD)
                .max_buf_size(LONGEST_HEAD)
                .serve_connection(TokioIo::new(&mut stream), answer)
        );
        tokio::select! {
            biased;
            _ = &mut connection => {}
            _ = stop.changed() => {
                connection.as_mut().graceful_shutdown();
                return drop(connection.await);
            }
        }
    }
    drop(stop);
    // A client that is still sending a refused body would else get a reset, and not the refusal.
    let _ = timeout(LINGER, copy(&mut stream, &mut sink())).await;
}
