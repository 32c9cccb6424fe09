//! Which nodes containers go on.
//!
//! Containers go where they fit most tightly, and of equals on the first nodes, which keeps whole
//! nodes open for large ones. Comparing every node would make a booking as slow as the plan is
//! large. But packing leaves the first nodes full and the last ones empty, so a bisection finds
//! the edge between them, and only the nodes around it and a sample of the full ones are compared.

use std::{cmp::Reverse, collections::BinaryHeap};

use smallvec::{SmallVec, smallvec};

use super::{
    budget::Budget,
    demand::times,
    direction::Direction,
    pool::Pool,
    task::Task,
    vacancy::{self, NodeMask},
};
use crate::model::{Amount, Interval, scatter};

/// Containers by the position of their node, which is `None` in a plan that is only a total.
pub type Seats = SmallVec<[(Option<usize>, u32); 1]>;

/// How many nodes are compared on either side of the edge, and how many more are sampled.
const COMPARED: usize = 12;
/// Up to so many nodes are quicker to ask than to keep track of.
const FEW: usize = 3 * COMPARED;
/// How many samples into a window a search is guided by them.
const GUIDED_STEPS: i64 = 64;
/// Room is compared in parts of a container, so that the tighter of two fits for one wins.
const PARTS: Amount = 16;

pub fn seated(seats: &Seats) -> u32 {
    seats.iter().map(|(_, count)| count).sum()
}

/// Every node of the site, beginning with the sample and those around the edge.
fn likeliest_first(site: &[usize], edge: usize, slot: Interval) -> impl Iterator<Item = usize> {
    let near = edge.saturating_sub(COMPARED);
    // The sample differs from slot to slot, so that every hole is seen sooner or later.
    let stride = near.div_ceil(COMPARED).max(1);
    let offset = scatter(slot.start.millis() as u64) % stride;
    let rest = (0..near).rev().filter(move |index| index % stride != offset);
    (offset..near).step_by(stride).chain(near..site.len()).chain(rest).map(|index| site[index])
}

impl Pool {
    /// Finds room for as many of `wanted` containers as there is. No gang spans two sites.
    pub fn seats(&self, task: &Task, slot: Interval, wanted: u32, budget: &mut Budget) -> Seats {
        if !self.has_nodes() {
            return smallvec![(None, self.total.how_many(slot, &task.size).min(wanted))];
        }
        let sites = self.sites(task);
        // Once the total is used up, no further node can have room.
        let mut seats = Seats::new();
        let mut left = wanted.min(self.total.how_many(slot, &task.size));
        for site in sites {
            if left == 0 {
                break;
            }
            let rooms = self.rooms(site, task, slot, left, budget);
            let mut here = seated(&rooms).min(left);
            if sites.len() > 1 {
                here -= here % task.gang;
            }
            left -= here;
            for (node, room) in rooms {
                if here == 0 {
                    break;
                }
                seats.push((node, room.min(here)));
                here -= room.min(here);
            }
        }
        seats
    }

    /// Nodes of a site with their room, the tightest first: enough for `wanted`, or else all.
    pub fn rooms(
        &self,
        site: &[usize],
        task: &Task,
        slot: Interval,
        wanted: u32,
        budget: &mut Budget,
    ) -> Seats {
        let mut found = SmallVec::<[_; FEW]>::new();
        let mut room = 0;
        let mut vacant = self.vacancy.known_during(self.nodes.len(), &task.size, slot);
        let edge = self.edge(site, task, slot, vacant.as_ref());
        for (looked, node) in likeliest_first(site, edge, slot).enumerate() {
            if looked >= FEW && room >= Amount::from(wanted) {
                break;
            }
            let is_sampled = looked >= FEW && site.len() > 2 * FEW;
            if is_sampled && looked == FEW {
                let step = vacancy::step(slot.length());
                vacant = step.map(|step| self.vacancy.during(&self.nodes, &task.size, slot, step));
            }
            let is_ruled_out = vacant.as_ref().is_some_and(|vacant| !vacant[node]);
            budget.spend(usize::from(!is_sampled || !is_ruled_out || looked % 32 == 0));
            let parts = if is_ruled_out { 0 } else { self.parts(node, task, slot) };
            if parts >= PARTS {
                found.push((parts, node));
                room += (parts / PARTS).min(wanted.into());
            }
        }
        found.sort_unstable();
        let count = |parts: Amount| (parts / PARTS).min(wanted.into()) as u32;
        found.into_iter().map(|(parts, node)| (Some(node), count(parts))).collect()
    }

    /// A node's room, in [`PARTS`] of a container.
    fn parts(&self, node: usize, task: &Task, slot: Interval) -> Amount {
        self.nodes[node].parts(slot, &task.size, PARTS)
    }

    /// Where in a large site the full nodes give way to those with room.
    fn edge(
        &self,
        site: &[usize],
        task: &Task,
        slot: Interval,
        vacant: Option<&NodeMask>,
    ) -> usize {
        let is_full = |node: &usize| {
            vacant.is_some_and(|vacant| !vacant[*node]) || self.parts(*node, task, slot) < PARTS
        };
        if site.len() > FEW { site.partition_point(is_full) } else { 0 }
    }

    /// The first slot in which the nodes have room for a gang, each container on one node
    /// throughout.
    pub fn first_fit_on_nodes(
        &self,
        task: &Task,
        window: Interval,
        direction: Direction,
        budget: &mut Budget,
    ) -> Option<Interval> {
        let slot = direction.first_slot(window, task.length)?;
        if task.gang == 1 {
            return self.first_fit_on_one(task, window, direction, budget);
        }
        if seated(&self.seats(task, slot, task.gang, budget)) == task.gang {
            return Some(slot);
        }
        let mut sweep = |window, may_have_room: &dyn Fn(&usize) -> bool| {
            budget.spend(1 + self.nodes.len() / 64);
            let slots = self.sites(task).iter().filter_map(|site| {
                let site: Vec<_> = site.iter().copied().filter(may_have_room).collect();
                self.sweep(&site, task, window, direction, budget)
            });
            slots.min_by_key(|slot| direction.rank(*slot))
        };
        let mut rest = window;
        for (stretch, vacant) in self.stretches(task, window, direction) {
            if let Some(slot) = sweep(stretch, &|node| vacant[*node]) {
                return Some(slot);
            }
            rest = direction.from(direction.reversed().first_slot(stretch, task.length)?, window);
            if rest.length() == task.length {
                return None;
            }
        }
        sweep(rest, &|_| true)
    }

    /// Asks the node at the edge, then those that the samples leave, and only then the rest. Each
    /// has only to beat the best so far, which soon leaves it little to search.
    fn first_fit_on_one(
        &self,
        task: &Task,
        window: Interval,
        direction: Direction,
        budget: &mut Budget,
    ) -> Option<Interval> {
        let first = direction.first_slot(window, task.length)?;
        let sites = self.sites(task);
        let mut asked = vec![false; self.nodes.len()];
        let mut best = None;
        // Returns the best so far if it comes no later than `sure`, up to which it has no rival.
        let mut ask = |nodes: &mut dyn Iterator<Item = usize>, sure: Interval| {
            budget.spend(1);
            for node in nodes {
                if best == Some(first) {
                    break;
                } else if std::mem::replace(&mut asked[node], true) {
                    continue;
                }
                budget.spend(1);
                let rest = best.map_or(window, |best| direction.reversed().from(best, window));
                best =
                    self.nodes[node].first_fit(&task.size, task.length, rest, direction).or(best);
            }
            best.filter(|best| direction.rank(*best) <= direction.rank(sure))
        };
        let known = self.vacancy.known_during(self.nodes.len(), &task.size, first);
        let edge = sites[0].get(self.edge(&sites[0], task, first, known.as_ref()));
        if let Some(slot) = ask(&mut edge.into_iter().copied(), first) {
            return Some(slot);
        }
        for (starts, vacant) in self.stretches(task, window, direction) {
            let mut candidates = sites.iter().flatten().copied().filter(|node| vacant[*node]);
            let last = direction.reversed().first_slot(starts, task.length)?;
            if let Some(slot) = ask(&mut candidates, last) {
                return Some(slot);
            } else if Some(last) == direction.reversed().first_slot(window, task.length) {
                return None;
            }
        }
        ask(&mut sites.iter().flatten().copied(), first);
        best
    }

    /// The beginning of a window as short, overlapping ones, each with the only nodes that may have
    /// room for a slot in it. A small plan has none.
    fn stretches(
        &self,
        task: &Task,
        window: Interval,
        direction: Direction,
    ) -> impl Iterator<Item = (Interval, NodeMask)> {
        let step = if self.nodes.len() > 2 * FEW { vacancy::step(task.length) } else { None };
        (0..GUIDED_STEPS).map_while(move |passed| {
            let step = step?;
            let slot_after = |steps| {
                direction.first_slot(direction.skip(step.times(steps), window), task.length)
            };
            let last = || direction.reversed().first_slot(window, task.length);
            let near = slot_after(passed)?;
            let far = slot_after(passed + 1).or_else(last)?;
            // Every slot from the one to the other covers what both do.
            Some((
                near.hull(far),
                self.vacancy.during(&self.nodes, &task.size, near.within(far), step),
            ))
        })
    }

    /// Goes through the times at which some node of the site gains room for one more container.
    fn sweep(
        &self,
        site: &[usize],
        task: &Task,
        window: Interval,
        direction: Direction,
        budget: &mut Budget,
    ) -> Option<Interval> {
        let Task { size, gang: wanted, length, .. } = task;
        let mut slot = direction.first_slot(window, *length)?;
        // A node's count is the most that it can have until its next gain.
        let mut counts = vec![0; site.len()];
        let mut next_gain = vec![None; site.len()];
        let mut gains = BinaryHeap::new();
        let mut sum = 0_u64;
        let mut to_count: Vec<usize> = (0..site.len()).collect();
        let mut exact = true;
        while budget.spend(to_count.len()) {
            for index in to_count.drain(..) {
                let node = &self.nodes[site[index]];
                let count = node.how_many(slot, size).min(*wanted);
                sum = sum + u64::from(count) - u64::from(counts[index]);
                counts[index] = count;
                let rest = direction.from(slot, window);
                let gain = node.first_fit(&times(size, count + 1), *length, rest, direction);
                if std::mem::replace(&mut next_gain[index], gain) != gain {
                    gains.extend(gain.map(|gain| Reverse((direction.rank(gain), index, gain))));
                }
            }
            let is_enough = sum >= u64::from(*wanted);
            match (is_enough, exact) {
                (true, true) => return Some(slot),
                (true, false) => to_count.extend((0..counts.len()).filter(|n| counts[*n] > 0)),
                (false, _) => {
                    let Reverse((_, index, gain)) = gains.pop()?;
                    slot = gain;
                    to_count.push(index);
                }
            }
            exact = is_enough;
        }
        None
    }
}
