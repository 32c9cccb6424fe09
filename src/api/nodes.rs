//! `/v1/nodes`.

use axum::{extract::State, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Json, Reply,
    body::Body,
    caller::AsNode,
    extract::{Named, Query},
};
use crate::{
    model::{Caller, NodeName, cluster},
    service::{NodeLoad, Service},
    wire::{Chunk, Convert, Device, Items, Node, NodeSpec, Orders, Report},
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(list_nodes))
        .routes(routes!(get_node, register_node, remove_node))
        .routes(routes!(drain_node, resume_node))
        .routes(routes!(heartbeat))
        .routes(routes!(send_output))
}

fn render(NodeLoad { node, state, used, containers, in_maintenance }: NodeLoad) -> Node {
    let cluster::NodeSpec { capacity, rack, labels, enforces_limits, .. } = node.spec;
    Node {
        name: node.name,
        state,
        capacity,
        used,
        containers,
        rack,
        labels,
        enforces_limits,
        devices_out: node.devices_out,
        in_maintenance,
        updated_at: node.updated_at,
    }
}

/// List the nodes
#[utoipa::path(get, path = "/v1/nodes", tag = "nodes", responses((status = OK, description = "In order of name", body = Items<Node>)))]
async fn list_nodes(State(service): State<Service>, _: Caller) -> Reply<Json<Items<Node>>> {
    Ok(Json(service.nodes()?.list().await?.into_iter().map(render).collect()))
}

/// Read a node
#[utoipa::path(get, path = "/v1/nodes/{name}", tag = "nodes", params(("name" = NodeName, Path)),
    responses((status = OK, description = "As it is now", body = Node)))]
async fn get_node(State(service): State<Service>, _: Caller, name: Named) -> Reply<Json<Node>> {
    Ok(Json(render(service.nodes()?.get(name.existing()?).await?)))
}

/// Register a node, or resize it
///
/// For that node's token, or an administrator's.
#[utoipa::path(put, path = "/v1/nodes/{name}", tag = "nodes", params(("name" = NodeName, Path)), request_body = NodeSpec,
    responses((status = OK, description = "It was known", body = Node), (status = CREATED, description = "It is new", body = Node)))]
async fn register_node(
    State(service): State<Service>,
    AsNode(name): AsNode,
    body: Body,
) -> Reply<(StatusCode, Json<Node>)> {
    let (is_new, node) = service.nodes()?.register(name, body.parse::<NodeSpec>()?.into()).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(render(node))))
}

/// Forget a node, and end its containers
#[utoipa::path(delete, path = "/v1/nodes/{name}", tag = "nodes", params(("name" = NodeName, Path)),
    responses((status = NO_CONTENT, description = "Removed")))]
async fn remove_node(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
) -> Reply<StatusCode> {
    service.nodes()?.remove(caller, name.existing()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Take a node, or one of its GPUs, out of service
///
/// What runs there carries on. A plan that follows the node loses that capacity, and is repaired.
#[utoipa::path(put, path = "/v1/nodes/{name}/drain", tag = "nodes", params(("name" = NodeName, Path), Device),
    responses((status = OK, description = "As it is now", body = Node)))]
async fn drain_node(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
    Query(Device { device }): Query<Device>,
) -> Reply<Json<Node>> {
    Ok(Json(render(service.nodes()?.drain(caller, name.existing()?, device, true).await?)))
}

/// Put a node, or one of its GPUs, back in service
#[utoipa::path(delete, path = "/v1/nodes/{name}/drain", tag = "nodes", params(("name" = NodeName, Path), Device),
    responses((status = OK, description = "As it is now", body = Node)))]
async fn resume_node(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
    Query(Device { device }): Query<Device>,
) -> Reply<Json<Node>> {
    Ok(Json(render(service.nodes()?.drain(caller, name.existing()?, device, false).await?)))
}

/// Report what a node has, and get its orders
#[utoipa::path(post, path = "/v1/nodes/{name}/heartbeat", tag = "nodes", params(("name" = NodeName, Path)), request_body = Report,
    responses((status = OK, description = "All that the node should have", body = Orders)))]
async fn heartbeat(
    State(service): State<Service>,
    AsNode(name): AsNode,
    body: Body,
) -> Reply<Json<Orders>> {
    Ok(Json(service.nodes()?.heartbeat(name, body.parse::<Report>()?.into()).await?.into()))
}

/// Send what a node's containers printed
#[utoipa::path(post, path = "/v1/nodes/{name}/output", tag = "nodes", params(("name" = NodeName, Path)), request_body = Items<Chunk>,
    responses((status = NO_CONTENT, description = "Stored")))]
async fn send_output(
    State(service): State<Service>,
    AsNode(name): AsNode,
    body: Body,
) -> Reply<StatusCode> {
    service.nodes()?.store_output(name, body.parse::<Items<Chunk>>()?.items.convert()).await?;
    Ok(StatusCode::NO_CONTENT)
}
