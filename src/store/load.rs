//! Reading state as a whole: what a new leader needs, and what the audit does.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::TryStreamExt;
use sqlx::{Connection, PgConnection, query, query_scalar, types::Json};

use super::{
    Result, Store, cluster,
    reservations::{during, ended_with_yarn_ids},
    schema, tokens,
};
use crate::model::{
    AccountName, GroupName, Groups, Idempotency, IdempotencyKey, Interval, PlanName, PlanSettings,
    PlanVersion, QueuePath, QueueSettings, Reservation, ReservationId, Timestamp, Token, TokenHash,
    TokenId, UserName, cluster::Stored,
};

/// What is live or to come. Its size does not grow with history.
#[derive(Debug)]
pub struct Loaded {
    pub plans: Vec<(PlanVersion, Vec<Arc<Reservation>>)>,
    /// The last version of each plan that was removed.
    pub removed_plans: BTreeMap<PlanName, u32>,
    pub groups: Groups,
    pub queues: BTreeMap<QueuePath, QueueSettings>,
    pub tokens: Vec<(TokenHash, Token)>,
    /// Oldest first.
    pub keys: Vec<StoredKey>,
    pub ended_with_yarn_ids: Vec<Arc<Reservation>>,
    pub cluster: Stored,
    pub accounts: BTreeMap<UserName, AccountName>,
    pub last_reservation: ReservationId,
    pub last_token: TokenId,
    pub last_event: i64,
    pub last_event_at: Timestamp,
}

/// An idempotency key, and the version of a reservation that its call made.
#[derive(Debug)]
pub struct StoredKey {
    pub user: UserName,
    pub key: Idempotency,
    pub at: Timestamp,
    pub outcome: (ReservationId, u32),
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

pub(super) async fn everything_live(
    connection: &mut PgConnection,
    now: Timestamp,
) -> Result<Loaded> {
    let mut plans = Vec::new();
    for plan in
        plan_versions(connection, None, Interval::new(Timestamp::MAX, Timestamp::MAX)).await?
    {
        let mut reservations = Vec::new();
        let remembered = Interval::ALWAYS.since(now - plan.settings.retention());
        during(connection, &plan.name, remembered, |one| reservations.push(one)).await?;
        plans.push((plan, reservations));
    }
    let removed_plans = query!(
        r#"select name as "name: PlanName", max(version) as "version!" from plans
        group by name having every(superseded_at is not null)"#
    )
    .map(|row| (row.name, row.version as u32))
    .fetch_all(&mut *connection)
    .await?;
    let queues = query!(
        r#"select path as "path: QueuePath",
            jsonb_strip_nulls(to_jsonb(queues) - '{path, recorded_at, recorded_by, superseded_at}'::text[])
                as "settings!: Json<QueueSettings>"
        from queues where superseded_at is null"#
    )
    .map(|row| (row.path, row.settings.0))
    .fetch_all(&mut *connection)
    .await?;
    let last = query!(
        r#"select (select coalesce(max(id), 0) from reservations) as "reservation!: ReservationId",
            (select coalesce(max(id), 0) from tokens) as "token!: TokenId",
            coalesce(max(id), 0) as "event!",
            (select at from events order by id desc limit 1) as "at: Timestamp"
        from events"#
    )
    .fetch_one(&mut *connection)
    .await?;
    Ok(Loaded {
        plans,
        removed_plans: removed_plans.into_iter().collect(),
        groups: groups(connection).await?,
        queues: queues.into_iter().collect(),
        tokens: tokens::current(connection, now).await?,
        keys: keys(connection, now - Idempotency::LIFETIME).await?,
        ended_with_yarn_ids: ended_with_yarn_ids(connection, now).await?,
        cluster: cluster::stored(connection).await?,
        accounts: cluster::accounts(connection).await?,
        last_reservation: last.reservation,
        last_token: last.token,
        last_event: last.event,
        last_event_at: last.at.unwrap_or(now),
    })
}

/// The versions that were in force in the interval, oldest first, and for a named plan always
/// its first.
pub(super) async fn plan_versions(
    connection: &mut PgConnection,
    name: Option<&PlanName>,
    interval: Interval,
) -> Result<Vec<PlanVersion>> {
    let mut versions = Vec::new();
    each_plan_version(connection, name, interval, |version| versions.push(version)).await?;
    Ok(versions)
}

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

async fn keys(connection: &mut PgConnection, since: Timestamp) -> Result<Vec<StoredKey>> {
    let query = query!(
        r#"select recorded_by as "user: UserName", idempotency_key as "key!: IdempotencyKey",
            request_hash as "request_hash!: [u8; 16]", recorded_at as "at: Timestamp",
            id as "id: ReservationId", version
        from reservations where idempotency_key is not null and $1 <= recorded_at order by recorded_at"#,
        since as _,
    );
    let keys = query.map(|row| StoredKey {
        user: row.user,
        key: Idempotency { key: row.key, request_hash: row.request_hash },
        at: row.at,
        outcome: (row.id, row.version as u32),
    });
    Ok(keys.fetch_all(connection).await?)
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
        let current = Interval::new(Timestamp::MAX, Timestamp::MAX);
        for plan in plan_versions(&mut snapshot, None, current).await? {
            let mut reservations = Vec::new();
            during(&mut snapshot, &plan.name, Interval::ALWAYS, |one| reservations.push(one))
                .await?;
            let changed = plan.updated_at.max(regrouped.unwrap_or(Timestamp::MIN));
            let policy_since = changed + crate::model::Duration::TICK;
            audited.push(Audited { plan, groups: groups.clone(), reservations, policy_since });
        }
        Ok(audited)
    }
}
