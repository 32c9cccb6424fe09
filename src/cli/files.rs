//! Reading the files that commands name.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::Result;
use serde::Deserialize;

use super::error::Usage;
use crate::{input::AnyNumbers, model::Configuration, wire};

/// Twice what the server takes, so that the server's limit is the one that counts.
const LARGEST_FILE: u64 = 16 << 20;

pub fn read_configuration(path: &Path) -> Result<Configuration> {
    let wrong = |error: toml::de::Error| {
        Usage(format!("{}: {}", path.display(), error.to_string().trim_end()))
    };
    let text = read_text(path)?;
    let mut document = toml::Value::Table(text.parse().map_err(wrong)?);
    // Only errors from the text itself can point at a line.
    let read = if quote_times(&mut document) {
        wire::Configuration::deserialize(AnyNumbers(document))
    } else {
        wire::Configuration::deserialize(AnyNumbers(
            toml::Deserializer::parse(&text).map_err(wrong)?,
        ))
    };
    Ok(read.map_err(wrong)?.into())
}

/// Makes strings of TOML's own times. Returns whether there were any.
fn quote_times(value: &mut toml::Value) -> bool {
    match value {
        toml::Value::Datetime(time) => {
            *value = time.to_string().into();
            true
        }
        toml::Value::Array(items) => {
            items.iter_mut().map(quote_times).filter(|found| *found).count() > 0
        }
        toml::Value::Table(table) => {
            table.iter_mut().map(|(_, item)| quote_times(item)).filter(|found| *found).count() > 0
        }
        _ => false,
    }
}

pub fn open(path: &Path) -> Result<Box<dyn Read>, Usage> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| unreadable(path, &error))?))
}

pub fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> Usage {
    Usage(format!("cannot read {}: {cause}", path.display()))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Usage> {
    let mut bytes = Vec::new();
    match open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes) {
        Ok(length) if length as u64 == LARGEST_FILE => Err(unreadable(path, &"it is over 16 MiB")),
        read => read.map(|_| bytes).map_err(|error| unreadable(path, &error)),
    }
}

pub fn read_text(path: &Path) -> Result<String, Usage> {
    io::read_to_string(crate::input::decoded(&read_bytes(path)?[..]))
        .map_err(|error| unreadable(path, &error))
}
