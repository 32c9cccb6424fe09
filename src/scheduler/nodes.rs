//! Nodes: joining, draining, getting lost and coming back.

use std::collections::BTreeSet;

use super::{
    Error, Result, Scheduler, Timer,
    state::{Grant, Host, NodeId, Vector},
};
use crate::model::{
    Event, Invalid, NodeEvent, NodeName,
    cluster::{Ending, Node, NodeSpec},
};

/// As many as a plan may have.
const MOST_NODES: usize = 20_000;

impl Scheduler {
    pub(super) fn host_id(&self, name: &NodeName) -> Result<NodeId> {
        self.host_ids.get(name).copied().ok_or_else(|| Error::NotFound(format!("node {name}")))
    }

    /// Adds a node, or resizes it. Returns whether it is new.
    pub fn register(&mut self, name: &NodeName, spec: NodeSpec) -> Result<bool> {
        spec.check()?;
        self.columns.check_count("capacity", &spec.capacity)?;
        let known = self.host_ids.get(name).copied();
        let node = match known {
            Some(node) => node,
            None => self.add_unknown(name)?,
        };
        let session = &self.hosts[node].record.spec.session;
        let is_leaving = session.is_some() && spec.session.is_none();
        if *session != spec.session {
            // What the old session was never told of can go to a new one.
            self.end_on(node, |grant| grant.is_sent || is_leaving);
        }
        let what = if known.is_none() {
            NodeEvent::Joined
        } else if self.hosts[node].record.is_lost {
            NodeEvent::Returned
        } else {
            NodeEvent::Changed
        };
        self.hear_from(node);
        self.amend(node, what, |record| {
            record.spec = spec;
            record.is_lost = false;
        });
        if is_leaving {
            // Its plan keeps it for as long as a silent node, since most stops are restarts.
            self.hosts[node].has_left = true;
            self.hosts[node].has_reported = false;
            self.drop_set_asides_on(node);
            self.reindex(node);
        } else if known.is_none() {
            self.review_maintenance();
        }
        Ok(known.is_none())
    }

    /// A new node begins as one that is lost and has nothing, and then returns like any other.
    fn add_unknown(&mut self, name: &NodeName) -> Result<NodeId> {
        if self.host_ids.len() == MOST_NODES {
            let detail = format!("a cluster may have at most {MOST_NODES} nodes");
            return Err(Invalid::new("name", detail).into());
        }
        Ok(self.add_host(Node {
            name: name.clone(),
            spec: NodeSpec::default(),
            is_drained: false,
            is_lost: true,
            devices_out: BTreeSet::new(),
            updated_at: self.now,
        }))
    }

    /// Takes a node, or one of its devices, out of service or back in.
    pub fn drain(&mut self, name: &NodeName, device: Option<u16>, is_out: bool) -> Result<()> {
        let node = self.host_id(name)?;
        let devices = &self.hosts[node].record.spec.devices;
        if is_out && device.is_some_and(|index| !devices.contains_key(&index)) {
            let detail = format!("node {name} has no device with that index");
            return Err(Invalid::new("device", detail).into());
        }
        let what = if is_out { NodeEvent::Drained } else { NodeEvent::Resumed };
        self.amend(node, what, |record| match device {
            None => record.is_drained = is_out,
            Some(index) if is_out => drop(record.devices_out.insert(index)),
            Some(index) => drop(record.devices_out.remove(&index)),
        });
        Ok(())
    }

    /// Forgets a node, and ends its containers.
    pub fn remove_node(&mut self, name: &NodeName) -> Result<()> {
        let node = self.host_id(name)?;
        self.lose(node);
        self.count_host_out(node);
        self.hosts[node].balance.nominal = Vector::default();
        self.host_ids.remove(name);
        self.changes.rows.nodes.retain(|node| node.name != *name);
        self.changes.rows.removed_nodes.push(name.clone());
        self.tell(Event::Node { what: NodeEvent::Removed, name: name.clone() });
        Ok(())
    }

    pub(super) fn add_host(&mut self, record: Node) -> NodeId {
        let node = self.hosts.len();
        self.host_ids.insert(record.name.clone(), node);
        self.hosts.push(Host::new(record));
        self.count_host_in(node);
        node
    }

    /// Changes what is on record of a node, and all that follows from that.
    pub(super) fn amend(&mut self, node: NodeId, what: NodeEvent, change: impl FnOnce(&mut Node)) {
        let mut record = self.hosts[node].record.clone();
        change(&mut record);
        if record == self.hosts[node].record {
            return;
        }
        record.updated_at = self.now;
        self.tell(Event::Node { what, name: record.name.clone() });
        self.changes.rows.nodes.push(record.clone());
        self.drop_bids(|bid| bid.held.contains(&node));
        self.count_host_out(node);
        self.hosts[node].record = record;
        self.count_host_in(node);
        self.alert(node);
        self.drop_set_asides_on(node);
        self.review_bookings_on(node);
    }

    /// Adds a node, as its record has it, to the total, to its rack and to the counts of tags.
    fn count_host_in(&mut self, node: NodeId) {
        let host = &mut self.hosts[node];
        host.balance.nominal = Vector::of(&self.columns.size(&host.record.spec.capacity), 1);
        host.balance.capacity = Vector::of(&self.columns.size(&host.record.usable()), 1);
        host.outlook.take();
        self.total += &host.balance.capacity;
        if let Some(rack) = &host.record.spec.rack {
            self.racks.entry(rack.clone()).or_default().insert(node);
        }
        for id in host.containers.clone() {
            let record = &self.containers[&id].record;
            self.add_tags(node, record.application, &record.shape.clone());
        }
        self.tree.is_stale = true;
        self.review_node(node);
    }

    fn count_host_out(&mut self, node: NodeId) {
        let host = &self.hosts[node];
        self.total -= &host.balance.capacity;
        if let Some(rack) = &host.record.spec.rack
            && let Some(members) = self.racks.get_mut(rack)
        {
            members.remove(&node);
            if members.is_empty() {
                self.racks.remove(rack);
            }
        }
        for id in host.containers.clone() {
            let record = &self.containers[&id].record;
            self.remove_tags(node, record.application, &record.shape.clone());
        }
        self.tree.is_stale = true;
        self.review_node(node);
    }

    pub(super) fn hear_from(&mut self, node: NodeId) {
        let host = &mut self.hosts[node];
        let was_watched = host.has_reported && self.now < host.lost_at;
        host.lost_at = self.now + self.node_timeout;
        if !was_watched {
            host.has_reported = true;
            host.has_left = false;
            self.wake(self.now + self.node_timeout, Timer::Silence(node));
            self.stir(|_| true);
            self.review_node(node);
        }
    }

    pub(super) fn check_silence(&mut self, node: NodeId) {
        match self.hosts[node].lost_at {
            lost_at if lost_at > self.now => self.wake(lost_at, Timer::Silence(node)),
            _ => self.lose(node),
        }
    }

    fn lose(&mut self, node: NodeId) {
        self.end_on(node, |_| true);
        self.amend(node, NodeEvent::Lost, |record| record.is_lost = true);
    }

    fn end_on(&mut self, node: NodeId, is_lost: impl Fn(&Grant) -> bool) {
        while let Some(&id) =
            self.hosts[node].containers.iter().rfind(|id| is_lost(&self.containers[*id]))
        {
            self.end(id, Ending::NodeLost, None);
        }
        self.end_output(node, |_| true);
    }

    /// Brings the index up to date with what is free on a node.
    #[inline]
    pub(super) fn reindex(&mut self, node: NodeId) {
        let host = &self.hosts[node];
        let mut free = if host.takes_work() { host.spare(self.now) } else { Vector::default() };
        free -= &host.set_aside;
        self.free.set(node, &free);
        self.begun.get_mut().note_change(node);
        self.touch_node(node);
    }

    /// The same where room may have come free or been claimed, so that the next pass looks at it.
    #[inline]
    pub(super) fn review_node(&mut self, node: NodeId) {
        self.reindex(node);
        self.touched.pass = true;
        if self.hosts[node].balance.is_spoken_for() {
            self.touched.contested.insert(node);
        }
    }

    /// Notes that a node has new orders.
    #[inline]
    pub(super) fn alert(&mut self, node: NodeId) {
        self.hosts[node].has_news = true;
        self.touch_node(node);
    }

    #[inline]
    fn touch_node(&mut self, node: NodeId) {
        if !std::mem::replace(&mut self.hosts[node].is_touched, true) {
            self.touched.nodes.push(node);
        }
    }
}
