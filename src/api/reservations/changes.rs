//! Resizing and releasing, and the occurrences of a series.

use axum::{extract::State, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::render;
use crate::{
    api::{
        Json, Reply,
        body::Body,
        extract::{Named, Query},
        openapi::{IfMatchHeader, KeyHeader},
        paging::page_size,
    },
    model::{Caller, Interval, Invalid, MAX_PLACEMENTS, ReservationId, Timestamp},
    service::{Conditions, Edit, Service},
    wire::{Items, MoveRequest, Occurrence, OccurrenceQuery, Reservation, Resize, SkipRequest},
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(resize_reservation))
        .routes(routes!(release_reservation))
        .routes(routes!(list_occurrences))
        .routes(routes!(skip_occurrence))
        .routes(routes!(move_occurrence))
}

/// Extend or shrink a reservation
///
/// It keeps its start, and may be running. Only growth can be refused. Of a series, all
/// occurrences that have not begun change, and one that runs is extended too.
#[utoipa::path(post, path = "/v1/reservations/{id}/resize", tag = "reservations",
    params(("id" = ReservationId, Path), KeyHeader, IfMatchHeader), request_body = Resize,
    responses((status = OK, description = "Updated", body = Reservation)))]
async fn resize_reservation(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    conditions: Conditions,
    body: Body,
) -> Reply {
    let id = id.existing()?;
    let resize: Resize = body.parse()?;
    let reservation =
        service.bookings()?.change(caller, id, Edit::Resize(resize.into()), conditions).await?;
    Ok(render(StatusCode::OK, &reservation, &service))
}

/// Hand back the rest of what is running
///
/// Later gangs, stages and occurrences stay booked. A one-off with none is then `cancelled` and
/// `released`. If nothing runs, it is a 409 `not_running`.
#[utoipa::path(post, path = "/v1/reservations/{id}/release", tag = "reservations",
    params(("id" = ReservationId, Path), KeyHeader, IfMatchHeader),
    responses((status = OK, description = "Released, or already over", body = Reservation)))]
async fn release_reservation(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    conditions: Conditions,
) -> Reply {
    let reservation =
        service.bookings()?.change(caller, id.existing()?, Edit::Release, conditions).await?;
    Ok(render(StatusCode::OK, &reservation, &service))
}

/// List a reservation's occurrences
///
/// Those beyond the plan's horizon are where they will be if they then have room.
#[utoipa::path(get, path = "/v1/reservations/{id}/occurrences", tag = "reservations",
    params(("id" = ReservationId, Path), OccurrenceQuery),
    responses((status = OK, description = "In order of start", body = Items<Occurrence>)))]
async fn list_occurrences(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    Query(OccurrenceQuery { from, to, limit }): Query<OccurrenceQuery>,
) -> Reply<Json<Items<Occurrence>>> {
    let reservation = service.bookings()?.reservation(&caller, id.existing()?).await?;
    let limit = page_size(limit)?;
    let interval =
        Interval::new(from.unwrap_or_else(|| service.now()), to.unwrap_or(Timestamp::LAST));
    let mut items = Vec::new();
    let mut placements = 0;
    for one in reservation.occurrences_in_order(interval).take(limit as usize) {
        placements += one.allocation.len();
        if placements > MAX_PLACEMENTS && !items.is_empty() {
            let detail = format!(
                "these occurrences have over {MAX_PLACEMENTS} placements; ask for at most {}",
                items.len()
            );
            return Err(Invalid::new("limit", detail).into());
        }
        items.push(Occurrence::from(one));
    }
    Ok(Json(Items { items }))
}

/// Skip one occurrence of a series
#[utoipa::path(post, path = "/v1/reservations/{id}/skip", tag = "reservations",
    params(("id" = ReservationId, Path), KeyHeader, IfMatchHeader), request_body = SkipRequest,
    responses((status = OK, description = "Updated", body = Reservation)))]
async fn skip_occurrence(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    conditions: Conditions,
    body: Body,
) -> Reply {
    let SkipRequest { occurrence } = body.parse()?;
    let reservation = service
        .bookings()?
        .change(caller, id.existing()?, Edit::Skip(occurrence), conditions)
        .await?;
    Ok(render(StatusCode::OK, &reservation, &service))
}

/// Move one occurrence of a series
///
/// The others stay where they are. If it has no room in its new window, so does this one.
#[utoipa::path(post, path = "/v1/reservations/{id}/move", tag = "reservations",
    params(("id" = ReservationId, Path), KeyHeader, IfMatchHeader), request_body = MoveRequest,
    responses((status = OK, description = "Updated", body = Reservation)))]
async fn move_occurrence(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    conditions: Conditions,
    body: Body,
) -> Reply {
    let MoveRequest { occurrence, earliest_start, deadline } = body.parse()?;
    let edit = Edit::Move(occurrence, earliest_start, deadline);
    let reservation = service.bookings()?.change(caller, id.existing()?, edit, conditions).await?;
    Ok(render(StatusCode::OK, &reservation, &service))
}
