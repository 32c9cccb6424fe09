//! The calls that the web page needs beyond those of the command line.

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Json, Reply,
    caller::bearer,
    extract::{Named, Query},
};
use crate::{
    model::{Caller, PlanName, ReservationId},
    service::Service,
    wire::{Calendar, CalendarQuery, Items, Link, Usage},
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(get_calendar))
        .routes(routes!(get_usage))
        .routes(routes!(create_link))
}

/// Read a plan as a calendar draws it
///
/// The answer stays small however much is booked. For exact amounts, read the availability.
#[utoipa::path(get, path = "/v1/plans/{name}/calendar", tag = "plans", params(("name" = PlanName, Path), CalendarQuery),
    responses((status = OK, description = "Its load, and its main blocks", body = Calendar)))]
async fn get_calendar(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
    Query(query): Query<CalendarQuery>,
) -> Reply<Json<Calendar>> {
    Ok(Json(service.calendars()?.calendar(caller, name.existing()?, query).await?))
}

/// Compare what a reservation was promised with what it used
#[utoipa::path(get, path = "/v1/reservations/{id}/usage", tag = "reservations", params(("id" = ReservationId, Path)),
    responses((status = OK, description = "In order of resource", body = Items<Usage>)))]
async fn get_usage(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
) -> Reply<Json<Items<Usage>>> {
    Ok(Json(Items { items: service.bookings()?.usage(&caller, id.existing()?).await? }))
}

/// Make a link that signs a browser in with this token
///
/// It works once, within five minutes.
#[utoipa::path(post, path = "/v1/links", tag = "people",
    responses((status = CREATED, description = "Shown only here", body = Link)))]
async fn create_link(State(service): State<Service>, _: Caller, headers: HeaderMap) -> Reply {
    let link = service.sign_ins()?.create_link(bearer(&headers)?).await?;
    let link = Json(Link { path: link.path(), expires_at: link.expires_at });
    Ok((StatusCode::CREATED, [(header::CACHE_CONTROL, "no-store")], link).into_response())
}
