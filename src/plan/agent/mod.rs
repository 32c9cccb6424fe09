//! What finds an allocation.
//!
//! The agent takes room on the plan's own timelines as it goes, so that a request's later gangs
//! see its earlier ones, and gives it back on the way out of a dead end. A search that fails
//! leaves the timelines as they were; one that succeeds has nothing left to apply.

mod backtrack;
mod bounds;
mod combine;
mod gangs;
mod repeat;
mod spread;

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    budget::Budget,
    demand::Demand,
    grid::Grid,
    pool::Pool,
    quota::{Accounts, Quotas},
    task::Task,
};
use crate::model::{Duration, Interval, Timestamp};

/// Taking or giving back a hold costs as much as so many looks.
const WORK_PER_CHANGE: usize = 2;

/// For a series: how long after its first occurrence each of the others comes.
pub type Shifts = Arc<[Duration]>;

/// Room that has been taken.
#[derive(Debug, Clone)]
pub struct Hold {
    pub stage: u16,
    pub size: Demand,
    pub interval: Interval,
    pub containers: u32,
    pub node: Option<usize>,
    /// Which occurrence it is for, from 0.
    pub repeat: u32,
}

pub type Holds = SmallVec<[Hold; 1]>;

pub struct Agent<'a> {
    pub pool: &'a mut Pool,
    pub quotas: &'a mut Quotas,
    /// Where holds are charged.
    pub accounts: Accounts,
    /// Whether the rules on those accounts bind the search.
    pub obeys_policy: bool,
    pub grid: &'a Grid,
    pub now: Timestamp,
    pub budget: Budget,
    /// How much of the budget may go into backtracking.
    pub effort: usize,
    /// What each hold adds to the budget if there have never been so many, so that a large request
    /// does not run out of it while it makes headway.
    pub work_per_hold: usize,
    pub most_holds_so_far: usize,
    /// The search gives up rather than take more.
    pub most_holds: usize,
    /// It has passed over choices that might have worked, so a failure proves nothing.
    pub cut_corners: bool,
    pub shifts: Option<Shifts>,
    /// What a gapless chain has run so far, from which it must go on.
    pub begun: Option<Interval>,
    pub holds: Holds,
    /// The first stage for which there was no room, and the holds at that moment.
    pub stuck: Option<(u16, Vec<Hold>)>,
}

impl Agent<'_> {
    #[inline]
    pub fn take(&mut self, hold: Hold) {
        self.budget.lower_ceiling(WORK_PER_CHANGE);
        self.count(&hold, i64::from(hold.containers));
        self.holds.push(hold);
        if self.holds.len() > self.most_holds_so_far {
            self.most_holds_so_far += 1;
            self.budget.grant(self.work_per_hold);
        }
    }

    /// Gives back all but the first `keep` holds.
    pub fn give_back(&mut self, keep: usize) {
        while self.holds.len() > keep {
            let hold = self.holds.pop().expect("there are more than `keep`");
            self.budget.spend(WORK_PER_CHANGE);
            self.count(&hold, -i64::from(hold.containers));
        }
    }

    #[inline]
    fn count(&mut self, hold: &Hold, containers: i64) {
        self.pool.add(hold.interval, &hold.size, -containers, hold.node);
        self.quotas.charge(&self.accounts, hold.interval, &hold.size, containers);
    }

    /// Runs one step of a search, and undoes it if it fails.
    #[inline]
    pub fn attempt(&mut self, step: impl FnOnce(&mut Self) -> bool) -> bool {
        let keep = self.holds.len();
        let done = step(self);
        if !done {
            self.give_back(keep);
        }
        done
    }

    /// Whether a failure so far shows that there is no allocation.
    pub fn is_sure(&self) -> bool {
        !self.cut_corners && !self.budget.is_spent()
    }

    /// The times of the holds after the first `skip`, as far as they are for the first occurrence.
    fn intervals(&self, skip: usize) -> impl Iterator<Item = Interval> {
        let held = self.holds[skip..].iter().filter(|hold| hold.repeat == 0);
        let begun = if skip == 0 { self.begun } else { None };
        held.map(|hold| hold.interval).chain(begun)
    }

    fn span(&self, skip: usize) -> Option<Interval> {
        self.intervals(skip).reduce(Interval::hull)
    }
}
