//! The kinds of object that are watched, and how one object is named.

use kube::{
    api::{ApiResource, GroupVersionKind},
    runtime::watcher,
};

use super::NAME;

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

    pub fn all() -> impl Iterator<Item = Self> {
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

    pub fn selection(self) -> watcher::Config {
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
