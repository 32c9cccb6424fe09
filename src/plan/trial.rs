//! Several searches that succeed together or leave the plan as it was.

use super::{
    Plan,
    agent::Holds,
    room::Guest,
    search::{Effort, Failure, Search},
    tidy,
};
use crate::model::{Allocation, Occurrence, Placement, Rejection, ReservationId, Terms, Timestamp};

/// A trial makes room for at most so many occurrences, and with at most so much work.
const MOST_CROWDED: usize = 1000;
const MOST_WORK_ON_MOVES: usize = 4_000_000;

/// One occurrence that wants room.
pub(super) struct Candidate {
    pub key: Timestamp,
    /// What has begun of it. Each search first pins those of them that still run.
    pub begun: Allocation,
    /// The ways to place the rest, the best first. There is at least one.
    pub searches: Vec<Search>,
}

/// Why a trial did not succeed.
pub(super) enum Stop {
    Rejected(Rejection),
    NoWay(Box<Search>, Failure),
}

impl<T: Into<Rejection>> From<T> for Stop {
    fn from(rejection: T) -> Self {
        Self::Rejected(rejection.into())
    }
}

pub(super) struct Trial<'a> {
    pub plan: &'a mut Plan,
    pub now: Timestamp,
    id: ReservationId,
    terms: &'a Terms,
    effort: Effort,
    /// Nothing will be kept, even if it succeeds.
    is_rehearsal: bool,
    taken: Vec<Holds>,
    placed: Vec<Occurrence>,
    /// Those that need others to move.
    crowded: Vec<Candidate>,
    /// Moves cannot be undone one by one. So if more may fail after the first, this is the plan
    /// before it, and how much had been taken.
    before_moves: Option<(Box<Plan>, usize)>,
}

impl<'a> Trial<'a> {
    pub fn new(
        plan: &'a mut Plan,
        id: ReservationId,
        terms: &'a Terms,
        effort: Effort,
        now: Timestamp,
    ) -> Self {
        Self {
            plan,
            now,
            id,
            terms,
            effort,
            is_rehearsal: false,
            taken: Vec::new(),
            placed: Vec::new(),
            crowded: Vec::new(),
            before_moves: None,
        }
    }

    pub fn rehearsal(plan: &'a mut Plan, terms: &'a Terms, effort: Effort, now: Timestamp) -> Self {
        Self { is_rehearsal: true, ..Self::new(plan, ReservationId(-1), terms, effort, now) }
    }

    /// Takes room for a candidate if there is some. Otherwise that waits for [`Self::settle`].
    pub fn add(&mut self, mut candidate: Candidate) -> Result<(), Stop> {
        for search in &candidate.searches {
            let search = Search { effort: self.effort, ..search.clone() };
            if let Ok(holds) = self.plan.hold(&search, self.terms, self.now) {
                self.placed.push(self.occurrence(&candidate, &holds));
                self.taken.push(holds);
                return Ok(());
            }
        }
        if self.crowded.len() == MOST_CROWDED {
            let search = candidate.searches.pop().expect("a candidate has a search");
            return Err(Stop::NoWay(search.into(), Failure::UNPROVED));
        }
        self.crowded.push(candidate);
        Ok(())
    }

    /// Makes room for the candidates that lack it, and returns all that were added.
    /// `is_last` says that nothing can fail after this.
    pub fn settle(&mut self, is_last: bool) -> Result<Vec<Occurrence>, Stop> {
        let stop_at = self.plan.work + MOST_WORK_ON_MOVES;
        let crowded = std::mem::take(&mut self.crowded);
        for (index, candidate) in crowded.iter().enumerate() {
            let search = candidate.searches.last().expect("a candidate has a search");
            if self.plan.work > stop_at {
                return Err(Stop::NoWay(search.clone().into(), Failure::UNPROVED));
            }
            let is_last = is_last && index + 1 == crowded.len();
            let one =
                self.take(search, is_last, |trial, holds| trial.occurrence(candidate, holds))?;
            self.placed.push(one);
        }
        Ok(std::mem::take(&mut self.placed))
    }

    /// Takes room, if need be by moving others, and returns what `read` makes of it.
    pub fn take<T>(
        &mut self,
        search: &Search,
        is_last: bool,
        read: impl FnOnce(&Self, &mut Holds) -> T,
    ) -> Result<T, Stop> {
        let search = &Search { effort: self.effort, ..search.clone() };
        let guest = Guest { id: self.id, terms: self.terms, search };
        let no_way = |failure| Stop::NoWay(search.clone().into(), failure);
        let mut holds = match self.plan.hold(search, self.terms, self.now) {
            Ok(holds) => holds,
            Err(failure) => {
                if self.before_moves.is_none() && (self.is_rehearsal || !is_last) {
                    let probed = self.plan.make_room(guest, failure, false, self.now);
                    let mut holds = probed.map_err(no_way)?;
                    if is_last {
                        return Ok(read(self, &mut holds));
                    }
                    self.before_moves = Some((self.plan.clone().into(), self.taken.len()));
                }
                self.plan.make_room(guest, failure, true, self.now).map_err(no_way)?
            }
        };
        let found = read(self, &mut holds);
        self.taken.push(holds);
        Ok(found)
    }

    fn occurrence(&self, candidate: &Candidate, holds: &Holds) -> Occurrence {
        let running = candidate.begun.iter().filter(|begun: &&Placement| begun.end > self.now);
        let rest = holds[running.count()..].iter().map(|hold| self.plan.placement(hold));
        let allocation = tidy(candidate.begun.iter().cloned().chain(rest).collect());
        Occurrence { key: candidate.key, allocation, at_risk: false }
    }

    /// Keeps what succeeded, unless it was a rehearsal, and explains what did not.
    pub fn end<T>(self, outcome: Result<T, Stop>) -> Result<T, Rejection> {
        let outcome = outcome.map_err(|stop| match stop {
            Stop::Rejected(rejection) => rejection,
            Stop::NoWay(search, failure) => {
                self.plan.explain(&search, self.terms, failure, self.now)
            }
        });
        if outcome.is_err() || self.is_rehearsal {
            self.undo();
        }
        outcome
    }

    /// Leaves the plan as it was.
    pub fn undo(mut self) {
        if let Some((plan, taken)) = self.before_moves {
            *self.plan = Plan { work: self.plan.work, ..*plan };
            self.taken.truncate(taken);
        }
        for holds in self.taken {
            self.plan.give_back(self.terms, holds, self.now);
        }
    }
}
