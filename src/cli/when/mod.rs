//! Times as people type and read them, in their own zone.
//!
//! What is typed is often no instant: `friday` is a whole day, and comes every week. So a [`When`]
//! keeps what was said and no more, and each flag asks the [`Clock`] for what it means by it: a
//! start, an end, a day or a look back.
//!
//! Libraries of English dates return one instant, and so have already guessed.

mod days;
mod grammar;
mod show;
#[cfg(test)]
mod tests;
mod zone;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

pub use self::show::{localise, show, show_in, show_last, show_span, shown_zone};
use self::{
    days::{Days, add_months},
    zone::{name_like_users_zone, users_zone},
};
use super::error::Usage;
use crate::model::{Duration, Interval, Label, Timestamp, Zone};

#[derive(Debug, Clone, PartialEq)]
pub enum When {
    /// `in 2h`, or `now`.
    Ahead(Distance),
    /// `2h ago`.
    Back(Distance),
    /// `2h`, in the direction in which the flag looks.
    Away(Distance),
    Calendar {
        days: Days,
        part: Part,
        zone: Option<Zone>,
    },
}

/// Months and days count by the calendar, so that `in 1d` keeps the time of day.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Distance {
    months: i32,
    days: i32,
    rest: Duration,
}

/// How much of its days a time names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    Evening,
    /// By the clock, since the day began. The midnight that ends it is 24 hours.
    At(TimeDelta),
}

const EVENING: TimeDelta = TimeDelta::hours(18);
/// Who types such a date with no year means that one, and not the one in a year.
const JUST_PAST: Duration = Duration::DAY.times(7);

/// Which one is meant, of a time that comes again and again.
#[derive(Clone, Copy)]
enum Pick {
    FirstFrom(Timestamp),
    FirstNotOverAt(Timestamp),
    LastBegun,
}

/// What typed times are counted from.
pub struct Clock {
    pub now: Timestamp,
    /// In place of the user's.
    pub zone: Option<Zone>,
}

type Result<T> = std::result::Result<T, Usage>;

impl When {
    /// Whether it is a time of day and no more, such as `14:00`.
    pub fn lacks_day(&self) -> bool {
        matches!(self, Self::Calendar { days: Days::Any, .. })
    }

    pub fn lacks_time(&self) -> bool {
        matches!(self, Self::Calendar { part: Part::Whole, .. })
    }

    pub fn has_date(&self) -> bool {
        matches!(self, Self::Calendar { days: Days::Date { .. }, .. })
    }

    /// Those days at a time of day.
    pub fn at(&self, time: NaiveTime) -> Self {
        let mut when = self.clone();
        if let Self::Calendar { part, .. } = &mut when {
            *part = Part::At(time - NaiveTime::MIN);
        }
        when
    }

    fn looking_back(&self) -> Self {
        match self {
            Self::Away(distance) => Self::Back(*distance),
            other => other.clone(),
        }
    }
}

impl Clock {
    pub fn read() -> Self {
        Self { now: chrono::Utc::now().into(), zone: None }
    }

    pub fn zone(&self) -> Result<Zone> {
        self.zone.clone().map_or_else(users_zone, Ok)
    }

    /// The server knows zones only by name.
    pub fn zone_name(&self) -> Result<Label> {
        let name = self.zone()?.name().map(String::from).or_else(name_like_users_zone);
        let name = name.and_then(|name| name.parse().ok());
        name.ok_or_else(|| {
            Usage("your time zone is like none that has a name; set TZ to one".into())
        })
    }

    /// That instant's day.
    pub fn day_of(&self, instant: Timestamp) -> Result<Interval> {
        let zone = self.zone()?;
        let start = NaiveDateTime::from(zone.local(instant).date());
        Ok(Interval::new(zone.instant(start), zone.instant(start + TimeDelta::days(1))))
    }

    /// The day or the instant that is meant: the first that is not over at `since`.
    pub fn span(&self, when: &When, since: Timestamp) -> Result<Interval> {
        self.pick(when, Pick::FirstNotOverAt(since))
    }

    /// The same, but the last that has begun.
    pub fn past_span(&self, when: &When) -> Result<Interval> {
        self.pick(&when.looking_back(), Pick::LastBegun)
    }

    /// When something is to begin. On Saturday, `saturday` is in a week, and `today` is now.
    pub fn exact_start(&self, when: &When, since: Timestamp) -> Result<Timestamp> {
        let span = self.pick(when, Pick::FirstFrom(since))?;
        let is_under_way = span.start < since && span.contains(self.now);
        Ok(if is_under_way { self.now } else { span.start })
    }

    /// The end of what begins at `start`. A day counts to its end.
    pub fn end(&self, when: &When, start: Timestamp) -> Result<Timestamp> {
        Ok(self.span(when, start + Duration::TICK)?.end)
    }

    /// The last instant that still counts.
    pub fn last(&self, when: &When, start: Timestamp) -> Result<Timestamp> {
        let span = self.span(when, start)?;
        Ok(span.start.max(span.end - Duration::TICK))
    }

    /// The bounds of a list, which looks ahead from this morning.
    pub fn look_ahead(&self, from: Option<&When>, to: Option<&When>) -> Result<Bounds> {
        let from = from.map(|from| self.span(from, self.day_of(self.now)?.start)).transpose()?;
        let from = from.map(|span| span.start);
        let to = to.map(|to| self.end(to, from.unwrap_or(self.now))).transpose()?;
        Ok(Bounds { from, to })
    }

    /// The bounds of a report.
    pub fn look_back(&self, from: Option<&When>, to: Option<&When>) -> Result<Bounds> {
        let from = from.map(|from| self.past_span(from)).transpose()?.map(|span| span.start);
        let to = match (from, to) {
            (_, None) => None,
            (None, Some(to)) => Some(self.past_span(to)?.end),
            (Some(from), Some(to)) => Some(self.end(&to.looking_back(), from)?),
        };
        Ok(Bounds { from, to })
    }

    fn pick(&self, when: &When, pick: Pick) -> Result<Interval> {
        let span = match when {
            When::Ahead(distance) | When::Away(distance) => self.moved_by(*distance)?,
            When::Back(Distance { months, days, rest }) => self.moved_by(Distance {
                months: -months,
                days: -days,
                rest: Duration::ZERO - *rest,
            })?,
            When::Calendar { days, part, zone } => {
                let zone = zone.clone().map_or_else(|| self.zone(), Ok)?;
                self.on_calendar(*days, *part, &zone, pick)?
            }
        };
        if !Interval::new(Timestamp::from_millis(0), Timestamp::LAST).covers(span) {
            return Err(Usage("a time must be within the years 1970 to 9999".into()));
        }
        Ok(span)
    }

    fn moved_by(&self, distance: Distance) -> Result<Interval> {
        let mut instant = self.now;
        if distance.months != 0 || distance.days != 0 {
            let zone = self.zone()?;
            let local = add_months(zone.local(instant), distance.months);
            instant = zone.instant(local + TimeDelta::days(distance.days.into()));
        }
        if distance != Distance::default() {
            instant = (instant + distance.rest).round_up(Duration::SECOND);
        }
        Ok(Interval::new(instant, instant))
    }

    fn on_calendar(&self, days: Days, part: Part, zone: &Zone, pick: Pick) -> Result<Interval> {
        let today = self.zone().as_ref().unwrap_or(zone).local(self.now).date();
        let near = match pick {
            Pick::FirstFrom(since) | Pick::FirstNotOverAt(since) => match days {
                Days::Date { day: Some(_), .. } => since - JUST_PAST,
                _ => since,
            },
            Pick::LastBegun => self.now,
        };
        let span_of = |(first, after): &(NaiveDate, NaiveDate)| {
            let at = |time| zone.instant(NaiveDateTime::from(*first) + time);
            let end = zone.instant((*after).into());
            match part {
                Part::Whole => Interval::new(at(TimeDelta::zero()), end),
                Part::Evening => Interval::new(at(EVENING), end),
                Part::At(time) => Interval::new(at(time), at(time)),
            }
        };
        let all = days.around(zone.local(near).date(), today);
        let found = match pick {
            Pick::FirstFrom(_) => all.iter().find(|one| span_of(one).start >= near),
            Pick::FirstNotOverAt(_) => {
                all.iter().find(|one| span_of(one).start >= near || span_of(one).end > near)
            }
            Pick::LastBegun => all.iter().rfind(|one| span_of(one).start <= near),
        };
        let found = found.or(all.first()).ok_or_else(|| Usage("there is no such day".into()))?;
        days.check_weekday(found.0).map_err(Usage)?;
        if let Part::At(time) = part {
            check_shown_once(zone, NaiveDateTime::from(found.0) + time)?;
        }
        Ok(span_of(found))
    }
}

pub struct Bounds {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
}

fn check_shown_once(zone: &Zone, local: NaiveDateTime) -> Result<()> {
    if zone.shows_once(local) {
        return Ok(());
    }
    let time = local.format("%F %R");
    let before = show::offset(zone.offset(zone.instant(local) - Duration::DAY));
    Err(Usage(format!(
        "the clocks change at {time}, so give its offset, as in \"{time} {before}\""
    )))
}
