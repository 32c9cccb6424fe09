//! Giving a reservation new terms. It stays where it is if they allow that, and what has been
//! delivered stays as it was.

use super::{
    carry::{Carried, WhichNodes, begun_by, has_begun, has_like_gangs},
    decision::Decision,
    search::{Effort, Search},
    task::Task,
    timeline::Timeline,
    trial::{Candidate, Trial},
};
use crate::model::{Allocation, Combine, Interval, Prefer, Rejection, Reservation, Status, Terms};

impl Decision<'_> {
    /// Gives a reservation that has an allocation new terms.
    pub(super) fn update(
        &mut self,
        old: &Reservation,
        terms: Terms,
        within: Interval,
    ) -> Result<Reservation, Rejection> {
        if old.series.is_some() || terms.recurrence.is_some() {
            self.update_series(old, terms, within)
        } else if terms.is_placed_like(&old.terms) && within.covers(old.span) {
            Ok(Reservation { terms, ..old.next_version(self.now) })
        } else {
            self.update_one_off(old, terms, within)
        }
    }

    fn update_one_off(
        &mut self,
        old: &Reservation,
        terms: Terms,
        within: Interval,
    ) -> Result<Reservation, Rejection> {
        let asked = terms.window().within(within);
        if !may_stay(old, &terms) || old.span.start < asked.start {
            return self.replan(old, terms, None, within);
        }
        let carried = self.carry(&old.allocation, &old.terms, &terms, self.now)?;
        if grows(&old.terms, &terms) || carried.rest().any(|one| one.end > asked.end) {
            return self.replan(old, terms, Some(&carried), within);
        }
        // What is at risk has nothing to lose by another time.
        if old.status.is_at_risk() {
            let replanned = self.replan(old, terms.clone(), Some(&carried), within);
            if replanned.is_ok() || self.has_given_up() {
                return replanned;
            }
        }
        Ok(self.shrink(old, terms, carried.allocation()))
    }

    /// Finds room where it is, if it has been `carried` over, and else anywhere in its window.
    fn replan(
        &mut self,
        old: &Reservation,
        terms: Terms,
        carried: Option<&Carried>,
        within: Interval,
    ) -> Result<Reservation, Rejection> {
        let tasks = self.tasks(&terms);
        let mut staying = Vec::new();
        if let Some(carried) = carried {
            let window = self.window(&terms, Some(old))?.within(within);
            staying = self.searches_in_place(carried, &terms, &tasks, window, window.end)?;
        }
        let mut candidate = self.anew(old, &terms, &tasks, within)?;
        let anew = candidate.searches.pop().expect("there is one way to plan anew");

        self.plan.count_out(&old.terms, &[old.whole()], self.now);
        candidate.searches = staying;
        candidate.searches.push(anew.clone());
        if self.probe(&anew, &terms).is_err() {
            candidate.searches.extend(self.taking_no_more(&anew, old, &terms));
        }
        self.regrow(old, terms, candidate)
    }

    /// The way to place all that has not begun, wherever the window has room.
    fn anew(
        &self,
        old: &Reservation,
        terms: &Terms,
        tasks: &[Option<Task>],
        within: Interval,
    ) -> Result<Candidate, Rejection> {
        let window = self.narrowed(self.window(terms, Some(old))?, within, terms)?;
        let is_begun = begun_by(&old.allocation, self.now);
        let begun: Allocation =
            old.allocation.iter().filter(|one| is_begun(one)).cloned().collect();
        let too_late = |field: &str, rule: &str| Err(has_begun(&begun, field, rule).into());
        let last = begun.iter().map(|placement| placement.stage).max();
        if let Some(last) = last {
            if terms.earliest_start > old.span.start {
                return too_late("earliest_start", "it cannot move; cancel it and book again");
            } else if terms.combine != old.terms.combine || terms.stages.len() <= last.into() {
                return too_late(
                    "stages",
                    "the stages that have begun must stay, combined as before",
                );
            }
        }
        let carried = self.carry(&begun, &old.terms, terms, self.now)?;
        if let Some(end) = carried.rest().map(|one| one.end).max().filter(|end| *end > window.end) {
            return too_late("deadline", &format!("it would run until {end}"));
        }
        let search = self.search_for(&carried, terms, tasks, window, WhichNodes::Any)?;
        if terms.combine.is_ordered() && search.tasks.iter().any(|task| Some(task.stage) < last) {
            return too_late("stages", "a stage that is over cannot grow");
        }
        Ok(Candidate { key: terms.earliest_start, begun: carried.begun, searches: vec![search] })
    }

    /// The next version of a one-off that needs nothing new, so that nothing can stand in its way.
    pub(super) fn shrink(
        &mut self,
        old: &Reservation,
        terms: Terms,
        allocation: Allocation,
    ) -> Reservation {
        self.plan.count_out(&old.terms, &[old.whole()], self.now);
        let next = Reservation { terms, ..old.next_version(self.now) }.with_allocation(allocation);
        self.plan.count_in(&next.terms, &[next.whole()], self.now);
        next
    }

    /// The next version of a one-off whose room has been counted out. If it is refused, that room
    /// is counted again.
    pub(super) fn regrow(
        &mut self,
        old: &Reservation,
        terms: Terms,
        candidate: Candidate,
    ) -> Result<Reservation, Rejection> {
        let mut trial = Trial::new(self, old.id, &terms, Effort::Full);
        let placed = trial.add(candidate).and_then(|()| trial.place_crowded());
        let mut placed = trial.end(placed).inspect_err(|_| {
            self.plan.count_in(&old.terms, &[old.whole()], self.now);
        })?;
        let next = Reservation { terms, status: Status::Granted, ..old.next_version(self.now) };
        Ok(next.with_allocation(placed.remove(0).allocation))
    }

    /// A policy that has become tighter must not stop a reservation from giving something back.
    /// This is the search that ignores it, if that finds room within what the reservation had.
    fn taking_no_more(
        &mut self,
        search: &Search,
        old: &Reservation,
        terms: &Terms,
    ) -> Option<Search> {
        let search = Search { window: search.window.within(old.span), ..search.ignoring_policy() };
        let mut spare = Timeline::new(self.columns.count());
        for placement in &old.allocation {
            let size = self.columns.known(placement.size(&old.terms));
            spare.add(placement.interval(), &size, placement.containers.into());
        }
        for hold in self.probe(&search, terms).ok()? {
            spare.add(hold.interval, &hold.size, -i64::from(hold.containers));
        }
        spare.overdrawn(Interval::ALWAYS).is_none().then_some(search)
    }
}

pub(super) fn grows(old: &Terms, new: &Terms) -> bool {
    old.stages.iter().zip(&new.stages).any(|(was, is)| is.exceeds(was))
}

/// Whether the gangs could keep their starts under the new terms, and the owner has not asked
/// for a better time.
pub(super) fn may_stay(old: &Reservation, new: &Terms) -> bool {
    let was = &old.terms;
    let seeks_better = match new.prefer {
        Prefer::Earliest => new.earliest_start < was.earliest_start,
        Prefer::Latest => new.deadline > was.deadline && new.stages == was.stages,
        Prefer::Spread => false,
    };
    if seeks_better
        || (was.prefer, was.combine, was.stages.len())
            != (new.prefer, new.combine, new.stages.len())
    {
        return false;
    }
    let last = new.stages.len() - 1;
    was.stages.iter().zip(&new.stages).enumerate().all(|(index, (was, is))| {
        let is_one_gang = was.is_one_gang() && is.is_one_gang();
        let keeps_order = !new.combine.is_ordered()
            || index == last
            || (is.duration <= was.duration && (is_one_gang || is.containers <= was.containers));
        let keeps_length =
            is.duration == was.duration && (is_one_gang || is.containers == was.containers);
        let leaves_no_gap = new.combine != Combine::OrderNoGap
            || keeps_length
            || (index == last && (is.is_one_gang() || is.duration >= was.duration));
        has_like_gangs(was, is) && was.same_rack == is.same_rack && keeps_order && leaves_no_gap
    })
}
