//! Nodes: joining, draining, getting lost and coming back.

use std::collections::BTreeSet;

use super::{
    Error, Result, Scheduler, Timer, amounts::Vector, claims::Claim, containers::Held,
    maintenance::Outage,
};
use crate::model::{
    Event, Invalid, NodeEvent, NodeName, Timestamp,
    cluster::{ContainerId, Ending, Node, NodeSpec, NodeState, SharedMemory},
};

/// As many as a plan may have.
const MOST_NODES: usize = 20_000;

pub type NodeId = usize;

#[derive(Debug)]
pub struct Host {
    pub record: Node,
    /// What it has when it is wholly in service, and what it has now.
    pub nominal: Vector,
    pub capacity: Vector,
    /// By all of its containers, also those that are stopping.
    pub used: Vector,
    /// Kept for applications that need more than comes free at once.
    pub on_hold: Vector,
    pub claims: Vec<Claim>,
    pub outages: Vec<Outage>,
    /// What reservations' containers hold of the memory that they do not name.
    pub booked_work_memory: Vector,
    pub containers: Vec<ContainerId>,
    /// False from a restart, or from the stop of its worker, until it reports.
    pub has_reported: bool,
    pub has_left: bool,
    pub lost_at: Timestamp,
    /// Its orders differ from those last handed out, which had this version.
    pub has_news: bool,
    pub version: u64,
    pub told_memory: Option<SharedMemory>,
    pub is_touched: bool,
}

impl Host {
    pub fn takes_work(&self) -> bool {
        self.has_reported && self.record.state() == NodeState::Ready
    }

    /// Whether borrowers may have to leave it.
    #[inline]
    pub fn is_spoken_for(&self) -> bool {
        !(self.claims.is_empty() && self.outages.is_empty())
    }

    /// What is neither used nor kept for a reservation or maintenance. It is negative where borrowers must leave.
    #[inline]
    pub fn spare(&self, now: Timestamp) -> Vector {
        let mut spare = self.capacity.clone();
        spare.add_vector(&self.used, -1);
        if self.is_spoken_for() {
            spare.add_vector(&self.kept(now), -1);
            spare.add_vector(&self.withheld(), -1);
            spare.add_vector(&self.booked_work_memory, -1);
        }
        spare
    }
}

impl Scheduler {
    pub(super) fn host_id(&self, name: &NodeName) -> Result<NodeId> {
        self.host_ids.get(name).copied().ok_or_else(|| Error::NotFound(format!("node {name}")))
    }

    /// Adds a node, or resizes it. Returns whether it is new.
    pub fn register(&mut self, name: &NodeName, spec: NodeSpec) -> Result<bool> {
        spec.check()?;
        self.columns.check_room("capacity", &spec.capacity)?;
        let known = self.host_ids.get(name).copied();
        let node = match known {
            None if self.host_ids.len() == MOST_NODES => {
                return Err(Invalid::new(
                    "name",
                    format!("a cluster may have at most {MOST_NODES} nodes"),
                )
                .into());
            }
            None => {
                let (spec, devices_out) = (NodeSpec::default(), BTreeSet::new());
                self.add_host(Node {
                    name: name.clone(),
                    spec,
                    is_drained: false,
                    is_lost: true,
                    devices_out,
                    updated_at: self.now,
                })
            }
            Some(node) => node,
        };
        let session = &self.hosts[node].record.spec.session;
        let is_leaving = session.is_some() && spec.session.is_none();
        if *session != spec.session {
            // What the old session was never told of can go to a new one.
            self.end_on(node, |held| held.is_sent || is_leaving);
        }
        let what = if known.is_none() {
            NodeEvent::Joined
        } else if self.hosts[node].record.is_lost {
            NodeEvent::Returned
        } else {
            NodeEvent::Changed
        };
        self.hear_from(node);
        self.amend(node, what, |record| (record.spec, record.is_lost) = (spec, false));
        if is_leaving {
            // Its plan keeps it for as long as a silent node, since most stops are restarts.
            self.hosts[node].has_left = true;
            self.hosts[node].has_reported = false;
            self.drop_holds_on(node);
            self.refresh(node);
        } else if known.is_none() {
            self.review_maintenance();
        }
        Ok(known.is_none())
    }

    /// Takes a node, or one of its devices, out of service or back in.
    pub fn drain(&mut self, name: &NodeName, device: Option<u16>, is_out: bool) -> Result<()> {
        let node = self.host_id(name)?;
        if device.is_some_and(|index| {
            is_out && !self.hosts[node].record.spec.devices.contains_key(&index)
        }) {
            return Err(Invalid::new(
                "device",
                format!("node {name} has no device with that index"),
            )
            .into());
        }
        self.amend(node, if is_out { NodeEvent::Drained } else { NodeEvent::Resumed }, |record| {
            match device {
                None => record.is_drained = is_out,
                Some(index) if is_out => drop(record.devices_out.insert(index)),
                Some(index) => drop(record.devices_out.remove(&index)),
            }
        });
        Ok(())
    }

    /// Forgets a node, and ends what it holds.
    pub fn remove_node(&mut self, name: &NodeName) -> Result<()> {
        let node = self.host_id(name)?;
        self.lose(node);
        self.count_host(node, -1);
        self.hosts[node].nominal = Vector::default();
        self.host_ids.remove(name);
        self.changes.rows.nodes.retain(|node| node.name != *name);
        self.changes.rows.removed_nodes.push(name.clone());
        self.tell(Event::Node { what: NodeEvent::Removed, name: name.clone() });
        Ok(())
    }

    pub(super) fn add_host(&mut self, record: Node) -> NodeId {
        let node = self.hosts.len();
        self.host_ids.insert(record.name.clone(), node);
        self.hosts.push(Host {
            record,
            nominal: Vector::default(),
            capacity: Vector::default(),
            used: Vector::default(),
            on_hold: Vector::default(),
            claims: Vec::new(),
            outages: Vec::new(),
            booked_work_memory: Vector::default(),
            containers: Vec::new(),
            has_reported: false,
            has_left: false,
            lost_at: Timestamp::MIN,
            has_news: true,
            version: 0,
            told_memory: None,
            is_touched: false,
        });
        self.count_host(node, 1);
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
        self.count_host(node, -1);
        self.hosts[node].record = record;
        self.count_host(node, 1);
        self.alert(node);
        self.drop_holds_on(node);
        self.reseat_around(node);
    }

    fn count_host(&mut self, node: NodeId, sign: i32) {
        let host = &mut self.hosts[node];
        host.nominal = Vector::of(&self.columns.size(&host.record.spec.capacity), 1);
        host.capacity = Vector::of(&self.columns.size(&host.record.usable()), 1);
        self.total.add_vector(&host.capacity, sign.into());
        if let Some(rack) = &host.record.spec.rack {
            let members = self.racks.entry(rack.clone()).or_default();
            if sign > 0 {
                members.insert(node);
            } else if members.remove(&node) && members.is_empty() {
                self.racks.remove(rack);
            }
        }
        for id in host.containers.clone() {
            let record = &self.containers[&id].record;
            self.count_tags(node, record.application, &record.shape.clone(), sign);
        }
        self.tree.is_stale = true;
        self.freed(node);
    }

    pub(super) fn hear_from(&mut self, node: NodeId) {
        let host = &mut self.hosts[node];
        let was_watched = std::mem::replace(&mut host.lost_at, self.now + self.node_timeout)
            > self.now
            && host.has_reported;
        if !was_watched {
            host.has_reported = true;
            host.has_left = false;
            self.wake(self.now + self.node_timeout, Timer::Silence(node));
            self.freed(node);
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

    fn end_on(&mut self, node: NodeId, is_lost: impl Fn(&Held) -> bool) {
        while let Some(&id) =
            self.hosts[node].containers.iter().rfind(|id| is_lost(&self.containers[*id]))
        {
            self.end(id, Ending::NodeLost, None);
        }
        self.end_output(node, |_| true);
    }

    /// Brings the index up to date with a node's room.
    #[inline]
    pub(super) fn refresh(&mut self, node: NodeId) {
        let host = &mut self.hosts[node];
        let mut lendable = if host.takes_work() { host.spare(self.now) } else { Vector::default() };
        lendable.add_vector(&host.on_hold, -1);
        self.room.set(node, &lendable);
        if !std::mem::replace(&mut host.is_touched, true) {
            self.touched.nodes.push(node);
        }
    }

    /// The same where room may have come free, or been claimed.
    #[inline]
    pub(super) fn freed(&mut self, node: NodeId) {
        self.refresh(node);
        self.touched.pass = true;
        if self.hosts[node].is_spoken_for() {
            self.touched.contested.insert(node);
        }
    }

    /// Notes that a node has new orders.
    #[inline]
    pub(super) fn alert(&mut self, node: NodeId) {
        let host = &mut self.hosts[node];
        host.has_news = true;
        if !std::mem::replace(&mut host.is_touched, true) {
            self.touched.nodes.push(node);
        }
    }
}
