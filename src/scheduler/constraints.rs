//! Placement constraints, and the counts of tags that they are tested against.

use super::{
    Scheduler,
    state::{NodeId, Place},
};
use crate::model::cluster::{ApplicationId, Constraint, Namespace, Scope, Shape, TagSelector};

const SCOPES: [Scope; 2] = [Scope::Node, Scope::Rack];

impl Scheduler {
    fn place_of(&self, node: NodeId, scope: Scope) -> Place {
        match scope {
            Scope::Node => Place::Node(node),
            Scope::Rack => Place::Rack(self.hosts[node].record.spec.rack.clone()),
        }
    }

    #[inline]
    pub(super) fn add_tags(&mut self, node: NodeId, application: ApplicationId, shape: &Shape) {
        for tag in &shape.tags {
            for scope in SCOPES {
                self.tags.add(self.place_of(node, scope), tag, application);
            }
        }
    }

    #[inline]
    pub(super) fn remove_tags(&mut self, node: NodeId, application: ApplicationId, shape: &Shape) {
        for tag in &shape.tags {
            for scope in SCOPES {
                self.tags.remove(self.place_of(node, scope), tag, application);
            }
        }
    }

    /// Whether a new container of `asker` may go on the node.
    pub(super) fn meets(
        &self,
        constraint: &Constraint,
        node: NodeId,
        asker: ApplicationId,
    ) -> bool {
        match constraint {
            Constraint::And(all) => all.iter().all(|one| self.meets(one, node, asker)),
            Constraint::Or(any) => any.iter().any(|one| self.meets(one, node, asker)),
            Constraint::Label { name, value, is_equal } => {
                (self.hosts[node].record.spec.labels.get(name) == Some(value)) == *is_equal
            }
            Constraint::Count { scope, selectors, least, most } => {
                selectors.iter().all(|selector| {
                    let count = self.count(self.place_of(node, *scope), selector, asker);
                    (*least..=*most).contains(&count)
                })
            }
        }
    }

    fn count(&self, place: Place, selector: &TagSelector, asker: ApplicationId) -> u32 {
        let counts = self.tags.counts(place, &selector.tag);
        let counted = counts.filter(|(id, _)| match &selector.namespace {
            Namespace::Own => **id == asker,
            Namespace::Others => **id != asker,
            Namespace::All => true,
            Namespace::Application(named) => *id == named,
            Namespace::Tagged(tag) => self.apps[*id].record.request.tags.contains(tag),
        });
        counted.map(|(_, count)| count).sum()
    }
}
