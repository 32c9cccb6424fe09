//! Several searches that succeed together or leave the plan as it was.

use super::{
    Plan,
    agent::Holds,
    counting::tidy,
    decision::{Amended, Decision},
    room::Guest,
    search::{Effort, Failure, Search},
};
use crate::model::{Allocation, Occurrence, Rejection, ReservationId, Terms, Timestamp};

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

pub(super) struct Trial<'a, 'plan> {
    pub decision: &'a mut Decision<'plan>,
    id: ReservationId,
    terms: &'a Terms,
    effort: Effort,
    taken: Vec<Holds>,
    placed: Vec<Occurrence>,
    /// Those that need others to move.
    crowded: Vec<Candidate>,
    before_moves: Option<Box<BeforeMoves>>,
}

/// Moves cannot be undone one by one, so a trial keeps a snapshot from before the first.
struct BeforeMoves {
    plan: Plan,
    amended: Amended,
    /// How many of the trial's holds that plan counts.
    taken: usize,
}

impl<'a, 'plan> Trial<'a, 'plan> {
    pub fn new(
        decision: &'a mut Decision<'plan>,
        id: ReservationId,
        terms: &'a Terms,
        effort: Effort,
    ) -> Self {
        Self {
            decision,
            id,
            terms,
            effort,
            taken: Vec::new(),
            placed: Vec::new(),
            crowded: Vec::new(),
            before_moves: None,
        }
    }

    /// Takes room for a candidate if there is some. Otherwise that waits for [`Self::place_crowded`].
    pub fn add(&mut self, mut candidate: Candidate) -> Result<(), Stop> {
        for search in &candidate.searches {
            let search = Search { effort: self.effort, ..search.clone() };
            if let Ok(holds) = self.decision.hold(&search, self.terms) {
                self.placed.push(self.occurrence(&candidate, &holds));
                self.taken.push(holds);
                return Ok(());
            }
        }
        if self.crowded.len() == MOST_CROWDED || self.decision.has_given_up() {
            let search = candidate.searches.pop().expect("a candidate has a search");
            return Err(Stop::NoWay(search.into(), Failure::UNPROVED));
        }
        self.crowded.push(candidate);
        Ok(())
    }

    /// Makes room for the candidates that lack it, and returns all that were added.
    pub fn place_crowded(&mut self) -> Result<Vec<Occurrence>, Stop> {
        let stop_at = self.decision.work + MOST_WORK_ON_MOVES;
        for candidate in std::mem::take(&mut self.crowded) {
            let search = candidate.searches.last().expect("a candidate has a search");
            if self.decision.work > stop_at {
                return Err(Stop::NoWay(search.clone().into(), Failure::UNPROVED));
            }
            let one = self.take(search, |trial, holds| trial.occurrence(&candidate, holds))?;
            self.placed.push(one);
        }
        Ok(std::mem::take(&mut self.placed))
    }

    /// Takes room, if need be by moving others, and returns what `read` makes of it.
    pub fn take<T>(
        &mut self,
        search: &Search,
        read: impl FnOnce(&Self, &mut Holds) -> T,
    ) -> Result<T, Stop> {
        let search = Search { effort: self.effort, ..search.clone() };
        let holds = self
            .decision
            .hold(&search, self.terms)
            .or_else(|failure| self.make_room(&search, failure));
        let mut holds = holds.map_err(|failure| Stop::NoWay(search.into(), failure))?;
        let found = read(self, &mut holds);
        self.taken.push(holds);
        Ok(found)
    }

    fn make_room(&mut self, search: &Search, failure: Failure) -> Result<Holds, Failure> {
        if self.effort == Effort::Quick || self.decision.gives_up() {
            return Err(failure);
        }
        let before = self.before_moves.is_none().then(|| BeforeMoves {
            plan: self.decision.plan.clone(),
            amended: self.decision.amended.clone(),
            taken: self.taken.len(),
        });
        let guest = Guest { id: self.id, terms: self.terms, search };
        let holds = self.decision.make_room(guest, failure)?;
        if let Some(before) = before {
            self.before_moves = Some(before.into());
        }
        Ok(holds)
    }

    fn occurrence(&self, candidate: &Candidate, holds: &Holds) -> Occurrence {
        let running = candidate.begun.iter().filter(|begun| begun.end > self.decision.now);
        let rest = holds[running.count()..].iter().map(|hold| self.decision.placement(hold));
        let allocation = tidy(candidate.begun.iter().cloned().chain(rest).collect());
        Occurrence { key: candidate.key, allocation, at_risk: false }
    }

    /// Keeps what succeeded, and explains and undoes what did not.
    pub fn end<T>(self, outcome: Result<T, Stop>) -> Result<T, Rejection> {
        let rejection = match outcome {
            Ok(found) => return Ok(found),
            Err(Stop::Rejected(rejection)) => rejection,
            Err(Stop::NoWay(search, failure)) => {
                self.decision.explain(&search, self.terms, failure)
            }
        };
        self.undo();
        Err(rejection)
    }

    /// Leaves the plan as it was.
    fn undo(mut self) {
        if let Some(before) = self.before_moves {
            *self.decision.plan = before.plan;
            self.decision.amended = before.amended;
            self.taken.truncate(before.taken);
        }
        for holds in self.taken {
            self.decision.plan.give_back(self.terms, holds, self.decision.now);
        }
    }
}
