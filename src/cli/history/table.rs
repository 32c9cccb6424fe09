//! Printing rows.

use anyhow::Result;
use serde_json::Value;

use crate::{
    cli::output::{self, Output},
    wire::Table,
};

pub fn show(
    table: &Table,
    as_csv: bool,
    output: Output,
    for_people: impl Fn(&str) -> String,
) -> Result<()> {
    if as_csv {
        return output::print(table.to_csv().trim_end_matches('\n'));
    }
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => for_people(text),
        other => other.to_string(),
    };
    let rows = table.rows().map(|row| row.map(cell).collect());
    output.show(table, |table| {
        output::aligned(
            std::iter::once(
                table.columns.iter().map(|name| name.to_uppercase()).collect::<Vec<_>>(),
            )
            .chain(rows),
        )
    })
}
