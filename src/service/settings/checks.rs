//! Who may set what, and what must hold of the settings as a whole.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    model::{
        Caller, Configuration, Groups, Invalid, Percent, PlanName, PlanSettings, PlanVersion,
        Principal, QueuePath, Queues, Reservation, Share, is_above_maximum,
    },
    service::{Conflict, Error, Result, state::Catalog},
};

/// What can be told without waiting for a turn to change the settings.
pub fn check_alone(
    caller: &Caller,
    configuration: &Configuration,
    catalog: &Catalog,
) -> Result<()> {
    for (path, settings) in &configuration.queues {
        let checked = path.check().and(settings.check());
        checked.map_err(|invalid| invalid.within(format!("queues.{path}")))?;
    }
    for name in configuration.plans.keys() {
        may_administer(caller, name, catalog)?;
    }
    let sets_only_plans = configuration.groups.is_empty() && configuration.queues.is_empty();
    Error::unless(caller.is_admin() || sets_only_plans, || {
        "only an administrator may change groups and queues".into()
    })
}

fn may_administer(caller: &Caller, name: &PlanName, catalog: &Catalog) -> Result<()> {
    Error::unless(catalog.rights(caller, name).administer, || {
        format!("only an administrator may set plan {name}")
    })
}

/// A plan's own administrators share it out, but do not decide how much of the cluster it is.
pub fn may_set(
    caller: &Caller,
    name: &PlanName,
    new: &PlanSettings,
    catalog: &Catalog,
) -> Result<()> {
    may_administer(caller, name, catalog)?;
    let Some(current) = catalog.plans.get(name) else { return Ok(()) };
    let current = current.settings.as_stated();
    let has_same_share = current.has_same_capacity(new)
        && current.target == new.target
        && current.grace == new.grace;
    Error::unless(caller.is_admin() || has_same_share, || {
        "only an administrator of the server may change a plan's capacity, target or grace".into()
    })
}

/// Refuses a change that would hit any of these reservations.
pub fn keep_promises<'a>(
    hit: impl Iterator<Item = &'a Arc<Reservation>>,
    fate: &str,
) -> Result<()> {
    let mut ids: Vec<_> = hit.map(|reservation| reservation.id).collect();
    ids.sort_unstable();
    let detail = match ids[..] {
        [] => return Ok(()),
        [id] => format!("reservation {id} {fate}; force the change to go ahead"),
        _ => format!("{} reservations {fate}; force the change to go ahead", ids.len()),
    };
    ids.truncate(1000);
    Err(Error::Conflict(Conflict::BreaksPromises(ids), detail))
}

/// A node in two plans would be promised twice.
pub fn check_nodes(changed: &[PlanVersion], all: &BTreeMap<PlanName, PlanVersion>) -> Result<()> {
    for plan in changed {
        let listed = plan.settings.as_stated().nodes.iter().map(|node| &node.name);
        let positions: BTreeMap<_, _> = listed.zip(0..).collect();
        if positions.is_empty() {
            continue;
        }
        for other in all.values().filter(|other| other.name != plan.name) {
            let mut theirs = other.settings.as_stated().nodes.iter();
            if let Some((node, index)) = theirs.find_map(|node| positions.get_key_value(&node.name))
            {
                let field = format!("plans.{}.nodes[{index}].name", plan.name);
                let detail = format!("node {node} belongs to plan {}", other.name);
                return Err(Invalid::new(field, detail).into());
            }
        }
    }
    Ok(())
}

/// A rule on a misspelt group would bind nobody, and nobody would notice.
pub fn check_groups(plan: &PlanVersion, groups: &Groups) -> std::result::Result<(), Invalid> {
    let PlanSettings { rules, access, target, .. } = &*plan.settings;
    let ruled = rules
        .iter()
        .enumerate()
        .filter_map(|(index, rule)| Some((format!("rules[{index}].group"), rule.group.as_ref()?)));
    let with_access = access.see.iter().chain(access.bookers()).chain(&access.administer);
    let tenants = target.namespaces().values().flatten().map(|entry| ("target.namespaces", entry));
    let entries = with_access.map(|entry| ("access", entry)).chain(tenants);
    let listed = entries.filter_map(|(field, entry)| match entry {
        Principal::Group(group) => Some((field.into(), group)),
        _ => None,
    });
    match ruled.chain(listed).find(|(_, group)| !groups.contains_key(group)) {
        Some((field, group)) => Err(Invalid::new(
            format!("plans.{}.{field}", plan.name),
            format!("there is no group {group}"),
        )),
        None => Ok(()),
    }
}

/// Every queue has its parent, each plan has a leaf to itself, and no parent is given out twice.
pub fn check_tree<'a>(
    queues: &Queues,
    plans: impl Iterator<Item = &'a PlanVersion>,
) -> std::result::Result<(), Invalid> {
    let missing_parent = |path: &QueuePath| {
        path.parent().filter(|parent| *parent != QueuePath::root() && !queues.contains_key(parent))
    };
    let mut hung = BTreeMap::new();
    for plan in plans {
        let Some(path) = plan.settings.queue(&plan.name) else { continue };
        let wrong =
            |detail: String| Err(Invalid::new(format!("plans.{}.target.queue", plan.name), detail));
        if let Err(invalid) = path.check() {
            return wrong(invalid.detail);
        } else if path == QueuePath::root() {
            return wrong("a plan hangs below the root".into());
        } else if let Some(parent) = missing_parent(&path) {
            return wrong(format!("there is no queue {parent}"));
        } else if let Some(other) = hung.insert(path.clone(), &plan.name) {
            return wrong(format!("plans {other} and {} would both hang at {path}", plan.name));
        }
    }
    if let Some(path) = queues.keys().find(|path| is_above_maximum(queues, path)) {
        let field = format!("queues.{path}.guarantee");
        return Err(Invalid::new(field, "is above the queue's maximum"));
    }
    let mut given = BTreeMap::<QueuePath, u32>::new();
    for path in queues.keys().chain(hung.keys().filter(|path| !queues.contains_key(path))) {
        let Some(parent) = path.parent() else { continue };
        let wrong =
            |field, detail: String| Err(Invalid::new(format!("queues.{path}.{field}"), detail));
        if let Some(plan) = hung.get(&parent) {
            return wrong(
                "path",
                format!("{path} would lie below {parent}, whose leaves plan {plan} makes"),
            );
        } else if missing_parent(path).is_some() {
            return wrong("path", format!("there is no queue {parent}"));
        }
        if let Some(Share::Percent(guarantee)) =
            queues.get(path).and_then(|queue| queue.guarantee.as_ref())
        {
            let total = given.entry(parent.clone()).or_default();
            *total += guarantee.parts();
            if *total > Percent::PARTS {
                return wrong(
                    "guarantee",
                    format!("the guarantees below {parent} add up to over 100%"),
                );
            }
        }
    }
    Ok(())
}
