//! A copy of what matters in the cluster, kept up to date by watches.
//!
//! Every kind goes through the same untyped calls, so the library's generic code is built once.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use foldhash::HashMap;
use futures_util::{Stream, StreamExt, stream::select_all};
use kube::{
    Api, Client, ResourceExt,
    api::DynamicObject,
    runtime::watcher::{self, Event, watcher},
};

use super::{
    NAME,
    kind::{Key, Kind},
    objects::{Node, Object, Quota},
    pod::{Place, Pod, Role},
};
use crate::{
    delivery::{Inventory, NodeWork, Stake, Work, Workload},
    model::{NodeName, NodeSettings, Resources},
    plan::Running,
};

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
                self.has_changed = true;
                self.has_resized = true;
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
                Object::Pod(pod) => pod.role == Role::System,
                _ => key.kind == Kind::Node,
            });
        }
        if let Some(new) = new {
            self.objects.insert(key, new);
        }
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

    /// What the pods of one role use on each node that has any.
    fn used_by(&self, role: Role) -> HashMap<NodeName, Resources> {
        let mut used = HashMap::<_, Resources>::default();
        for pod in self.pods().filter(|pod| pod.role == role) {
            if let Some(node) = pod.node() {
                *used.entry(node.clone()).or_default() += &pod.size;
            }
        }
        used
    }

    /// The pods that a slot could be in the way of. A tenant's pod does not outlast its slot.
    pub fn workload(&self, nodes: &Inventory) -> Workload {
        let mut by_node = HashMap::<_, Vec<_>>::default();
        for (pod, gang) in self.pods().zip(0..).filter(|(pod, _)| pod.role != Role::System) {
            let Some(node) = pod.node() else { continue };
            let reservation = pod.reservation.filter(|_| pod.role == Role::Tenant);
            let stake = Stake { gang, held: pod.size.clone(), since: pod.created_at };
            by_node.entry(node).or_default().push(Work {
                size: pod.size.clone(),
                reservation,
                stake: (reservation.is_none() || pod.leaves_at.is_some()).then_some(stake),
                leaves_at: pod.leaves_at,
            });
        }
        let with_work = nodes.all.iter().filter_map(|node| {
            let work = by_node.remove(&node.name)?;
            let there = NodeWork { capacity: node.capacity.clone(), work, awaited: Vec::new() };
            Some((node.name.clone(), there.into()))
        });
        with_work.collect()
    }

    /// Where tenants are at work. Pods outlast a short absence of their node, so they count until
    /// the cluster gives them or the node up.
    pub fn running(&self) -> Running {
        let mut running = Running::default();
        for pod in self.pods() {
            if let (Place::Bound(node), Some(id)) = (&pod.place, pod.reservation)
                && pod.leaves_at.is_none()
                && self.get(&Key::new(Kind::Node, "", node.as_str())).is_some()
            {
                running.entry(node.clone()).or_default().push(id);
            }
        }
        running
    }

    /// What can be promised: all that is allocatable, less what cannot be evicted.
    pub fn capacity(&self) -> Inventory {
        let system = self.used_by(Role::System);
        let mut nodes = Inventory::default();
        for Node { settings, is_in_service, taints, .. } in self.nodes() {
            let capacity = settings.capacity.iter().map(|(resource, amount)| {
                let left = amount - system.get(&settings.name).map_or(0, |used| used.get(resource));
                (resource.clone(), if *is_in_service { left.max(0) } else { 0 })
            });
            nodes.all.push(NodeSettings { capacity: capacity.collect(), ..settings.clone() });
            if !taints.is_empty() {
                nodes.taints.insert(settings.name.clone(), taints.clone());
            }
        }
        nodes
    }
}
