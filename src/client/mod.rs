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
mod call;
mod cluster;
mod history;
mod reservations;
mod servers;
mod settings;

use std::{sync::Arc, time::Duration};

use reqwest::{StatusCode, header::HeaderValue};

pub use self::history::Watch;
pub(crate) use self::servers::is_loopback;
use self::{
    call::{fetch, fetch_items, if_match, send},
    servers::Servers,
};
use crate::wire::Problem;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server said no.
    #[error(transparent)]
    Problem(Box<Problem>),
    #[error("{}", explain(.0))]
    Transport(#[from] reqwest::Error),
    #[error("the answer was {0}, and not from earmark")]
    Foreign(StatusCode),
    #[error("another server took the lead during the call, which may or may not have taken effect")]
    Superseded,
    #[error("{0}")]
    Setup(&'static str),
}

impl Error {
    /// Whether the same call may work in a moment.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Problem(problem) => problem.status >= 500 || problem.status == 429,
            Self::Transport(_) | Self::Foreign(_) | Self::Superseded => true,
            Self::Setup(_) => false,
        }
    }
}

fn explain(error: &reqwest::Error) -> String {
    const ADVICE: [(&str, &str); 4] = [
        ("UnknownIssuer", "Set SSL_CERT_FILE to the certificate of the authority that signed it."),
        ("CaUsedAsEndEntity", "A self-signed certificate must be made with CA:FALSE."),
        ("not valid for name", "Use the name that its certificate has."),
        ("invalid HTTP version", "Should the address begin with https://?"),
    ];
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |one| one.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let advice = ADVICE.into_iter().find(|(sign, _)| cause.contains(sign));
    let advice = advice.map_or("Is `earmark serve` running there?", |(_, advice)| advice);
    let server = error.url().map_or("the server".into(), |url| url.origin().ascii_serialization());
    format!("no answer from {server}: {cause}. {advice}")
}

pub type Result<T> = std::result::Result<T, Error>;

/// Cheap to clone; clones share their connections, and what they know of who leads.
///
/// It repeats a call that fails in passing, if the call did nothing or doing it twice is harmless.
/// Every change of a reservation is sent with an idempotency key, and so is repeated.
#[derive(Debug, Clone)]
pub struct Client {
    servers: Arc<Servers>,
    bearer: HeaderValue,
    patience: Duration,
}

impl Client {
    /// `urls` is one address, or those of several servers on one database with commas between.
    pub fn new(urls: &str, token: &str) -> Result<Self> {
        let bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let mut bearer =
            bearer.map_err(|_| Error::Setup("the token has characters that no token has"))?;
        bearer.set_sensitive(true);
        Ok(Self { servers: Servers::new(urls)?.into(), bearer, patience: PATIENCE })
    }

    /// For how long a call is repeated. The default of 20 s outlasts a failover.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// The same caller, at other addresses.
    pub(crate) fn at(&self, urls: &str) -> Result<Self> {
        Ok(Self { servers: Servers::new(urls)?.into(), ..self.clone() })
    }

    /// The address of the server that can serve calls now. It asks only once.
    pub async fn ready(&self) -> Result<String> {
        Ok(self.servers.find_ready(None).await?.as_str().trim_end_matches('/').into())
    }
}
