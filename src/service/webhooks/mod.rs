//! Adding and removing the addresses to which events are sent.

mod address;
mod sending;

use std::sync::Arc;

use base64::{Engine as _, prelude::BASE64_STANDARD};

pub use self::sending::keep_fed;
use super::{
    Error, Result,
    state::{Catalog, Part, Term},
};
use crate::{
    model::{Caller, Event, EventKind, Invalid, Webhook, WebhookId, WebhookKey},
    runtime::Turn,
    wire::WebhookRequest,
};

const MOST_WEBHOOKS: usize = 100;
const MOST_KINDS: usize = 100;

fn may_manage(caller: &Caller) -> Result<()> {
    Error::unless(caller.is_admin(), || "only an administrator may use webhooks".into())
}

pub struct Webhooks {
    pub(super) term: Arc<Term>,
}

impl Webhooks {
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Webhook>> {
        may_manage(caller)?;
        Ok(self.term.store.webhooks().await?.into_iter().map(|(webhook, _)| webhook).collect())
    }

    /// It gets the events from now on.
    pub async fn add(&self, caller: Caller, request: WebhookRequest) -> Result<Webhook> {
        may_manage(&caller)?;
        let (lock, catalog) = self.term.catalog.lock(Part::Access).await;
        check(&request, &catalog)?;
        let WebhookRequest { url, kinds, plan } = request;
        let webhook = Webhook {
            id: WebhookId(catalog.last_webhook.0 + 1),
            url,
            kinds,
            plan,
            delivered_until: *self.term.last_event.borrow(),
            last_error: None,
            disabled: false,
            secret: None,
        };
        let key = crate::random_bytes();
        let added = Event::WebhookAdded(webhook.clone().into(), WebhookKey(key.into()));
        let mut turn = Turn::at(self.term.now());
        turn.record(&caller.user, added);
        self.term.commit_locked(turn, lock).await?;
        Ok(Webhook { secret: Some(format!("whsec_{}", BASE64_STANDARD.encode(key))), ..webhook })
    }

    pub async fn remove(&self, caller: Caller, id: WebhookId) -> Result<()> {
        may_manage(&caller)?;
        let (lock, catalog) = self.term.catalog.lock(Part::Access).await;
        if !catalog.webhooks.contains(&id) {
            return Err(Error::not_found("webhook", id));
        }
        let mut turn = Turn::at(self.term.now());
        turn.record(&caller.user, Event::WebhookRemoved(id));
        self.term.commit_locked(turn, lock).await
    }
}

/// A filter that matches nothing would fail in silence.
fn check(request: &WebhookRequest, catalog: &Catalog) -> std::result::Result<(), Invalid> {
    address::check(&request.url).map_err(|why| Invalid::new("url", why))?;
    if request.kinds.len() > MOST_KINDS {
        return Err(Invalid::new("kinds", format!("name at most {MOST_KINDS}")));
    }
    for (index, kind) in request.kinds.iter().enumerate() {
        EventKind::named_by(&format!("kinds[{index}]"), kind.as_str())?;
    }
    if let Some(plan) = request.plan.as_ref().filter(|plan| !catalog.plans.contains_key(plan)) {
        return Err(Invalid::new("plan", format!("there is no plan {plan}")));
    }
    if catalog.webhooks.len() >= MOST_WEBHOOKS {
        return Err(Invalid::new("url", format!("there may be at most {MOST_WEBHOOKS} webhooks")));
    }
    Ok(())
}
