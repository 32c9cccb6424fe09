//! Changing and cancelling a reservation. What has been delivered stays as it was.

use std::sync::Arc;

use super::{
    Plan,
    admit::Search,
    agent::{Holds, Task},
    tidy,
    timeline::Timeline,
};
use crate::model::{
    Allocation, Combine, Interval, Invalid, Placement, Rejection, Reservation, Terms, Timestamp,
};

impl Plan {
    /// Frees what is still to come of a live reservation.
    pub fn cancel(&mut self, old: &Reservation, now: Timestamp) -> Arc<Reservation> {
        self.count(old, Interval::ALWAYS.since(now), now, -1);
        let begun = old.allocation.iter().filter(|placement| placement.start < now);
        let delivered = begun.map(|begun| Placement { end: begun.end.min(now), ..begun.clone() });
        let cancelled = Reservation { cancelled: true, at_risk: false, ..old.next_version(now) };
        self.keep(cancelled.with_allocation(delivered.collect()), now)
    }

    /// Gives a live reservation new terms. Its own room counts as free.
    pub fn update(
        &mut self,
        old: &Reservation,
        terms: Terms,
        now: Timestamp,
    ) -> Result<Arc<Reservation>, Rejection> {
        let placed_by = |t: &Terms| (t.earliest_start, t.deadline, t.combine, t.prefer);
        if placed_by(&terms) == placed_by(&old.terms) && terms.stages == old.terms.stages {
            return Ok(self.keep(Reservation { terms, ..old.next_version(now) }, now));
        }
        let window = self.window(&terms, Some(old), now)?;
        let mut search = self.search(&terms, window)?;
        let past = self.pin_what_has_begun(&mut search, old, &terms, now)?;

        let future = Interval::ALWAYS.since(now);
        self.count(old, future, now, -1);
        let holds = self.hold(&search, &terms, true, now);
        let Some(holds) = holds.or_else(|| self.hold_no_more(&mut search, old, &terms, now)) else {
            search.window = window;
            let rejection = self.explain(&search, terms, now);
            self.count(old, future, now, 1);
            return Err(rejection);
        };
        let allocation = join(past, holds.iter().map(|hold| self.placement(hold)), now);
        let updated = Reservation { terms, at_risk: false, ..old.next_version(now) };
        Ok(self.keep(updated.with_allocation(allocation), now))
    }

    pub(super) fn keep(&mut self, reservation: Reservation, now: Timestamp) -> Arc<Reservation> {
        let reservation = Arc::new(reservation);
        self.agenda.insert(reservation.clone(), now);
        reservation
    }

    /// Containers that have begun keep their start and their node. This takes them out of the
    /// search's tasks, pins what is left of them, and returns what they have had so far.
    fn pin_what_has_begun(
        &self,
        search: &mut Search,
        old: &Reservation,
        terms: &Terms,
        now: Timestamp,
    ) -> Result<Vec<Past>, Invalid> {
        // The rest of a resized gang has begun, even if it was resized at this very instant.
        let is_rest = |rest: &Placement| {
            old.allocation
                .iter()
                .any(|before| before.stage == rest.stage && before.resources.is_some())
        };
        let begun = || old.allocation.iter().filter(|p| p.start < now || is_rest(p));
        let Some(last) = begun().map(|placement| placement.stage).max() else {
            return Ok(Vec::new());
        };
        let has_begun = |field: &str, rule: &str| {
            Invalid::new(field, format!("the reservation began at {}, so {rule}", old.span.start))
        };
        if terms.earliest_start > old.span.start {
            return Err(has_begun("earliest_start", "it cannot move; cancel it and book again"));
        }
        if terms.combine != old.terms.combine || terms.stages.len() <= last.into() {
            return Err(has_begun(
                "stages",
                "the stages that have begun must stay, combined as before",
            ));
        }
        if terms.combine == Combine::Any {
            search.tasks.retain(|task| task.stage == last);
        }
        let mut past = Vec::new();
        let mut not_before = Timestamp::MIN;
        for task in &mut search.tasks {
            task.not_before = not_before;
            let index = usize::from(task.stage);
            let placements: Vec<_> = begun().filter(|p| p.stage == task.stage).collect();
            if placements.is_empty() {
                continue;
            }
            let (was, is) = (&old.terms.stages[index], &terms.stages[index]);
            let resized = (&was.resources, was.gang) != (&is.resources, is.gang);
            let is_one_gang = was.gang == was.containers && is.gang == is.containers;
            let counted = || placements.iter().filter(|placement| placement.resources.is_none());
            let had: u32 = counted().map(|placement| placement.containers).sum();
            let stage = format!("stages[{index}]");
            if is.containers < had && !is_one_gang {
                return Err(has_begun(&stage, &format!("{had} of these containers must stay")));
            }
            let extension = task.length - self.rounded(was.duration);
            let mut left = is.containers;
            let mut running = None;
            for &placement in &placements {
                let delivered = Placement { end: placement.end.min(now), ..placement.clone() };
                let rest = Interval::new(now, placement.end + extension);
                let goes_on =
                    placement.resources.is_none() && placement.end > now && !rest.is_empty();
                if placement.resources.is_some() {
                    past.push(Past { placement: delivered, goes_on: false });
                    continue;
                } else if resized && !(is_one_gang && goes_on) {
                    return Err(has_begun(
                        &stage,
                        "only a single gang that still runs can change size",
                    ));
                } else if goes_on && rest.end > search.window.end {
                    return Err(has_begun("deadline", &format!("it would run until {}", rest.end)));
                }
                let containers = placement.containers.min(left);
                left -= containers;
                if goes_on && containers > 0 {
                    search.pinned.push((task.clone(), rest, containers, self.position(placement)));
                    running = Some(rest);
                    not_before = if terms.combine.is_ordered() {
                        not_before.max(rest.end)
                    } else {
                        not_before
                    };
                }
                let resources = resized.then(|| Box::new(was.resources.clone()));
                past.push(Past {
                    placement: Placement { resources, ..delivered },
                    goes_on: goes_on && !resized,
                });
            }
            if let Some(rest) = running.filter(|_| resized && left > 0) {
                search.pinned.push((task.clone(), rest, std::mem::take(&mut left), None));
            }
            task.gangs = left / task.gang;
        }
        search.tasks.retain(|task: &mut Task| task.gangs > 0);
        if terms.combine.is_ordered() && search.tasks.iter().any(|task| task.stage < last) {
            return Err(has_begun("stages", "a stage that is over cannot grow"));
        }
        Ok(past)
    }

    /// A policy that has become tighter must not stop a reservation from shrinking.
    fn hold_no_more(
        &mut self,
        search: &mut Search,
        old: &Reservation,
        terms: &Terms,
        now: Timestamp,
    ) -> Option<Holds> {
        search.window = search.window.within(old.span);
        let mut spare = Timeline::new(self.columns.count());
        for placement in &old.allocation {
            let size = self.columns.known(placement.size(&old.terms));
            spare.add(placement.interval(), &size, placement.containers.into());
        }
        for hold in self.probe(search, terms, false, now)? {
            spare.add(hold.interval, &hold.size, -i64::from(hold.containers));
        }
        let takes_no_more =
            (0..self.columns.count()).all(|c| spare.least(Interval::ALWAYS, c) >= 0);
        takes_no_more.then(|| self.hold(search, terms, false, now))?
    }
}

/// What a placement has delivered so far, and whether it may go on unchanged.
struct Past {
    placement: Placement,
    goes_on: bool,
}

/// One allocation from the past and the future, in which containers that run on are one placement.
fn join(past: Vec<Past>, future: impl Iterator<Item = Placement>, now: Timestamp) -> Allocation {
    let mut future: Vec<_> = future.collect();
    let mut allocation = Allocation::new();
    for Past { mut placement, goes_on } in past {
        let sequel = future.iter().position(|next| {
            (next.start, next.stage, next.containers, &next.node)
                == (now, placement.stage, placement.containers, &placement.node)
        });
        if let Some(sequel) = sequel.filter(|_| goes_on && placement.end == now) {
            placement.end = future.remove(sequel).end;
        }
        allocation.extend((placement.start < placement.end).then_some(placement));
    }
    allocation.extend(future);
    tidy(allocation)
}
