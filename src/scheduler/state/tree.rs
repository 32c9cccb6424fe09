//! The queues, and what each is guaranteed and limited to.
//!
//! A reservation's leaf hangs outside the tree: what it is owed comes off the top, and no queue's
//! limit applies to it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::{
    amounts::{Columns, Parts, Vector},
    ids::{QueueId, UserId},
    line::Line,
};
use crate::model::{
    Amount, AtEnd, Duration, Percent, PlanName, QueuePath, QueueSettings, ReservationId, Timestamp,
    cluster::ApplicationId,
};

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
    /// The one application for which room is set aside, and when next to think about that.
    pub set_aside_for: Option<ApplicationId>,
    pub next_look: Timestamp,
    /// This pass has looked at it, and has found that nothing more in it can be served.
    pub is_visited: bool,
    pub is_spent: bool,
    /// Its place in its parent's turns, unless its usage has changed since.
    pub rank: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Load {
    pub usage: Vector,
    /// What its jobs will have at their promised starts.
    pub promised: Vector,
    pub applications: i32,
    pub running: i32,
}

impl Load {
    /// The first column in which so many more containers would pass a limit. Promises count, so that
    /// no limit stands in their way when their time comes.
    #[inline]
    pub fn would_pass(&self, limit: &Parts, size: &Parts, count: u32) -> Option<usize> {
        if limit.is_empty() {
            return None;
        }
        let mut taken = self.usage.clone();
        taken += &self.promised;
        taken.would_pass(limit, size, count)
    }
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
        let parent = match reservation {
            Some(_) => None,
            None => path.parent().map(|parent| self.ensure(parent)),
        };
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
            set_aside_for: None,
            next_look: Timestamp::MIN,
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
        if reservation.is_none() {
            self.ids.insert(path, id);
        }
        if let Some(parent) = parent {
            self.queues[parent].children.push(id);
        }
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

    /// Drops a retired queue once it is empty, and then likewise its parent.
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

    /// Works out the amounts behind all guarantees and limits.
    pub fn resolve_all(&mut self, unbooked: &Vector, total: &Vector, columns: &Columns) {
        self.resolve(ROOT, unbooked, total, columns);
    }

    /// `guaranteed` and `most` are what the percentages of this queue are taken of.
    fn resolve(&mut self, id: QueueId, guaranteed: &Vector, most: &Vector, columns: &Columns) {
        let queue = &mut self.queues[id];
        let amounts = |share: &Option<_>, whole| {
            share.as_ref().map(|share| columns.share(share, whole)).unwrap_or_default()
        };
        queue.guarantee = amounts(&queue.settings.guarantee, guaranteed);
        queue.maximum = amounts(&queue.settings.maximum, most);
        let mut guaranteed = guaranteed.clone();
        let mut most = most.clone();
        for &(column, amount) in &queue.maximum {
            *most.at(column) = amount.min(most.get(column));
        }
        for &(column, amount) in &queue.guarantee {
            *guaranteed.at(column) = amount;
        }
        queue.user_limit = amounts(&queue.settings.user_limit, &most);
        queue.rank = None;
        for child in queue.children.clone() {
            self.resolve(child, &guaranteed, &most, columns);
        }
    }
}
