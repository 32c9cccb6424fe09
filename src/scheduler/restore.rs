//! Carrying on after a restart. Usage is rebuilt from the stored containers, before any grant.

use std::sync::Arc;

use super::{Scheduler, Timer, state::Grant};
use crate::model::{
    Duration, ReservationId, Timestamp,
    cluster::{ApplicationId, Container, ContainerId, ContainerState, Stored},
};

/// Nodes may need a while to find a server that has been away.
const RETURN_TIME: Duration = Duration::MINUTE.times(3);

impl Scheduler {
    pub fn restored(stored: Stored, node_timeout: Duration, now: Timestamp) -> Self {
        let mut this = Self::new(node_timeout, now);
        this.last_application = ApplicationId(stored.last_application);
        this.last_container = ContainerId(stored.last_container);
        for record in stored.nodes {
            let node = this.add_host(record);
            let lost_at = now + node_timeout.max(RETURN_TIME);
            this.hosts[node].lost_at = lost_at;
            this.wake(lost_at, Timer::Silence(node));
        }
        let ids: Vec<_> = stored.applications.iter().map(|record| record.id).collect();
        for record in stored.applications {
            let id = record.id;
            let has_called = record.progress.sequence.is_some();
            this.adopt(record);
            // The last answer is gone, so all that it may have had comes with the next.
            if has_called {
                let app = this.app_mut(id);
                let told_until = app.record.progress.told_until.unwrap_or(now);
                app.mailbox.answer = Some((Arc::default(), told_until));
            }
        }
        for record in stored.containers {
            this.take_back(record);
        }
        for id in ids {
            this.review(id);
        }
        this.take_changes();
        this
    }

    fn take_back(&mut self, record: Container) {
        let id = record.id;
        let application = record.application;
        let state = record.state;
        let app =
            self.apps.get_mut(&application).expect("an application is stored with its containers");
        if !app.is_own(&record) && record.attempt == app.record.attempt {
            match state {
                ContainerState::Ended => app.mailbox.ended.push(record.clone()),
                ContainerState::Stopping => app.mailbox.stopping.push(id),
                _ => app.mailbox.granted.push(id),
            }
        }
        if state == ContainerState::Ended {
            return;
        }
        app.containers.insert(id);
        let node = self.host_ids[&record.node];
        let size = self.columns.size(&record.shape.resources);
        self.hosts[node].containers.push(id);
        self.occupy(node, application, &size, &record.shape, None);
        match record.ends_at {
            Some(kill_at) => self.wake(kill_at, Timer::Kill(node)),
            None => self.charge(application, &size, 1),
        }
        self.containers.insert(
            id,
            Grant {
                record,
                node,
                size,
                is_sent: state != ContainerState::Granted,
                last_call: None,
                is_touched: false,
            },
        );
        self.set_time_limit(id);
    }

    /// The reservations that applications wait for or run on.
    pub fn reservations(&self) -> impl Iterator<Item = ReservationId> {
        self.bookings.iter().filter(|(_, booking)| booking.leaf().is_some()).map(|(id, _)| *id)
    }
}
