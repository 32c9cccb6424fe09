//! Reads a JSON object, and names the field that is wrong.

use std::collections::BTreeMap;

use serde::{
    Deserializer,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use super::AnyNumbers;
use crate::model::Invalid;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not JSON: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let is_object = bytes.trim_ascii_start().starts_with(b"{");
    if is_object && let Ok(value) = serde_json::from_slice(bytes) {
        return Ok(value);
    }
    // Only an unusual document pays for the slower reading.
    serde_json::from_slice::<IgnoredAny>(bytes)?;
    if !is_object {
        return Err(Invalid::new("body", "must be a JSON object").into());
    }
    Ok(located(&mut serde_json::Deserializer::from_slice(bytes))?)
}

/// Takes what a `GET` returned, too.
pub fn read_ignoring<T: DeserializeOwned>(bytes: &[u8], read_only: &[&str]) -> Result<T, Error> {
    read(bytes).or_else(|error| {
        let mut fields: BTreeMap<String, Box<RawValue>> = read(bytes)?;
        let before = fields.len();
        fields.retain(|field, _| !read_only.contains(&field.as_str()));
        if fields.len() == before {
            return Err(error);
        }
        read(&serde_json::to_vec(&fields)?)
    })
}

/// Reads fields in any format. What is wrong with one comes with the path to it.
pub fn located<'de, T: DeserializeOwned>(input: impl Deserializer<'de>) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(AnyNumbers(input)).map_err(|error| {
        let message = error.inner().to_string();
        let detail = message.rsplit_once(" at line ").map_or(&*message, |(detail, _)| detail);
        let missing =
            detail.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        match (missing, error.path().iter().len()) {
            (Some(field), 0) => Invalid::new(field, "is required"),
            (Some(field), _) => Invalid::new(field, "is required").within(error.path()),
            (None, _) => Invalid::new(error.path().to_string(), detail),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Request;

    fn with_containers(count: &str) -> Result<Request, Error> {
        let stage = format!(r#"{{"resources": {{}}, "duration": "1h", "containers": {count}}}"#);
        read(format!(r#"{{"name": "4", "priority": "-2", "stages": [{stage}]}}"#).as_bytes())
    }

    #[test]
    fn a_count_is_read_however_it_is_spelled() {
        for count in ["4", "4.0", "4e0", r#""4""#, r#"" 4.0 ""#] {
            let request = with_containers(count).unwrap();
            assert_eq!(request.stages[0].containers, Some(4), "{count}");
            assert_eq!(request.priority, -2);
            assert_eq!(request.name.unwrap().as_str(), "4");
        }
    }

    #[test]
    fn what_is_no_count_is_refused_with_its_place() {
        for (count, cause) in [
            ("4.5", "is no whole number"),
            (r#""four""#, "is no whole number"),
            (r#""1,000""#, "is no whole number"),
            (r#""""#, "is empty"),
            ("true", "expected a whole number"),
            ("-4", "is out of range"),
            ("1e30", "is out of range"),
        ] {
            let complaint = with_containers(count).unwrap_err().to_string();
            assert!(complaint.starts_with("stages[0].containers: "), "{complaint}");
            assert!(complaint.contains(cause), "{complaint}");
        }
    }
}
