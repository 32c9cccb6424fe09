//! A part of some whole, given as a percentage or as amounts.

use std::{fmt, str::FromStr};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, Visitor},
};
use utoipa::ToSchema;

use super::{
    ParseError, Resources, quantity::decimal, resources::ResourcesVisitor, text::serde_as_text,
};

/// From `0%` to `100%`, with up to four decimals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, example = "12.5%")]
pub struct Percent(u32);

impl Percent {
    /// How many parts make 100%.
    pub const PARTS: u32 = 1_000_000;

    pub fn parts(self) -> u32 {
        self.0
    }

    /// The nearest to a fraction, which is held between 0 and 1.
    pub fn nearest(fraction: f64) -> Self {
        Self((fraction.clamp(0.0, 1.0) * f64::from(Self::PARTS)).round() as u32)
    }

    pub fn fraction(self) -> f64 {
        f64::from(self.0) / f64::from(Self::PARTS)
    }

    /// Rounds down.
    pub fn of(self, whole: i128) -> i128 {
        whole * i128::from(self.0) / i128::from(Self::PARTS)
    }
}

impl FromStr for Percent {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parts = text.trim().strip_suffix('%').and_then(|number| {
            let (value, divisor) = decimal(number.trim_end())?;
            let scaled = value.checked_mul(i128::from(Self::PARTS / 100))?;
            let parts = u32::try_from(scaled / divisor).ok()?;
            (scaled % divisor == 0 && parts <= Self::PARTS).then_some(parts)
        });
        parts.map(Self).ok_or_else(|| {
            ParseError::new(text, "is not a percentage from 0% to 100% with at most four decimals")
        })
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / f64::from(Self::PARTS / 100))
    }
}

serde_as_text!(Percent, "a percentage such as \"50%\"");

/// A percentage of every resource, or amounts of the resources that it names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Share {
    Percent(Percent),
    Amounts(Resources),
}

impl FromStr for Share {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.contains('=') {
            text.parse().map(Self::Amounts)
        } else {
            text.parse().map(Self::Percent)
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => percent.fmt(f),
            Self::Amounts(amounts) => amounts.fmt(f),
        }
    }
}

// By hand, because an untagged enum would hide what is wrong with the value.
impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ShareVisitor)
    }
}

struct ShareVisitor;

impl<'de> Visitor<'de> for ShareVisitor {
    type Value = Share;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a percentage such as \"50%\", or amounts such as {\"gpu\": 2}")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Share, E> {
        text.parse().map(Share::Percent).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Share, A::Error> {
        ResourcesVisitor.visit_map(map).map(Share::Amounts)
    }
}
