//! Planning a series anew. What has begun stays as it is, and nothing that is to come is dropped
//! unless the new terms leave it out.

use super::{Kept, invalid, keeps_keys, revise::repeats_alike};
use crate::{
    model::{
        Allocation, Counterparts, Duration, Interval, Invalid, MAX_PLACEMENTS, Occurrence,
        Rejection, Reservation, Schedule, Status, Terms, Timestamp,
    },
    plan::{
        decision::Decision,
        search::Effort,
        update::{grows, may_stay},
    },
};

impl Decision<'_> {
    /// Either version may also be a one-off.
    pub(in crate::plan) fn update_series(
        &mut self,
        old: &Reservation,
        terms: Terms,
        within: Interval,
    ) -> Result<Reservation, Rejection> {
        let was = &old.terms;
        if keeps_keys(was, &terms) && may_stay(old, &terms) && within == Interval::ALWAYS {
            // Only what has to grow, or no longer suits its window, may be given other times.
            let may_move = grows(was, &terms) || terms.deadline < was.deadline;
            match self.revise_series(old, terms.clone()) {
                Err(_) if may_move && !self.has_given_up() => {}
                outcome => return outcome,
            }
        }
        self.replace_series(old, terms, within)
    }

    fn replace_series(
        &mut self,
        old: &Reservation,
        terms: Terms,
        within: Interval,
    ) -> Result<Reservation, Rejection> {
        if old.span.start < self.now && (old.series.is_none() || terms.recurrence.is_none()) {
            let detail = format!("cannot be added or removed: it began at {}", old.span.start);
            return Err(invalid(detail).into());
        }
        let (begun, coming): (Vec<_>, Vec<_>) =
            self.counted_occurrences(old)?.into_iter().partition(|one| one.has_begun(self.now));
        let kept = match (&old.series, &terms.recurrence) {
            (Some(_), Some(_)) => self.kept(old, &terms, begun, &coming)?,
            (Some(_), None) => Kept::default(),
            (None, _) => Kept { granted: Some(old.clone()), ..Kept::default() },
        };
        let mut next = Reservation {
            terms: terms.clone(),
            allocation: Allocation::new(),
            series: None,
            status: Status::Granted,
            ..old.next_version(self.now)
        };
        self.plan.count_out(&old.terms, &coming, self.now);
        let counted = self.rolling.keys(old.id).end;
        self.plan.rolling.remove(old.id);
        let outcome = if terms.recurrence.is_some() {
            self.place_series(&mut next, kept, within, Effort::Full)
        } else {
            self.place(&mut next, within, Effort::Full)
        };
        if outcome.is_err() {
            self.plan.count_in(&old.terms, &coming, self.now);
            if old.series.is_some() {
                self.plan.rolling.set(old.id, counted);
            }
        }
        outcome.map(|()| next)
    }

    fn kept(
        &self,
        old: &Reservation,
        terms: &Terms,
        begun: Vec<Occurrence>,
        coming: &[Occurrence],
    ) -> Result<Kept, Invalid> {
        if let Some(early) =
            begun.iter().find(|one| one.key > self.now && terms.is_regular(one.key))
        {
            let detail = format!("occurrence {} has begun, so it must stay moved", early.key);
            return Err(Invalid::new("recurrence.move", detail));
        }
        let begun: Result<Vec<_>, _> =
            begun.into_iter().map(|one| as_it_began(one, &old.terms, terms, self.now)).collect();
        let begun = begun?;
        let next = coming.iter().min_by_key(|one| one.span().start);
        let granted = next.map(|next| old.alone(next.clone()));
        let soonest = next.map_or(Timestamp::MAX, |next| next.span().start);
        let soonest = soonest.min(self.bookable().start);

        let schedule = terms.schedule()?.expect("the terms recur");
        let regular = begun.iter().filter(|one| terms.is_regular(one.key) && one.key <= self.now);
        let last_begun = regular.map(|one| one.key).max();
        let mut since = self.first_key_with_time(terms, &schedule, last_begun, soonest);
        if terms.earliest_start != old.terms.earliest_start && terms.earliest_start >= self.now {
            // The owner has named a first occurrence, which must not be passed over.
            since = since.min(terms.earliest_start);
        }

        let counterparts = Counterparts {
            schedule: &schedule,
            zone: &self.settings().time_zone,
            repeats_alike: repeats_alike(&old.terms, terms),
        };
        // A second occurrence on one day would be more than its count.
        let shift = terms.earliest_start - old.terms.earliest_start;
        if schedule.is_counted()
            && let Some(had) = last_begun.and_then(|key| counterparts.on_its_day(key, shift))
        {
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

    /// The first key after those that have begun whose window has the time from `soonest` on.
    fn first_key_with_time(
        &self,
        terms: &Terms,
        schedule: &Schedule,
        last_begun: Option<Timestamp>,
        soonest: Timestamp,
    ) -> Timestamp {
        let not_begun = last_begun.map_or(Timestamp::MIN, |key| key + Duration::TICK);
        let (needed, _) = self.lengths(terms);
        if needed > terms.window().length() {
            // No window has the time, which the first will say.
            return not_begun.max(self.now);
        }
        let near = soonest + needed - terms.window().length() - Duration::DAY;
        let has_time =
            |key: &Timestamp| terms.regular_window(schedule, *key).end >= soonest + needed;
        let mut keys = schedule.keys(Interval::ALWAYS.since(not_begun.max(near)));
        keys.find(has_time).unwrap_or(Timestamp::MAX)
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
