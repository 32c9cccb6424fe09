//! What must hold after every step, recounted from the stored rows.

use super::*;
use crate::model::{
    CapacityChange, Interval, NodeSettings, Placement, ResourceName, Resources, cluster::NodeState,
};

fn sum<'a>(sizes: impl Iterator<Item = &'a Resources>) -> Resources {
    let mut total = Resources::default();
    for size in sizes {
        total += size;
    }
    total.positive()
}

impl World {
    fn promised(&self, during: Interval) -> Vec<(Placement, Resources)> {
        let all = self.plans.values().flat_map(Plan::reservations);
        let sized = all.flat_map(|one| {
            one.owed_during(during)
                .map(|placement| (placement.clone(), placement.size(&one.terms).clone()))
        });
        sized.collect()
    }

    /// What all plans together have promised of a node at an instant.
    fn owed(&self, node: &NodeName, instant: Timestamp) -> Resources {
        let mut owed = Resources::default();
        for (placement, size) in self.promised(Interval::starting(instant, Duration::TICK)) {
            if placement.node.as_ref() == Some(node) {
                owed.add_times(&size, placement.containers.into());
            }
        }
        owed
    }

    fn is_in_maintenance(&self, node: &NodeName, instant: Timestamp) -> bool {
        let mut stated = self.plans.values().map(|plan| plan.version().settings.as_stated());
        stated.any(|plan| {
            let is_named = |change: &CapacityChange| match &change.node {
                Some(named) => named == node,
                None => plan.nodes.iter().any(|listed| listed.name == *node),
            };
            let mut outages = plan.capacity_changes.iter().filter(|change| change.is_outage());
            outages.any(|outage| is_named(outage) && outage.interval().contains(instant))
        })
    }

    /// What is promised is there, or is marked at risk. It holds once the plans know the nodes.
    pub(super) fn check_promises_are_true(&self) {
        for (placement, _) in self.promised(Interval::ALWAYS.since(self.now)) {
            let name = placement.node.as_ref().expect("what is promised is on a node");
            let instant = placement.start.max(self.now);
            assert!(
                self.nodes[name].usable().covers(&self.owed(name, instant)),
                "{name} is overbooked"
            );
            assert!(!self.is_in_maintenance(name, instant));
        }
        for (name, node) in &self.nodes {
            let is_out = self.is_in_maintenance(name, self.now);
            assert_eq!(self.scheduler.node(name).unwrap().state == NodeState::Maintenance, is_out);
            let memory = node.spec.capacity.get(&ResourceName::MEMORY);
            let is_all_booked =
                memory > 0 && self.owed(name, self.now).get(&ResourceName::MEMORY) == memory;
            for one in
                self.containers.values().filter(|one| one.node == *name && one.ending.is_none())
            {
                assert!(!is_out, "container {} runs in maintenance", one.id);
                assert!(!self.stopped.contains(name), "container {} is on a stopped node", one.id);
                let application = &self.applications[&one.application];
                let is_booked =
                    application.reservation.is_some() || application.request.time_limit.is_some();
                let names_memory = one.shape.resources.get(&ResourceName::MEMORY) > 0;
                assert!(
                    is_booked || names_memory || !is_all_booked,
                    "{} is in booked memory",
                    one.id
                );
            }
        }
    }

    /// An open slot in which nothing runs is not at risk beside nodes that its plan has free.
    pub(super) fn check_risks_are_real(&self) {
        for plan in self.plans.values() {
            let at_risk = plan.near().filter(|one| one.status.is_at_risk());
            for lost in at_risk.filter(|one| one.span.contains(self.now)) {
                let is_at_work = self
                    .nodes
                    .keys()
                    .any(|name| self.scheduler.reservations_at_work_on(name).contains(&lost.id));
                let stage = &lost.terms.stages[0];
                let rest = lost.span.since(self.now);
                let promised = self.promised(rest);
                let is_free = |node: &&NodeSettings| {
                    let mut changes = plan.settings().capacity_changes.iter();
                    promised
                        .iter()
                        .all(|(placement, _)| placement.node.as_ref() != Some(&node.name))
                        && !changes.any(|change| change.interval().overlaps(rest))
                        && node.capacity.covers(&stage.resources)
                };
                let free = plan.settings().nodes.iter().filter(is_free).count();
                assert!(
                    is_at_work || free < stage.containers as usize,
                    "{} is at risk for nothing",
                    lost.id
                );
            }
        }
    }

    /// The live bookings for a job on which nothing runs.
    pub(super) fn promises_to(&self, id: ApplicationId) -> Vec<&Arc<Reservation>> {
        let all = self.plans.values().flat_map(Plan::reservations);
        let own = all.filter(|one| one.terms.application == Some(id) && one.is_live(self.now));
        let live = self.containers.values().filter(|one| one.state != ContainerState::Ended);
        own.filter(|one| live.clone().all(|other| other.reservation != Some(one.id))).collect()
    }

    pub(super) fn check(&self) {
        let scheduler = &self.scheduler;
        let live: Vec<_> =
            self.containers.values().filter(|one| one.state != ContainerState::Ended).collect();
        assert!(
            live.len() == scheduler.containers.len()
                && live.iter().all(|one| **one == scheduler.containers[&one.id].record)
        );
        for node in scheduler.nodes() {
            let used = sum(live
                .iter()
                .filter(|one| one.node == node.name)
                .map(|one| &one.shape.resources));
            assert_eq!(scheduler.node(&node.name).unwrap().used, used);
            assert!(
                used.iter().all(|(resource, amount)| amount <= node.spec.capacity.get(resource)),
                "{} is overfull",
                node.name
            );
            assert!(!node.is_lost || used.is_empty());

            let id = scheduler.host_ids[&node.name];
            let mut set_aside = Vector::default();
            for one in scheduler.apps.values().filter_map(|app| app.set_aside.as_ref()) {
                set_aside
                    .add(&one.size, one.nodes.iter().filter(|node| **node == id).count() as i64);
            }
            assert_eq!(scheduler.hosts[id].set_aside, set_aside);
            assert_eq!(scheduler.hosts[id].held, Vector::default());
            for claim in &scheduler.hosts[id].balance.claims {
                let own = live.iter().filter(|one| {
                    let application = &self.applications[&one.application];
                    let is_for_job = scheduler.bookings[&claim.reservation].job().is_some();
                    let on = if is_for_job { one.reservation } else { application.reservation };
                    one.node == node.name && on == Some(claim.reservation)
                });
                assert_eq!(
                    scheduler.columns.resources(&claim.used),
                    sum(own.map(|one| &one.shape.resources))
                );
            }
        }
        let is_in = |application: &Application, path: &QueuePath| {
            !application.state.is_over()
                && application.reservation.is_none()
                && application.queue.ancestry().any(|above| above == *path)
        };
        for (path, id) in &scheduler.tree.ids {
            let charged = live.iter().filter(|one| {
                one.ending.is_none() && is_in(&self.applications[&one.application], path)
            });
            let queue = &scheduler.tree[*id];
            assert_eq!(
                scheduler.columns.resources(&queue.load.usage),
                sum(charged.map(|one| &one.shape.resources)),
                "{path}"
            );
            let members: Vec<_> =
                self.applications.values().filter(|one| is_in(one, path)).collect();
            assert_eq!(queue.load.applications as usize, members.len());
            let mut promised = Resources::default();
            let mut wanting = 0;
            for member in members {
                let mut pending = self.pending(member.id);
                for booking in self.promises_to(member.id) {
                    let stage = &booking.terms.stages[0];
                    promised.add_times(&stage.resources, stage.containers.into());
                    pending -= stage.containers;
                }
                wanting += usize::from(pending > 0);
            }
            assert_eq!(queue.wanting, wanting);
            assert_eq!(scheduler.columns.resources(&queue.load.promised), promised.positive());
        }
        for (path, view) in scheduler.queues() {
            let charged = self
                .applications
                .values()
                .filter(|one| !one.state.is_over() && one.queue == path && one.progress.is_charged);
            assert_eq!(
                view.drivers,
                sum(charged.map(|one| &one.request.driver.as_ref().unwrap().resources)),
                "{path}"
            );
        }
        for application in self.applications.values() {
            let own: Vec<_> = live.iter().filter(|one| one.application == application.id).collect();
            assert!(
                !application.state.is_over()
                    || own.iter().all(|one| one.state == ContainerState::Stopping)
            );
            let indexes: BTreeSet<_> = own.iter().map(|one| one.index).collect();
            assert!(
                application.request.job.is_none() || indexes.len() == own.len(),
                "a task of {} runs twice",
                application.id
            );
        }
    }
}
