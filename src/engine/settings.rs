//! Adding and replacing groups, queues and plans, any number of them in one step.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Conflict, Engine, Error, Planning, Result, Turn, booking::record_repairs, queues::check_tree,
};
use crate::{
    delivery::{Plans, Withdrawal},
    model::{
        Caller, Configuration, Effect, Event, Groups, Interval, Invalid, NodeName, Outcome,
        PlanName, PlanSettings, PlanVersion, Principal, Reservation, SettingKind, Timestamp,
        Versions, cluster::Cleared,
    },
    plan::{Plan, Repair},
};

/// How a change of settings is to be made.
#[derive(Debug, Clone, Copy, Default)]
pub struct Manner {
    /// Only say what would happen.
    pub dry_run: bool,
    /// Go ahead even if reservations lose their time.
    pub force: bool,
    /// For a single plan: the versions of which one must still be current.
    pub version: Option<Versions>,
    /// A file seldom has maintenance, and an imported one has no members. So a plan that is given
    /// no `capacity_changes` keeps its own, and a group is emptied only by force.
    pub is_from_file: bool,
}

#[derive(Debug, Default)]
pub struct Applied {
    pub effects: Vec<Effect>,
    /// The plans that were named, as they now are.
    pub plans: Vec<PlanVersion>,
    pub repairs: Vec<Repair>,
    /// What the built-in scheduler's nodes newly lose to maintenance.
    pub withdrawals: Vec<Withdrawal>,
}

impl Engine {
    /// Makes all of the changes or none. The fields in its errors are paths in the configuration.
    pub async fn apply(
        &self,
        caller: Caller,
        configuration: Configuration,
        manner: Manner,
    ) -> Result<Applied> {
        for (path, settings) in &configuration.queues {
            path.check()
                .and(settings.check())
                .map_err(|invalid| invalid.within(format!("queues.{path}")))?;
        }
        let mut past = Vec::new();
        for (name, settings) in &configuration.plans {
            let current = {
                let term = self.term()?;
                let directory = term.directory();
                let current = directory.plans.get(name).map(|plan| plan.settings.clone());
                may_administer(&caller, name, current.as_deref(), &directory.groups)?;
                current
            };
            if settings.lookback() > current.map(|current| current.lookback()).unwrap_or_default() {
                let unseen = Interval::ending(self.now(), settings.lookback());
                past.extend(self.store().reservations_during(name, unseen).await?);
            }
        }
        let applying = self.plan_for(caller.user.clone(), move |planning, turn| {
            planning.apply(&caller, configuration, manner, &past, turn)
        });
        applying.await
    }

    /// The unbooked work that runs now on what a change takes out of service.
    pub async fn cleared_by(&self, withdrawals: Vec<Withdrawal>) -> Result<Vec<Cleared>> {
        self.schedule(move |scheduling, _| Ok(scheduling.scheduler.cleared_by(&withdrawals))).await
    }
}

impl Planning {
    /// `past` has ended reservations that the new rules look back on.
    pub(super) fn apply(
        &mut self,
        caller: &Caller,
        configuration: Configuration,
        manner: Manner,
        past: &[Arc<Reservation>],
        turn: &mut Turn,
    ) -> Result<Applied> {
        Error::unless(
            caller.is_admin()
                || (configuration.groups.is_empty() && configuration.queues.is_empty()),
            || "only an administrator may change groups and queues".into(),
        )?;
        self.look_at_work(turn);
        let mut applied = Applied::default();
        let mut changes = Vec::new();
        let mut differs = |kind, name: &dyn ToString, outcome| {
            applied.effects.push(Effect { kind, name: name.to_string(), outcome });
            outcome != Outcome::Unchanged
        };
        let (mut groups, mut queues) = (self.groups.clone(), self.queues.clone());
        for (name, members) in configuration.groups {
            let is_emptied =
                members.is_empty() && groups.get(&name).is_some_and(|old| !old.is_empty());
            if is_emptied && manner.is_from_file && !manner.force {
                let detail = format!(
                    "group {name} would lose all of its members; list them, leave the group out, or \
                     force the change"
                );
                return Err(Error::Conflict(Conflict::InUse, detail));
            }
            if differs(SettingKind::Group, &name, Outcome::of(groups.get(&name), &members)) {
                groups.insert(name.clone(), members.clone());
                changes.push(Event::Group(name, Some(members)));
            }
        }
        for (path, settings) in configuration.queues {
            if differs(SettingKind::Queue, &path, Outcome::of(queues.get(&path), &settings)) {
                queues.insert(path.clone(), settings.clone());
                changes.push(Event::Queue(path, Some(settings.into())));
            }
        }
        let named: BTreeSet<_> = configuration.plans.keys().cloned().collect();
        let mut wanted: Plans = self
            .plans
            .iter()
            .filter(|(name, plan)| self.removed_plans.get(*name) != Some(&plan.version().version))
            .map(|(name, plan)| (name.clone(), plan.version().settings.as_stated().clone()))
            .collect();
        for (name, mut settings) in configuration.plans {
            let current = wanted.get(&name).map(|current| &**current);
            if manner.is_from_file
                && let Some(current) = current
            {
                keep_maintenance(&mut settings, current);
            }
            may_set(caller, &name, current, &settings, &self.groups)?;
            settings.check().map_err(|invalid| invalid.within(format!("plans.{name}")))?;
            if let Some(plan) = self.plans.get(&name) {
                let checked = plan.check_series(&settings, turn.now);
                checked.map_err(|invalid| invalid.within(format!("plans.{name}")))?;
            }
            wanted.insert(name, settings.into());
        }
        self.following.deal_nodes(&mut wanted, &self.plans, turn.now);
        let (mut versions, mut aside) = (BTreeMap::new(), Vec::new());
        for (name, settings) in wanted {
            let current = self.plans.get(&name).map(Plan::version);
            let number = current.map_or(0, |plan| plan.version);
            let outcome = Outcome::of(current.map(|plan| &plan.settings), &settings);
            let version = match current.filter(|_| outcome == Outcome::Unchanged) {
                Some(current) => current.clone(),
                None => {
                    let version =
                        1 + self.removed_plans.get(&name).map_or(number, |last| number.max(*last));
                    let version =
                        PlanVersion { name: name.clone(), version, updated_at: turn.now, settings };
                    changes.push(Event::Plan(version.clone()));
                    version
                }
            };
            if named.contains(&name) {
                Error::unless_current(manner.version, number)?;
                differs(SettingKind::Plan, &name, outcome);
                applied.plans.push(version.clone());
                let before = current.map(|plan| &*plan.settings);
                if version.settings.queue(&name).is_some() {
                    applied.withdrawals.extend(Withdrawal::new_in(
                        &version.settings,
                        before,
                        turn.now,
                    ));
                }
            } else if outcome != Outcome::Unchanged {
                // It has won or lost nodes.
                aside.push(Effect { kind: SettingKind::Plan, name: name.to_string(), outcome });
            }
            versions.insert(name, version);
        }
        applied.effects.extend(aside);
        check_tree(&queues, versions.values())?;
        check_nodes(&applied.plans, &versions)?;
        applied.plans.iter().try_for_each(|plan| check_groups(plan, &groups))?;

        let mut reshaped = Vec::new();
        for version in versions.into_values() {
            reshaped.extend(self.reshape(version, &groups, past, &mut applied.repairs, turn.now));
        }
        if manner.dry_run {
            return Ok(applied);
        }
        let hit = applied.repairs.iter().filter(|repair| repair.is_hit && !manner.force);
        keep_promises(hit.map(|repair| &repair.reservation), "would have to move or be at risk")?;
        (self.groups, self.queues) = (groups, queues);
        self.plans.extend(reshaped.into_iter().map(|plan| (plan.version().name.clone(), plan)));
        changes.into_iter().for_each(|subject| turn.record(&caller.user, subject));
        record_repairs(&applied.repairs, &caller.user, turn);
        Ok(applied)
    }

    /// The plan under new settings or new groups, unless neither bears on it.
    fn reshape(
        &self,
        version: PlanVersion,
        groups: &Groups,
        past: &[Arc<Reservation>],
        repairs: &mut Vec<Repair>,
        now: Timestamp,
    ) -> Option<Plan> {
        let mut ruled = version.settings.all_rules().filter_map(|rule| rule.group.as_ref());
        let regrouped = ruled.any(|group| groups.get(group) != self.groups.get(group));
        drop(ruled);
        let plan = match self.plans.get(&version.name) {
            Some(plan) if plan.version().version == version.version && !regrouped => return None,
            Some(plan) => plan,
            None => &Plan::new(version.clone(), groups),
        };
        let past: Vec<_> =
            past.iter().filter(|old| old.terms.plan == version.name).cloned().collect();
        let (plan, made) = plan.reshape(version, groups, &past, now).finish();
        repairs.extend(made);
        Some(plan)
    }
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

/// Maintenance is seldom in the file that describes a plan, and must not be lost to it.
fn keep_maintenance(plan: &mut PlanSettings, current: &PlanSettings) {
    if !plan.capacity_changes.is_empty() {
        return;
    }
    if plan.follow.is_some() {
        plan.nodes.clone_from(&current.nodes);
    }
    let is_there = |name: &NodeName| plan.node(name).is_some();
    let changes = current.capacity_changes.iter();
    let standing = changes.filter(|change| change.node.as_ref().is_none_or(is_there));
    plan.capacity_changes = standing.cloned().collect();
}

fn may_administer(
    caller: &Caller,
    name: &PlanName,
    current: Option<&PlanSettings>,
    groups: &Groups,
) -> Result<()> {
    let is_named = current.is_some_and(|current| current.access.rights(caller, groups).administer);
    Error::unless(caller.is_admin() || is_named, || {
        format!("only an administrator may set plan {name}")
    })
}

/// A plan's own administrators share it out, but do not decide how much of the cluster it is.
fn may_set(
    caller: &Caller,
    name: &PlanName,
    current: Option<&PlanSettings>,
    new: &PlanSettings,
    groups: &Groups,
) -> Result<()> {
    may_administer(caller, name, current, groups)?;
    let Some(current) = current else { return Ok(()) };
    let same_claim = current.has_same_capacity(new)
        && (&current.target, current.grace) == (&new.target, new.grace);
    Error::unless(caller.is_admin() || same_claim, || {
        "only an administrator of the server may change a plan's capacity, target or grace".into()
    })
}

/// A node in two plans would be promised twice.
fn check_nodes(changed: &[PlanVersion], all: &BTreeMap<PlanName, PlanVersion>) -> Result<()> {
    for plan in changed.iter().filter(|plan| !plan.settings.as_stated().nodes.is_empty()) {
        let own: BTreeMap<_, _> =
            plan.settings.as_stated().nodes.iter().map(|node| &node.name).zip(0..).collect();
        for other in all.values().filter(|other| other.name != plan.name) {
            if let Some((node, index)) = other
                .settings
                .as_stated()
                .nodes
                .iter()
                .find_map(|node| own.get_key_value(&node.name))
            {
                let field = format!("plans.{}.nodes[{index}].name", plan.name);
                return Err(Invalid::new(
                    field,
                    format!("node {node} belongs to plan {}", other.name),
                )
                .into());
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
