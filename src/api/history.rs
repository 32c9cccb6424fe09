//! `/v1/events`, `/v1/reports`, `/v1/webhooks` and `/metrics`.

use std::{convert::Infallible, iter::once, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{
        IntoResponse, Sse,
        sse::{self, KeepAlive},
    },
};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Json, Reply,
    body::Body,
    caller::Subscriber,
    extract::{Named, Query},
    limits::Visit,
};
use crate::{
    model::{Caller, EventFilter, EventId, EventKind, Invalid, WebhookId},
    service::Service,
    store::Report,
    wire::{
        Convert, Event, EventQuery, Format, Items, Page, Paging, ReportName, ReportQuery, Table,
        Webhook, WebhookRequest,
    },
};

const EVENTS_PER_READ: u32 = 1000;
/// Bounds the queries that each stream makes of a busy database.
const BETWEEN_READS: Duration = Duration::from_millis(50);

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(list_events))
        .routes(routes!(stream_events))
        .routes(routes!(get_report))
        .routes(routes!(add_webhook, list_webhooks))
        .routes(routes!(remove_webhook))
        .routes(routes!(metrics))
}

fn split(query: EventQuery) -> Reply<(EventFilter, Paging)> {
    let EventQuery { kind, plan, reservation, owner, cursor, limit } = query;
    let kinds = kind.map(|kind| EventKind::named_by("kind", kind.as_str())).transpose()?;
    let filter = EventFilter { kinds, plan, reservation, owner };
    Ok((filter, Paging { limit, cursor }))
}

/// List events
///
/// Oldest first: the caller's own, those of the plans that the caller may see, and those of nodes and queues.
#[utoipa::path(get, path = "/v1/events", tag = "history", params(EventQuery), responses((status = OK, description = "One page", body = Page<Event>)))]
async fn list_events(
    State(service): State<Service>,
    caller: Caller,
    Query(query): Query<EventQuery>,
) -> Reply<Json<Page<Event>>> {
    let (filter, paging) = split(query)?;
    let (after, limit) = paging.bounds()?;
    let (events, _) =
        service.history()?.events(&caller, &filter, after.unwrap_or(EventId(0)), limit + 1).await?;
    Ok(Page::of(events.into_iter().map(Event::from).collect(), limit, |event| event.id))
}

/// Follow events
///
/// Server-sent events, each with its `id` and its document as `data`. With `Last-Event-ID` it goes on with no gap or repeat.
#[utoipa::path(get, path = "/v1/events/stream", tag = "history", params(EventQuery, ("Last-Event-ID" = Option<String>, Header, nullable = false)),
    responses((status = OK, description = "A stream", content_type = "text/event-stream", body = String)))]
async fn stream_events(
    State(service): State<Service>,
    subscriber: Subscriber,
    headers: HeaderMap,
    Query(query): Query<EventQuery>,
) -> Reply {
    let (filter, mut paging) = split(query)?;
    paging.cursor = headers
        .get("last-event-id")
        .map(|id| String::from_utf8_lossy(id.as_bytes()).into())
        .or(paging.cursor);
    let newest = service.history()?.last_event();
    let after = paging.bounds()?.0.unwrap_or(newest);
    if after > newest {
        let detail =
            format!("the newest event is {newest}; was the database restored from a backup?");
        return Err(Invalid::new("cursor", detail).into());
    }
    let pages = stream::unfold(
        (service, filter, subscriber, after),
        async |(service, filter, subscriber, after)| {
            let history = service.history().ok()?;
            history.wait_for_event(after).await.ok()?;
            let (caller, turn) = subscriber.next_read(&service).await?;
            let (events, reached) =
                history.events(&caller, &filter, after, EVENTS_PER_READ).await.ok()?;
            drop(turn);
            let pause = if events.len() < EVENTS_PER_READ as usize {
                BETWEEN_READS
            } else {
                Duration::ZERO
            };
            let events = events.into_iter().filter_map(|event| {
                sse::Event::default().id(event.id.to_string()).json_data(Event::from(event)).ok()
            });
            let then_pause = stream::once(tokio::time::sleep(pause)).filter_map(async |()| None);
            Some((stream::iter(events).chain(then_pause), (service, filter, subscriber, reached)))
        },
    );
    // A client that is cut off before the first event still knows where to go on.
    let start = stream::iter([sse::Event::default().id(after.to_string())]);
    let events = Sse::new(start.chain(pages.flatten()).map(Ok::<_, Infallible>));
    // Or nginx would hold events back until it has a buffer full.
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((unbuffered, events.keep_alive(KeepAlive::default())).into_response())
}

/// Read a report
///
/// It covers the caller's own, and all in the plans that the caller may see.
#[utoipa::path(get, path = "/v1/reports/{name}", tag = "history", params(("name" = inline(ReportName), Path), ReportQuery),
    responses((status = OK, description = "Its rows", content((Table = "application/json"), (String = "text/csv")))))]
async fn get_report(
    State(service): State<Service>,
    caller: Caller,
    Extension(visit): Extension<Arc<Visit>>,
    name: Named,
    Query(query): Query<ReportQuery>,
) -> Reply {
    let report = service.history()?.report(&caller, name.existing()?, &query).await?;
    let (media_type, text) = match query.format {
        Some(Format::Csv) => ("text/csv; charset=utf-8", stream::iter(as_csv(report)).boxed()),
        _ => ("application/json", stream::iter(as_json(report)).boxed()),
    };
    let sending = text.map(move |part| {
        // The rows stay in memory until they are sent, so the user's turn to read lasts as long.
        let _turn = &visit;
        Ok::<_, Infallible>(part)
    });
    Ok(([(header::CONTENT_TYPE, media_type)], axum::body::Body::from_stream(sending))
        .into_response())
}

fn as_csv(report: Report) -> impl Iterator<Item = String> {
    once(report.head().to_csv()).chain(report.into_parts().map(|part| part.rows_to_csv()))
}

/// A [`Table`], a part at a time.
fn as_json(report: Report) -> impl Iterator<Item = String> {
    let head = format!(r#"{{"columns":{},"items":["#, Value::from(report.head().columns));
    let items = report.into_parts().enumerate().map(|(index, part)| {
        let items: Vec<_> =
            part.items.into_iter().map(|item| Value::from(item).to_string()).collect();
        format!("{}{}", if index == 0 { "" } else { "," }, items.join(","))
    });
    once(head).chain(items).chain(once("]}".into()))
}

/// Add a webhook
#[utoipa::path(post, path = "/v1/webhooks", tag = "history", request_body = WebhookRequest,
    responses((status = CREATED, description = "With its secret, shown only here", body = Webhook)))]
async fn add_webhook(
    State(service): State<Service>,
    caller: Caller,
    body: Body,
) -> Reply<(StatusCode, Json<Webhook>)> {
    Ok((StatusCode::CREATED, Json(service.webhooks()?.add(caller, body.parse()?).await?.into())))
}

/// List webhooks, and how far each has got
#[utoipa::path(get, path = "/v1/webhooks", tag = "history", responses((status = OK, description = "Oldest first", body = Items<Webhook>)))]
async fn list_webhooks(
    State(service): State<Service>,
    caller: Caller,
) -> Reply<Json<Items<Webhook>>> {
    Ok(Json(Items { items: service.webhooks()?.list(&caller).await?.convert() }))
}

/// Remove a webhook
#[utoipa::path(delete, path = "/v1/webhooks/{id}", tag = "history", params(("id" = WebhookId, Path)), responses((status = NO_CONTENT, description = "Removed")))]
async fn remove_webhook(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
) -> Reply<StatusCode> {
    service.webhooks()?.remove(caller, id.existing()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read the metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "history",
    responses((status = OK, description = "OpenMetrics text", content((String = "text/plain"), (String = "application/openmetrics-text")))))]
async fn metrics(State(service): State<Service>, _: Caller, headers: HeaderMap) -> Reply {
    let accepted =
        headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let media_type = if accepted.contains("text/plain") && !accepted.contains("openmetrics") {
        "text/plain; charset=utf-8"
    } else {
        "application/openmetrics-text; version=1.0.0; charset=utf-8"
    };
    Ok(([(header::CONTENT_TYPE, media_type)], service.metrics().await?).into_response())
}
