//! How many containers of each tag and application are on each node and rack.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::ids::NodeId;
use crate::model::{RackName, Tag, cluster::ApplicationId};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Node(NodeId),
    /// The nodes that name no rack share one.
    Rack(Option<RackName>),
}

#[derive(Debug, Default)]
pub struct Tags(HashMap<(Place, Tag), BTreeMap<ApplicationId, u32>>);

impl Tags {
    pub fn add(&mut self, place: Place, tag: &Tag, application: ApplicationId) {
        *self.0.entry((place, tag.clone())).or_default().entry(application).or_default() += 1;
    }

    pub fn remove(&mut self, place: Place, tag: &Tag, application: ApplicationId) {
        let key = (place, tag.clone());
        let counts = self.0.get_mut(&key).expect("only what was added is removed");
        let count = counts.get_mut(&application).expect("only what was added is removed");
        *count -= 1;
        if *count == 0 {
            counts.remove(&application);
        }
        if counts.is_empty() {
            self.0.remove(&key);
        }
    }

    /// How many containers with the tag each application has there.
    pub fn counts(&self, place: Place, tag: &Tag) -> impl Iterator<Item = (&ApplicationId, &u32)> {
        self.0.get(&(place, tag.clone())).into_iter().flatten()
    }
}
