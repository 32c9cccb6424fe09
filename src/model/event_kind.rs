//! The kinds of [`Event`](super::Event), as tables, documents and filters spell them: a topic, a
//! dot, and what happened.

use std::{fmt, str::FromStr, sync::LazyLock};

use itertools::Itertools;

use super::{Invalid, ParseError, text::words};

words! {
    /// What made a new version of a reservation.
    ReservationEvent {
        Booked = "booked",
        Updated = "updated",
        Cancelled = "cancelled",
        Moved = "moved",
        /// It has other nodes at the same times, so that less running work is lost.
        Seated = "seated",
        AtRisk = "at_risk",
        Restored = "restored",
        Released = "released",
        /// It has left the waitlist, with room or without.
        Admitted = "admitted",
        Expired = "expired",
    }
}

words! {
    /// What is about to happen to a reservation.
    Reminder {
        StartsSoon = "starts_soon",
        EndsSoon = "ends_soon",
        /// It will be released unless something runs on it.
        Idle = "idle",
    }
}

words! {
    RequestEvent {
        Refused = "refused",
    }
}

words! {
    ApplicationEvent {
        Submitted = "submitted",
        Started = "started",
        Moved = "moved",
        Retried = "retried",
        Succeeded = "succeeded",
        Failed = "failed",
        Killed = "killed",
    }
}

words! {
    NodeEvent {
        Joined = "joined",
        Changed = "changed",
        Drained = "drained",
        Resumed = "resumed",
        Lost = "lost",
        Returned = "returned",
        Removed = "removed",
    }
}

words! {
    SettingEvent {
        Set = "set",
        Removed = "removed",
    }
}

words! {
    TokenEvent {
        Created = "created",
        Revoked = "revoked",
    }
}

words! {
    WebhookEvent {
        Added = "added",
        Disabled = "disabled",
        Removed = "removed",
    }
}

impl SettingEvent {
    pub(super) fn leading_to<T>(setting: &Option<T>) -> Self {
        if setting.is_some() { Self::Set } else { Self::Removed }
    }
}

/// Makes the enum, its spelling and the list of all its values from one table.
macro_rules! event_kinds {
    ($($variant:ident($what:ident) = $topic:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum EventKind {
            $($variant($what),)+
        }

        impl EventKind {
            /// What stands before the dot, and after it.
            fn parts(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$variant(what) => ($topic, what.as_str()),)+
                }
            }
        }

        static ALL: LazyLock<Vec<EventKind>> = LazyLock::new(|| {
            let mut all = Vec::new();
            $(all.extend($what::WORDS.iter().flat_map(|word| word.parse()).map(EventKind::$variant));)+
            all
        });
    };
}

event_kinds! {
    Reminder(Reminder) = "reservation",
    Reservation(ReservationEvent) = "reservation",
    Request(RequestEvent) = "request",
    Application(ApplicationEvent) = "application",
    Node(NodeEvent) = "node",
    Plan(SettingEvent) = "plan",
    Queue(SettingEvent) = "queue",
    Group(SettingEvent) = "group",
    Token(TokenEvent) = "token",
    Account(SettingEvent) = "account",
    Webhook(WebhookEvent) = "webhook",
}

impl EventKind {
    /// The kinds that a filter names: one, or all of a topic. Any other filter is refused, since it
    /// would silently match nothing.
    pub fn named_by(field: &str, filter: &str) -> Result<Vec<Self>, Invalid> {
        if let Ok(kind) = filter.parse() {
            return Ok(vec![kind]);
        }
        let topic = filter.split('.').next().unwrap_or_default();
        let of_topic: Vec<_> = ALL.iter().copied().filter(|kind| kind.parts().0 == topic).collect();
        let hint = if of_topic.is_empty() {
            let topics = ALL.iter().map(|kind| kind.parts().0).dedup().join(", ");
            format!("before its dot, a kind has one of {topics}")
        } else if topic != filter {
            let endings = of_topic.iter().map(|kind| kind.parts().1).join(", ");
            format!("give just {topic}, or after its dot one of {endings}")
        } else {
            return Ok(of_topic);
        };
        Err(Invalid::new(field, format!("{filter:?} is no kind of event; {hint}")))
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (topic, what) = self.parts();
        write!(f, "{topic}.{what}")
    }
}

impl FromStr for EventKind {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parts = text.split_once('.');
        let found = ALL.iter().copied().find(|kind| Some(kind.parts()) == parts);
        found.ok_or_else(|| ParseError::new(text, "is no kind of event"))
    }
}
