//! Holding the containers that name no memory to what their node has to share.

use std::{cmp::Reverse, time::Duration};

use super::{Worker, cgroup::Pool, launch::shares_memory};
use crate::model::{
    Amount,
    cluster::{ContainerId, Order, Phase, SharedMemory},
};

/// With less than this, a command would be killed as it starts.
const NEXT_TO_NOTHING: Amount = 1 << 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// A change by less than one such part of what booked work may hold waits for the next report.
const PARTS: Amount = 64;

struct Sharer {
    id: ContainerId,
    /// It stays in the pool that it started in, also when it moves on or off a reservation.
    pool: Pool,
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
            Pool::ALL.into_iter().find_map(|pool| {
                Some(Sharer {
                    id: *id,
                    pool,
                    holds: cgroups.shared_memory_of(pool, &id.to_string())?,
                    is_booked: booked.contains(id),
                    phase: container.phase(),
                })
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

    /// Has borrowers yield as booked work grows, until the server should hear how much it holds.
    pub(super) async fn watch_booked_work(&mut self, reported: Option<Amount>) {
        let Some((reported, shared)) = reported.zip(self.orders.shared_memory) else {
            return std::future::pending().await;
        };
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            self.share_memory();
            let change = self.booked_work_memory().unwrap_or(0) - reported;
            if change.abs() > shared.booked_now / PARTS {
                return;
            }
        }
    }

    /// Others may have been granted the memory since this borrower was granted its room.
    pub(super) fn has_no_memory_for(&self, order: &Order) -> bool {
        order.reservation.is_none()
            && order.ask.as_deref().is_some_and(shares_memory)
            && self.orders.shared_memory.is_some_and(|shared| shared.now < NEXT_TO_NOTHING)
    }

    /// Whoever holds memory that is owed soon is stopped, and whoever holds what is owed or
    /// granted now is killed.
    pub(super) fn share_memory(&mut self) {
        let Some(shared) = self.orders.shared_memory else { return };
        self.keep_within(shared.soon, shared.booked_soon, Phase::Stop);
        self.keep_within(shared.now, shared.booked_now, Phase::Kill);
        self.limit_pools(shared);
    }

    /// Borrowers go first, and among them the largest.
    fn keep_within(&mut self, for_all: Amount, for_booked: Amount, phase: Phase) {
        let mut staying = self.sharers();
        staying.retain(|one| one.phase < phase);
        staying.sort_by_key(|one| (one.is_booked, one.phase < Phase::Stop, Reverse(one.holds)));
        let mut held: Amount = staying.iter().map(|one| one.holds).sum();
        for victim in staying {
            let limit = if victim.is_booked { for_booked } else { for_all };
            if held <= limit {
                break;
            }
            held -= victim.holds;
            self.yielded.entry(victim.id).or_insert(victim.holds);
            self.containers.entry(victim.id).and_modify(|container| container.enter(phase));
        }
    }

    fn limit_pools(&self, shared: SharedMemory) {
        let Some(cgroups) = &self.launcher.cgroups else { return };
        let sharers = self.sharers();
        for pool in Pool::ALL {
            let members = || sharers.iter().filter(|one| one.pool == pool);
            let is_booked = pool == Pool::Booked || members().any(|one| one.is_booked);
            let limit = if is_booked { shared.booked_now } else { shared.now };
            // Until the victims are gone, a lower limit would have the kernel pick others.
            if members().map(|one| one.holds).sum::<Amount>() <= limit
                && let Err(error) = cgroups.limit_shared_memory(pool, limit)
            {
                tracing::debug!("{error:#}; it is tried again with the next orders");
            }
        }
    }
}
