//! Reading events.

use crate::{
    model::{Event, EventFilter, EventId, PlanName, UserName},
    store::{Result, Store},
};

impl Store {
    /// Those after one event, up to and with another. A `viewer` sees their own, those of the plans
    /// that come with them, and those of nodes and queues.
    pub async fn events(
        &self,
        filter: &EventFilter,
        viewer: Option<(&UserName, &[PlanName])>,
        (after, until): (EventId, EventId),
        limit: u32,
    ) -> Result<Vec<Event>> {
        let query = sqlx::query_as!(
            Event,
            r#"select id as "id: _", at as "at: _", kind, actor as "actor: _", plan as "plan: _",
                reservation as "reservation: _", owner as "owner: _", subject
            from events e, lateral (
                select case
                    when kind like 'application.%' then (select owner from applications where id = subject::bigint)
                    when kind = 'request.refused' then subject
                    else (select owner from reservations where id = e.reservation limit 1)
                end as owner offset 0
            ) about
            where $1 < id and id <= $2
                and (cardinality($3::text[]) = 0 or kind = any($3) or split_part(kind, '.', 1) = any($3))
                and ($4::text is null or plan = $4)
                and ($5::bigint is null or reservation = $5)
                and ($6::text is null or owner = $6)
                and ($7::text is null or owner = $7 or plan = any($8) or split_part(kind, '.', 1) in ('node', 'queue'))
            order by id limit $9"#,
            after.0,
            until.0,
            filter.kinds as _,
            filter.plan as _,
            filter.reservation as _,
            filter.owner as _,
            viewer.map(|(user, _)| user) as _,
            viewer.map(|(_, plans)| plans) as _,
            i64::from(limit),
        );
        Ok(query.fetch_all(&self.readers).await?)
    }
}
