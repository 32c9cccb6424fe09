//! A copy of the committed tokens, drivers, groups and plan settings. With it, checking a caller and
//! reading a setting never wait for an owner.

use std::{collections::BTreeMap, sync::RwLock};

use foldhash::HashMap;

use super::{Engine, Error, Result};
use crate::{
    allowance::make_room,
    model::{
        Caller, Change, Event, GroupName, Groups, Members, PlanName, PlanVersion, Rights, Token,
        TokenHash, UserName,
        cluster::{Application, ApplicationId},
    },
    store::Loaded,
};

pub struct Directory {
    pub tokens: HashMap<TokenHash, Token>,
    /// The token and the owner of each live application that has a driver.
    pub drivers: HashMap<ApplicationId, (TokenHash, UserName)>,
    pub groups: Groups,
    pub plans: BTreeMap<PlanName, PlanVersion>,
}

impl Directory {
    pub fn of(loaded: &Loaded) -> Self {
        Self {
            tokens: loaded.tokens.iter().cloned().collect(),
            drivers: loaded
                .cluster
                .applications
                .iter()
                .filter_map(|one| Some((one.id, driver_of(one)?)))
                .collect(),
            groups: loaded.groups.clone(),
            plans: loaded.plans.iter().map(|plan| (plan.name.clone(), plan.clone())).collect(),
        }
    }

    pub fn learn(directory: &RwLock<Self>, committed: impl Iterator<Item = Change>) {
        let write = || directory.write().expect("nothing panics with this lock");
        for change in committed {
            match change.event {
                Event::Token(token, hash) => {
                    let tokens = &mut write().tokens;
                    make_room(tokens, |token| token.is_good(change.at));
                    tokens.insert(hash, token);
                }
                Event::Group(name, Some(members)) => drop(write().groups.insert(name, members)),
                Event::Group(name, None) => drop(write().groups.remove(&name)),
                Event::Plan(plan) => drop(write().plans.insert(plan.name.clone(), plan)),
                Event::PlanRemoved(name) => drop(write().plans.remove(&name)),
                _ => {}
            }
        }
    }

    pub fn learn_drivers(directory: &RwLock<Self>, committed: &[Application]) {
        let write = || directory.write().expect("nothing panics with this lock");
        for application in committed {
            match driver_of(application) {
                Some(driver) => write().drivers.insert(application.id, driver),
                None => write().drivers.remove(&application.id),
            };
        }
    }

    pub fn rights(&self, plan: &PlanVersion, caller: &Caller) -> Rights {
        plan.settings.access.rights(caller, &self.groups)
    }

    /// Whether the caller may see everyone's reservations in a plan, which may have been removed.
    pub fn shows(&self, plan: &PlanName, caller: &Caller) -> bool {
        caller.is_admin() || self.plans.get(plan).is_some_and(|plan| self.rights(plan, caller).see)
    }
}

fn driver_of(application: &Application) -> Option<(TokenHash, UserName)> {
    if application.state.is_over() {
        return None;
    }
    Some((TokenHash::of(&application.driver_token()?), application.owner.clone()))
}

impl Engine {
    /// The plans that the caller may know of.
    pub fn plans(&self, caller: &Caller) -> Result<Vec<PlanVersion>> {
        let term = self.term()?;
        let directory = term.directory();
        Ok(directory
            .plans
            .values()
            .filter(|plan| directory.rights(plan, caller).any())
            .cloned()
            .collect())
    }

    pub fn plan_settings(&self, caller: &Caller, name: &PlanName) -> Result<PlanVersion> {
        let term = self.term()?;
        let directory = term.directory();
        let plan = directory.plans.get(name).ok_or_else(|| Error::not_found("plan", name))?;
        Error::unless(directory.rights(plan, caller).any(), || {
            format!("plan {name} is not open to {}", caller.user)
        })?;
        Ok(plan.clone())
    }

    /// Every group for an administrator, and for others those that they are in.
    pub fn groups(&self, caller: &Caller) -> Result<Vec<(GroupName, Members)>> {
        let term = self.term()?;
        let directory = term.directory();
        let shown = directory
            .groups
            .iter()
            .filter(|(_, members)| caller.is_admin() || members.contains(&caller.user));
        Ok(shown.map(|(name, members)| (name.clone(), members.clone())).collect())
    }
}
