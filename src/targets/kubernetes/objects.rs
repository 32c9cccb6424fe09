//! The little that is kept of each object in the cluster.

use std::collections::BTreeMap;

use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{
    GATE, HOLD_CLASS, HOLD_PRIORITY, MANAGER_LABEL, NAME, NODE_ANNOTATION, RESERVATION_LABEL,
    WOKEN_ANNOTATION,
    amounts::{amount, entries, items, pod_size, resource, resources},
    kind::Kind,
    pod::{Gate, Place, Pod, Role},
};
use crate::model::{
    Amount, LabelName, Labels, NodeName, NodeSettings, ReservationId, ResourceName, Resources,
    Timestamp, is_system_namespace,
};

const RACK_LABEL: &str = "earmark/rack";
pub const NODE_TERMS: &str =
    "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

#[derive(Debug, PartialEq)]
pub enum Object {
    Node(Node),
    Pod(Box<Pod>),
    HoldPod(HoldPod),
    Quota(Quota),
    Workload(Workload),
    /// A part of `deploy/kubernetes`, of which it matters only that it is there.
    Installed,
}

#[derive(Debug, PartialEq)]
pub struct Node {
    /// With all that is allocatable.
    pub settings: NodeSettings,
    pub is_in_service: bool,
    pub taints: Vec<LabelName>,
    /// What Kubernetes calls each of its resources.
    pub names: BTreeMap<ResourceName, String>,
}

/// A pod that never runs. The scheduler keeps lower priorities out of the room of a pod that is
/// nominated for a node, and unlike a bound one it may be nominated while borrowers are still there.
#[derive(Debug, PartialEq)]
pub struct HoldPod {
    pub uid: String,
    pub node: Option<NodeName>,
    pub is_nominated: bool,
    /// Changes whenever it is renewed.
    pub message: Value,
    pub size: Resources,
    pub created_at: Timestamp,
}

/// By Kubernetes' keys, such as `requests.cpu`.
pub type Limits = BTreeMap<String, Amount>;

#[derive(Debug, PartialEq)]
pub struct Quota {
    pub uid: String,
    pub version: String,
    pub is_own: bool,
    pub has_scope: bool,
    pub hard: Limits,
    /// What admission goes by, which a controller copies from `hard`.
    pub in_force: Limits,
    pub used: Limits,
}

/// One that makes pods of the class, and has fewer than it wants.
#[derive(Debug, PartialEq)]
pub struct Workload {
    pub pod_size: Resources,
    /// The version of the quota, or the start of the slot.
    pub woken_for: Option<String>,
}

pub fn quota_scope() -> Value {
    json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [NAME]}]})
}

/// The resource that a quota's key limits. The count of pods is read like one.
pub fn limited_by(key: &str) -> Option<ResourceName> {
    resource(key.strip_prefix("requests.").unwrap_or(key))
}

impl Object {
    /// Returns `None` for one that does not matter.
    pub fn read(kind: Kind, object: &DynamicObject) -> Option<Self> {
        match kind {
            Kind::Node => node(object).map(Self::Node),
            Kind::Pod if object.data["spec"]["priorityClassName"] == HOLD_CLASS => {
                (object.namespace()? == NAME && object.metadata.deletion_timestamp.is_none())
                    .then(|| Self::HoldPod(hold_pod(object)))
            }
            Kind::Pod => pod(object).map(|pod| Self::Pod(pod.into())),
            Kind::Quota => quota(object).map(Self::Quota),
            Kind::ReplicaSet | Kind::StatefulSet | Kind::Job => {
                workload(kind, object).map(Self::Workload)
            }
            Kind::Class | Kind::Policy | Kind::PolicyBinding => Some(Self::Installed),
        }
    }
}

/// Leaves out those with no value, which earmark's labels cannot have.
fn labels<'a>(pairs: impl Iterator<Item = (&'a String, &'a str)>) -> Labels {
    pairs.filter_map(|(name, value)| name.parse().ok().zip(value.parse().ok())).collect()
}

fn time(time: &k8s_openapi::apimachinery::pkg::apis::meta::v1::Time) -> Timestamp {
    Timestamp::from_millis(time.0.as_millisecond())
}

fn created_at(object: &DynamicObject) -> Timestamp {
    object.metadata.creation_timestamp.as_ref().map_or(Timestamp::MIN, time)
}

fn condition<'a>(object: &'a DynamicObject, kind: &str) -> Option<&'a Value> {
    items(&object.data["status"]["conditions"]).find(|condition| condition["type"] == kind)
}

fn node(object: &DynamicObject) -> Option<Node> {
    let spec = &object.data["spec"];
    let allocatable = &object.data["status"]["allocatable"];
    let names = entries(allocatable).filter_map(|(name, _)| Some((resource(name)?, name.clone())));
    // Nodes list sizes of huge pages that they have none of, which would clutter the plan.
    let capacity = resources(allocatable);
    let capacity =
        capacity.iter().filter(|(name, amount)| *amount > 0 || **name == ResourceName::GPU);
    let repelling = items(&spec["taints"]).filter(|taint| taint["effect"] != "PreferNoSchedule");
    // By convention, the pods that ask for a resource tolerate the taint of that name.
    let taints = repelling
        .filter_map(|taint| taint["key"].as_str())
        .filter(|key| allocatable.get(key).is_none());
    Some(Node {
        settings: NodeSettings {
            name: object.name_any().parse().ok()?,
            capacity: capacity.map(|(name, amount)| (name.clone(), amount)).collect(),
            rack: object.labels().get(RACK_LABEL).and_then(|rack| rack.parse().ok()),
            labels: labels(object.labels().iter().map(|(name, value)| (name, &**value))),
        },
        is_in_service: spec["unschedulable"] != true
            && object.metadata.deletion_timestamp.is_none()
            && condition(object, "Ready").is_none_or(|ready| ready["status"] == "True"),
        taints: taints.filter_map(|key| key.parse().ok()).collect(),
        names: names.collect(),
    })
}

fn role(object: &DynamicObject, namespace: &str) -> Role {
    let spec = &object.data["spec"];
    if is_system_namespace(namespace) {
        Role::System
    } else if spec["priorityClassName"] == NAME {
        Role::Tenant
    } else if spec["priority"].as_i64() >= Some(HOLD_PRIORITY)
        || object
            .owner_references()
            .iter()
            .any(|owner| ["DaemonSet", "Node"].contains(&&*owner.kind))
        || object.annotations().contains_key("kubernetes.io/config.mirror")
    {
        Role::System
    } else {
        Role::Borrower
    }
}

fn pod(object: &DynamicObject) -> Option<Pod> {
    let spec = &object.data["spec"];
    let namespace = object.namespace()?;
    let role = role(object, &namespace);
    let place = place(spec, role)?;
    let mut gate = None;
    let mut selected = Labels::new();
    if place == Place::Waiting {
        gate = Some(Gate {
            version: object.resource_version().unwrap_or_default(),
            other_gates: items(&spec["schedulingGates"])
                .filter(|gate| gate["name"] != GATE)
                .cloned()
                .collect(),
            node_terms: node_terms(spec).cloned().collect(),
        });
        let selector = entries(&spec["nodeSelector"]);
        selected = labels(selector.filter_map(|(name, value)| Some((name, value.as_str()?))));
    }
    let named = if role == Role::Tenant { object.labels().get(RESERVATION_LABEL) } else { None };
    let unscheduled =
        condition(object, "PodScheduled").filter(|one| one["reason"] == "Unschedulable");
    let own_grace = spec["terminationGracePeriodSeconds"].as_i64();
    Some(Pod {
        uid: object.uid()?,
        name: object.name_any(),
        namespace,
        role,
        place,
        size: pod_size(spec),
        // No reservation has the id 0, so a misspelt label matches none.
        reservation: named.map(|id| id.parse().unwrap_or(ReservationId(0))),
        labels: selected,
        priority: spec["priority"].as_i64().unwrap_or(0) as i32,
        created_at: created_at(object),
        leaves_at: object.metadata.deletion_timestamp.as_ref().map(time),
        grace_seconds: object.metadata.deletion_grace_period_seconds.or(own_grace).unwrap_or(30),
        obstacle: unscheduled.and_then(|one| one["message"].as_str()).map(Into::into),
        gate,
    })
}

/// Of those that are not bound, only a tenant's pods matter.
fn place(spec: &Value, role: Role) -> Option<Place> {
    if let Some(node) = spec["nodeName"].as_str() {
        return Some(Place::Bound(node.parse().ok()?));
    }
    if role != Role::Tenant {
        return None;
    }
    if items(&spec["schedulingGates"]).any(|gate| gate["name"] == GATE) {
        return Some(Place::Waiting);
    }
    // Its affinity can no longer change, so this is where it was sent.
    let tie = items(&node_terms(spec).next()?["matchFields"]).last()?;
    Some(Place::Admitted(tie["values"][0].as_str()?.parse().ok()?))
}

fn node_terms(spec: &Value) -> impl Iterator<Item = &Value> {
    spec.pointer(NODE_TERMS).into_iter().flat_map(items)
}

fn hold_pod(object: &DynamicObject) -> HoldPod {
    let node = object.annotations().get(NODE_ANNOTATION);
    HoldPod {
        uid: object.uid().unwrap_or_default(),
        node: node.and_then(|name| name.parse().ok()),
        is_nominated: node.is_some_and(|name| object.data["status"]["nominatedNodeName"] == **name),
        message: object.data["status"]["message"].clone(),
        size: pod_size(&object.data["spec"]),
        created_at: created_at(object),
    }
}

fn quota(object: &DynamicObject) -> Option<Quota> {
    let spec = &object.data["spec"];
    let status = &object.data["status"];
    let limits = |list| {
        entries(list)
            .filter_map(|(key, quantity)| Some((key.clone(), amount(&limited_by(key)?, quantity))))
            .collect()
    };
    Some(Quota {
        uid: object.uid()?,
        version: object.resource_version()?,
        is_own: object.labels().get(MANAGER_LABEL).is_some_and(|manager| manager == NAME),
        has_scope: spec["scopeSelector"] == quota_scope() && spec["scopes"].is_null(),
        hard: limits(&spec["hard"]),
        in_force: limits(&status["hard"]),
        used: limits(&status["used"]),
    })
}

fn workload(kind: Kind, object: &DynamicObject) -> Option<Workload> {
    let spec = &object.data["spec"];
    let status = &object.data["status"];
    let count = |field: &Value| field.as_i64().unwrap_or(0);
    let is_short = if kind == Kind::Job {
        let has = |kind| condition(object, kind).is_some_and(|one| one["status"] == "True");
        let left =
            spec["completions"].as_i64().map_or(i64::MAX, |all| all - count(&status["succeeded"]));
        !["Complete", "Failed", "Suspended"].into_iter().any(has)
            && count(&status["active"]) < count(&spec["parallelism"]).min(left)
    } else {
        count(&status["replicas"]) < count(&spec["replicas"])
    };
    let template = &spec["template"]["spec"];
    (is_short
        && template["priorityClassName"] == NAME
        && object.metadata.deletion_timestamp.is_none())
    .then(|| Workload {
        pod_size: pod_size(template),
        woken_for: object.annotations().get(WOKEN_ANNOTATION).cloned(),
    })
}
