//! Holding the containers that name no memory to what their node has to share.

use std::cmp::Reverse;

use super::{Worker, launch::shares_memory};
use crate::model::{
    Amount,
    cluster::{Ask, ContainerId, Phase},
};

/// With less than this, a command would be killed as it starts.
const NEXT_TO_NOTHING: Amount = 1 << 20;

struct Sharer {
    id: ContainerId,
    holds: Amount,
    is_booked: bool,
    phase: Phase,
}

impl Worker {
    fn sharers(&self) -> Vec<Sharer> {
        let Some(cgroups) = &self.launcher.cgroups else { return Vec::new() };
        let booked = self.orders.containers.iter().filter(|order| order.reservation.is_some());
        let booked: Vec<_> = booked.map(|order| order.id).collect();
        let sharers = self.containers.iter().filter_map(|(id, container)| {
            let holds = cgroups.shared_memory_of(&id.to_string())?;
            Some(Sharer {
                id: *id,
                holds,
                is_booked: booked.contains(id),
                phase: container.phase(),
            })
        });
        sharers.collect()
    }

    pub(super) fn booked_work_memory(&self) -> Option<Amount> {
        // A server that tells of no shared memory would refuse a report on it.
        self.orders.shared_memory?;
        let booked = self.sharers().into_iter().filter(|one| one.is_booked);
        booked.map(|one| one.holds).reduce(|a, b| a + b)
    }

    /// Others may have been granted the memory since this one was granted its room.
    pub(super) fn has_no_memory_for(&self, ask: &Ask) -> bool {
        shares_memory(ask)
            && self.orders.shared_memory.is_some_and(|shared| shared.now < NEXT_TO_NOTHING)
    }

    /// Whoever holds memory that is owed soon is stopped, and whoever holds what is owed or
    /// granted now is killed: borrowers first, and among them the largest.
    pub(super) fn share_memory(&mut self) {
        let Some(shared) = self.orders.shared_memory else { return };
        for (limit, phase) in [(shared.soon, Phase::Stop), (shared.now, Phase::Kill)] {
            let mut staying = self.sharers();
            staying.retain(|one| one.phase < phase);
            staying.sort_by_key(|one| (one.phase < Phase::Stop, one.is_booked, Reverse(one.holds)));
            let mut held: Amount = staying.iter().map(|one| one.holds).sum();
            for victim in staying {
                if held <= limit {
                    break;
                }
                held -= victim.holds;
                self.yielded.insert(victim.id);
                self.containers.entry(victim.id).and_modify(|container| container.enter(phase));
            }
        }
        // Until the victims are gone, a lower limit would have the kernel pick others.
        if self.sharers().iter().map(|one| one.holds).sum::<Amount>() <= shared.now
            && let Some(cgroups) = &self.launcher.cgroups
            && let Err(error) = cgroups.limit_shared_memory(shared.now)
        {
            tracing::debug!("{error:#}; it is tried again with the next orders");
        }
    }
}
