//! Recurring reservations. Their occurrences lie in the same timelines as everything else, as far
//! as the horizon.

mod replace;
mod revise;
mod rolling;
mod upkeep;

use std::sync::Arc;

pub(super) use self::{
    revise::{goes_further, keeps_keys, revised_schedule},
    rolling::Rolling,
};
use super::{
    Plan,
    agent::{Hold, Holds},
    decision::Decision,
    search::Search,
    trial::{Candidate, Stop, Trial},
};
use crate::model::{
    Duration, Interval, Invalid, Occurrence, Placement, Rejection, Reservation, Schedule, Status,
    Terms, Timestamp,
};

/// The occurrences of a series that are not moved, and the search for the place that they share.
struct Pattern {
    keys: Vec<Timestamp>,
    search: Search,
    /// Those whose windows a change of the clocks makes longer or shorter. Each is placed alone.
    odd: Vec<Timestamp>,
}

/// What a series that is planned anew keeps from its last version.
#[derive(Default)]
pub(super) struct Kept {
    /// In order of key.
    begun: Vec<Occurrence>,
    /// The first key that is to be planned.
    since: Option<Timestamp>,
    /// Its next occurrence as it was, whose time stays allowed.
    granted: Option<Reservation>,
}

fn invalid(detail: String) -> Invalid {
    Invalid::new("recurrence", detail)
}

impl Decision<'_> {
    /// The search that booking these terms would begin with.
    pub(super) fn first_search(&self, terms: &Terms) -> Result<Search, Rejection> {
        match terms.schedule()? {
            Some(schedule) => Ok(self.pattern(terms, &schedule, &Kept::default())?.search),
            None => self.search(terms, self.window(terms, None)?),
        }
    }

    fn pattern(
        &self,
        terms: &Terms,
        schedule: &Schedule,
        kept: &Kept,
    ) -> Result<Pattern, Rejection> {
        let coming = schedule.keys(Interval::ALWAYS.since(kept.since.unwrap_or(Timestamp::MIN)));
        let mut regular = coming.filter(|key| terms.is_regular(*key));
        let first = regular.next().ok_or_else(|| invalid("has no occurrence to come".into()))?;
        let window_of = |key| {
            let alone = terms.once_within(terms.regular_window(schedule, key));
            self.window(&alone, kept.granted.as_ref())
        };
        window_of(first)?;
        let until = self.bound(terms, self.now);
        let all: Vec<_> =
            [first].into_iter().chain(regular.take_while(|key| *key < until)).collect();
        self.check_steps(terms, schedule, &all)?;

        let (mut keys, mut odd): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|key| terms.has_usual_window(schedule, *key));
        if keys.is_empty() {
            keys.push(odd.remove(0));
        }
        let shifts: Arc<[Duration]> = keys[1..].iter().map(|key| *key - keys[0]).collect();
        let search = Search { shifts: Some(shifts), ..self.search(terms, window_of(keys[0])?)? };
        Ok(Pattern { keys, search, odd })
    }

    /// The search for an occurrence that has been moved.
    fn moved_candidate(
        &self,
        terms: &Terms,
        key: Timestamp,
        window: Interval,
        granted: Option<&Reservation>,
    ) -> Result<Candidate, Rejection> {
        let field = format!("recurrence.move.{key}");
        if key >= self.now + self.settings().horizon {
            return Err(Invalid::new(field, "is still beyond the plan's horizon").into());
        }
        let window = self.window(&terms.once_within(window), granted);
        let search = self.search(terms, window.map_err(|wrong| wrong.within(field))?)?;
        Ok(Candidate { key, begun: Default::default(), searches: vec![search] })
    }

    /// An occurrence goes where the pattern puts it. One with an odd window may go elsewhere in it.
    fn pattern_candidate(
        &self,
        series: &Reservation,
        schedule: &Schedule,
        key: Timestamp,
        soonest: Timestamp,
    ) -> Result<Candidate, Rejection> {
        let terms = &series.terms;
        let wanted = series.by_pattern(key);
        let window = series.window_of(key).since(soonest);
        let is_odd = !terms.has_usual_window(schedule, key);
        let mut searches = Vec::new();
        if wanted.span().start >= soonest && (!is_odd || self.grid.has(wanted.span().start)) {
            let carried = self.carry(&wanted.allocation, terms, terms, self.now)?;
            searches = self.searches_in_place(
                &carried,
                terms,
                &self.tasks(terms),
                window,
                Timestamp::MAX,
            )?;
        }
        if is_odd && self.lengths(terms).0 <= window.length() {
            searches.push(self.search(terms, window)?);
        }
        if searches.is_empty() {
            return Err(invalid(format!("it is too late to book occurrence {key}")).into());
        }
        Ok(Candidate { key, begun: Default::default(), searches })
    }
}

impl Plan {
    /// Occurrences must keep to the plan's grid, and each must be over by the time of the next.
    fn check_steps(
        &self,
        terms: &Terms,
        schedule: &Schedule,
        keys: &[Timestamp],
    ) -> Result<(), Invalid> {
        if let Some(step) = self.settings().granularity
            && let Some(stray) = keys.iter().find(|key| !self.grid.are_in_step(keys[0], **key))
        {
            let zone = &self.settings().time_zone;
            return Err(invalid(format!(
                "must repeat at multiples of the plan's granularity, {step} by the clocks of \
                 {zone}, but occurrence {stray} does not"
            )));
        }
        let (needed, _) = self.lengths(terms);
        let period = schedule.shortest_gap(keys).into_iter().chain(schedule.period()).min();
        match period.filter(|period| needed > *period) {
            Some(period) => {
                Err(invalid(format!("repeats after {period}, but the stages need {needed}")))
            }
            None => Ok(()),
        }
    }

    /// The first occurrence, and those of the others that are on other nodes.
    fn occurrences(&self, keys: &[Timestamp], holds: &mut Holds) -> (Occurrence, Vec<Occurrence>) {
        let occurrence = |holds: &[Hold]| Occurrence {
            key: keys[holds[0].repeat as usize],
            allocation: self.allocation(holds),
            at_risk: false,
        };
        if !self.free.has_nodes() {
            let first: Vec<_> = holds.iter().filter(|hold| hold.repeat == 0).cloned().collect();
            return (occurrence(&first), Vec::new());
        }
        holds.sort_by_key(|hold| hold.repeat);
        let mut each = holds.chunk_by(|a, b| a.repeat == b.repeat);
        let first = each.next().expect("a request has at least one gang");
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
        let Some(series) = &draft.series else { return };
        if !draft.allocation.iter().any(is_lost) {
            return;
        }
        let all = self.counted(draft, Interval::ALWAYS);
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

impl Trial<'_, '_> {
    /// Takes room for the occurrences of a draft, and gives it their places. The first that
    /// follows the pattern must lie `within` that time.
    pub fn place_series(
        &mut self,
        draft: &mut Reservation,
        kept: Kept,
        within: Interval,
    ) -> Result<(), Stop> {
        let now = self.decision.now;
        let terms = &draft.terms.clone();
        let schedule = Arc::new(terms.schedule()?.expect("the terms recur"));
        let Pattern { keys, mut search, odd } = self.decision.pattern(terms, &schedule, &kept)?;
        if within != Interval::ALWAYS {
            let first = odd.first().map_or(keys[0], |odd| keys[0].min(*odd));
            let start = schedule.after(keys[0], schedule.between(first, within.start));
            let within = Interval::starting(start, within.length());
            search.window = self.decision.narrowed(search.window, within, terms)?;
        }
        for (key, window) in terms.moves() {
            let has_begun = kept.begun.binary_search_by_key(&key, |one| one.key).is_ok();
            let is_past = kept.since.is_some_and(|since| key < since) && window.end <= now;
            if !has_begun && !is_past {
                let granted = kept.granted.as_ref();
                self.add(self.decision.moved_candidate(terms, key, window, granted)?)?;
            }
        }
        let moved = self.place_crowded()?;

        let (pattern, elsewhere) =
            self.take(&search, |trial, holds| trial.decision.occurrences(&keys, holds))?;
        draft.set_pattern(schedule.clone(), pattern.clone(), kept.begun.into_iter().chain(moved));
        if schedule.clocks().is_some() && terms.window().length() > Duration::DAY.times(7) {
            // They were held at exact distances, but in so long a window the clocks may go forward
            // and back again.
            keys.iter().for_each(|key| draft.set_occurrence(pattern.repeated_at(*key)));
        }
        elsewhere.into_iter().for_each(|one| draft.set_occurrence(one));

        let granted = kept.granted.map_or(Timestamp::MAX, |granted| granted.span.start);
        let soonest = self.decision.bookable().start.min(granted);
        for key in odd {
            self.add(self.decision.pattern_candidate(draft, &schedule, key, soonest)?)?;
        }
        self.place_crowded()?.into_iter().for_each(|one| draft.set_occurrence(one));
        draft.status = Status::Granted;
        draft.sum_up(now);
        Ok(())
    }
}
