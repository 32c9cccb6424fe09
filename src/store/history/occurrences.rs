//! Writes series out by occurrence, for SQL. A version never changes, so doing it twice is harmless.

use serde_json::json;
use sqlx::{query, types::Json};

use crate::{
    model::{Duration, Interval, ReservationId, Timestamp},
    store::{Result, Store},
};

/// Bounds one statement.
const STRIDE: Duration = Duration::DAY.times(30);

impl Store {
    /// Up to each plan's horizon; a version that has been replaced, as far as it could then see.
    pub async fn write_out_series(&self, now: Timestamp) -> Result<()> {
        let due = query!(
            r#"select id as "id!: ReservationId", version as "version!", since as "since!: Timestamp", goal as "until!: Timestamp"
            from (
                select r.id, r.version, coalesce(e.until, case when r.superseded_at is null then r.starts_at else greatest(r.starts_at, r.recorded_at) end) as since,
                    least(r.ends_at, date_trunc('day', coalesce(r.superseded_at, $1) + interval '1 day' + (
                        select horizon from plans where name = r.plan order by version desc limit 1
                    ))) as goal
                from reservations r left join expansions e on (e.reservation, e.version) = (r.id, r.version)
                where r.recurrence is not null and not r.waiting
            ) series where since < goal"#,
            now as _,
        );
        for row in due.fetch_all(&self.readers).await? {
            let Some(series) = self.reservation(row.id, Some(row.version as u32)).await? else {
                continue;
            };
            let mut stride = Interval::starting(row.since, STRIDE).until(row.until);
            while !stride.is_empty() {
                let rows = series.occurrences(stride).flat_map(|one| {
                    let placements = one.allocation.into_iter().enumerate();
                    placements.map(move |(position, placement)| {
                        json!({
                            "reservation": row.id, "version": row.version, "occurrence": one.key, "position": position,
                            "stage": placement.stage, "starts_at": placement.start, "ends_at": placement.end,
                            "containers": placement.containers, "node": placement.node, "resources": placement.resources, "at_risk": one.at_risk,
                        })
                    })
                });
                let writing = query!(
                    "with written as (
                        insert into occurrences select * from jsonb_populate_recordset(null::occurrences, $1) on conflict do nothing
                    )
                    insert into expansions values ($2, $3, $4) on conflict (reservation, version) do update set until = excluded.until",
                    Json(rows.collect::<Vec<_>>()) as _,
                    row.id as _,
                    row.version,
                    stride.end as _,
                );
                writing.execute(&self.readers).await?;
                stride = Interval::starting(stride.end, STRIDE).until(row.until);
            }
        }
        Ok(())
    }
}
