//! What a plan has free on each node over time, for those who decide what runs there.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Plan, agenda::Revision, demand::Columns, timeline::Timeline};
use crate::model::{Duration, Interval, NodeName, PlanSettings, Resources, Timestamp};

/// A cheap copy, on which things may be tried out. It knows a node by its position in the settings.
#[derive(Debug, Clone)]
pub struct Calendar {
    pub settings: Arc<PlanSettings>,
    revision: Revision,
    columns: Columns,
    nodes: Vec<Timeline>,
    positions: Arc<HashMap<NodeName, usize>>,
}

impl Plan {
    pub fn calendar(&self) -> Calendar {
        Calendar {
            settings: self.version.settings.clone(),
            revision: self.agenda.revision(),
            columns: self.columns.clone(),
            nodes: self.free.nodes.clone(),
            positions: self.free.positions.clone(),
        }
    }
}

impl Calendar {
    /// Whether the plan that it was taken from is still booked just so.
    pub fn is_current(&self, plan: &Plan) -> bool {
        Arc::ptr_eq(&self.settings, &plan.version.settings)
            && self.revision == plan.agenda.revision()
    }

    pub fn may_have_more_room_than(&self, earlier: &Self) -> bool {
        !Arc::ptr_eq(&self.settings, &earlier.settings)
            || self.revision.changes != earlier.revision.changes
    }

    /// The nodes that may be booked otherwise than in an earlier one with the same settings.
    pub fn changed_since(&self, earlier: &Self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|node| !self.nodes[*node].is_copy_of(&earlier.nodes[*node]))
    }

    pub fn position(&self, node: &NodeName) -> Option<usize> {
        self.positions.get(node).copied()
    }

    /// How many containers of that size a node has room for, all through the interval.
    pub fn room(&self, node: usize, interval: Interval, size: &Resources) -> u32 {
        self.columns.demand(size).map_or(0, |size| self.nodes[node].how_many(interval, &size))
    }

    /// The same, if those others were not there. Each is so many containers of a size.
    pub fn room_without<'a>(
        &self,
        node: usize,
        interval: Interval,
        size: &Resources,
        others: impl IntoIterator<Item = (Interval, &'a Resources, u32)>,
    ) -> u32 {
        let mut free = self.nodes[node].clone();
        for (held, size, count) in others {
            free.add(held, &self.columns.known(size), count.into());
        }
        self.columns.demand(size).map_or(0, |size| free.how_many(interval, &size))
    }

    /// The first instant of the interval at which a node has no room for one container of that size.
    pub fn first_full(
        &self,
        node: usize,
        interval: Interval,
        size: &Resources,
    ) -> Option<Timestamp> {
        let needs = self.columns.known(size).into_iter();
        let stretches = needs.flat_map(|need| self.nodes[node].short_stretches(need, interval, 1));
        stretches.map(|stretch| stretch.start).min()
    }

    /// Takes the room of so many containers, be it there or not. A negative count gives it back.
    pub fn take(&mut self, node: usize, interval: Interval, size: &Resources, count: i64) {
        self.nodes[node].add(interval, &self.columns.known(size), -count);
    }

    /// The first instant of the interval at which more of a node is taken than it has.
    pub fn first_overdrawn(&self, node: usize, interval: Interval) -> Option<Timestamp> {
        let short = |column| self.nodes[node].short_stretches((column, 0), interval, 1);
        (0..self.columns.count()).flat_map(short).map(|stretch| stretch.start).min()
    }

    /// It is negative where the node is overdrawn.
    pub fn free_at(&self, node: usize, instant: Timestamp) -> Resources {
        self.columns.resources(&self.nodes[node].amounts_at(instant))
    }

    /// When what is free on a node next changes.
    pub fn next_change(&self, node: usize, instant: Timestamp) -> Timestamp {
        self.nodes[node].at(instant).1
    }

    /// Each instant from `now` on at which more of a node is taken than at any before, with how much
    /// more. Maintenance counts as taken.
    pub fn rises(&self, node: usize, now: Timestamp) -> Vec<(Timestamp, Resources)> {
        let timeline = &self.nodes[node];
        let mut rises = Vec::new();
        for (column, mut least) in self.columns.known(&self.settings.nodes[node].capacity) {
            let mut rest = Interval::ALWAYS.since(now);
            while let Some(lower) = timeline.short_stretches((column, least), rest, 1).pop() {
                let free = timeline.least(Interval::starting(lower.start, Duration::TICK), column);
                let rise = (self.columns.name(column).clone(), least - free);
                rises.push((lower.start, Resources::from_iter([rise])));
                least = free;
                rest = rest.since(lower.start);
            }
        }
        rises
    }
}
