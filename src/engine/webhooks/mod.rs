//! Adding and removing the addresses to which events are sent.

mod address;
mod sending;

use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::{Engine, Error, Result};
use crate::model::{
    Caller, Event, EventKind, Invalid, UserName, Webhook, WebhookId, WebhookKey, WebhookRequest,
};

const MOST_WEBHOOKS: usize = 100;
const MOST_KINDS: usize = 100;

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
        address::check(&request.url).map_err(|why| Invalid::new("url", why))?;
        self.check_filter(&request)?;
        if count >= MOST_WEBHOOKS {
            return Err(Invalid::new(
                "url",
                format!("there may be at most {MOST_WEBHOOKS} webhooks"),
            )
            .into());
        }
        let (key, delivered_until) = (crate::random_bytes(), self.last_event()?);
        let id = WebhookId(
            1 + self.term()?.last_webhook.fetch_add(1, std::sync::atomic::Ordering::Relaxed),
        );
        let WebhookRequest { url, kinds, plan } = request;
        let secret = Some(format!("whsec_{}", BASE64_STANDARD.encode(key)));
        let webhook = Webhook {
            id,
            url,
            kinds,
            plan,
            delivered_until,
            last_error: None,
            disabled: false,
            secret: None,
        };
        self.webhooks_changed(
            caller,
            Event::WebhookAdded(webhook.clone().into(), WebhookKey(key.into())),
        )
        .await?;
        Ok(Webhook { secret, ..webhook })
    }

    pub async fn remove_webhook(&self, caller: Caller, id: WebhookId) -> Result<()> {
        may_manage(&caller)?;
        if self.webhooks(&caller).await?.iter().all(|webhook| webhook.id != id) {
            return Err(Error::not_found("webhook", id));
        }
        self.webhooks_changed(caller, Event::WebhookRemoved(id)).await
    }

    /// A filter that matches nothing would fail in silence.
    fn check_filter(&self, request: &WebhookRequest) -> Result<()> {
        if request.kinds.len() > MOST_KINDS {
            return Err(Invalid::new("kinds", format!("name at most {MOST_KINDS}")).into());
        }
        for (index, kind) in request.kinds.iter().enumerate() {
            EventKind::named_by(&format!("kinds[{index}]"), kind.as_str())?;
        }
        match &request.plan {
            Some(plan) if !self.term()?.directory().plans.contains_key(plan) => {
                Err(Invalid::new("plan", format!("there is no plan {plan}")).into())
            }
            _ => Ok(()),
        }
    }

    async fn webhooks_changed(&self, caller: Caller, event: Event) -> Result<()> {
        self.record_webhook(caller.user, event).await?;
        self.term()?.webhooks_changed.notify_one();
        Ok(())
    }

    async fn record_webhook(&self, by: UserName, event: Event) -> Result<()> {
        self.plan(move |_, turn| {
            turn.record(&by, event);
            Ok(())
        })
        .await
    }
}
