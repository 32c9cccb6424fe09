//! Plain HTTP calls, so that the tests see what a program in any language would.

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct User {
    pub url: String,
    pub token: String,
    http: reqwest::Client,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl User {
    pub fn new(url: &str, token: &str) -> Self {
        // This also chooses the TLS provider, which every reqwest client needs.
        earmark::client::Client::new(url, token).unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { url: url.into(), token: token.into(), http, headers: Vec::new() }
    }

    pub fn client(&self) -> earmark::client::Client {
        earmark::client::Client::new(&self.url, &self.token).unwrap()
    }

    pub fn with_header(&self, name: &'static str, value: impl ToString) -> Self {
        let mut user = self.clone();
        user.headers.push((name, value.to_string()));
        user
    }

    pub fn holding(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// Another user, with a token that this one makes.
    pub async fn user(&self, name: &str) -> Self {
        let made = self.post("/v1/tokens", json!({"user": name, "role": "user"})).await.is(201);
        self.holding(made["token"].as_str().unwrap())
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request =
            self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await.unwrap()
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&body)).await.unwrap()
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PUT, path).json(&body)).await.unwrap()
    }

    pub async fn book(&self, request: Value) -> Reply {
        self.post("/v1/reservations", request).await
    }
}

#[allow(clippy::wrong_self_convention, reason = "these assert, and give the body")]
impl Reply {
    pub async fn to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) })
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn is_problem(self, status: u16, code: &str) -> Value {
        assert_eq!(
            (self.status, &self.body["status"], &self.body["code"]),
            (status, &json!(status), &json!(code)),
            "{}",
            self.body
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        self.body
    }

    #[track_caller]
    pub fn blames(self, field: &str) {
        let problem = self.is_problem(422, "invalid");
        assert_eq!(problem["field"], field, "{problem}");
    }
}
