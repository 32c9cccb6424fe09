//! What history keeps of events, and where they are sent.

use super::{
    EventKind, Interval, Label, PlanName, ReservationId, Timestamp, UserName, reservation::id,
};

id!(
    /// Events are numbered without gaps, in the order of commit.
    EventId
);
id!(
    /// The id of a webhook.
    WebhookId
);

/// What history keeps of an [`Event`](super::Event).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordedEvent {
    pub id: EventId,
    pub at: Timestamp,
    pub kind: EventKind,
    pub actor: UserName,
    pub plan: Option<PlanName>,
    pub reservation: Option<ReservationId>,
    /// The owner of that reservation or application.
    pub owner: Option<UserName>,
    pub subject: Option<String>,
    /// The version of the reservation or plan that it made.
    pub version: Option<u32>,
    /// Why that version of the reservation was made, if not by its owner's wish.
    pub reason: Option<String>,
    /// The reservation's span in the version before, unless it was waiting.
    pub before: Option<Interval>,
    /// The same in the new version.
    pub after: Option<Interval>,
}

/// Which events. What is `None` does not narrow the list.
#[derive(Debug, Clone, Default)]
pub struct EventFilter {
    pub kinds: Option<Vec<EventKind>>,
    pub plan: Option<PlanName>,
    pub reservation: Option<ReservationId>,
    pub owner: Option<UserName>,
}

#[derive(Debug, Clone)]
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
    pub disabled: bool,
    /// Only in the reply that makes it: the key of its signatures.
    pub secret: Option<String>,
}

impl Webhook {
    /// The events that are for it. Version 0.1 took kinds that do not exist, and those match nothing.
    pub fn filter(&self) -> EventFilter {
        let named = self.kinds.iter().flat_map(|kind| EventKind::named_by("kinds", kind.as_str()));
        let kinds = if self.kinds.is_empty() { None } else { Some(named.flatten().collect()) };
        EventFilter { kinds, plan: self.plan.clone(), ..EventFilter::default() }
    }
}

/// The key of a webhook's signatures.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebhookKey(pub Vec<u8>);
