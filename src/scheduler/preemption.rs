//! Stopping the containers that [`crate::delivery`] says must leave.

use std::collections::BTreeMap;

use super::{
    Scheduler,
    state::{Grant, Host, NodeId, Vector},
};
use crate::{
    delivery::{Amounts, Choice, Occupant, Standing, Withdrawal},
    model::cluster::{Cleared, ContainerId, Ending},
};

const CHOICE: Choice = Choice::Fewest;

impl Scheduler {
    /// Clears a node for the reservations that it is promised to, and for maintenance.
    pub(super) fn clear(&mut self, node: NodeId) {
        let host = &self.hosts[node];
        let occupants = self.grants_on(host).map(|grant| self.occupant(grant));
        for departure in host.balance.departures(occupants, CHOICE, self.now) {
            self.stop(departure.occupant, Ending::Preempted, departure.by);
        }
        self.clear_booked_memory(node);
        self.clear_for_booked_work(node);
    }

    /// As few of a node's containers as make up what is `short`, which is lowered by what they free.
    pub(super) fn fewest<'a>(
        &self,
        host: &Host,
        short: &mut Vector,
        candidates: impl IntoIterator<Item = &'a Grant>,
    ) -> Vec<ContainerId> {
        let occupants: Vec<_> = candidates.into_iter().map(|grant| self.occupant(grant)).collect();
        let victims = CHOICE.pick(short, [occupants.iter().collect()], &host.balance.nominal);
        victims.into_iter().map(|victim| victim.id).collect()
    }

    fn occupant(&self, grant: &Grant) -> Occupant<ContainerId, Vector> {
        let app = &self.apps[&grant.record.application];
        let claims = &self.hosts[grant.node].balance.claims;
        let claim = app.record.reservation.and_then(|reservation| {
            claims.iter().position(|claim| claim.reservation == reservation)
        });
        let standing = match claim {
            Some(claim) => Standing::Booked(claim),
            None if grant.record.reservation.is_some() => Standing::Outstaying,
            None => Standing::Borrower,
        };
        Occupant {
            id: grant.record.id,
            size: Vector::of(&grant.size, 1),
            standing,
            priority: app.record.priority,
            takes_down: app.lost_with(&grant.record),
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
            for victim in self.fewest(host, &mut short, self.borrowers_on(host)) {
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
