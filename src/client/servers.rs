//! A client's addresses, and which of them leads.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use reqwest::{Response, Url};

use super::{Error, Result};

/// A little over the server's own limit, whose error says more.
const TIME_LIMIT: Duration = Duration::from_secs(70);
/// Shorter than the server keeps a connection, so that no call goes into one that is closing.
const IDLE_LIMIT: Duration = Duration::from_secs(50);
const PROBE_LIMIT: Duration = Duration::from_secs(2);
/// How often a call that waits looks for a new leader.
const LOOKOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Servers {
    pub http: reqwest::Client,
    /// Each ends in a slash.
    urls: Vec<Url>,
    leader: Mutex<Option<Url>>,
    have_listened: AtomicBool,
}

impl Servers {
    pub fn new(list: &str) -> Result<Self> {
        let parse = |text: &str| {
            let url = Url::parse(&format!("{}/", text.trim().trim_end_matches('/'))).ok();
            url.filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or(Error::Setup("a server's address must look like http://HOST:PORT"))
        };
        let urls = list.split(',').map(parse).collect::<Result<Vec<_>>>()?;
        let http = crate::http::client(urls.iter().all(|url| url.scheme() == "http"));
        let http = http.read_timeout(TIME_LIMIT).pool_idle_timeout(IDLE_LIMIT);
        let http = if urls.iter().any(is_loopback) { http.no_proxy() } else { http };
        Ok(Self {
            http: http.build()?,
            urls,
            leader: Mutex::default(),
            have_listened: false.into(),
        })
    }

    /// Of several it asks first, because a call sent to a server that hangs has no known outcome.
    pub async fn leader(&self) -> Result<Url> {
        if let [only] = &self.urls[..] {
            return Ok(only.clone());
        } else if let Some(known) = self.leader.lock().clone() {
            return Ok(known);
        }
        let found = self.find_ready(None).await?;
        *self.leader.lock() = Some(found.clone());
        Ok(found.clone())
    }

    /// If none is ready, the error is that of the server which came nearest.
    pub async fn find_ready(&self, except: Option<&Url>) -> Result<&Url> {
        let mut probes = FuturesUnordered::new();
        for url in self.urls.iter().filter(|url| Some(*url) != except) {
            probes.push(self.probe(url));
        }
        let mut errors = Vec::new();
        while let Some(outcome) = probes.next().await {
            match outcome {
                Ok(url) => return Ok(url),
                Err(error) => errors.push(error),
            }
        }
        let distance = |error: &Error| (error.is_unheard(), matches!(error, Error::Transport(_)));
        Err(errors.into_iter().min_by_key(distance).unwrap_or(Error::Setup("no other address")))
    }

    async fn probe<'a>(&self, url: &'a Url) -> Result<&'a Url> {
        let probing = self.http.get(format!("{url}readyz")).timeout(PROBE_LIMIT).send();
        self.accepted(probing.await).await.map(|_| url)
    }

    /// Turns a reply that is no success into an error.
    pub async fn accepted(&self, sent: reqwest::Result<Response>) -> Result<Response> {
        self.have_listened.fetch_or(!sent.as_ref().is_err_and(|error| error.is_connect()), Relaxed);
        let response = sent?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(response.json().await.map_or(Error::Foreign(status), Error::Problem)),
        }
    }

    pub fn have_listened(&self) -> bool {
        self.have_listened.load(Relaxed)
    }

    /// Gives up on `work` once another server has taken the lead from this one.
    pub async fn while_leading<T>(
        &self,
        server: &Url,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let superseded = async {
            loop {
                tokio::time::sleep(LOOKOUT).await;
                // Two addresses may reach one server.
                if self.find_ready(Some(server)).await.is_ok() && self.probe(server).await.is_err()
                {
                    return Err(Error::Superseded);
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            outcome = superseded, if self.urls.len() > 1 => outcome,
        };
        if outcome.as_ref().is_err_and(Error::is_passing) {
            self.leader.lock().take_if(|known| known == server);
        }
        outcome
    }
}

impl Error {
    /// No connection was made.
    pub(super) fn is_unheard(&self) -> bool {
        matches!(self, Self::Transport(error) if error.is_connect())
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}
