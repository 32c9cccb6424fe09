//! What a change makes of the catalog. No reservation is looked at yet.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Applied, Manner,
    checks::{check_groups, check_nodes, check_tree, may_set},
    passing_over::Absent,
};
use crate::{
    delivery::{Dealer, Inventory, Plans, Withdrawal},
    model::{
        Caller, Configuration, Event, Groups, NodeName, PlanName, PlanSettings, PlanVersion,
        Queues, Timestamp,
    },
    plan::Plan,
    service::{
        Conflict, Error, Result,
        state::{Catalog, Followed},
    },
    wire::{Effect, Outcome, SettingKind},
};

pub enum Wanted {
    Set(Configuration),
    /// Only that the plans have the nodes as they are.
    Deal,
    /// Its nodes go to the others.
    Without(PlanName),
}

/// All that a proposal is made from.
pub struct Proposer {
    pub caller: Caller,
    pub manner: Manner,
    pub catalog: Arc<Catalog>,
    pub targets: Vec<Arc<Followed>>,
    /// Snapshots of the plans, as far as the dealer needs and can have them.
    pub booked: BTreeMap<PlanName, Plan>,
    pub absent: Absent,
    /// The groups by which each plan has counted its quotas.
    pub counted_groups: BTreeMap<PlanName, Arc<Groups>>,
    pub now: Timestamp,
}

pub struct Proposal {
    /// All but the repairs.
    pub applied: Applied,
    pub groups: Arc<Groups>,
    /// The changes of groups and queues.
    pub events: Vec<Event>,
    /// The plans that get a new version.
    pub changed: Vec<PlanVersion>,
    /// The others whose rules bind a group that changes.
    pub regrouped: Vec<PlanVersion>,
    pub removed: Option<PlanName>,
}

impl Proposal {
    fn note(&mut self, kind: SettingKind, name: &impl ToString, outcome: Outcome) {
        self.applied.effects.push(Effect { kind, name: name.to_string(), outcome });
    }

    /// The plans that must be worked out anew.
    pub fn touched(&self) -> impl Iterator<Item = &PlanVersion> {
        self.changed.iter().chain(&self.regrouped)
    }
}

impl Proposer {
    pub fn propose(&self, wanted: Wanted) -> Result<Proposal> {
        let (configuration, removed) = match wanted {
            Wanted::Set(configuration) => (configuration, None),
            Wanted::Deal => (Configuration::default(), None),
            Wanted::Without(name) => (Configuration::default(), Some(name)),
        };
        let mut proposal = Proposal {
            applied: Applied::default(),
            groups: self.catalog.groups.clone(),
            events: Vec::new(),
            changed: Vec::new(),
            regrouped: Vec::new(),
            removed,
        };
        self.set_groups(configuration.groups, &mut proposal)?;
        let queues = self.set_queues(configuration.queues, &mut proposal);
        let named: BTreeSet<_> = configuration.plans.keys().cloned().collect();
        let mut plans = self.stated_plans(configuration.plans)?;
        if let Some(name) = &proposal.removed {
            plans.remove(name);
            proposal.applied.plans.extend(self.catalog.plans.get(name).cloned());
        }
        self.deal_nodes(&mut plans);
        self.absent.pass_over(&named, &self.catalog.plans, &mut plans);
        let versions = self.number(plans, &named, &mut proposal)?;
        check_tree(&queues, versions.values())?;
        if proposal.removed.is_none() {
            check_nodes(&proposal.applied.plans, &versions)?;
            for plan in &proposal.applied.plans {
                check_groups(plan, &proposal.groups)?;
            }
        }
        Ok(proposal)
    }

    fn set_groups(&self, groups: Groups, proposal: &mut Proposal) -> Result<()> {
        for (name, members) in groups {
            let old = self.catalog.groups.get(&name);
            let is_emptied = members.is_empty() && old.is_some_and(|old| !old.is_empty());
            if is_emptied && self.manner.is_from_file && !self.manner.force {
                let detail = format!(
                    "group {name} would lose all of its members; list them, leave the group out, or \
                     force the change"
                );
                return Err(Error::Conflict(Conflict::InUse, detail));
            }
            let outcome = Outcome::of(old, &members);
            proposal.note(SettingKind::Group, &name, outcome);
            if outcome != Outcome::Unchanged {
                Arc::make_mut(&mut proposal.groups).insert(name.clone(), members.clone());
                proposal.events.push(Event::Group(name, Some(members)));
            }
        }
        Ok(())
    }

    /// Returns all queues as they would be.
    fn set_queues(&self, given: Queues, proposal: &mut Proposal) -> Arc<Queues> {
        let mut queues = self.catalog.queues.clone();
        for (path, settings) in given {
            let outcome = Outcome::of(queues.get(&path), &settings);
            proposal.note(SettingKind::Queue, &path, outcome);
            if outcome != Outcome::Unchanged {
                Arc::make_mut(&mut queues).insert(path.clone(), settings.clone());
                proposal.events.push(Event::Queue(path, Some(settings.into())));
            }
        }
        queues
    }

    /// All plans as their operators would have them.
    fn stated_plans(&self, given: BTreeMap<PlanName, PlanSettings>) -> Result<Plans> {
        let current = self.catalog.plans.iter();
        let mut plans: Plans =
            current.map(|(name, plan)| (name.clone(), plan.settings.as_stated().clone())).collect();
        for (name, mut settings) in given {
            if self.manner.is_from_file
                && let Some(current) = plans.get(&name)
            {
                keep_maintenance(&mut settings, current);
            }
            may_set(&self.caller, &name, &settings, &self.catalog)?;
            settings.check().map_err(|invalid| invalid.within(format!("plans.{name}")))?;
            plans.insert(name, settings.into());
        }
        Ok(plans)
    }

    /// Turns the plans as they were stated into what they really have.
    fn deal_nodes(&self, plans: &mut Plans) {
        let current = &*self.catalog.plans;
        for followed in &self.targets {
            let target = followed.target.kind();
            let seen = followed.nodes.read().clone();
            let nodes = seen.unwrap_or_else(|| Inventory::as_dealt(target, current).into());
            let running = followed.target.node_use().lock().running.clone().unwrap_or_default();
            let booked = &self.booked;
            Dealer { target, nodes: &nodes, running: &running, current, booked, now: self.now }
                .deal(plans);
        }
    }

    /// Gives a new version to each plan that differs, and returns them all.
    fn number(
        &self,
        plans: Plans,
        named: &BTreeSet<PlanName>,
        proposal: &mut Proposal,
    ) -> Result<BTreeMap<PlanName, PlanVersion>> {
        let mut versions = BTreeMap::new();
        let mut aside = Vec::new();
        for (name, settings) in plans {
            let current = self.catalog.plans.get(&name);
            let outcome = Outcome::of(current.map(|plan| &plan.settings), &settings);
            let version = match current {
                Some(current) if outcome == Outcome::Unchanged => {
                    if self.is_regrouped(current, &proposal.groups) {
                        proposal.regrouped.push(current.clone());
                    }
                    current.clone()
                }
                _ => {
                    let version = self.next_version(&name, settings);
                    proposal.changed.push(version.clone());
                    version
                }
            };
            if named.contains(&name) {
                Error::unless_current(self.manner.version, current.map_or(0, |plan| plan.version))?;
                proposal.note(SettingKind::Plan, &name, outcome);
                if version.settings.queue(&name).is_some() {
                    let before = current.map(|plan| &*plan.settings);
                    let withdrawals = Withdrawal::new_in(&version.settings, before, self.now);
                    proposal.applied.withdrawals.extend(withdrawals);
                }
                proposal.applied.plans.push(version.clone());
            } else if outcome != Outcome::Unchanged {
                // It has won or lost nodes.
                aside.push(name.clone());
            }
            versions.insert(name, version);
        }
        for name in aside {
            proposal.note(SettingKind::Plan, &name, Outcome::Updated);
        }
        Ok(versions)
    }

    fn next_version(&self, name: &PlanName, settings: Arc<PlanSettings>) -> PlanVersion {
        let current = self.catalog.plans.get(name).map(|plan| plan.version);
        let last = current.or(self.catalog.removed_plans.get(name).copied()).unwrap_or(0);
        PlanVersion { name: name.clone(), version: last + 1, updated_at: self.now, settings }
    }

    fn is_regrouped(&self, plan: &PlanVersion, groups: &Groups) -> bool {
        let Some(counted) = self.counted_groups.get(&plan.name) else { return false };
        let mut ruled = plan.settings.ruled_groups();
        !self.absent.contains(&plan.name)
            && ruled.any(|group| groups.get(group) != counted.get(group))
    }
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
