//! Booking a new reservation.

use std::sync::Arc;

use super::{
    Plan,
    demand::times,
    direction::Direction,
    room::Guest,
    search::{Effort, Search},
    series::Kept,
    trial::Trial,
};
use crate::model::{
    IfFull, Interval, Placement, Prefer, Rejection, Reservation, ReservationId, Stage, Status,
    Terms, Timestamp,
};

impl Plan {
    /// Others may be moved for it: see [`Self::take_repairs`].
    #[inline]
    pub fn admit(
        &mut self,
        id: ReservationId,
        terms: Terms,
        now: Timestamp,
    ) -> Result<Arc<Reservation>, Rejection> {
        self.admit_within(id, terms, Interval::ALWAYS, now)
    }

    /// The same, and it must lie `within` a time that was offered.
    #[inline]
    pub fn admit_within(
        &mut self,
        id: ReservationId,
        terms: Terms,
        mut within: Interval,
        now: Timestamp,
    ) -> Result<Arc<Reservation>, Rejection> {
        self.catch_up(now);
        // A narrower search may lay the gangs out in another way than the offer showed.
        if within != Interval::ALWAYS && self.would_lie_within(&terms, within, now) {
            within = Interval::ALWAYS;
        }
        let mut reservation = Arc::new(Reservation::asked(id, terms, now));
        let draft = Arc::get_mut(&mut reservation).expect("it has just been made");
        match draft.terms.if_full {
            IfFull::Refuse => self.allocate(draft, within, Effort::Full, now)?,
            IfFull::Wait => self.allocate_or_wait(draft, now)?,
        }
        self.agenda.insert(reservation.clone(), now);
        self.seal(now);
        Ok(reservation)
    }

    /// Takes room for a reservation that has no allocation, and gives it one.
    #[inline]
    pub(super) fn allocate(
        &mut self,
        draft: &mut Reservation,
        within: Interval,
        effort: Effort,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        if draft.terms.recurrence.is_some() {
            return self.allocate_series(draft, within, effort, now);
        }
        let terms = &draft.terms;
        let window = self.narrowed(self.window(terms, None, now)?, within, terms)?;
        self.check_cost(terms, None, now)?;
        self.free.total.warm(window.until(window.start + terms.stages[0].duration));
        if let Some(placement) = self.take_first_fit(terms, window) {
            draft.allocation.push(placement);
        } else {
            let search = Search { effort, ..self.search(terms, window)? };
            let holds = self.hold_or_make_room(Guest { id: draft.id, terms, search: &search }, now);
            let holds = holds.map_err(|failure| self.explain(&search, terms, failure, now))?;
            draft.allocation = self.allocation(&holds);
        }
        draft.span = Placement::span(&draft.allocation).expect("a request has at least one gang");
        draft.status = Status::Granted;
        Ok(())
    }

    fn allocate_series(
        &mut self,
        draft: &mut Reservation,
        within: Interval,
        effort: Effort,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        let mut placed = draft.clone();
        let mut trial = Trial::new(self, draft.id, &draft.terms, effort, now);
        let outcome = trial.place_series(&mut placed, Kept::default(), within);
        trial.end(outcome)?;
        self.roll_to_horizon(&placed, now);
        *draft = placed;
        Ok(())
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
        let need = times(&self.columns.demand(resources)?, *gang);
        let slot = self.free.total.first_fit(&need, *duration, window, Direction::Forward)?;
        self.free.total.add(slot, &need, -1);
        let Interval { start, end } = slot;
        Some(Placement { stage: 0, start, end, containers: *gang, node: None, resources: None })
    }
}
