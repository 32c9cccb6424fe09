//! Sends events to other programs: in order, at least once, signed as Standard Webhooks has it.

use std::{net::IpAddr, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use futures_util::future::try_join_all;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{
    Url,
    dns::{Addrs, Name, Resolve, Resolving},
};

use super::{Engine, Error, Result, term::Term};
use crate::model::{
    Caller, Event, EventFilter, Happening, Invalid, Subject, Webhook, WebhookId, WebhookRequest,
};

const MOST_WEBHOOKS: usize = 100;
const TIME_LIMIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Clouds keep a machine's credentials at such addresses.
fn is_link_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2]
        }
    }
}

fn check(url: &str) -> std::result::Result<(), &'static str> {
    let parsed = Url::parse(url).ok().filter(|parsed| {
        matches!(parsed.scheme(), "http" | "https") && url.len() <= 2000 && !url.contains('\0')
    });
    let parsed = parsed.ok_or("must be an http or https address of at most 2000 characters")?;
    let literal = parsed.host_str().unwrap_or_default().trim_matches(['[', ']']).parse();
    if literal.is_ok_and(is_link_local) { Err("is a link-local address") } else { Ok(()) }
}

/// Checks a name's addresses at each connection, since they may change.
struct Guarded;

impl Resolve for Guarded {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if addresses.iter().any(|address| is_link_local(address.ip())) {
                return Err("the name leads to a link-local address".into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

fn signature(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key).expect("any length of key will do");
    format!(
        "v1,{}",
        BASE64_STANDARD
            .encode(mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes())
    )
}

fn may_manage(caller: &Caller) -> Result<()> {
    Error::unless(caller.is_admin(), || "only an administrator may use webhooks".into())
}

impl Engine {
    pub async fn webhooks(&self, caller: &Caller) -> Result<Vec<Webhook>> {
        may_manage(caller)?;
        Ok(self.store().webhooks().await?.into_iter().map(|(webhook, _)| webhook).collect())
    }

    /// It gets the events from now on.
    pub async fn add_webhook(&self, caller: Caller, request: WebhookRequest) -> Result<Webhook> {
        let count = self.webhooks(&caller).await?.len();
        check(&request.url).map_err(|why| Invalid::new("url", why))?;
        if count >= MOST_WEBHOOKS {
            return Err(Invalid::new(
                "url",
                format!("there may be at most {MOST_WEBHOOKS} webhooks"),
            )
            .into());
        }
        let (key, delivered_until) = (crate::random_bytes(), self.last_event()?);
        let id = self.store().add_webhook(&request, &key, delivered_until).await?;
        self.webhooks_changed(caller, "webhook.added", id).await?;
        let (WebhookRequest { url, kinds, plan }, secret) =
            (request, Some(format!("whsec_{}", BASE64_STANDARD.encode(key))));
        Ok(Webhook { id, url, kinds, plan, delivered_until, last_error: None, secret })
    }

    pub async fn remove_webhook(&self, caller: Caller, id: WebhookId) -> Result<()> {
        may_manage(&caller)?;
        if !self.store().remove_webhook(id).await? {
            return Err(Error::not_found("webhook", id));
        }
        self.webhooks_changed(caller, "webhook.removed", id).await
    }

    async fn webhooks_changed(
        &self,
        caller: Caller,
        kind: &'static str,
        id: WebhookId,
    ) -> Result<()> {
        self.term()?.webhooks_changed.notify_one();
        self.plan(move |_, turn| {
            turn.record(
                &caller.user,
                Subject::Happening(
                    Happening { kind, subject: Some(id.to_string()), ..Happening::default() }
                        .into(),
                ),
            );
            Ok(())
        })
        .await
    }

    /// Sends for ever. An event that fails holds back the later ones, and is tried until it works.
    async fn deliver(&self, webhook: Webhook, key: Vec<u8>) -> anyhow::Result<()> {
        let http = crate::http::client(webhook.url.starts_with("http:"))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        let http = http.dns_resolver(Guarded).timeout(TIME_LIMIT).build()?;
        let filter =
            EventFilter { kinds: webhook.kinds, plan: webhook.plan, ..EventFilter::default() };
        let mut after = webhook.delivered_until;
        loop {
            self.wait_for_event(after).await?;
            let (events, reached) = self.events(&Caller::SERVER, &filter, after, 100).await?;
            for event in &events {
                let mut pause = FIRST_PAUSE;
                while let Err(why) = self.send(&http, &webhook.url, &key, event).await {
                    self.store()
                        .note_delivery(webhook.id, after, Some(&format!("{why:#}")))
                        .await?;
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
                after = event.id;
            }
            if !events.is_empty() || reached > after {
                self.store().note_delivery(webhook.id, reached, None).await?;
            }
            after = reached;
            if events.is_empty() {
                // It must not run a query after every commit of a busy server.
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }

    async fn send(
        &self,
        http: &reqwest::Client,
        url: &str,
        key: &[u8],
        event: &Event,
    ) -> anyhow::Result<()> {
        let (id, timestamp, body) =
            (event.id.to_string(), self.now().millis() / 1000, serde_json::to_string(event)?);
        let call = http
            .post(url)
            .header("content-type", "application/json")
            .header("webhook-id", &id)
            .header("webhook-timestamp", timestamp);
        let call =
            call.header("webhook-signature", signature(key, &id, timestamp, &body)).body(body);
        // An address may hold a secret.
        let status = call.send().await.map_err(reqwest::Error::without_url)?.status();
        anyhow::ensure!(status.is_success(), "the answer was {status}");
        Ok(())
    }
}

impl Term {
    pub async fn keep_webhooks_fed(&self, engine: &Engine) {
        loop {
            let feeding = async {
                let feeds = engine
                    .store()
                    .webhooks()
                    .await?
                    .into_iter()
                    .map(async |(webhook, key)| engine.deliver(webhook, key).await);
                try_join_all(feeds).await?;
                std::future::pending::<anyhow::Result<()>>().await
            };
            tokio::select! {
                () = self.webhooks_changed.notified() => {}
                _ = feeding => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }
}

#[test]
fn link_local_addresses_are_refused_however_they_are_spelt() {
    for host in [
        "169.254.0.7",
        "2851995655",
        "0xa9.0xfe.0.7",
        "[fe80::7]",
        "[::ffff:169.254.0.7]",
        "[fd00:ec2::7]",
        "user@169.254.0.7:80",
    ] {
        assert_eq!(check(&format!("http://{host}/")), Err("is a link-local address"), "{host}");
    }
    assert!(
        check("https://example.org/hook").is_ok()
            && check("http://127.0.0.1:9/").is_ok()
            && check("file:///etc/passwd").is_err()
    );
}
