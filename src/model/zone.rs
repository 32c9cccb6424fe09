//! Time zones, from the machine's data or, where it has none, from a built-in copy.

use std::{fmt, str::FromStr};

use chrono::{DateTime, NaiveDateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use utoipa::ToSchema;

use super::{Duration, ParseError, Timestamp, text::serde_as_text};

/// A time zone, such as `Europe/Berlin`.
#[derive(Debug, Clone, PartialEq, Eq, ToSchema)]
#[schema(value_type = String, example = "Europe/Berlin")]
pub struct Zone(TimeZone);

impl Zone {
    pub const UTC: Self = Self(TimeZone::UTC);

    /// The zone of this process: `TZ`, or else the machine's.
    pub fn system() -> Result<Self, ParseError> {
        TimeZone::try_system().map(Self).map_err(|error| ParseError(error.to_string()))
    }

    /// A zone that is given by a POSIX rule or a bare file has none.
    pub fn name(&self) -> Option<&str> {
        self.0.iana_name()
    }

    /// How far its clocks are ahead of UTC.
    pub fn offset(&self, instant: Timestamp) -> Duration {
        duration(self.0.to_offset(within_range(instant)))
    }

    /// The instants after this one at which its offset may change.
    pub fn changes(&self, after: Timestamp) -> impl Iterator<Item = Timestamp> {
        let changes = self.0.following(within_range(after));
        changes.map(|change| Timestamp::from_millis(change.timestamp().as_millisecond()))
    }

    /// The last such instant up to this one.
    pub fn last_change(&self, instant: Timestamp) -> Option<Timestamp> {
        let change = self.0.preceding(within_range(instant + Duration::TICK)).next()?;
        Some(Timestamp::from_millis(change.timestamp().as_millisecond()))
    }

    /// What its clocks show.
    pub fn local(&self, instant: Timestamp) -> NaiveDateTime {
        let shown = DateTime::from(instant)
            + chrono::TimeDelta::milliseconds(self.offset(instant).millis());
        shown.naive_utc()
    }

    /// When its clocks show that time, as iCalendar has it: the first of a time that comes twice,
    /// and for one that the clocks skip, by the offset from before.
    pub fn instant(&self, local: NaiveDateTime) -> Timestamp {
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) = self.offsets_showing(local);
        Timestamp::from(local.and_utc()) - duration(offset)
    }

    /// Whether its clocks show that time exactly once.
    pub fn shows_once(&self, local: NaiveDateTime) -> bool {
        matches!(self.offsets_showing(local), AmbiguousOffset::Unambiguous { .. })
    }

    fn offsets_showing(&self, local: NaiveDateTime) -> AmbiguousOffset {
        let shown = TimeZone::UTC.to_datetime(within_range(local.and_utc().into()));
        self.0.to_ambiguous_timestamp(shown).offset()
    }
}

fn duration(offset: Offset) -> Duration {
    Duration::SECOND.times(offset.seconds().into())
}

fn within_range(instant: Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(instant.millis().max(0)).unwrap_or(jiff::Timestamp::MAX)
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl FromStr for Zone {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // Some systems leave out older names, which stored series may have.
        let found = TimeZone::get(text).or_else(|_| TimeZoneDatabase::bundled().get(text));
        let found = found.ok().filter(|zone| !zone.is_unknown());
        found.map(Self).ok_or_else(|| ParseError::new(text, "is not a zone such as Europe/Berlin"))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name().unwrap_or("local time"))
    }
}

serde_as_text!(Zone, "a time zone, such as \"Europe/Berlin\"");
