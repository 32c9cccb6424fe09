//! Recurring reservations. Their occurrences lie in the same timelines as everything else, as far
//! as the horizon.

mod rolling;
mod update;

use std::sync::Arc;

pub(super) use self::rolling::Rolling;
use super::{
    Plan,
    agent::{Hold, Holds},
    room::Guest,
    search::{Effort, Search},
};
use crate::model::{
    Duration, Interval, Invalid, MAX_OCCURRENCES, Occurrence, Placement, Rejection, Reservation,
    Schedule, Terms, Timestamp,
};

/// The search for those occurrences of a series that share their times.
struct Pattern {
    keys: Vec<Timestamp>,
    search: Search,
}

impl Plan {
    /// The search that booking these terms would begin with.
    pub(super) fn first_search(&self, terms: &Terms, now: Timestamp) -> Result<Search, Rejection> {
        match terms.schedule()? {
            Some(schedule) => Ok(self.pattern(terms, &schedule, Timestamp::MIN, now)?.search),
            None => self.search(terms, self.window(terms, None, now)?),
        }
    }

    /// For the occurrences from the key `since` on.
    fn pattern(
        &self,
        terms: &Terms,
        schedule: &Schedule,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<Pattern, Rejection> {
        let invalid = |detail: String| Rejection::from(Invalid::new("recurrence", detail));
        let mut regular =
            schedule.keys(Interval::ALWAYS.since(since)).filter(|k| terms.is_regular(*k));
        let first = regular.next().ok_or_else(|| invalid("has no occurrence to come".into()))?;
        let window = self.window(&terms.of_occurrence(first), None, now)?;
        let until = self.bound(terms, now);
        let rest = regular.take_while(|key| *key < until).take(MAX_OCCURRENCES);
        let keys: Vec<_> = [first].into_iter().chain(rest).collect();
        if keys.len() > MAX_OCCURRENCES {
            return Err(invalid(format!(
                "has over {MAX_OCCURRENCES} occurrences within the plan's horizon; give a `count` \
                 or an `until`, or a longer period"
            )));
        }
        let shifts: Arc<[Duration]> = keys[1..].iter().map(|key| *key - first).collect();
        let step = self.granularity();
        if step > Duration::TICK && shifts.iter().any(|shift| shift.round_up(step) != *shift) {
            return Err(invalid(format!(
                "must repeat at multiples of the plan's granularity, {step}"
            )));
        }
        let period = terms.recurrence.as_ref().and_then(|recurrence| recurrence.every);
        let (needed, _) = self.lengths(terms);
        if let Some(period) = period.filter(|period| needed > *period) {
            return Err(invalid(format!("repeats every {period}, but the stages need {needed}")));
        }
        Ok(Pattern { keys, search: Search { shifts: Some(shifts), ..self.search(terms, window)? } })
    }

    /// Takes room for all occurrences, or for those after the `begun` ones, which it keeps.
    pub(super) fn allocate_series(
        &mut self,
        draft: &mut Reservation,
        begun: Option<Vec<Occurrence>>,
        effort: Effort,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        let terms = &draft.terms;
        let schedule = terms.schedule()?.expect("the terms recur");
        let has_begun = |key: Timestamp| {
            begun.iter().any(|begun| begun.binary_search_by_key(&key, |one| one.key).is_ok())
        };
        let since = match &begun {
            None => Timestamp::MIN,
            Some(begun) => {
                let regular =
                    begun.iter().filter(|one| terms.is_regular(one.key) && one.key <= now);
                let busy = regular.map(|one| one.key + Duration::TICK).max();
                let late = self.bookable(now).start + self.lengths(terms).0;
                (late - (terms.deadline - terms.earliest_start)).max(busy.unwrap_or(Timestamp::MIN))
            }
        };
        let Pattern { keys, search } = self.pattern(terms, &schedule, since, now)?;
        let mut searches = vec![(keys, search)];
        for (key, window) in terms.moves().filter(|(key, _)| !has_begun(*key)) {
            if key >= since || window.end > now {
                searches.push((vec![key], self.search_alone(terms, key, now)?));
            }
        }

        // Making room cannot be undone, so only the last search may do it.
        searches.rotate_left(1);
        let (mut taken, mut occurrences) = (Holds::new(), Vec::new());
        for (index, (keys, search)) in searches.iter().enumerate() {
            let search = &Search { effort, ..search.clone() };
            let holds = if index + 1 == searches.len() {
                self.hold_or_make_room(Guest { id: draft.id, terms, search }, now)
            } else {
                self.hold(search, terms, now)
            };
            match holds {
                Ok(holds) if index + 1 == searches.len() => {
                    let (pattern, others) = self.occurrences(keys, holds);
                    let others = begun.into_iter().flatten().chain(occurrences).chain(others);
                    draft.set_pattern(schedule.into(), pattern, others);
                    break;
                }
                Ok(holds) => {
                    taken.extend(holds.iter().cloned());
                    occurrences.push(self.occurrences(keys, holds).0);
                }
                Err(failure) => {
                    let rejection = self.explain(search, terms, failure, now);
                    self.give_back(terms, taken, now);
                    return Err(rejection);
                }
            }
        }
        draft.waiting = false;
        draft.sum_up(now);
        self.roll_to_horizon(draft, now);
        Ok(())
    }

    /// The search for an occurrence that has been moved.
    pub(super) fn search_alone(
        &self,
        terms: &Terms,
        key: Timestamp,
        now: Timestamp,
    ) -> Result<Search, Rejection> {
        let field = format!("recurrence.move.{key}");
        let alone = terms.of_occurrence(key);
        if key >= now + self.settings().horizon {
            return Err(Invalid::new(field, "is still beyond the plan's horizon").into());
        }
        self.search(terms, self.window(&alone, None, now).map_err(|wrong| wrong.within(field))?)
    }

    /// The first occurrence, and those of the others that may differ from it.
    fn occurrences(&self, keys: &[Timestamp], mut holds: Holds) -> (Occurrence, Vec<Occurrence>) {
        holds.retain(|hold| hold.repeat == 0 || hold.node.is_some());
        holds.sort_by_key(|hold| hold.repeat);
        let mut each = holds.chunk_by(|a, b| a.repeat == b.repeat);
        let first = each.next().expect("a request has at least one gang");
        let occurrence = |holds: &[Hold]| Occurrence {
            key: keys[holds[0].repeat as usize],
            allocation: self.allocation(holds),
            at_risk: false,
        };
        let seats = |hold: &Hold| (hold.stage, hold.node, hold.containers);
        let differs = |holds: &&[Hold]| !holds.iter().map(seats).eq(first.iter().map(seats));
        (occurrence(first), each.filter(differs).map(occurrence).collect())
    }

    /// A pattern on a node that has left the plan would have to be mended for each new occurrence,
    /// so one that has been mended takes its place.
    pub(super) fn rewrite_pattern(&self, draft: &mut Reservation, now: Timestamp) {
        let is_lost = |placement: &Placement| {
            self.position(placement).is_none()
                && (self.free.has_nodes() || placement.node.is_some())
        };
        let Some(series) = draft.series.as_ref().filter(|_| draft.allocation.iter().any(is_lost))
        else {
            return;
        };
        let all: Vec<_> =
            draft.occurrences_among(self.rolling.keys(draft.id), Interval::ALWAYS).collect();
        let offset = draft.allocation[0].start - series.since;
        let mended = all.iter().filter(|one| {
            let is_sound = !one.at_risk && !one.allocation.iter().any(is_lost);
            let is_in_step = one.allocation.first().is_some_and(|p| p.start == one.key + offset);
            is_sound && is_in_step && one.key + offset > now && draft.terms.is_regular(one.key)
        });
        if let Some(pattern) = mended.min_by_key(|one| one.key).cloned() {
            draft.set_pattern(series.schedule.clone(), pattern, all);
        }
    }
}
