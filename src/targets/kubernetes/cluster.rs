//! A copy of what matters in the cluster, kept up to date by watches.
//!
//! Every kind goes through the same untyped calls, so the library's generic code is built once.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use foldhash::HashMap;
use futures_util::{Stream, StreamExt, stream::select_all};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::{self, Event, watcher},
};

use super::{
    NAME,
    objects::{Node, Object, Pod, Quota},
};
use crate::{
    delivery::{Nodes, Place, Standing},
    model::{NodeName, NodeSettings, Resources},
    plan::Running,
};

/// A watch is renewed this often, which also bounds how long a dead connection goes unnoticed.
const WATCH_SECONDS: u32 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Node,
    Pod,
    Quota,
    ReplicaSet,
    StatefulSet,
    Job,
    Class,
    Policy,
    PolicyBinding,
}

impl Kind {
    pub const WORKLOADS: [Self; 3] = [Self::ReplicaSet, Self::StatefulSet, Self::Job];
    pub const INSTALLED: [Self; 3] = [Self::Class, Self::Policy, Self::PolicyBinding];

    fn all() -> impl Iterator<Item = Self> {
        [[Self::Node, Self::Pod, Self::Quota], Self::WORKLOADS, Self::INSTALLED]
            .into_iter()
            .flatten()
    }

    pub fn resource(self) -> ApiResource {
        let (group, kind) = match self {
            Self::Node => ("", "Node"),
            Self::Pod => ("", "Pod"),
            Self::Quota => ("", "ResourceQuota"),
            Self::ReplicaSet => ("apps", "ReplicaSet"),
            Self::StatefulSet => ("apps", "StatefulSet"),
            Self::Job => ("batch", "Job"),
            Self::Class => ("scheduling.k8s.io", "PriorityClass"),
            Self::Policy => ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"),
            Self::PolicyBinding => {
                ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding")
            }
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))
    }

    fn selection(self) -> watcher::Config {
        let all = watcher::Config::default().timeout(WATCH_SECONDS);
        match self {
            Self::Node | Self::ReplicaSet | Self::StatefulSet | Self::Job => all,
            Self::Pod => all.fields("status.phase!=Succeeded,status.phase!=Failed"),
            _ => all.fields(&format!("metadata.name={NAME}")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

type News = (Kind, watcher::Result<Event<DynamicObject>>);

pub fn watch(client: &Client) -> impl Stream<Item = News> + Unpin + use<> {
    select_all(Kind::all().map(|kind| {
        let api = Api::all_with(client.clone(), &kind.resource());
        watcher(api, kind.selection()).map(move |event| (kind, event)).boxed()
    }))
}

pub struct Cluster {
    objects: BTreeMap<Key, Object>,
    /// The kinds whose lists are under way, with what has come of them so far.
    listing: BTreeMap<Kind, BTreeMap<Key, Object>>,
    /// What has been written to, and has not yet come back through its watch.
    pub awaited: BTreeSet<Key>,
    pub has_changed: bool,
    pub has_resized: bool,
}

impl Cluster {
    pub fn new() -> Self {
        Self {
            objects: BTreeMap::new(),
            listing: Kind::all().map(|kind| (kind, BTreeMap::new())).collect(),
            awaited: BTreeSet::new(),
            has_changed: true,
            has_resized: true,
        }
    }

    /// Half of a list must never be taken for the whole.
    pub fn is_whole(&self) -> bool {
        self.listing.is_empty()
    }

    pub fn take_in(&mut self, (kind, event): News) -> Result<()> {
        let key = |object: &DynamicObject| Key {
            kind,
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
        };
        let event = match event {
            // The watch has fallen too far behind, and lists again by itself.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => Event::Init,
            event => event.with_context(|| {
                format!("cannot watch the cluster's {}", kind.resource().plural)
            })?,
        };
        match event {
            Event::Init => drop(self.listing.insert(kind, BTreeMap::new())),
            Event::InitApply(object) => {
                let read = Object::read(kind, &object).map(|read| (key(&object), read));
                self.listing.entry(kind).or_default().extend(read);
            }
            Event::InitDone => {
                self.objects.retain(|key, _| key.kind != kind);
                self.objects.extend(self.listing.remove(&kind).into_iter().flatten());
                (self.has_changed, self.has_resized) = (true, true);
            }
            Event::Apply(object) => self.set(key(&object), Object::read(kind, &object)),
            Event::Delete(object) => self.set(key(&object), None),
        }
        Ok(())
    }

    fn set(&mut self, key: Key, new: Option<Object>) {
        let old = self.objects.remove(&key);
        // One write may come back in several events, of which only the last matters.
        if old != new || new.is_none() {
            self.awaited.remove(&key);
        }
        if old != new {
            self.has_changed = true;
            self.has_resized |= old.iter().chain(&new).any(|object| match object {
                Object::Pod(pod) => pod.occupant.standing == Standing::Fixed,
                _ => key.kind == Kind::Node,
            });
        }
        self.objects.extend(new.map(|new| (key, new)));
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Object)> {
        self.objects.range(Key::new(kind, "", "")..).take_while(move |(key, _)| key.kind == kind)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all(Kind::Node).filter_map(|(_, object)| match object {
            Object::Node(node) => Some(node),
            _ => None,
        })
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.all(Kind::Pod).filter_map(|(_, object)| match object {
            Object::Pod(pod) => Some(&**pod),
            _ => None,
        })
    }

    pub fn quota(&self, namespace: &str) -> Option<&Quota> {
        match self.get(&Key::new(Kind::Quota, namespace, NAME))? {
            Object::Quota(quota) => Some(quota),
            _ => None,
        }
    }

    /// What the pods of one standing hold on each node that has any.
    pub fn held_by(&self, standing: Standing) -> HashMap<NodeName, Resources> {
        let mut held = HashMap::<_, Resources>::default();
        for one in self.pods().map(|pod| &pod.occupant).filter(|one| one.standing == standing) {
            if let Some(node) = one.node() {
                held.entry(node.clone()).or_default().add_times(&one.size, 1);
            }
        }
        held
    }

    /// Where tenants are at work. Pods outlast a short absence of their node, so they count until
    /// the cluster gives them or the node up.
    pub fn running(&self) -> Running {
        let mut running = Running::default();
        for one in self.pods().map(|pod| &pod.occupant) {
            if let (Place::Bound(node), Some(id)) = (&one.place, one.reservation)
                && one.leaves_at.is_none()
                && self.get(&Key::new(Kind::Node, "", node.as_str())).is_some()
            {
                running.entry(node.clone()).or_default().push(id);
            }
        }
        running
    }

    /// What can be promised: all that is allocatable, less what cannot be evicted.
    pub fn capacity(&self) -> Nodes {
        let (fixed, mut nodes) = (self.held_by(Standing::Fixed), Nodes::default());
        for Node { settings, is_in_service, taints, .. } in self.nodes() {
            let capacity = settings.capacity.iter().map(|(resource, amount)| {
                let left = amount - fixed.get(&settings.name).map_or(0, |held| held.get(resource));
                (resource.clone(), if *is_in_service { left.max(0) } else { 0 })
            });
            nodes.all.push(NodeSettings { capacity: capacity.collect(), ..settings.clone() });
            nodes
                .taints
                .extend((!taints.is_empty()).then(|| (settings.name.clone(), taints.clone())));
        }
        nodes
    }
}
