//! `/v1/queues`.

use axum::{extract::State, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Json, Reply, body::Body, extract::Named, plans::apply_one};
use crate::{
    model::{Caller, Configuration, QueuePath},
    scheduler::QueueView,
    service::{Error, Manner, Service},
    wire::{Items, Queue, QueueSettings},
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new().routes(routes!(list_queues)).routes(routes!(
        get_queue,
        set_queue,
        remove_queue
    ))
}

fn render((path, queue): (QueuePath, QueueView)) -> Queue {
    let QueueView {
        settings,
        plan,
        reservation,
        entitlement,
        used,
        pending,
        drivers,
        applications,
    } = queue;
    Queue {
        path,
        plan,
        reservation: reservation.map(|(id, _)| id),
        entitlement,
        used,
        pending,
        drivers,
        applications,
        settings,
    }
}

async fn find(service: &Service, caller: &Caller, path: QueuePath) -> Reply<Json<Queue>> {
    let found = service.queues()?.tree(caller).await?.remove_entry(&path);
    Ok(Json(render(found.ok_or_else(|| Error::not_found("queue", path))?)))
}

/// List the whole tree
///
/// A plan has a leaf for each active reservation, and a `default` leaf with the rest.
#[utoipa::path(get, path = "/v1/queues", tag = "queues",
    responses((status = OK, description = "Each queue before those below it", body = Items<Queue>)))]
async fn list_queues(State(service): State<Service>, caller: Caller) -> Reply<Json<Items<Queue>>> {
    Ok(Json(service.queues()?.tree(&caller).await?.into_iter().map(render).collect()))
}

/// Read a queue
#[utoipa::path(get, path = "/v1/queues/{path}", tag = "queues", params(("path" = QueuePath, Path)),
    responses((status = OK, description = "As it is now", body = Queue)))]
async fn get_queue(
    State(service): State<Service>,
    caller: Caller,
    path: Named,
) -> Reply<Json<Queue>> {
    find(&service, &caller, path.existing()?).await
}

/// Add or resize a queue
#[utoipa::path(put, path = "/v1/queues/{path}", tag = "queues", params(("path" = QueuePath, Path)), request_body = QueueSettings,
    responses((status = OK, description = "Replaced", body = Queue), (status = CREATED, description = "Added", body = Queue)))]
async fn set_queue(
    State(service): State<Service>,
    caller: Caller,
    path: Named,
    body: Body,
) -> Reply<(StatusCode, Json<Queue>)> {
    let path: QueuePath = path.allowed("path")?;
    let settings: QueueSettings = body.parse_ignoring(Queue::READ_ONLY)?;
    let queues = [(path.clone(), settings.into())].into();
    let configuration = Configuration { queues, ..Configuration::default() };
    let (status, _) = apply_one(
        &service,
        caller.clone(),
        configuration,
        Manner::default(),
        &format!("queues.{path}."),
    )
    .await?;
    Ok((status, find(&service, &caller, path).await?))
}

/// Remove a queue that holds nothing
#[utoipa::path(delete, path = "/v1/queues/{path}", tag = "queues", params(("path" = QueuePath, Path)),
    responses((status = NO_CONTENT, description = "Removed")))]
async fn remove_queue(
    State(service): State<Service>,
    caller: Caller,
    path: Named,
) -> Reply<StatusCode> {
    service.settings()?.remove_queue(caller, path.existing()?).await?;
    Ok(StatusCode::NO_CONTENT)
}
