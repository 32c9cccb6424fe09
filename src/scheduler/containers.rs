//! The life of a container, and what its end means to its application.

use std::sync::Arc;

use super::{
    Scheduler, Timer,
    amounts::Size,
    nodes::{Host, NodeId},
};
use crate::model::{
    ReservationId, Timestamp,
    cluster::{
        ApplicationId, ApplicationState, Container, ContainerId, ContainerState, Ending, Shape,
    },
};

#[derive(Debug)]
pub struct Held {
    pub record: Container,
    pub node: NodeId,
    pub size: Size,
    /// Its node may have started it, so its room is free only when the node says so.
    pub is_sent: bool,
    pub is_touched: bool,
}

impl Scheduler {
    /// A node's containers, less those that are stopping.
    pub(super) fn staying_on<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Held> {
        let all = host.containers.iter().map(|id| &self.containers[id]);
        all.filter(|held| held.record.state != ContainerState::Stopping)
    }

    /// The reservation that its application is on now.
    pub(super) fn reservation_of(&self, held: &Held) -> Option<ReservationId> {
        self.apps[&held.record.application].record.reservation
    }

    /// Takes room on a node or, with a `sign` of -1, gives it back.
    #[inline]
    pub(super) fn occupy(
        &mut self,
        node: NodeId,
        application: ApplicationId,
        size: &Size,
        shape: &Shape,
        sign: i32,
    ) {
        let host = &mut self.hosts[node];
        host.used.add(size, sign.into());
        if !host.claims.is_empty() {
            let reservation = self.apps[&application].record.reservation;
            let claims =
                host.claims.iter_mut().filter(|claim| Some(claim.reservation) == reservation);
            claims.for_each(|claim| claim.used.add(size, sign.into()));
        }
        self.count_tags(node, application, shape, sign);
        self.refresh(node);
    }

    /// Makes containers of the room that has been taken on these nodes.
    #[inline]
    pub(super) fn grant(&mut self, id: ApplicationId, ask: usize, nodes: &[NodeId]) {
        let app = self.apps.get_mut(&id).expect("it has just had its turn");
        let (count, is_own) = (nodes.len() as u32, app.has_own() && ask == 0);
        let want = &mut app.wants[ask];
        let first =
            app.record.progress.requeued.pop_first().map(|gang| gang * count).unwrap_or_else(
                || {
                    want.granted += count;
                    want.granted - count
                },
            );
        (want.failures, app.starving_since) = (0, self.now);
        for (index, &node) in (first..).zip(nodes) {
            self.last_container.0 += 1;
            let record = Container {
                id: self.last_container,
                application: id,
                attempt: app.record.attempt,
                index,
                shape: Arc::clone(&want.shape),
                node: self.hosts[node].record.name.clone(),
                plan: self
                    .node_plans
                    .get(&self.hosts[node].record.name)
                    .filter(|_| app.record.reservation.is_none())
                    .or(self.tree[app.queue].plan.as_ref())
                    .cloned(),
                reservation: app.record.reservation,
                state: ContainerState::Granted,
                ending: None,
                exit_code: None,
                granted_at: self.now,
                started_at: None,
                ends_at: None,
            };
            app.containers.insert(record.id);
            app.mailbox.granted.extend((!is_own).then_some(record.id));
            self.hosts[node].containers.push(record.id);
            self.touched.containers.push(record.id);
            self.containers.insert(
                record.id,
                Held { record, node, size: want.size.clone(), is_sent: false, is_touched: true },
            );
        }
        let size = want.size.clone();
        if app.is_driver(ask) && !std::mem::replace(&mut app.record.progress.is_charged, true) {
            self.tree[app.queue].drivers.add(&size, 1);
        }
        nodes.iter().filter(|_| is_own).for_each(|node| self.alert(*node));
        self.charge(id, &size, count.into());
        self.review(id);
    }

    #[inline]
    fn touch_container(&mut self, id: ContainerId) -> &mut Held {
        let held = self.containers.get_mut(&id).expect("only live containers change");
        if !std::mem::replace(&mut held.is_touched, true) {
            self.touched.containers.push(id);
        }
        held
    }

    #[inline]
    pub(super) fn deliver(&mut self, id: ContainerId) -> &Held {
        let held = self.touch_container(id);
        if held.record.state == ContainerState::Granted {
            held.record.state = ContainerState::Delivered;
        }
        held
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
        let Some(held) = self.containers.get(&id) else { return };
        if !held.is_sent {
            return self.end(id, ending, None);
        } else if held.record.ends_at.is_some_and(|end| end <= kill_at) {
            return;
        }
        let held = self.touch_container(id);
        let (before, node, size) = (held.record.clone(), held.node, held.size.clone());
        (held.record.state, held.record.ends_at) = (ContainerState::Stopping, Some(kill_at));
        held.record.ending.get_or_insert(ending);
        self.alert(node);
        self.wake(kill_at, Timer::Kill(node));
        if before.state != ContainerState::Stopping {
            let app = self.app_mut(before.application);
            if ending == Ending::Preempted && !app.is_own(&before) {
                app.mailbox.stopping.push(id);
            }
            self.charge(before.application, &size, -1);
            self.react(&before, ending, kill_at);
            self.review(before.application);
        }
    }

    pub(super) fn kill_overdue(&mut self, node: NodeId) {
        if self.hosts[node]
            .containers
            .iter()
            .any(|id| self.containers[id].record.ends_at.is_some_and(|end| end <= self.now))
        {
            self.alert(node);
        }
    }

    /// Frees a container's room. If nobody had been told of it, its ask is given back in this
    /// same step, and since a container ends once, that happens once.
    #[inline]
    pub(super) fn end(&mut self, id: ContainerId, ending: Ending, exit_code: Option<i32>) {
        let Some(Held { mut record, node, size, is_sent, .. }) = self.containers.remove(&id) else {
            return;
        };
        let (application, was) = (record.application, record.state);
        (record.exit_code, record.ends_at) = (exit_code, Some(self.now));
        let ending = *record.ending.get_or_insert(ending);
        let host = &mut self.hosts[node];
        host.containers.retain(|other| *other != id);
        host.has_news |= is_sent;
        self.occupy(node, application, &size, &record.shape, -1);
        self.touched.pass = true;
        if self.hosts[node].is_spoken_for() {
            self.touched.contested.insert(node);
        }
        self.app_mut(application).containers.remove(&id);
        if was != ContainerState::Stopping {
            self.charge(application, &size, -1);
            self.react(&record, ending, self.now + self.tree.grace(self.apps[&application].queue));
        }
        record.state = ContainerState::Ended;
        let app = self.app_mut(application);
        if app.record.request.job.is_some() {
            self.settle_gang(&record);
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
        let Some(ask) = app.find(container).filter(|_| !app.record.state.is_over()) else { return };
        let is_own_fault = ending == Ending::Exited;
        if app.record.request.job.is_some() {
            let gang = app.gang_of(container);
            if (is_own_fault && container.exit_code == Some(0))
                || !app.record.progress.broken.insert(gang.0)
            {
                return;
            }
            let members: Vec<_> = app.containers.range(gang.1).copied().collect();
            if self.close_attempt(container, ending) {
                members.into_iter().for_each(|member| self.stop(member, Ending::Aborted, kill_at));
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
    fn settle_gang(&mut self, container: &Container) {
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
