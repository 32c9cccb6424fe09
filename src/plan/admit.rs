//! The one way in. Whatever gives a reservation terms or room, or offers some, passes through
//! [`Decision::admit`], so that no rule can be got round by another door.

use std::sync::Arc;

use super::{
    Plan, Rehearsal,
    carry::has_like_gangs,
    decision::Decision,
    demand::multiply,
    direction::Direction,
    jobs::Start,
    room::Guest,
    search::{Effort, Search},
    series::{Kept, goes_further, keeps_keys, revised_schedule},
    trial::Trial,
    update::grows,
};
use crate::model::{
    IfFull, Interval, Invalid, Placement, Prefer, Rejection, Reservation, ReservationId, Stage,
    Status, Terms, Timestamp,
};

/// The id of what is only tried out, or gets its own once it has room.
const NOBODY: ReservationId = ReservationId(-1);

/// Why terms are to be admitted.
#[derive(Clone, Copy)]
pub(super) enum Cause<'a> {
    Booking {
        id: ReservationId,
        within: Interval,
    },
    Update {
        old: &'a Reservation,
        within: Interval,
    },
    Resize {
        old: &'a Reservation,
    },
    /// Its turn on the waitlist has come.
    Waitlist {
        old: &'a Reservation,
        effort: Effort,
    },
    /// A scheduler bids for a job, or for an earlier start than the `old` one.
    Job {
        old: Option<&'a Reservation>,
        start: &'a Start,
    },
    /// Somebody wants to know where they would go.
    Question {
        effort: Effort,
    },
    /// Room for a booking or a change has been found on a snapshot.
    Rehearsed {
        id: ReservationId,
        rehearsal: &'a Rehearsal,
    },
}

impl<'a> Cause<'a> {
    /// The version whose allocation the terms replace, if it has one.
    #[inline]
    fn granted(self) -> Option<&'a Reservation> {
        let old = match self {
            Self::Booking { .. } | Self::Question { .. } => return None,
            Self::Update { old, .. } | Self::Resize { old } | Self::Waitlist { old, .. } => old,
            Self::Job { old, .. } => old?,
            Self::Rehearsed { rehearsal, .. } => rehearsal.before()?,
        };
        old.status.was_placed().then_some(old)
    }
}

impl Decision<'_> {
    /// Checks the terms against the plan's limits and their cost, and then takes room within the
    /// quotas. The version that it returns is counted, but not yet kept.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        terms: Terms,
        cause: Cause,
    ) -> Result<Arc<Reservation>, Rejection> {
        self.check_terms(&terms, cause.granted(), self.now)?;
        let (mut reservation, within) = match cause {
            Cause::Booking { id, within } => {
                let within = self.unless_met_anyway(within, &terms);
                (Arc::new(Reservation::asked(id, terms, self.now)), within)
            }
            Cause::Question { .. } => {
                (Arc::new(Reservation::asked(NOBODY, terms, self.now)), Interval::ALWAYS)
            }
            Cause::Job { old, start } => {
                let mut draft = match old {
                    Some(old) => Reservation { terms, ..old.next_version(self.now) },
                    None => Reservation::asked(NOBODY, terms, self.now),
                };
                self.place_job(&mut draft, start)?;
                return Ok(draft.into());
            }
            Cause::Rehearsed { id, rehearsal } => return self.perform(id, rehearsal).map(Arc::new),
            Cause::Update { old, within } if old.status.was_placed() => {
                return self.update(old, terms, within).map(Arc::new);
            }
            Cause::Resize { old } if old.status.was_placed() => {
                return self.resize(old, terms).map(Arc::new);
            }
            Cause::Update { old, within } => (still_unplaced(old, terms, self.now), within),
            Cause::Resize { old } | Cause::Waitlist { old, .. } => {
                (still_unplaced(old, terms, self.now), Interval::ALWAYS)
            }
        };
        // It is placed where it will stay, since copying it about would be a good part of a booking.
        let draft = Arc::get_mut(&mut reservation).expect("it has just been made");
        match (cause, draft.terms.if_full) {
            (Cause::Waitlist { effort, .. } | Cause::Question { effort }, _) => {
                self.place(draft, within, effort)?
            }
            (_, IfFull::Refuse) => self.place(draft, within, Effort::Full)?,
            (_, IfFull::Wait) => self.place_or_wait(draft)?,
        }
        Ok(reservation)
    }

    /// A search within what was offered may lay the gangs out in another way than the offer
    /// showed. So it is narrowed only if it would otherwise go elsewhere.
    #[inline]
    fn unless_met_anyway(&mut self, within: Interval, terms: &Terms) -> Interval {
        if within == Interval::ALWAYS {
            return within;
        }
        let span = self.try_out(terms, Effort::Full).and_then(|found| Placement::span(&found));
        if span.is_some_and(|span| within.covers(span)) { Interval::ALWAYS } else { within }
    }

    /// Takes room for a reservation that has no allocation, and gives it one.
    #[inline]
    pub(super) fn place(
        &mut self,
        draft: &mut Reservation,
        within: Interval,
        effort: Effort,
    ) -> Result<(), Rejection> {
        if draft.terms.recurrence.is_some() {
            return self.place_series(draft, Kept::default(), within, effort);
        }
        let terms = &draft.terms;
        let window = self.narrowed(self.window(terms, None)?, within, terms)?;
        self.free.total.warm(window.until(window.start + terms.stages[0].duration));
        if !self.has_given_up()
            && let Some(placement) = self.plan.take_first_fit(terms, window)
        {
            draft.allocation.push(placement);
        } else {
            let search = Search { effort, ..self.search(terms, window)? };
            let holds = self.hold_or_make_room(Guest { id: draft.id, terms, search: &search });
            let holds = holds.map_err(|failure| self.explain(&search, terms, failure))?;
            draft.allocation = self.allocation(&holds);
        }
        draft.span = Placement::span(&draft.allocation).expect("a request has at least one gang");
        draft.status = Status::Granted;
        Ok(())
    }

    pub(super) fn place_series(
        &mut self,
        draft: &mut Reservation,
        kept: Kept,
        within: Interval,
        effort: Effort,
    ) -> Result<(), Rejection> {
        let mut placed = draft.clone();
        let mut trial = Trial::new(self, draft.id, &draft.terms, effort);
        let outcome = trial.place_series(&mut placed, kept, within);
        trial.end(outcome)?;
        self.plan.roll_to_horizon(&placed, self.now);
        *draft = placed;
        Ok(())
    }
}

impl Plan {
    /// The rules that need no search. What was `granted` stays allowed, so that none of them stands
    /// in the way of giving something back.
    #[inline]
    fn check_terms(
        &self,
        terms: &Terms,
        granted: Option<&Reservation>,
        now: Timestamp,
    ) -> Result<(), Invalid> {
        self.check_length(terms, granted)?;
        match granted {
            Some(old) if !may_cost_more(old, terms)? => Ok(()),
            _ if terms.recurrence.is_none() => self.check_cost(terms, None, now),
            Some(old) if keeps_keys(&old.terms, terms) => {
                self.check_cost(terms, Some(&*revised_schedule(old, terms)?), now)
            }
            _ => self.check_cost(terms, terms.schedule()?.as_ref(), now),
        }
    }

    /// Where nothing but the total binds one gang, setting up the agent would cost more than the
    /// search itself.
    #[inline]
    fn take_first_fit(&mut self, terms: &Terms, window: Interval) -> Option<Placement> {
        let [Stage { resources, containers, gang, duration, labels, .. }] = &terms.stages[..]
        else {
            return None;
        };
        let is_plain = gang == containers && labels.is_empty() && terms.prefer == Prefer::Earliest;
        let settings = self.settings();
        if !is_plain
            || self.free.has_nodes()
            || settings.granularity.is_some()
            || settings.all_rules().next().is_some()
        {
            return None;
        }
        let mut need = self.columns.demand(resources)?;
        multiply(&mut need, *gang);
        let slot = self.free.total.first_fit(&need, *duration, window, Direction::Forward)?;
        self.free.total.add(slot, &need, -1);
        let Interval { start, end } = slot;
        Some(Placement { stage: 0, start, end, containers: *gang, node: None, resources: None })
    }
}

/// The next version of one that waits.
fn still_unplaced(old: &Reservation, terms: Terms, now: Timestamp) -> Arc<Reservation> {
    Reservation { span: terms.window(), terms, ..old.next_version(now) }.into()
}

/// Whether new terms may need more placements than the old version has.
fn may_cost_more(old: &Reservation, terms: &Terms) -> Result<bool, Invalid> {
    let was = &old.terms;
    let has_same_shape = was.combine == terms.combine
        && was.stages.len() == terms.stages.len()
        && was.stages.iter().zip(&terms.stages).all(|(was, is)| has_like_gangs(was, is));
    let recurs_more = if keeps_keys(was, terms) {
        goes_further(old, &revised_schedule(old, terms)?)
    } else {
        terms.recurrence.is_some()
    };
    Ok(!has_same_shape || grows(was, terms) || recurs_more)
}
