//! Reads `fair-scheduler.xml`: queues within queues, whose elements are their settings.

use std::collections::BTreeMap;

use super::{
    Result,
    amounts::{self, Portion},
    settings::{Setting, Settings},
    tree::{Origin, Tree, child},
};
use crate::{
    model::{Percent, PlanSettings, Policy, QueuePath, QueueSettings, Share, part_of_cluster},
    xml::Element,
};

/// Older names, which YARN still reads.
const SYNONYMS: [(&str, &str); 3] = [
    ("pool", "queue"),
    ("schedulingMode", "schedulingPolicy"),
    ("defaultQueueSchedulingMode", "defaultQueueSchedulingPolicy"),
];

/// Each queue, and the line that first names it.
type Lines = BTreeMap<QueuePath, usize>;

pub fn read(allocations: &Element) -> Result<Tree> {
    let mut tree = Tree::default();
    let root = QueuePath::root();
    let mut lines = Lines::from([(root.clone(), allocations.line)]);
    let settings = &mut tree.settings;
    load(allocations, None, &mut lines, settings)?;
    let usual_policy = settings.parse("defaultQueueSchedulingPolicy", policy);
    let max_running = settings.parse("queueMaxAppsDefault", Setting::count);
    let maximum = settings.take("queueMaxResourcesDefault");
    let mut for_root = QueueSettings {
        max_running_per_user: settings.parse("userMaxAppsDefault", Setting::count),
        driver_share: settings.parse("queueMaxAMShareDefault", driver_share),
        ..QueueSettings::default()
    };
    let mut paths = lines.into_iter().peekable();
    while let Some((path, line)) = paths.next() {
        let key = |name| format!("{path}.{name}");
        let least = tree.settings.take(&key("minResources"));
        let most = tree.settings.take(&key("maxResources")).or(maximum.clone());
        let guarantee = share(&mut tree, &path, least, |queue| &queue.guarantee);
        let maximum = share(&mut tree, &path, most, |queue| &queue.maximum);
        let settings = &mut tree.settings;
        let rest = std::mem::take(&mut for_root);
        let own_policy = settings.parse(&key("schedulingPolicy"), policy);
        let is_preemptible = settings.parse(&key("allowPreemptionFrom"), Setting::flag);
        let queue = QueueSettings {
            guarantee,
            maximum,
            policy: own_policy.or(usual_policy).unwrap_or(Policy::Fair),
            max_running: settings.parse(&key("maxRunningApps"), Setting::count).or(max_running),
            driver_share: settings.parse(&key("maxAMShare"), driver_share).or(rest.driver_share),
            preemptible: is_preemptible.unwrap_or(true)
                && path.parent().is_none_or(|parent| tree.queues[&parent].preemptible),
            ..rest
        };
        let weight = settings.parse(&key("weight"), Setting::number).unwrap_or(1.0);
        let is_parent = paths.peek().is_some_and(|(next, _)| next.parent().as_ref() == Some(&path));
        settings.take_known(&key("@type"), |_| is_parent.then_some(()));
        tree.add(
            &path,
            queue,
            Origin { line, weight },
            ["aclSubmitApps", "aclAdministerApps"].map(key),
        );
        match tree.settings.take_even_blank(&key("reservation")) {
            Some(setting) if is_parent || path == root => {
                tree.settings
                    .refuse(setting.remark("only a queue with no children can be reservable"));
            }
            Some(_) => {
                let acls =
                    ["aclListReservations", "aclSubmitReservations", "aclAdministerReservations"];
                tree.make_reservable(&path, PlanSettings::default(), acls.map(key));
            }
            None => {}
        }
    }
    Ok(tree)
}

/// Gives each element that is no queue a key: its name, after the path of its queue if it has one.
fn load(
    element: &Element,
    queue: Option<&QueuePath>,
    lines: &mut Lines,
    settings: &mut Settings,
) -> Result<()> {
    let within = |name: &str| queue.map_or(name.into(), |path| format!("{path}.{name}"));
    for (name, value) in
        element.attributes.iter().filter(|(name, _)| *name != "name" && queue.is_some())
    {
        let setting = Setting { name: within(name), line: element.line, value: value.clone() };
        settings.insert(within(&format!("@{name}")), setting);
    }
    for inner in &element.children {
        let synonym = SYNONYMS.iter().find(|(old, _)| *old == inner.name);
        let kind = synonym.map_or(&*inner.name, |(_, new)| new);
        if kind != "queue" {
            let own_name = inner.attributes.get("name").map(|name| format!(" {name}"));
            let name = within(kind) + &own_name.unwrap_or_default();
            for part in &inner.children {
                settings.note(
                    setting(part, format!("{name}/{}", part.name)).remark("not carried over"),
                );
            }
            if inner.children.is_empty() || kind == "reservation" {
                settings.insert(name.clone(), setting(inner, name));
            }
            continue;
        }
        let name = inner.attributes.get("name").map_or("", |name| name.trim());
        let path = match queue {
            None if name.eq_ignore_ascii_case("root") => QueuePath::root(),
            _ => child(queue.unwrap_or(&QueuePath::root()), name, inner.line)?,
        };
        lines.entry(path.clone()).or_insert(inner.line);
        load(inner, Some(&path), lines, settings)?;
    }
    Ok(())
}

fn setting(element: &Element, name: String) -> Setting {
    let value = element.attributes.get("name").unwrap_or(&element.text).clone();
    Setting { name, line: element.line, value }
}

/// A queue's percentage of the cluster becomes one of its parent.
fn share(
    tree: &mut Tree,
    path: &QueuePath,
    setting: Option<Setting>,
    kind: impl Fn(&QueueSettings) -> &Option<Share>,
) -> Option<Share> {
    let setting = setting?;
    let portion = amounts::of_fair(&setting, &mut tree.settings);
    let fraction = match tree.settings.accept(portion)? {
        Portion::Amounts(amounts) => return Some(Share::Amounts(amounts)),
        Portion::Fraction(fraction) => fraction,
        Portion::Weight(_) => {
            return tree.settings.accept(Err(setting.remark("is a weight, not an amount")));
        }
    };
    let of_parent = match part_of_cluster(&tree.queues, path, kind) {
        Some(parent) if fraction < parent => fraction / parent,
        Some(_) => 1.0,
        None => {
            let text = format!("for {path} it is of the amounts above it, not of the cluster");
            tree.settings.note(setting.remark(text));
            fraction
        }
    };
    Some(Share::Percent(Percent::nearest(of_parent)))
}

fn policy(setting: &Setting) -> Result<Policy> {
    match setting.text().to_lowercase().rsplit('.').next() {
        Some("fifo" | "fifopolicy") => Ok(Policy::Fifo),
        Some("fair" | "fairsharepolicy") => Ok(Policy::Fair),
        Some("drf" | "dominantresourcefairnesspolicy") => Ok(Policy::Drf),
        _ => Err(setting.remark("is not one of fifo, fair and drf")),
    }
}

fn driver_share(setting: &Setting) -> Result<Percent> {
    setting.limit().map(Percent::nearest)
}
