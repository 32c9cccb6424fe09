//! The addresses to which events are sent.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::convert::mirror;
use crate::model::{self, EventId, Label, PlanName, WebhookId};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookRequest {
    pub url: String,
    /// Each is a kind, or the part before its dot. Default: all.
    #[serde(default)]
    pub kinds: Vec<Label>,
    pub plan: Option<PlanName>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    pub id: WebhookId,
    pub url: String,
    pub kinds: Vec<Label>,
    pub plan: Option<PlanName>,
    /// Every event up to this one has been delivered, or was not for it.
    pub delivered_until: EventId,
    /// Why the next one has not been.
    pub last_error: Option<String>,
    /// Its receiver has answered 410, and is sent nothing more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// Only in the reply that makes it: the key of its signatures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

mirror! {
    Webhook = model::Webhook {
        id, url, kinds, plan, delivered_until, last_error, disabled, secret
    }
}
