//! Carrying an allocation over to other stages. What has been delivered stays as it was, and all
//! that is kept keeps its start.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    Plan,
    counting::tidy,
    search::Search,
    task::{Pin, Task},
};
use crate::model::{
    Allocation, Combine, Duration, Interval, Invalid, Placement, Rejection, Stage, Terms, Timestamp,
};

/// An allocation under new terms, so far with no room taken for it.
#[derive(Clone)]
pub(super) struct Carried {
    /// What has been delivered, and what runs on.
    pub begun: Allocation,
    coming: Vec<Placement>,
    /// By stage: how much longer its gangs have become.
    longer: Vec<Duration>,
    /// By stage: the containers that have no time yet.
    missing: Vec<u32>,
    now: Timestamp,
}

/// In the order in which containers are kept when there are to be fewer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Running,
    Ended,
    Coming,
}

/// Whether a placement has begun. The rest of what was split at this very instant has.
pub(super) fn begun_by(
    allocation: &[Placement],
    now: Timestamp,
) -> impl Fn(&Placement) -> bool + use<> {
    let split = allocation.iter().filter(|past| past.resources.is_some() && past.end == now);
    let mut stages: Vec<_> = split.map(|past| past.stage).collect();
    stages.dedup();
    move |placement| {
        placement.start < now || (placement.start == now && stages.contains(&placement.stage))
    }
}

/// Whether gangs of the one stage can become gangs of the other where they are.
pub(super) fn has_like_gangs(was: &Stage, is: &Stage) -> bool {
    was.gang == is.gang || (was.is_one_gang() && is.is_one_gang())
}

impl Plan {
    /// Every placement's stage must be in both terms.
    pub(super) fn carry(
        &self,
        allocation: &[Placement],
        old: &Terms,
        new: &Terms,
        now: Timestamp,
    ) -> Result<Carried, Invalid> {
        let mut carried = Carried {
            begun: Allocation::new(),
            coming: Vec::new(),
            longer: vec![Duration::ZERO; new.stages.len()],
            missing: vec![0; new.stages.len()],
            now,
        };
        let mut by_stage = vec![Vec::new(); new.stages.len()];
        for placement in allocation {
            by_stage[usize::from(placement.stage)].push(placement.clone());
        }
        for (index, placements) in by_stage.into_iter().enumerate() {
            if !placements.is_empty() {
                self.carry_stage(&mut carried, placements, &old.stages[index], &new.stages[index])
                    .map_err(|rule| has_begun(allocation, format!("stages[{index}]"), rule))?;
            } else if new.combine != Combine::Any || allocation.is_empty() {
                carried.missing[index] = new.stages[index].containers;
            }
        }
        Ok(carried)
    }

    /// Fails with the rule that the change would break.
    fn carry_stage(
        &self,
        carried: &mut Carried,
        placements: Vec<Placement>,
        was: &Stage,
        is: &Stage,
    ) -> Result<(), &'static str> {
        let now = carried.now;
        let index = usize::from(placements[0].stage);
        let has_begun = begun_by(&placements, now);
        let (history, mut live): (Vec<_>, Vec<_>) =
            placements.into_iter().partition(|placement| placement.resources.is_some());
        let longer = self.rounded(is.duration) - self.rounded(was.duration);
        let new_end = |placement: &Placement| {
            // The plan's granularity may have been another when it was booked.
            let is_short = history.is_empty() && is.duration > was.duration;
            let least = if is_short { is.duration } else { is.duration.min(Duration::TICK) };
            (placement.end + longer).max(placement.start + least)
        };
        let phase = |placement: &Placement| match has_begun(placement) {
            false => Phase::Coming,
            true if placement.end > now && new_end(placement) > now => Phase::Running,
            true => Phase::Ended,
        };
        let is_one_gang = was.is_one_gang() && is.is_one_gang();
        let is_resized =
            was.resources != is.resources || (is_one_gang && is.containers > was.containers);
        if live.iter().any(&has_begun) {
            let still_runs = is_one_gang && live.iter().all(|one| phase(one) == Phase::Running);
            if (&was.labels, was.same_rack) != (&is.labels, is.same_rack) {
                return Err("its labels and racks must stay");
            } else if !has_like_gangs(was, is) || (is_resized && !still_runs) {
                return Err("only a single gang that still runs can change size");
            }
        }

        // Racks go whole, so that no gang is broken up.
        let rack = |placement: &Placement| {
            let node = &self.settings().nodes[self.position(placement).filter(|_| is.same_rack)?];
            Some(node.rack.as_ref().ok_or(&node.name))
        };
        live.sort_by_cached_key(|one| (phase(one), one.interval(), rack(one)));
        let as_history = |placement: Placement| Placement {
            resources: Some(was.resources.clone().into()),
            ..placement
        };
        let mut left = is.containers;
        for together in live.chunk_by(|a, b| a.interval() == b.interval()) {
            let starts_anew = is_resized || left < together.iter().map(|one| one.containers).sum();
            for old in together {
                let containers = old.containers.min(left);
                left -= containers;
                let kept = Placement { containers, end: new_end(old), ..old.clone() };
                let so_far = Placement { end: old.end.min(now), ..old.clone() };
                match phase(old) {
                    Phase::Coming => carried.coming.push(kept),
                    Phase::Running if starts_anew => {
                        carried
                            .begun
                            .extend([as_history(so_far), Placement { start: now, ..kept }]);
                    }
                    Phase::Running => carried.begun.push(kept),
                    Phase::Ended => {
                        let surplus = old.containers - containers;
                        carried.begun.push(Placement { containers, ..so_far.clone() });
                        carried.begun.push(as_history(Placement { containers: surplus, ..so_far }));
                    }
                }
            }
        }
        match live.first().filter(|_| is_one_gang) {
            Some(gang) => carried.coming.push(Placement {
                start: gang.start.max(now),
                end: new_end(gang),
                containers: left,
                node: None,
                ..gang.clone()
            }),
            None => carried.missing[index] = left,
        }
        carried.longer[index] = longer;
        carried.begun.extend(history);
        let is_something = |one: &Placement| one.containers > 0 && one.start < one.end;
        carried.begun.retain(|one| is_something(one));
        carried.coming.retain(is_something);
        Ok(())
    }

    /// The searches that would give it room where it is, the least change first: on its own nodes
    /// and then on any, and the same with later gangs following those that have grown.
    /// All must end by the `deadline`, and new gangs lie in the `window`.
    pub(super) fn searches_in_place(
        &self,
        carried: &Carried,
        terms: &Terms,
        tasks: &[Option<Task>],
        window: Interval,
        deadline: Timestamp,
    ) -> Result<Vec<Search>, Rejection> {
        let mut searches = Vec::new();
        let pushed = self.pushed(carried);
        for carried in [carried].into_iter().chain(&pushed) {
            if carried.rest().any(|placement| placement.end > deadline) {
                continue;
            }
            if self.free.has_nodes() && !carried.coming.is_empty() {
                searches.push(self.search_for(carried, terms, tasks, window, Nodes::Own)?);
            }
            searches.push(self.search_for(carried, terms, tasks, window, Nodes::Any)?);
        }
        Ok(searches)
    }

    /// What runs is pinned first, one pin for each placement.
    pub(super) fn search_for(
        &self,
        carried: &Carried,
        terms: &Terms,
        tasks: &[Option<Task>],
        window: Interval,
        nodes: Nodes,
    ) -> Result<Search, Rejection> {
        let task = |stage: usize| {
            tasks[stage].as_ref().ok_or_else(|| self.too_large(terms, stage, window))
        };
        let mut pins = Vec::new();
        for placement in carried.running() {
            let node = self.position(placement);
            if node.is_none() && (placement.node.is_some() || self.free.has_nodes()) {
                let field = format!("stages[{}]", placement.stage);
                let rule = "it cannot grow on a node that it has lost";
                return Err(has_begun(&carried.begun, field, rule).into());
            }
            let task = task(placement.stage.into())?.clone();
            let slot = placement.interval().since(carried.now);
            pins.push(Pin { task, slot, containers: placement.containers, node });
        }
        let mut coming = Vec::new();
        for placement in &carried.coming {
            let task = task(placement.stage.into())?;
            let slot = placement.interval();
            let containers = placement.containers;
            let is_on_site = |node: &usize| {
                let mut sites = task.sites.iter().flat_map(|sites| sites.iter());
                task.sites.is_none() || sites.any(|site| site.binary_search(node).is_ok())
            };
            match self.position(placement).filter(|node| nodes == Nodes::Own && is_on_site(node)) {
                Some(node) => {
                    coming.push(Pin { task: task.clone(), slot, containers, node: Some(node) });
                }
                // It joins a gang, so it goes in that gang's rack.
                None if placement.node.is_none() && task.sites.is_some() => {
                    let mut gang = pins.iter().chain(&coming).rev();
                    let node =
                        gang.find(|pin| pin.task.stage == task.stage).and_then(|pin| pin.node);
                    Pin::gather(&mut coming, &task.beside(node), slot, containers);
                }
                None => Pin::gather(&mut coming, task, slot, containers),
            }
        }
        pins.extend(coming);

        let mut search = Search { window, ..Search::of(pins) };
        for (stage, missing) in carried.missing.iter().enumerate().filter(|(_, n)| **n > 0) {
            let task = match task(stage) {
                Err(_) if terms.combine == Combine::Any && carried.is_blank() => continue,
                task => task?,
            };
            let not_before = carried.opening(stage, terms.combine);
            search.tasks.push(Task { gangs: missing / task.gang, not_before, ..task.clone() });
        }
        if search.tasks.is_empty() && carried.is_blank() {
            return Err(self.too_large(terms, 0, window));
        }
        if terms.combine == Combine::OrderNoGap {
            search.begun = Placement::span(&carried.begun).map(|span| span.until(carried.now));
        }
        Ok(search)
    }

    /// The same with each gang that followed another following it still, unless none has to move.
    fn pushed(&self, carried: &Carried) -> Option<Carried> {
        if carried.coming.is_empty() || carried.longer.iter().all(|by| *by <= Duration::ZERO) {
            return None;
        }
        let old_end = |one: &Placement| one.end - carried.longer[usize::from(one.stage)];
        let mut ends: BinaryHeap<_> =
            carried.running().map(|one| Reverse((old_end(one), one.end))).collect();
        let mut coming = carried.coming.clone();
        coming.sort_by_key(|one| (one.start, one.stage));
        let mut busy_until = Timestamp::MIN;
        let mut has_moved = false;
        for placement in &mut coming {
            while let Some(&Reverse((was, is))) = ends.peek()
                && was <= placement.start
            {
                busy_until = busy_until.max(is);
                ends.pop();
            }
            let was = old_end(placement);
            if placement.start < busy_until {
                let by = self.grid.round_up(busy_until) - placement.start;
                placement.start = placement.start + by;
                placement.end = placement.end + by;
                has_moved = true;
            }
            ends.push(Reverse((was, placement.end)));
        }
        has_moved.then(|| Carried { coming, ..carried.clone() })
    }
}

/// Where gangs that have not begun may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nodes {
    Own,
    Any,
}

impl Carried {
    fn running(&self) -> impl Iterator<Item = &Placement> {
        self.begun.iter().filter(|placement| placement.end > self.now)
    }

    /// What runs or is to come.
    pub fn rest(&self) -> impl Iterator<Item = &Placement> {
        self.running().chain(&self.coming)
    }

    fn is_blank(&self) -> bool {
        self.begun.is_empty() && self.coming.is_empty()
    }

    /// The soonest start of a stage's new gangs. They keep the order, and the start of the whole.
    fn opening(&self, stage: usize, combine: Combine) -> Timestamp {
        let all = || self.begun.iter().chain(&self.coming);
        let before = all().filter(|one| combine.is_ordered() && usize::from(one.stage) < stage);
        let after = before.map(|one| one.end).max();
        after.or(all().map(|one| one.start).min()).unwrap_or(Timestamp::MIN)
    }

    /// As it stands, with new gangs beside the last of their stage. It fits where it was if no
    /// stage has grown.
    pub fn allocation(self) -> Allocation {
        let mut allocation = self.begun;
        allocation.extend(self.coming);
        for (stage, missing) in (0..).zip(self.missing).filter(|(_, missing)| *missing > 0) {
            let last = allocation.iter().rfind(|placement| placement.stage == stage).cloned();
            allocation.extend(last.map(|last| Placement { containers: missing, ..last }));
        }
        tidy(allocation)
    }
}

/// A complaint about a change that comes too late.
pub(super) fn has_begun(allocation: &[Placement], field: impl Into<String>, rule: &str) -> Invalid {
    let start = Placement::span(allocation).map_or(Timestamp::MIN, |span| span.start);
    Invalid::new(field, format!("the reservation began at {start}, so {rule}"))
}
