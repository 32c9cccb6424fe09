//! Reading events.

use crate::{
    model::{
        EventFilter, EventId, EventKind, Interval, PlanName, RecordedEvent, Reminder,
        ReservationId, Timestamp, UserName,
    },
    store::{Result, Store},
};

impl Store {
    /// The starts and ends of which those reservations have been reminded since that time.
    pub async fn reminders(
        &self,
        reservations: &[ReservationId],
        since: Timestamp,
    ) -> Result<Vec<(ReservationId, Timestamp)>> {
        let kinds = [Reminder::StartsSoon, Reminder::EndsSoon].map(EventKind::Reminder);
        let query = sqlx::query!(
            r#"select reservation as "reservation!: ReservationId", subject::timestamptz as "edge!: Timestamp"
            from events where reservation = any($1) and kind = any($2) and at >= $3"#,
            reservations as _,
            &kinds[..] as _,
            since as _,
        );
        Ok(query.map(|row| (row.reservation, row.edge)).fetch_all(&self.loaders).await?)
    }

    /// Those after one event, up to and with another. A `viewer` sees their own, those of the plans
    /// that come with them, and those of nodes and queues.
    pub async fn events(
        &self,
        filter: &EventFilter,
        viewer: Option<(&UserName, &[PlanName])>,
        (after, until): (EventId, EventId),
        limit: u32,
    ) -> Result<Vec<RecordedEvent>> {
        let query = sqlx::query!(
            r#"select e.id as "id!: EventId", at as "at!: Timestamp", kind as "kind!: EventKind",
                actor as "actor!: UserName", e.plan as "plan?: PlanName",
                reservation as "reservation?: ReservationId", e.owner as "owner?: UserName",
                subject as "subject?", e.version as "version?", new.reason as "reason?",
                old.starts_at as "start_before?: Timestamp", old.ends_at as "end_before?: Timestamp",
                case when not new.waiting then new.starts_at end as "start?: Timestamp",
                new.ends_at as "end?: Timestamp"
            from (
                select * from events e, lateral (
                    select case
                        when kind like 'application.%' then (select owner from applications where id = subject::bigint)
                        when kind = 'request.refused' then subject
                        else (select owner from reservations where id = e.reservation limit 1)
                    end as owner offset 0
                ) about
                where $1 < id and id <= $2
                    and ($3::text[] is null or kind = any($3))
                    and ($4::text is null or plan = $4)
                    and ($5::bigint is null or reservation = $5)
                    and ($6::text is null or owner = $6)
                    and ($7::text is null or owner = $7 or plan = any($8) or split_part(kind, '.', 1) in ('node', 'queue'))
                order by id limit $9
            ) e
                left join reservations new on (new.id, new.version) = (e.reservation, e.version)
                left join reservations old on (old.id, old.version) = (e.reservation, e.version - 1) and not old.waiting
            order by e.id"#,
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
        let events = query.map(|row| RecordedEvent {
            id: row.id,
            at: row.at,
            kind: row.kind,
            actor: row.actor,
            plan: row.plan,
            reservation: row.reservation,
            owner: row.owner,
            subject: row.subject,
            version: row.version.map(|version| version as u32),
            reason: row.reason,
            before: span(row.start_before, row.end_before),
            after: span(row.start, row.end),
        });
        Ok(events.fetch_all(&self.readers).await?)
    }
}

fn span(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<Interval> {
    Some(Interval::new(start?, end?))
}
