//! The part of a migration that SQL cannot do, since only the server can follow a rule.
//!
//! Format 1 stored no clocks with a series, and kept each occurrence at an exact distance from its
//! key. What it promised is read from the rows that it wrote out, and stored so that it stays.

use sqlx::{Connection, PgConnection, query, types::Json};

use super::{Result, reservations::version};
use crate::model::{Clocks, Duration, Interval, Reservation, ReservationId, Timestamp};

pub(super) async fn store_clocks(connection: &mut PgConnection) -> Result<()> {
    let without = query!(
        r#"select id as "id: ReservationId", version from reservations
        where recurrence is not null and recurrence ? 'rule' and pattern_key is not null and clocks is null"#
    );
    for row in without.fetch_all(&mut *connection).await? {
        let mut transaction = connection.begin().await?;
        keep_what_was_written(&mut transaction, row.id, row.version).await?;
        transaction.commit().await?;
    }
    Ok(())
}

/// Stores the clocks of one version, and sets apart the occurrences that they do not explain.
async fn keep_what_was_written(
    connection: &mut PgConnection,
    id: ReservationId,
    number: i32,
) -> Result<()> {
    let written = query!(
        r#"select occurrence as "key: Timestamp", min(starts_at) as "start!: Timestamp"
        from occurrences where (reservation, version) = ($1, $2) group by 1 order by 1"#,
        id as _,
        number,
    );
    let written = written.fetch_all(&mut *connection).await?;
    let Some(series) = version(connection, id, Some(number as u32)).await? else { return Ok(()) };
    let storing = query!(
        "update reservations set clocks = $3 where (id, version) = ($1, $2)",
        id as _,
        number,
        clocks_behind(&series, written.iter().map(|one| one.key)).map(Json) as _,
    );
    storing.execute(&mut *connection).await?;

    let Some(series) = version(connection, id, Some(number as u32)).await? else { return Ok(()) };
    let slipped = written.iter().filter(|one| {
        series.apart_at(one.key).is_none()
            && series.occurrence(one.key).is_some_and(|now| now.span().start != one.start)
    });
    let setting_apart = query!(
        "insert into allocations (
            reservation, version, position, stage, starts_at, ends_at, containers, node, resources,
            occurrence, occurrence_at_risk, until_version
        )
        select reservation, version,
            (select max(position) from allocations where (reservation, version) = ($1, $2))
                + row_number() over (order by occurrence, position),
            stage, starts_at, ends_at, containers, node, resources, occurrence, at_risk, until_version
        from occurrences where (reservation, version) = ($1, $2) and occurrence = any($3)",
        id as _,
        number,
        Vec::from_iter(slipped.map(|one| one.key)) as _,
    );
    setting_apart.execute(connection).await?;
    Ok(())
}

/// Clocks by which its rule gives the keys that were written: those of the zone's present data,
/// unless that has changed.
fn clocks_behind(series: &Reservation, written: impl Iterator<Item = Timestamp>) -> Option<Clocks> {
    let pattern = series.series.as_ref()?;
    let schedule = &pattern.schedule;
    let present = schedule.clocks()?;
    let mut keys: Vec<_> = written.filter(|key| *key >= pattern.since).collect();
    let range = Interval::new(
        *keys.first().unwrap_or(&pattern.since),
        *keys.last().unwrap_or(&pattern.since),
    );
    keys.extend(series.terms.exceptions().filter(|key| range.contains(*key)));
    keys.sort_unstable();
    keys.dedup();
    if keys.iter().all(|key| schedule.has(*key)) {
        return Some(present.clone());
    }
    let around = schedule.previous(range.start).into_iter().chain(schedule.next(range.start));
    let first = around.min_by_key(|key| (*key - range.start).millis().abs())?;
    let pairs = keys.into_iter().zip(schedule.keys(Interval::ALWAYS.since(first)));
    // No zone moves its clocks by so much that a key would slip out of its own setting.
    let lead = Duration::HOUR.times(3);
    Some(present.corrected(pairs.map(|(was, is)| (was - lead, present.offset(is) + (is - was)))))
}
