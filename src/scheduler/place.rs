//! Choosing the nodes for one gang.

use smallvec::SmallVec;

use super::{
    Scheduler,
    state::{App, NodeId, Size},
};
use crate::{
    delivery::Amounts,
    model::{
        Timestamp,
        cluster::{ApplicationId, Waiting},
    },
};

pub type GangNodes = SmallVec<[NodeId; 4]>;

impl Scheduler {
    /// Takes the room for the next gang of an ask: all of it, or none.
    #[inline]
    pub(super) fn place(&mut self, id: ApplicationId, ask: usize) -> Result<GangNodes, Waiting> {
        let app = &self.apps[&id];
        let count = app.step(ask);
        self.check_limits(app, ask, count)?;
        let is_timed = app.timed.is_some();
        let size = app.wants[ask].size.clone();
        let shape = app.wants[ask].shape.clone();
        let mut nodes = GangNodes::new();
        while nodes.len() < count as usize {
            let app = &self.apps[&id];
            match self.choose(app, ask, nodes.last().copied().unwrap_or(app.wants[ask].cursor)) {
                Ok(node) => {
                    self.occupy(node, id, &size, &shape, None);
                    if is_timed {
                        self.hosts[node].held.add(&size, 1);
                    }
                    nodes.push(node);
                }
                Err(waiting) => {
                    self.unplace(id, ask, &nodes);
                    return Err(waiting);
                }
            }
        }
        if let Some(until) = self.is_doomed_until(id, ask, &nodes) {
            self.unplace(id, ask, &nodes);
            return Err(Waiting::WouldNotLast { until });
        }
        Ok(nodes)
    }

    pub(super) fn unplace(&mut self, id: ApplicationId, ask: usize, nodes: &[NodeId]) {
        let app = &self.apps[&id];
        let is_timed = app.timed.is_some();
        let size = app.wants[ask].size.clone();
        let shape = app.wants[ask].shape.clone();
        for node in nodes {
            if is_timed {
                self.hosts[*node].held.subtract(&size);
            }
            self.vacate(*node, id, &size, &shape, None);
        }
        if !nodes.is_empty() {
            self.longest_lives.get_mut().clear();
        }
    }

    /// Whether a container of the ask may go on the node, leaving room aside.
    #[inline]
    pub(super) fn allows(&self, app: &App, ask: usize, node: NodeId) -> bool {
        let ask = &app.wants[ask].ask;
        let by_tag = ask.tags.iter().flat_map(|tag| {
            let of_queues = self.tree.lineage(app.queue).map(|settings| &settings.constraints);
            of_queues
                .chain([&app.record.request.constraints])
                .filter_map(|constraints| constraints.get(tag))
        });
        self.hosts[node].suits(ask, &app.record.account)
            && ask
                .constraint
                .iter()
                .chain(by_tag)
                .all(|constraint| self.meets(constraint, node, app.record.id))
    }

    /// The search starts where the last one ended, so that an ask which spreads its containers
    /// does not pass all of its earlier ones each time.
    #[inline]
    fn choose(&self, app: &App, ask: usize, start: NodeId) -> Result<NodeId, Waiting> {
        if let Some(reservation) = app.record.reservation {
            return self.choose_booked(reservation, app, ask);
        }
        let want = &app.wants[ask];
        let allows = |node| self.allows(app, ask, node);
        let has_memory = |node| self.has_memory_for(want, node);
        if let Some(set_aside) = &app.set_aside
            && set_aside.size == want.size
            && let Some(&node) = set_aside.nodes.iter().rfind(|&&node| {
                self.hosts[node].spare(self.now).covers(&want.size)
                    && has_memory(node)
                    && allows(node)
                    && self.obstacle_ahead(app, want, node).is_none()
            })
        {
            return Ok(node);
        }
        if want.ask.names_places()
            && let Some(node) = self.choose_nearby(app, ask)?
        {
            return Ok(node);
        }
        let mut why = Waiting::NoRoom;
        let accepts = |node| {
            if !has_memory(node) {
                return false;
            }
            let obstacle = if allows(node) {
                self.obstacle_ahead(app, want, node)
            } else {
                Some(Waiting::Constraint)
            };
            let Some(obstacle) = obstacle else { return true };
            // It is told of the obstacle that passes soonest.
            if matches!(why, Waiting::NoRoom | Waiting::Constraint)
                || obstacle == Waiting::BeingBooked
            {
                why = obstacle;
            }
            false
        };
        self.best_node(app, &want.size, start, accepts).ok_or(why)
    }

    /// The node on which it will last longest. Of those, one that is in use, so that whole nodes stay
    /// free.
    #[inline]
    fn best_node(
        &self,
        app: &App,
        size: &Size,
        start: NodeId,
        mut accepts: impl FnMut(NodeId) -> bool,
    ) -> Option<NodeId> {
        // A job that is booked lasts as long on any.
        let is_alike = app.timed.is_some() || self.calendars.is_empty();
        let life = |node| if is_alike { Timestamp::MAX } else { self.life_on(node, size) };
        let (longest, node) = self.longest_lived(size, start, is_alike, life, &mut accepts)?;
        let is_in_use = |node: NodeId| self.hosts[node].balance.used.has_any();
        if is_in_use(node) {
            return Some(node);
        }
        let mut begun = self.begun.borrow_mut();
        let begun = begun.current(&self.free, is_in_use);
        Some(
            begun
                .find(size, start, |other| life(other) >= longest && accepts(other))
                .unwrap_or(node),
        )
    }

    #[inline]
    fn longest_lived(
        &self,
        size: &Size,
        start: NodeId,
        is_alike: bool,
        life: impl Fn(NodeId) -> Timestamp,
        accepts: &mut impl FnMut(NodeId) -> bool,
    ) -> Option<(Timestamp, NodeId)> {
        let known = if is_alike { None } else { self.longest_lives.borrow().get(size).copied() };
        let most = known.unwrap_or(Timestamp::MAX);
        let mut best: Option<(Timestamp, NodeId)> = None;
        let mut has_seen_all = true;
        let mut is_the_best = |node| {
            if !accepts(node) {
                has_seen_all = false;
                return false;
            }
            let life = life(node);
            if best.is_none_or(|(longest, _)| life > longest) {
                best = Some((life, node));
            }
            life >= most
        };
        if self.free.find(size, start, &mut is_the_best).is_none() {
            self.free.find(size, 0, |node| node >= start || is_the_best(node));
        }
        let (longest, node) = best?;
        if longest < most && has_seen_all {
            self.longest_lives.borrow_mut().insert(size.clone(), longest);
        }
        Some((longest, node))
    }

    /// Delay scheduling: a named host, after one delay its rack, and after another any node,
    /// which is `None`.
    fn choose_nearby(&self, app: &App, ask: usize) -> Result<Option<NodeId>, Waiting> {
        let want = &app.wants[ask];
        let delay = self.tree.locality_delay(app.queue);
        let fits = |node: &NodeId| {
            self.free.covers(*node, &want.size)
                && self.has_memory_for(want, *node)
                && self.allows(app, ask, *node)
                && self.obstacle_ahead(app, want, *node).is_none()
        };
        let hosts = want.ask.hosts.iter().filter_map(|name| self.host_ids.get(name).copied());
        let wait_until =
            |until| if self.now < until { Err(Waiting::Locality { until }) } else { Ok(()) };
        if let Some(node) = hosts.clone().find(fits) {
            return Ok(Some(node));
        }
        let racks_from = if want.ask.hosts.is_empty() { want.since } else { want.since + delay };
        wait_until(racks_from)?;
        let mut racks: Vec<_> = want
            .ask
            .racks
            .iter()
            .chain(hosts.filter_map(|node| self.hosts[node].record.spec.rack.as_ref()))
            .collect();
        racks.dedup();
        match racks
            .into_iter()
            .filter_map(|rack| self.racks.get(rack))
            .flatten()
            .copied()
            .find(fits)
        {
            Some(node) => Ok(Some(node)),
            None if want.ask.strict => Err(Waiting::NoRoom),
            None => wait_until(racks_from + delay).map(|()| None),
        }
    }
}
