//! What every call passes through: an id, its share of the limits, a time limit and a log line.

use std::{
    num::NonZeroU32,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::Request,
    http::{HeaderName, HeaderValue, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use tower::ServiceExt;
use tracing::Level;

use super::{
    limits::Gate,
    proxy::{Proxy, ProxyOptions},
    yarn::YarnOptions,
};
use crate::{
    engine::{Engine, Error},
    wire::{Code, Problem},
};

const ID: HeaderName = HeaderName::from_static("x-request-id");
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How often a slow call looks whether its database is still there.
const LOOKOUT: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// How many calls a second each user may make; administrators are exempt
    #[arg(long, env = "EARMARK_USER_RATE", default_value = "1000", value_name = "CALLS")]
    user_rate: NonZeroU32,
    #[command(flatten)]
    pub(super) yarn: YarnOptions,
    #[command(flatten)]
    proxy: ProxyOptions,
}

pub struct Service {
    pub(super) engine: Engine,
    router: Router,
    gate: Arc<Gate>,
    /// It starts at random, so that the ids of several servers differ.
    next_id: AtomicU64,
}

impl Service {
    pub fn new(engine: Engine, router: Router, options: &Options) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            router,
            gate: Gate::new(Proxy::new(&options.proxy)?, options.user_rate).into(),
            next_id: getrandom::u64()?.into(),
            engine,
        }))
    }

    pub(super) async fn answer(self: Arc<Self>, request: Request) -> Response {
        let id = request.headers().get(ID).cloned().unwrap_or_else(|| self.new_id());
        // Not the query, where a secret might be.
        let described = tracing::enabled!(Level::DEBUG)
            .then(|| (format!("{} {}", request.method(), request.uri().path()), Instant::now()));
        // The database goes on with a read whose caller has left, so it must keep its turn too.
        let outcome = match request.method().is_safe() {
            true => tokio::spawn(self.route(request)).await.ok(),
            false => AssertUnwindSafe(self.route(request)).catch_unwind().await.ok(),
        };
        let mut response =
            outcome.unwrap_or_else(|| Box::<Problem>::from(Error::FAULT).into_response());
        if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(?id, "a call failed");
        } else if let Some((call, began)) = described {
            tracing::debug!(?id, status = response.status().as_u16(), time = ?began.elapsed(), "{call}");
        }
        response.headers_mut().insert(ID, id);
        response
    }

    async fn route(self: Arc<Self>, mut request: Request) -> Response {
        let visit = self.gate.visit();
        request.extensions_mut().insert(visit.clone());
        tokio::select! {
            biased;
            response = self.router.clone().oneshot(request) => response.into_response(),
            why = self.give_up() => {
                let detail = format!("{why}; the call may or may not have taken effect");
                Problem::new(Code::Unavailable, detail).into_response()
            }
        }
    }

    /// Completes when a call should wait no longer. A read from a database that is cut off would
    /// itself never fail.
    async fn give_up(&self) -> String {
        let began = Instant::now();
        let tenure = self.engine.readiness().ok();
        while began.elapsed() < TIME_LIMIT {
            tokio::time::sleep(LOOKOUT).await;
            if tenure.is_some() && self.engine.readiness().ok() != tenure {
                return "this server lost the database or the lead".into();
            }
        }
        format!("there was no answer within {TIME_LIMIT:?}")
    }

    fn new_id(&self) -> HeaderValue {
        let id = format!("{:016x}", self.next_id.fetch_add(1, Relaxed));
        HeaderValue::try_from(id).expect("digits suit a header")
    }
}
