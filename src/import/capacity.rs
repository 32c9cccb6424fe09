//! Reads `capacity-scheduler.xml`: Hadoop properties, whose names hold the queues' paths.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Remark, Result,
    amounts::{self, Portion},
    settings::{Setting, Settings},
    tree::{Origin, Tree, child},
};
use crate::{
    model::{
        AtEnd, Duration, Percent, PlanSettings, Policy, QueuePath, QueueSettings, QueueState,
        ResourceName, Rule, Share, part_of_cluster,
    },
    xml::Element,
};

const PREFIX: &str = "yarn.scheduler.capacity.";
/// By how much YARN lets the capacities of siblings miss their whole.
const TOLERANCE: f64 = 0.0005;
/// Hadoop stops after as many.
const MOST_VARIABLES: usize = 20;
const LONGEST_EXPANDED: usize = 4096;

/// What the file says of all queues.
struct Defaults {
    fair: Policy,
    max_running: Option<u32>,
    user_limit_factor: Option<Setting>,
}

/// A queue as its parent lists it.
struct Child {
    path: QueuePath,
    guarantee: Option<Share>,
    origin: Origin,
}

pub fn read(configuration: &Element) -> Result<Tree> {
    let mut tree = Tree::default();
    let settings = &mut tree.settings;
    load(configuration, settings);
    let is_dominant =
        |class: &str| class.ends_with("DominantResourceCalculator").then_some(Policy::Drf);
    let defaults = Defaults {
        fair: settings.take_known("resource-calculator", is_dominant).unwrap_or(Policy::Fair),
        max_running: settings.parse("max-parallel-apps", Setting::count),
        user_limit_factor: settings.take("user-limit-factor"),
    };
    settings.take_known("root.capacity", |text| (text.parse() == Ok(100.0)).then_some(()));
    if !settings.has("root.queues") {
        let text = format!("there are no queues: {PREFIX}root.queues is not set");
        return Err(Remark::new(configuration.line, text));
    }
    let origin = Origin { line: configuration.line, weight: 1.0 };
    add(&mut tree, Child { path: QueuePath::root(), guarantee: None, origin }, &defaults);
    let Tree { settings, queues, .. } = &mut tree;
    let root = queues.get_mut(&QueuePath::root()).expect("it has just been added");
    root.max_applications =
        root.max_applications.or(settings.parse("maximum-applications", Setting::count));
    root.max_running_per_user = settings.parse("user.max-parallel-apps", Setting::count);
    root.driver_share = root.driver_share.or(driver_share(settings, "maximum-am-resource-percent"));
    Ok(tree)
}

/// Follows Hadoop's rules for any configuration: `final`, and `${variables}` of the same file.
fn load(configuration: &Element, settings: &mut Settings) {
    let mut kept = Vec::new();
    let mut values = BTreeMap::new();
    let mut finals = BTreeSet::new();
    let mut elements = vec![configuration];
    while let Some(element) = elements.pop() {
        let field = |name| {
            element.child(name).map(|child| &child.text).or(element.attributes.get(name)).cloned()
        };
        let name = field("name").map_or(format!("<{}>", element.name), |name| name.trim().into());
        let line = element.child("value").unwrap_or(element).line;
        let setting = Setting { name, line, value: field("value").unwrap_or_default() };
        if element.name == "configuration" {
            elements.extend(element.children.iter().rev());
        } else if element.name != "property" {
            settings.note(setting.remark("not carried over, as it is no <property>"));
        } else if finals.contains(&setting.name) {
            settings.note(setting.remark("not carried over, as an earlier value is final"));
        } else {
            if field("final").is_some_and(|is| is.trim() == "true") {
                finals.insert(setting.name.clone());
            }
            values.insert(setting.name.clone(), setting.value.clone());
            kept.push(setting);
        }
    }
    for setting in kept {
        let setting = Setting { value: expanded(setting.value, &values), ..setting };
        // Without the prefix, a name is none of the scheduler's, and must not pass for one.
        let key =
            setting.name.strip_prefix(PREFIX).map_or(format!(" {}", setting.name), Into::into);
        settings.insert(key, setting);
    }
}

fn expanded(mut text: String, values: &BTreeMap<String, String>) -> String {
    for _ in 0..MOST_VARIABLES {
        let next = text.split_once("${").and_then(|(before, rest)| {
            let (name, after) = rest.split_once('}')?;
            let value = values.get(name).filter(|value| value.len() <= LONGEST_EXPANDED)?;
            Some([before, value, after].concat())
        });
        text = next.unwrap_or(text);
    }
    text
}

/// Adds a queue and all below it.
fn add(tree: &mut Tree, Child { path, guarantee, origin }: Child, defaults: &Defaults) {
    let key = |name| format!("{path}.{name}");
    let settings = &mut tree.settings;
    let children = settings.take(&key("queues")).map(|list| children_of(&path, &list, settings));
    let children = children.unwrap_or_default();
    let policy = |name: &str| match &*name.to_lowercase() {
        "fair" => Some(defaults.fair),
        "fifo" | "utilization" => Some(Policy::Fifo),
        _ => None,
    };
    let is_exempt = settings.parse(&key("disable_preemption"), Setting::flag);
    let inherited = path.parent().is_none_or(|parent| tree.queues[&parent].preemptible);
    let queue = QueueSettings {
        guarantee,
        maximum: maximum(settings, &key("maximum-capacity")),
        policy: settings.take_known(&key("ordering-policy"), policy).unwrap_or(Policy::Fifo),
        state: settings.parse(&key("state"), state).unwrap_or(QueueState::Open),
        max_applications: settings.parse(&key("maximum-applications"), Setting::count),
        max_running: settings
            .parse(&key("max-parallel-apps"), Setting::count)
            .or(defaults.max_running),
        driver_share: driver_share(settings, &key("maximum-am-resource-percent")),
        preemptible: is_exempt.map_or(inherited, |is| !is),
        ..QueueSettings::default()
    };
    tree.add(&path, queue, origin, ["acl_submit_applications", "acl_administer_queue"].map(key));
    if !children.is_empty() || path.parent().is_none() {
        for child in children {
            add(tree, child, defaults);
        }
        return;
    }
    let factor = tree.settings.take(&key("user-limit-factor"));
    if let Some(factor) = factor.as_ref().or(defaults.user_limit_factor.as_ref()) {
        let limit = user_limit(tree, &path, factor);
        tree.queues.entry(path.clone()).or_default().user_limit = limit;
    }
    if tree.settings.parse(&key("reservable"), Setting::flag) == Some(true) {
        let plan = plan(&mut tree.settings, &path);
        let acls =
            ["acl_list_reservations", "acl_submit_reservations", "acl_administer_reservations"];
        tree.make_reservable(&path, plan, acls.map(key));
    }
}

/// Weights divide what percentages leave, and spare capacity is lent in proportion to guarantees.
fn children_of(parent: &QueuePath, list: &Setting, settings: &mut Settings) -> Vec<Child> {
    let names = list.text().split(',').map(str::trim).filter(|name| !name.is_empty());
    let mut portions = Vec::new();
    let mut fractions = 0.0;
    let mut weights = 0.0;
    let mut memory = 0.0;
    for name in names.collect::<BTreeSet<_>>() {
        let Some(path) = settings.accept(child(parent, name, list.line)) else { continue };
        let capacity = settings.take(&format!("{path}.capacity"));
        let portion = match &capacity {
            Some(capacity) if capacity.limit().is_ok_and(f64::is_infinite) => {
                Err(capacity.remark("is negative"))
            }
            Some(capacity) => amounts::of_capacity(capacity, settings),
            None => Ok(Portion::Fraction(0.0)),
        };
        let portion = settings.accept(portion).unwrap_or(Portion::Fraction(0.0));
        match &portion {
            Portion::Fraction(fraction) => fractions += fraction,
            Portion::Weight(weight) => weights += weight,
            Portion::Amounts(amounts) => memory += amounts.get(&ResourceName::MEMORY) as f64,
        }
        portions.push((path, capacity.map_or(list.line, |capacity| capacity.line), portion));
    }
    let sum = || list.remark(format!("their capacities add up to {:.2}%", fractions * 100.0));
    if fractions > 1.0 + TOLERANCE {
        settings.refuse(sum());
    } else if memory > 0.0 && fractions + weights > 0.0 {
        settings.note(list.remark("their percentages and weights are of all that the parent has, not of what the amounts leave"));
    } else if memory + weights == 0.0 && fractions < 1.0 - TOLERANCE {
        settings.note(sum());
    }
    let of_parent = |fraction: f64| (Share::Percent(Percent::nearest(fraction)), fraction * 100.0);
    let children = portions.into_iter().map(|(path, line, portion)| {
        let (guarantee, weight) = match portion {
            Portion::Fraction(fraction) => of_parent(fraction),
            Portion::Weight(0.0) => of_parent(0.0),
            Portion::Weight(weight) => of_parent((1.0 - fractions).max(0.0) * weight / weights),
            Portion::Amounts(amounts) => {
                let part = amounts.get(&ResourceName::MEMORY) as f64 / memory.max(1.0);
                (Share::Amounts(amounts), part * 100.0)
            }
        };
        Child { path, guarantee: Some(guarantee), origin: Origin { line, weight } }
    });
    children.collect()
}

fn maximum(settings: &mut Settings, key: &str) -> Option<Share> {
    let setting = settings.take(key)?;
    let portion = amounts::of_capacity(&setting, settings);
    match settings.accept(portion)? {
        Portion::Fraction(fraction) => below_all(fraction),
        Portion::Amounts(amounts) => Some(Share::Amounts(amounts)),
        Portion::Weight(_) => settings.accept(Err(setting.remark("a maximum cannot be a weight"))),
    }
}

/// A limit of 100% is none.
fn below_all(fraction: f64) -> Option<Share> {
    (fraction < 1.0).then(|| Share::Percent(Percent::nearest(fraction)))
}

fn state(setting: &Setting) -> Result<QueueState> {
    match &*setting.text().to_uppercase() {
        "RUNNING" => Ok(QueueState::Open),
        "STOPPED" | "DRAINING" => Ok(QueueState::Stopped),
        _ => Err(setting.remark("is neither RUNNING nor STOPPED")),
    }
}

/// Despite its name, it is a fraction.
fn driver_share(settings: &mut Settings, key: &str) -> Option<Percent> {
    settings.parse(key, Setting::number).map(Percent::nearest)
}

/// YARN's is a multiple of the guarantee, and ours a part of the maximum.
fn user_limit(tree: &mut Tree, path: &QueuePath, setting: &Setting) -> Option<Share> {
    let factor = tree.settings.accept(setting.limit())?;
    let least = part_of_cluster(&tree.queues, path, |queue| &queue.guarantee);
    let most = part_of_cluster(&tree.queues, path, |queue| &queue.maximum);
    match (&tree.queues[path].guarantee, least.zip(most)) {
        _ if factor.is_infinite() => None,
        (Some(Share::Amounts(amounts)), _) if !amounts.is_zero() => {
            let times = |amount| (amount as f64 * factor.min(1000.0)) as i64;
            let limits = amounts.iter().filter(|(_, amount)| *amount > 0);
            Some(Share::Amounts(
                limits.map(|(name, amount)| (name.clone(), times(amount))).collect(),
            ))
        }
        (_, Some((least, most))) if least > 0.0 => below_all(least * factor / most),
        _ => {
            let text =
                format!("not carried over to {path}, whose part of the cluster is 0 or unknown");
            tree.settings.note(setting.remark(text));
            None
        }
    }
}

fn plan(settings: &mut Settings, path: &QueuePath) -> PlanSettings {
    let key = |name| format!("{path}.{name}");
    let has_quota = |class: &str| match class.rsplit('.').next()? {
        "CapacityOverTimePolicy" => Some(true),
        "NoOverCommitPolicy" => Some(false),
        _ => None,
    };
    let window = |setting: &Setting| {
        let window = format!("{}ms", setting.whole()?).parse::<Duration>().ok();
        let window = window.filter(|window| *window > Duration::ZERO);
        window.ok_or_else(|| setting.remark("is not from 1 ms to 100 years"))
    };
    let mut quota = Rule::default();
    if settings.take_known(&key("reservation-policy"), has_quota).unwrap_or(true) {
        let mut limit = |name| settings.parse(&key(name), Setting::percentage);
        quota.peak = limit("instantaneous-max-capacity").and_then(below_all);
        quota.average = limit("average-capacity").and_then(below_all);
        if quota.average.is_some() {
            quota.window = settings.parse(&key("reservation-window"), window);
        }
    }
    let moves = settings.parse(&key("reservation-move-on-expiry"), Setting::flag);
    PlanSettings {
        quota: (quota != Rule::default()).then_some(quota),
        at_end: if moves == Some(false) { AtEnd::Stop } else { AtEnd::Move },
        ..PlanSettings::default()
    }
}
