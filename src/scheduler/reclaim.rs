//! Clearing a node for the reservations that it is promised to, and for maintenance.

use std::cmp::Reverse;

use super::{Scheduler, amounts::Vector, containers::Held, nodes::NodeId};
use crate::model::{
    Policy, Timestamp,
    cluster::{ContainerId, ContainerState, Ending},
};

impl Scheduler {
    /// Makes sure that at each instant at which room is due, enough will have been killed by then.
    pub(super) fn clear_for_reservations(&mut self, node: NodeId) {
        let now = self.now;
        let host = &self.hosts[node];
        let seats =
            host.claims.iter().flat_map(|claim| claim.seats.iter().map(move |seat| (claim, seat)));
        let mut instants: Vec<_> = seats.filter_map(|(claim, seat)| claim.due(seat, now)).collect();
        instants.extend(host.outages.iter().map(|outage| outage.due.max(now)));
        instants.sort_unstable();
        instants.dedup();
        for due in instants {
            self.clear_by(node, due);
        }
        self.clear_booked_memory(node);
        self.clear_for_booked_work(node);
    }

    fn clear_by(&mut self, node: NodeId, due: Timestamp) {
        let (host, now) = (&self.hosts[node], self.now);
        let mut ids = host.containers.clone();
        ids.sort_unstable();
        // Each reservation's room then, less the containers that it will still shelter.
        let mut unused: Vec<_> = host.claims.iter().map(|claim| claim.room_at(due)).collect();
        let withheld = host.cleared_by(due);
        let mut load = withheld.clone();
        let (mut leaving, mut borrowers) = (Vec::new(), Vec::new());
        for held in ids
            .iter()
            .map(|id| &self.containers[id])
            .filter(|held| held.record.ends_at.is_none_or(|end| due < end))
        {
            let reservation = self.apps[&held.record.application].record.reservation;
            let claim = host.claims.iter().position(|claim| Some(claim.reservation) == reservation);
            match claim {
                Some(claim) if unused[claim].holds(&held.size) => unused[claim].add(&held.size, -1),
                // A holder keeps its whole slot, and is dealt with when that ends.
                Some(claim) if due > now && host.claims[claim].room_at(now).holds(&held.size) => {
                    continue;
                }
                // Those that outstay a reservation go first: borrowers were spared on the strength of that.
                _ if held.record.state == ContainerState::Stopping
                    || held.record.reservation.is_some() =>
                {
                    leaving.push(held)
                }
                _ => borrowers.push(held),
            }
            load.add(&held.size, 1);
        }
        for (claim, unused) in host.claims.iter().zip(&unused) {
            if claim.seats.iter().any(|seat| {
                seat.interval.contains(due) && claim.due(seat, now).is_some_and(|at| at <= due)
            }) {
                let spared = claim.room_at(due).above(&claim.room_due(due, now));
                load.add_vector(&unused.above(&spared), 1);
            }
        }
        let mut short = load.above(&host.capacity);
        // A node that has shrunk must not cost its borrowers more than the reservations need.
        let mut owed = host.owed(due);
        owed.add_vector(&withheld, 1);
        (0..self.columns.count())
            .for_each(|column| *short.at(column) = short.get(column).min(owed.get(column)));
        let mut victims = self.fewest(&mut short, leaving);
        victims.extend(self.fewest(&mut short, borrowers));
        victims.into_iter().for_each(|victim| self.stop(victim, Ending::Preempted, due));
    }

    /// As few containers as make up what is short, which is lowered by what they free.
    pub(super) fn fewest(
        &self,
        short: &mut Vector,
        mut candidates: Vec<&Held>,
    ) -> Vec<ContainerId> {
        // Among those that help as much, the cheapest to lose comes last.
        candidates.sort_by_cached_key(|held| {
            let app = &self.apps[&held.record.application];
            let drags_down = match app.find(&held.record) {
                Some(ask) if app.is_driver(ask) => app.containers.len() as u32,
                Some(ask) if app.record.request.job.is_some() => {
                    app.wants[ask].ask.gang.unwrap_or(1)
                }
                _ => 1,
            };
            let size = self.portion(&Vector::of(&held.size, 1), Policy::Fair).to_bits();
            Reverse((drags_down, app.record.priority, size, Reverse(held.record.id)))
        });
        let mut victims: Vec<&Held> = Vec::new();
        let needed = short.clone();
        while short.has_any() {
            let helps = |held: &Held| {
                let parts = held.size.iter().filter(|(column, _)| short.get(*column) > 0);
                parts
                    .map(|&(column, amount)| {
                        amount.min(short.get(column)) as f64 / needed.get(column) as f64
                    })
                    .sum::<f64>()
            };
            let best = (0..candidates.len())
                .max_by(|a, b| helps(candidates[*a]).total_cmp(&helps(candidates[*b])));
            let Some(best) = best.filter(|best| helps(candidates[*best]) > 0.0) else { break };
            victims.push(candidates.remove(best));
            short.add(&victims[victims.len() - 1].size, -1);
        }
        // A later pick may have made an earlier one needless.
        victims.retain(|held| {
            let is_needed = held
                .size
                .iter()
                .any(|&(column, amount)| needed.get(column) > 0 && short.get(column) + amount > 0);
            if !is_needed {
                held.size.iter().for_each(|&(column, amount)| *short.at(column) += amount);
            }
            is_needed
        });
        victims.into_iter().map(|held| held.record.id).collect()
    }
}
