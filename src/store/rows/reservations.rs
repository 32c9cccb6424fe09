//! The versions of reservations. Each has its own row, and has stages and placements of its own
//! only where they differ from those of the version before.

use foldhash::HashMap;
use sqlx::types::Json;

use super::{Statement, allocations::Allocations, row};
use crate::{
    model::{
        Change, Clocks, Combine, Event, Idempotency, IdempotencyKey, IfFull, Label, Labels,
        NamespaceName, PlanName, Prefer, Principal, Recurrence, Reservation, ReservationEvent,
        ReservationId, Resources, Timestamp, UserName, YarnId, cluster::ApplicationId,
    },
    store::Result,
};

/// A plain join, if planned while the table is small, would read all of it for ever after.
const SUPERSEDE: &str = "update reservations set superseded_at = given.superseded_at from given
    where ctid = (select ctid from reservations where (id, version) = (given.id, given.version))";

row! {
    struct VersionRow<'a> {
        id: ReservationId,
        version: i32,
        plan: &'a PlanName,
        name: Option<&'a Label>,
        owner: &'a UserName,
        earliest_start: Timestamp,
        deadline: Timestamp,
        combine: Combine,
        prefer: Prefer,
        movable: bool,
        priority: i32,
        if_full: IfFull,
        shared_with: Option<Json<&'a [Principal]>>,
        yarn_id: Option<YarnId>,
        namespace: Option<&'a NamespaceName>,
        application: Option<ApplicationId>,
        recurrence: Option<Json<&'a Recurrence>>,
        pattern_key: Option<Timestamp>,
        clocks: Option<Json<&'a Clocks>>,
        starts_at: Timestamp,
        ends_at: Timestamp,
        has_allocation: bool,
        waiting: bool,
        cancelled: bool,
        at_risk: bool,
        accepted_at: Timestamp,
        change: ReservationEvent,
        reason: Option<&'a str>,
        recorded_at: Timestamp,
        recorded_by: &'a UserName,
        superseded_at: Option<Timestamp>,
        idempotency_key: Option<&'a IdempotencyKey>,
        request_hash: Option<&'a [u8]>,
    }
}

row! {
    /// A stored version that has got a successor.
    struct SupersededRow {
        id: ReservationId,
        version: i32,
        superseded_at: Timestamp,
    }
}

row! {
    struct StageRow<'a> {
        reservation: ReservationId,
        version: i32,
        stage: i16,
        resources: &'a Resources,
        containers: i32,
        gang: i32,
        duration: std::time::Duration,
        labels: Option<Json<&'a Labels>>,
        same_rack: bool,
    }
}

/// Adds the new versions that are among the changes.
pub fn add(statement: &mut Statement, changes: &[Change]) -> Result<()> {
    let mut versions: Vec<VersionRow> = Vec::with_capacity(changes.len());
    let mut superseded = Vec::new();
    let mut stages = Vec::new();
    let mut allocations = Allocations::default();
    // A statement cannot update what it inserts, so those rows are superseded here.
    let mut newest: HashMap<ReservationId, usize> = HashMap::default();
    for change in changes {
        let Event::Reservation { what, before, after, key } = &change.event else { continue };
        let before = before.as_deref();
        let version_before = before.map_or(0, |before| before.version);
        assert_eq!(version_before + 1, after.version, "reservation {} skips a version", after.id);

        if let Some(index) = newest.insert(after.id, versions.len()) {
            versions[index].superseded_at = Some(after.updated_at);
        } else if before.is_some() {
            superseded.push(SupersededRow {
                id: after.id,
                version: version_before as i32,
                superseded_at: after.updated_at,
            });
        }
        versions.push(version_row(after, *what, &change.by, key.as_ref()));
        if before.is_none_or(|before| before.terms.stages != after.terms.stages) {
            stages.extend(stage_rows(after));
        }
        allocations.add(before, after);
    }
    statement.insert("reservations", &versions)?;
    statement.update(SUPERSEDE, &superseded)?;
    statement.insert("stages", &stages)?;
    allocations.add_to(statement)
}

fn version_row<'a>(
    reservation: &'a Reservation,
    change: ReservationEvent,
    by: &'a UserName,
    key: Option<&'a Idempotency>,
) -> VersionRow<'a> {
    let Reservation { terms, status, .. } = reservation;
    let series = reservation.series.as_deref();
    VersionRow {
        id: reservation.id,
        version: reservation.version as i32,
        plan: &terms.plan,
        name: terms.name.as_ref(),
        owner: &terms.owner,
        earliest_start: terms.earliest_start,
        deadline: terms.deadline,
        combine: terms.combine,
        prefer: terms.prefer,
        movable: terms.movable,
        priority: terms.priority,
        if_full: terms.if_full,
        shared_with: (!terms.shared_with.is_empty()).then_some(Json(&terms.shared_with)),
        yarn_id: terms.yarn_id,
        namespace: terms.namespace.as_ref(),
        application: terms.application,
        recurrence: terms.recurrence.as_deref().map(Json),
        pattern_key: series.map(|series| series.since),
        clocks: series.and_then(|series| series.schedule.clocks()).map(Json),
        starts_at: reservation.span.start,
        ends_at: reservation.span.end,
        has_allocation: !reservation.allocation.is_empty(),
        waiting: !status.was_placed(),
        cancelled: status.is_cancelled(),
        at_risk: status.is_at_risk(),
        accepted_at: reservation.accepted_at,
        change,
        reason: reservation.reason.as_deref(),
        recorded_at: reservation.updated_at,
        recorded_by: by,
        superseded_at: None,
        idempotency_key: key.map(|key| &key.key),
        request_hash: key.map(|key| &key.request_hash[..]),
    }
}

fn stage_rows(reservation: &Reservation) -> impl Iterator<Item = StageRow<'_>> {
    (0..).zip(&reservation.terms.stages).map(|(index, stage)| StageRow {
        reservation: reservation.id,
        version: reservation.version as i32,
        stage: index,
        resources: &stage.resources,
        containers: stage.containers as i32,
        gang: stage.gang as i32,
        duration: stage.duration.into(),
        labels: (!stage.labels.is_empty()).then_some(Json(&stage.labels)),
        same_rack: stage.same_rack,
    })
}
