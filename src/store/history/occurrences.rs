//! Writes series out by occurrence, for SQL. Each version adds only the rows in which it differs
//! from the one before.

use std::{collections::BTreeSet, sync::Arc};

use sqlx::{PgConnection, query};

use crate::{
    model::{
        Duration, Interval, NodeName, Occurrence, Reservation, ReservationId, Resources, Timestamp,
    },
    store::{
        Fenced, Result,
        error::blocking,
        rows::{Statement, row},
    },
};

/// Bounds one statement.
const ROWS_AT_ONCE: usize = 5000;

/// How far a series is written out.
#[derive(Clone)]
struct Written {
    /// `None` before its first version.
    version: Option<Arc<Reservation>>,
    /// The first key that is not.
    until: Timestamp,
}

impl Fenced {
    /// Up to each plan's horizon.
    pub async fn write_out_series(&self, now: Timestamp) -> Result<()> {
        let due = query!(
            r#"select r.id as "id!: ReservationId", r.version as "newest!", e.version as "written?",
                e.until as "until?: Timestamp", goal as "goal!: Timestamp"
            from (select distinct id from reservations where recurrence is not null and not waiting) series
                join reservations r on r.id = series.id and r.superseded_at is null
                left join expansions e on e.reservation = r.id,
                date_trunc('day', $1::timestamptz + interval '1 day' + (
                    select horizon from plans where name = r.plan order by version desc limit 1
                )) goal
            where e.version is null or e.version < r.version or e.until < least(r.ends_at, goal)"#,
            now as _,
        );
        for row in due.fetch_all(&self.store.readers).await? {
            let version =
                async |number: i32| self.store.reservation(row.id, Some(number as u32)).await;
            let mut written = Written {
                version: version(row.written.unwrap_or(0)).await?,
                until: row.until.unwrap_or(Timestamp::from_millis(0)),
            };
            let first = row.written.map_or(1, |written| row.newest.min(written + 1));
            for number in first..=row.newest {
                let Some(new) = version(number).await? else { break };
                let until = reach(&new, row.goal, now).max(written.until);
                let next = Written { version: Some(new.clone()), until };
                if !self.write_out(&written, &new, until, row.goal - now).await? {
                    break;
                }
                written = next;
            }
        }
        Ok(())
    }

    /// Returns false if another call has been quicker.
    async fn write_out(
        &self,
        old: &Written,
        new: &Arc<Reservation>,
        until: Timestamp,
        horizon: Duration,
    ) -> Result<bool> {
        let was = old.clone();
        let is = new.clone();
        let changed = blocking(move || Ok(differing_keys(&was, &is, horizon))).await?;
        let mut transaction = self.begin().await?;
        let moving_on = query!(
            "insert into expansions (reservation, version, until) values ($1, $2, $3)
            on conflict (reservation) do update set version = excluded.version, until = excluded.until
            where (expansions.version, expansions.until) = ($4, $5)",
            new.id as _,
            new.version as i32,
            until as _,
            old.version.as_ref().map_or(0, |old| old.version as i32),
            old.until as _,
        );
        if moving_on.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        for keys in changed.chunks(ROWS_AT_ONCE) {
            let ending = query!(
                "update occurrences set until_version = $2
                where reservation = $1 and occurrence = any($3) and until_version is null",
                new.id as _,
                new.version as i32,
                keys as _,
            );
            ending.execute(&mut *transaction).await?;
        }
        if new.series.is_some() {
            let further = new.occurrences_among(Interval::new(old.until, until), Interval::ALWAYS);
            let all = changed.iter().filter_map(|key| new.occurrence(*key)).chain(further);
            let mut rows = Vec::new();
            for row in all.flat_map(|one| rows_of(new, one)) {
                rows.push(row);
                if rows.len() == ROWS_AT_ONCE {
                    self.insert(&mut transaction, &std::mem::take(&mut rows)).await?;
                }
            }
            self.insert(&mut transaction, &rows).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    async fn insert(&self, transaction: &mut PgConnection, rows: &[OccurrenceRow]) -> Result<()> {
        let mut statement = Statement::new(self.epoch())?;
        statement.insert("occurrences", rows)?;
        statement.execute(transaction).await
    }
}

/// A version from before there was a limit may be too large to write. Its successor is not.
fn reach(series: &Reservation, goal: Timestamp, now: Timestamp) -> Timestamp {
    if series.is_too_dense(goal - now, Timestamp::MIN) {
        return Timestamp::MIN;
    }
    let moved = series.terms.moves().last().map(|(key, _)| key + Duration::TICK);
    goal.max(moved.unwrap_or(goal))
}

/// Of the keys that are written, those whose occurrences the new version has changed. A version
/// that is too large to write counts as having none.
fn differing_keys(written: &Written, new: &Reservation, horizon: Duration) -> Vec<Timestamp> {
    let Some(old) = &written.version else { return Vec::new() };
    let range = Interval::ALWAYS.until(written.until);
    let is_written = |version: &&Reservation| {
        version.series.is_some() && !version.is_too_dense(horizon, Timestamp::MIN)
    };
    let was = Some(&**old).filter(is_written);
    let is = Some(new).filter(is_written);
    let has_one_pattern = was.zip(is).is_some_and(|(was, is)| was.has_pattern_of(is));
    let mut keys = BTreeSet::new();
    for version in [was, is].into_iter().flatten() {
        keys.extend(version.terms.exceptions().chain(version.apart().map(|one| one.key)));
        if let Some(series) = &version.series
            && !has_one_pattern
        {
            keys.extend(series.schedule.keys(range.since(series.since)));
        }
    }
    let occurrence = |version: Option<&Reservation>, key| version?.occurrence(key);
    let differs = |key: &Timestamp| occurrence(was, *key) != occurrence(is, *key);
    keys.into_iter().filter(|key| range.contains(*key)).filter(differs).collect()
}

row! {
    struct OccurrenceRow {
        reservation: ReservationId,
        version: i32,
        occurrence: Timestamp,
        position: i32,
        stage: i16,
        starts_at: Timestamp,
        ends_at: Timestamp,
        containers: i32,
        node: Option<NodeName>,
        resources: Option<Resources>,
        at_risk: bool,
    }
}

fn rows_of(series: &Reservation, one: Occurrence) -> impl Iterator<Item = OccurrenceRow> {
    (0..).zip(one.allocation).map(move |(position, placement)| OccurrenceRow {
        reservation: series.id,
        version: series.version as i32,
        occurrence: one.key,
        position,
        stage: placement.stage as i16,
        starts_at: placement.start,
        ends_at: placement.end,
        containers: placement.containers as i32,
        node: placement.node,
        resources: placement.resources.map(|resources| *resources),
        at_risk: one.at_risk,
    })
}
