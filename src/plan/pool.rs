//! Room over time: in total and, where a plan has nodes, on each of them.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::smallvec;

use super::{
    demand::{Columns, Demand},
    task::{Sites, Task},
    timeline::Timeline,
    vacancy::Vacancy,
};
use crate::model::{CapacityChange, Interval, NodeName, PlanSettings, Resources, Timestamp};

#[derive(Debug, Clone)]
pub struct Pool {
    pub total: Timeline,
    pub nodes: Vec<Timeline>,
    /// All nodes, as one site.
    anywhere: Sites,
    pub vacancy: Vacancy,
    pub positions: Arc<HashMap<NodeName, usize>>,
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
        nodes.iter().for_each(|node| total.add_all(node));
        let positions = settings.nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        let anywhere = [(0..nodes.len()).collect()].into();
        Self { total, nodes, anywhere, vacancy: Vacancy::default(), positions: Arc::new(positions) }
    }

    /// Makes this what is free of `capacity` under the bookings that left `free` of `before`.
    pub fn copy_bookings(&mut self, capacity: &Self, free: &Self, before: &Self) {
        let carried = |capacity, free: &Timeline, before| {
            let mut carried = free.clone();
            carried.subtract_all(before);
            carried.add_all(capacity);
            carried
        };
        self.total = carried(&capacity.total, &free.total, &before.total);
        for (name, new) in capacity.positions.iter() {
            if let Some(old) = free.position(name) {
                self.nodes[*new] =
                    carried(&capacity.nodes[*new], &free.nodes[old], &before.nodes[old]);
            }
        }
    }

    /// Takes what is booked, given negated for the total and for each node, from an unused pool.
    pub fn take_booked(&mut self, total: Timeline, nodes: impl Iterator<Item = Timeline>) {
        let rooms = [&mut self.total].into_iter().chain(&mut self.nodes);
        for (room, mut booked) in rooms.zip([total].into_iter().chain(nodes)) {
            booked.add_all(room);
            *room = booked;
        }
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
            self.add_on_node(node, interval, size, count);
        }
    }

    /// The same, and leaves the total alone.
    pub fn add_on_node(&mut self, node: usize, interval: Interval, size: &Demand, count: i64) {
        self.nodes[node].add(interval, size, count);
        self.vacancy.refresh(node, &self.nodes[node], interval);
    }

    pub fn forget_before(&mut self, instant: Timestamp) {
        self.total.forget_before(instant);
        self.vacancy.forget_before(instant);
        self.nodes.iter_mut().for_each(|node| node.forget_before(instant));
    }

    /// How many containers one node, or the total, has room for.
    pub fn room_on(&self, node: Option<usize>, slot: Interval, size: &Demand) -> u32 {
        node.map_or(&self.total, |node| &self.nodes[node]).how_many(slot, size)
    }

    pub fn sites<'a>(&'a self, task: &'a Task) -> &'a [Vec<usize>] {
        task.sites.as_ref().unwrap_or(&self.anywhere)
    }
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
