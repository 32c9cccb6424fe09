//! Loading all of a plan's reservations, which may be millions.
//!
//! The view that other reads use looks up each reservation's stages and placements by themselves.
//! Here the three tables are read along their keys, a stretch of ids at a time, and put together
//! in memory. That halves the database's work, and two connections share it.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::{Executor, PgConnection, query, types::Json};
use tokio::{task::coop::consume_budget, time::timeout};

use super::row::{PlacementValue, Row, StageValue, select};
use crate::{
    model::{
        IdMap, Interval, Labels, NodeName, PlanName, Reservation, ReservationId, Resources,
        Timestamp,
    },
    store::{Result, SILENCE, Store, error::blocking},
};

/// So many are read in one step. A plan with more counts as large.
const AT_ONCE: usize = 4000;
/// Reading across so small a gap between two ids costs less than finding the next in the index.
const SMALL_GAP: i64 = 4;

/// The rows of one step.
type Rows = IdMap<ReservationId, Box<Row>>;

/// Stretches of ids, from each first to its last.
struct Stretches {
    firsts: Vec<i64>,
    lasts: Vec<i64>,
}

impl Store {
    /// Those that hold or held anything in the interval, and all that wait, in order of id. Each
    /// comes in a version that was its current one at some time during the call.
    pub async fn load_plan(
        &self,
        plan: &PlanName,
        interval: Interval,
    ) -> Result<Vec<Arc<Reservation>>> {
        let ids = timeout(SILENCE, self.ids(plan, interval, Some(AT_ONCE))).await??;
        if ids.len() < AT_ONCE {
            return self.load(&ids).await;
        }
        let _turn = self.turns_of_large_plans.acquire().await;
        let ids = timeout(SILENCE, self.ids(plan, interval, None)).await??;
        let steps: Vec<_> = ids.chunks(AT_ONCE).map(|ids| self.load(ids)).collect();
        stream::iter(steps).buffered(2).try_concat().await
    }

    /// In order. With a `limit`, any so many of them.
    async fn ids(
        &self,
        plan: &PlanName,
        interval: Interval,
        limit: Option<usize>,
    ) -> Result<Vec<i64>> {
        let query = query!(
            r#"select array(
                select id from reservations
                where superseded_at is null and plan = $1 and (waiting and not cancelled
                    or $2 < ends_at and starts_at < $3 and (not cancelled or starts_at < recorded_at))
                limit $4
            ) as "ids!""#,
            plan as _,
            interval.start as _,
            interval.end as _,
            limit.map(|limit| limit as i64),
        );
        let mut ids = query.fetch_one(&self.loaders).await?.ids;
        blocking(|| {
            ids.sort_unstable();
            Ok(ids)
        })
        .await
    }

    async fn load(&self, ids: &[i64]) -> Result<Vec<Arc<Reservation>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows = timeout(SILENCE, self.read(ids)).await??;
        let in_order: Vec<_> = ids.iter().flat_map(|id| rows.remove(&ReservationId(*id))).collect();
        blocking(|| Ok(in_order.into_iter().map(|row| row.into_reservation()).collect())).await
    }

    /// It may read some others too.
    async fn read(&self, ids: &[i64]) -> Result<Rows> {
        let runs = || ids.chunk_by(|id, next| next - id <= SMALL_GAP);
        let stretches = Stretches {
            firsts: runs().map(|run| run[0]).collect(),
            lasts: runs().map(|run| run[run.len() - 1]).collect(),
        };
        let mut snapshot = self.snapshot().await?;
        // The keys have the order that is wanted, which such a scan would lose.
        snapshot.execute("set local enable_bitmapscan = off").await?;
        let mut rows = read_versions(&mut snapshot, &stretches).await?;
        add_stages(&mut snapshot, &stretches, &mut rows).await?;
        add_placements(&mut snapshot, &stretches, &mut rows).await?;
        snapshot.commit().await?;
        Ok(rows)
    }
}

async fn read_versions(connection: &mut PgConnection, stretches: &Stretches) -> Result<Rows> {
    let query = select!(
        "unnest($1::bigint[], $2::bigint[]) stretch (first, last), lateral (
            select *, '{}'::stage_value[] as stages, '{}'::placement_value[] as allocation
            from reservations where id between first and last offset 0
        ) r where superseded_at is null",
        stretches.firsts,
        stretches.lasts,
    );
    let mut rows = Rows::default();
    let mut arriving = query.fetch(connection);
    while let Some(row) = arriving.try_next().await? {
        rows.insert(row.id, Box::new(row));
        // sqlx does not yield while rows are ready.
        consume_budget().await;
    }
    Ok(rows)
}

async fn add_stages(
    connection: &mut PgConnection,
    stretches: &Stretches,
    rows: &mut Rows,
) -> Result<()> {
    let query = query!(
        r#"select reservation as "reservation: ReservationId", stage, resources as "resources: Resources",
            containers, gang, (date_part('epoch', duration) * 1000)::bigint as "duration!",
            labels as "labels: Json<Labels>", same_rack
        from unnest($1::bigint[], $2::bigint[]) stretch (first, last), lateral (
            select * from stages where reservation between first and last order by reservation, version, stage
        ) s"#,
        &stretches.firsts,
        &stretches.lasts,
    );
    let mut arriving = query.fetch(connection);
    while let Some(stage) = arriving.try_next().await? {
        consume_budget().await;
        let Some(row) = rows.get_mut(&stage.reservation) else { continue };
        if stage.stage == 0 {
            // Any so far were those of an earlier version.
            row.stages.clear();
        }
        row.stages.push(StageValue {
            resources: stage.resources,
            containers: stage.containers,
            gang: stage.gang,
            duration: stage.duration,
            labels: stage.labels,
            same_rack: stage.same_rack,
        });
    }
    Ok(())
}

async fn add_placements(
    connection: &mut PgConnection,
    stretches: &Stretches,
    rows: &mut Rows,
) -> Result<()> {
    let query = query!(
        r#"select reservation as "reservation: ReservationId", stage, starts_at as "starts_at: Timestamp",
            ends_at as "ends_at: Timestamp", containers, node as "node: NodeName",
            resources as "resources: Resources", occurrence as "occurrence: Timestamp", occurrence_at_risk
        from unnest($1::bigint[], $2::bigint[]) stretch (first, last), lateral (
            select * from allocations where reservation between first and last and until_version is null
            order by reservation, version, position
        ) a"#,
        &stretches.firsts,
        &stretches.lasts,
    );
    let mut arriving = query.fetch(connection);
    while let Some(placement) = arriving.try_next().await? {
        consume_budget().await;
        let Some(row) = rows.get_mut(&placement.reservation) else { continue };
        if row.has_allocation {
            row.allocation.push(PlacementValue {
                stage: placement.stage,
                starts_at: placement.starts_at,
                ends_at: placement.ends_at,
                containers: placement.containers,
                node: placement.node,
                resources: placement.resources,
                occurrence: placement.occurrence,
                at_risk: placement.occurrence_at_risk,
            });
        }
    }
    Ok(())
}
