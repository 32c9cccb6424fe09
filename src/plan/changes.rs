//! Extending, shrinking, releasing and cancelling. What has been delivered stays as it was.

use std::sync::Arc;

use super::Plan;
use crate::model::{
    Duration, Interval, Invalid, Occurrence, Rejection, Reservation, Resize, Terms, Timestamp,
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

    /// Hands back the rest of what runs. A series goes on with its next occurrence.
    pub fn release(
        &mut self,
        old: &Reservation,
        reason: Option<&str>,
        now: Timestamp,
    ) -> Result<Arc<Reservation>, Invalid> {
        let running: Vec<_> = old
            .occurrences(Interval::starting(now, Duration::TICK))
            .filter(|one| one.has_begun(now))
            .collect();
        if running.is_empty() {
            return Err(Invalid::new(
                "id",
                format!("nothing of reservation {} is running", old.id),
            ));
        }
        let mut next =
            if old.series.is_some() { old.next_version(now) } else { old.cancelled(now) };
        for one in running {
            self.count(&old.terms, &one.allocation, one.at_risk, now, -1);
            if next.series.is_some() {
                next.set_occurrence(Occurrence { at_risk: false, ..one.until(now) });
            }
        }
        next.reason = reason.map(Into::into);
        next.sum_up(now);
        Ok(self.keep(next, now))
    }

    /// Changes the length or the containers of the last stage, and keeps the start.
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
        let span = Interval::new(old.span.start, old.span.end + longer.max(Duration::ZERO));
        if old.series.is_some() || old.waiting {
            let moved = terms.recurrence.iter_mut().flat_map(|rule| rule.moves.values_mut());
            for deadline in moved.map(|window| &mut window.deadline).chain([&mut terms.deadline]) {
                *deadline = *deadline + longer.max(Duration::ZERO);
            }
            return self.update(old, terms, now);
        }
        let [was, is] = [&old.terms, &terms].map(|terms| &terms.stages[stage]);
        let is_one_gang = [was.gang, is.gang, is.containers] == [was.containers; 3];
        if old.at_risk && is_one_gang && longer < Duration::ZERO {
            return Ok(self.shorten_at_risk(old, terms, stage, longer, now));
        }
        terms.deadline = terms.deadline.max(span.end);
        let stays =
            if old.allocation.iter().all(|p| p.start == span.start) && terms.stages.len() == 1 {
                Interval::new(span.start, old.span.end + longer)
            } else {
                span
            };
        self.catch_up(now);
        let next = self.replan(old, terms, stays, now)?;
        Ok(self.keep_and_seal(next, now))
    }

    /// It holds no room, so it needs none to become shorter.
    fn shorten_at_risk(
        &mut self,
        old: &Reservation,
        terms: Terms,
        stage: usize,
        longer: Duration,
        now: Timestamp,
    ) -> Arc<Reservation> {
        let mut allocation = old.allocation.clone();
        for placement in &mut allocation {
            if usize::from(placement.stage) == stage && now < placement.end {
                placement.end = (placement.end + longer).max(now);
            }
        }
        allocation.retain(|placement| placement.start < placement.end);
        self.count(&old.terms, &old.allocation, true, now, -1);
        self.count(&terms, &allocation, true, now, 1);
        self.keep(Reservation { terms, ..old.next_version(now) }.with_allocation(allocation), now)
    }
}
