//! Which pod has which of a booking's containers, on one node.
//!
//! The cluster has no record of that, so each pass finds it out again. The outcome is put into the
//! terms of [`crate::delivery`], whose rules then say who must leave.

use super::pod::{Place, Pod, Role};
use crate::{
    delivery::{Balance, Berth, Claim, Occupant, Owed, Standing},
    model::{
        Amount, NamespaceName, NodeSettings, ReservationId, ResourceName, Resources, Timestamp,
    },
};

/// The containers of one berth. Each takes one pod that is no larger.
pub struct Containers<'a> {
    pub reservation: ReservationId,
    pub namespace: &'a NamespaceName,
    pub berth: Berth,
    pub pods: Vec<&'a Pod>,
}

impl Containers<'_> {
    pub fn empty(&self) -> usize {
        self.berth.containers as usize - self.pods.len()
    }

    pub fn are_open_to(&self, pod: &Pod, now: Timestamp) -> bool {
        self.berth.interval.contains(now)
            && self.namespace.as_str() == pod.namespace
            && pod.reservation.is_none_or(|id| id == self.reservation)
    }

    /// A pod takes the smallest container that will do, and so leaves the large ones to the large.
    pub fn bulk(&self) -> [Amount; 3] {
        [ResourceName::GPU, ResourceName::CPU, ResourceName::MEMORY]
            .map(|name| self.berth.size.get(&name))
    }

    /// Each berth is a claim of its own, since a pod cannot use the rest of another's container.
    fn claim(&self, plan: &Owed) -> Claim<Resources> {
        let mut claim = Claim::new(self.reservation, plan.settings.grace);
        let mut asked = Resources::default();
        for pod in &self.pods {
            asked += &pod.size;
            if pod.is_bound() {
                claim.used += &pod.size;
            }
        }
        let mut room = asked.clone();
        room.add_times(&self.berth.size, self.empty() as i64);
        claim.add(&self.berth, room);
        claim.call_back(asked);
        claim
    }
}

/// One of a plan's nodes, with all that is booked and all who are there.
pub struct Matching<'a> {
    pub plan: &'a Owed,
    pub node: &'a NodeSettings,
    /// The smallest first.
    pub containers: Vec<Containers<'a>>,
    /// Who is there without a container.
    pub others: Vec<&'a Pod>,
    /// What nobody has, or is about to get.
    pub free: Resources,
}

impl<'a> Matching<'a> {
    pub fn new(plan: &'a Owed, node: &'a NodeSettings) -> Self {
        let free = node.capacity.clone();
        Self { plan, node, containers: Vec::new(), others: Vec::new(), free }
    }

    /// Takes in a pod that is on this node. Returns whether it has a container.
    pub fn add(&mut self, pod: &'a Pod, now: Timestamp) -> bool {
        self.free -= &pod.size;
        let is_matched = pod.role == Role::Tenant
            && self.find_container(pod, &mut vec![true; self.containers.len()], now);
        if !is_matched {
            self.others.push(pod);
        }
        is_matched
    }

    /// Pods change containers if that makes room, so that none is evicted for an unlucky order.
    fn find_container(&mut self, pod: &'a Pod, untried: &mut [bool], now: Timestamp) -> bool {
        let suits =
            |one: &Containers| one.are_open_to(pod, now) && one.berth.size.covers(&pod.size);
        if let Some(vacant) = self.containers.iter_mut().find(|one| one.empty() > 0 && suits(one)) {
            vacant.pods.push(pod);
            return true;
        }
        for index in 0..self.containers.len() {
            if !suits(&self.containers[index]) || !std::mem::take(&mut untried[index]) {
                continue;
            }
            for position in 0..self.containers[index].pods.len() {
                if self.find_container(self.containers[index].pods[position], untried, now) {
                    self.containers[index].pods[position] = pod;
                    return true;
                }
            }
        }
        false
    }

    /// Its claims are in the order of `containers`.
    pub fn balance(&self) -> Balance<Resources> {
        let mut used = Resources::default();
        for (pod, _) in self.present() {
            used += &pod.size;
        }
        Balance {
            nominal: self.node.capacity.clone(),
            capacity: self.node.capacity.clone(),
            used,
            claims: self.containers.iter().map(|one| one.claim(self.plan)).collect(),
            // Maintenance is cleared by `kubectl drain`.
            outages: Vec::new(),
        }
    }

    /// Who is on the node or has been sent there.
    pub fn present(&self) -> impl Iterator<Item = (&'a Pod, Standing)> {
        let booked = self.containers.iter().enumerate().flat_map(|(claim, containers)| {
            let sent = containers.pods.iter().filter(|pod| pod.place != Place::Waiting);
            sent.map(move |pod| (*pod, Standing::Booked(claim)))
        });
        booked.chain(self.others.iter().map(|pod| match pod.role {
            Role::Tenant => (*pod, Standing::Outstaying),
            _ => (*pod, Standing::Borrower),
        }))
    }

    /// The same, each known by its name and its `uid`.
    pub fn occupants(&self) -> impl Iterator<Item = Occupant<(&'a str, &'a str), Resources>> {
        self.present().map(|(pod, standing)| Occupant {
            id: (pod.name.as_str(), pod.uid.as_str()),
            gang: (pod.name.as_str(), pod.uid.as_str()),
            size: pod.size.clone(),
            loses: pod.size.clone(),
            standing,
            priority: pod.priority,
            since: pod.created_at,
            leaves_at: pod.leaves_at,
        })
    }
}
