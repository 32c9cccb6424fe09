//! The limits on when and how long: the clock, notice, the horizon and the longest length.

use super::Plan;
use crate::model::{Combine, Duration, Interval, Invalid, Reservation, Terms, Timestamp};

impl Plan {
    /// The shortest time in which the stages could be done, and the longest stage or chain.
    #[inline]
    pub(super) fn lengths(&self, terms: &Terms) -> (Duration, Duration) {
        let lengths = terms.stages.iter().map(|stage| self.rounded(stage.duration));
        let (least, most, sum) = lengths.fold(
            (Duration::LONGEST, Duration::ZERO, Duration::ZERO),
            |(least, most, sum), length| (least.min(length), most.max(length), sum + length),
        );
        match terms.combine {
            Combine::All => (most, most),
            Combine::Any => (least, most),
            Combine::Order | Combine::OrderNoGap => (sum, sum),
        }
    }

    #[inline]
    pub(super) fn rounded(&self, duration: Duration) -> Duration {
        self.settings().granularity.map_or(duration, |step| duration.round_up(step))
    }

    /// Where a booking made now may lie.
    #[inline]
    pub(super) fn bookable(&self, now: Timestamp) -> Interval {
        let settings = self.settings();
        Interval::new(now + settings.notice.unwrap_or_default(), now + settings.horizon)
            .since(self.floor)
    }

    /// The soonest start of what the plan places by itself, when nobody has asked whether
    /// borrowers are in the way.
    pub(super) fn soonest(&self, now: Timestamp) -> Timestamp {
        let is_followed = self.settings().target.delivers();
        now + if is_followed { self.settings().grace } else { Duration::ZERO }
    }

    /// The part of the terms' window that may be booked. What the `old` version was granted stays
    /// allowed, so that a limit never stands in the way of giving something back.
    #[inline]
    pub(super) fn window(
        &self,
        terms: &Terms,
        old: Option<&Reservation>,
        now: Timestamp,
    ) -> Result<Interval, Invalid> {
        let (needed, longest) = self.lengths(terms);
        if let Some(most) = self.settings().max_length
            && longest > old.map_or(most, |old| most.max(self.lengths(&old.terms).1))
        {
            let stage = terms.stages.iter().position(|stage| self.rounded(stage.duration) > most);
            let field = stage.map_or("stages".into(), |index| format!("stages[{index}].duration"));
            return Err(Invalid::new(
                field,
                format!("{longest} is over this plan's limit of {most}"),
            ));
        }
        let bookable = old.map_or(self.bookable(now), |old| self.bookable(now).hull(old.span));
        let asked = Interval::new(terms.earliest_start, terms.deadline);
        let window = asked.within(bookable);
        if needed <= window.length() {
            return Ok(window.since(now));
        }
        Err(self.too_short(asked, bookable, needed, now))
    }

    #[cold]
    fn too_short(
        &self,
        asked: Interval,
        bookable: Interval,
        needed: Duration,
        now: Timestamp,
    ) -> Invalid {
        let horizon = self.settings().horizon;
        let last = format!("the plan's horizon of {horizon}, which ends at {}", bookable.end);
        let (field, detail) = if asked.start >= bookable.end {
            ("earliest_start", format!("is beyond {last}"))
        } else if asked.end <= now {
            ("deadline", format!("is in the past; it is now {now}"))
        } else if asked.is_empty() {
            ("deadline", "must be after `earliest_start`".into())
        } else if asked.end >= bookable.end {
            ("deadline", format!("the stages need {needed}, and would run past {last}"))
        } else {
            let why = match self.settings().notice {
                _ if asked.start >= bookable.start => String::new(),
                _ if bookable.start == self.floor => {
                    " once borrowers have had their grace period".into()
                }
                Some(notice) => format!(" after this plan's notice of {notice}"),
                None => " from now".into(),
            };
            let left = asked.within(bookable).length();
            ("deadline", format!("the stages need {needed}, but the window leaves {left}{why}"))
        };
        Invalid::new(field, detail)
    }
}
