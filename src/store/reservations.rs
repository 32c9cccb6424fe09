//! Reading reservations.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::TryStreamExt;
use sqlx::{PgConnection, types::Json};

use super::{Listed, Result, Store};
use crate::model::{
    Allocation, Clocks, Combine, Duration, Idempotency, IfFull, Interval, Label, Labels,
    NamespaceName, NodeName, Occurrence, Placement, PlanName, Prefer, Principal, Recurrence,
    Reservation, ReservationId, Resources, Schedule, Stage, State, Status, Terms, Timestamp,
    UserName, YarnId,
};

/// Which reservations to list. What is `None` does not narrow the list.
#[derive(Debug)]
pub struct Filter {
    pub plan: Option<PlanName>,
    pub owner: Option<UserName>,
    pub state: Option<State>,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub after: Option<ReservationId>,
    pub limit: u32,
}

#[derive(sqlx::Type)]
#[sqlx(type_name = "stage_value")]
struct StageValue {
    resources: Resources,
    containers: i32,
    gang: i32,
    duration: i64,
    labels: Option<Json<Labels>>,
    same_rack: bool,
}

#[derive(sqlx::Type)]
#[sqlx(type_name = "placement_value")]
struct PlacementValue {
    stage: i16,
    starts_at: Timestamp,
    ends_at: Timestamp,
    containers: i32,
    node: Option<NodeName>,
    resources: Option<Resources>,
    occurrence: Option<Timestamp>,
    at_risk: Option<bool>,
}

struct Row {
    id: ReservationId,
    version: i32,
    plan: PlanName,
    name: Option<Label>,
    owner: UserName,
    earliest_start: Timestamp,
    deadline: Timestamp,
    combine: Combine,
    prefer: Prefer,
    movable: bool,
    priority: i32,
    shared_with: Option<Json<Vec<Principal>>>,
    namespace: Option<NamespaceName>,
    starts_at: Timestamp,
    ends_at: Timestamp,
    recurrence: Option<Json<Box<Recurrence>>>,
    pattern_key: Option<Timestamp>,
    clocks: Option<Json<Clocks>>,
    if_full: IfFull,
    yarn_id: Option<YarnId>,
    waiting: bool,
    cancelled: bool,
    released: bool,
    at_risk: bool,
    reason: Option<String>,
    accepted_at: Timestamp,
    recorded_at: Timestamp,
    stages: Vec<StageValue>,
    allocation: Vec<PlacementValue>,
}

/// A checked query for whole reservations, given all that follows `from reservation_values r`.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            Row,
            r#"select id as "id!: _", version as "version!", plan as "plan!: _", name as "name: _",
                owner as "owner!: _", earliest_start as "earliest_start!: _",
                deadline as "deadline!: _", combine as "combine!: _", prefer as "prefer!: _",
                movable as "movable!", priority as "priority!", starts_at as "starts_at!: _",
                ends_at as "ends_at!: _", cancelled as "cancelled!", at_risk as "at_risk!", reason,
                accepted_at as "accepted_at!: _", recorded_at as "recorded_at!: _",
                recurrence as "recurrence: _", pattern_key as "pattern_key: _",
                if_full as "if_full!: _", waiting as "waiting!", yarn_id as "yarn_id: _",
                namespace as "namespace: _", clocks as "clocks: _",
                cancelled and change = 'released' as "released!",
                shared_with as "shared_with: _", stages as "stages!: _", allocation as "allocation!: _"
            from reservation_values r "# + $rest
            $(, $argument as _)*
        )
        .map(|row| Arc::new(Reservation::from(row)))
    };
}

impl Store {
    /// One version of a reservation, or else its current one.
    pub async fn reservation(
        &self,
        id: ReservationId,
        version: Option<u32>,
    ) -> Result<Option<Arc<Reservation>>> {
        self::version(&mut *self.readers.acquire().await?, id, version).await
    }

    /// In order of id, and fewer than the limit if they are large. A `viewer` sees their own, and
    /// all of the plans that come with them.
    pub async fn reservations(
        &self,
        filter: &Filter,
        viewer: Option<(&UserName, &[PlanName])>,
        now: Timestamp,
    ) -> Result<Listed<Arc<Reservation>>> {
        let interval = Interval::new(
            filter.from.unwrap_or(Timestamp::MIN),
            filter.to.unwrap_or(Timestamp::MAX),
        );
        let is_there = |one: &Arc<Reservation>| {
            one.series.is_none()
                || one.status.is_cancelled()
                || interval.covers(one.span)
                || one.occurrences(interval).next().is_some()
        };
        let mut listed = Listed::new(filter.limit);
        let mut after = filter.after;
        loop {
            let page = self.page(filter, after, viewer, now).await?;
            after = page.items.last().map(|last| last.id);
            for one in page.items.into_iter().filter(is_there) {
                listed.offer(length(&one), one);
            }
            if listed.has_more || !page.has_more {
                return Ok(listed);
            }
        }
    }

    /// The tables do not have the occurrences of a series, so here its whole span counts.
    async fn page(
        &self,
        filter: &Filter,
        after: Option<ReservationId>,
        viewer: Option<(&UserName, &[PlanName])>,
        now: Timestamp,
    ) -> Result<Listed<Arc<Reservation>>> {
        let query = select!(
            "where superseded_at is null
                and ($1::text is null or plan = $1)
                and ($2::text is null or owner = $2)
                and case $3::text
                    when 'scheduled' then not (cancelled or waiting) and $4 < starts_at and $4 < ends_at
                    when 'active' then not (cancelled or waiting) and starts_at <= $4 and $4 < ends_at
                    when 'ended' then not (cancelled or waiting) and ends_at <= $4
                    when 'waiting' then waiting and not cancelled
                    when 'cancelled' then cancelled
                    else true
                end
                and ($5::timestamptz is null or $5 < ends_at)
                and ($6::timestamptz is null or starts_at < $6)
                and ($5 is null or $6 is null or cancelled or waiting or pattern_key is not null
                    or $5 <= starts_at or ends_at <= $6 or exists (
                    select from allocations a
                    where a.reservation = r.id and a.until_version is null and $5 < a.ends_at and a.starts_at < $6
                ))
                and ($7::text is null or owner = $7 or plan = any($8))
                and ($9::bigint is null or $9 < id)
            order by id limit $10",
            filter.plan,
            filter.owner,
            filter.state.map(State::as_str),
            now,
            filter.from,
            filter.to,
            viewer.map(|(user, _)| user),
            viewer.map(|(_, plans)| plans),
            after,
            i64::from(filter.limit) + 2,
        );
        // One more than the limit, so that a second page is seldom needed to know of a next.
        Listed::gather(query.fetch(&self.readers), filter.limit + 1, |one| length(one)).await
    }

    /// The reservations of one plan that held anything in the interval.
    pub async fn reservations_during(
        &self,
        plan: &PlanName,
        interval: Interval,
    ) -> Result<Vec<Arc<Reservation>>> {
        let mut found = Vec::new();
        during(&mut *self.readers.acquire().await?, plan, interval, |one| found.push(one)).await?;
        Ok(found)
    }
}

/// Roughly, in memory or as JSON.
fn length(reservation: &Reservation) -> usize {
    let terms = &reservation.terms;
    let stages =
        terms.stages.iter().map(|stage| stage.resources.iter().len() + 4 * stage.labels.len());
    let parts = stages.sum::<usize>() + terms.shared_with.len() + terms.exceptions().count();
    100 * (reservation.placements() + parts / 2)
}

pub(super) async fn version(
    connection: &mut PgConnection,
    id: ReservationId,
    version: Option<u32>,
) -> Result<Option<Arc<Reservation>>> {
    let query = select!(
        "where id = $1 and version <= $2 order by version desc limit 1",
        id,
        version.map_or(i32::MAX, |version| version as i32),
    );
    Ok(query.fetch_optional(connection).await?)
}

pub(super) async fn during(
    connection: &mut PgConnection,
    plan: &PlanName,
    interval: Interval,
    mut each: impl FnMut(Arc<Reservation>),
) -> Result<()> {
    let query = select!(
        "where superseded_at is null and plan = $1 and (waiting and not cancelled
            or $2 < ends_at and starts_at < $3 and (not cancelled or starts_at < recorded_at))",
        plan,
        interval.start,
        interval.end,
    );
    let mut rows = query.fetch(connection);
    while let Some(reservation) = rows.try_next().await? {
        each(reservation);
        // sqlx does not yield while rows are ready.
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

/// Those that ended so lately that a repeat of their booking must still be recognised.
pub(super) async fn ended_with_yarn_ids(
    connection: &mut PgConnection,
    now: Timestamp,
) -> Result<Vec<Arc<Reservation>>> {
    let query = select!(
        "where superseded_at is null and $1 < ends_at and ends_at <= $2
            and yarn_id is not null and not cancelled",
        now - Idempotency::LIFETIME,
        now,
    );
    Ok(query.fetch_all(connection).await?)
}

/// Stands in for a stored recurrence that cannot be followed, which must not stop the server.
fn only_once(key: Timestamp) -> Schedule {
    let once = Recurrence { every: Some(Duration::DAY), count: Some(1), ..Recurrence::default() };
    Schedule::new(&once, key, None).expect("it has a period and a count")
}

impl Row {
    fn status(&self) -> Status {
        match self {
            Self { cancelled: true, waiting: true, .. } => Status::Withdrawn,
            Self { cancelled: true, released: true, .. } => Status::Released,
            Self { cancelled: true, .. } => Status::Cancelled,
            Self { waiting: true, .. } => Status::Waiting,
            Self { at_risk, .. } => Status::placed(*at_risk),
        }
    }
}

impl From<Row> for Reservation {
    fn from(row: Row) -> Self {
        let status = row.status();
        let stages = row.stages.into_iter().map(|stage| Stage {
            resources: stage.resources,
            containers: stage.containers as u32,
            gang: stage.gang as u32,
            duration: Duration::from_millis(stage.duration),
            labels: stage.labels.unwrap_or_default().0,
            same_rack: stage.same_rack,
        });
        let (mut allocation, mut apart) = (Allocation::new(), BTreeMap::new());
        for placement in row.allocation {
            let at_risk = placement.at_risk.unwrap_or_default();
            let new = |key| Occurrence { key, allocation: Allocation::new(), at_risk };
            let whole = match placement.occurrence {
                Some(key) => &mut apart.entry(key).or_insert_with(|| new(key)).allocation,
                None => &mut allocation,
            };
            whole.push(Placement {
                stage: placement.stage as u16,
                start: placement.starts_at,
                end: placement.ends_at,
                containers: placement.containers as u32,
                node: placement.node,
                resources: placement.resources.map(Box::new),
            });
        }
        let mut reservation = Self {
            id: row.id,
            version: row.version as u32,
            terms: Terms {
                plan: row.plan,
                name: row.name,
                owner: row.owner,
                earliest_start: row.earliest_start,
                deadline: row.deadline,
                stages: stages.collect(),
                combine: row.combine,
                prefer: row.prefer,
                movable: row.movable,
                priority: row.priority,
                recurrence: row.recurrence.map(|json| json.0),
                if_full: row.if_full,
                shared_with: row.shared_with.unwrap_or_default().0,
                yarn_id: row.yarn_id,
                namespace: row.namespace,
            },
            allocation,
            series: None,
            status,
            span: Interval::new(row.starts_at, row.ends_at),
            reason: row.reason.map(Into::into),
            accepted_at: row.accepted_at,
            updated_at: row.recorded_at,
        };
        if let Some((key, recurrence)) = row.pattern_key.zip(reservation.terms.recurrence.as_ref())
        {
            let schedule = Schedule::new(
                recurrence,
                reservation.terms.earliest_start,
                row.clocks.map(|json| json.0),
            );
            let schedule = schedule.unwrap_or_else(|fault| {
                tracing::error!("series {} lacks its later occurrences: {fault}", row.id);
                only_once(key)
            });
            reservation.set_pattern(
                schedule.into(),
                reservation.by_pattern(key),
                apart.into_values(),
            );
        }
        reservation
    }
}
