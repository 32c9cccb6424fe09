//! Reading reservations.

mod copied;
mod loading;
mod row;

use std::sync::Arc;

use futures_util::TryStreamExt;
use sqlx::PgConnection;

pub(super) use self::row::{Row, select};
use super::{Listed, Result, Store};
use crate::model::{Interval, PlanName, Reservation, ReservationId, State, Timestamp, UserName};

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
            "reservation_values r where superseded_at is null
                and ($1::text is null or plan = $1)
                -- It excludes nothing, but lets the index by plan and time find a time in all plans.
                and ($1 is not null or coalesce($5::timestamptz, $6::timestamptz) is null
                    or plan = any(array(select distinct name from plans)))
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
        let rows = query.map(Row::into_reservation).fetch(&self.readers);
        Listed::gather(rows, filter.limit + 1, |one| length(one)).await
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
        "reservation_values where id = $1 and version <= $2 order by version desc limit 1",
        id,
        version.map_or(i32::MAX, |version| version as i32),
    );
    Ok(query.fetch_optional(connection).await?.map(Row::into_reservation))
}

pub(super) async fn during(
    connection: &mut PgConnection,
    plan: &PlanName,
    interval: Interval,
    mut each: impl FnMut(Arc<Reservation>),
) -> Result<()> {
    let query = select!(
        "reservation_values where superseded_at is null and plan = $1 and (waiting and not cancelled
            or $2 < ends_at and starts_at < $3 and (not cancelled or starts_at < recorded_at))",
        plan,
        interval.start,
        interval.end,
    );
    let mut rows = query.fetch(connection);
    while let Some(row) = rows.try_next().await? {
        each(row.into_reservation());
        // sqlx does not yield while rows are ready.
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}
