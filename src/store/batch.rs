//! The rows that bookings make, gathered by column so that one statement writes them all.

use foldhash::HashMap;
use serde_json::{Value, json};
use sqlx::{PgConnection, types::Json};

use super::{Result, allocations};
use crate::model::{
    Change, Event, Idempotency, Refusal, Reservation, ReservationEvent, Stage, Timestamp,
};

struct Version<'a> {
    change: &'a Change,
    event: ReservationEvent,
    reservation: &'a Reservation,
    key: Option<&'a Idempotency>,
    superseded_at: Option<Timestamp>,
}

#[derive(Default)]
pub struct Batch<'a> {
    first_event: i64,
    changes: &'a [Change],
    versions: Vec<Version<'a>>,
    /// Versions that replace one from an earlier batch.
    successors: Vec<&'a Reservation>,
    stages: Vec<(&'a Reservation, i16, &'a Stage)>,
    allocations: allocations::Rows<'a>,
    refusals: Vec<Value>,
}

/// One column of a table, as a parameter.
macro_rules! column {
    ($rows:expr, |$row:pat_param| $value:expr) => {
        $rows.iter().map(|$row| $value).collect::<Vec<_>>()
    };
}

impl<'a> Batch<'a> {
    /// Each change is one event, numbered on from `last_event`.
    pub fn of(changes: &'a [Change], last_event: i64) -> Self {
        let mut batch = Self { first_event: last_event + 1, changes, ..Self::default() };
        let mut newest = HashMap::default();
        for (id, change) in (last_event + 1..).zip(changes) {
            match &change.event {
                Event::Reservation { what: event, before, after: reservation, key } => {
                    match newest.insert(reservation.id, batch.versions.len()) {
                        Some(before) => batch.versions[before].superseded_at = Some(change.at),
                        None if reservation.version > 1 => batch.successors.push(reservation),
                        None => {}
                    }
                    let (event, key) = (*event, key.as_ref());
                    batch.versions.push(Version {
                        change,
                        event,
                        reservation,
                        key,
                        superseded_at: None,
                    });
                    let reservation = &**reservation;
                    let stages = (0..).zip(&reservation.terms.stages);
                    batch.stages.extend(stages.map(|(index, stage)| (reservation, index, stage)));
                    batch.allocations.add(reservation, before.as_deref());
                }
                Event::Refusal(refusal, reservation) => {
                    let Refusal { terms, code, detail, shortfall, is_proved } = &**refusal;
                    batch.refusals.push(json!({
                        "event": id, "at": change.at, "plan": terms.plan, "owner": terms.owner,
                        "reservation": reservation, "code": code, "detail": detail,
                        "request": terms, "shortfall": shortfall, "proved": is_proved,
                    }));
                }
                _ => {}
            }
        }
        batch
    }

    /// Writes nothing, and returns false, if the epoch has moved on.
    pub async fn write(&self, connection: &mut PgConnection, epoch: i64) -> Result<bool> {
        let Self { first_event, changes, versions, successors, stages, allocations, refusals } =
            self;
        let placements = &allocations.added;
        let reservations = column!(versions, |version| version.reservation);
        let writing = sqlx::query_file_scalar!(
            "src/store/batch.sql",
            epoch,
            first_event,
            column!(changes, |change| change.at) as _,
            column!(changes, |change| change.event.kind()) as _,
            column!(changes, |change| &change.by) as _,
            column!(changes, |change| change.event.plan()) as _,
            column!(changes, |change| change.event.reservation()) as _,
            column!(changes, |change| change.event.subject()) as _,
            column!(reservations, |r| r.id) as _,
            column!(reservations, |r| r.version as i32) as _,
            column!(reservations, |r| &r.terms.plan) as _,
            column!(reservations, |r| r.terms.name.as_ref()) as _,
            column!(reservations, |r| &r.terms.owner) as _,
            column!(reservations, |r| r.terms.earliest_start) as _,
            column!(reservations, |r| r.terms.deadline) as _,
            column!(reservations, |r| r.terms.combine) as _,
            column!(reservations, |r| r.terms.prefer) as _,
            column!(reservations, |r| r.terms.movable) as _,
            column!(reservations, |r| r.terms.priority) as _,
            column!(reservations, |r| r.span.start) as _,
            column!(reservations, |r| r.span.end) as _,
            column!(reservations, |r| r.status.is_cancelled()) as _,
            column!(reservations, |r| r.status.is_at_risk()) as _,
            column!(reservations, |r| r.accepted_at) as _,
            column!(versions, |version| version.event.as_str()) as _,
            column!(reservations, |r| r.reason.as_deref()) as _,
            column!(reservations, |r| r.updated_at) as _,
            column!(versions, |version| &version.change.by) as _,
            column!(versions, |version| version.superseded_at) as _,
            column!(versions, |version| version.key.map(|key| &key.key)) as _,
            column!(versions, |version| version.key.map(|key| &key.request_hash[..])) as _,
            column!(successors, |r| r.id) as _,
            column!(successors, |r| r.version as i32 - 1) as _,
            column!(successors, |r| r.updated_at) as _,
            column!(stages, |(r, ..)| r.id) as _,
            column!(stages, |(r, ..)| r.version as i32) as _,
            column!(stages, |(_, index, _)| *index) as _,
            column!(stages, |(.., stage)| &stage.resources) as _,
            column!(stages, |(.., stage)| stage.containers as i32) as _,
            column!(stages, |(.., stage)| stage.gang as i32) as _,
            column!(stages, |(.., stage)| std::time::Duration::from(stage.duration)) as _,
            column!(placements, |row| row.of.id) as _,
            column!(placements, |row| row.of.version as i32) as _,
            column!(placements, |row| row.position) as _,
            column!(placements, |row| row.placement.stage as i16) as _,
            column!(placements, |row| row.placement.start) as _,
            column!(placements, |row| row.placement.end) as _,
            column!(placements, |row| row.placement.containers as i32) as _,
            column!(placements, |row| row.placement.node.as_ref()) as _,
            column!(placements, |row| row.placement.resources.as_deref()) as _,
            Json(refusals) as _,
            column!(reservations, |r| Some(Json(&r.terms.shared_with))
                .filter(|names| !names.is_empty())) as _,
            column!(reservations, |r| r.terms.if_full) as _,
            column!(reservations, |r| !r.status.was_placed()) as _,
            column!(reservations, |r| r.terms.recurrence.as_ref().map(Json)) as _,
            column!(reservations, |r| r.series.as_ref().map(|series| series.since)) as _,
            column!(stages, |(.., s)| (!s.labels.is_empty()).then_some(Json(&s.labels))) as _,
            column!(stages, |(.., stage)| stage.same_rack) as _,
            column!(placements, |row| row.occurrence.map(|one| one.key)) as _,
            column!(placements, |row| row.occurrence.map(|one| one.at_risk)) as _,
            column!(reservations, |r| r.terms.yarn_id) as _,
            column!(reservations, |r| r.terms.namespace.as_ref()) as _,
            column!(reservations, |r| r.series.as_ref().and_then(|s| s.schedule.clocks()).map(Json))
                as _,
            column!(placements, |row| row.until_version) as _,
            column!(allocations.replacing, |(r, _)| r.id) as _,
            column!(allocations.replacing, |(r, _)| r.version as i32) as _,
            column!(allocations.replacing, |(_, is_all)| *is_all) as _,
            column!(allocations.replacing_occurrence, |(r, _)| r.id) as _,
            column!(allocations.replacing_occurrence, |(r, _)| r.version as i32) as _,
            column!(allocations.replacing_occurrence, |(_, key)| *key) as _,
            column!(changes, |change| change.event.version().map(|version| version as i32)) as _,
        );
        Ok(writing.fetch_one(connection).await?)
    }
}
