//! Reports.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::model::{Duration, Label, PlanName, Timestamp, words};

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
