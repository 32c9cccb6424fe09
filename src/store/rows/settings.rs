//! What seldom changes: plans, queues, groups, tokens, accounts and webhooks.
//!
//! Each change has statements of its own, in a transaction that has checked the epoch. The settings
//! of plans and queues are matched to columns by name, so a new setting needs only its column.

use sqlx::{PgConnection, query, types::Json};

use crate::{
    model::{
        AccountName, Change, Event, EventId, GroupName, Members, PlanName, PlanVersion, QueuePath,
        QueueSettings, Timestamp, Token, TokenHash, UserName, Webhook, WebhookId, WebhookKey,
    },
    store::Result,
};

/// Writes the settings that are among the changes, in order.
pub async fn write(connection: &mut PgConnection, changes: &[Change]) -> Result<()> {
    for change in changes {
        match &change.event {
            Event::Plan(plan) => {
                supersede_plan(connection, &plan.name, change.at).await?;
                insert_plan(connection, plan, &change.by).await?;
            }
            Event::PlanRemoved(name) => supersede_plan(connection, name, change.at).await?,
            Event::Queue(path, settings) => {
                set_queue(connection, path, settings.as_deref(), change).await?;
            }
            Event::Group(name, members) => {
                set_group(connection, name, members.as_ref(), change).await?;
            }
            Event::Token(token, hash) => set_token(connection, token, hash).await?,
            Event::Account(user, account) => {
                set_account(connection, user, account.as_ref()).await?
            }
            Event::WebhookAdded(webhook, key) => add_webhook(connection, webhook, key).await?,
            Event::WebhookDisabled { id, delivered_until, why } => {
                disable_webhook(connection, *id, *delivered_until, why).await?;
            }
            Event::WebhookRemoved(id) => remove_webhook(connection, *id).await?,
            Event::Reservation { .. }
            | Event::Reminder { .. }
            | Event::Refusal(..)
            | Event::Application { .. }
            | Event::Node { .. } => {}
        }
    }
    Ok(())
}

/// After a clock is set back, older versions too may be in force until later than `at`.
async fn supersede_plan(
    connection: &mut PgConnection,
    name: &PlanName,
    at: Timestamp,
) -> Result<()> {
    let superseding = query!(
        "update plans set superseded_at = $2 where name = $1 and (superseded_at is null or $2 < superseded_at)",
        name as _,
        at as _,
    );
    superseding.execute(connection).await?;
    Ok(())
}

async fn insert_plan(
    connection: &mut PgConnection,
    plan: &PlanVersion,
    by: &UserName,
) -> Result<()> {
    let inserting = query!(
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
        insert into capacity_changes (plan, version, position, starts_at, ends_at, node, added, removed, reason)
        select $1, $2, position, (item ->> 'start')::timestamptz, (item ->> 'end')::timestamptz,
            item ->> 'node', item -> 'add', item -> 'remove', item ->> 'reason'
        from jsonb_array_elements($3 -> 'capacity_changes') with ordinality given (item, position)",
        plan.name as _,
        plan.version as i32,
        Json(&plan.settings) as _,
        plan.updated_at as _,
        by as _,
    );
    inserting.execute(connection).await?;
    Ok(())
}

async fn set_queue(
    connection: &mut PgConnection,
    path: &QueuePath,
    settings: Option<&QueueSettings>,
    change: &Change,
) -> Result<()> {
    let superseding = query!(
        "update queues set superseded_at = $2 where path = $1 and superseded_at is null",
        path as _,
        change.at as _,
    );
    superseding.execute(&mut *connection).await?;
    let Some(settings) = settings else { return Ok(()) };
    let inserting = query!(
        "insert into queues select * from jsonb_populate_record(null::queues, $1::jsonb
            || jsonb_build_object('path', $2::text, 'recorded_at', $3::timestamptz, 'recorded_by', $4::text))",
        Json(settings) as _,
        path as _,
        change.at as _,
        change.by as _,
    );
    inserting.execute(connection).await?;
    Ok(())
}

async fn set_group(
    connection: &mut PgConnection,
    name: &GroupName,
    members: Option<&Members>,
    change: &Change,
) -> Result<()> {
    let superseding = query!(
        "update groups set superseded_at = $2 where name = $1 and (superseded_at is null or $2 < superseded_at)",
        name as _,
        change.at as _,
    );
    superseding.execute(&mut *connection).await?;
    let Some(members) = members else { return Ok(()) };
    let inserting = query!(
        "insert into groups (name, members, recorded_at, recorded_by) values ($1, $2, $3, $4)",
        name as _,
        Vec::from_iter(members) as _,
        change.at as _,
        change.by as _,
    );
    inserting.execute(connection).await?;
    Ok(())
}

async fn set_token(connection: &mut PgConnection, token: &Token, hash: &TokenHash) -> Result<()> {
    let setting = query!(
        "insert into tokens (id, hash, user_name, role, name, created_at, expires_at, revoked_at, made_by)
        values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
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
    );
    setting.execute(connection).await?;
    Ok(())
}

async fn set_account(
    connection: &mut PgConnection,
    user: &UserName,
    account: Option<&AccountName>,
) -> Result<()> {
    let setting = query!(
        "insert into accounts (user_name, account) values ($1, $2)
        on conflict (user_name) do update set account = excluded.account",
        user as _,
        account as _,
    );
    setting.execute(connection).await?;
    Ok(())
}

/// The sequence remembers the last id, also once that webhook is removed.
async fn add_webhook(
    connection: &mut PgConnection,
    webhook: &Webhook,
    key: &WebhookKey,
) -> Result<()> {
    let adding = query!(
        "insert into webhooks (id, url, secret, kinds, plan, delivered_until) overriding system value
        values (setval(pg_get_serial_sequence('webhooks', 'id'), $1), $2, $3, $4, $5, $6)",
        webhook.id as _,
        webhook.url,
        key.0,
        webhook.kinds as _,
        webhook.plan as _,
        webhook.delivered_until as _,
    );
    adding.execute(connection).await?;
    Ok(())
}

async fn disable_webhook(
    connection: &mut PgConnection,
    id: WebhookId,
    delivered_until: EventId,
    why: &str,
) -> Result<()> {
    let disabling = query!(
        "update webhooks set is_disabled = true, delivered_until = $2, last_error = $3 where id = $1",
        id as _,
        delivered_until as _,
        why,
    );
    disabling.execute(connection).await?;
    Ok(())
}

async fn remove_webhook(connection: &mut PgConnection, id: WebhookId) -> Result<()> {
    query!("delete from webhooks where id = $1", id as _).execute(connection).await?;
    Ok(())
}
