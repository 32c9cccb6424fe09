//! Room over time: in total and, where a plan has nodes, on each of them.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    budget::Budget,
    demand::{Columns, Demand, times},
    direction::Direction,
    timeline::Timeline,
};
use crate::model::{
    CapacityChange, Duration, Interval, NodeName, PlanSettings, Resources, Timestamp,
};

/// Containers by the position of their node, which is `None` in a plan that is only a total.
pub type Seats = SmallVec<[(Option<usize>, u32); 1]>;

#[derive(Debug, Clone)]
pub struct Pool {
    pub total: Timeline,
    nodes: Vec<Timeline>,
    positions: Arc<HashMap<NodeName, usize>>,
}

impl Pool {
    /// All of a plan's capacity, with its changes.
    pub fn new(settings: &PlanSettings, columns: &Columns) -> Self {
        let over_time = |given: &Resources, node: Option<&NodeName>| {
            let changes = settings.capacity_changes.iter();
            capacity(
                columns,
                given,
                changes.filter(|c| c.node.is_none() || c.node.as_ref() == node),
            )
        };
        let nodes: Vec<_> =
            settings.nodes.iter().map(|node| over_time(&node.capacity, Some(&node.name))).collect();
        let mut total = match &settings.capacity {
            Some(given) => over_time(given, None),
            None => Timeline::new(columns.count()),
        };
        for (step, amounts) in
            nodes.iter().flat_map(|node| node.steps(Interval::ALWAYS, usize::MAX))
        {
            total.add(step, &amounts.into_iter().enumerate().collect(), 1);
        }
        let positions = settings.nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        Self { total, nodes, positions: Arc::new(positions) }
    }

    pub fn has_nodes(&self) -> bool {
        !self.nodes.is_empty()
    }

    pub fn position(&self, node: &NodeName) -> Option<usize> {
        self.positions.get(node).copied()
    }

    /// Adds so many containers' worth of room; a negative count takes it.
    #[inline]
    pub fn add(&mut self, interval: Interval, size: &Demand, count: i64, node: Option<usize>) {
        self.total.add(interval, size, count);
        if let Some(node) = node {
            self.nodes[node].add(interval, size, count);
        }
    }

    pub fn forget_before(&mut self, instant: Timestamp) {
        self.total.forget_before(instant);
        self.nodes.iter_mut().for_each(|node| node.forget_before(instant));
    }

    /// How many containers one node, or the total, has room for.
    pub fn room_on(&self, node: Option<usize>, slot: Interval, size: &Demand) -> u32 {
        node.map_or(&self.total, |node| &self.nodes[node]).how_many(slot, size)
    }

    /// Finds room for as many of `wanted` containers as there is, filling the first nodes first.
    pub fn seats(&self, slot: Interval, size: &Demand, wanted: u32, budget: &mut Budget) -> Seats {
        if !self.has_nodes() {
            return smallvec![(None, self.total.how_many(slot, size).min(wanted))];
        }
        let (mut seats, mut left) = (Seats::new(), wanted);
        for (position, node) in self.nodes.iter().enumerate() {
            budget.spend(1);
            let count = node.how_many(slot, size).min(left);
            if count > 0 {
                seats.push((Some(position), count));
                left -= count;
            }
            if left == 0 {
                break;
            }
        }
        seats
    }

    /// The first slot in which the nodes have room for `wanted` containers, each on one node
    /// throughout. It sweeps over the times at which some node gains room for one more.
    pub fn first_fit_on_nodes(
        &self,
        size: &Demand,
        wanted: u32,
        length: Duration,
        window: Interval,
        direction: Direction,
        budget: &mut Budget,
    ) -> Option<Interval> {
        let mut slot = direction.first_slot(window, length)?;
        let seats = self.seats(slot, size, wanted, budget);
        if seated(&seats) == wanted {
            return Some(slot);
        }
        // A node's count is the most that it can have until its next gain.
        let mut counts = vec![0; self.nodes.len()];
        let mut next_gain = vec![None; self.nodes.len()];
        let mut gains = BinaryHeap::new();
        let mut sum = 0_u64;
        let mut to_count: Vec<usize> = (0..self.nodes.len()).collect();
        let mut exact = true;
        while budget.spend(to_count.len()) {
            for position in to_count.drain(..) {
                let node = &self.nodes[position];
                let count = node.how_many(slot, size).min(wanted);
                sum = sum + u64::from(count) - u64::from(counts[position]);
                counts[position] = count;
                let rest = direction.from(slot, window);
                let gain = node.first_fit(&times(size, count + 1), length, rest, direction);
                if std::mem::replace(&mut next_gain[position], gain) != gain {
                    gains.extend(gain.map(|gain| Reverse((direction.rank(gain), position, gain))));
                }
            }
            match (sum >= wanted.into(), exact) {
                (true, true) => return Some(slot),
                (true, false) => to_count.extend((0..counts.len()).filter(|n| counts[*n] > 0)),
                (false, _) => {
                    let Reverse((_, position, gain)) = gains.pop()?;
                    slot = gain;
                    to_count.push(position);
                }
            }
            exact = sum >= wanted.into();
        }
        None
    }
}

pub fn seated(seats: &Seats) -> u32 {
    seats.iter().map(|(_, count)| count).sum()
}

/// One node's capacity, or the total's. An outage or too large a removal leaves zero, not less.
fn capacity<'a>(
    columns: &Columns,
    given: &Resources,
    changes: impl Iterator<Item = &'a CapacityChange>,
) -> Timeline {
    let outages = columns.count();
    let mut sum = Timeline::new(columns.count() + 1);
    sum.add(Interval::ALWAYS, &columns.known(given), 1);
    for change in changes {
        sum.add(change.interval(), &columns.known(&change.add), 1);
        sum.add(change.interval(), &columns.known(&change.remove), -1);
        sum.add(change.interval(), &smallvec![(outages, 1)], change.is_outage().into());
    }
    let mut capacity = Timeline::new(columns.count());
    for (step, amounts) in sum.steps(Interval::ALWAYS, usize::MAX) {
        if amounts[outages] == 0 {
            let left = amounts[..outages].iter().map(|amount| *amount.max(&0));
            capacity.add(step, &left.enumerate().collect(), 1);
        }
    }
    capacity
}
