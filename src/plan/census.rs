//! Counting a whole plan at once. Adding a million allocations to the timelines one by one searches
//! each tree for each of them; sorting all starts and ends once lets every timeline be written from
//! left to right.

use std::sync::Arc;

use super::{Plan, demand::Columns, quota::Accounts, timeline::Builder};
use crate::model::{
    Amount, Groups, Placement, PlanVersion, Reservation, Resources, Status, Terms, Timestamp,
};

/// The allocations that a plan with empty books is to count, whether or not they fit.
#[derive(Default)]
pub(super) struct Census {
    entries: Vec<Entry>,
    /// The sizes of containers, column after column.
    amounts: Vec<Amount>,
    /// The accounts of each allocation.
    payers: Vec<Accounts>,
    edges: Vec<Edge>,
}

/// One placement.
struct Entry {
    holds_room: bool,
    node: Option<u32>,
    payer: u32,
    /// Where the amounts of one container begin.
    size: usize,
    containers: u32,
}

struct Edge {
    at: Timestamp,
    entry: u32,
    is_end: bool,
}

impl Plan {
    /// A plan with stored reservations as they are, whether or not they fit. The next
    /// [`Self::advance`] takes up the series, the waitlist and those at risk.
    pub fn loaded(
        version: PlanVersion,
        groups: &Groups,
        reservations: Vec<Arc<Reservation>>,
        now: Timestamp,
    ) -> Self {
        let mut plan = Self::new(version, groups);
        let mut census = Census::default();
        for reservation in reservations {
            let Reservation { id, status, .. } = *reservation;
            let is_series = reservation.series.is_some();
            if !is_series {
                census.add(
                    &mut plan,
                    &reservation.terms,
                    &reservation.allocation,
                    status.is_at_risk(),
                );
            }
            if matches!(status, Status::Waiting | Status::AtRisk) {
                plan.retries.try_everyone(now);
            }
            if plan.agenda.insert(reservation, now) && is_series {
                plan.rolling.set(id, Timestamp::MIN);
            }
        }
        census.enter_in(&mut plan);
        plan
    }
}

impl Census {
    pub fn add(&mut self, plan: &mut Plan, terms: &Terms, allocation: &[Placement], at_risk: bool) {
        let payer = self.payers.len() as u32;
        self.payers.push(plan.quotas.accounts(&terms.owner));
        for alike in allocation.chunk_by(|a, b| std::ptr::eq(a.size(terms), b.size(terms))) {
            let size = self.add_size(&plan.columns, alike[0].size(terms));
            for placement in alike {
                let entry = self.entries.len() as u32;
                let node = plan.position(placement).map(|node| node as u32);
                let containers = placement.containers;
                self.entries.push(Entry { holds_room: !at_risk, node, payer, size, containers });
                self.edges.push(Edge { at: placement.start, entry, is_end: false });
                self.edges.push(Edge { at: placement.end, entry, is_end: true });
            }
        }
    }

    /// Returns where its amounts begin.
    fn add_size(&mut self, columns: &Columns, size: &Resources) -> usize {
        let first = self.amounts.len();
        self.amounts.resize(first + columns.count(), 0);
        for (resource, amount) in size.iter() {
            if let Some(column) = columns.find(resource) {
                self.amounts[first + column] = amount;
            }
        }
        first
    }

    pub fn enter_in(mut self, plan: &mut Plan) {
        let columns = plan.columns.count();
        let builders = |count| (0..count).map(|_| Builder::new(columns)).collect::<Vec<_>>();
        let mut total = Builder::new(columns);
        let mut nodes = builders(plan.free.nodes.len());
        let mut ledgers = builders(plan.quotas.count_accounts());

        self.edges.sort_unstable_by_key(|edge| edge.at);
        for Edge { at, entry, is_end } in self.edges {
            let Entry { holds_room, node, payer, size, containers } = self.entries[entry as usize];
            let amounts = &self.amounts[size..][..columns];
            // Both the pool and the ledgers go down with what is booked.
            let count = if is_end { i64::from(containers) } else { -i64::from(containers) };
            if holds_room {
                total.add_from(at, amounts, count);
                if let Some(node) = node {
                    nodes[node as usize].add_from(at, amounts, count);
                }
            }
            for account in &self.payers[payer as usize] {
                ledgers[*account].add_from(at, amounts, count);
            }
        }
        plan.free.take_booked(total.finish(), nodes.into_iter().map(Builder::finish));
        plan.quotas.set_ledgers(ledgers.into_iter().map(Builder::finish));
    }
}
