//! How many containers of each tag and application are on each node and rack.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Scheduler, nodes::NodeId};
use crate::model::{
    RackName, Tag,
    cluster::{ApplicationId, Constraint, Namespace, Scope, Shape, TagSelector},
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Place {
    Node(NodeId),
    /// The nodes that name no rack share one.
    Rack(Option<RackName>),
}

#[derive(Debug, Default)]
pub struct Tags(HashMap<(Place, Tag), BTreeMap<ApplicationId, u32>>);

impl Scheduler {
    fn place_of(&self, node: NodeId, scope: Scope) -> Place {
        match scope {
            Scope::Node => Place::Node(node),
            Scope::Rack => Place::Rack(self.hosts[node].record.spec.rack.clone()),
        }
    }

    #[inline]
    pub(super) fn count_tags(
        &mut self,
        node: NodeId,
        application: ApplicationId,
        shape: &Shape,
        sign: i32,
    ) {
        for tag in &shape.tags {
            for scope in [Scope::Node, Scope::Rack] {
                let key = (self.place_of(node, scope), tag.clone());
                let counts = self.tags.0.entry(key.clone()).or_default();
                let count = counts.entry(application).or_default();
                *count = count.strict_add_signed(sign);
                if *count == 0 && counts.remove(&application).is_some() && counts.is_empty() {
                    self.tags.0.remove(&key);
                }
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
                    (*least..=*most).contains(&self.count(
                        self.place_of(node, *scope),
                        selector,
                        asker,
                    ))
                })
            }
        }
    }

    fn count(&self, place: Place, selector: &TagSelector, asker: ApplicationId) -> u32 {
        let counts = self.tags.0.get(&(place, selector.tag.clone())).into_iter().flatten();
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
