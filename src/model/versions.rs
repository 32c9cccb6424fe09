//! The versions of a thing on which a change may be made.

use std::str::FromStr;

use super::ParseError;

const MOST_TAGS: usize = 32;

/// What an `If-Match` header lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Versions([Option<u32>; MOST_TAGS]);

impl Versions {
    pub fn contains(&self, version: u32) -> bool {
        self.0.contains(&Some(version))
    }
}

impl From<u32> for Versions {
    fn from(only: u32) -> Self {
        Self([Some(only); MOST_TAGS])
    }
}

/// Reads `"3", W/"4"`. A tag that is none of ours matches no version.
impl FromStr for Versions {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut versions = [None; MOST_TAGS];
        for (index, tag) in text.split(',').enumerate() {
            let too_many = || ParseError::new(text, &format!("has over {MOST_TAGS} tags"));
            let version = versions.get_mut(index).ok_or_else(too_many)?;
            *version = tag.trim().trim_start_matches("W/").trim_matches('"').parse().ok();
        }
        Ok(Self(versions))
    }
}
