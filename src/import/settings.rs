//! A file's settings that are still unread, and the notes on those that were read.

use std::{collections::BTreeMap, fmt::Display};

use super::{Remark, Result};
use crate::model::QueueSettings;

#[derive(Debug, Clone)]
pub struct Setting {
    pub name: String,
    pub line: usize,
    /// As written, since a space at the start of an ACL has a meaning.
    pub value: String,
}

#[derive(Default)]
pub struct Settings {
    unread: BTreeMap<String, Setting>,
    notes: Vec<Remark>,
    errors: Vec<Remark>,
}

impl Settings {
    /// As in YARN, the last of a name counts.
    pub fn insert(&mut self, key: String, mut setting: Setting) {
        // Text that was copied from a web page has spaces that only look like ordinary ones.
        setting.value = setting.value.replace('\u{a0}', " ");
        let line = setting.line;
        if let Some(earlier) = self.unread.insert(key, setting) {
            self.note(earlier.remark(format!("not carried over, as line {line} sets it again")));
        }
    }

    pub fn take_even_blank(&mut self, key: &str) -> Option<Setting> {
        self.unread.remove(key)
    }

    /// Takes it only if `read` makes something of it.
    pub fn take_known<T>(&mut self, key: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let known = read(self.unread.get(key)?.text())?;
        self.unread.remove(key);
        Some(known)
    }

    pub fn has(&self, key: &str) -> bool {
        self.unread.get(key).is_some_and(|setting| !setting.text().is_empty())
    }

    pub fn take(&mut self, key: &str) -> Option<Setting> {
        if self.has(key) { self.unread.remove(key) } else { None }
    }

    pub fn parse<T>(&mut self, key: &str, parse: impl Fn(&Setting) -> Result<T>) -> Option<T> {
        let setting = self.take(key)?;
        self.accept(parse(&setting))
    }

    /// Reading goes on, so that the error that is reported is the first in the file.
    pub fn refuse(&mut self, error: Remark) {
        self.errors.push(error);
    }

    pub fn accept<T>(&mut self, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.refuse(error)).ok()
    }

    pub fn note(&mut self, note: Remark) {
        self.notes.push(note);
    }

    pub fn into_notes(mut self) -> Result<Vec<Remark>> {
        if let Some(first) = self.errors.into_iter().min_by_key(|error| error.line) {
            return Err(first);
        }
        self.notes.extend(self.unread.values().map(|unread| unread.remark("not carried over")));
        self.notes.sort_by_key(|note| note.line);
        self.notes.dedup();
        Ok(self.notes)
    }
}

impl Setting {
    pub fn text(&self) -> &str {
        self.value.trim()
    }

    pub fn remark(&self, text: impl Display) -> Remark {
        let value: String = self.text().chars().take(80).collect();
        Remark::new(self.line, format!("{} = {value:?}: {text}", self.name.escape_debug()))
    }

    /// Not negative.
    pub fn number(&self) -> Result<f64> {
        number(self.text()).ok_or_else(|| self.remark("is not a number of 0 or more, such as 0.5"))
    }

    /// A number, or -1 for no limit.
    pub fn limit(&self) -> Result<f64> {
        if self.text().parse() == Ok(-1.0) { Ok(f64::INFINITY) } else { self.number() }
    }

    /// A number from 0 to 100, or -1 for all, as a fraction.
    pub fn percentage(&self) -> Result<f64> {
        let fraction =
            self.limit().ok().map(|limit| if limit.is_finite() { limit / 100.0 } else { 1.0 });
        let fraction = fraction.filter(|fraction| *fraction <= 1.0);
        fraction.ok_or_else(|| self.remark("is not a percentage from 0 to 100, such as 12.5"))
    }

    pub fn whole(&self) -> Result<u64> {
        self.text().parse().map_err(|_| self.remark("is not a whole number of 0 or more"))
    }

    /// A number of applications, or -1 for no limit.
    pub fn count(&self) -> Result<u32> {
        let count = if self.text() == "-1" { u64::MAX } else { self.whole()? };
        Ok(count.min(QueueSettings::MAX_COUNT.into()) as u32)
    }

    pub fn flag(&self) -> Result<bool> {
        self.text().to_lowercase().parse().map_err(|_| self.remark("is neither true nor false"))
    }
}

pub fn number(text: &str) -> Option<f64> {
    text.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0)
}
