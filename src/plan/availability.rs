//! Capacity against what is reserved, over time.

use std::sync::Arc;

use super::{Plan, demand::Columns, pool::Pool, timeline::Timeline};
use crate::model::{Interval, NodeName, PlanVersion, Reservation, Resources, Timestamp};

/// The most steps in one answer. Copying more would hold up the plan's bookings.
pub const MOST_STEPS: usize = 100_000;

/// A stretch in which nothing changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Availability {
    pub interval: Interval,
    pub capacity: Resources,
    pub free: Resources,
}

impl Availability {
    /// With over four resources, an answer has fewer steps in proportion.
    pub fn most_steps(resources: usize) -> usize {
        MOST_STEPS * 4 / resources.max(4)
    }
}

impl Plan {
    /// For time that is still to come. It gives up one step after [`Availability::most_steps`].
    pub fn availability(&self, interval: Interval) -> Vec<Availability> {
        steps(&self.columns, &self.capacity.total, &self.free.total, interval)
    }

    /// The most of each resource that is booked on a node at any time from now on.
    pub fn most_promised_on(&self, node: &NodeName, now: Timestamp) -> Resources {
        let Some(node) = self.free.position(node) else { return Resources::default() };
        let mut taken = self.free.nodes[node].clone();
        taken.subtract_all(&self.capacity.nodes[node]);
        let most = |column| -taken.least(Interval::ALWAYS.since(now), column);
        self.columns.resources(&(0..self.columns.count()).map(most).collect::<Vec<_>>())
    }
}

/// For time that has passed, from what the store kept: the versions of one plan, oldest first,
/// and its reservations.
pub fn past_availability(
    versions: &[PlanVersion],
    reservations: &[Arc<Reservation>],
    interval: Interval,
) -> Vec<Availability> {
    let mut named = Resources::default();
    versions.iter().for_each(|version| named.add_times(&version.settings.nominal(), 0));
    let columns = Columns::of(&named);
    let mut capacity = Timeline::new(columns.count());
    let ends = versions.iter().skip(1).map(|next| next.updated_at).chain([Timestamp::MAX]);
    for (index, (version, end)) in versions.iter().zip(ends).enumerate() {
        let start = if index == 0 { Timestamp::MIN } else { version.updated_at };
        let in_force = Interval::new(start, end).within(interval);
        let pool = Pool::new(&version.settings, &columns);
        for (step, amounts) in pool.total.steps(in_force, usize::MAX) {
            capacity.add(step, &amounts.into_iter().enumerate().collect(), 1);
        }
    }
    let mut free = capacity.clone();
    for reservation in reservations {
        for one in reservation.occurrences(interval) {
            // A series has later versions for other reasons, so its last does not say since when.
            if one.at_risk && reservation.series.is_some() {
                continue;
            }
            let held_until = if one.at_risk { reservation.updated_at } else { Timestamp::MAX };
            for placement in &one.allocation {
                let size = columns.known(placement.size(&reservation.terms));
                let held = placement.interval().until(held_until);
                free.add(held, &size, -i64::from(placement.containers));
            }
        }
    }
    steps(&columns, &capacity, &free, interval)
}

fn steps(
    columns: &Columns,
    capacity: &Timeline,
    free: &Timeline,
    interval: Interval,
) -> Vec<Availability> {
    let mut steps = Vec::new();
    if interval.is_empty() {
        return steps;
    }
    let most = Availability::most_steps(columns.count());
    for (stretch, capacity) in capacity.steps(interval, most + 1) {
        let capacity = columns.resources(&capacity);
        let parts = free.steps(stretch, most + 1 - steps.len());
        steps.extend(parts.into_iter().map(|(interval, free)| Availability {
            interval,
            capacity: capacity.clone(),
            free: columns.resources(&free),
        }));
    }
    steps
}
