//! A typed client for the REST API.
//!
//! ```no_run
//! # async fn book() -> Result<(), Box<dyn std::error::Error>> {
//! use earmark::{client::Client, model::Request};
//!
//! let client = Client::new("http://127.0.0.1:7400", "em_...")?;
//! let reservation = client.book(&Request::new("gpu=1".parse()?, 16, "3h".parse()?)).await?;
//! println!("yours from {}", reservation.start);
//! # Ok(()) }
//! ```

mod calendar;
mod cluster;
mod history;
mod reservations;
mod settings;

use std::{fmt::Display, time::Duration};

use reqwest::{
    Method, RequestBuilder, Response, StatusCode, Url,
    header::{self, HeaderValue},
};
use serde::de::DeserializeOwned;

pub use self::history::Watch;
use crate::wire::{Items, Problem};

/// A little over the server's own limit, whose error says more.
const TIME_LIMIT: Duration = Duration::from_secs(70);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server said no.
    #[error(transparent)]
    Problem(Box<Problem>),
    #[error("no answer from the server")]
    Transport(#[from] reqwest::Error),
    #[error("the answer was {0}, and not from earmark")]
    Foreign(StatusCode),
    #[error("{0}")]
    Setup(&'static str),
}

impl Error {
    /// Whether the same call may work in a moment.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Problem(problem) => problem.status >= 500 || problem.status == 429,
            Self::Transport(_) | Self::Foreign(_) => true,
            Self::Setup(_) => false,
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Cheap to clone; clones share their connections.
#[derive(Debug, Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.ok_or(Error::Setup("the server's address must look like http://HOST:PORT"))?;
        let bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let mut bearer =
            bearer.map_err(|_| Error::Setup("the token has characters that no token has"))?;
        bearer.set_sensitive(true);
        let mut http = crate::http::client(base.scheme() == "http").read_timeout(TIME_LIMIT);
        if is_loopback(&base) {
            http = http.no_proxy();
        }
        Ok(Self {
            http: http
                .default_headers([(header::AUTHORIZATION, bearer)].into_iter().collect())
                .build()?,
            base,
        })
    }

    /// The same caller, at another address of the same scheme.
    pub(crate) fn at(&self, url: &str) -> Option<Self> {
        Some(Self {
            base: Url::parse(url).ok().filter(|base| base.scheme() == self.base.scheme())?,
            ..self.clone()
        })
    }

    /// Fails unless the server can serve calls now.
    pub async fn ready(&self) -> Result<()> {
        send(self.http.get(self.url("readyz", &[]))).await.map(drop)
    }

    fn call(&self, method: Method, segments: &[&(dyn Display + Sync)]) -> RequestBuilder {
        self.http.request(method, self.url("v1", segments))
    }

    /// Each segment is escaped, so a name can never change the path.
    fn url(&self, first: &str, rest: &[&(dyn Display + Sync)]) -> Url {
        let mut url = self.base.clone();
        let rest = rest.iter().map(ToString::to_string);
        url.path_segments_mut()
            .expect("an HTTP address has a path")
            .pop_if_empty()
            .push(first)
            .extend(rest);
        url
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

async fn send(call: RequestBuilder) -> Result<Response> {
    let response = call.send().await?;
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(response.json().await.map_or(Error::Foreign(status), Error::Problem)),
    }
}

async fn fetch<T: DeserializeOwned>(call: RequestBuilder) -> Result<T> {
    Ok(send(call).await?.json().await?)
}

async fn fetch_items<T: DeserializeOwned>(call: RequestBuilder) -> Result<Vec<T>> {
    Ok(fetch::<Items<T>>(call).await?.items)
}

fn if_match(call: RequestBuilder, version: Option<u32>) -> RequestBuilder {
    match version {
        Some(version) => call.header(header::IF_MATCH, format!("\"{version}\"")),
        None => call,
    }
}
