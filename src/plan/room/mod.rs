//! Making room for a request by moving others: in time if they are movable, and otherwise only
//! from node to node.
//!
//! Every move disturbs an owner, so the attempts come in order of how many they tend to need.

mod conflicts;
mod shuffle;
mod untangling;

use self::shuffle::Shuffle;
use super::{
    agent::Holds,
    decision::Decision,
    direction::Direction,
    resident::{MOST_RESIDENTS, Resident},
    search::{Effort, Failure, Search},
    task::Task,
};
use crate::model::{Duration, Interval, ReservationId, Terms, Timestamp};

/// How much trouble is taken over one guest.
#[derive(Clone, Copy)]
struct Scale {
    /// The most that are drawn in at a time.
    neighbours: usize,
    /// The most work on the plan's timelines, and again the most in untangling.
    work: usize,
}

impl Scale {
    fn of(effort: Effort, has_nodes: bool) -> Self {
        match effort {
            Effort::Full => Self { neighbours: MOST_RESIDENTS, work: 200_000 },
            // A move costs about ten times as much on nodes.
            _ if has_nodes => Self { neighbours: 100, work: 5000 },
            _ => Self { neighbours: 1000, work: 50_000 },
        }
    }
}

/// What the owner of a reservation that has been moved is told.
pub(super) fn made_way_for(guest: ReservationId, is_hit: bool) -> String {
    let what = if is_hit { "its time" } else { "its nodes" };
    format!("{what} changed to make room for reservation {guest}")
}

/// What wants room.
#[derive(Clone, Copy)]
pub(super) struct Guest<'a> {
    pub id: ReservationId,
    pub terms: &'a Terms,
    pub search: &'a Search,
}

impl Decision<'_> {
    /// Finds room and takes it, if need be by moving others.
    #[inline]
    pub(super) fn hold_or_make_room(&mut self, guest: Guest<'_>) -> Result<Holds, Failure> {
        self.hold(guest.search, guest.terms).or_else(|failure| self.make_room(guest, failure))
    }

    /// For a guest whose own search has failed. If this fails too, it leaves everything as it was.
    #[cold]
    pub(super) fn make_room(
        &mut self,
        guest: Guest<'_>,
        failure: Failure,
    ) -> Result<Holds, Failure> {
        if guest.search.effort == Effort::Quick || self.gives_up() || self.is_hopeless(guest.search)
        {
            return Err(failure);
        }
        let scale = Scale::of(guest.search.effort, self.free.has_nodes());
        let search = &Search { effort: Effort::Quick, ..guest.search.clone() };
        let guest = Guest { search, ..guest };
        let (mut residents, is_everyone) = self.neighbours(guest, search.reach(), scale);
        residents.retain(|resident| search.touches(resident.span));
        if residents.is_empty() {
            return Err(Failure { is_proved: failure.is_proved && is_everyone, ..failure });
        }
        let mut shuffle = Shuffle::new(self, guest, residents, scale);
        let shape = shuffle.best_case();
        let shape = shape.map_err(|best| Failure {
            lacks_room: failure.lacks_room || best.lacks_room,
            is_proved: best.is_proved && is_everyone,
        })?;
        let holds = shuffle.with_one_move().or_else(|| shuffle.untangled(&shape));
        let holds = holds.or_else(|| shuffle.with_evictions(search, Vec::new()));
        let holds = holds.ok_or(Failure { is_proved: false, ..failure })?;
        shuffle.commit();
        Ok(holds)
    }

    /// Other nodes are no help where the total is short, and nobody may change their time.
    fn is_hopeless(&self, Search { tasks, window, .. }: &Search) -> bool {
        let is_over_total = |task: &Task| {
            let total = &self.free.total;
            total.first_fit(&task.need(), task.length, *window, Direction::Forward).is_none()
        };
        !self.agenda.has_movable() && !tasks.is_empty() && tasks.iter().all(is_over_total)
    }

    /// The residents in the interval that could give way, and whether that is all of them.
    fn neighbours(
        &mut self,
        guest: Guest<'_>,
        interval: Interval,
        scale: Scale,
    ) -> (Vec<Resident>, bool) {
        let with_series = self.free.has_nodes();
        let mut residents = self.residents(interval, self.thaw(), with_series, scale.neighbours);
        let is_everyone = residents.len() < scale.neighbours;
        residents.retain(|other| other.id != guest.id);
        (residents, is_everyone)
    }

    /// Whatever starts sooner stays where it is, and nothing is moved to before then.
    pub(super) fn thaw(&self) -> Timestamp {
        (self.now + self.settings().freeze.max(Duration::TICK)).max(self.soonest(self.now))
    }

    /// Where a resident may be moved to, if anywhere. Occurrences keep the times that they share.
    fn leeway(&self, resident: &Resident) -> Option<Interval> {
        if !resident.terms.movable || resident.occurrence.is_some() {
            return None;
        }
        Some(self.window(&resident.terms, Some(resident)).ok()?.since(self.thaw()))
    }
}
