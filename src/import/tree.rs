//! The tree that both readers fill, and what it takes to make `apply` accept it.

use std::collections::BTreeMap;

use super::{Import, Remark, Result, access, settings::Settings};
use crate::model::{
    Access, Configuration, Labels, Percent, PlanName, PlanSettings, Principal, QueuePath,
    QueueSettings, Queues, Share, Target, is_above_maximum,
};

/// The label whose value says which imported plan a node is for.
const LABEL: &str = "pool";

#[derive(Default)]
pub struct Tree {
    pub settings: Settings,
    pub queues: Queues,
    origins: BTreeMap<QueuePath, Origin>,
    reservable: BTreeMap<QueuePath, PlanSettings>,
}

/// Where the file names a queue, and its weight there, which need not be whole.
pub struct Origin {
    pub line: usize,
    pub weight: f64,
}

pub fn child(parent: &QueuePath, name: &str, line: usize) -> Result<QueuePath> {
    let path = format!("{parent}.{name}").parse::<QueuePath>().ok();
    path.filter(|path| !name.contains('.') && path.check().is_ok()).ok_or_else(|| {
        let rule = "use letters, digits, '_' and '-', in a path of at most 255";
        Remark::new(line, format!("{name:?} cannot name a queue: {rule}"))
    })
}

impl Tree {
    /// Parents come first. `acls` are the keys of the lists to submit and to administer.
    pub fn add(
        &mut self,
        path: &QueuePath,
        mut queue: QueueSettings,
        origin: Origin,
        acls: [String; 2],
    ) {
        access::of_queue(&mut queue, path, acls, &self.queues, &mut self.settings);
        self.queues.insert(path.clone(), queue);
        self.origins.insert(path.clone(), origin);
    }

    /// `acls` are the keys of the lists to list, to submit and to administer reservations.
    pub fn make_reservable(&mut self, path: &QueuePath, plan: PlanSettings, acls: [String; 3]) {
        let place = (path, self.origins[path].line);
        let access = access::of_plan(place, acls, &self.queues, &mut self.settings);
        self.reservable.insert(path.clone(), PlanSettings { access, ..plan });
    }

    pub fn finish(mut self) -> Result<Import> {
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for path in self.queues.keys() {
            families.entry(path.parent()).or_default().push(path.clone());
        }
        for siblings in families.values() {
            self.make_weights_whole(siblings);
            self.fit_guarantees(siblings);
        }
        let mut home = QueuePath::root().child(PlanName::default());
        while families.contains_key(&Some(home.clone())) {
            home = home.child(PlanName::default());
        }
        let plans = self.plans(&home);
        // A plan may name only groups that exist.
        let listed =
            plans.values().flat_map(|plan| plan.access.see.iter().chain(plan.access.bookers()));
        let groups = listed.filter_map(|principal| match principal {
            Principal::Group(name) => Some((name.clone(), [].into())),
            _ => None,
        });
        let configuration = Configuration { groups: groups.collect(), queues: self.queues, plans };
        Ok(Import { configuration, notes: self.settings.into_notes()? })
    }

    fn note(&mut self, path: &QueuePath, text: &str) {
        let line = path.ancestry().find_map(|path| Some(self.origins.get(&path)?.line));
        self.settings.note(Remark::new(line.unwrap_or(1), format!("{path}: {text}")));
    }

    /// Scales them by the first power of ten that keeps their ratios. A zero becomes the least there is.
    fn make_weights_whole(&mut self, siblings: &[QueuePath]) {
        let weights: Vec<_> = siblings.iter().map(|path| self.origins[path].weight).collect();
        let most =
            f64::from(QueueSettings::MAX_WEIGHT) / weights.iter().copied().fold(0.0, f64::max);
        let is_whole = |weight: f64| weight > 0.5 && (weight - weight.round()).abs() < 1e-6;
        let mut scales = (0..9).map(|power| 10_f64.powi(power)).take_while(|scale| *scale <= most);
        let scale = scales.find(|scale| weights.iter().all(|weight| is_whole(weight * scale)));
        for (path, weight) in siblings.iter().zip(weights) {
            let queue = self.queues.get_mut(path).expect("it came from the tree");
            queue.weight = ((weight * scale.unwrap_or(most)).round() as u32).max(1);
        }
    }

    /// YARN puts up with promises that it cannot keep.
    fn fit_guarantees(&mut self, siblings: &[QueuePath]) {
        let parts = |queue: &QueueSettings| match queue.guarantee {
            Some(Share::Percent(percent)) => Some(f64::from(percent.parts())),
            _ => None,
        };
        let whole = f64::from(Percent::PARTS);
        let total: f64 = siblings.iter().filter_map(|path| parts(&self.queues[path])).sum();
        for path in siblings {
            let queue = self.queues.get_mut(path).expect("it came from the tree");
            if total > whole
                && let Some(parts) = parts(queue)
            {
                let fitted = (parts * whole / total).floor();
                queue.guarantee = Some(Share::Percent(Percent::nearest(fitted / whole)));
                // One part is a matter of rounding.
                if parts - fitted > 1.0 {
                    self.note(
                        path,
                        "its guarantee is scaled down, as the guarantees below its parent pass 100%",
                    );
                }
            }
            if let Some(Share::Amounts(most)) = &self.queues[path].maximum
                && most.iter().any(|(_, amount)| amount == 0)
            {
                self.note(path, "its maximum has a 0, so nothing that needs that resource can run");
            }
            if is_above_maximum(&self.queues, path) {
                let queue = self.queues.get_mut(path).expect("it came from the tree");
                queue.guarantee = match (&queue.guarantee, &queue.maximum) {
                    (Some(Share::Amounts(least)), Some(Share::Amounts(most))) => {
                        let lowered = least.iter().map(|(resource, amount)| {
                            (resource.clone(), amount.min(most.named(resource).unwrap_or(amount)))
                        });
                        Some(Share::Amounts(lowered.collect()))
                    }
                    (_, most) => most.clone(),
                };
                self.note(path, "its guarantee is lowered to its maximum");
            }
        }
    }

    /// `home` is the leaf for the plan `default`, which a server has from its start.
    fn plans(&mut self, home: &QueuePath) -> BTreeMap<PlanName, PlanSettings> {
        let mut plans = BTreeMap::new();
        let reservable = std::mem::take(&mut self.reservable);
        for (path, plan) in &reservable {
            let is_free = |name: &PlanName| {
                let owner = QueuePath::root().child(name);
                let is_anothers = owner != *path && reservable.contains_key(&owner);
                !is_anothers && *name != PlanName::default() && !plans.contains_key(name)
            };
            let name = if path == home { PlanName::default() } else { plan_name(path, is_free) };
            let label = (LABEL.parse(), name.as_str().parse());
            let label =
                (label.0.expect("it is a name"), label.1.expect("a plan's name is a label"));
            self.note(path, &format!(
                "becomes the plan {name}, which follows the nodes labelled {LABEL}={name} and has \
                 no capacity until one joins (earmark worker --label {LABEL}={name})"
            ));
            plans.insert(name, hung(plan.clone(), path, [label].into()));
        }
        if !reservable.contains_key(home) && home.parent() != Some(QueuePath::root()) {
            let access = Access { see: Vec::new(), ..Access::default() };
            let plan = PlanSettings { access, ..PlanSettings::default() };
            plans.insert(PlanName::default(), hung(plan, home, Labels::new()));
            self.note(
                home,
                "the plan default needs a leaf, so it moves here, for administrators only",
            );
        } else if !reservable.contains_key(home) && self.queues.values().any(is_closed) {
            self.note(
                &QueuePath::root(),
                "no queue's list binds those who book in the plan default, \
                which is open to everyone until you set its `access`",
            );
        }
        plans
    }
}

fn is_closed(queue: &QueueSettings) -> bool {
    queue.submit.as_ref().is_some_and(|list| !list.contains(&Principal::Everyone))
}

fn hung(plan: PlanSettings, path: &QueuePath, labels: Labels) -> PlanSettings {
    let target = Target::Builtin { queue: Some(path.clone()) };
    PlanSettings { follow: Some(labels), target, ..plan }
}

/// The queue's short name, with a number if that is taken.
fn plan_name(path: &QueuePath, is_free: impl Fn(&PlanName) -> bool) -> PlanName {
    let short = path.as_str().rsplit('.').next().unwrap_or_default();
    let numbered = (2..).map(|number| format!("{short:.50}-{number}"));
    let mut names =
        std::iter::once(short.into()).chain(numbered).filter_map(|name| name.parse().ok());
    names.find(is_free).expect("there is no end to the numbers")
}
