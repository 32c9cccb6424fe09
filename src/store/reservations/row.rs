//! A version of a reservation as the tables have it, and how it becomes a [`Reservation`].

use std::{collections::BTreeMap, sync::Arc};

use sqlx::types::Json;

use crate::model::{
    Allocation, Clocks, Combine, Duration, IfFull, Interval, Label, Labels, NamespaceName,
    NodeName, Occurrence, Placement, PlanName, Prefer, Principal, Recurrence, Reservation,
    ReservationEvent, ReservationId, Resources, Schedule, Stage, Status, Terms, Timestamp,
    UserName, YarnId, cluster::ApplicationId,
};

#[derive(sqlx::Type)]
#[sqlx(type_name = "stage_value")]
pub struct StageValue {
    pub stage: i16,
    pub resources: Resources,
    pub containers: i32,
    pub gang: i32,
    /// In milliseconds.
    pub duration: i64,
    pub labels: Option<Json<Labels>>,
    pub same_rack: bool,
}

#[derive(sqlx::Type)]
#[sqlx(type_name = "placement_value")]
pub struct PlacementValue {
    pub stage: i16,
    pub starts_at: Timestamp,
    pub ends_at: Timestamp,
    pub containers: i32,
    pub node: Option<NodeName>,
    pub resources: Option<Resources>,
    pub occurrence: Option<Timestamp>,
    pub at_risk: Option<bool>,
}

pub struct Row {
    pub id: ReservationId,
    pub version: i32,
    pub plan: PlanName,
    pub name: Option<Label>,
    pub owner: UserName,
    pub earliest_start: Timestamp,
    pub deadline: Timestamp,
    pub combine: Combine,
    pub prefer: Prefer,
    pub movable: bool,
    pub priority: i32,
    pub shared_with: Option<Json<Vec<Principal>>>,
    pub namespace: Option<NamespaceName>,
    pub application: Option<ApplicationId>,
    pub starts_at: Timestamp,
    pub ends_at: Timestamp,
    pub recurrence: Option<Json<Box<Recurrence>>>,
    pub pattern_key: Option<Timestamp>,
    pub clocks: Option<Json<Clocks>>,
    pub if_full: IfFull,
    pub yarn_id: Option<YarnId>,
    pub has_allocation: bool,
    pub waiting: bool,
    pub cancelled: bool,
    pub change: ReservationEvent,
    pub at_risk: bool,
    pub reason: Option<String>,
    pub accepted_at: Timestamp,
    pub recorded_at: Timestamp,
    pub stages: Vec<StageValue>,
    pub allocation: Vec<PlacementValue>,
}

/// A checked query for [`Row`]s, given all that follows `from`. That has the columns of the view
/// `reservation_values`.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            $crate::store::reservations::Row,
            r#"select id as "id!: _", version as "version!", plan as "plan!: _", name as "name: _",
                owner as "owner!: _", earliest_start as "earliest_start!: _",
                deadline as "deadline!: _", combine as "combine!: _", prefer as "prefer!: _",
                movable as "movable!", priority as "priority!", starts_at as "starts_at!: _",
                ends_at as "ends_at!: _", cancelled as "cancelled!", at_risk as "at_risk!", reason,
                accepted_at as "accepted_at!: _", recorded_at as "recorded_at!: _",
                recurrence as "recurrence: _", pattern_key as "pattern_key: _",
                if_full as "if_full!: _", waiting as "waiting!", yarn_id as "yarn_id: _",
                namespace as "namespace: _", application as "application: _", clocks as "clocks: _",
                change as "change!: _", has_allocation as "has_allocation!",
                shared_with as "shared_with: _", stages as "stages!: _", allocation as "allocation!: _"
            from "# + $rest
            $(, $argument as _)*
        )
    };
}

pub(in crate::store) use select;

impl Row {
    pub fn into_reservation(self) -> Arc<Reservation> {
        let status = self.status();
        let (allocation, apart) = split(self.allocation);
        let terms = Terms {
            plan: self.plan,
            name: self.name,
            owner: self.owner,
            earliest_start: self.earliest_start,
            deadline: self.deadline,
            stages: self.stages.into_iter().map(Stage::from).collect(),
            combine: self.combine,
            prefer: self.prefer,
            movable: self.movable,
            priority: self.priority,
            recurrence: self.recurrence.map(|json| json.0),
            if_full: self.if_full,
            shared_with: self.shared_with.unwrap_or_default().0,
            yarn_id: self.yarn_id,
            namespace: self.namespace,
            application: self.application,
        };
        let mut reservation = Reservation {
            id: self.id,
            version: self.version as u32,
            terms,
            allocation,
            series: None,
            status,
            span: Interval::new(self.starts_at, self.ends_at),
            reason: self.reason.map(Into::into),
            accepted_at: self.accepted_at,
            updated_at: self.recorded_at,
        };
        if let Some(key) = self.pattern_key {
            make_series(&mut reservation, key, self.clocks.map(|json| json.0), apart);
        }
        Arc::new(reservation)
    }

    fn status(&self) -> Status {
        match self {
            Self { cancelled: true, waiting: true, .. } => Status::Withdrawn,
            Self { cancelled: true, change: ReservationEvent::Released, .. } => Status::Released,
            Self { cancelled: true, .. } => Status::Cancelled,
            Self { waiting: true, .. } => Status::Waiting,
            Self { at_risk, .. } => Status::placed(*at_risk),
        }
    }
}

impl From<StageValue> for Stage {
    fn from(stage: StageValue) -> Self {
        Self {
            resources: stage.resources,
            containers: stage.containers as u32,
            gang: stage.gang as u32,
            duration: Duration::from_millis(stage.duration),
            labels: stage.labels.unwrap_or_default().0,
            same_rack: stage.same_rack,
        }
    }
}

/// Into the allocation, and the occurrences that differ from it.
fn split(placements: Vec<PlacementValue>) -> (Allocation, BTreeMap<Timestamp, Occurrence>) {
    let mut allocation = Allocation::new();
    let mut apart = BTreeMap::new();
    for placement in placements {
        let part = match placement.occurrence {
            None => &mut allocation,
            Some(key) => {
                let at_risk = placement.at_risk.unwrap_or_default();
                let empty = Occurrence { key, allocation: Allocation::new(), at_risk };
                &mut apart.entry(key).or_insert(empty).allocation
            }
        };
        part.push(Placement {
            stage: placement.stage as u16,
            start: placement.starts_at,
            end: placement.ends_at,
            containers: placement.containers as u32,
            node: placement.node,
            resources: placement.resources.map(Box::new),
        });
    }
    (allocation, apart)
}

/// Makes its allocation the pattern, for the occurrence with that key.
fn make_series(
    reservation: &mut Reservation,
    key: Timestamp,
    clocks: Option<Clocks>,
    apart: BTreeMap<Timestamp, Occurrence>,
) {
    let Some(recurrence) = &reservation.terms.recurrence else { return };
    let schedule = Schedule::new(recurrence, reservation.terms.earliest_start, clocks);
    let schedule = schedule.unwrap_or_else(|fault| {
        tracing::error!("series {} lacks its later occurrences: {fault}", reservation.id);
        only_once(key)
    });
    reservation.set_pattern(schedule.into(), reservation.by_pattern(key), []);
    // The next version is written as a difference from this one, which must have all that is stored.
    for occurrence in apart.into_values() {
        reservation.set_apart(occurrence);
    }
}

/// Stands in for a stored recurrence that cannot be followed, which must not stop the server.
fn only_once(key: Timestamp) -> Schedule {
    let once = Recurrence { every: Some(Duration::DAY), count: Some(1), ..Recurrence::default() };
    Schedule::new(&once, key, None).expect("it has a period and a count")
}
