//! Allocations that would be accepted now, but are not held.

use super::Plan;
use crate::model::{Allocation, Duration, Interval, Invalid, Placement, Prefer, Terms, Timestamp};

/// An offer of an earlier slot must still stand once a person has read it.
const TIME_TO_ANSWER: Duration = Duration::MINUTE;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    /// What to ask for.
    pub terms: Terms,
    pub allocation: Allocation,
    pub span: Interval,
}

impl Plan {
    /// The allocation that these terms would get or, if they would be refused, the alternatives.
    pub fn offers(&mut self, terms: &Terms, now: Timestamp) -> Result<Vec<Offer>, Invalid> {
        self.window(terms, None, now)?;
        Ok(self
            .offer(terms.clone(), now)
            .map_or_else(|| self.alternatives(terms, now), |fit| vec![fit]))
    }

    /// The same stages in the nearest later window and the nearest earlier one.
    pub fn alternatives(&mut self, terms: &Terms, now: Timestamp) -> Vec<Offer> {
        let bookable = self.bookable(now);
        let soonest = bookable.start + TIME_TO_ANSWER;
        let later = Terms { deadline: bookable.end, prefer: Prefer::Earliest, ..terms.clone() };
        let earlier = Terms { earliest_start: soonest, prefer: Prefer::Latest, ..terms.clone() };
        // Keeping the window's length keeps the slack that the user gave.
        let length = terms.deadline - terms.earliest_start;
        let later = self.offer(later, now).map(|Offer { span, .. }| {
            Interval::starting(span.start, length).hull(span).until(bookable.end)
        });
        let earlier = self
            .offer(earlier, now)
            .map(|Offer { span, .. }| Interval::ending(span.end, length).hull(span).since(soonest));
        let moved = later.into_iter().chain(earlier).map(|window| Terms {
            earliest_start: window.start,
            deadline: window.end,
            ..terms.clone()
        });
        moved.filter_map(|terms| self.offer(terms, now)).collect()
    }

    fn offer(&mut self, terms: Terms, now: Timestamp) -> Option<Offer> {
        let search = self.search(&terms, self.window(&terms, None, now).ok()?).ok()?;
        let holds = self.probe(&search, &terms, true, now)?;
        let allocation = self.allocation(&holds);
        Some(Offer { span: Placement::span(&allocation)?, terms, allocation })
    }
}
