//! Events, and the refusals that are stored under their numbers.

use sqlx::types::Json;

use super::{Statement, row};
use crate::{
    model::{
        Change, Event, EventId, EventKind, PlanName, RefusalCode, ReservationId, Shortfall, Terms,
        Timestamp, UserName,
    },
    store::Result,
};

row! {
    struct EventRow<'a> {
        id: EventId,
        at: Timestamp,
        kind: EventKind,
        actor: &'a UserName,
        plan: Option<&'a PlanName>,
        reservation: Option<ReservationId>,
        subject: Option<String>,
        version: Option<i32>,
    }
}

row! {
    struct RefusalRow<'a> {
        event: EventId,
        at: Timestamp,
        plan: &'a PlanName,
        owner: &'a UserName,
        reservation: Option<ReservationId>,
        code: RefusalCode,
        detail: &'a str,
        request: Json<&'a Terms>,
        shortfall: Json<&'a [Shortfall]>,
        proved: bool,
    }
}

/// Each change is one event, numbered on from `last_event`.
pub fn add(statement: &mut Statement, changes: &[Change], last_event: i64) -> Result<()> {
    let mut events = Vec::with_capacity(changes.len());
    let mut refusals = Vec::new();
    for (number, Change { at, by, event }) in (last_event + 1..).zip(changes) {
        events.push(EventRow {
            id: EventId(number),
            at: *at,
            kind: event.kind(),
            actor: by,
            plan: event.plan(),
            reservation: event.reservation(),
            subject: event.subject(),
            version: event.version().map(|version| version as i32),
        });
        if let Event::Refusal(refusal, reservation) = event {
            refusals.push(RefusalRow {
                event: EventId(number),
                at: *at,
                plan: &refusal.terms.plan,
                owner: &refusal.terms.owner,
                reservation: *reservation,
                code: refusal.code,
                detail: &refusal.detail,
                request: Json(&refusal.terms),
                shortfall: Json(&refusal.shortfall),
                proved: refusal.is_proved,
            });
        }
    }
    statement.insert("events", &events)?;
    statement.insert("refusals", &refusals)
}
