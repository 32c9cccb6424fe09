//! Sends events: in order, at least once, and as Standard Webhooks has it.

use std::{collections::HashMap, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use reqwest::{Response, StatusCode, header::RETRY_AFTER};
use ring::hmac;
use tokio::{
    task::{AbortHandle, JoinSet},
    time::sleep,
};

use super::address::Guarded;
use crate::{
    engine::{Engine, term::Term},
    model::{Caller, Event, RecordedEvent, Timestamp, UserName, Webhook, WebhookId},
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

impl Engine {
    /// Sends until the receiver is gone. An event that fails holds back the later ones, and is
    /// tried until it works.
    async fn deliver(&self, webhook: Webhook, key: Vec<u8>) -> anyhow::Result<()> {
        let http = crate::http::client(webhook.url.starts_with("http:"))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        let http = http.dns_resolver(Guarded).timeout(TIME_LIMIT).build()?;
        let filter = webhook.filter();
        let mut after = webhook.delivered_until;
        loop {
            self.wait_for_event(after).await?;
            let (events, reached) = self.events(&Caller::SERVER, &filter, after, 100).await?;
            for event in &events {
                let mut pause = FIRST_PAUSE;
                loop {
                    let (why, asked) = match self.send(&http, &webhook.url, &key, event).await {
                        Ok(answer) if answer.status().is_success() => break,
                        Ok(answer) if answer.status() == StatusCode::GONE => {
                            let why = "the answer was 410 Gone, so nothing more is sent";
                            let recording = self.record_webhook(
                                UserName::SERVER,
                                Event::WebhookDisabled {
                                    id: webhook.id,
                                    delivered_until: after,
                                    why: why.into(),
                                },
                            );
                            return Ok(recording.await?);
                        }
                        Ok(answer) => (
                            format!("the answer was {}", answer.status()),
                            retry_after(&answer, self.now()),
                        ),
                        Err(error) => (format!("{error:#}"), None),
                    };
                    self.term()?.fenced.note_delivery(webhook.id, after, Some(&why)).await?;
                    sleep(pause.max(asked.unwrap_or_default())).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
                after = event.id;
            }
            if !events.is_empty() || reached > after {
                self.term()?.fenced.note_delivery(webhook.id, reached, None).await?;
            }
            after = reached;
            if events.is_empty() {
                // It must not run a query after every commit of a busy server.
                sleep(Duration::from_millis(100)).await;
            }
        }
    }

    async fn send(
        &self,
        http: &reqwest::Client,
        url: &str,
        key: &[u8],
        event: &RecordedEvent,
    ) -> anyhow::Result<Response> {
        let (id, timestamp, body) = (
            event.id.to_string(),
            self.now().millis() / 1000,
            serde_json::to_string(&crate::wire::Event::from(event.clone()))?,
        );
        let call = http
            .post(url)
            .header("content-type", "application/json")
            .header("webhook-id", &id)
            .header("webhook-timestamp", timestamp);
        let call =
            call.header("webhook-signature", signature(key, &id, timestamp, &body)).body(body);
        // An address may hold a secret.
        Ok(call.send().await.map_err(reqwest::Error::without_url)?)
    }
}

/// One task for each webhook, so that none disturbs another. Dropping it ends them all.
#[derive(Default)]
struct Feeds {
    tasks: JoinSet<()>,
    running: HashMap<WebhookId, AbortHandle>,
}

impl Feeds {
    /// Starts those that are missing, and ends those whose webhook was removed.
    async fn update(&mut self, engine: &Engine) -> anyhow::Result<()> {
        self.running.retain(|_, task| !task.is_finished());
        let webhooks = engine.store().webhooks().await?;
        let is_removed = |id: &WebhookId| webhooks.iter().all(|(webhook, _)| webhook.id != *id);
        self.running.extract_if(|id, _| is_removed(id)).for_each(|(_, task)| task.abort());
        for (webhook, key) in webhooks.into_iter().filter(|(webhook, _)| !webhook.disabled) {
            self.running.entry(webhook.id).or_insert_with(|| {
                let engine = engine.clone();
                self.tasks.spawn(async move {
                    if engine.deliver(webhook, key.0).await.is_err() {
                        sleep(AFTER_A_FAULT).await;
                    }
                })
            });
        }
        Ok(())
    }
}

impl Term {
    pub async fn keep_webhooks_fed(&self, engine: &Engine) {
        let mut feeds = Feeds::default();
        loop {
            while feeds.update(engine).await.is_err() {
                sleep(AFTER_A_FAULT).await;
            }
            tokio::select! {
                () = self.webhooks_changed.notified() => {}
                Some(_) = feeds.tasks.join_next() => {}
            }
        }
    }
}
