//! Changing a series, as a whole or in single occurrences. What has begun stays as it is.

use std::collections::BTreeSet;

use crate::{
    model::{Allocation, Interval, Invalid, Occurrence, Rejection, Reservation, Terms, Timestamp},
    plan::{
        Plan,
        room::Guest,
        search::{Effort, Search},
    },
};

impl Plan {
    /// Counts, or with a `sign` of -1 takes out, what is still to come of some occurrences.
    fn count_all(&mut self, terms: &Terms, some: &[Occurrence], now: Timestamp, sign: i64) {
        some.iter().for_each(|one| self.count(terms, &one.allocation, one.at_risk, now, sign));
    }

    /// Plans all that has not begun anew. Either version may also be a one-off.
    pub(in crate::plan) fn replace_series(
        &mut self,
        old: &Reservation,
        terms: Terms,
        now: Timestamp,
    ) -> Result<Reservation, Rejection> {
        if old.span.start < now && (old.series.is_none() || terms.recurrence.is_none()) {
            let detail = format!("cannot be added or removed: it began at {}", old.span.start);
            return Err(Invalid::new("recurrence", detail).into());
        }
        let mut all: Vec<_> =
            old.occurrences_among(self.rolling.keys(old.id), Interval::ALWAYS).collect();
        all.sort_by_key(|one| one.key);
        let (mut begun, coming): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|one| one.has_begun(now));
        let is_running = |one: &Occurrence| one.allocation.iter().any(|p| p.end > now);
        let sizes =
            |terms: &Terms| terms.stages.iter().map(|s| s.resources.clone()).collect::<Vec<_>>();
        if begun.iter().any(is_running) && !sizes(&terms).starts_with(&sizes(&old.terms)) {
            let detail =
                "an occurrence is running, so its containers keep their size; release it first";
            return Err(Invalid::new("stages", detail).into());
        }
        if let Some(early) = begun.iter().find(|one| one.key > now && terms.is_regular(one.key)) {
            let detail = format!("occurrence {} has begun, so it must stay moved", early.key);
            return Err(Invalid::new("recurrence.move", detail).into());
        }
        for placement in begun.iter_mut().flat_map(|one| &mut one.allocation) {
            let size = placement.size(&old.terms);
            if terms.stages.get(usize::from(placement.stage)).is_none_or(|s| s.resources != *size) {
                placement.resources = Some(size.clone().into());
            }
        }
        let mut next = Reservation {
            terms,
            allocation: Allocation::new(),
            series: None,
            at_risk: false,
            ..old.next_version(now)
        };
        self.count_all(&old.terms, &coming, now, -1);
        let counted = self.rolling.keys(old.id).end;
        self.rolling.remove(old.id);
        let outcome = match next.terms.recurrence {
            Some(_) => self.allocate_series(
                &mut next,
                old.series.as_ref().map(|_| begun),
                Effort::Full,
                now,
            ),
            None => self.allocate(&mut next, Effort::Full, now),
        };
        if outcome.is_err() {
            self.count_all(&old.terms, &coming, now, 1);
            old.series.iter().for_each(|_| self.rolling.set(old.id, counted));
        }
        outcome.map(|()| next)
    }

    /// Skips, moves or brings back single occurrences, and leaves the rest alone.
    pub(in crate::plan) fn change_exceptions(
        &mut self,
        old: &Reservation,
        terms: Terms,
        now: Timestamp,
    ) -> Result<Reservation, Rejection> {
        let exceptions: BTreeSet<_> = old.terms.exceptions().chain(terms.exceptions()).collect();
        let is_changed = |key: &Timestamp| old.terms.window_of(*key) != terms.window_of(*key);
        let changed: Vec<_> = exceptions.into_iter().filter(is_changed).collect();
        let counted = self.rolling.keys(old.id);
        let mut next = Reservation { terms, ..old.next_version(now) };
        let (mut leaving, mut searches) = (Vec::new(), Vec::new());
        for key in changed {
            let was = old.occurrence(key);
            if let Some(start) =
                was.as_ref().filter(|one| one.has_begun(now)).map(|one| one.allocation[0].start)
            {
                let detail = format!("occurrence {key} began at {start}; it can only be released");
                return Err(Invalid::new("recurrence", detail).into());
            }
            leaving.extend(was.filter(|_| counted.contains(key)));
            next.forget_occurrence(key);
            if !next.terms.is_regular(key) {
                if next.terms.window_of(key).is_some() {
                    searches.push((key, self.search_alone(&next.terms, key, now)?));
                }
            } else if counted.contains(key) {
                let alone = next.alone(next.by_pattern(key));
                if alone.span.start < self.bookable(now).start {
                    let detail = format!("it is too late to bring occurrence {key} back");
                    return Err(Invalid::new("recurrence", detail).into());
                }
                let pins = self
                    .pins(&alone, now)
                    .ok_or_else(|| self.too_large(&next.terms, 0, alone.span))?;
                searches.push((key, Search::of(pins)));
            }
        }

        self.count_all(&old.terms, &leaving, now, -1);
        let mut placed = Vec::new();
        for (key, search) in &searches {
            // Making room cannot be undone, so only the last search may do it.
            let holds = if placed.len() + 1 == searches.len() {
                self.hold_or_make_room(Guest { id: old.id, terms: &next.terms, search }, now)
            } else {
                self.hold(search, &next.terms, now)
            };
            match holds {
                Ok(holds) => {
                    let allocation = self.allocation(&holds);
                    placed.push(Occurrence { key: *key, allocation, at_risk: false });
                }
                Err(failure) => {
                    let rejection = self.explain(search, &next.terms, failure, now);
                    self.count_all(&old.terms, &placed, now, -1);
                    self.count_all(&old.terms, &leaving, now, 1);
                    return Err(rejection);
                }
            }
        }
        placed.into_iter().for_each(|one| next.set_occurrence(one));
        next.sum_up(now);
        Ok(next)
    }
}
