//! Planning a series anew. What has begun stays as it is, and nothing that is to come is dropped
//! unless the new terms leave it out.

use super::{Kept, invalid};
use crate::{
    model::{
        Allocation, Counterparts, Duration, Interval, Invalid, MAX_PLACEMENTS, Occurrence,
        Rejection, Reservation, Status, Terms, Timestamp,
    },
    plan::{
        Plan,
        search::Effort,
        trial::Trial,
        update::{grows, may_stay},
    },
};

impl Plan {
    /// Either version may also be a one-off.
    pub(in crate::plan) fn update_series(
        &mut self,
        old: &Reservation,
        terms: Terms,
        within: Interval,
        now: Timestamp,
    ) -> Result<Reservation, Rejection> {
        let was = &old.terms;
        let keeps_keys = was.earliest_start == terms.earliest_start
            && was.recurrence.iter().zip(&terms.recurrence).any(|(a, b)| a.repeats_like(b));
        if keeps_keys && may_stay(old, &terms) && within == Interval::ALWAYS {
            // Only what has to grow, or no longer suits its window, may be given other times.
            let may_move = grows(was, &terms) || terms.deadline < was.deadline;
            match self.revise_series(old, terms.clone(), now) {
                Err(_) if may_move => {}
                outcome => return outcome,
            }
        }
        self.replace_series(old, terms, within, now)
    }

    fn replace_series(
        &mut self,
        old: &Reservation,
        terms: Terms,
        within: Interval,
        now: Timestamp,
    ) -> Result<Reservation, Rejection> {
        if old.span.start < now && (old.series.is_none() || terms.recurrence.is_none()) {
            let detail = format!("cannot be added or removed: it began at {}", old.span.start);
            return Err(invalid(detail).into());
        }
        let (begun, coming): (Vec<_>, Vec<_>) =
            self.counted_occurrences(old)?.into_iter().partition(|one| one.has_begun(now));
        let kept = match (&old.series, &terms.recurrence) {
            (Some(_), Some(_)) => self.kept(old, &terms, begun, &coming, now)?,
            _ => Kept {
                granted: Some(old.clone()).filter(|old| old.series.is_none()),
                ..Kept::default()
            },
        };
        let mut next = Reservation {
            terms: terms.clone(),
            allocation: Allocation::new(),
            series: None,
            status: Status::Granted,
            ..old.next_version(now)
        };
        self.count_all(&old.terms, &coming, now, -1);
        let counted = self.rolling.keys(old.id).end;
        self.rolling.remove(old.id);
        let outcome = if terms.recurrence.is_some() {
            let mut trial = Trial::new(self, old.id, &terms, Effort::Full, now);
            let placed = trial.place_series(&mut next, kept, within);
            trial.end(placed).inspect(|()| self.roll_to_horizon(&next, now))
        } else {
            self.allocate(&mut next, within, Effort::Full, now)
        };
        if outcome.is_err() {
            self.count_all(&old.terms, &coming, now, 1);
            old.series.iter().for_each(|_| self.rolling.set(old.id, counted));
        }
        outcome.map(|()| next)
    }

    fn kept(
        &self,
        old: &Reservation,
        terms: &Terms,
        begun: Vec<Occurrence>,
        coming: &[Occurrence],
        now: Timestamp,
    ) -> Result<Kept, Invalid> {
        if let Some(early) = begun.iter().find(|one| one.key > now && terms.is_regular(one.key)) {
            let detail = format!("occurrence {} has begun, so it must stay moved", early.key);
            return Err(Invalid::new("recurrence.move", detail));
        }
        let begun: Result<Vec<_>, _> =
            begun.into_iter().map(|one| as_it_began(one, &old.terms, terms, now)).collect();
        let begun = begun?;
        let next = coming.iter().min_by_key(|one| one.span().start);
        let granted = next.map(|next| old.alone(next.clone()));
        let soonest = next.map_or(Timestamp::MAX, |next| next.span().start);
        let soonest = soonest.min(self.bookable(now).start);

        // Its first key is the first whose window still has the time, after those that have begun.
        let schedule = terms.schedule()?.expect("the terms recur");
        let regular = begun.iter().filter(|one| terms.is_regular(one.key) && one.key <= now);
        let last_begun = regular.map(|one| one.key).max();
        let busy = last_begun.map_or(Timestamp::MIN, |key| key + Duration::TICK);
        let needed = self.lengths(terms).0;
        let near = soonest + needed - terms.window().length() - Duration::DAY;
        let has_time =
            |key: &Timestamp| terms.regular_window(&schedule, *key).end >= soonest + needed;
        let mut since = match needed > terms.window().length() {
            // No window has the time, which the first will say.
            true => busy.max(now),
            false => schedule
                .keys(Interval::ALWAYS.since(busy.max(near)))
                .find(has_time)
                .unwrap_or(Timestamp::MAX),
        };
        if terms.earliest_start != old.terms.earliest_start && terms.earliest_start >= now {
            // The owner has named a first occurrence, which must not be passed over.
            since = since.min(terms.earliest_start);
        }

        let recurrences = old.terms.recurrence.iter().zip(&terms.recurrence);
        let counterparts = Counterparts {
            schedule: &schedule,
            zone: &self.settings().time_zone,
            repeats_alike: recurrences.into_iter().any(|(was, is)| was.repeats_like(is)),
        };
        // A second occurrence on one day would be more than its count.
        let shift = terms.earliest_start - old.terms.earliest_start;
        let had = last_begun.and_then(|key| counterparts.on_its_day(key, shift));
        if let Some(had) = had.filter(|_| schedule.is_counted()) {
            since = since.max(schedule.next(had + Duration::TICK).unwrap_or(Timestamp::MAX));
        }
        let soon = coming.iter().filter(|one| old.terms.is_regular(one.key));
        for one in soon.take_while(|one| one.key < since + Duration::DAY) {
            if one.key >= terms.earliest_start - terms.window().length()
                && counterparts.of(one.key).is_some_and(|key| key < since && terms.is_regular(key))
            {
                return Err(invalid(format!(
                    "it is too late for the occurrence at {} to change like that; skip it first, \
                     or let the new series start after it",
                    one.span().start
                )));
            }
        }
        Ok(Kept { begun, since: Some(since), granted })
    }

    /// All that the timelines count or have counted, by key. A change of the pattern keeps those
    /// that have passed one by one.
    pub(super) fn counted_occurrences(
        &self,
        series: &Reservation,
    ) -> Result<Vec<Occurrence>, Invalid> {
        let most = 4 * MAX_PLACEMENTS / series.allocation.len().max(4);
        let counted = series.occurrences_among(self.rolling.keys(series.id), Interval::ALWAYS);
        let mut all: Vec<_> = counted.take(most + 1).collect();
        if all.len() > most {
            return Err(invalid(format!(
                "has had over {most} occurrences, which are too many to change; end it, and book another"
            )));
        }
        all.sort_by_key(|one| one.key);
        Ok(all)
    }

    /// Counts, or with a `sign` of -1 takes out, what is still to come of some occurrences.
    pub(super) fn count_all(
        &mut self,
        terms: &Terms,
        some: &[Occurrence],
        now: Timestamp,
        sign: i64,
    ) {
        some.iter().for_each(|one| self.count(terms, &one.allocation, one.at_risk, now, sign));
    }
}

/// An occurrence that has begun, with the sizes that it had if the new terms have others.
pub(super) fn as_it_began(
    mut occurrence: Occurrence,
    old: &Terms,
    new: &Terms,
    now: Timestamp,
) -> Result<Occurrence, Invalid> {
    for placement in &mut occurrence.allocation {
        let size = placement.size(old);
        let stage = new.stages.get(usize::from(placement.stage));
        if stage.is_none_or(|stage| stage.resources != *size) {
            if placement.end > now {
                let detail =
                    "an occurrence is running, so its containers keep their size; release it first";
                return Err(Invalid::new("stages", detail));
            }
            placement.resources = Some(size.clone().into());
        }
    }
    Ok(occurrence)
}
