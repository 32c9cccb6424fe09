//! What can be asked of a plan, and what comes of it.

use std::sync::Arc;

use super::{
    Plan,
    admit::Cause,
    decision::{Decision, Moment, Repair},
};
use crate::model::{
    Interval, Invalid, Rejection, Reservation, ReservationEvent, ReservationId, Resize, Terms,
    Timestamp,
};

/// `within` is a time that was offered, or else [`Interval::ALWAYS`]. All but `Book` name a live
/// reservation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Petition {
    Book {
        id: ReservationId,
        terms: Terms,
        within: Interval,
    },
    /// It stays where it is if the new terms allow that, and its own room counts as free.
    Update {
        id: ReservationId,
        terms: Terms,
        within: Interval,
    },
    /// Changes the length or the containers of the stage that ends last. It keeps its start, and
    /// only growth can be refused.
    Resize {
        id: ReservationId,
        resize: Resize,
    },
    /// Hands back the rest of the gangs that run. Later gangs, stages and occurrences stay booked.
    Release {
        id: ReservationId,
        reason: Option<Box<str>>,
    },
    /// Frees all that is still to come.
    Cancel {
        id: ReservationId,
        reason: Option<Box<str>>,
    },
}

/// All that a decision changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub event: ReservationEvent,
    /// The version that it replaces.
    pub before: Option<Arc<Reservation>>,
    pub reservation: Arc<Reservation>,
    /// Whoever was moved, restored or admitted from the waitlist, in the order of recording.
    pub repairs: Vec<Repair>,
    /// How many of those are to be recorded before the reservation itself.
    pub recorded_after: usize,
}

impl Petition {
    /// For a booking that may lie anywhere in its window.
    pub fn book(id: ReservationId, terms: Terms) -> Self {
        Self::Book { id, terms, within: Interval::ALWAYS }
    }
}

impl Plan {
    /// With full effort, which may take some tenths of a second.
    #[inline]
    pub fn decide(&mut self, petition: Petition, moment: Moment) -> Result<Outcome, Rejection> {
        self.change(moment.now, |plan| Decision::new(plan, moment).answer(petition))
    }

    /// What [`Self::decide`] would give, if that takes little work. If it is refused or takes more,
    /// the plan stays as it was, and the caller goes on with [`Self::rehearse`].
    pub fn decide_quickly(
        &mut self,
        petition: Petition,
        moment: Moment,
    ) -> Result<Option<Outcome>, Invalid> {
        let mut has_given_up = false;
        let answer = self.change(moment.now, |plan| {
            let mut decision = Decision::quick(plan, moment);
            let answer = decision.answer(petition);
            has_given_up = decision.has_given_up();
            answer
        });
        assert!(answer.is_err() || !has_given_up, "a decision that has given up changes nothing");
        match answer {
            Ok(outcome) => Ok(Some(outcome)),
            Err(Rejection::Invalid(invalid)) if !has_given_up => Err(invalid),
            Err(_) => Ok(None),
        }
    }

    /// Whether a [quick](Self::decide_quickly) decision could change no other reservation, and nothing
    /// that a target has to know now.
    pub fn is_only_an_addition(&self, petition: &Petition, now: Timestamp) -> bool {
        let Petition::Book { terms, .. } = petition else { return false };
        let ahead = self.settings().target.lookahead(self.settings().grace);
        now < self.series_due() && ahead.is_none_or(|ahead| now + ahead < terms.earliest_start)
    }

    /// What removing the plan does to its reservations, by id.
    pub fn cancel_all(&self, reason: &str, now: Timestamp) -> Vec<Repair> {
        let cancel = |before: &Arc<Reservation>| Repair {
            event: ReservationEvent::Cancelled,
            before: before.clone(),
            reservation: Reservation { reason: Some(reason.into()), ..before.cancelled(now) }
                .into(),
            is_hit: true,
        };
        self.reservations().filter(|one| one.is_live(now)).map(cancel).collect()
    }

    /// What goes round every answer: the series are counted first, and afterwards the room that a
    /// change has freed goes to those who lack some.
    #[inline(always)]
    pub(super) fn change(
        &mut self,
        now: Timestamp,
        answer: impl FnOnce(&mut Self) -> Result<Outcome, Rejection>,
    ) -> Result<Outcome, Rejection> {
        let (earlier, unchanged) = self.count_series_revocably(now);
        let mut outcome = match answer(self) {
            Ok(outcome) => outcome,
            Err(rejection) => {
                if let Some(unchanged) = unchanged {
                    *self = *unchanged;
                }
                return Err(rejection);
            }
        };
        if !earlier.is_empty() {
            outcome.recorded_after += earlier.len();
            outcome.repairs.splice(..0, earlier);
        }
        if outcome.before.is_some() {
            self.retries.no_later_than(now, now);
            if self.retries.due() <= now {
                outcome.repairs.extend(self.retry(now));
            }
        }
        Ok(outcome)
    }

    /// Counting may change reservations, of which a rejection could not tell. So if there is any to
    /// do, this also returns the plan from before.
    #[inline]
    fn count_series_revocably(&mut self, now: Timestamp) -> (Vec<Repair>, Option<Box<Self>>) {
        if now < self.series_due() {
            return (Vec::new(), None);
        }
        let unchanged = Box::new(self.clone());
        (self.count_series(now), Some(unchanged))
    }
}

impl Decision<'_> {
    #[inline(always)]
    pub(super) fn answer(&mut self, petition: Petition) -> Result<Outcome, Rejection> {
        use ReservationEvent::{Booked, Cancelled, Released, Updated};

        let (event, before, next) = match petition {
            Petition::Book { id, terms, within } => {
                (Booked, None, self.admit(terms, Cause::Booking { id, within })?)
            }
            Petition::Update { id, terms, within } => {
                let old = self.live(id)?;
                let next = self.admit(terms, Cause::Update { old: &old, within })?;
                (Updated, Some(old), next)
            }
            Petition::Resize { id, resize } => {
                let old = self.live(id)?;
                let next = self.admit(self.resized(&old, resize)?, Cause::Resize { old: &old })?;
                (Updated, Some(old), next)
            }
            Petition::Release { id, reason } => {
                let old = self.live(id)?;
                let next = Reservation { reason, ..self.release(&old)? };
                (Released, Some(old), next.into())
            }
            Petition::Cancel { id, reason } => {
                let old = self.live(id)?;
                let next = Reservation { reason, ..self.cancel(&old) };
                (Cancelled, Some(old), next.into())
            }
        };
        Ok(self.conclude(event, before, next))
    }

    /// Keeps the version that was asked for, and those of all who made way for it.
    #[inline]
    pub(super) fn conclude(
        &mut self,
        event: ReservationEvent,
        before: Option<Arc<Reservation>>,
        next: Arc<Reservation>,
    ) -> Outcome {
        let reservation = self.plan.keep(next, self.now);
        if !self.amended.is_empty() {
            self.seal();
        }
        let repairs = std::mem::take(&mut self.repairs);
        // Others make way before a booking. A change may itself have freed the room that they get.
        let recorded_after = if before.is_none() { repairs.len() } else { 0 };
        Outcome { event, before, reservation, repairs, recorded_after }
    }

    fn live(&self, id: ReservationId) -> Result<Arc<Reservation>, Invalid> {
        let found = self.reservation(id).filter(|found| found.is_live(self.now));
        found.cloned().ok_or_else(|| Invalid::new("id", format!("reservation {id} is over")))
    }
}
