//! Reading reservations, which goes to PostgreSQL and never holds up a booking.

use std::sync::Arc;

use super::Bookings;
use crate::{
    model::{Caller, Reservation, ReservationId, Timestamp},
    service::{Error, Result},
    store::{Filter, Listed},
    wire::Usage,
};

impl Bookings {
    pub async fn reservation(
        &self,
        caller: &Caller,
        id: ReservationId,
    ) -> Result<Arc<Reservation>> {
        let reservation = self.stored(id, None).await?;
        let terms = &reservation.terms;
        let is_shown =
            terms.owner == caller.user || self.term.catalog.now().rights(caller, &terms.plan).see;
        Error::unless(is_shown, || format!("reservation {id} belongs to another user"))?;
        Ok(reservation)
    }

    /// Those that the caller may see, with their states as of `now`.
    pub async fn reservations(
        &self,
        caller: &Caller,
        filter: &Filter,
        now: Timestamp,
    ) -> Result<Listed<Arc<Reservation>>> {
        let shown = self.term.catalog.now().shown_plans(caller);
        let viewer = (!caller.is_admin()).then_some((&caller.user, &shown[..]));
        Ok(self.term.store.reservations(filter, viewer, now).await?)
    }

    pub async fn usage(&self, caller: &Caller, id: ReservationId) -> Result<Vec<Usage>> {
        self.reservation(caller, id).await?;
        Ok(self.term.store.usage(id).await?)
    }

    pub(super) async fn stored(
        &self,
        id: ReservationId,
        version: Option<u32>,
    ) -> Result<Arc<Reservation>> {
        let stored = self.term.store.reservation(id, version).await?;
        stored.ok_or_else(|| Error::not_found("reservation", id))
    }
}
