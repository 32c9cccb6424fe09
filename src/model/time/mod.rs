//! Instants, durations and half-open intervals, all in whole milliseconds.

mod spelling;

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
};

use chrono::{DateTime, SecondsFormat, Utc};
use utoipa::ToSchema;

use super::{ParseError, text::serde_as_text};

/// An instant: RFC 3339 with any offset going in, UTC coming out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, format = DateTime, example = "2027-03-01T18:00:00Z")]
pub struct Timestamp(i64);

impl Timestamp {
    /// Before and after every real instant, with room left to add durations.
    pub const MIN: Self = Self(i64::MIN / 4);
    pub const MAX: Self = Self(i64::MAX / 4);
    /// The last instant that RFC 3339 can spell.
    pub const LAST: Self = Self(Self::LAST_WRITTEN);
    const LAST_WRITTEN: i64 = 253_402_300_799_999;

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since 1970.
    pub const fn millis(self) -> i64 {
        self.0
    }

    pub fn round_down(self, step: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(step.0))
    }

    pub fn round_up(self, step: Duration) -> Self {
        (self + step - Duration::TICK).round_down(step)
    }
}

impl From<DateTime<Utc>> for Timestamp {
    fn from(time: DateTime<Utc>) -> Self {
        Self(time.timestamp_millis())
    }
}

impl From<Timestamp> for DateTime<Utc> {
    fn from(time: Timestamp) -> Self {
        Self::from_timestamp_millis(time.0.clamp(0, Timestamp::LAST_WRITTEN))
            .expect("the clamped range is valid")
    }
}

impl FromStr for Timestamp {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // This also takes an offset with no colon, as `strftime` writes it.
        let time = text.parse::<DateTime<Utc>>().map_err(|_| {
            ParseError::new(text, "is not an RFC 3339 time such as 2027-03-01T18:00:00Z")
        })?;
        match time.timestamp_millis() {
            millis @ 0..=Self::LAST_WRITTEN => Ok(Self(millis)),
            _ => Err(ParseError::new(text, "is outside the years 1970 to 9999")),
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&DateTime::from(*self).to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.0)
    }
}

serde_as_text!(Timestamp, "an RFC 3339 time in quotes, such as \"2027-03-01T18:00:00Z\"");

/// A length of time, such as `90m`, `1h30m`, `1500ms`, `7d` or `PT90M`. A day is 24 hours.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, example = "1h30m")]
pub struct Duration(i64);

impl Duration {
    pub const ZERO: Self = Self(0);
    /// The smallest step of time.
    pub const TICK: Self = Self(1);
    pub const SECOND: Self = Self(1000);
    pub const MINUTE: Self = Self::SECOND.times(60);
    pub const HOUR: Self = Self::MINUTE.times(60);
    pub const DAY: Self = Self::HOUR.times(24);
    /// The longest that input may name, which keeps every sum of times far from overflow.
    pub const LONGEST: Self = Self::DAY.times(36_525);

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    pub const fn times(self, count: i64) -> Self {
        Self(self.0 * count)
    }

    pub fn round_up(self, step: Self) -> Self {
        Self(Timestamp(self.0).round_up(step).0)
    }

    /// For people to read. It rounds down, so what fits the exact length fits this too.
    pub fn rough(self) -> Self {
        let step = if self >= Self::HOUR {
            Self::MINUTE
        } else if self >= Self::SECOND {
            Self::SECOND
        } else {
            Self::TICK
        };
        Self(self.0 - self.0 % step.0)
    }
}

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_millis(duration.0.max(0).unsigned_abs())
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}ms", self.0)
    }
}

macro_rules! arithmetic {
    ($($left:ident $trait:ident $method:ident $right:ident = $output:ident;)+) => {$(
        impl $trait<$right> for $left {
            type Output = $output;

            #[inline]
            fn $method(self, other: $right) -> $output {
                $output(self.0.$method(other.0))
            }
        }
    )+};
}

arithmetic! {
    Timestamp Add add Duration = Timestamp;
    Timestamp Sub sub Duration = Timestamp;
    Timestamp Sub sub Timestamp = Duration;
    Duration Add add Duration = Duration;
    Duration Sub sub Duration = Duration;
}

/// The time from `start` up to, but without, `end`. It is empty unless `end` is the later one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Interval {
    pub const ALWAYS: Self = Self::new(Timestamp::MIN, Timestamp::MAX);

    pub const fn new(start: Timestamp, end: Timestamp) -> Self {
        Self { start, end }
    }

    pub fn starting(start: Timestamp, length: Duration) -> Self {
        Self::new(start, start + length)
    }

    pub fn ending(end: Timestamp, length: Duration) -> Self {
        Self::new(end - length, end)
    }

    pub fn length(self) -> Duration {
        self.end - self.start
    }

    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    pub fn contains(self, instant: Timestamp) -> bool {
        self.start <= instant && instant < self.end
    }

    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.within(other).is_empty()
    }

    pub fn shifted(self, by: Duration) -> Self {
        Self::new(self.start + by, self.end + by)
    }

    /// The largest part whose ends are multiples of the step.
    pub fn aligned(self, step: Duration) -> Self {
        Self::new(self.start.round_up(step), self.end.round_down(step))
    }

    /// The part that lies in both.
    pub fn within(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The part from `instant` on.
    pub fn since(self, instant: Timestamp) -> Self {
        Self::new(self.start.max(instant), self.end)
    }

    /// The part before `instant`.
    pub fn until(self, instant: Timestamp) -> Self {
        Self::new(self.start, self.end.min(instant))
    }

    /// The shortest interval that covers both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.start, self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_come_out_in_utc() {
        let spell = |text: &str| text.parse::<Timestamp>().map(|time| time.to_string());
        assert_eq!(spell("2027-03-02T08:00:00+01:00").unwrap(), "2027-03-02T07:00:00Z");
        assert_eq!(spell("2027-03-02 08:00:00.123456z").unwrap(), "2027-03-02T08:00:00.123Z");
        assert_eq!(spell("2027-03-02T08:00:00+0100").unwrap(), "2027-03-02T07:00:00Z");
        assert!(spell("2027-03-02T08:00:00").is_err());
        assert!(spell("1969-12-31T23:59:59Z").is_err());
    }
}
