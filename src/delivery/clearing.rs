//! Who has to leave a node, and by when.

use std::cmp::Reverse;

use super::{Occupant, Place, Standing, room::Room};
use crate::model::{Resources, Timestamp};

/// Room that the seats of a node need at some point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// From this instant on, which may be now. Whoever is then in the way is killed.
    From(Timestamp),
    /// For tenants who came after their seats were lent. Whoever is in the way gets a whole grace period.
    Reclaimed,
}

impl<'a> Room<'a> {
    /// The room that is wanted and that no tenant is bound to yet.
    pub fn wanted(&self, now: Timestamp) -> Resources {
        let mut wanted = Resources::default();
        for seats in &self.seats {
            let unbound = seats.taken.iter().filter(|tenant| !tenant.is_bound());
            unbound.for_each(|tenant| wanted.add_times(&tenant.size, 1));
            if seats.are_kept(now) {
                wanted.add_times(&seats.size, seats.empty() as i64);
            }
        }
        wanted
            .iter()
            .filter(|(_, amount)| *amount > 0)
            .map(|(name, amount)| (name.clone(), amount))
            .collect()
    }

    /// Those without a seat who are in the way, each with the first need that they are in the way of.
    /// Only what they hold of a `wanted` resource counts.
    pub fn in_the_way(&self, wanted: &Resources, now: Timestamp) -> Vec<(&'a Occupant, Need)> {
        let mut starts: Vec<_> = self.seats.iter().map(|seats| seats.interval.start).collect();
        starts.retain(|start| *start > now);
        starts.sort_unstable();
        starts.dedup();
        let mut staying = self.others.clone();
        staying.sort_by_key(|one| {
            (
                one.leaves_at.is_some(),
                one.standing == Standing::Tenant,
                Reverse(one.priority),
                one.age(),
            )
        });
        let mut leaving = Vec::new();
        for need in
            [Need::From(now), Need::Reclaimed].into_iter().chain(starts.into_iter().map(Need::From))
        {
            let mut left = self.left_over(need, now);
            staying.retain(|one| {
                let fits =
                    wanted.iter().all(|(name, _)| one.size.get(name) <= left.get(name).max(0));
                if fits {
                    left.add_times(&one.size, -1);
                } else {
                    leaving.push((*one, need));
                }
                fits
            });
        }
        leaving
    }

    fn left_over(&self, need: Need, now: Timestamp) -> Resources {
        let at = if let Need::From(instant) = need { instant } else { now };
        let mut left = self.node.capacity.clone();
        for seats in self.seats.iter().filter(|seats| seats.interval.contains(at)) {
            let are_kept = seats.are_kept(now);
            left.add_times(&seats.size, if are_kept { -(seats.empty() as i64) } else { 0 });
            for tenant in &seats.taken {
                let is_reclaiming = !are_kept && tenant.place == Place::Waiting;
                left.add_times(&tenant.size, -i64::from(!is_reclaiming || need != Need::From(now)));
            }
        }
        left
    }
}
