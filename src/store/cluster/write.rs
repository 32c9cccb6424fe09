//! One statement for all that the scheduler has changed.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use serde_json::json;
use sqlx::{PgConnection, types::Json};

use crate::{
    model::{
        Idempotency,
        cluster::{Application, ApplicationId, ContainerState, Node, Rows},
    },
    store::Result,
};

/// A statement may touch each row only once.
fn latest<'a, T, K: Hash + Eq>(rows: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<&'a T> {
    let mut seen = HashSet::default();
    let mut latest: Vec<_> = rows.iter().rev().filter(|row| seen.insert(key(row))).collect();
    latest.reverse();
    latest
}

fn column<'a, T, V>(rows: &[&'a T], value: impl Fn(&'a T) -> V) -> Vec<V> {
    rows.iter().map(|row| value(row)).collect()
}

fn node(
    Node { name, spec, is_drained, is_lost, devices_out, updated_at }: &Node,
) -> serde_json::Value {
    json!({
        "name": name, "capacity": spec.capacity, "rack": spec.rack, "labels": spec.labels, "devices": spec.devices,
        "address": spec.address, "single_account": spec.single_account, "session": spec.session,
        "is_drained": is_drained, "is_lost": is_lost, "devices_out": devices_out, "updated_at": updated_at,
        "enforces_limits": spec.enforces_limits, "is_removed": false,
    })
}

fn bytea(bytes: &[u8]) -> String {
    format!("\\x{}", hex::encode(bytes))
}

/// The request, which may be large, is sent only with a new row.
fn application(one: &Application, is_new: bool, key: Option<&Idempotency>) -> serde_json::Value {
    json!({
        "id": one.id, "owner": one.owner, "request": if is_new { json!(one.request) } else { json!({}) },
        "account": one.account, "secret": bytea(&one.secret), "queue": one.queue,
        "reservation": one.reservation, "priority": one.priority, "state": one.state, "attempt": one.attempt,
        "exit_code": one.exit_code, "reason": one.reason, "submitted_at": one.submitted_at,
        "started_at": one.started_at, "ended_at": one.ended_at, "progress": one.progress,
        "idempotency_key": key.map(|key| &key.key), "request_hash": key.map(|key| bytea(&key.request_hash)),
    })
}

/// Writes nothing, and returns false, if the epoch has moved on.
pub async fn write(
    connection: &mut PgConnection,
    epoch: i64,
    rows: &Rows,
    last_stored: ApplicationId,
) -> Result<bool> {
    let nodes = latest(&rows.nodes, |node| &node.name);
    let removed: Vec<_> = rows
        .removed_nodes
        .iter()
        .filter(|name| nodes.iter().all(|node| node.name != **name))
        .collect();
    let accounts = latest(&rows.accounts, |(user, _)| user);
    let applications = latest(&rows.applications, |application| application.id);
    let keys: HashMap<_, _> = rows.keys.iter().map(|(id, key)| (*id, key)).collect();
    let (containers, output) =
        (latest(&rows.containers, |container| container.id), Vec::from_iter(&rows.output));
    let ends_at =
        |state| column(&containers, move |one| one.ends_at.filter(|_| one.state == state));
    let writing = sqlx::query_file_scalar!(
        "src/store/cluster/write.sql",
        epoch,
        Json(column(&nodes, node)) as _,
        removed as _,
        Json(column(&accounts, |(user, account)| json!({"user_name": user, "account": account})))
            as _,
        Json(column(&applications, |one| application(
            one,
            one.id > last_stored,
            keys.get(&one.id).copied()
        ))) as _,
        Json(&rows.attempts) as _,
        column(&containers, |one| one.id.0) as _,
        column(&containers, |one| one.application.0) as _,
        column(&containers, |one| one.attempt as i32) as _,
        column(&containers, |one| one.index as i32) as _,
        column(&containers, |one| one.shape.ask.as_str()) as _,
        column(&containers, |one| &one.shape.resources) as _,
        column(&containers, |one| Some(Json(&one.shape.tags)).filter(|tags| !tags.is_empty())) as _,
        column(&containers, |one| &one.node) as _,
        column(&containers, |one| one.reservation) as _,
        column(&containers, |one| one.state.as_str()) as _,
        column(&containers, |one| one.ending.map(|ending| ending.as_str())) as _,
        column(&containers, |one| one.exit_code) as _,
        column(&containers, |one| one.granted_at) as _,
        column(&containers, |one| one.started_at) as _,
        ends_at(ContainerState::Stopping) as _,
        ends_at(ContainerState::Ended) as _,
        column(&output, |(_, chunk)| chunk.container.0) as _,
        column(&output, |(_, chunk)| chunk.position as i32) as _,
        column(&output, |(application, _)| application.0) as _,
        column(&output, |(_, chunk)| chunk.stream.as_str()) as _,
        column(&output, |(_, chunk)| chunk.data.bytes()) as _,
        column(&containers, |one| one.plan.as_ref()) as _,
        Json(latest(&rows.deliveries, |one| (one.reservation, one.at))) as _,
        Json(latest(&rows.runs, |run| (&run.occupant, run.started_at))) as _,
    );
    Ok(writing.fetch_one(connection).await?)
}
