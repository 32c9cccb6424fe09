//! The complete search, for when placing each gang in its first slot has failed.
//!
//! It places gangs in order of start, and tries every task, start and seating for the next one.
//! Any allocation can be slid earlier until each gang rests against something, so only such starts
//! are tried: where room changes or, in a gapless chain, whole gang lengths away from there.

use std::{collections::BTreeSet, ops::Bound};

use smallvec::smallvec;

use super::{Agent, Task};
use crate::{
    model::{Combine, Duration, Interval, Timestamp},
    plan::{direction::Direction, seating::Seats},
};

/// Each gang is a level of recursion, and a deeper tree would not be searched to its end anyway.
const MOST_GANGS: u32 = 128;
const MOST_STARTS: usize = 4096;

/// One run of the search.
pub(super) struct Tree {
    /// Each with the gangs that it has left.
    pub tasks: Vec<Task>,
    pub combine: Combine,
    pub window: Interval,
    /// Where else than in its first slot a gang may have to start.
    starts: Option<BTreeSet<Timestamp>>,
    /// Whether sliding a gang earlier into free room can do no harm.
    may_slide: bool,
}

impl Agent<'_> {
    pub(super) fn backtrack(&mut self, tasks: &[Task], combine: Combine, window: Interval) -> bool {
        if combine == Combine::Any {
            return tasks.chunks(1).any(|task| self.backtrack(task, Combine::All, window));
        }
        let is_gapless = combine == Combine::OrderNoGap;
        let has_average = self.is_bound() && self.quotas.has_average(&self.accounts);
        let first_is_best = !self.pool.has_nodes() && !has_average;
        let gangs: u32 = tasks.iter().map(|task| task.gangs).sum();
        let greed_is_exact = match tasks {
            [_] => (first_is_best || gangs == 1) && (!is_gapless || self.span(0).is_none()),
            _ => first_is_best && combine == Combine::Order,
        };
        let tasks = tasks.to_vec();
        let window = window.since(self.grid.round_up(window.start));
        let may_slide = !is_gapless && !self.is_bound() && self.shifts.is_none();
        let mut tree = Tree { tasks, combine, window, starts: None, may_slide };
        if greed_is_exact || !self.may_fit_each_time(&tree) {
            return false;
        }
        if gangs > MOST_GANGS {
            self.cut_corners = true;
            return false;
        }
        self.budget.cap(self.effort);
        self.work_per_hold = 0;
        if is_gapless || !first_is_best {
            tree.starts = Some(self.starts(&tree, gangs));
        }
        self.descend(&mut tree, window.start, 0)
    }

    /// Places the remaining gangs from `from` on. Of those that start together, the tasks come in
    /// order, so that no allocation is met twice.
    fn descend(&mut self, tree: &mut Tree, from: Timestamp, last_task: usize) -> bool {
        let Some(first) = tree.tasks.iter().position(|task| task.gangs > 0) else { return true };
        if !self.budget.spend(self.holds.len()) || !self.may_fit(tree, tree.window.since(from)) {
            return false;
        }
        let busy_until = self.span(0).map(|span| span.end);
        let latest = if tree.combine == Combine::OrderNoGap { busy_until } else { None };
        let after = if tree.combine.is_ordered() { first + 1 } else { tree.tasks.len() };
        for index in first..after {
            let task = tree.tasks[index].clone();
            let mut open = tree.window.since(from).since(task.not_before);
            if tree.combine.is_ordered() && index != last_task {
                open = open.since(busy_until.unwrap_or(from));
            }
            let opens = open.start;
            while task.gangs > 0
                && let Some(slot) = self.first_slot(&task, open, Direction::Forward)
                && latest.is_none_or(|latest| slot.start <= latest)
            {
                if slot.start > from || index >= last_task {
                    tree.tasks[index].gangs -= 1;
                    if self.try_seatings(tree, (index, &task), slot, opens) {
                        return true;
                    }
                    tree.tasks[index].gangs += 1;
                }
                let Some(next) = self.next_start(tree, slot.start) else { break };
                open = open.since(next);
            }
        }
        false
    }

    /// Goes on from each way to seat one gang in the slot.
    fn try_seatings(
        &mut self,
        tree: &mut Tree,
        (index, task): (usize, &Task),
        slot: Interval,
        opens: Timestamp,
    ) -> bool {
        let before = Interval::new(self.grid.round_down(slot.start - Duration::TICK), slot.start);
        for site in 0..self.pool.sites(task).len() {
            let rooms = match &self.pool.sites(task)[site][..] {
                [] => smallvec![(None, task.gang)],
                site => self.pool.rooms(site, task, slot, u32::MAX, &mut self.budget),
            };
            let mut seating = fill(&rooms, task.gang, Seats::new());
            while let Some(seats) = seating
                && self.budget.spend(rooms.len())
            {
                let has_room =
                    |&(node, count)| self.pool.room_on(node, before, &task.size) >= count;
                let was_tried_earlier =
                    tree.may_slide && before.start >= opens && seats.iter().all(has_room);
                let step = |agent: &mut Self| {
                    let taken = agent.take_and_repeat(task, slot, &seats, task.gang);
                    // Only the first occurrence is seated in every way.
                    agent.cut_corners |= agent.shifts.is_some() && agent.pool.has_nodes();
                    taken && agent.descend(tree, slot.start, index)
                };
                if !was_tried_earlier && self.attempt(step) {
                    return true;
                }
                seating = next_seating(&rooms, seats);
            }
        }
        false
    }

    fn next_start(&self, tree: &Tree, after: Timestamp) -> Option<Timestamp> {
        let given = tree.starts.as_ref()?.range((Bound::Excluded(after), Bound::Unbounded)).next();
        let own = self.intervals(0).map(|held| held.end).filter(|end| *end > after);
        own.chain(given.copied()).min()
    }

    fn starts(&mut self, tree: &Tree, gangs: u32) -> BTreeSet<Timestamp> {
        let window = tree.window;
        // A rule or a later occurrence can make any instant the one to start at.
        if self.is_bound() || self.shifts.is_some() {
            let all: BTreeSet<_> = self.grid.starts(window).take(MOST_STARTS + 1).collect();
            if all.len() <= MOST_STARTS {
                return all;
            }
            self.cut_corners = true;
        }
        let mut starts = BTreeSet::new();
        for timeline in self.pool.nodes.iter().chain([&self.pool.total]) {
            let steps = timeline.steps(window, MOST_STARTS);
            starts.extend(steps.iter().map(|(stretch, _)| self.grid.round_up(stretch.start)));
            self.cut_corners |= steps.len() == MOST_STARTS;
            if !self.budget.spend(steps.len()) {
                return starts;
            }
        }
        if tree.combine == Combine::OrderNoGap {
            self.add_chained_starts(&mut starts, tree, gangs);
        }
        starts
    }

    /// In a gapless chain, a gang may rest against something by way of the gangs next to it.
    fn add_chained_starts(&mut self, starts: &mut BTreeSet<Timestamp>, tree: &Tree, gangs: u32) {
        let lengths: BTreeSet<Duration> = tree.tasks.iter().map(|task| task.length).collect();
        let mut newest: Vec<_> = starts.iter().copied().collect();
        for _ in 1..gangs {
            if starts.len() > MOST_STARTS || !self.budget.spend(newest.len() * lengths.len()) {
                self.cut_corners = true;
                break;
            }
            let around = |at: Timestamp| lengths.iter().flat_map(move |by| [at - *by, at + *by]);
            newest = newest.into_iter().flat_map(around).collect();
            newest.retain(|start| tree.window.contains(*start) && starts.insert(*start));
        }
    }
}

/// Puts `left` more containers on the first of the nodes that `seats` does not list yet.
fn fill(rooms: &Seats, mut left: u32, mut seats: Seats) -> Option<Seats> {
    for &(node, room) in &rooms[seats.len()..] {
        if left == 0 {
            break;
        }
        seats.push((node, room.min(left)));
        left -= room.min(left);
    }
    (left == 0).then_some(seats)
}

/// Counts down like an odometer: the last node that can gives a container to those after it.
fn next_seating(rooms: &Seats, mut seats: Seats) -> Option<Seats> {
    let mut spare: u64 = rooms[seats.len()..].iter().map(|(_, room)| u64::from(*room)).sum();
    let mut behind = 0;
    loop {
        let (node, count) = seats.pop()?;
        if count > 0 && spare > 0 {
            seats.push((node, count - 1));
            return fill(rooms, behind + 1, seats);
        }
        spare += u64::from(rooms[seats.len()].1 - count);
        behind += count;
    }
}
