//! What targets have changed. Each row has the present state of its thing.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::Hash,
};

use foldhash::{HashMap, HashSet};
use sqlx::types::Json;

use super::{Statement, row};
use crate::{
    model::{
        IdempotencyKey, Label, Labels, NodeName, PlanName, QueuePath, RackName, ReservationId,
        ResourceName, Resources, Tag, Timestamp, UserName,
        cluster::{
            Account, ApplicationId, ApplicationRequest, ApplicationState, ContainerId,
            ContainerState, Ending, Progress, Rows, Stream,
        },
    },
    store::Result,
};

/// The applications up to `last_stored` have their rows already.
pub fn add(statement: &mut Statement, rows: &Rows, last_stored: ApplicationId) -> Result<()> {
    add_nodes(statement, rows)?;
    add_applications(statement, rows, last_stored)?;
    add_attempts(statement, rows)?;
    add_containers(statement, rows)?;
    add_deliveries(statement, rows)?;
    add_runs(statement, rows)?;
    add_output(statement, rows)
}

/// The last for each key, since a statement may touch a row only once.
fn latest<'a, T, K: Hash + Eq>(
    all: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> impl Iterator<Item = &'a T> {
    let mut seen = HashSet::default();
    let newest_first: Vec<_> = all.iter().rev().filter(|one| seen.insert(key(one))).collect();
    newest_first.into_iter().rev()
}

row! {
    struct NodeRow<'a> {
        name: &'a NodeName,
        capacity: &'a Resources,
        rack: Option<&'a RackName>,
        labels: Json<&'a Labels>,
        devices: Json<&'a BTreeMap<u16, ResourceName>>,
        address: Option<&'a Label>,
        single_account: bool,
        enforces_limits: bool,
        session: Option<&'a Label>,
        is_drained: bool,
        is_lost: bool,
        devices_out: Json<&'a BTreeSet<u16>>,
        updated_at: Timestamp,
        is_removed: bool,
    }
}

row! {
    struct RemovedNode<'a> {
        name: &'a NodeName,
    }
}

fn add_nodes(statement: &mut Statement, rows: &Rows) -> Result<()> {
    let nodes = latest(&rows.nodes, |node| &node.name).map(|node| NodeRow {
        name: &node.name,
        capacity: &node.spec.capacity,
        rack: node.spec.rack.as_ref(),
        labels: Json(&node.spec.labels),
        devices: Json(&node.spec.devices),
        address: node.spec.address.as_ref(),
        single_account: node.spec.single_account,
        enforces_limits: node.spec.enforces_limits,
        session: node.spec.session.as_ref(),
        is_drained: node.is_drained,
        is_lost: node.is_lost,
        devices_out: Json(&node.devices_out),
        updated_at: node.updated_at,
        is_removed: false,
    });
    let nodes: Vec<_> = nodes.collect();
    statement.insert_or(
        "nodes",
        &nodes,
        "on conflict (name) do update set capacity = excluded.capacity, rack = excluded.rack,
            labels = excluded.labels, devices = excluded.devices, address = excluded.address,
            single_account = excluded.single_account, enforces_limits = excluded.enforces_limits,
            session = excluded.session, is_drained = excluded.is_drained, is_lost = excluded.is_lost,
            devices_out = excluded.devices_out, updated_at = excluded.updated_at, is_removed = false",
    )?;
    // One that also has a row has joined again since.
    let removed =
        rows.removed_nodes.iter().filter(|name| nodes.iter().all(|row| row.name != *name));
    statement.update(
        "update nodes set is_removed = true, is_lost = true where name = any(array(select name from given))",
        &Vec::from_iter(removed.map(|name| RemovedNode { name })),
    )
}

row! {
    struct ApplicationRow<'a> {
        id: ApplicationId,
        owner: &'a UserName,
        /// It may be large, and so is sent only with a new row.
        request: Json<Option<&'a ApplicationRequest>>,
        account: Json<&'a Account>,
        secret: &'a [u8],
        queue: &'a QueuePath,
        reservation: Option<ReservationId>,
        priority: i32,
        state: ApplicationState,
        attempt: i32,
        exit_code: Option<i32>,
        reason: Option<&'a str>,
        submitted_at: Timestamp,
        started_at: Option<Timestamp>,
        ended_at: Option<Timestamp>,
        progress: Json<&'a Progress>,
        idempotency_key: Option<&'a IdempotencyKey>,
        request_hash: Option<&'a [u8]>,
    }
}

fn add_applications(
    statement: &mut Statement,
    rows: &Rows,
    last_stored: ApplicationId,
) -> Result<()> {
    let keys: HashMap<_, _> = rows.keys.iter().map(|(id, key)| (*id, key)).collect();
    let applications = latest(&rows.applications, |one| one.id).map(|one| ApplicationRow {
        id: one.id,
        owner: &one.owner,
        request: Json((one.id > last_stored).then_some(&*one.request)),
        account: Json(&one.account),
        secret: &one.secret,
        queue: &one.queue,
        reservation: one.reservation,
        priority: one.priority,
        state: one.state,
        attempt: one.attempt as i32,
        exit_code: one.exit_code,
        reason: one.reason.as_deref(),
        submitted_at: one.submitted_at,
        started_at: one.started_at,
        ended_at: one.ended_at,
        progress: Json(&one.progress),
        idempotency_key: keys.get(&one.id).map(|key| &key.key),
        request_hash: keys.get(&one.id).map(|key| &key.request_hash[..]),
    });
    statement.insert_or(
        "applications",
        &Vec::from_iter(applications),
        "on conflict (id) do update set queue = excluded.queue, reservation = excluded.reservation,
            priority = excluded.priority, state = excluded.state, attempt = excluded.attempt,
            exit_code = excluded.exit_code, reason = excluded.reason, started_at = excluded.started_at,
            ended_at = excluded.ended_at, progress = excluded.progress",
    )
}

row! {
    struct AttemptRow<'a> {
        application: ApplicationId,
        number: i32,
        ended_at: Timestamp,
        reason: &'a str,
    }
}

fn add_attempts(statement: &mut Statement, rows: &Rows) -> Result<()> {
    let attempts = rows.attempts.iter().map(|attempt| AttemptRow {
        application: attempt.application,
        number: attempt.number as i32,
        ended_at: attempt.ended_at,
        reason: &attempt.reason,
    });
    statement.insert("attempts", &Vec::from_iter(attempts))
}

row! {
    struct ContainerRow<'a> {
        id: ContainerId,
        application: ApplicationId,
        attempt: i32,
        index: i32,
        ask: &'a Tag,
        resources: &'a Resources,
        tags: Option<Json<&'a BTreeSet<Tag>>>,
        node: &'a NodeName,
        plan: Option<&'a PlanName>,
        reservation: Option<ReservationId>,
        state: ContainerState,
        ending: Option<Ending>,
        exit_code: Option<i32>,
        granted_at: Timestamp,
        started_at: Option<Timestamp>,
        kill_at: Option<Timestamp>,
        ended_at: Option<Timestamp>,
    }
}

fn add_containers(statement: &mut Statement, rows: &Rows) -> Result<()> {
    let containers = latest(&rows.containers, |one| one.id).map(|one| ContainerRow {
        id: one.id,
        application: one.application,
        attempt: one.attempt as i32,
        index: one.index as i32,
        ask: &one.shape.ask,
        resources: &one.shape.resources,
        tags: (!one.shape.tags.is_empty()).then_some(Json(&one.shape.tags)),
        node: &one.node,
        plan: one.plan.as_ref(),
        reservation: one.reservation,
        state: one.state,
        ending: one.ending,
        exit_code: one.exit_code,
        granted_at: one.granted_at,
        started_at: one.started_at,
        kill_at: if one.state == ContainerState::Stopping { one.ends_at } else { None },
        ended_at: if one.state == ContainerState::Ended { one.ends_at } else { None },
    });
    statement.insert_or(
        "containers",
        &Vec::from_iter(containers),
        "on conflict (id) do update set state = excluded.state, ending = excluded.ending,
            exit_code = excluded.exit_code, started_at = excluded.started_at, kill_at = excluded.kill_at,
            ended_at = excluded.ended_at",
    )
}

row! {
    struct DeliveryRow<'a> {
        reservation: ReservationId,
        at: Timestamp,
        asked: &'a Resources,
        delivered: &'a Resources,
    }
}

fn add_deliveries(statement: &mut Statement, rows: &Rows) -> Result<()> {
    let deliveries = latest(&rows.deliveries, |one| (one.reservation, one.at));
    let deliveries = deliveries.map(|one| DeliveryRow {
        reservation: one.reservation,
        at: one.at,
        asked: &one.asked,
        delivered: &one.delivered,
    });
    statement.insert_or(
        "deliveries",
        &Vec::from_iter(deliveries),
        "on conflict (reservation, at) do update set asked = excluded.asked, delivered = excluded.delivered",
    )
}

row! {
    struct RunRow<'a> {
        occupant: &'a str,
        namespace: &'a str,
        name: &'a str,
        plan: &'a PlanName,
        node: &'a NodeName,
        reservation: Option<ReservationId>,
        resources: &'a Resources,
        started_at: Timestamp,
        ended_at: Option<Timestamp>,
        ending: Option<Ending>,
    }
}

fn add_runs(statement: &mut Statement, rows: &Rows) -> Result<()> {
    let runs = latest(&rows.runs, |run| (&run.occupant, run.started_at)).map(|run| RunRow {
        occupant: &run.occupant,
        namespace: &run.namespace,
        name: &run.name,
        plan: &run.plan,
        node: &run.node,
        reservation: run.reservation,
        resources: &run.resources,
        started_at: run.started_at,
        ended_at: run.ended_at,
        ending: run.ending,
    });
    statement.insert_or(
        "runs",
        &Vec::from_iter(runs),
        "on conflict (occupant, started_at) do update set ended_at = excluded.ended_at, ending = excluded.ending",
    )
}

row! {
    struct OutputRow<'a> {
        container: ContainerId,
        position: i32,
        application: ApplicationId,
        stream: Stream,
        data: &'a [u8],
    }
}

fn add_output(statement: &mut Statement, rows: &Rows) -> Result<()> {
    let output = rows.output.iter().map(|(application, chunk)| OutputRow {
        container: chunk.container,
        position: chunk.position as i32,
        application: *application,
        stream: chunk.stream,
        data: &chunk.data,
    });
    // A node sends a chunk again until it hears that it is stored.
    statement.insert_or("output", &Vec::from_iter(output), "on conflict do nothing")
}
