//! Booking a new reservation.

use std::sync::Arc;

use super::{
    Plan,
    room::Guest,
    search::{Effort, Search},
};
use crate::model::{IfFull, Placement, Rejection, Reservation, ReservationId, Terms, Timestamp};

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
        let search = Search { effort, ..self.search(terms, self.window(terms, None, now)?)? };
        let guest = Guest { id: draft.id, terms, search: &search };
        let holds = self.hold_or_make_room(guest, now);
        let holds = holds.map_err(|failure| self.explain(&search, terms, failure, now))?;
        draft.allocation = self.allocation(&holds);
        draft.span = Placement::span(&draft.allocation).expect("a request has at least one gang");
        draft.waiting = false;
        Ok(())
    }
}
