//! Events and reports.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{
    Duration, EventKind, Interval, Label, PlanName, ReservationId, Timestamp, UserName,
    reservation::id, text::words,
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

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookRequest {
    pub url: String,
    /// Each is a kind, or the part before its dot. Default: all.
    #[serde(default)]
    pub kinds: Vec<Label>,
    pub plan: Option<PlanName>,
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

words! {
    /// `reservations`, `users`, `groups` and `plans` give promised, asked for, delivered and idle
    /// resource-hours. `load` gives one plan's capacity, reserved and used resource-hours over time.
    ReportName {
        Reservations = "reservations",
        Users = "users",
        Groups = "groups",
        Plans = "plans",
        Load = "load",
        Refusals = "refusals",
        Waiting = "waiting",
        Preemptions = "preemptions",
    }
}

words! {
    Format {
        Json = "json",
        Csv = "csv",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// Default: a week before `to`.
    pub from: Option<Timestamp>,
    /// Default: now, or a week after `from` if that is still to come.
    pub to: Option<Timestamp>,
    /// Default: all, and for `load` the plan `default`.
    pub plan: Option<PlanName>,
    /// For `load`. Default: a day.
    pub bucket: Option<Duration>,
    /// For `load`: the zone in which buckets of whole days are counted. Default: UTC.
    pub time_zone: Option<Label>,
    #[param(inline)]
    pub format: Option<Format>,
}

/// Rows of text and numbers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Table {
    /// The keys of each item, in their order.
    pub columns: Vec<String>,
    #[schema(value_type = Vec<Object>)]
    pub items: Vec<serde_json::Map<String, Value>>,
}

impl Table {
    /// Columns of one name are numbered, so that no value hides another.
    pub fn new(
        names: impl IntoIterator<Item = String>,
        rows: impl IntoIterator<Item = Vec<Value>>,
    ) -> Self {
        let mut columns = Vec::new();
        for name in names {
            let mut spellings =
                std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
            columns.extend(spellings.find(|spelling| !columns.contains(spelling)));
        }
        Self {
            items: rows.into_iter().map(|row| columns.iter().cloned().zip(row).collect()).collect(),
            columns,
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = &Value>> {
        self.items
            .iter()
            .map(|item| self.columns.iter().map(|column| item.get(column).unwrap_or(&Value::Null)))
    }

    pub fn to_csv(&self) -> String {
        csv([self.columns.iter().map(|name| harmless(name))]) + &self.rows_to_csv()
    }

    pub fn rows_to_csv(&self) -> String {
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => harmless(text),
            other => other.to_string(),
        };
        csv(self.rows().map(|row| row.map(cell)))
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe before it.
fn harmless(text: &str) -> String {
    let is_formula =
        text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula { format!("'{text}") } else { text.into() }
}

fn csv(rows: impl IntoIterator<Item = impl Iterator<Item = String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("equal rows can be written to memory");
    }
    let bytes = writer.into_inner().expect("memory can be flushed");
    String::from_utf8(bytes).expect("only text was written")
}
