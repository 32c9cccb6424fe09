//! Kubernetes' resources and quantities, as earmark's.

use serde_json::Value;

use crate::{
    delivery::Amounts,
    model::{Amount, MAX_AMOUNT, ResourceName, Resources},
};

/// Leaves room to add up the largest cluster.
const MOST: Amount = MAX_AMOUNT >> 15;

/// Any vendor's `gpu` is `gpu`, and the rest keep their names.
pub fn resource(name: &str) -> Option<ResourceName> {
    if name.ends_with("/gpu") { Some(ResourceName::GPU) } else { name.parse().ok() }
}

/// Kubernetes takes amounts as fine as a billionth, and rounds them up as it counts.
pub fn amount(resource: &ResourceName, quantity: &Value) -> Amount {
    let text = quantity.as_str().unwrap_or_default();
    let fine = [("m", 1_000), ("u", 1_000_000), ("n", 1_000_000_000)].into_iter();
    let fine = fine.filter_map(|(suffix, parts)| {
        let units = resource.parse_amount("1").ok()?.unsigned_abs();
        let count: u128 = text.strip_suffix(suffix)?.parse().ok()?;
        Amount::try_from(count.checked_mul(units.into())?.div_ceil(parts)).ok()
    });
    resource.parse_amount(text).into_iter().chain(fine).next().unwrap_or(MAX_AMOUNT)
}

pub fn quantity(resource: &ResourceName, amount: Amount) -> Value {
    let suffix = if *resource == ResourceName::CPU { "m" } else { "" };
    format!("{amount}{suffix}").into()
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The amounts in a list of quantities, less the count of pods.
pub fn resources(list: &Value) -> Resources {
    let named = entries(list).filter(|(name, _)| *name != "pods").filter_map(|(name, quantity)| {
        let resource = resource(name)?;
        let amount = amount(&resource, quantity).min(MOST);
        Some((resource, amount))
    });
    named.collect()
}

/// What the scheduler counts for a pod, or would for one made from a template.
pub fn pod_size(spec: &Value) -> Resources {
    let mut running = Resources::default();
    let mut most = Resources::default();
    for first in items(&spec["initContainers"]) {
        let mut during = running.clone();
        during += &asked(first);
        most = most.at_least(&during);
        if first["restartPolicy"] == "Always" {
            running = during;
        }
    }
    for container in items(&spec["containers"]) {
        running += &asked(container);
    }
    most = most.at_least(&running);
    // A request for the whole pod is at least the sum of its containers'.
    most = most.at_least(&resources(&spec["resources"]["requests"]));
    most += &resources(&spec["overhead"]);
    most.positive()
}

/// A limit with no request stands for it.
fn asked(container: &Value) -> Resources {
    let mut asked = resources(&container["resources"]["requests"]);
    for (resource, limit) in resources(&container["resources"]["limits"]).iter() {
        if asked.named(resource).is_none() {
            asked.add(resource, limit);
        }
    }
    asked
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fine_quantities_are_rounded_up() {
        let list =
            json!({"cpu": "1500u", "memory": "1288490188800m", "amd.com/gpu": "2", "pods": "110"});
        assert_eq!(resources(&list), "cpu=2m,memory=1288490189,gpu=2".parse().unwrap());
    }

    #[test]
    fn a_pod_is_as_large_as_its_largest_moment() {
        let asking = |cpu: &str, memory: &str| json!({"requests": {"cpu": cpu, "memory": memory}});
        let spec = json!({
            "initContainers": [
                {"resources": asking("1", "1Gi"), "restartPolicy": "Always"},
                {"resources": asking("8", "1Gi")},
            ],
            "containers": [
                {"resources": asking("2", "4Gi")},
                {"resources": {"requests": {"cpu": "0"}, "limits": {"cpu": "4", "nvidia.com/gpu": "1"}}},
            ],
            "overhead": {"cpu": "250m"},
        });
        assert_eq!(pod_size(&spec), "cpu=9.25,memory=5Gi,gpu=1".parse().unwrap());
    }
}
