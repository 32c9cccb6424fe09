//! Loading all of a plan's reservations, which may be millions.
//!
//! The view that other reads use looks up each reservation's stages and placements by themselves.
//! Here the three tables are read along their keys, a stretch of ids at a time, and put together
//! in memory. That halves the database's work.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use sqlx::{Executor, query};
use tokio::time::timeout;

use super::{
    copied::{Copied, KnownSizes, Read, Reader, copied, copy},
    row::{PlacementValue, Row, StageValue},
};
use crate::{
    model::{Interval, PlanName, Reservation, ReservationId, Timestamp},
    store::{Result, SILENCE, Store, error::blocking},
};

/// So many are read in one step. A plan with more counts as large.
const AT_ONCE: usize = 4000;
/// The database works on one while another is decoded.
const STEPS_AT_ONCE: usize = 2;
/// Reading across so small a gap between two ids costs less than finding the next in the index.
const SMALL_GAP: i64 = 4;

copied! {
    Row {
        id, version, plan, name, owner, earliest_start, deadline, combine, prefer, movable, priority,
        shared_with, namespace, starts_at, ends_at, recurrence, pattern_key, clocks, if_full, yarn_id,
        application, has_allocation, waiting, cancelled, at_risk, change, reason, accepted_at, recorded_at
    },
    stages, allocation
}

copied! {
    StageValue {
        stage, resources, containers, gang, labels, same_rack,
        duration = "(date_part('epoch', duration) * 1000)::bigint"
    }
}

copied! {
    PlacementValue {
        stage, starts_at, ends_at, containers, node, resources, occurrence, at_risk = "occurrence_at_risk"
    }
}

/// The copied rows of some reservations, and of others that lie between them.
struct Tables {
    versions: Vec<u8>,
    stages: Vec<u8>,
    placements: Vec<u8>,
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
        let sizes = Arc::default();
        if ids.len() < AT_ONCE {
            return self.load(ids, sizes).await;
        }
        // What is near is never so much, and a target waits for it.
        let is_whole = interval.end == Timestamp::MAX;
        let _turn = if is_whole { Some(self.turns_of_large_plans.acquire().await) } else { None };
        let ids = timeout(SILENCE, self.ids(plan, interval, None)).await??;
        let steps: Vec<_> =
            ids.chunks(AT_ONCE).map(|ids| self.load(ids.to_vec(), sizes.clone())).collect();
        stream::iter(steps).buffered(STEPS_AT_ONCE).try_concat().await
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

    async fn load(&self, ids: Vec<i64>, sizes: Arc<KnownSizes>) -> Result<Vec<Arc<Reservation>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let tables = timeout(SILENCE, self.copy_tables(&ids)).await??;
        blocking(move || Ok(tables.reservations(&ids, &sizes).map_err(sqlx::Error::Decode)?)).await
    }

    async fn copy_tables(&self, ids: &[i64]) -> Result<Tables> {
        let runs = || ids.chunk_by(|id, next| next - id <= SMALL_GAP);
        let firsts = runs().map(|run| run[0]).join(",");
        let lasts = runs().map(|run| run[run.len() - 1]).join(",");
        // `COPY` takes no parameters. Only constants and numbers go into its text.
        let select = |id: &str, columns: &[&str], rows: &str| {
            format!(
                "select {id}, {} from unnest('{{{firsts}}}'::bigint[], '{{{lasts}}}'::bigint[]) run (first, last),
                    lateral (select * from {rows}) found",
                columns.join(", ")
            )
        };
        let versions = select(
            "id",
            Row::COLUMNS,
            "reservations where id between first and last and superseded_at is null order by id",
        );
        let stages = select(
            "reservation",
            StageValue::COLUMNS,
            "stages where reservation between first and last
            order by reservation, version, stage",
        );
        let placements = select(
            "reservation",
            PlacementValue::COLUMNS,
            "allocations where reservation between first and last and until_version is null
            order by reservation, version, position",
        );

        let mut snapshot = self.snapshot().await?;
        // The keys have the order that is wanted, and no other way to the rows does.
        snapshot.execute("set local enable_bitmapscan = off; set local enable_sort = off").await?;
        let tables = Tables {
            versions: copy(&mut snapshot, &versions).await?,
            stages: copy(&mut snapshot, &stages).await?,
            placements: copy(&mut snapshot, &placements).await?,
        };
        snapshot.commit().await?;
        Ok(tables)
    }
}

impl Tables {
    fn reservations(&self, ids: &[i64], sizes: &KnownSizes) -> Read<Vec<Arc<Reservation>>> {
        let mut versions = Reader::new(&self.versions, sizes)?;
        let mut stages = Reader::new(&self.stages, sizes)?;
        let mut placements = Reader::new(&self.placements, sizes)?;
        let mut reservations = Vec::with_capacity(ids.len());
        for id in ids.iter().copied().map(ReservationId) {
            // It may have been pruned.
            let Some(mut row) = versions.next_of::<Row>(id)? else { continue };
            while let Some(stage) = stages.next_of::<StageValue>(id)? {
                if stage.stage == 0 {
                    // Any so far were those of an earlier version.
                    row.stages.clear();
                }
                row.stages.push(stage);
            }
            while row.has_allocation
                && let Some(placement) = placements.next_of(id)?
            {
                row.allocation.push(placement);
            }
            reservations.push(row.into_reservation());
        }
        Ok(reservations)
    }
}
