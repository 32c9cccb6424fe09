//! The limits on when and how long: the clock, notice, the horizon, the grid and the longest length.

use super::{Plan, decision::Decision};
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

    /// The soonest start of what the plan places by itself, when nobody has asked whether
    /// borrowers are in the way.
    pub(super) fn soonest(&self, now: Timestamp) -> Timestamp {
        let is_followed = self.settings().target.delivers();
        now + if is_followed { self.settings().grace } else { Duration::ZERO }
    }

    /// What the `old` version was granted stays allowed, so that a limit never stands in the way
    /// of giving something back.
    #[inline]
    pub(super) fn check_length(
        &self,
        terms: &Terms,
        old: Option<&Reservation>,
    ) -> Result<(), Invalid> {
        let Some(most) = self.settings().max_length else { return Ok(()) };
        let (_, longest) = self.lengths(terms);
        if longest <= old.map_or(most, |old| most.max(self.lengths(&old.terms).1)) {
            return Ok(());
        }
        let stage = terms.stages.iter().position(|stage| self.rounded(stage.duration) > most);
        let field = stage.map_or("stages".into(), |index| format!("stages[{index}].duration"));
        Err(Invalid::new(field, format!("{longest} is over this plan's limit of {most}")))
    }

    /// The part of a window that lies `within` a time that was offered.
    #[inline]
    pub(super) fn narrowed(
        &self,
        window: Interval,
        within: Interval,
        terms: &Terms,
    ) -> Result<Interval, Invalid> {
        if within == Interval::ALWAYS {
            return Ok(window);
        }
        let narrowed = window.within(within);
        let (needed, _) = self.lengths(terms);
        if self.grid.align(narrowed, needed).length() < needed {
            let detail = format!("it can no longer be booked from {within}; ask for offers again");
            return Err(Invalid::new("offered", detail));
        }
        Ok(narrowed)
    }

    #[cold]
    fn off_grid(&self, window: Interval) -> Invalid {
        let settings = self.settings();
        let step = settings.granularity.unwrap_or_default();
        let detail = format!(
            "this plan's granularity lets bookings start only at multiples of {step} by the clocks \
             of {}, and the window has time for none; the nearest are {} and {}",
            settings.time_zone,
            self.grid.round_down(window.start),
            self.grid.round_up(window.start),
        );
        Invalid::new("earliest_start", detail)
    }
}

impl Decision<'_> {
    /// Where a booking made now may lie.
    #[inline]
    pub(super) fn bookable(&self) -> Interval {
        let settings = self.settings();
        Interval::new(self.now + settings.notice.unwrap_or_default(), self.now + settings.horizon)
            .since(self.not_before)
    }

    /// The part of the terms' window that may be booked. The time of the `old` version stays allowed.
    #[inline]
    pub(super) fn window(
        &self,
        terms: &Terms,
        old: Option<&Reservation>,
    ) -> Result<Interval, Invalid> {
        let now = self.now;
        let (needed, _) = self.lengths(terms);
        let bookable = old.map_or(self.bookable(), |old| self.bookable().hull(old.span));
        let window = terms.window().within(bookable);
        if needed > window.length() {
            return Err(self.too_short(terms, bookable, needed));
        }
        let has_begun = old.is_some_and(|old| old.span.start < now);
        if !has_begun && self.grid.align(window, needed).length() < needed {
            return Err(self.off_grid(window));
        }
        Ok(window.since(now))
    }

    #[cold]
    fn too_short(&self, terms: &Terms, bookable: Interval, needed: Duration) -> Invalid {
        let now = self.now;
        let asked = terms.window();
        let needed = match self.settings().granularity {
            Some(step) if needed > terms.least_time() => {
                format!("{needed}, rounded up to this plan's granularity of {step}")
            }
            _ => needed.to_string(),
        };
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
                _ if bookable.start == self.not_before => {
                    " once borrowers have had their grace period".into()
                }
                Some(notice) => format!(" after this plan's notice of {notice}"),
                None => " from now".into(),
            };
            let left = asked.within(bookable).length().rough();
            ("deadline", format!("the stages need {needed}, but the window leaves {left}{why}"))
        };
        Invalid::new(field, detail)
    }
}
