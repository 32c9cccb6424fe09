//! Extending, shrinking, releasing and cancelling. What has been delivered stays as it was.

use std::sync::Arc;

use super::{Plan, trial::Candidate, update::grows};
use crate::model::{
    Duration, Interval, Invalid, Occurrence, Rejection, Reservation, Resize, Status, Terms,
    Timestamp,
};

impl Plan {
    /// Frees what is still to come of a live reservation.
    pub fn cancel(&mut self, old: &Reservation, now: Timestamp) -> Arc<Reservation> {
        let coming = old.occurrences_among(self.rolling.keys(old.id), Interval::ALWAYS.since(now));
        coming.for_each(|one| self.count(&old.terms, &one.allocation, one.at_risk, now, -1));
        let cancelled = old.cancelled(now);
        self.roll_to_horizon(&cancelled, now);
        self.keep(cancelled, now)
    }

    /// Hands back the rest of the gangs that run, if any do. Later gangs, stages and occurrences
    /// stay booked.
    pub fn release(
        &mut self,
        old: &Reservation,
        reason: Option<&str>,
        now: Timestamp,
    ) -> Option<Arc<Reservation>> {
        let mut next = old.next_version(now);
        let mut has_released = false;
        for one in old.occurrences(Interval::starting(now, Duration::TICK)) {
            let Some(rest) = released(&one, now) else { continue };
            has_released = true;
            self.count(&old.terms, &one.allocation, one.at_risk, now, -1);
            self.count(&old.terms, &rest.allocation, rest.at_risk, now, 1);
            if next.series.is_some() {
                next.set_occurrence(rest);
            } else if rest.span().end > now {
                next = next.with_allocation(rest.allocation);
            } else {
                next = Reservation { status: Status::Released, ..old.cancelled(now) };
            }
        }
        next.reason = reason.map(Into::into);
        next.sum_up(now);
        has_released.then(|| self.keep(next, now))
    }

    /// Changes the length or the containers of the stage that ends last. It keeps its start, and
    /// only growth can be refused.
    pub fn resize(
        &mut self,
        old: &Reservation,
        resize: Resize,
        now: Timestamp,
    ) -> Result<Arc<Reservation>, Rejection> {
        let stage = old.allocation.iter().max_by_key(|placement| placement.end);
        let stage = stage.map_or(old.terms.stages.len() - 1, |placement| placement.stage.into());
        let mut terms = resize.apply(&old.terms, stage)?;
        let longer = self.rounded(terms.stages[stage].duration)
            - self.rounded(old.terms.stages[stage].duration);
        self.catch_up(now);
        let next = if old.status == Status::Waiting {
            let moved = terms.recurrence.iter_mut().flat_map(|rule| rule.moves.values_mut());
            for deadline in moved.map(|window| &mut window.deadline).chain([&mut terms.deadline]) {
                *deadline = *deadline + longer.max(Duration::ZERO);
            }
            return self.update(old, terms, now);
        } else if old.series.is_some() {
            self.resize_series(old, terms, now)?
        } else {
            self.resize_one_off(old, terms, now)?
        };
        Ok(self.keep_and_seal(next, now))
    }

    fn resize_one_off(
        &mut self,
        old: &Reservation,
        terms: Terms,
        now: Timestamp,
    ) -> Result<Reservation, Rejection> {
        let carried = self.carry(&old.allocation, &old.terms, &terms, now)?;
        if !grows(&old.terms, &terms) {
            return Ok(self.shrink(old, terms, carried.allocation(), now));
        }
        self.check_length(&terms, Some(old))?;
        self.check_cost(&terms, None, now)?;
        let horizon = self.bookable(now).end.max(old.span.end);
        let end = carried.rest().map(|placement| placement.end).fold(terms.deadline, Ord::max);
        let window = Interval::new(now, end.min(horizon));
        let searches =
            self.searches_in_place(&carried, &terms, &self.tasks(&terms), window, horizon)?;
        if searches.is_empty() {
            let detail = format!("would run past the plan's horizon, which ends at {horizon}");
            return Err(Invalid::new("extend_by", detail).into());
        }
        self.count(&old.terms, &old.allocation, old.status.is_at_risk(), now, -1);
        let candidate = Candidate { key: terms.earliest_start, begun: carried.begun, searches };
        let mut next = self.regrow(old, terms, candidate, now)?;
        next.terms.deadline = next.terms.deadline.max(next.span.end);
        Ok(next)
    }
}

/// The occurrence with its running gangs cut short, if it has any.
fn released(occurrence: &Occurrence, now: Timestamp) -> Option<Occurrence> {
    let mut allocation = occurrence.allocation.clone();
    let running = allocation.iter_mut().filter(|one| one.start < now && now < one.end);
    running.map(|placement| placement.end = now).last()?;
    let has_more = allocation.iter().any(|placement| placement.end > now);
    Some(Occurrence { key: occurrence.key, allocation, at_risk: occurrence.at_risk && has_more })
}
