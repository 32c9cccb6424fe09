//! Puts a comparison into Kubernetes' terms: the calls that the cluster still needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{
    GATE, HOLD_CLASS, MANAGER_LABEL, NAME, NODE_ANNOTATION, RESERVATION_LABEL, WOKEN_ANNOTATION,
    amounts::quantity,
    calls::Call,
    cluster::Cluster,
    comparison::{Ceiling, Comparison, Eviction},
    kind::{Key, Kind},
    objects::{Limits, Object, Quota, limited_by, quota_scope},
    pod::Pod,
};
use crate::model::{
    Duration, NamespaceName, NodeName, ReservationId, ResourceName, Resources, Timestamp, sha256,
};

/// A hold that is too large is kept this long, so that it is not made anew for each pod that is bound.
const OVERSIZED_FOR: Duration = Duration::MINUTE;

/// The Job controller acts one second after a change, so a Job is woken this long before its slot.
const JOB_LEAD: Duration = Duration::from_millis(500);

/// The order of a pass. It lowers before it raises, and does what is due now before what is due soon.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Lower,
    Kill,
    Raise,
    Admit,
    Hold,
    Evict,
    Remove,
}

pub struct Step {
    pub phase: Phase,
    pub key: Key,
    pub call: Call,
    /// In words that follow "cannot" or "would".
    pub what: String,
}

pub struct Steps<'a> {
    cluster: &'a Cluster,
    now: Timestamp,
    /// In order of phase.
    pub all: Vec<Step>,
    /// The namespaces whose quotas are not yet what they should be.
    pub not_in_force: BTreeSet<&'a str>,
    /// What no call can mend.
    pub problems: Vec<String>,
    /// When passing time alone next calls for a step.
    pub due: Timestamp,
}

impl<'a> Steps<'a> {
    pub fn toward(comparison: &Comparison<'a>, cluster: &'a Cluster, now: Timestamp) -> Self {
        let mut steps = Self {
            cluster,
            now,
            all: Vec::new(),
            not_in_force: BTreeSet::new(),
            problems: Vec::new(),
            due: comparison.due,
        };
        steps.check_installation();
        steps.set_quotas(comparison);
        steps.wake_workloads(comparison);
        for eviction in &comparison.evictions {
            steps.evict(eviction);
        }
        steps.set_holds(comparison);
        for (pod, reservation, node) in &comparison.admissions {
            steps.admit(pod, *reservation, node);
        }
        steps.all.sort_by_key(|step| step.phase);
        steps
    }

    fn add(&mut self, phase: Phase, key: Key, call: Call, what: String) {
        self.all.push(Step { phase, key, call, what });
    }

    fn check_installation(&mut self) {
        for kind in
            Kind::INSTALLED.into_iter().filter(|kind| self.cluster.all(*kind).next().is_none())
        {
            let kind = kind.resource().kind;
            self.problems
                .push(format!("the cluster has no {kind} {NAME}; apply deploy/kubernetes"));
        }
    }

    fn set_quotas(&mut self, comparison: &Comparison<'a>) {
        // A resource that a quota does not name is free. One that is scoped to a class cannot name
        // storage or huge pages, which are left to the gate.
        let names = self.cluster.nodes().flat_map(|node| node.names.values().map(String::as_str));
        let names: BTreeSet<_> =
            names.filter(|name| name.contains('/')).chain(["cpu", "memory"]).collect();
        for (namespace, ceiling) in &comparison.ceilings {
            let requests = names.iter().map(|name| format!("requests.{name}"));
            let limits = requests.chain(["pods".into()]).map(|key| {
                let amount = ceiling.of(&key);
                (key, amount)
            });
            self.set_quota(namespace.as_str(), ceiling, &limits.collect());
        }
        for (key, object) in self.cluster.all(Kind::Quota) {
            let is_wanted = key
                .namespace
                .parse::<NamespaceName>()
                .is_ok_and(|name| comparison.ceilings.contains_key(&name));
            if let Object::Quota(Quota { uid, is_own: true, .. }) = object
                && !is_wanted
            {
                let call = Call::Delete { uid: uid.clone(), seconds: 0 };
                self.add(
                    Phase::Remove,
                    key.clone(),
                    call,
                    format!("remove the quota of {}", key.namespace),
                );
            }
        }
    }

    fn set_quota(&mut self, namespace: &'a str, ceiling: &Ceiling, limits: &Limits) {
        let old = self.cluster.quota(namespace);
        let is_written = |old: &Quota| old.is_own && old.has_scope && old.hard == *limits;
        if !old.is_some_and(|old| is_written(old) && old.in_force == *limits) {
            self.not_in_force.insert(namespace);
        }
        if old.is_some_and(|old| !old.is_own) {
            let problem =
                format!("{namespace} has a quota called {NAME} that earmark did not make");
            return self.problems.push(problem);
        } else if old.is_some_and(is_written) {
            return;
        }
        let hard = limits
            .iter()
            .filter_map(|(key, amount)| Some((key.clone(), quantity(&limited_by(key)?, *amount))));
        let quota = json!({
            "apiVersion": "v1", "kind": "ResourceQuota",
            "metadata": {"name": NAME, "labels": {MANAGER_LABEL: NAME}, "resourceVersion": old.map(|old| &old.version)},
            "spec": {"hard": Map::from_iter(hard), "scopeSelector": quota_scope()},
        });
        let rises = limits
            .iter()
            .any(|(key, amount)| old.and_then(|old| old.hard.get(key)).unwrap_or(&0) < amount);
        let what = match ceiling.pods {
            0 => format!("close the quota of {namespace}"),
            count => {
                format!("set the quota of {namespace} to {}, pods={count}", ceiling.resources)
            }
        };
        let call = if old.is_some() { Call::Replace(quota) } else { Call::Create(quota) };
        self.add(
            if rises { Phase::Raise } else { Phase::Lower },
            Key::new(Kind::Quota, namespace, NAME),
            call,
            what,
        );
    }

    /// A controller whose pods were refused waits up to minutes before it tries again, unless its
    /// object changes. Each is woken once for each state of the quota that has room for its pod.
    fn wake_workloads(&mut self, comparison: &Comparison) {
        for (key, object) in Kind::WORKLOADS.into_iter().flat_map(|kind| self.cluster.all(kind)) {
            let quota = self.cluster.quota(&key.namespace).filter(|quota| quota.is_own);
            let (Object::Workload(workload), Some(quota)) = (object, quota) else { continue };
            let pod = Ceiling { pods: 1, resources: workload.pod_size.clone() };
            let has_room = quota
                .hard
                .iter()
                .all(|(key, most)| pod.of(key) <= most - quota.used.get(key).unwrap_or(&0));
            let mut occasion =
                (has_room && quota.in_force == quota.hard).then(|| quota.version.clone());
            if key.kind == Kind::Job
                && let Some(start) = comparison.openings.get(&*key.namespace)
            {
                if *start - JOB_LEAD <= self.now {
                    occasion = Some(start.to_string());
                } else {
                    self.due = self.due.min(*start - JOB_LEAD);
                }
            }
            if occasion.is_some() && workload.woken_for != occasion {
                let patch = json!({"metadata": {"annotations": {WOKEN_ANNOTATION: occasion}}});
                let what =
                    format!("wake {} {}/{}", key.kind.resource().kind, key.namespace, key.name);
                self.add(Phase::Admit, key.clone(), Call::Patch(patch), what);
            }
        }
    }

    fn evict(&mut self, &Eviction { pod, by }: &Eviction) {
        // A second deletion counts its grace period from the first.
        let had = Duration::SECOND.times(pod.grace_seconds.min(i32::MAX.into()));
        let since = pod.leaves_at.map_or(self.now, |at| at - had);
        let allowed = if by <= self.now { 0 } else { ((by - since).millis() / 1000).max(1) };
        let uid = pod.uid.clone();
        let seconds = allowed.min(pod.grace_seconds);
        let (call, verb) = match pod.leaves_at {
            None => (Call::Evict { uid, seconds }, "evict"),
            Some(_) if seconds < pod.grace_seconds => (Call::Delete { uid, seconds }, "hasten"),
            Some(_) => return,
        };
        let from = pod.node().map(|node| format!(" from {node}")).unwrap_or_default();
        let phase = if by <= self.now { Phase::Kill } else { Phase::Evict };
        self.add(phase, key_of(pod), call, format!("{verb} pod {pod}{from}"));
    }

    fn set_holds(&mut self, comparison: &Comparison) {
        let mut missing = comparison.kept_free.clone();
        // A scheduler that restarts forgets a hold until it changes, and lets borrowers in.
        let intruders = comparison.evictions.iter().filter(|one| one.pod.leaves_at.is_none());
        let leaking: BTreeSet<_> = intruders.filter_map(|one| one.pod.node()).collect();
        for (key, object) in self.cluster.all(Kind::Pod) {
            let Object::HoldPod(hold) = object else { continue };
            let will_do = |node: &&NodeName| {
                missing.get(node).is_some_and(|size| {
                    hold.size == *size
                        || (hold.size.covers(size) && self.now < hold.created_at + OVERSIZED_FOR)
                })
            };
            if let Some(node) = hold.node.as_ref().filter(will_do) {
                missing.remove(node);
                if !hold.is_nominated || leaking.contains(node) {
                    self.hold(key.clone(), node, &hold.size, None);
                }
            } else {
                let call = Call::Delete { uid: hold.uid.clone(), seconds: 0 };
                self.add(Phase::Remove, key.clone(), call, format!("remove {}", key.name));
            }
        }
        for (node, size) in missing {
            let Some(Object::Node(known)) =
                self.cluster.get(&Key::new(Kind::Node, "", node.as_str()))
            else {
                continue;
            };
            let digest = sha256(json!([node, size]).to_string());
            let name = format!("hold-{}", hex::encode(&digest[..8]));
            let pod = hold_pod(&name, node, &size, &known.names);
            self.hold(Key::new(Kind::Pod, NAME, &name), node, &size, Some(pod));
        }
    }

    fn hold(&mut self, key: Key, node: &NodeName, size: &Resources, new: Option<Value>) {
        let status = json!({"status": {"nominatedNodeName": node, "message": format!("held since {}", self.now)}});
        self.add(
            Phase::Hold,
            key,
            Call::Nominate { new, status },
            format!("hold {size} on {node}"),
        );
    }

    fn admit(&mut self, pod: &Pod, reservation: ReservationId, node: &NodeName) {
        let Some(gate) = &pod.gate else { return };
        // Terms are alternatives, so each must name the node. Kubernetes lets them only be narrowed.
        let mut terms =
            if gate.node_terms.is_empty() { vec![json!({})] } else { gate.node_terms.clone() };
        for term in &mut terms {
            let mut fields = term["matchFields"].as_array().cloned().unwrap_or_default();
            fields.push(json!({"key": "metadata.name", "operator": "In", "values": [node]}));
            term["matchFields"] = fields.into();
        }
        let patch = json!({
            "metadata": {"resourceVersion": gate.version, "labels": {RESERVATION_LABEL: reservation}},
            "spec": {
                "schedulingGates": gate.other_gates,
                "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
            },
        });
        self.add(
            Phase::Admit,
            key_of(pod),
            Call::Patch(patch),
            format!("send pod {pod} to {node}"),
        );
    }
}

impl Ceiling {
    /// Its amount under one of a quota's keys.
    fn of(&self, key: &str) -> i64 {
        match key {
            "pods" => self.pods as i64,
            _ => limited_by(key).map_or(0, |resource| self.resources.get(&resource)),
        }
    }
}

fn key_of(pod: &Pod) -> Key {
    Key::new(Kind::Pod, &pod.namespace, &pod.name)
}

fn hold_pod(
    name: &str,
    node: &NodeName,
    size: &Resources,
    names: &BTreeMap<ResourceName, String>,
) -> Value {
    // Huge pages cannot be asked for alone.
    let mut amounts = Map::from_iter([("cpu".into(), "0".into())]);
    amounts.extend(size.iter().map(|(resource, amount)| {
        (names.get(resource).cloned().unwrap_or(resource.to_string()), quantity(resource, amount))
    }));
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "labels": {MANAGER_LABEL: NAME}, "annotations": {NODE_ANNOTATION: node}},
        "spec": {
            "priorityClassName": HOLD_CLASS,
            "schedulingGates": [{"name": GATE}],
            "automountServiceAccountToken": false,
            "containers": [{"name": "hold", "image": "never-runs", "resources": {"requests": amounts, "limits": amounts}}],
        },
    })
}
