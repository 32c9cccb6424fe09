//! Printing: tables for people, or JSON for scripts.

use std::io::Write;

use anyhow::Result;
use comfy_table::{Table, presets};
use serde::Serialize;

#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn show<T: Serialize + ?Sized>(
        self,
        value: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        print(&if self.json { serde_json::to_string_pretty(value)? } else { for_people(value) })
    }

    /// As JSON it is `{"items": [...]}`, as in the API.
    pub fn list<T: Serialize, const N: usize>(
        self,
        items: Vec<T>,
        none: &str,
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        self.show(&crate::wire::Items { items }, |list| match &list.items[..] {
            [] => none.into(),
            items => table(header, items.iter().map(row)),
        })
    }
}

pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    aligned(std::iter::once(header.map(String::from)).chain(rows))
}

/// Labels and their values, less those that are empty.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    aligned(
        facts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| [label.to_owned(), value]),
    )
}

pub fn aligned(rows: impl Iterator<Item = impl Into<comfy_table::Row>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// An empty cell for `None`.
pub fn cell(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

pub fn joined(values: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(separator)
}
