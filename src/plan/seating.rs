//! Which nodes containers go on.
//!
//! Containers go where they fit most tightly, and of equals on the first nodes, which keeps whole
//! nodes open for large ones. Comparing every node would make a booking as slow as the plan is
//! large. But packing leaves the first nodes full and the last ones empty, so a bisection finds
//! the edge between them, and only the nodes around it and a sample of the full ones are compared.

use std::{cmp::Reverse, collections::BinaryHeap};

use smallvec::{SmallVec, smallvec};

use super::{budget::Budget, demand::times, direction::Direction, pool::Pool, scatter, task::Task};
use crate::model::{Amount, Interval};

/// Containers by the position of their node, which is `None` in a plan that is only a total.
pub type Seats = SmallVec<[(Option<usize>, u32); 1]>;

/// How many nodes are compared on either side of the edge, and how many more are sampled.
const COMPARED: usize = 12;
/// Room is compared in parts of a container, so that the tighter of two fits for one wins.
const PARTS: Amount = 16;

pub fn seated(seats: &Seats) -> u32 {
    seats.iter().map(|(_, count)| count).sum()
}

impl Pool {
    /// Finds room for as many of `wanted` containers as there is. No gang spans two sites.
    pub fn seats(&self, task: &Task, slot: Interval, wanted: u32, budget: &mut Budget) -> Seats {
        if !self.has_nodes() {
            return smallvec![(None, self.total.how_many(slot, &task.size).min(wanted))];
        }
        let sites = self.sites(task);
        let (mut seats, mut left) = (Seats::new(), wanted);
        for site in sites {
            let rooms = self.rooms(site, task, slot, left, budget);
            let mut here = seated(&rooms).min(left);
            here -= if sites.len() > 1 { here % task.gang } else { 0 };
            left -= here;
            for (node, room) in rooms {
                seats.extend((here > 0).then_some((node, room.min(here))));
                here -= room.min(here);
            }
            if left == 0 {
                break;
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
        let parts = |node: usize| {
            let each = task.size.iter().map(|&(column, each)| {
                self.nodes[node].least(slot, column).saturating_mul(PARTS) / each
            });
            each.min().unwrap_or(0)
        };
        let near = if site.len() > 3 * COMPARED {
            site.partition_point(|node| parts(*node) < PARTS).saturating_sub(COMPARED)
        } else {
            0
        };
        // The sample differs from slot to slot, so that every hole is seen sooner or later.
        let stride = near.div_ceil(COMPARED).max(1);
        let offset = scatter(slot.start.millis() as u64) % stride;
        let order = (offset..near).step_by(stride).chain(near..site.len());
        let order = order.chain((0..near).rev().filter(|index| index % stride != offset));

        let (mut found, mut room) = (SmallVec::<[_; 3 * COMPARED]>::new(), 0);
        for (looked, node) in order.map(|index| site[index]).enumerate() {
            if looked >= 3 * COMPARED && room >= Amount::from(wanted) {
                break;
            }
            budget.spend(1);
            let parts = parts(node);
            if parts >= PARTS {
                found.push((parts, node));
                room += (parts / PARTS).min(wanted.into());
            }
        }
        found.sort_unstable();
        let count = |parts: Amount| (parts / PARTS).min(wanted.into()) as u32;
        found.into_iter().map(|(parts, node)| (Some(node), count(parts))).collect()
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
        if seated(&self.seats(task, slot, task.gang, budget)) == task.gang {
            return Some(slot);
        }
        let sites = self.sites(task).iter();
        let slots = sites.filter_map(|site| self.sweep(site, task, window, direction, budget));
        slots.min_by_key(|slot| direction.rank(*slot))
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
