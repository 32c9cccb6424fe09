//! Extending, shrinking, releasing and cancelling. What has been delivered stays as it was.

use super::{Plan, decision::Decision, trial::Candidate, update::grows};
use crate::model::{
    Duration, Interval, Invalid, Occurrence, Rejection, Reservation, Resize, Status, Terms,
    Timestamp,
};

impl Plan {
    /// The terms with the stage that ends last resized.
    pub(super) fn resized(&self, old: &Reservation, resize: Resize) -> Result<Terms, Invalid> {
        let last = old.allocation.iter().max_by_key(|placement| placement.end);
        let stage = last.map_or(old.terms.stages.len() - 1, |placement| placement.stage.into());
        let mut terms = resize.apply(&old.terms, stage)?;
        if old.status == Status::Waiting {
            // It has no start to keep, so its windows make the time.
            let longer = self.rounded(terms.stages[stage].duration)
                - self.rounded(old.terms.stages[stage].duration);
            let moved = terms.recurrence.iter_mut().flat_map(|rule| rule.moves.values_mut());
            for deadline in moved.map(|window| &mut window.deadline).chain([&mut terms.deadline]) {
                *deadline = *deadline + longer.max(Duration::ZERO);
            }
        }
        Ok(terms)
    }
}

impl Decision<'_> {
    pub(super) fn cancel(&mut self, old: &Reservation) -> Reservation {
        let coming = self.counted(old, Interval::ALWAYS.since(self.now));
        self.plan.count_out(&old.terms, &coming, self.now);
        let cancelled = old.cancelled(self.now);
        self.plan.roll_to_horizon(&cancelled, self.now);
        cancelled
    }

    pub(super) fn release(&mut self, old: &Reservation) -> Result<Reservation, Invalid> {
        let now = self.now;
        if !old.is_running(now) {
            return Err(Invalid::new(
                "id",
                format!("nothing of reservation {} is running", old.id),
            ));
        }
        let mut running: Vec<_> =
            old.occurrences(Interval::starting(now, Duration::TICK)).collect();
        running.retain(|one| one.allocation.iter().any(|placement| placement.is_running(now)));
        let rests: Vec<_> = running.iter().map(|one| cut_short(one, now)).collect();
        self.plan.count_out(&old.terms, &running, now);
        self.plan.count_in(&old.terms, &rests, now);

        let mut next = old.next_version(now);
        for rest in rests {
            if next.series.is_some() {
                next.set_occurrence(rest);
            } else if rest.span().end > now {
                next = next.with_allocation(rest.allocation);
            } else {
                next = Reservation { status: Status::Released, ..old.cancelled(now) };
            }
        }
        next.sum_up(now);
        Ok(next)
    }

    /// Gives a reservation that has an allocation its [resized](Plan::resized) terms.
    pub(super) fn resize(
        &mut self,
        old: &Reservation,
        terms: Terms,
    ) -> Result<Reservation, Rejection> {
        if old.series.is_some() {
            return self.resize_series(old, terms);
        }
        let now = self.now;
        let carried = self.carry(&old.allocation, &old.terms, &terms, now)?;
        if !grows(&old.terms, &terms) {
            return Ok(self.shrink(old, terms, carried.allocation()));
        }
        let horizon = self.bookable().end.max(old.span.end);
        let end = carried.rest().map(|placement| placement.end).fold(terms.deadline, Ord::max);
        let window = Interval::new(now, end.min(horizon));
        let searches =
            self.searches_in_place(&carried, &terms, &self.tasks(&terms), window, horizon)?;
        if searches.is_empty() {
            let detail = format!("would run past the plan's horizon, which ends at {horizon}");
            return Err(Invalid::new("extend_by", detail).into());
        }
        self.plan.count_out(&old.terms, &[old.whole()], now);
        let candidate = Candidate { key: terms.earliest_start, begun: carried.begun, searches };
        let mut next = self.regrow(old, terms, candidate)?;
        next.terms.deadline = next.terms.deadline.max(next.span.end);
        Ok(next)
    }
}

/// The occurrence with its running gangs ending now.
fn cut_short(occurrence: &Occurrence, now: Timestamp) -> Occurrence {
    let mut allocation = occurrence.allocation.clone();
    for placement in allocation.iter_mut().filter(|placement| placement.is_running(now)) {
        placement.end = now;
    }
    let has_more = allocation.iter().any(|placement| placement.end > now);
    Occurrence { key: occurrence.key, allocation, at_risk: occurrence.at_risk && has_more }
}
