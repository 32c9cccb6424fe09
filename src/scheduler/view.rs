//! What the scheduler shows of itself.

use std::collections::BTreeMap;

use super::{Result, Scheduler, amounts::Vector, tree::QueueId};
use crate::model::{
    NodeName, PlanName, QueuePath, QueueSettings, ReservationId, Resources, State, UserName,
    cluster::{ApplicationId, Node, NodeState},
};

#[derive(Debug, Clone, Default)]
pub struct QueueView {
    pub settings: QueueSettings,
    pub plan: Option<PlanName>,
    pub reservation: Option<(ReservationId, UserName)>,
    pub entitlement: Option<Resources>,
    /// Of it and all below it.
    pub used: Resources,
    pub pending: Resources,
    pub drivers: Resources,
    pub applications: u32,
}

#[derive(Debug, Clone)]
pub struct NodeLoad {
    pub node: Node,
    pub state: NodeState,
    pub used: Resources,
    pub containers: usize,
    pub in_maintenance: Resources,
}

impl Scheduler {
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.host_ids.values().map(|node| &self.hosts[*node].record)
    }

    pub fn node(&self, name: &NodeName) -> Result<NodeLoad> {
        let host = &self.hosts[self.host_id(name)?];
        Ok(NodeLoad {
            node: host.record.clone(),
            state: host.state(self.now),
            used: self.columns.resources(&host.used),
            containers: host.containers.len(),
            in_maintenance: self.columns.resources(&host.withheld_at(self.now)),
        })
    }

    /// What borrowers hold of a node that takes work, if anything.
    pub fn borrowed(&self, name: &NodeName) -> Option<Resources> {
        let host = &self.hosts[*self.host_ids.get(name)?];
        let mut borrowed = host.used.clone();
        host.claims.iter().for_each(|claim| borrowed.add_vector(&claim.used, -1));
        borrowed.add_vector(&self.least_borrowed_memory(host), 1);
        (host.takes_work() && borrowed.has_any()).then(|| self.columns.resources(&borrowed))
    }

    pub fn is_at_risk(&self, id: ReservationId) -> bool {
        let reservation = self.slots.get(&id).and_then(|slot| slot.reservation.as_ref());
        reservation.is_some_and(|reservation| reservation.status.is_at_risk())
    }

    pub fn reservations_at_work_on(&self, name: &NodeName) -> Vec<ReservationId> {
        let Some(node) = self.host_ids.get(name) else { return Vec::new() };
        if self.slots.is_empty() {
            return Vec::new();
        }
        let staying = self.staying_on(&self.hosts[*node]);
        staying.filter_map(|held| self.reservation_of(held)).collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = &QueuePath> {
        self.tree.ids.keys()
    }

    /// The settings that bear on a queue or a reservation's leaf, nearest first, each with its plan.
    pub fn lineage(
        &self,
        path: &QueuePath,
    ) -> impl Iterator<Item = (&QueueSettings, Option<&PlanName>)> {
        let queues =
            path.ancestry().filter_map(|path| Some(&self.tree[*self.tree.ids.get(&path)?]));
        queues.map(|queue| (&queue.settings, queue.plan.as_ref()))
    }

    /// Whether the application has containers, may still get some, or has output on its way.
    pub fn is_at_work(&self, id: ApplicationId) -> bool {
        self.apps
            .get(&id)
            .is_some_and(|app| !app.record.state.is_over() || !app.containers.is_empty())
            || self.sending.values().any(|sender| *sender == id)
    }

    pub fn has_applications(&self, path: &QueuePath) -> bool {
        self.tree.ids.get(path).is_some_and(|id| self.tree[*id].load.applications > 0)
    }

    /// The tree, with a leaf for each active reservation.
    pub fn queues(&self) -> BTreeMap<QueuePath, QueueView> {
        let mut views = BTreeMap::<_, QueueView>::new();
        let mut show = |id: QueueId, reservation, entitlement| {
            let queue = &self.tree[id];
            let (mut used, mut pending) = (Vector::default(), Vector::default());
            for app in queue.members.iter().map(|member| &self.apps[member]) {
                used.add_vector(&app.usage, 1);
                app.wanted()
                    .for_each(|ask| pending.add(&app.wants[ask].size, app.pending(ask).into()));
            }
            let (settings, plan, drivers) = (
                queue.settings.clone(),
                queue.plan.clone(),
                self.columns.resources(&queue.drivers),
            );
            views.insert(
                queue.path.clone(),
                QueueView {
                    settings,
                    plan,
                    reservation,
                    entitlement,
                    drivers,
                    ..QueueView::default()
                },
            );
            for path in queue.path.ancestry() {
                let view = views.entry(path).or_default();
                view.used.add_times(&self.columns.resources(&used), 1);
                view.pending.add_times(&self.columns.resources(&pending), 1);
                view.applications += queue.members.len() as u32;
            }
        };
        self.tree.ids.values().for_each(|id| show(*id, None, None));
        for slot in self.slots.values() {
            if let Some(active) = slot
                .reservation
                .as_ref()
                .filter(|reservation| reservation.state(self.now) == State::Active)
            {
                show(
                    slot.leaf,
                    Some((active.id, active.terms.owner.clone())),
                    Some(active.entitlement(self.now)),
                );
            }
        }
        views
    }
}
