//! Writing what seldom changes: plans, queues, groups and tokens.
//!
//! Settings are matched to columns by name, so a new setting needs only its column.

use sqlx::{PgConnection, query, types::Json};

use super::Result;
use crate::model::{Change, Event, PlanName, PlanVersion, Timestamp, UserName};

pub fn is_setting(change: &Change) -> bool {
    matches!(
        change.event,
        Event::Plan(_)
            | Event::PlanRemoved(_)
            | Event::Queue(..)
            | Event::Group(..)
            | Event::Token(..)
    )
}

pub async fn write(connection: &mut PgConnection, change: &Change) -> Result<()> {
    let Change { at, by, event } = change;
    match event {
        Event::Plan(plan) => {
            supersede_plan(connection, &plan.name, *at).await?;
            insert_plan(connection, plan, by).await?;
        }
        Event::PlanRemoved(name) => supersede_plan(connection, name, *at).await?,
        Event::Queue(path, settings) => {
            query!(
                "update queues set superseded_at = $2 where path = $1 and superseded_at is null",
                path as _,
                at as _,
            )
            .execute(&mut *connection)
            .await?;
            query!(
                "insert into queues select * from jsonb_populate_record(null::queues, $1::jsonb
                    || jsonb_build_object('path', $2::text, 'recorded_at', $3::timestamptz, 'recorded_by', $4::text))
                where $1 is not null",
                settings.as_ref().map(Json) as _,
                path as _,
                at as _,
                by as _,
            )
            .execute(connection)
            .await?;
        }
        Event::Group(name, members) => {
            query!(
                "update groups set superseded_at = $2 where name = $1 and (superseded_at is null or $2 < superseded_at)",
                name as _,
                at as _,
            )
            .execute(&mut *connection)
            .await?;
            query!(
                "insert into groups (name, members, recorded_at, recorded_by)
                select $1, $2, $3, $4 where $2::text[] is not null",
                name as _,
                members.as_ref().map(Vec::from_iter) as _,
                at as _,
                by as _,
            )
            .execute(connection)
            .await?;
        }
        Event::Token(token, hash) => {
            query!(
                "insert into tokens values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
                on conflict (id) do update set revoked_at = excluded.revoked_at",
                token.id as _,
                &hash.0[..],
                token.user as _,
                token.role as _,
                token.name as _,
                token.created_at as _,
                token.expires_at as _,
                token.revoked_at as _,
                token.made_by as _,
            )
            .execute(connection)
            .await?;
        }
        _ => {}
    }
    Ok(())
}

/// After a clock is set back, older versions too may be in force until later than `at`.
async fn supersede_plan(
    connection: &mut PgConnection,
    name: &PlanName,
    at: Timestamp,
) -> Result<()> {
    query!(
        "update plans set superseded_at = $2 where name = $1 and (superseded_at is null or $2 < superseded_at)",
        name as _,
        at as _,
    )
    .execute(connection)
    .await?;
    Ok(())
}

async fn insert_plan(
    connection: &mut PgConnection,
    plan: &PlanVersion,
    by: &UserName,
) -> Result<()> {
    query!(
        "with new_plan as (
            insert into plans select * from jsonb_populate_record(null::plans, $3::jsonb || jsonb_build_object(
                'name', $1::text, 'version', $2::integer, 'recorded_at', $4::timestamptz, 'recorded_by', $5::text
            ))
        ), new_nodes as (
            insert into plan_nodes
            select node.*
            from jsonb_array_elements($3 -> 'nodes') with ordinality given (item, position),
                jsonb_populate_record(null::plan_nodes,
                    item || jsonb_build_object('plan', $1, 'version', $2, 'position', position)) node
        )
        insert into capacity_changes
        select $1, $2, position, (item ->> 'start')::timestamptz, (item ->> 'end')::timestamptz,
            item ->> 'node', item -> 'add', item -> 'remove', item ->> 'reason'
        from jsonb_array_elements($3 -> 'capacity_changes') with ordinality given (item, position)",
        plan.name as _,
        plan.version as i32,
        Json(&plan.settings) as _,
        plan.updated_at as _,
        by as _,
    )
    .execute(connection)
    .await?;
    Ok(())
}
