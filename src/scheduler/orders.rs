//! What a node reports, and what it is told. Both give whole states, so a message that is late,
//! lost or repeated does no harm.

use super::{
    Error, Result, Scheduler,
    state::{Grant, NodeId},
};
use crate::model::{
    Duration, NodeEvent, NodeName, ResourceName,
    cluster::{
        ApplicationId, ContainerId, ContainerState, Ending, Exit, Order, Orders, Phase, Report,
    },
    json_length,
};

/// How long a node that reports has to start a container.
const LAUNCH_LIMIT: Duration = Duration::MINUTE.times(10);
const MOST_LAUNCH_BYTES: usize = 8 << 20;

impl Scheduler {
    pub fn report(&mut self, name: &NodeName, report: &Report) -> Result<()> {
        let node = self.host_id(name)?;
        if self.hosts[node].record.spec.session != report.session {
            return Err(Error::OutOfStep(format!(
                "node {name} has registered again since, with another session"
            )));
        }
        self.hear_from(node);
        if self.hosts[node].record.is_lost {
            self.amend(node, NodeEvent::Returned, |record| record.is_lost = false);
        }
        for id in &report.running {
            if self.is_sent_to(node, *id) {
                self.started(*id);
            }
        }
        for exit in &report.ended {
            if self.is_sent_to(node, exit.id) {
                self.take_exit(node, exit, report);
            }
        }
        // A late report may be from before the exit.
        self.end_output(node, |id| !report.sending.contains(id) && !report.running.contains(id));
        self.note_booked_work_memory(node, report);
        self.expire_launches(node);
        Ok(())
    }

    fn is_sent_to(&self, node: NodeId, id: ContainerId) -> bool {
        self.containers.get(&id).is_some_and(|grant| grant.node == node && grant.is_sent)
    }

    fn take_exit(&mut self, node: NodeId, exit: &Exit, report: &Report) {
        if exit.exit_code.is_some() {
            self.started(exit.id);
        }
        if report.sending.contains(&exit.id) {
            self.sending.insert((node, exit.id), self.containers[&exit.id].record.application);
        }
        let ending = match report.yielded.iter().find(|one| one.id == exit.id) {
            Some(yielded) => {
                self.note_yielded(yielded);
                Ending::Preempted
            }
            None => Ending::Exited,
        };
        self.end(exit.id, ending, exit.exit_code);
    }

    fn note_booked_work_memory(&mut self, node: NodeId, report: &Report) {
        let offered = self.hosts[node].record.spec.capacity.get(&ResourceName::MEMORY);
        let memory = self.as_memory(report.booked_work_memory.unwrap_or(0).min(offered).max(0));
        if self.hosts[node].booked_work_memory != memory {
            self.hosts[node].booked_work_memory = memory;
            self.review_node(node);
        }
    }

    fn expire_launches(&mut self, node: NodeId) {
        let now = self.now;
        let is_overdue = |grant: &Grant| {
            grant.record.state == ContainerState::Delivered
                && grant.record.granted_at + LAUNCH_LIMIT <= now
        };
        for id in self.hosts[node].containers.clone() {
            if self.containers.get(&id).is_some_and(is_overdue) {
                self.stop(id, Ending::Expired, now);
            }
        }
    }

    /// Stops waiting for the output of those of a node's ended containers that are picked.
    pub(super) fn end_output(&mut self, node: NodeId, is_picked: impl Fn(&ContainerId) -> bool) {
        let on_node = (node, ContainerId(i64::MIN))..=(node, ContainerId(i64::MAX));
        let ended = self.sending.extract_if(on_node, |(_, id), _| is_picked(id));
        self.changes.output_ended.extend(ended.map(|(_, application)| application));
    }

    /// The application of a container, if this node may send output for it.
    pub fn application_of(&self, name: &NodeName, id: ContainerId) -> Option<ApplicationId> {
        let node = self.host_id(name).ok()?;
        let live = self.containers.get(&id).filter(|grant| grant.node == node);
        live.map(|grant| grant.record.application).or(self.sending.get(&(node, id)).copied())
    }

    /// Whether the node's orders are still those of that version.
    pub fn is_current(&self, name: &NodeName, version: u64) -> bool {
        self.host_id(name)
            .is_ok_and(|node| !self.hosts[node].has_news && self.hosts[node].version == version)
    }

    /// From now on the node is taken to have these containers, until it reports their end.
    pub fn orders(&mut self, name: &NodeName, epoch: i64) -> Result<Orders> {
        let node = self.host_id(name)?;
        let (containers, has_more) = self.first_orders(node);
        let shared_memory = self.shared_memory(node);
        let host = &mut self.hosts[node];
        host.told_memory = shared_memory;
        host.version += u64::from(std::mem::replace(&mut host.has_news, has_more));
        Ok(Orders {
            epoch,
            version: host.version,
            containers,
            shared_memory: host.told_memory,
            devices_out: host.record.devices_out.iter().copied().collect(),
        })
    }

    /// Each launch carries its whole ask, so some may have to wait until the first are running.
    fn first_orders(&mut self, node: NodeId) -> (Vec<Order>, bool) {
        let mut ids = self.hosts[node].containers.clone();
        ids.sort_unstable();
        let mut orders = Vec::new();
        let mut launch_bytes = 0;
        let mut has_more = false;
        for id in ids {
            let state = self.containers[&id].record.state;
            let is_launch = matches!(state, ContainerState::Granted | ContainerState::Delivered);
            if is_launch && launch_bytes > MOST_LAUNCH_BYTES {
                has_more = true;
            } else if let Some(order) = self.order(node, id) {
                launch_bytes += order.ask.as_ref().map_or(0, json_length);
                orders.push(order);
            }
        }
        (orders, has_more)
    }

    fn order(&mut self, node: NodeId, id: ContainerId) -> Option<Order> {
        let record = &self.containers[&id].record;
        if record.state == ContainerState::Granted {
            if !self.apps[&record.application].is_own(record) {
                return None;
            }
            self.deliver(id);
        }
        self.containers.get_mut(&id)?.is_sent = true;
        let grant = &self.containers[&id];
        let Grant { record, last_call, .. } = grant;
        let app = &self.apps[&record.application];
        let ask = app.find(record).map(|index| &app.wants[index].ask);
        let rank = record.index % ask.and_then(|ask| ask.gang).unwrap_or(1);
        let first = ContainerId(id.0 - i64::from(rank));
        let master = self.containers.get(&first).map_or(node, |leader| leader.node);
        let master = &self.hosts[master].record;
        let reservation = self.reservation_of(grant);
        let claim = reservation.and_then(|id| self.hosts[node].balance.claim(id));
        let is_new = record.state == ContainerState::Delivered;
        let slot_is_ending =
            app.timed.is_none() && claim.is_some_and(|claim| claim.is_ending(self.now));
        let phase = match record.ends_at {
            Some(end) if end <= self.now => Phase::Kill,
            Some(_) => Phase::Stop,
            None if slot_is_ending => Phase::Notice,
            None if last_call.is_some_and(|call| call.start <= self.now) => Phase::Notice,
            None => Phase::Run,
        };
        Some(Order {
            id,
            phase,
            application: record.application,
            attempt: record.attempt,
            owner: app.record.owner.clone(),
            account: app.record.account.clone(),
            ask: if is_new { ask.cloned() } else { None },
            index: record.index,
            rank,
            master: master
                .spec
                .address
                .as_ref()
                .map_or(master.name.to_string(), ToString::to_string),
            reservation,
            ends_at: self.end_of(grant),
            token: if is_new && app.is_own(record) { app.record.driver_token() } else { None },
        })
    }
}
