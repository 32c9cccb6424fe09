//! Reading state as a whole: what a new leader needs first, and what the audit does.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::TryStreamExt;
use sqlx::{Connection, PgConnection, query, query_scalar, types::Json};

use super::{Result, Store, cluster, history::webhooks, reservations::during, schema, tokens};
use crate::model::{
    AccountName, Duration, GroupName, Groups, Interval, PlanName, PlanSettings, PlanVersion,
    QueuePath, QueueSettings, Reservation, ReservationId, Timestamp, Token, TokenHash, TokenId,
    UserName, Webhook, WebhookId, WebhookKey, cluster::Stored,
};

/// What a leader needs before it serves. It grows neither with history nor with the number of
/// reservations, which [`Store::load_plan`] reads.
#[derive(Debug)]
pub struct Loaded {
    pub plans: Vec<PlanVersion>,
    /// The last version of each plan that was removed.
    pub removed_plans: BTreeMap<PlanName, u32>,
    pub groups: Groups,
    pub queues: BTreeMap<QueuePath, QueueSettings>,
    pub tokens: Vec<(TokenHash, Token)>,
    pub accounts: BTreeMap<UserName, AccountName>,
    pub webhooks: Vec<(Webhook, WebhookKey)>,
    pub cluster: Stored,
    pub last_reservation: ReservationId,
    pub last_token: TokenId,
    pub last_webhook: WebhookId,
    pub last_event: i64,
    pub last_event_at: Timestamp,
}

/// One plan with all of its history.
#[derive(Debug)]
pub struct Audited {
    pub plan: PlanVersion,
    pub groups: Groups,
    pub reservations: Vec<Arc<Reservation>>,
    /// Just after the plan or a group last changed.
    pub policy_since: Timestamp,
}

pub(super) async fn all_but_reservations(
    connection: &mut PgConnection,
    now: Timestamp,
) -> Result<Loaded> {
    let last = query!(
        r#"select (select coalesce(max(id), 0) from reservations) as "reservation!: ReservationId",
            (select coalesce(max(id), 0) from tokens) as "token!: TokenId",
            greatest(
                0, (select max(id) from webhooks),
                pg_sequence_last_value(pg_get_serial_sequence('webhooks', 'id')::regclass)
            ) as "webhook!: WebhookId",
            (select coalesce(max(id), 0) from events) as "event!",
            (select at from events order by id desc limit 1) as "at: Timestamp""#
    );
    let last = last.fetch_one(&mut *connection).await?;
    Ok(Loaded {
        plans: current_plans(connection).await?,
        removed_plans: removed_plans(connection).await?,
        groups: groups(connection).await?,
        queues: queues(connection).await?,
        tokens: tokens::current(connection, now).await?,
        accounts: cluster::accounts(connection).await?,
        webhooks: webhooks::all(connection).await?,
        cluster: cluster::stored(connection).await?,
        last_reservation: last.reservation,
        last_token: last.token,
        last_webhook: last.webhook,
        last_event: last.event,
        last_event_at: last.at.unwrap_or(now),
    })
}

pub(super) async fn current_plans(connection: &mut PgConnection) -> Result<Vec<PlanVersion>> {
    let at_the_end = Interval::new(Timestamp::MAX, Timestamp::MAX);
    let mut plans = Vec::new();
    each_plan_version(connection, None, at_the_end, |plan| plans.push(plan)).await?;
    Ok(plans)
}

/// The versions that were in force in the interval, oldest first, and for a named plan always
/// its first.
pub(super) async fn each_plan_version(
    connection: &mut PgConnection,
    name: Option<&PlanName>,
    interval: Interval,
    mut each: impl FnMut(PlanVersion),
) -> Result<()> {
    let query = query!(
        r#"select name as "name!: PlanName", version as "version!",
            recorded_at as "recorded_at!: Timestamp", settings as "settings!: Json<Arc<PlanSettings>>"
        from plan_values
        where ($1::text is null or name = $1) and (superseded_at is null or $2 < superseded_at)
            and (recorded_at < $3 or version = 1)
        order by name, version"#,
        name as _,
        interval.start as _,
        interval.end as _,
    );
    let versions = query.map(|row| PlanVersion {
        name: row.name,
        version: row.version as u32,
        updated_at: row.recorded_at,
        settings: row.settings.0,
    });
    let mut versions = versions.fetch(connection);
    while let Some(version) = versions.try_next().await? {
        each(version);
        tokio::task::yield_now().await;
    }
    Ok(())
}

async fn groups(connection: &mut PgConnection) -> Result<Groups> {
    let query = query!(
        r#"select name as "name: GroupName", members as "members: Vec<UserName>"
        from groups where superseded_at is null"#
    );
    let rows = query.fetch_all(connection).await?.into_iter();
    Ok(rows.map(|row| (row.name, row.members.into_iter().collect())).collect())
}

async fn removed_plans(connection: &mut PgConnection) -> Result<BTreeMap<PlanName, u32>> {
    let query = query!(
        r#"select name as "name: PlanName", max(version) as "version!" from plans
        group by name having every(superseded_at is not null)"#
    );
    let rows = query.fetch_all(connection).await?.into_iter();
    Ok(rows.map(|row| (row.name, row.version as u32)).collect())
}

async fn queues(connection: &mut PgConnection) -> Result<BTreeMap<QueuePath, QueueSettings>> {
    let query = query!(
        r#"select path as "path: QueuePath",
            jsonb_strip_nulls(to_jsonb(queues) - '{path, recorded_at, recorded_by, superseded_at}'::text[])
                as "settings!: Json<QueueSettings>"
        from queues where superseded_at is null"#
    );
    let rows = query.fetch_all(connection).await?.into_iter();
    Ok(rows.map(|row| (row.path, row.settings.0)).collect())
}

impl Store {
    /// Every plan as of one instant, while a server may go on writing.
    pub async fn audited(&self) -> Result<Vec<Audited>> {
        let mut connection = self.connect().await?;
        schema::check(&mut connection).await?;
        let mut snapshot =
            connection.begin_with("begin isolation level repeatable read read only").await?;
        let groups = groups(&mut snapshot).await?;
        let regrouped = query_scalar!(
            r#"select max(greatest(recorded_at, superseded_at)) as "at: Timestamp" from groups"#
        );
        let regrouped = regrouped.fetch_one(&mut *snapshot).await?;
        let mut audited = Vec::new();
        for plan in current_plans(&mut snapshot).await? {
            let mut reservations = Vec::new();
            during(&mut snapshot, &plan.name, Interval::ALWAYS, |one| reservations.push(one))
                .await?;
            let changed = plan.updated_at.max(regrouped.unwrap_or(Timestamp::MIN));
            let policy_since = changed + Duration::TICK;
            audited.push(Audited { plan, groups: groups.clone(), reservations, policy_since });
        }
        Ok(audited)
    }
}
