//! Giving a reservation new terms. What has been delivered stays as it was.

use std::sync::Arc;

use super::{
    Plan,
    agent::Holds,
    room::Guest,
    search::{Effort, Search},
    task::{Pin, Task},
    tidy,
    timeline::Timeline,
};
use crate::model::{
    Allocation, Combine, IfFull, Interval, Invalid, Placement, Rejection, Reservation, Terms,
    Timestamp,
};

impl Plan {
    /// Gives a live reservation new terms. Its own room counts as free, and others may be moved
    /// for it: see [`Self::take_repairs`].
    pub fn update(
        &mut self,
        old: &Reservation,
        terms: Terms,
        now: Timestamp,
    ) -> Result<Arc<Reservation>, Rejection> {
        self.catch_up(now);
        let next = if old.waiting {
            let mut next = Reservation { span: terms.window(), terms, ..old.next_version(now) };
            match next.terms.if_full {
                IfFull::Refuse => self.allocate(&mut next, Effort::Full, now)?,
                IfFull::Wait => self.allocate_or_wait(&mut next, now)?,
            }
            next
        } else if terms.is_placed_like(&old.terms) && old.series.is_some() {
            self.change_exceptions(old, terms, now)?
        } else if terms.is_placed_like(&old.terms) {
            Reservation { terms, ..old.next_version(now) }
        } else if old.series.is_some() || terms.recurrence.is_some() {
            self.replace_series(old, terms, now)?
        } else {
            self.replan(old, terms, Interval::ALWAYS, now)?
        };
        Ok(self.keep_and_seal(next, now))
    }

    /// Finds a one-off its new allocation, in that part of its window which lies `within`.
    pub(super) fn replan(
        &mut self,
        old: &Reservation,
        terms: Terms,
        within: Interval,
        now: Timestamp,
    ) -> Result<Reservation, Rejection> {
        let window = self.window(&terms, Some(old), now)?.within(within);
        let mut search = self.search(&terms, window)?;
        let past = self.pin_what_has_begun(&mut search, old, &terms, now)?;

        self.count(&old.terms, &old.allocation, old.at_risk, now, -1);
        let holds = self.hold(&search, &terms, now).ok();
        let holds = match holds.or_else(|| self.hold_no_more(&search, old, &terms, now)) {
            Some(holds) => Ok(holds),
            None => {
                self.hold_or_make_room(Guest { id: old.id, terms: &terms, search: &search }, now)
            }
        };
        let holds = holds.map_err(|failure| {
            let rejection = self.explain(&search, &terms, failure, now);
            self.count(&old.terms, &old.allocation, old.at_risk, now, 1);
            rejection
        })?;
        let allocation = join(past, holds.iter().map(|hold| self.placement(hold)), now);
        let updated = Reservation { terms, at_risk: false, ..old.next_version(now) };
        Ok(updated.with_allocation(allocation))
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
        search.begun = (terms.combine == Combine::OrderNoGap).then_some(old.span.until(now));
        if terms.combine == Combine::Any {
            search.tasks.retain(|task| task.stage == last);
            if search.tasks.is_empty() {
                return Err(has_begun("stages", "its stage must stay one that the plan can hold"));
            }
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
            if (&was.labels, was.same_rack) != (&is.labels, is.same_rack) {
                return Err(has_begun(&stage, "its labels and racks must stay"));
            } else if is.containers < had && !is_one_gang {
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
                    let node = self.position(placement);
                    if node.is_none() && (placement.node.is_some() || self.free.has_nodes()) {
                        return Err(has_begun(&stage, "it cannot leave the node that it has lost"));
                    }
                    search.pinned.push(Pin { task: task.clone(), slot: rest, containers, node });
                    running = Some((rest, node));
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
            if let Some((slot, node)) = running.filter(|_| resized && left > 0) {
                let (task, containers) = (task.beside(node), std::mem::take(&mut left));
                search.pinned.push(Pin { task, slot, containers, node: None });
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
        search: &Search,
        old: &Reservation,
        terms: &Terms,
        now: Timestamp,
    ) -> Option<Holds> {
        let search = &Search { window: search.window.within(old.span), ..search.ignoring_policy() };
        let mut spare = Timeline::new(self.columns.count());
        for placement in &old.allocation {
            let size = self.columns.known(placement.size(&old.terms));
            spare.add(placement.interval(), &size, placement.containers.into());
        }
        for hold in self.probe(search, terms, now).ok()? {
            spare.add(hold.interval, &hold.size, -i64::from(hold.containers));
        }
        let takes_no_more =
            (0..self.columns.count()).all(|c| spare.least(Interval::ALWAYS, c) >= 0);
        takes_no_more.then(|| self.hold(search, terms, now).ok())?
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
