//! Reading nodes, applications, containers and their output.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::{PgConnection, query, types::Json};
use tokio::time::timeout;

use crate::{
    model::{
        AccountName, Idempotency, IdempotencyKey, NodeName, PlanName, QueuePath, ReservationId,
        Resources, Tag, Timestamp, UserName,
        cluster::{
            Account, Application, ApplicationId, ApplicationRequest, ApplicationState, Attempt,
            Chunk, Container, ContainerId, ContainerState, Ending, Node, NodeSpec, Progress, Run,
            Shape, Stored, Stream,
        },
        json_length,
    },
    store::{Listed, Result, SILENCE, Store},
};

/// Which applications to list. What is `None` does not narrow the list.
#[derive(Debug, Default)]
pub struct ApplicationFilter {
    pub owner: Option<UserName>,
    /// It and all below it.
    pub queue: Option<QueuePath>,
    pub reservation: Option<ReservationId>,
    pub state: Option<ApplicationState>,
    pub only_live: bool,
    pub newest_first: bool,
    pub after: Option<ApplicationId>,
    pub limit: u32,
}

/// A checked query for applications, given all that follows `from applications`.
macro_rules! applications {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        query!(
            r#"select id as "id: ApplicationId", owner as "owner: UserName",
                request as "request: Json<ApplicationRequest>", account as "account: Json<Account>",
                secret as "secret: [u8; 32]", queue as "queue: QueuePath",
                reservation as "reservation: ReservationId", priority, state as "state: ApplicationState",
                attempt, exit_code, reason, submitted_at as "submitted_at: Timestamp",
                started_at as "started_at: Timestamp", ended_at as "ended_at: Timestamp",
                progress as "progress: Json<Progress>"
            from applications "# + $rest
            $(, $argument as _)*
        )
        .map(|row| Application {
            id: row.id,
            owner: row.owner,
            request: row.request.0.into(),
            account: row.account.0,
            secret: row.secret,
            queue: row.queue,
            reservation: row.reservation,
            priority: row.priority,
            state: row.state,
            attempt: row.attempt as u32,
            exit_code: row.exit_code,
            reason: row.reason,
            submitted_at: row.submitted_at,
            started_at: row.started_at,
            ended_at: row.ended_at,
            progress: row.progress.0,
        })
    };
}

/// The same for containers.
macro_rules! containers {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        query!(
            r#"select id as "id: ContainerId", application as "application: ApplicationId", attempt, index,
                ask as "ask: Tag", resources as "resources: Resources",
                coalesce(tags, '[]') as "tags!: Json<BTreeSet<Tag>>", node as "node: NodeName",
                plan as "plan: PlanName", reservation as "reservation: ReservationId",
                state as "state: ContainerState", ending as "ending: Ending", exit_code,
                granted_at as "granted_at: Timestamp", started_at as "started_at: Timestamp",
                coalesce(ended_at, kill_at) as "ends_at: Timestamp"
            from containers "# + $rest
            $(, $argument as _)*
        )
        .map(|row| Container {
            id: row.id,
            application: row.application,
            attempt: row.attempt as u32,
            index: row.index as u32,
            shape: Shape { ask: row.ask, resources: row.resources, tags: row.tags.0 }.into(),
            node: row.node,
            plan: row.plan,
            reservation: row.reservation,
            state: row.state,
            ending: row.ending,
            exit_code: row.exit_code,
            granted_at: row.granted_at,
            started_at: row.started_at,
            ends_at: row.ends_at,
        })
    };
}

pub async fn stored(connection: &mut PgConnection) -> Result<Stored> {
    let nodes = query!(
        r#"select name as "name: NodeName", is_drained, is_lost, updated_at as "updated_at: Timestamp",
            devices_out as "devices_out: Json<BTreeSet<u16>>",
            to_jsonb(nodes) - '{name, is_drained, is_lost, devices_out, updated_at, is_removed}'::text[] as "spec!: Json<NodeSpec>"
        from nodes where not is_removed order by name"#
    )
    .map(|row| Node {
        name: row.name,
        spec: row.spec.0,
        is_drained: row.is_drained,
        is_lost: row.is_lost,
        devices_out: row.devices_out.0,
        updated_at: row.updated_at,
    });
    let applications = applications!(
        "where id in (select id from applications where ended_at is null union select application from containers where ended_at is null)
        order by id"
    );
    let containers = containers!(
        "where id in (
            select id from containers where ended_at is null
            union all
            select c.id from applications a join containers c on c.application = a.id
            where a.ended_at is null and c.ended_at >= (a.progress ->> 'told_until')::timestamptz
        ) order by id"
    );
    let keys = query!(
        r#"select id, owner as "owner: UserName", idempotency_key as "key!: IdempotencyKey",
            request_hash as "request_hash!: [u8; 16]", submitted_at as "at: Timestamp"
        from applications
        where idempotency_key is not null and submitted_at >= (select max(submitted_at) from applications) - $1::interval
        order by submitted_at"#,
        std::time::Duration::from(Idempotency::LIFETIME) as _,
    )
    .map(|row| {
        let key = Idempotency { key: row.key, request_hash: row.request_hash };
        (row.owner, key, ApplicationId(row.id), row.at)
    });
    let last = query!(
        r#"select (select coalesce(max(id), 0) from applications) as "application!", (select coalesce(max(id), 0) from containers) as "container!""#
    );
    let last = last.fetch_one(&mut *connection).await?;
    Ok(Stored {
        nodes: nodes.fetch_all(&mut *connection).await?,
        applications: applications.fetch_all(&mut *connection).await?,
        keys: keys.fetch_all(&mut *connection).await?,
        containers: containers.fetch_all(connection).await?,
        last_application: last.application,
        last_container: last.container,
    })
}

pub async fn accounts(connection: &mut PgConnection) -> Result<BTreeMap<UserName, AccountName>> {
    let rows = query!(
        r#"select user_name as "user: UserName", account as "account!: AccountName" from accounts where account is not null"#
    );
    let accounts = rows.map(|row| (row.user, row.account)).fetch_all(connection).await?;
    Ok(accounts.into_iter().collect())
}

impl Store {
    /// What [`Loaded::cluster`](super::Loaded::cluster) has, as it is now.
    pub async fn load_cluster(&self) -> Result<Stored> {
        timeout(SILENCE, async { stored(&mut *self.snapshot().await?).await }).await?
    }

    /// What was running on other targets when they were last seen.
    pub async fn open_runs(&self) -> Result<Vec<Run>> {
        let open = query!(
            r#"select to_jsonb(runs) || jsonb_build_object('reservation', reservation::text) as "run!: Json<Run>"
            from runs where ended_at is null"#
        );
        Ok(open.map(|row| row.run.0).fetch_all(&self.readers).await?)
    }

    pub async fn application(&self, id: ApplicationId) -> Result<Option<Application>> {
        Ok(applications!("where id = $1", id.0).fetch_optional(&self.readers).await?)
    }

    /// In order of id. A `viewer` sees their own, and all in the queues that come with them.
    pub async fn applications(
        &self,
        filter: &ApplicationFilter,
        viewer: Option<(&UserName, &[QueuePath])>,
    ) -> Result<Listed<Application>> {
        let query = applications!(
            "where ($1::text is null or owner = $1)
                and ($2::text is null or queue = $2 or starts_with(queue, $2 || '.'))
                and ($3::text is null or request ->> 'reservation' = $3)
                and ($4::text is null or state = $4)
                and (not $5 or ended_at is null)
                and ($6::text is null or owner = $6 or queue = any($7))
                and ($8::bigint is null or case when $10 then id < $8 else $8 < id end)
            order by case when $10 then id end desc, id limit $9",
            filter.owner,
            filter.queue,
            filter.reservation.map(|id| id.to_string()),
            filter.state.map(ApplicationState::as_str),
            (filter.only_live || filter.state.is_some_and(|state| !state.is_over())),
            viewer.map(|(user, _)| user),
            viewer.map(|(_, queues)| queues),
            filter.after.map(|id| id.0),
            i64::from(filter.limit) + 1,
            filter.newest_first,
        );
        let length = |one: &Application| json_length(&(&one.request, &one.progress));
        Listed::gather(query.fetch(&self.readers), filter.limit, length).await
    }

    /// The last hundred, oldest first.
    pub async fn attempts(&self, application: ApplicationId) -> Result<Vec<Attempt>> {
        let rows = query!(
            r#"select number, ended_at as "ended_at: Timestamp", reason from attempts where application = $1 order by number desc limit 100"#,
            application.0
        );
        let rows = rows.fetch_all(&self.readers).await?.into_iter().rev();
        Ok(rows
            .map(|row| Attempt {
                application,
                number: row.number as u32,
                ended_at: row.ended_at,
                reason: row.reason,
            })
            .collect())
    }

    pub async fn containers(
        &self,
        application: ApplicationId,
        after: Option<ContainerId>,
        limit: u32,
    ) -> Result<Vec<Container>> {
        let query = containers!(
            "where application = $1 and $2 < id order by id limit $3",
            application.0,
            after.map_or(0, |id| id.0),
            i64::from(limit)
        );
        Ok(query.fetch_all(&self.readers).await?)
    }

    /// Each chunk with its serial number.
    pub async fn output(
        &self,
        application: ApplicationId,
        after: i64,
        limit: u32,
    ) -> Result<Vec<(i64, Chunk)>> {
        let rows = query!(
            r#"select serial, container as "container: ContainerId", position, stream as "stream: Stream", data
            from output where application = $1 and $2 < serial order by serial limit $3"#,
            application.0,
            after,
            i64::from(limit),
        );
        let chunks = rows.map(|row| {
            let chunk = Chunk {
                container: row.container,
                position: row.position as u32,
                stream: row.stream,
                data: row.data,
            };
            (row.serial, chunk)
        });
        Ok(chunks.fetch_all(&self.readers).await?)
    }
}
