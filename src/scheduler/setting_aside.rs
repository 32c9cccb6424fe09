//! Setting room aside for an application of an ordinary queue: after taking it from queues that
//! are above their guarantees, or as it comes free, so that large containers do not starve.

use super::{
    Scheduler, Timer,
    state::{App, Grant, NodeId, Parts, Queue, QueueId, SetAside, Vector},
};
use crate::{
    delivery::{Amounts, Claim},
    model::{
        Duration,
        cluster::{ApplicationId, ContainerId, Ending},
    },
};

/// How long an application waits before room is set aside for it.
const STARVING_AFTER: Duration = Duration::SECOND.times(10);
/// Both ways look at every node, so a queue thinks about them only so often.
const BETWEEN_LOOKS: Duration = Duration::SECOND;

/// Room that preemption would make.
#[derive(Default)]
struct Taking {
    /// Each once for each container that would fit there.
    nodes: Vec<NodeId>,
    victims: Vec<ContainerId>,
}

/// What a queue's guarantee does for a job that finds no room.
pub(super) enum Guarantee {
    Taken,
    /// It is owed room, but its queue has only just looked for some.
    NotYet,
    None,
}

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
    pub(super) fn consider_setting_aside(&mut self, id: ApplicationId, ask: usize) {
        let app = &self.apps[&id];
        if app.pending(ask) == 0 || self.is_being_cleared_for(id) {
            return;
        }
        let queue = app.queue;
        let starving_at = app.starving_since + STARVING_AFTER;
        let is_owed = self.guaranteed(app, ask) >= app.step(ask).into();
        let look_at = self.tree[queue].next_look.max(if is_owed { self.now } else { starving_at });
        if self.now < look_at {
            return self.wake(look_at, Timer::Pass);
        }
        self.tree[queue].next_look = self.now + BETWEEN_LOOKS;
        if is_owed && self.take_guarantee(id, ask) {
            self.tree[queue].next_look = self.now;
        } else if self.now < starving_at {
            self.wake(starving_at, Timer::Pass);
        } else if self.apps[&id].set_aside.is_none() {
            let nodes = self.emptiest(&self.apps[&id], ask);
            self.set_aside(id, ask, nodes);
        }
    }

    /// Whether it has no time limit, and room is set aside for it or may soon be. One for which none
    /// can be must not hold up others for ever.
    pub(super) fn expects_room(&self, app: &App) -> bool {
        let is_too_soon = self.now < app.starving_since + STARVING_AFTER;
        app.timed.is_none() && (app.set_aside.is_some() || is_too_soon)
    }

    /// For a job that would otherwise bid for a promise.
    pub(super) fn take_guarantee_if_owed(&mut self, id: ApplicationId) -> Guarantee {
        let app = &self.apps[&id];
        let queue = app.queue;
        let next_look = self.tree[queue].next_look;
        // Its last look was in this very pass, and found nothing to take.
        let has_just_looked = next_look == self.now + BETWEEN_LOOKS;
        if self.guaranteed(app, 0) < app.step(0).into() || has_just_looked {
            Guarantee::None
        } else if self.now < next_look {
            self.wake(next_look, Timer::Pass);
            Guarantee::NotYet
        } else if self.take_guarantee(id, 0) {
            Guarantee::Taken
        } else {
            self.tree[queue].next_look = self.now + BETWEEN_LOOKS;
            Guarantee::None
        }
    }

    /// How many more containers of an ask the guarantee of its queue, or of one above, covers.
    fn guaranteed(&self, app: &App, ask: usize) -> i64 {
        let queues = self.tree.ancestry(app.queue).map(|above| &self.tree[above]);
        queues.map(|queue| queue.covered(&app.wants[ask].size)).max().unwrap_or(0)
    }

    pub(super) fn is_being_cleared_for(&self, id: ApplicationId) -> bool {
        let Some(set_aside) = &self.apps[&id].set_aside else { return false };
        let mut there = set_aside.nodes.iter().flat_map(|node| self.grants_on(&self.hosts[*node]));
        there.any(|grant| grant.record.ending == Some(Ending::Preempted))
    }

    /// The nodes that are nearest to having room for one gang, or none if all of them would not do.
    fn emptiest(&self, app: &App, ask: usize) -> Vec<NodeId> {
        let size = &app.wants[ask].size;
        let gang = app.step(ask);
        let mut places = Vec::new();
        for node in self.candidates(app, ask) {
            let host = &self.hosts[node];
            let mut free = host.spare(self.now);
            free -= &host.set_aside;
            let fractions = size.iter().map(|&(column, one)| free.get(column) as f64 / one as f64);
            let fit_now = fractions.fold(f64::MAX, f64::min);
            let mut ever = host.balance.capacity.above(&host.set_aside);
            let is_for_job = |claim: &&Claim<_>| self.bookings[&claim.reservation].job().is_some();
            for claim in host.balance.claims.iter().filter(|claim| !is_for_job(claim)) {
                ever -= &claim.room_at(self.now);
            }
            ever -= &host.balance.withdrawn_soon();
            for before in 0..ever.count(size).min(gang.into()) {
                places.push((before as f64 - fit_now, node));
            }
        }
        places.sort_by(|a, b| a.0.total_cmp(&b.0));
        places.get(..gang as usize).unwrap_or_default().iter().map(|(_, node)| *node).collect()
    }

    fn candidates(&self, app: &App, ask: usize) -> impl Iterator<Item = NodeId> {
        (0..self.hosts.len()).filter(move |node| {
            self.hosts[*node].takes_work()
                && self.allows(app, ask, *node)
                && self.could_have_memory_for(&app.wants[ask], *node)
                && self.could_last_on(app, *node)
        })
    }

    /// Clears room for as many gangs as the guarantee covers. Returns whether it cleared any.
    fn take_guarantee(&mut self, id: ApplicationId, ask: usize) -> bool {
        let had = self.apps[&id].set_aside.clone();
        self.drop_set_aside(id);
        // What is set aside beyond a guarantee must not stand in the way of one.
        let yielding = self.set_aside_beyond_guarantees();
        self.change_set_aside_of(&yielding, -1);
        let Taking { nodes, victims } = self.plan_taking(id, ask);
        self.change_set_aside_of(&yielding, 1);
        if victims.is_empty() {
            if let Some(had) = had.filter(|had| had.size == self.apps[&id].wants[ask].size) {
                self.set_aside(id, ask, had.nodes);
            }
            return false;
        }
        for other in yielding {
            if self.apps[&other]
                .set_aside
                .iter()
                .flat_map(|one| &one.nodes)
                .any(|node| nodes.contains(node))
            {
                self.drop_set_aside(other);
                self.reorder(other);
            }
        }
        self.set_aside(id, ask, nodes.clone());
        self.revoke_promises_in_the_way(id, &nodes);
        for victim in victims {
            let Some(grant) = self.containers.get(&victim) else { continue };
            let grace = self.tree.grace(self.apps[&grant.record.application].queue);
            self.stop(victim, Ending::Preempted, self.now + grace);
        }
        self.touched.pass = true;
        true
    }

    fn set_aside_beyond_guarantees(&self) -> Vec<ApplicationId> {
        let all = self.tree.ids.values().filter_map(|queue| self.tree[*queue].set_aside_for);
        let is_beyond = |id: &ApplicationId| {
            let app = &self.apps[id];
            app.wanted().all(|ask| self.guaranteed(app, ask) < app.step(ask).into())
        };
        all.filter(is_beyond).collect()
    }

    /// Changes what the nodes count as set aside, by so many times what these applications have.
    fn change_set_aside_of(&mut self, applications: &[ApplicationId], times: i64) {
        for SetAside { size, nodes } in applications.iter().flat_map(|id| &self.apps[id].set_aside)
        {
            for node in nodes {
                self.hosts[*node].set_aside.add(size, times);
            }
        }
    }

    /// How many containers room may be taken for, in whole gangs.
    fn most_to_take(&self, app: &App, ask: usize) -> usize {
        let gang = app.step(ask);
        // What spreads by constraint is cleared one gang at a time.
        let most = if app.wants[ask].ask.tags.is_empty() {
            self.guaranteed(app, ask).min(app.pending(ask).into()) as u32
        } else {
            gang
        };
        let within_limits = |gangs: &u32| self.check_limits(app, ask, gangs * gang).is_ok();
        (1..=most / gang).take_while(within_limits).count() * gang as usize
    }

    /// Usage is lowered as victims are picked, so that no queue is taken below its guarantee, and
    /// is put back at the end.
    fn plan_taking(&mut self, id: ApplicationId, ask: usize) -> Taking {
        let app = &self.apps[&id];
        let queue = app.queue;
        let size = app.wants[ask].size.clone();
        let gang = app.step(ask) as usize;
        let most = self.most_to_take(app, ask);
        let cost = |node| Some((self.victims_for(queue, node, &size, 1, &[], gang)?.len(), node));
        let mut cheapest_first: Vec<_> = self.candidates(app, ask).filter_map(cost).collect();
        cheapest_first.sort_unstable();

        let mut taking = Taking::default();
        let mut victims_of_whole_gangs = 0;
        for (_, node) in cheapest_first {
            let picked_before = taking.victims.len();
            for here in 1..=(most - taking.nodes.len()) as i64 {
                let in_all = (taking.nodes.len() / gang + 1) * gang;
                let picked = &taking.victims[picked_before..];
                let Some(more) = self.victims_for(queue, node, &size, here, picked, in_all) else {
                    break;
                };
                self.change_usage_of(&more, |usage, size| usage.subtract(size));
                taking.victims.extend(more);
                taking.nodes.push(node);
                if taking.nodes.len().is_multiple_of(gang) {
                    victims_of_whole_gangs = taking.victims.len();
                }
            }
        }
        self.change_usage_of(&taking.victims, |usage, size| usage.add(size, 1));
        taking.nodes.truncate(taking.nodes.len() / gang * gang);
        taking.victims.truncate(victims_of_whole_gangs);
        taking
    }

    /// Changes the usage of the queues of some containers by their sizes.
    fn change_usage_of(&mut self, containers: &[ContainerId], change: fn(&mut Vector, &Parts)) {
        for grant in containers.iter().map(|id| &self.containers[id]) {
            let queue = self.apps[&grant.record.application].queue;
            self.tree.climb(queue, |queue| change(&mut queue.load.usage, &grant.size));
        }
    }

    /// Who must go, besides those `picked`, for the node to fit so many containers `here`. The
    /// taker would then get so many `in_all`.
    fn victims_for(
        &self,
        taker: QueueId,
        node: NodeId,
        size: &Parts,
        here: i64,
        picked: &[ContainerId],
        in_all: usize,
    ) -> Option<Vec<ContainerId>> {
        let host = &self.hosts[node];
        let mut room = host.spare(self.now);
        room -= &host.set_aside;
        let mut candidates = Vec::new();
        for grant in self.grants_on(host) {
            if grant.is_stopping() || picked.contains(&grant.record.id) {
                room.add(&grant.size, 1);
            } else if self.may_take(taker, size, in_all, grant) {
                candidates.push(grant);
            }
        }
        let mut short = Vector::of(size, here).above(&room);
        let victims = self.cheapest(host, &mut short, candidates);
        (!short.has_any()).then_some(victims)
    }

    /// Where the two queues' paths part, the taker's side must stay within its guarantee, and the
    /// giver's must be above its own all the way down.
    fn may_take(&self, taker: QueueId, size: &Parts, in_all: usize, victim: &Grant) -> bool {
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
            && branch.is_some_and(|branch| self.tree[branch].covered(size) >= in_all as i64)
            && givers.all(|queue| queue.settings.preemptible && queue.covered(&victim.size) < 0)
    }

    /// It replaces what the queue has set aside for another.
    fn set_aside(&mut self, id: ApplicationId, ask: usize, nodes: Vec<NodeId>) {
        if nodes.is_empty() {
            return;
        }
        let queue = self.apps[&id].queue;
        let size = self.apps[&id].wants[ask].size.clone();
        if let Some(other) = self.tree[queue].set_aside_for {
            self.drop_set_aside(other);
            self.reorder(other);
        }
        for node in &nodes {
            self.hosts[*node].set_aside.add(&size, 1);
            self.reindex(*node);
        }
        self.app_mut(id).set_aside = Some(SetAside { size, nodes });
        self.tree[queue].set_aside_for = Some(id);
        self.reorder(id);
    }

    /// Gives up the room of one container for each that is granted, on its node if there is any.
    #[inline]
    pub(super) fn use_set_aside(&mut self, id: ApplicationId, ask: usize, granted: &[NodeId]) {
        let app = self.app_mut(id);
        let Some(SetAside { size, mut nodes }) =
            app.set_aside.take_if(|set_aside| set_aside.size == app.wants[ask].size)
        else {
            return;
        };
        for node in granted.iter().take(nodes.len()) {
            let freed = nodes.swap_remove(nodes.iter().rposition(|one| one == node).unwrap_or(0));
            self.hosts[freed].set_aside.subtract(&size);
            self.review_node(freed);
        }
        let is_used_up = nodes.is_empty();
        self.app_mut(id).set_aside = Some(SetAside { size, nodes });
        if is_used_up {
            self.drop_set_aside(id);
        }
    }

    #[inline]
    pub(super) fn drop_set_aside(&mut self, id: ApplicationId) {
        let app = self.app_mut(id);
        let Some(SetAside { size, nodes }) = app.set_aside.take() else { return };
        let queue = app.queue;
        self.tree[queue].set_aside_for = None;
        for node in nodes {
            self.hosts[node].set_aside.subtract(&size);
            self.review_node(node);
        }
    }

    pub(super) fn drop_set_asides_on(&mut self, node: NodeId) {
        if !self.hosts[node].set_aside.has_any() {
            return;
        }
        let is_there = |id: &ApplicationId| {
            self.apps[id].set_aside.as_ref().is_some_and(|one| one.nodes.contains(&node))
        };
        let all = self.tree.ids.values().filter_map(|queue| self.tree[*queue].set_aside_for);
        for id in all.filter(is_there).collect::<Vec<_>>() {
            self.drop_set_aside(id);
        }
    }
}
