//! Choosing the nodes for one gang.

use smallvec::SmallVec;

use super::{
    Scheduler,
    state::{App, NodeId},
};
use crate::model::cluster::{ApplicationId, Waiting};

pub type Nodes = SmallVec<[NodeId; 4]>;

impl Scheduler {
    /// Takes the room for the next gang of an ask: all of it, or none.
    #[inline]
    pub(super) fn place(&mut self, id: ApplicationId, ask: usize) -> Result<Nodes, Waiting> {
        let app = &self.apps[&id];
        let count = app.step(ask);
        self.check_limits(app, ask, count)?;
        let size = app.wants[ask].size.clone();
        let shape = app.wants[ask].shape.clone();
        let mut nodes = Nodes::new();
        while nodes.len() < count as usize {
            let app = &self.apps[&id];
            match self.choose(app, ask, nodes.last().copied().unwrap_or(app.wants[ask].cursor)) {
                Ok(node) => {
                    self.occupy(node, id, &size, &shape);
                    nodes.push(node);
                }
                Err(waiting) => {
                    self.unplace(id, ask, &nodes);
                    return Err(waiting);
                }
            }
        }
        Ok(nodes)
    }

    pub(super) fn unplace(&mut self, id: ApplicationId, ask: usize, nodes: &[NodeId]) {
        let want = &self.apps[&id].wants[ask];
        let size = want.size.clone();
        let shape = want.shape.clone();
        for node in nodes {
            self.vacate(*node, id, &size, &shape);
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
            })
        {
            return Ok(node);
        }
        if want.ask.names_places()
            && let Some(node) = self.choose_nearby(app, ask)?
        {
            return Ok(node);
        }
        let mut has_room = false;
        let mut accepts = |node| {
            if !has_memory(node) {
                return false;
            }
            has_room = true;
            allows(node)
        };
        let found = self.free.find(&want.size, start, &mut accepts);
        let found = found.or_else(|| self.free.find(&want.size, 0, &mut accepts));
        found.ok_or(if has_room { Waiting::Constraint } else { Waiting::NoRoom })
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
