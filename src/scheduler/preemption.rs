//! Stopping the containers that [`crate::delivery`] says must leave.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    Scheduler,
    state::{Grant, Host, NodeId, Vector},
};
use crate::{
    delivery::{Amounts, Choice, Departure, Occupant, Standing, Withdrawal},
    model::cluster::{Cleared, ContainerId, Ending},
};

const CHOICE: Choice = Choice::LeastWork;

impl Scheduler {
    /// Clears the contested nodes for the reservations that they are promised to, and for maintenance.
    pub(super) fn clear_contested(&mut self) {
        while !self.touched.contested.is_empty() {
            let mut nodes = Vec::from_iter(std::mem::take(&mut self.touched.contested));
            // A gang that must leave one node may free all that is needed on others.
            if nodes.len() > 1 {
                nodes.sort_by_cached_key(|node| Reverse(self.greatest_loss_on(*node).to_bits()));
            }
            for node in nodes {
                for departure in self.departures_from(node) {
                    self.stop(departure.occupant, Ending::Preempted, departure.by);
                }
                self.clear_booked_memory(node);
                self.clear_for_booked_work(node);
            }
        }
    }

    fn departures_from(&self, node: NodeId) -> Vec<Departure<ContainerId>> {
        let host = &self.hosts[node];
        let occupants = self.grants_on(host).map(|grant| self.occupant(grant));
        host.balance.departures(occupants, CHOICE, self.now)
    }

    fn greatest_loss_on(&self, node: NodeId) -> f64 {
        let leaving = self.departures_from(node).into_iter().map(|departure| {
            self.occupant(&self.containers[&departure.occupant]).loss(&self.total, departure.by)
        });
        leaving.fold(0.0, f64::max)
    }

    /// Those of a node's containers that make up what is `short` at the least loss. It is lowered by
    /// what they free.
    pub(super) fn cheapest<'a>(
        &self,
        host: &Host,
        short: &mut Vector,
        candidates: impl IntoIterator<Item = &'a Grant>,
    ) -> Vec<ContainerId> {
        let occupants: Vec<_> = candidates.into_iter().map(|grant| self.occupant(grant)).collect();
        let victims =
            CHOICE.pick(short, [occupants.iter().collect()], &host.balance.nominal, self.now);
        victims.into_iter().map(|victim| victim.id).collect()
    }

    pub(super) fn occupant(&self, grant: &Grant) -> Occupant<ContainerId, Vector> {
        let app = &self.apps[&grant.record.application];
        let claims = &self.hosts[grant.node].balance.claims;
        let claim = self.reservation_of(grant).and_then(|reservation| {
            claims.iter().position(|claim| claim.reservation == reservation)
        });
        let standing = match claim {
            Some(claim) => Standing::Booked(claim),
            None if grant.record.reservation.is_some() => Standing::Outstaying,
            None => Standing::Borrower,
        };
        let (gang, loses) = app.lost_with(&grant.record, &grant.size);
        Occupant {
            id: grant.record.id,
            gang,
            loses,
            size: Vector::of(&grant.size, 1),
            standing,
            priority: app.record.priority,
            since: grant.record.granted_at,
            leaves_at: grant.record.ends_at,
        }
    }

    /// The unbooked work that would have to leave, if these began now.
    pub fn cleared_by(&self, withdrawals: &[Withdrawal]) -> Vec<Cleared> {
        let mut cleared = BTreeMap::new();
        for Withdrawal { node, part, .. } in withdrawals {
            let Ok(host) = self.host_id(node).map(|node| &self.hosts[node]) else { continue };
            let mut load = host.balance.used.clone();
            match part {
                Some(part) => load.add(&self.columns.known(part), 1),
                None => load += &host.balance.nominal,
            }
            let mut short = load.above(&host.balance.nominal);
            for victim in self.cheapest(host, &mut short, self.borrowers_on(host)) {
                let app = &self.apps[&self.containers[&victim].record.application].record;
                let one = Cleared {
                    application: app.id,
                    name: app.request.name.clone(),
                    owner: app.owner.clone(),
                    node: node.clone(),
                };
                cleared.insert((app.id, node), one);
            }
        }
        cleared.into_values().collect()
    }
}
