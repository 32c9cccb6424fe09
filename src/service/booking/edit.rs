//! The changes that can be asked of a reservation, and the terms that they come to.

use serde::Serialize;

use crate::{
    model::{
        Interval, Invalid, PlanSettings, Replaced, Request, Reservation, Resize, Status, Terms,
        Timestamp, Window,
    },
    service::{Conflict, Error, Result},
};

/// A hash of its JSON is stored with an idempotency key, so its names are part of the format.
#[derive(Serialize)]
pub enum Edit {
    Replace(Box<Request>),
    Resize(Resize),
    /// The key of an occurrence.
    Skip(Timestamp),
    /// The key, the new earliest start and the new deadline. With none, the window keeps its length.
    Move(Timestamp, Timestamp, Option<Timestamp>),
    Release,
    Cancel,
}

impl Edit {
    /// Ending what is already over changes nothing, and is no error.
    pub(super) fn ends(&self) -> bool {
        matches!(self, Self::Release | Self::Cancel)
    }
}

/// A job's booking follows the job. A longer one would be a way round its time limit.
pub fn check_is_own_to_change(reservation: &Reservation) -> Result<()> {
    let Some(application) = reservation.terms.application else { return Ok(()) };
    let detail = format!(
        "reservation {} is booked for application {application}, and ends with it; kill that to free it",
        reservation.id
    );
    Err(Error::Conflict(Conflict::InUse, detail))
}

/// With one occurrence moved to the window, or skipped.
pub fn except(old: &Reservation, key: Timestamp, window: Option<Window>) -> Result<Terms> {
    let mut terms = old.terms.clone();
    let Some(recurrence) = &mut terms.recurrence else {
        return Err(Invalid::new("occurrence", "the reservation does not recur").into());
    };
    recurrence.except(key, window);
    let clocks = old.series.as_ref().and_then(|series| series.schedule.clocks().cloned());
    let checked = recurrence.check(terms.earliest_start, clocks);
    checked.map_err(|invalid| Invalid::new("occurrence", invalid.detail))?;
    Ok(terms)
}

pub fn replaced(
    settings: &PlanSettings,
    old: &Reservation,
    mut request: Request,
    now: Timestamp,
) -> Result<Terms> {
    if *request.plan.get_or_insert_with(|| old.terms.plan.clone()) != old.terms.plan {
        let detail = "a reservation stays in its plan; cancel it and book again";
        return Err(Invalid::new("plan", detail).into());
    }
    if request.owner.as_ref().is_some_and(|owner| *owner != old.terms.owner) {
        return Err(Invalid::new("owner", "a reservation keeps its owner").into());
    }
    if old.span.start <= now {
        request.earliest_start.get_or_insert(old.terms.earliest_start);
    }
    if let Some(recurrence) = &mut request.recurrence {
        let first = request.earliest_start.unwrap_or(now);
        let is_coming = &|key| old.occurrence(key).is_some_and(|one| !one.has_begun(now));
        let old = Replaced { terms: &old.terms, is_coming, zone: None };
        recurrence.carry_exceptions(first, old, now)?;
    }
    let terms = request.settle(settings, &old.terms.owner, now)?;
    Ok(Terms { yarn_id: old.terms.yarn_id, ..terms })
}

pub fn not_running(reservation: &Reservation, now: Timestamp) -> Error {
    let coming = reservation.occurrences_in_order(Interval::ALWAYS.since(now));
    let mut starts = coming.flat_map(|one| one.allocation).map(|placement| placement.start);
    let next = starts.find(|start| *start >= now);
    let next = next.map(|start| format!("; it next starts at {start}")).unwrap_or_default();
    let detail = format!(
        "nothing of reservation {} is running{next}; cancel it to free what is to come",
        reservation.id
    );
    Error::Conflict(Conflict::NotRunning, detail)
}

pub fn over(reservation: &Reservation, now: Timestamp) -> Error {
    let state = match reservation.status {
        Status::Released => "released",
        _ => reservation.state(now).as_str(),
    };
    let detail = format!("reservation {} is {state}, and cannot change", reservation.id);
    Error::Conflict(Conflict::Over, detail)
}
