//! What YARN calls reservations and resources.

use std::{fmt, str::FromStr};

use super::{Amount, ParseError, Reservation, ResourceName, text::serde_as_text};

/// The id that a client of YARN's API chose for a reservation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct YarnId {
    pub stamp: i64,
    pub serial: i64,
}

impl YarnId {
    /// One that was not booked through YARN's API has an id made of its acceptance time and its own.
    pub fn of(reservation: &Reservation) -> Self {
        let derived = Self { stamp: reservation.accepted_at.millis(), serial: reservation.id.0 };
        reservation.terms.yarn_id.unwrap_or(derived)
    }
}

impl FromStr for YarnId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let numbers = text.strip_prefix("reservation_").and_then(|rest| rest.split_once('_'));
        numbers
            .and_then(|(stamp, serial)| {
                Some(Self { stamp: stamp.parse().ok()?, serial: serial.parse().ok()? })
            })
            .ok_or_else(|| {
                ParseError::new(text, "is not an id such as reservation_1798761600000_0001")
            })
    }
}

impl fmt::Display for YarnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reservation_{}_{:04}", self.stamp, self.serial)
    }
}

serde_as_text!(YarnId, "an id such as \"reservation_1798761600000_0001\"");

/// YARN's names, and ours. All others are the same in both.
const RESOURCES: [(&str, &str); 4] =
    [("memory-mb", "memory"), ("vcores", "cpu"), ("yarn.io/gpu", "gpu"), ("yarn.io/fpga", "fpga")];

impl ResourceName {
    pub fn from_yarn(name: &str) -> Result<Self, ParseError> {
        let known = RESOURCES.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(name));
        known.map_or(name, |(_, ours)| ours).parse()
    }

    pub fn in_yarn(&self) -> &str {
        let known = RESOURCES.iter().find(|(_, ours)| *ours == self.as_str());
        known.map_or(self.as_str(), |(theirs, _)| theirs)
    }

    /// Memory without a unit is in mebibytes.
    pub fn parse_yarn_amount(&self, text: &str) -> Result<Amount, ParseError> {
        if *self == Self::MEMORY && text.ends_with(|c: char| c.is_ascii_digit()) {
            return self.parse_amount(&format!("{text}Mi"));
        }
        self.parse_amount(text)
    }
}
