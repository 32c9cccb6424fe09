//! What must hold after every step, recounted from the stored rows.

use super::*;
use crate::model::Resources;

fn sum<'a>(sizes: impl Iterator<Item = &'a Resources>) -> Resources {
    let mut total = Resources::default();
    sizes.for_each(|size| total.add_times(size, 1));
    total
        .iter()
        .filter(|(_, amount)| *amount > 0)
        .map(|(resource, amount)| (resource.clone(), amount))
        .collect()
}

impl World {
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
            assert_eq!(scheduler.node(&node.name).unwrap().1, used);
            assert!(
                used.iter().all(|(resource, amount)| amount <= node.spec.capacity.get(resource)),
                "{} is overfull",
                node.name
            );
            assert!(!node.is_lost || used.is_empty());

            let id = scheduler.host_ids[&node.name];
            let mut on_hold = Vector::default();
            for (size, nodes) in scheduler.apps.values().filter_map(|app| app.hold.as_ref()) {
                on_hold.add(size, nodes.iter().filter(|held| **held == id).count() as i64);
            }
            assert_eq!(scheduler.hosts[id].on_hold, on_hold);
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
            assert_eq!(
                queue.wanting,
                members.iter().filter(|one| self.pending(one.id) > 0).count()
            );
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
