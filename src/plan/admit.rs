//! Booking a new reservation.

use std::sync::Arc;

use super::{
    Plan,
    demand::times,
    direction::Direction,
    room::Guest,
    search::{Effort, Search},
};
use crate::model::{
    IfFull, Interval, Placement, Prefer, Rejection, Reservation, ReservationId, Stage, Terms,
    Timestamp,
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
        self.catch_up(now);
        let mut reservation = Arc::new(Reservation::asked(id, terms, now));
        let draft = Arc::get_mut(&mut reservation).expect("it has just been made");
        match draft.terms.if_full {
            IfFull::Refuse => self.allocate(draft, Effort::Full, now)?,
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
        effort: Effort,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        let terms = &draft.terms;
        if terms.recurrence.is_some() {
            return self.allocate_series(draft, None, effort, now);
        }
        let window = self.window(terms, None, now)?;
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
        draft.waiting = false;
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
