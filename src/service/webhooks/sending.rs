//! Sends events: in order, at least once, and as Standard Webhooks has it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use reqwest::{Response, StatusCode, header::RETRY_AFTER};
use ring::hmac;
use tokio::{
    task::{AbortHandle, JoinSet},
    time::sleep,
};

use super::address::Guarded;
use crate::{
    model::{
        Caller, Event, EventId, RecordedEvent, Timestamp, UserName, Webhook, WebhookId, WebhookKey,
    },
    runtime::Turn,
    service::{History, state::Term},
    wire,
};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const AFTER_A_FAULT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

fn signature(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    let tag = hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

/// The header has either seconds or a date.
fn retry_after(response: &Response, now: Timestamp) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let date = chrono::DateTime::parse_from_rfc2822(text).ok()?;
            (Timestamp::from_millis(date.timestamp_millis()) - now).into()
        }
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

/// One webhook's receiver.
struct Feed {
    term: Arc<Term>,
    webhook: Webhook,
    key: WebhookKey,
    http: reqwest::Client,
}

enum Delivery {
    Made,
    ReceiverGone,
}

impl Feed {
    /// Sends until the receiver is gone.
    async fn run(term: Arc<Term>, webhook: Webhook, key: WebhookKey) -> anyhow::Result<()> {
        let http = crate::http::client(webhook.url.starts_with("http:"))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        let http = http.dns_resolver(Guarded).timeout(TIME_LIMIT).build()?;
        let history = History { term: term.clone() };
        let filter = webhook.filter();
        let mut after = webhook.delivered_until;
        let feed = Self { term, webhook, key, http };
        loop {
            history.wait_for_event(after).await?;
            let (events, reached) = history.events(&Caller::SERVER, &filter, after, 100).await?;
            for event in &events {
                match feed.deliver(event, after).await? {
                    Delivery::Made => after = event.id,
                    Delivery::ReceiverGone => return feed.disable(after).await,
                }
            }
            if !events.is_empty() || reached > after {
                feed.term.fenced.note_delivery(feed.webhook.id, reached, None).await?;
            }
            after = reached;
            if events.is_empty() {
                // It must not run a query after every commit of a busy server.
                sleep(Duration::from_millis(100)).await;
            }
        }
    }

    /// An event that fails holds back the later ones, and is tried until it works.
    async fn deliver(&self, event: &RecordedEvent, after: EventId) -> anyhow::Result<Delivery> {
        let mut pause = FIRST_PAUSE;
        loop {
            let (why, asked) = match self.send(event).await {
                Ok(answer) if answer.status().is_success() => return Ok(Delivery::Made),
                Ok(answer) if answer.status() == StatusCode::GONE => {
                    return Ok(Delivery::ReceiverGone);
                }
                Ok(answer) => {
                    let why = format!("the answer was {}", answer.status());
                    (why, retry_after(&answer, self.term.now()))
                }
                Err(error) => (format!("{error:#}"), None),
            };
            self.term.fenced.note_delivery(self.webhook.id, after, Some(&why)).await?;
            sleep(pause.max(asked.unwrap_or_default())).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn send(&self, event: &RecordedEvent) -> anyhow::Result<Response> {
        let id = event.id.to_string();
        let timestamp = self.term.now().millis() / 1000;
        let body = serde_json::to_string(&wire::Event::from(event.clone()))?;
        let call = self
            .http
            .post(&self.webhook.url)
            .header("content-type", "application/json")
            .header("webhook-id", &id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signature(&self.key.0, &id, timestamp, &body));
        // An address may hold a secret.
        Ok(call.body(body).send().await.map_err(reqwest::Error::without_url)?)
    }

    async fn disable(&self, delivered_until: EventId) -> anyhow::Result<()> {
        let why = "the answer was 410 Gone, so nothing more is sent".into();
        let disabled = Event::WebhookDisabled { id: self.webhook.id, delivered_until, why };
        let mut turn = Turn::at(self.term.now());
        turn.record(&UserName::SERVER, disabled);
        Ok(self.term.commit(turn).await?)
    }
}

/// One task for each webhook, so that none disturbs another. They end with this one.
pub async fn keep_fed(term: Arc<Term>) -> anyhow::Result<()> {
    let mut tasks = JoinSet::new();
    let mut running = HashMap::<WebhookId, AbortHandle>::new();
    loop {
        running.retain(|_, task| !task.is_finished());
        let webhooks = loop {
            match term.store.webhooks().await {
                Ok(webhooks) => break webhooks,
                // Those that run need not be ended for it.
                Err(_) => sleep(AFTER_A_FAULT).await,
            }
        };
        let is_removed = |id: &WebhookId| webhooks.iter().all(|(webhook, _)| webhook.id != *id);
        running.extract_if(|id, _| is_removed(id)).for_each(|(_, task)| task.abort());
        for (webhook, key) in webhooks.into_iter().filter(|(webhook, _)| !webhook.disabled) {
            running.entry(webhook.id).or_insert_with(|| {
                let term = term.clone();
                tasks.spawn(async move {
                    let id = webhook.id;
                    if let Err(error) = Feed::run(term.clone(), webhook, key).await {
                        if !term.is_stopping() {
                            tracing::warn!(
                                "webhook {id} has stopped, and is started again: {error}"
                            );
                        }
                        sleep(AFTER_A_FAULT).await;
                    }
                })
            });
        }
        tokio::select! {
            () = term.webhooks_changed.notified() => {}
            Some(_) = tasks.join_next() => {}
        }
    }
}
