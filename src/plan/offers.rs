//! Allocations that would be accepted now, but are not held.

use super::{
    Plan,
    room::Guest,
    search::{Effort, Search},
};
use crate::model::{
    Allocation, Duration, IfFull, Interval, Invalid, OfferKind, Placement, Prefer, Rejection,
    ReservationId, Stage, Terms, Timestamp,
};

/// An offer of an earlier slot must still stand once a person has read it.
const TIME_TO_ANSWER: Duration = Duration::MINUTE;
/// The work after which the search for the largest smaller request settles for what it has.
const MOST_WORK: usize = 400_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub kind: OfferKind,
    /// What to ask for.
    pub terms: Terms,
    /// Of the first occurrence, if it recurs.
    pub allocation: Allocation,
    pub span: Interval,
}

impl Plan {
    /// The allocation that these terms would get or, if they would be refused, the alternatives.
    pub fn offers(&mut self, terms: &Terms, now: Timestamp) -> Result<Vec<Offer>, Invalid> {
        self.catch_up(now);
        if let Err(Rejection::Invalid(invalid)) = self.first_search(terms, now) {
            return Err(invalid);
        }
        let asked = self.offer(OfferKind::AsAsked, terms.clone(), now);
        Ok(asked.map_or_else(|| self.alternatives(terms, now), |fit| vec![fit]))
    }

    /// The nearest later window and earlier one, and the most containers and the longest time
    /// that the window has room for.
    pub fn alternatives(&mut self, terms: &Terms, now: Timestamp) -> Vec<Offer> {
        let (later, earlier) = (self.later(terms, now), self.earlier(terms, now));
        let (fewer, shorter) = (self.fewer(terms, now), self.shorter(terms, now));
        [later, earlier, fewer, shorter].into_iter().flatten().collect()
    }

    fn later(&mut self, terms: &Terms, now: Timestamp) -> Option<Offer> {
        let (end, length) = (self.bookable(now).end, terms.deadline - terms.earliest_start);
        let period = terms.schedule().ok()?.and_then(|schedule| schedule.period());
        let deadline = period.map_or(end, |period| terms.deadline + period);
        let wide = Terms { deadline, prefer: Prefer::Earliest, ..terms.clone() };
        let span = self.offer(OfferKind::Later, wide, now)?.span;
        let window = match terms.schedule().ok()? {
            // A later start would be another series, with other keys.
            Some(schedule) => {
                let first = schedule.keys(Interval::ALWAYS).find(|key| terms.is_regular(*key))?;
                Interval::starting(terms.earliest_start, span.end - first)
            }
            // Keeping the window's length keeps the slack that the user gave.
            None => Interval::starting(span.start, length).hull(span).until(end),
        };
        self.offer(OfferKind::Later, terms.within(window), now)
    }

    fn earlier(&mut self, terms: &Terms, now: Timestamp) -> Option<Offer> {
        let soonest = self.bookable(now).start + TIME_TO_ANSWER;
        let length = terms.deadline - terms.earliest_start;
        let period = terms.schedule().ok()?.and_then(|schedule| schedule.period());
        let earliest_start = period.map_or(soonest, |period| soonest.max(terms.deadline - period));
        let wide = Terms { earliest_start, prefer: Prefer::Latest, ..terms.clone() };
        let span = self.offer(OfferKind::Earlier, wide, now)?.span;
        let window = Interval::ending(span.end, length).hull(span).since(soonest);
        // A rule may put the first occurrence well after the start of its window.
        let offer = self.offer(OfferKind::Earlier, terms.within(window), now);
        offer.filter(|offer| offer.span.start < terms.earliest_start)
    }

    /// A single gang gets smaller, and several get fewer.
    fn fewer(&mut self, terms: &Terms, now: Timestamp) -> Option<Offer> {
        let unit = |stage: &Stage| if stage.gang == stage.containers { 1 } else { stage.gang };
        let most = terms.stages.iter().map(|stage| stage.containers / unit(stage)).max()?;
        self.largest(OfferKind::Fewer, terms, most.into(), now, |stage, part| {
            let units = i64::from(stage.containers / unit(stage)) * part / i64::from(most);
            stage.containers = units.max(1) as u32 * unit(stage);
            stage.gang = stage.gang.min(stage.containers);
        })
    }

    fn shorter(&mut self, terms: &Terms, now: Timestamp) -> Option<Offer> {
        let longest = terms.stages.iter().map(|stage| stage.duration).max()?;
        let round =
            if longest > Duration::MINUTE.times(10) { Duration::MINUTE } else { Duration::SECOND };
        let step = self.settings().granularity.unwrap_or(round);
        let steps =
            |duration: Duration| i128::from(duration.round_up(step).millis() / step.millis());
        self.largest(OfferKind::Shorter, terms, steps(longest) as i64, now, |stage, part| {
            let scaled = steps(stage.duration) * i128::from(part) / steps(longest);
            stage.duration = stage.duration.min(step.times(scaled.max(1) as i64));
        })
    }

    /// Bisects for the largest part, of `whole`, to which the stages can be scaled and fit.
    fn largest(
        &mut self,
        kind: OfferKind,
        terms: &Terms,
        whole: i64,
        now: Timestamp,
        scale: impl Fn(&mut Stage, i64),
    ) -> Option<Offer> {
        let (mut best, mut fits, mut too_large) = (None, 0, whole);
        let stop_at = self.work + MOST_WORK;
        while fits + 1 < too_large && self.work < stop_at {
            let part = i64::midpoint(fits, too_large);
            let mut smaller = terms.clone();
            smaller.stages.iter_mut().for_each(|stage| scale(stage, part));
            match self.offer(kind, smaller, now) {
                Some(offer) => (best, fits) = (Some(offer), part),
                None => too_large = part,
            }
        }
        best
    }

    /// Only what was asked for may count on others being moved.
    fn offer(&mut self, kind: OfferKind, mut terms: Terms, now: Timestamp) -> Option<Offer> {
        terms.if_full = IfFull::Refuse;
        let effort = if kind == OfferKind::AsAsked { Effort::Full } else { Effort::Quick };
        let search = Search { effort, ..self.first_search(&terms, now).ok()? };
        let (mut moved, mut holds) = (Vec::new(), None);
        let all_fit = terms.moves().all(|(key, _)| {
            let alone = self.search_alone(&terms, key, now).ok();
            let taken = alone.and_then(|alone| self.hold(&alone, &terms, now).ok());
            taken.map(|taken| moved.extend(taken)).is_some()
        });
        if all_fit {
            let guest = Guest { id: ReservationId(-1), terms: &terms, search: &search };
            holds = self.probe_with_moves(guest, now).ok();
        }
        self.give_back(&terms, moved.into(), now);
        let allocation = self.allocation(holds?.iter().filter(|hold| hold.repeat == 0));
        Some(Offer { kind, span: Placement::span(&allocation)?, terms, allocation })
    }
}
