//! Carrying on after a restart. Usage is rebuilt from the stored containers, before any grant.

use std::sync::Arc;

use super::{Scheduler, Timer, containers::Held};
use crate::model::{
    Duration, ReservationId, Timestamp,
    cluster::{ApplicationId, Container, ContainerId, ContainerState, Stored},
};

/// Nodes may need a while to find a server that has been away.
const RETURN_TIME: Duration = Duration::MINUTE.times(3);

impl Scheduler {
    pub fn restored(stored: Stored, node_timeout: Duration, now: Timestamp) -> Self {
        let mut this = Self::new(node_timeout, now);
        (this.last_application, this.last_container) =
            (ApplicationId(stored.last_application), ContainerId(stored.last_container));
        for record in stored.nodes {
            let (node, lost_at) = (this.add_host(record), now + node_timeout.max(RETURN_TIME));
            this.hosts[node].lost_at = lost_at;
            this.wake(lost_at, Timer::Silence(node));
        }
        let ids: Vec<_> = stored.applications.iter().map(|record| record.id).collect();
        for record in stored.applications {
            let (id, has_called) = (record.id, record.progress.sequence.is_some());
            this.adopt(record);
            // The last answer is gone, so all that it may have held comes with the next.
            this.app_mut(id).mailbox.answer = has_called.then(|| {
                (Arc::default(), this.apps[&id].record.progress.told_until.unwrap_or(now))
            });
        }
        stored.containers.into_iter().for_each(|record| this.take_back(record));
        ids.into_iter().for_each(|id| this.review(id));
        this.take_changes();
        this
    }

    fn take_back(&mut self, record: Container) {
        let (id, application, state) = (record.id, record.application, record.state);
        let app =
            self.apps.get_mut(&application).expect("an application is stored with its containers");
        let is_for_driver = !app.is_own(&record) && record.attempt == app.record.attempt;
        match state {
            ContainerState::Ended => {
                return app.mailbox.ended.extend(is_for_driver.then_some(record));
            }
            ContainerState::Stopping => app.mailbox.stopping.extend(is_for_driver.then_some(id)),
            _ => app.mailbox.granted.extend(is_for_driver.then_some(id)),
        }
        app.containers.insert(id);
        let (node, size) =
            (self.host_ids[&record.node], self.columns.size(&record.shape.resources));
        self.hosts[node].containers.push(id);
        self.occupy(node, application, &size, &record.shape, 1);
        match record.ends_at {
            Some(kill_at) => self.wake(kill_at, Timer::Kill(node)),
            None => self.charge(application, &size, 1),
        }
        self.containers.insert(
            id,
            Held {
                record,
                node,
                size,
                is_sent: state != ContainerState::Granted,
                is_touched: false,
            },
        );
    }

    /// The reservations that applications wait for or run on.
    pub fn reservations(&self) -> impl Iterator<Item = ReservationId> {
        self.slots.keys().copied()
    }
}
