//! One call: made up, sent to the leader, and repeated while that is safe.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Method, Request, RequestBuilder, Response, Url, header};
use serde::{Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

use super::{Client, Error, Result};
use crate::wire::{Code, Convert, Items};

const KEY: &str = "idempotency-key";
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();

pub struct Call<'a> {
    client: &'a Client,
    /// Its address has the path below the server's own, which is chosen for each attempt.
    request: RequestBuilder,
    is_repeatable: bool,
}

/// Why an attempt failed, and whether a server may have acted on it.
struct Failure {
    error: Error,
    may_have_acted: bool,
}

impl Client {
    /// Each segment is escaped, so a name can never change the path.
    pub(super) fn call(&self, method: Method, segments: &[&(dyn Display + Sync)]) -> Call<'_> {
        let mut url = Url::parse("http://server/v1").expect("it is an address");
        let segments = segments.iter().map(ToString::to_string);
        url.path_segments_mut().expect("an HTTP address has a path").extend(segments);
        let is_repeatable = matches!(method, Method::GET | Method::PUT);
        let request = self.servers.http.request(method, url);
        let request = request.header(header::AUTHORIZATION, &self.bearer);
        Call { client: self, request, is_repeatable }
    }
}

impl Call<'_> {
    /// Only the API's documents have a schema.
    pub fn json(self, body: &(impl Serialize + ToSchema)) -> Self {
        Self { request: self.request.json(body), ..self }
    }

    /// Sends one of the model's values as its document.
    pub fn value(self, value: &(impl Clone + Convert<Other: Serialize + ToSchema>)) -> Self {
        self.json(&value.clone().convert())
    }

    pub fn query(self, query: &impl Serialize) -> Self {
        Self { request: self.request.query(query), ..self }
    }

    /// Making it twice does no harm.
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    pub fn keyed(self, key: &str) -> Self {
        Self { request: self.request.header(KEY, key), ..self }
    }

    /// With a key of its own.
    pub fn once(self) -> Self {
        self.keyed(&hex::encode(&crate::random_bytes()[..16]))
    }

    /// The server that answered, and its reply with the body yet to come.
    pub async fn open(self) -> Result<(Url, Response)> {
        self.make(|response| std::future::ready(Ok(response))).await
    }

    async fn make<T, F>(self, read: fn(Response) -> F) -> Result<(Url, T)>
    where
        F: Future<Output = reqwest::Result<T>>,
    {
        let client = self.client;
        let request = self.request.build()?;
        let is_repeatable = self.is_repeatable || request.headers().contains_key(KEY);
        let began = Instant::now();
        let outcome = (|| client.attempt(&request, read)).retry(PAUSES).when(|failure| {
            // Where nothing has ever listened, the address is likely wrong.
            client.servers.have_listened()
                && failure.error.is_passing()
                && (is_repeatable || !failure.may_have_acted)
                && began.elapsed() < client.patience
        });
        outcome.await.map_err(|failure| failure.error)
    }
}

impl Client {
    async fn attempt<T, F>(
        &self,
        request: &Request,
        read: fn(Response) -> F,
    ) -> std::result::Result<(Url, T), Failure>
    where
        F: Future<Output = reqwest::Result<T>>,
    {
        let finding = self.servers.leader().await;
        let server = finding.map_err(|error| Failure { error, may_have_acted: false })?;
        let mut url = server.clone();
        url.set_path(&[server.path(), &request.url().path()[1..]].concat());
        url.set_query(request.url().query());
        let mut request = request.try_clone().expect("a body of JSON can be copied");
        *request.url_mut() = url;
        let exchange = async {
            let sent = self.servers.http.execute(request).await;
            Ok(read(self.servers.accepted(sent).await?).await?)
        };
        let answer = self.servers.while_leading(&server, exchange).await.map_err(|error| {
            let was_turned_away = matches!(&error, Error::Problem(problem)
                if matches!(problem.code, Code::NotReady | Code::TooManyCalls));
            Failure { may_have_acted: !(was_turned_away || error.is_unheard()), error }
        })?;
        Ok((server, answer))
    }
}

pub async fn send(call: Call<'_>) -> Result<Response> {
    Ok(call.open().await?.1)
}

pub async fn fetch<T: DeserializeOwned + ToSchema>(call: Call<'_>) -> Result<T> {
    let (_, body) = call.make(Response::bytes).await?;
    serde_json::from_slice(&body).map_err(|_| Error::Foreign(reqwest::StatusCode::OK))
}

pub async fn fetch_items<T>(call: Call<'_>) -> Result<Vec<T>>
where
    Items<T>: DeserializeOwned + ToSchema,
{
    Ok(fetch::<Items<T>>(call).await?.items)
}

/// A repeat would find the version stale, so only a key makes such a call repeatable.
pub fn if_match(call: Call<'_>, version: Option<u32>) -> Call<'_> {
    let Some(version) = version else { return call };
    let request = call.request.header(header::IF_MATCH, format!("\"{version}\""));
    Call { request, is_repeatable: false, ..call }
}
