//! What finds an allocation.
//!
//! The agent takes room on the plan's own timelines as it goes, so that a request's later gangs
//! see its earlier ones, and gives it back on the way out of a dead end. A search that fails
//! leaves the timelines as they were; one that succeeds has nothing left to apply.

mod combine;
mod gangs;
mod spread;

use smallvec::SmallVec;

use super::{
    budget::Budget,
    demand::Demand,
    pool::Pool,
    quota::{Accounts, Quotas},
};
use crate::model::{Duration, Interval, Timestamp};

/// What is still to be placed of one stage.
#[derive(Debug, Clone)]
pub struct Task {
    pub stage: u16,
    /// One container.
    pub size: Demand,
    pub gang: u32,
    pub gangs: u32,
    pub length: Duration,
    /// The end of whatever has begun and must come first.
    pub not_before: Timestamp,
}

pub type Tasks = SmallVec<[Task; 1]>;

/// Room that has been taken.
#[derive(Debug, Clone)]
pub struct Hold {
    pub stage: u16,
    pub size: Demand,
    pub interval: Interval,
    pub containers: u32,
    pub node: Option<usize>,
}

pub type Holds = SmallVec<[Hold; 1]>;

pub struct Agent<'a> {
    pub pool: &'a mut Pool,
    pub quotas: &'a mut Quotas,
    /// Where holds are charged.
    pub accounts: Accounts,
    /// Whether the rules on those accounts bind the search.
    pub obeys_policy: bool,
    pub granularity: Duration,
    pub now: Timestamp,
    pub budget: Budget,
    pub holds: Holds,
    /// The first stage for which there was no room, and the holds at that moment.
    pub stuck: Option<(u16, Vec<Hold>)>,
}

impl Agent<'_> {
    #[inline]
    pub fn take(&mut self, hold: Hold) {
        self.count(&hold, 1);
        self.holds.push(hold);
    }

    /// Gives back all but the first `keep` holds.
    pub fn give_back(&mut self, keep: usize) {
        while self.holds.len() > keep {
            let hold = self.holds.pop().expect("there are more than `keep`");
            self.count(&hold, -1);
        }
    }

    #[inline]
    fn count(&mut self, hold: &Hold, sign: i64) {
        let containers = sign * i64::from(hold.containers);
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

    /// What the holds after the first `skip` span.
    fn span(&self, skip: usize) -> Option<Interval> {
        self.holds[skip..].iter().map(|hold| hold.interval).reduce(Interval::hull)
    }
}
