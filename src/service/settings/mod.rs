//! Reading, setting and removing groups, queues and plans.
//!
//! Every change that bears on plans goes the same way, be it an operator's or a lost node's. It is
//! [proposed](proposal) from the catalog, and then [carried](reconfiguring) into the plans that it
//! touches, in all of them or in none.

mod checks;
mod dealing;
mod drafts;
mod enacting;
mod memberships;
mod passing_over;
mod proposal;
mod reconfiguring;
mod removal;

use std::sync::Arc;

pub use self::dealing::keep_dealing;
use self::{proposal::Wanted, reconfiguring::reconfigure};
use super::{Result, state::Term};
use crate::{
    delivery::Withdrawal,
    model::{Caller, Configuration, GroupName, Members, PlanName, PlanVersion, Versions},
    plan::Repair,
    wire::Effect,
};

pub struct Settings {
    pub(super) term: Arc<Term>,
}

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
    /// The plans that were named, as they now are, or as a removed one last was.
    pub plans: Vec<PlanVersion>,
    pub repairs: Vec<Repair>,
    /// What the built-in scheduler's nodes newly lose to maintenance.
    pub withdrawals: Vec<Withdrawal>,
}

impl Settings {
    /// The plans that the caller may know of.
    pub fn plans(&self, caller: &Caller) -> Vec<PlanVersion> {
        let catalog = self.term.catalog.now();
        let known = catalog.plans.values().filter(|plan| catalog.rights(caller, &plan.name).any());
        known.cloned().collect()
    }

    pub fn plan(&self, caller: &Caller, name: &PlanName) -> Result<PlanVersion> {
        self.term.catalog.now().plan_for(caller, name).cloned()
    }

    /// Every group for an administrator, and for others those that they are in.
    pub fn groups(&self, caller: &Caller) -> Vec<(GroupName, Members)> {
        let catalog = self.term.catalog.now();
        let groups = catalog.groups.iter();
        let shown =
            groups.filter(|(_, members)| caller.is_admin() || members.contains(&caller.user));
        shown.map(|(name, members)| (name.clone(), members.clone())).collect()
    }

    /// Makes all of the changes or none. The fields in its errors are paths in the configuration.
    pub async fn apply(
        &self,
        caller: Caller,
        configuration: Configuration,
        manner: Manner,
    ) -> Result<Applied> {
        checks::check_alone(&caller, &configuration, &self.term.catalog.now())?;
        reconfigure(&self.term, &caller, manner, |_| Ok(Wanted::Set(configuration.clone()))).await
    }
}
