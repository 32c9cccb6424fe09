//! Trying again for those who lack room: first those at risk, and then those who wait.
//!
//! A round goes through all of them by rank. After a large outage they may be tens of thousands, so
//! it is done in short stints, between which the plan takes bookings.

use std::sync::Arc;

use super::{
    Plan,
    agenda::{FIRST_RANK, Rank, rank, rank_after},
    decision::{Decision, Moment, Repair},
    repair::{Diligence, Loss},
    resident::Resident,
};
use crate::model::{Duration, Interval, Placement, Reservation, Timestamp};

/// The work after which a stint ends, and the time until the next.
const WORK_PER_STINT: usize = 15_000;
const PAUSE: Duration = Duration::from_millis(25);
/// Passing time alone can bring room, as the horizon and the policy's lead times move on.
const RETRY_AFTER: Duration = Duration::MINUTE;

#[derive(Debug, Clone)]
pub(super) struct Retries {
    next_round: Timestamp,
    /// Where room has appeared since the last round began.
    freed: Option<Interval>,
    /// With the time of its next stint.
    unfinished: Option<(Round, Timestamp)>,
}

#[derive(Debug, Clone, Copy)]
struct Round {
    freed: Option<Interval>,
    next: Cursor,
}

/// Where room has appeared.
#[derive(Clone, Copy)]
struct NewRoom {
    /// Before the round began.
    freed: Option<Interval>,
    /// Since then.
    kept: Option<Interval>,
}

/// How far a round has got.
#[derive(Debug, Clone, Copy)]
enum Cursor {
    AtRisk(Rank),
    Waiting(Rank),
}

impl Default for Retries {
    fn default() -> Self {
        Self { next_round: Timestamp::MAX, freed: None, unfinished: None }
    }
}

impl Retries {
    #[inline]
    pub fn due(&self) -> Timestamp {
        self.unfinished.map_or(self.next_round, |(_, resumes_at)| resumes_at)
    }

    /// Whether anybody lacks room.
    pub fn is_anyone_due(&self) -> bool {
        self.due() < Timestamp::MAX
    }

    pub fn no_later_than(&mut self, due: Timestamp, now: Timestamp) {
        self.next_round = self.next_round.min(due).min(now + RETRY_AFTER);
    }

    /// For when it is not known where room has appeared.
    pub fn try_everyone(&mut self, now: Timestamp) {
        self.freed = Some(Interval::ALWAYS);
        self.no_later_than(now, now);
    }

    pub fn note_freed(&mut self, allocation: &[Placement]) {
        if let Some(span) = Placement::span(allocation) {
            self.freed = Some(self.freed.map_or(span, |freed| freed.hull(span)));
        }
    }

    fn begin_round(&mut self) -> Round {
        self.next_round = Timestamp::MAX;
        Round { freed: self.freed.take(), next: Cursor::AtRisk(FIRST_RANK) }
    }
}

impl Plan {
    /// One stint, of the unfinished round or else of a new one.
    pub(super) fn retry(&mut self, now: Timestamp) -> Vec<Repair> {
        let mut diligence = Diligence::BRIEF;
        let Round { freed, next } = match self.retries.unfinished.take() {
            Some((round, _)) => {
                // Every cancellation starts a round, so only its first stint moves others.
                diligence.moving_until = 0;
                round
            }
            None => self.retries.begin_round(),
        };
        // Seniors have had their turn before this room appeared, so it is kept for the next round.
        let kept = self.retries.freed;
        if kept.is_some() {
            self.retries.no_later_than(now, now);
        }
        let is_kept_for_promises =
            kept.is_some() && self.agenda.at_risk(FIRST_RANK).next().is_some();

        let mut decision = Decision::new(self, Moment::at(now));
        let mut next = Some(next);
        if let Some(Cursor::AtRisk(first)) = next {
            let rest = decision.restore(first, NewRoom { freed, kept }, diligence);
            next = Some(rest.map_or(Cursor::Waiting(FIRST_RANK), Cursor::AtRisk));
        }
        if let Some(Cursor::Waiting(first)) = next {
            next = None;
            if !is_kept_for_promises {
                let rest = decision.serve_waitlist(first, diligence.effort, WORK_PER_STINT);
                next = rest.map(Cursor::Waiting);
            }
        }
        decision.plan.retries.unfinished = next.map(|next| (Round { freed, next }, now + PAUSE));
        decision.repairs
    }
}

impl Decision<'_> {
    /// Gives room to those at risk, from that rank on. Returns the rank that it did not get to.
    fn restore(&mut self, first: Rank, room: NewRoom, diligence: Diligence) -> Option<Rank> {
        let mut next = self.agenda.at_risk(first).next().cloned();
        while self.work < WORK_PER_STINT
            && let Some(reservation) = next
        {
            self.work += 2;
            self.house_in_turn(self.hopeful(&reservation, room), Loss::Earlier, diligence);
            next = self.agenda.at_risk(rank_after(&reservation)).next().cloned();
        }
        self.end_repairs();
        next.as_deref().map(rank)
    }

    /// What is at risk of a reservation and may now fit: because room has appeared in its window,
    /// or because it has begun, so that less of it is left.
    fn hopeful(&self, reservation: &Arc<Reservation>, room: NewRoom) -> Vec<Resident> {
        let scope = match room.freed {
            Some(_) => Interval::ALWAYS.since(self.now),
            None => Interval::starting(self.now, Duration::TICK),
        };
        let mut residents = self.residents_of(reservation, scope);
        residents.retain(|one| {
            let is_in_window = |room: Interval| room.overlaps(one.terms.window());
            let has_new_room = room.freed.is_some_and(is_in_window);
            one.status.is_at_risk()
                && !room.kept.is_some_and(is_in_window)
                && (has_new_room || one.span.start < self.now)
        });
        residents
    }
}
