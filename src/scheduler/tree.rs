//! The queues, and what each is guaranteed and limited to.
//!
//! A reservation's leaf hangs outside the tree: what it is owed comes off the top, and no queue's
//! limit applies to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashMap;

use super::{
    Scheduler,
    amounts::{Columns, Vector},
    app::UserId,
    line::Line,
};
use crate::delivery::Owed;
use crate::model::{
    Amount, AtEnd, Duration, Percent, PlanName, Policy, QueuePath, QueueSettings, Queues,
    ReservationId, Timestamp, cluster::ApplicationId,
};

pub type QueueId = usize;
pub const ROOT: QueueId = 0;

#[derive(Debug)]
pub struct Queue {
    pub path: QueuePath,
    pub parent: Option<QueueId>,
    pub children: Vec<QueueId>,
    pub settings: QueueSettings,
    /// Set on a plan's queue and its leaves.
    pub plan: Option<PlanName>,
    pub at_end: AtEnd,
    pub reservation: Option<ReservationId>,
    /// It has been removed, and stays only until its applications end.
    pub is_retired: bool,
    pub guarantee: Vec<(usize, Amount)>,
    pub maximum: Vec<(usize, Amount)>,
    pub user_limit: Vec<(usize, Amount)>,
    /// Of it and all below it.
    pub load: Load,
    pub users: HashMap<UserId, Load>,
    /// How many applications in and below it want more.
    pub wanting: usize,
    /// Its own applications, and what their drivers are charged.
    pub members: BTreeSet<ApplicationId>,
    pub drivers: Vector,
    pub line: Line,
    /// The one application that holds room, and when next to think about that.
    pub holder: Option<ApplicationId>,
    pub next_hold: Timestamp,
    /// This pass has looked at it, and has found that nothing more in it can be served.
    pub is_visited: bool,
    pub is_spent: bool,
    /// Its place in its parent's turns, unless its usage has changed since.
    pub rank: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Load {
    pub usage: Vector,
    pub applications: i32,
    pub running: i32,
}

#[derive(Debug)]
pub struct Tree {
    queues: Vec<Queue>,
    vacant: Vec<QueueId>,
    pub ids: BTreeMap<QueuePath, QueueId>,
    /// The amounts behind guarantees and limits must be worked out again.
    pub is_stale: bool,
}

impl std::ops::Index<QueueId> for Tree {
    type Output = Queue;

    fn index(&self, id: QueueId) -> &Queue {
        &self.queues[id]
    }
}

impl std::ops::IndexMut<QueueId> for Tree {
    fn index_mut(&mut self, id: QueueId) -> &mut Queue {
        &mut self.queues[id]
    }
}

impl Tree {
    pub fn new() -> Self {
        let mut tree =
            Self { queues: Vec::new(), vacant: Vec::new(), ids: BTreeMap::new(), is_stale: true };
        tree.add(QueuePath::root(), None);
        tree
    }

    /// A reservation's leaf has no parent, and is not found by its path.
    pub fn add(&mut self, path: QueuePath, reservation: Option<ReservationId>) -> QueueId {
        let parent =
            path.parent().filter(|_| reservation.is_none()).map(|parent| self.ensure(parent));
        let queue = Queue {
            path: path.clone(),
            parent,
            children: Vec::new(),
            settings: QueueSettings::default(),
            plan: None,
            at_end: AtEnd::Move,
            reservation,
            is_retired: false,
            guarantee: Vec::new(),
            maximum: Vec::new(),
            user_limit: Vec::new(),
            load: Load::default(),
            users: HashMap::default(),
            wanting: 0,
            members: BTreeSet::new(),
            drivers: Vector::default(),
            line: Line::default(),
            holder: None,
            next_hold: Timestamp::MIN,
            is_visited: false,
            is_spent: false,
            rank: None,
        };
        let id = self.vacant.pop().unwrap_or(self.queues.len());
        if id == self.queues.len() {
            self.queues.push(queue)
        } else {
            self.queues[id] = queue
        }
        self.ids.extend(reservation.is_none().then_some((path, id)));
        parent.into_iter().for_each(|parent| self.queues[parent].children.push(id));
        self.is_stale = true;
        id
    }

    /// A queue that is missing comes back as a retired one.
    pub fn ensure(&mut self, path: QueuePath) -> QueueId {
        self.ids.get(&path).copied().unwrap_or_else(|| {
            let id = self.add(path, None);
            self[id].is_retired = true;
            id
        })
    }

    /// Drops a retired queue once it holds nothing, and then likewise its parent.
    pub fn tidy(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        if queue.is_retired && queue.members.is_empty() && queue.children.is_empty() {
            queue.is_retired = false;
            self.vacant.push(id);
            if let Some(parent) = queue.parent {
                self.ids.remove(&queue.path);
                self.queues[parent].children.retain(|child| *child != id);
                self.tidy(parent);
            }
        }
    }

    /// The queue and all above it, nearest first.
    #[inline]
    pub fn ancestry(&self, id: QueueId) -> impl Iterator<Item = QueueId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    #[inline]
    pub fn climb(&mut self, id: QueueId, mut visit: impl FnMut(&mut Queue)) {
        let mut next = Some(id);
        while let Some(id) = next {
            visit(&mut self.queues[id]);
            next = self.queues[id].parent;
        }
    }

    /// The settings that bear on a queue, nearest first. A reservation's leaf has its plan's.
    pub fn lineage(&self, id: QueueId) -> impl Iterator<Item = &QueueSettings> {
        let queue = &self[id];
        let nearest = if queue.reservation.is_none() {
            Some(id)
        } else {
            queue.path.ancestry().skip(1).find_map(|path| self.ids.get(&path).copied())
        };
        self.ancestry(nearest.unwrap_or(ROOT)).map(|id| &self[id].settings)
    }

    pub fn grace(&self, id: QueueId) -> Duration {
        self.lineage(id).find_map(|settings| settings.grace).unwrap_or(Duration::SECOND.times(30))
    }

    pub fn locality_delay(&self, id: QueueId) -> Duration {
        self.lineage(id)
            .find_map(|settings| settings.locality_delay)
            .unwrap_or(Duration::SECOND.times(3))
    }

    pub fn driver_share(&self, id: QueueId) -> u32 {
        self.lineage(id)
            .find_map(|settings| settings.driver_share)
            .map_or(Percent::PARTS / 2, Percent::parts)
    }

    /// `guaranteed` and `most` are what the percentages of this queue are taken of.
    fn resolve(&mut self, id: QueueId, guaranteed: &Vector, most: &Vector, columns: &Columns) {
        let queue = &mut self.queues[id];
        let amounts = |share: &Option<_>, whole| {
            share.as_ref().map(|share| columns.share(share, whole)).unwrap_or_default()
        };
        (queue.guarantee, queue.maximum) = (
            amounts(&queue.settings.guarantee, guaranteed),
            amounts(&queue.settings.maximum, most),
        );
        let (mut guaranteed, mut most) = (guaranteed.clone(), most.clone());
        queue
            .maximum
            .iter()
            .for_each(|&(column, amount)| *most.at(column) = amount.min(most.get(column)));
        queue.guarantee.iter().for_each(|&(column, amount)| *guaranteed.at(column) = amount);
        (queue.user_limit, queue.rank) = (amounts(&queue.settings.user_limit, &most), None);
        for child in queue.children.clone() {
            self.resolve(child, &guaranteed, &most, columns);
        }
    }
}

impl Scheduler {
    /// Replaces the queues. `plans` are those that hang in the tree, each with its default leaf.
    pub(super) fn configure(&mut self, queues: &Queues, plans: &BTreeMap<PlanName, Arc<Owed>>) {
        let mut wanted: BTreeMap<_, _> = queues
            .iter()
            .map(|(path, settings)| (path.clone(), (settings.clone(), None)))
            .collect();
        wanted.entry(QueuePath::root()).or_default();
        for (name, path) in plans.iter().map(|(name, owed)| (name, &owed.queue)) {
            let (settings, plan) = wanted.entry(path.clone()).or_default();
            *plan = Some(name.clone());
            let leaf = QueueSettings { policy: settings.policy, ..QueueSettings::default() };
            wanted.insert(path.child("default"), (leaf, Some(name.clone())));
        }
        let unwanted: Vec<_> = self
            .tree
            .ids
            .iter()
            .filter(|(path, _)| !wanted.contains_key(path))
            .map(|(_, id)| *id)
            .collect();
        for (path, (settings, plan)) in wanted {
            let id = self.tree.ensure(path);
            let queue = &mut self.tree[id];
            queue.at_end = plan.as_ref().map_or(AtEnd::Move, |name| plans[name].settings.at_end);
            (queue.settings, queue.plan, queue.is_retired) = (settings, plan, false);
        }
        unwanted.iter().for_each(|id| self.tree[*id].is_retired = true);
        unwanted.into_iter().rev().for_each(|id| self.tree.tidy(id));
        // A node on which a total has a share counts for the plan with the rest of it.
        let mut in_order: Vec<_> = plans.values().collect();
        in_order.sort_by_key(|owed| owed.settings.as_stated().capacity.is_none());
        let listed = in_order.into_iter().flat_map(|owed| {
            owed.settings.nodes.iter().map(|node| (node.name.clone(), owed.name.clone()))
        });
        self.node_plans = listed.collect();
        let settings = plans.values().map(|owed| owed.settings.clone());
        self.plans_with_changes = settings.filter(|one| !one.capacity_changes.is_empty()).collect();
        self.review_maintenance();
        self.tree.is_stale = true;
        self.refresh_shares();
        self.reorder_all();
    }

    pub(super) fn refresh_shares(&mut self) {
        if std::mem::take(&mut self.tree.is_stale) {
            let mut owed = Vector::default();
            self.slots.values().for_each(|slot| owed.add_vector(&slot.owed, 1));
            self.tree.resolve(ROOT, &self.total.above(&owed), &self.total, &self.columns);
            self.touched.pass = true;
        }
    }

    /// How much of the cluster some usage is. It only orders turns, so a float will do.
    #[inline]
    pub(super) fn portion(&self, usage: &Vector, policy: Policy) -> f64 {
        let portions = usage
            .iter()
            .map(|(column, amount)| amount as f64 / self.total.get(column).max(1) as f64);
        if policy == Policy::Fair {
            portions.fold(0.0, |sum, portion| sum + portion)
        } else {
            portions.fold(0.0, f64::max)
        }
    }

    /// Queues below their guarantee come first, the furthest below leading. The rest go by weight.
    #[inline]
    pub(super) fn rank(&mut self, id: QueueId, policy: Policy) -> f64 {
        let queue = &self.tree[id];
        let rank = queue.rank.unwrap_or_else(|| {
            let guaranteed = queue.guarantee.iter().filter(|(_, amount)| *amount > 0);
            let filled = guaranteed
                .map(|&(column, amount)| queue.load.usage.get(column) as f64 / amount as f64)
                .reduce(f64::max);
            let by_weight =
                || self.portion(&queue.load.usage, policy) / f64::from(queue.settings.weight);
            filled.filter(|filled| *filled < 1.0).map_or_else(by_weight, |filled| filled - 1.0)
        });
        *self.tree[id].rank.insert(rank)
    }
}
