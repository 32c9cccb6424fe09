//! Keeping room for an application of an ordinary queue: after taking it from queues that are
//! above their guarantees, or as it comes free, so that large containers do not starve.

use super::{
    Scheduler, Timer,
    amounts::{Parts, Vector},
    app::App,
    containers::Held,
    nodes::NodeId,
    tree::{Queue, QueueId},
};
use crate::model::{
    Duration,
    cluster::{ApplicationId, ContainerId, ContainerState, Ending},
};

/// How long an application waits before room is kept for it.
const STARVING_AFTER: Duration = Duration::SECOND.times(10);
/// Both kinds of hold look at every node, so a queue thinks about them only so often.
const BETWEEN_LOOKS: Duration = Duration::SECOND;

impl Queue {
    /// How many more containers of this size its guarantee covers.
    fn covered(&self, size: &Parts) -> i64 {
        let left = |&(column, amount): &(usize, i64)| {
            let (_, guaranteed) = self.guarantee.iter().find(|(named, _)| *named == column)?;
            Some((guaranteed - self.load.usage.get(column)).div_euclid(amount))
        };
        size.iter().filter_map(left).min().unwrap_or(-1)
    }
}

impl Scheduler {
    /// For the first application of its queue that found no room.
    pub(super) fn hold_for(&mut self, id: ApplicationId, ask: usize) {
        let app = &self.apps[&id];
        let (queue, starving_at) = (app.queue, app.starving_since + STARVING_AFTER);
        let is_owed = self
            .tree
            .ancestry(queue)
            .any(|above| self.tree[above].covered(&app.wants[ask].size) >= app.step(ask).into());
        let look_at = self.tree[queue].next_hold.max(if is_owed { self.now } else { starving_at });
        if app.pending(ask) == 0 || self.is_being_cleared_for(id) {
            return;
        } else if self.now < look_at {
            return self.wake(look_at, Timer::Pass);
        }
        self.tree[queue].next_hold = self.now + BETWEEN_LOOKS;
        if is_owed && self.reclaim_for(id, ask) {
            self.tree[queue].next_hold = self.now;
        } else if self.now < starving_at {
            self.wake(starving_at, Timer::Pass);
        } else if self.apps[&id].hold.is_none() {
            let nodes = self.emptiest(&self.apps[&id], ask);
            self.set_hold(id, ask, nodes);
        }
    }

    pub(super) fn is_being_cleared_for(&self, id: ApplicationId) -> bool {
        let mut there = self.apps[&id]
            .hold
            .iter()
            .flat_map(|(_, nodes)| nodes)
            .flat_map(|node| &self.hosts[*node].containers);
        there.any(|container| self.containers[container].record.ending == Some(Ending::Preempted))
    }

    /// The nodes that are nearest to having room for one gang, or none if all of them would not do.
    fn emptiest(&self, app: &App, ask: usize) -> Vec<NodeId> {
        let (size, count) = (&app.wants[ask].size, app.step(ask) as usize);
        let mut seats = Vec::new();
        for node in self.candidates(app, ask) {
            let host = &self.hosts[node];
            let (spare, most) = (
                host.spare(self.now),
                host.capacity
                    .above(&host.on_hold)
                    .above(&host.owed(self.now))
                    .above(&host.withheld()),
            );
            let free = size
                .iter()
                .map(|&(column, amount)| {
                    (spare.get(column) - host.on_hold.get(column)) as f64 / amount as f64
                })
                .fold(f64::MAX, f64::min);
            seats.extend(
                (0..most.fits(size).min(count as i64)).map(|taken| (taken as f64 - free, node)),
            );
        }
        seats.sort_by(|a, b| a.0.total_cmp(&b.0));
        seats.get(..count).unwrap_or_default().iter().map(|(_, node)| *node).collect()
    }

    fn candidates(&self, app: &App, ask: usize) -> impl Iterator<Item = NodeId> {
        (0..self.hosts.len()).filter(move |node| {
            self.hosts[*node].takes_work()
                && self.allows(app, ask, *node)
                && self.could_have_memory_for(&app.wants[ask], *node)
        })
    }

    /// Clears room for as many gangs as the guarantee covers. Returns whether it cleared any.
    fn reclaim_for(&mut self, id: ApplicationId, ask: usize) -> bool {
        let old_hold = self.apps[&id].hold.clone();
        self.drop_hold(id);
        let app = &self.apps[&id];
        let (size, gang) = (app.wants[ask].size.clone(), app.step(ask));
        let covered = self
            .tree
            .ancestry(app.queue)
            .map(|above| self.tree[above].covered(&size))
            .max()
            .unwrap_or(0);
        // What spreads by constraint is cleared one gang at a time.
        let most = if app.wants[ask].ask.tags.is_empty() {
            covered.min(app.pending(ask).into()) as u32
        } else {
            gang
        };
        let count = (1..=most / gang)
            .take_while(|gangs| self.check_limits(app, ask, gangs * gang).is_ok())
            .count()
            * gang as usize;

        // Nodes that need the fewest victims come first. Usage is lowered as victims are picked,
        // so that no queue is taken below its guarantee, and is put back below.
        let cost = |node| {
            self.victims_for(app, node, &size, 1, &[], gang).map(|victims| (victims.len(), node))
        };
        let mut nodes: Vec<_> = self.candidates(app, ask).filter_map(cost).collect();
        nodes.sort_unstable();
        let (mut seats, mut victims, mut whole) = (Vec::new(), Vec::new(), (0, 0));
        for (_, node) in nodes {
            let picked_before = victims.len();
            for here in 1..=(count - seats.len()) as i64 {
                let claimed = (seats.len() as u32 / gang + 1) * gang;
                let Some(more) = self.victims_for(
                    &self.apps[&id],
                    node,
                    &size,
                    here,
                    &victims[picked_before..],
                    claimed,
                ) else {
                    break;
                };
                more.iter().for_each(|victim| self.discount(*victim, -1));
                victims.extend(more);
                seats.push(node);
                whole = if seats.len() % gang as usize == 0 {
                    (seats.len(), victims.len())
                } else {
                    whole
                };
            }
        }
        victims.iter().for_each(|victim| self.discount(*victim, 1));
        if whole.1 == 0 {
            self.set_hold(
                id,
                ask,
                old_hold
                    .filter(|(held, _)| *held == size)
                    .map(|(_, nodes)| nodes)
                    .unwrap_or_default(),
            );
            return false;
        }
        seats.truncate(whole.0);
        self.set_hold(id, ask, seats);
        for victim in &victims[..whole.1] {
            let Some(held) = self.containers.get(victim) else { continue };
            let grace = self.tree.grace(self.apps[&held.record.application].queue);
            self.stop(*victim, Ending::Preempted, self.now + grace);
        }
        self.touched.pass = true;
        true
    }

    fn discount(&mut self, victim: ContainerId, sign: i64) {
        let held = &self.containers[&victim];
        self.tree.climb(self.apps[&held.record.application].queue, |queue| {
            queue.load.usage.add(&held.size, sign)
        });
    }

    /// Who must go, besides those `picked`, for the node to hold `here` containers of this size.
    fn victims_for(
        &self,
        app: &App,
        node: NodeId,
        size: &Parts,
        here: i64,
        picked: &[ContainerId],
        claimed: u32,
    ) -> Option<Vec<ContainerId>> {
        let host = &self.hosts[node];
        let (mut room, mut candidates) = (host.spare(self.now), Vec::new());
        room.add_vector(&host.on_hold, -1);
        for held in host.containers.iter().map(|container| &self.containers[container]) {
            if held.record.state == ContainerState::Stopping || picked.contains(&held.record.id) {
                room.add(&held.size, 1);
            } else if self.may_take(app.queue, size, claimed, held) {
                candidates.push(held);
            }
        }
        let mut short = Vector::of(size, here).above(&room);
        let victims = self.fewest(&mut short, candidates);
        (!short.has_any()).then_some(victims)
    }

    /// Where the two queues' paths part, the taker's side must stay within its guarantee, and the
    /// giver's must be above its own all the way down.
    fn may_take(&self, taker: QueueId, size: &Parts, claimed: u32, victim: &Held) -> bool {
        let giver = self.apps[&victim.record.application].queue;
        let is_shared =
            |queue: &QueueId, other| self.tree.ancestry(other).any(|above| above == *queue);
        let branch = self.tree.ancestry(taker).take_while(|queue| !is_shared(queue, giver)).last();
        let mut givers = self
            .tree
            .ancestry(giver)
            .take_while(|queue| !is_shared(queue, taker))
            .map(|queue| &self.tree[queue]);
        self.tree[giver].reservation.is_none()
            && branch.is_some_and(|branch| self.tree[branch].covered(size) >= claimed.into())
            && givers.all(|queue| queue.settings.preemptible && queue.covered(&victim.size) < 0)
    }

    /// Replaces the queue's hold.
    fn set_hold(&mut self, id: ApplicationId, ask: usize, nodes: Vec<NodeId>) {
        if nodes.is_empty() {
            return;
        }
        let (queue, size) = (self.apps[&id].queue, self.apps[&id].wants[ask].size.clone());
        if let Some(holder) = self.tree[queue].holder {
            self.drop_hold(holder);
            self.reorder(holder);
        }
        for node in &nodes {
            self.hosts[*node].on_hold.add(&size, 1);
            self.refresh(*node);
        }
        (self.app_mut(id).hold, self.tree[queue].holder) = (Some((size, nodes)), Some(id));
        self.reorder(id);
    }

    /// Lets go of one held seat for each container granted, on its own node if there is one.
    #[inline]
    pub(super) fn use_hold(&mut self, id: ApplicationId, ask: usize, granted: &[NodeId]) {
        let app = self.app_mut(id);
        let Some((size, mut nodes)) = app.hold.take_if(|(size, _)| *size == app.wants[ask].size)
        else {
            return;
        };
        for node in granted.iter().take(nodes.len()) {
            let freed = nodes.swap_remove(nodes.iter().rposition(|held| held == node).unwrap_or(0));
            self.hosts[freed].on_hold.add(&size, -1);
            self.freed(freed);
        }
        let is_used_up = nodes.is_empty();
        self.app_mut(id).hold = Some((size, nodes));
        if is_used_up {
            self.drop_hold(id);
        }
    }

    #[inline]
    pub(super) fn drop_hold(&mut self, id: ApplicationId) {
        let app = self.app_mut(id);
        let (queue, Some((size, nodes))) = (app.queue, app.hold.take()) else { return };
        self.tree[queue].holder = None;
        for node in nodes {
            self.hosts[node].on_hold.add(&size, -1);
            self.freed(node);
        }
    }

    pub(super) fn drop_holds_on(&mut self, node: NodeId) {
        if self.hosts[node].on_hold.has_any() {
            let is_there = |id: &ApplicationId| {
                self.apps[id].hold.iter().any(|(_, nodes)| nodes.contains(&node))
            };
            let holders: Vec<_> = self
                .tree
                .ids
                .values()
                .filter_map(|queue| self.tree[*queue].holder)
                .filter(is_there)
                .collect();
            holders.into_iter().for_each(|id| self.drop_hold(id));
        }
    }
}
