//! The life of a container, and what its end means to its application.

use std::sync::Arc;

use super::{
    Scheduler, Timer,
    state::{Grant, Host, NodeId, Size, Vector},
};
use crate::model::{
    ReservationId, Timestamp,
    cluster::{
        ApplicationId, ApplicationState, Container, ContainerId, ContainerState, Ending, Shape,
    },
};

impl Scheduler {
    /// A node's containers, oldest first.
    pub(super) fn grants_on<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Grant> {
        host.containers.iter().map(|id| &self.containers[id])
    }

    /// Those of them that are not stopping.
    pub(super) fn staying_on<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Grant> {
        self.grants_on(host).filter(|grant| !grant.is_stopping())
    }

    /// Those of these that are on no reservation.
    pub(super) fn borrowers_on<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Grant> {
        self.staying_on(host).filter(|grant| self.reservation_of(grant).is_none())
    }

    /// The reservation whose room it has now.
    pub(super) fn reservation_of(&self, grant: &Grant) -> Option<ReservationId> {
        self.room_of(grant.record.application, grant.record.reservation)
    }

    /// The one that its application is on now, or else the job's own booking that it started on.
    fn room_of(
        &self,
        id: ApplicationId,
        started_on: Option<ReservationId>,
    ) -> Option<ReservationId> {
        let is_for_job = |id: &_| self.bookings.get(id).is_some_and(|one| one.job().is_some());
        self.apps[&id].record.reservation.or_else(|| started_on.filter(is_for_job))
    }

    /// Takes the room of one container on a node, which starts on that `booking` if it is a job's own.
    #[inline]
    pub(super) fn occupy(
        &mut self,
        node: NodeId,
        id: ApplicationId,
        size: &Size,
        shape: &Shape,
        booking: Option<ReservationId>,
    ) {
        self.add_tags(node, id, shape);
        self.change_use(node, id, booking, |used| used.add(size, 1));
    }

    /// Gives it back.
    #[inline]
    pub(super) fn vacate(
        &mut self,
        node: NodeId,
        id: ApplicationId,
        size: &Size,
        shape: &Shape,
        booking: Option<ReservationId>,
    ) {
        self.remove_tags(node, id, shape);
        self.change_use(node, id, booking, |used| used.subtract(size));
    }

    #[inline]
    fn change_use(
        &mut self,
        node: NodeId,
        id: ApplicationId,
        booking: Option<ReservationId>,
        change: impl Fn(&mut Vector),
    ) {
        change(&mut self.hosts[node].balance.used);
        if !self.hosts[node].balance.claims.is_empty()
            && let Some(reservation) = self.room_of(id, booking)
            && let Some(claim) = self.hosts[node].balance.claim_mut(reservation)
        {
            change(&mut claim.used);
        }
        self.reindex(node);
    }

    /// Makes containers of the room that has been taken on these nodes.
    #[inline]
    pub(super) fn grant(
        &mut self,
        id: ApplicationId,
        ask: usize,
        nodes: &[NodeId],
        booking: Option<ReservationId>,
    ) {
        let app = self.apps.get_mut(&id).expect("it has just had its turn");
        let count = nodes.len() as u32;
        let want = &mut app.wants[ask];
        let first = match app.record.progress.requeued.pop_first() {
            Some(gang) => gang * count,
            None => {
                want.granted += count;
                want.granted - count
            }
        };
        want.failures = 0;
        app.starving_since = self.now;
        let size = want.size.clone();
        if app.is_driver(ask) && !app.record.progress.is_charged {
            app.record.progress.is_charged = true;
            self.tree[app.queue].drivers.add(&size, 1);
        }
        for (index, &node) in (first..).zip(nodes) {
            self.add_container(id, ask, index, node, booking);
        }
        self.charge(id, &size, count);
        self.review(id);
    }

    #[inline]
    fn add_container(
        &mut self,
        application: ApplicationId,
        ask: usize,
        index: u32,
        node: NodeId,
        booking: Option<ReservationId>,
    ) {
        self.last_container.0 += 1;
        let id = self.last_container;
        let app = self.apps.get_mut(&application).expect("it has just had its turn");
        let host = &mut self.hosts[node];
        let plan = match (app.record.reservation, &app.timed) {
            (Some(_), _) => None,
            (None, Some(timed)) => Some(&timed.plan),
            (None, None) => self.node_plans.get(&host.record.name),
        };
        let record = Container {
            id,
            application,
            attempt: app.record.attempt,
            index,
            shape: Arc::clone(&app.wants[ask].shape),
            node: host.record.name.clone(),
            plan: plan.or(self.tree[app.queue].plan.as_ref()).cloned(),
            reservation: app.record.reservation.or(booking),
            state: ContainerState::Granted,
            ending: None,
            exit_code: None,
            granted_at: self.now,
            started_at: None,
            ends_at: None,
        };
        let size = app.wants[ask].size.clone();
        let grant = Grant { record, node, size, is_sent: false, last_call: None, is_touched: true };
        self.containers.insert(id, grant);
        let has_limit = app.record.request.time_limit.is_some();
        self.touched.containers.push(id);
        host.containers.push(id);
        app.containers.insert(id);
        // A node hears of a driver's container only once the driver has.
        if app.has_own() && ask == 0 {
            self.alert(node);
        } else {
            app.mailbox.granted.push(id);
        }
        if has_limit {
            self.set_time_limit(id);
        }
    }

    #[inline]
    fn touch_container(&mut self, id: ContainerId) -> &mut Grant {
        let grant = self.containers.get_mut(&id).expect("only live containers change");
        if !std::mem::replace(&mut grant.is_touched, true) {
            self.touched.containers.push(id);
        }
        grant
    }

    #[inline]
    pub(super) fn deliver(&mut self, id: ContainerId) -> &Grant {
        let grant = self.touch_container(id);
        if grant.record.state == ContainerState::Granted {
            grant.record.state = ContainerState::Delivered;
        }
        grant
    }

    pub(super) fn started(&mut self, id: ContainerId) {
        if self.containers[&id].record.started_at.is_none() {
            let now = self.now;
            let record = &mut self.touch_container(id).record;
            record.started_at = Some(now);
            if record.state == ContainerState::Delivered {
                record.state = ContainerState::Running;
            }
        }
    }

    /// Has a container stopped, and killed at `kill_at` at the latest.
    pub(super) fn stop(&mut self, id: ContainerId, ending: Ending, kill_at: Timestamp) {
        let Some(grant) = self.containers.get(&id) else { return };
        if !grant.is_sent {
            return self.end(id, ending, None);
        } else if grant.record.ends_at.is_some_and(|end| end <= kill_at) {
            return;
        }
        let grant = self.touch_container(id);
        let before = grant.record.clone();
        let node = grant.node;
        let size = grant.size.clone();
        grant.record.state = ContainerState::Stopping;
        grant.record.ends_at = Some(kill_at);
        grant.record.ending.get_or_insert(ending);
        self.alert(node);
        self.wake(kill_at, Timer::Kill(node));
        if before.state != ContainerState::Stopping {
            let app = self.app_mut(before.application);
            if ending == Ending::Preempted && !app.is_own(&before) {
                app.mailbox.stopping.push(id);
            }
            self.discharge(before.application, &size);
            self.react(&before, ending, kill_at);
            self.review(before.application);
        }
    }

    pub(super) fn kill_overdue(&mut self, node: NodeId) {
        let is_overdue = |grant: &Grant| grant.record.ends_at.is_some_and(|end| end <= self.now);
        if self.grants_on(&self.hosts[node]).any(is_overdue) {
            self.alert(node);
        }
    }

    /// Frees a container's room. If nobody had been told of it, its ask is given back in this
    /// same step, and since a container ends once, that happens once.
    #[inline]
    pub(super) fn end(&mut self, id: ContainerId, ending: Ending, exit_code: Option<i32>) {
        let Some(Grant { mut record, node, size, is_sent, last_call, .. }) =
            self.containers.remove(&id)
        else {
            return;
        };
        let application = record.application;
        let was = record.state;
        record.exit_code = exit_code;
        record.ends_at = Some(self.now);
        let ending = *record.ending.get_or_insert(ending);
        let host = &mut self.hosts[node];
        host.containers.retain(|other| *other != id);
        host.has_news |= is_sent;
        self.vacate(node, application, &size, &record.shape, record.reservation);
        if let Some(last_call) = last_call {
            self.drop_time_limit(id, last_call);
        }
        if !self.desks.is_empty() {
            self.note_end_for_jobs(node, record.reservation);
        }
        self.touched.pass = true;
        if self.hosts[node].balance.is_spoken_for() {
            self.touched.contested.insert(node);
        }
        let app = self.app_mut(application);
        app.containers.remove(&id);
        let queue = app.queue;
        if was != ContainerState::Stopping {
            self.discharge(application, &size);
            self.react(&record, ending, self.now + self.tree.grace(queue));
        }
        record.state = ContainerState::Ended;
        let app = self.app_mut(application);
        if app.record.request.job.is_some() {
            if ending == Ending::Preempted {
                self.note_lost_run(&record);
            }
            self.review_gang(&record);
        } else if was != ContainerState::Granted
            && !app.is_own(&record)
            && record.attempt == app.record.attempt
        {
            app.mailbox.ended.push(record.clone());
        }
        self.changes.rows.containers.push(record);
        self.review(application);
    }

    /// What follows when a container is first known to be going. `container` has its old state.
    #[inline]
    fn react(&mut self, container: &Container, ending: Ending, kill_at: Timestamp) {
        let id = container.application;
        let app = self.app_mut(id);
        let Some(ask) = app.find(container) else { return };
        if app.record.state.is_over() {
            return;
        }
        let is_own_fault = ending == Ending::Exited;
        if app.record.request.job.is_some() {
            let (gang, members) = app.gang_of(container);
            if (is_own_fault && container.exit_code == Some(0))
                || !app.record.progress.broken.insert(gang)
            {
                return;
            }
            let members: Vec<_> = app.containers.range(members).copied().collect();
            if self.close_attempt(container, ending) {
                for member in members {
                    self.stop(member, Ending::Aborted, kill_at);
                }
            }
        } else if container.state == ContainerState::Granted {
            app.wants[ask].granted -= 1;
        } else if app.is_driver(ask) && is_own_fault && container.exit_code == Some(0) {
            self.finish(id, ApplicationState::Succeeded, Some(0), None);
        } else if app.is_driver(ask) && self.close_attempt(container, ending) {
            self.next_attempt(id, kill_at);
        }
    }

    /// A broken gang queues again once all of it is gone, so that it never runs twice at once.
    fn review_gang(&mut self, container: &Container) {
        let app = self.app_mut(container.application);
        let (gang, members) = app.gang_of(container);
        if app.containers.range(members).next().is_none()
            && app.record.progress.broken.remove(&gang)
        {
            app.record.progress.requeued.insert(gang);
        }
        if !app.record.state.is_over() && app.containers.is_empty() && app.pending(0) == 0 {
            self.finish(container.application, ApplicationState::Succeeded, Some(0), None);
        }
    }
}
