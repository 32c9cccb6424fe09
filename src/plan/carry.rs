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
    Allocation, Combine, Duration, Interval, Invalid, NodeName, Placement, RackName, Rejection,
    Stage, Terms, Timestamp,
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

/// What becomes of one stage.
struct StageChange<'a> {
    was: &'a Stage,
    is: &'a Stage,
    longer: Duration,
    /// No part of it has been split off as delivered.
    is_whole: bool,
    has_begun: &'a dyn Fn(&Placement) -> bool,
    now: Timestamp,
}

impl StageChange<'_> {
    fn is_one_gang(&self) -> bool {
        self.was.is_one_gang() && self.is.is_one_gang()
    }

    /// Whether its containers have another size, or its single gang has more of them.
    fn is_resized(&self) -> bool {
        self.was.resources != self.is.resources
            || (self.is_one_gang() && self.is.containers > self.was.containers)
    }

    fn new_end(&self, placement: &Placement) -> Timestamp {
        // The plan's granularity may have been another when it was booked.
        let may_be_short = self.is_whole && self.is.duration > self.was.duration;
        let least =
            if may_be_short { self.is.duration } else { self.is.duration.min(Duration::TICK) };
        (placement.end + self.longer).max(placement.start + least)
    }

    fn phase(&self, placement: &Placement) -> Phase {
        if !(self.has_begun)(placement) {
            Phase::Coming
        } else if placement.end > self.now && self.new_end(placement) > self.now {
            Phase::Running
        } else {
            Phase::Ended
        }
    }

    fn check(&self, placements: &[Placement]) -> Result<(), &'static str> {
        let Self { was, is, .. } = self;
        if !placements.iter().any(self.has_begun) {
            return Ok(());
        }
        if was.labels != is.labels || was.same_rack != is.same_rack {
            return Err("its labels and racks must stay");
        }
        let still_runs =
            self.is_one_gang() && placements.iter().all(|one| self.phase(one) == Phase::Running);
        if !has_like_gangs(was, is) || (self.is_resized() && !still_runs) {
            return Err("only a single gang that still runs can change size");
        }
        Ok(())
    }

    /// Keeps the first containers, as many as the stage is to have. Returns how many it lacks.
    fn carry(&self, placements: &[Placement], carried: &mut Carried) -> u32 {
        let as_history = |placement: Placement| Placement {
            resources: Some(self.was.resources.clone().into()),
            ..placement
        };
        let mut left = self.is.containers;
        for together in placements.chunk_by(|a, b| a.interval() == b.interval()) {
            let starts_anew =
                self.is_resized() || left < together.iter().map(|one| one.containers).sum();
            for old in together {
                let containers = old.containers.min(left);
                left -= containers;
                let kept = Placement { containers, end: self.new_end(old), ..old.clone() };
                let so_far = Placement { end: old.end.min(self.now), ..old.clone() };
                match self.phase(old) {
                    Phase::Coming => carried.coming.push(kept),
                    Phase::Running if starts_anew => {
                        carried.begun.push(as_history(so_far));
                        carried.begun.push(Placement { start: self.now, ..kept });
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
        left
    }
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
        let index = usize::from(placements[0].stage);
        let has_begun = begun_by(&placements, carried.now);
        let (history, mut live): (Vec<_>, Vec<_>) =
            placements.into_iter().partition(|placement| placement.resources.is_some());
        let change = StageChange {
            was,
            is,
            longer: self.rounded(is.duration) - self.rounded(was.duration),
            is_whole: history.is_empty(),
            has_begun: &has_begun,
            now: carried.now,
        };
        change.check(&live)?;

        // Racks go whole, so that no gang is broken up.
        let rack =
            |placement: &Placement| if is.same_rack { self.rack_of(placement) } else { None };
        live.sort_by_cached_key(|one| (change.phase(one), one.interval(), rack(one)));
        let missing = change.carry(&live, carried);
        match live.first() {
            Some(gang) if change.is_one_gang() => carried.coming.push(Placement {
                start: gang.start.max(carried.now),
                end: change.new_end(gang),
                containers: missing,
                node: None,
                ..gang.clone()
            }),
            _ => carried.missing[index] = missing,
        }
        carried.longer[index] = change.longer;
        carried.begun.extend(history);
        let is_something = |one: &Placement| one.containers > 0 && one.start < one.end;
        carried.begun.retain(|one| is_something(one));
        carried.coming.retain(is_something);
        Ok(())
    }

    /// A node with no rack is a rack of its own.
    fn rack_of(&self, placement: &Placement) -> Option<Result<&RackName, &NodeName>> {
        let node = &self.settings().nodes[self.position(placement)?];
        Some(node.rack.as_ref().ok_or(&node.name))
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
                searches.push(self.search_for(carried, terms, tasks, window, WhichNodes::Own)?);
            }
            searches.push(self.search_for(carried, terms, tasks, window, WhichNodes::Any)?);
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
        nodes: WhichNodes,
    ) -> Result<Search, Rejection> {
        let task = |stage: usize| {
            tasks[stage].as_ref().ok_or_else(|| self.too_large(terms, stage, window))
        };
        let mut pins = Vec::new();
        for placement in carried.running() {
            let node = self.node_to_stay_on(placement, carried)?;
            let task = task(placement.stage.into())?.clone();
            let slot = placement.interval().since(carried.now);
            pins.push(Pin { task, slot, containers: placement.containers, node });
        }
        let mut coming = Vec::new();
        for placement in &carried.coming {
            self.pin_coming(placement, task(placement.stage.into())?, nodes, &pins, &mut coming);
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

    fn node_to_stay_on(
        &self,
        running: &Placement,
        carried: &Carried,
    ) -> Result<Option<usize>, Invalid> {
        let node = self.position(running);
        if node.is_none() && (running.node.is_some() || self.free.has_nodes()) {
            let field = format!("stages[{}]", running.stage);
            return Err(has_begun(
                &carried.begun,
                field,
                "it cannot grow on a node that it has lost",
            ));
        }
        Ok(node)
    }

    /// Adds a placement that has not begun to the pins that are `coming`.
    fn pin_coming(
        &self,
        placement: &Placement,
        task: &Task,
        nodes: WhichNodes,
        running: &[Pin],
        coming: &mut Vec<Pin>,
    ) {
        let slot = placement.interval();
        let containers = placement.containers;
        match self.position(placement) {
            Some(node) if nodes == WhichNodes::Own && task.may_use(node) => {
                coming.push(Pin { task: task.clone(), slot, containers, node: Some(node) });
            }
            // It joins a gang, so it goes in that gang's rack.
            None if placement.node.is_none() && task.sites.is_some() => {
                let mut gang = running.iter().chain(&*coming).rev();
                let node = gang.find(|pin| pin.task.stage == task.stage).and_then(|pin| pin.node);
                Pin::gather(coming, &task.beside(node), slot, containers);
            }
            _ => Pin::gather(coming, task, slot, containers),
        }
    }

    /// The allocation with each gang that followed another following it still, unless none has to move.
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
pub(super) enum WhichNodes {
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
