//! Reading reservations, which goes to PostgreSQL and never holds up a booking.

use std::sync::Arc;

use super::{Engine, Error, Result};
use crate::{
    model::{Caller, Reservation, ReservationId, Timestamp},
    store::{Filter, Listed},
};

impl Engine {
    pub async fn reservation(
        &self,
        caller: &Caller,
        id: ReservationId,
    ) -> Result<Arc<Reservation>> {
        let reservation = self.stored(id, None).await?;
        let terms = &reservation.terms;
        let shown =
            terms.owner == caller.user || self.term()?.directory().shows(&terms.plan, caller);
        Error::unless(shown, || format!("reservation {id} belongs to another user"))?;
        Ok(reservation)
    }

    /// Those that the caller may see, with their states as of `now`.
    pub async fn reservations(
        &self,
        caller: &Caller,
        filter: &Filter,
        now: Timestamp,
    ) -> Result<Listed<Arc<Reservation>>> {
        let shown = self.shown_plans(caller)?;
        let viewer = (!caller.is_admin()).then_some((&caller.user, &shown[..]));
        Ok(self.store().reservations(filter, viewer, now).await?)
    }

    pub(super) async fn stored(
        &self,
        id: ReservationId,
        version: Option<u32>,
    ) -> Result<Arc<Reservation>> {
        self.store()
            .reservation(id, version)
            .await?
            .ok_or_else(|| Error::not_found("reservation", id))
    }
}
