//! What was decided, as values on their way to the tables, and from there to those who listen.

use std::sync::Arc;

use super::{
    AccountName, ApplicationEvent, Duration, EventId, EventKind, GroupName, IdempotencyKey,
    Members, NodeEvent, NodeName, PlanName, PlanVersion, QueuePath, QueueSettings, Refusal,
    Reminder, RequestEvent, Reservation, ReservationEvent, ReservationId, SettingEvent, Timestamp,
    Token, TokenEvent, TokenHash, UserName, Webhook, WebhookEvent, WebhookId, WebhookKey,
    cluster::ApplicationId,
};

/// An event, with when it happened and who caused it.
#[derive(Debug, Clone)]
pub struct Change {
    pub at: Timestamp,
    pub by: UserName,
    pub event: Event,
}

/// All that can happen. A setting of `None` was removed. The rows of applications and nodes
/// change more often than there are events, and travel in [`Rows`](super::cluster::Rows).
#[derive(Debug, Clone)]
pub enum Event {
    /// A new version.
    Reservation {
        what: ReservationEvent,
        /// The version that it replaces. Only a first has none.
        before: Option<Arc<Reservation>>,
        after: Arc<Reservation>,
        /// Of the call that made it.
        key: Option<Idempotency>,
    },
    /// A reservation will start, end or be released as idle `at` that time.
    Reminder {
        what: Reminder,
        plan: PlanName,
        reservation: ReservationId,
        at: Timestamp,
    },
    /// A refused booking, or a refused update of that reservation.
    Refusal(Arc<Refusal>, Option<ReservationId>),
    Application {
        what: ApplicationEvent,
        id: ApplicationId,
        reservation: Option<ReservationId>,
    },
    Node {
        what: NodeEvent,
        name: NodeName,
    },
    Plan(PlanVersion),
    PlanRemoved(PlanName),
    Queue(QueuePath, Option<Box<QueueSettings>>),
    Group(GroupName, Option<Members>),
    /// It was made, or revoked.
    Token(Token, TokenHash),
    Account(UserName, Option<AccountName>),
    WebhookAdded(Box<Webhook>, WebhookKey),
    WebhookDisabled {
        id: WebhookId,
        delivered_until: EventId,
        why: String,
    },
    WebhookRemoved(WebhookId),
}

impl Event {
    pub fn kind(&self) -> EventKind {
        match self {
            Self::Reservation { what, .. } => EventKind::Reservation(*what),
            Self::Reminder { what, .. } => EventKind::Reminder(*what),
            Self::Refusal(..) => EventKind::Request(RequestEvent::Refused),
            Self::Application { what, .. } => EventKind::Application(*what),
            Self::Node { what, .. } => EventKind::Node(*what),
            Self::Plan(_) => EventKind::Plan(SettingEvent::Set),
            Self::PlanRemoved(_) => EventKind::Plan(SettingEvent::Removed),
            Self::Queue(_, settings) => EventKind::Queue(SettingEvent::leading_to(settings)),
            Self::Group(_, members) => EventKind::Group(SettingEvent::leading_to(members)),
            Self::Token(token, _) => EventKind::Token(match token.revoked_at {
                Some(_) => TokenEvent::Revoked,
                None => TokenEvent::Created,
            }),
            Self::Account(_, account) => EventKind::Account(SettingEvent::leading_to(account)),
            Self::WebhookAdded(..) => EventKind::Webhook(WebhookEvent::Added),
            Self::WebhookDisabled { .. } => EventKind::Webhook(WebhookEvent::Disabled),
            Self::WebhookRemoved(_) => EventKind::Webhook(WebhookEvent::Removed),
        }
    }

    /// Whether it sets or removes a plan, queue, group, token, account or webhook.
    pub fn is_setting(&self) -> bool {
        !matches!(
            self,
            Self::Reservation { .. }
                | Self::Reminder { .. }
                | Self::Refusal(..)
                | Self::Application { .. }
                | Self::Node { .. }
        )
    }

    pub fn plan(&self) -> Option<&PlanName> {
        match self {
            Self::Reservation { after, .. } => Some(&after.terms.plan),
            Self::Reminder { plan, .. } | Self::PlanRemoved(plan) => Some(plan),
            Self::Refusal(refusal, _) => Some(&refusal.terms.plan),
            Self::Plan(plan) => Some(&plan.name),
            _ => None,
        }
    }

    pub fn reservation(&self) -> Option<ReservationId> {
        match self {
            Self::Reservation { after, .. } => Some(after.id),
            Self::Reminder { reservation, .. } => Some(*reservation),
            Self::Refusal(_, reservation) | Self::Application { reservation, .. } => *reservation,
            _ => None,
        }
    }

    /// The version of a reservation or plan that it made.
    pub fn version(&self) -> Option<u32> {
        match self {
            Self::Reservation { after, .. } => Some(after.version),
            Self::Plan(plan) => Some(plan.version),
            _ => None,
        }
    }

    /// What it is about besides a plan or reservation, as readers are told.
    pub fn subject(&self) -> Option<String> {
        Some(match self {
            Self::Reservation { .. } | Self::Plan(_) | Self::PlanRemoved(_) => return None,
            Self::Reminder { at, .. } => at.to_string(),
            Self::Refusal(refusal, _) => refusal.terms.owner.to_string(),
            Self::Application { id, .. } => id.to_string(),
            Self::Node { name, .. } => name.to_string(),
            Self::Queue(path, _) => path.to_string(),
            Self::Group(name, _) => name.to_string(),
            Self::Token(token, _) => token.id.to_string(),
            Self::Account(user, _) => user.to_string(),
            Self::WebhookAdded(webhook, _) => webhook.id.to_string(),
            Self::WebhookDisabled { id, .. } | Self::WebhookRemoved(id) => id.to_string(),
        })
    }
}

/// A client's key for a change, with a hash of the call that carried it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Idempotency {
    pub key: IdempotencyKey,
    pub request_hash: [u8; 16],
}

impl Idempotency {
    /// How long a repeat gets the first outcome.
    pub const LIFETIME: Duration = Duration::DAY;
}
