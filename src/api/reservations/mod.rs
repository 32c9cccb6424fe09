//! `/v1/reservations` and `/v1/offers`.

mod changes;

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Json, Reply,
    body::Body,
    extract::{Named, Query},
    openapi::{IfMatchHeader, KeyHeader},
    versioned,
};
use crate::{
    model::{self, Caller, Invalid, ReservationId},
    service::{Conditions, Edit, Service},
    store::Filter,
    wire::{Offers, Page, Paging, Request, Reservation, ReservationQuery},
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(book, list_reservations))
        .routes(routes!(get_reservation, update_reservation, cancel_reservation))
        .routes(routes!(find_offers))
        .merge(changes::routes())
}

fn render(status: StatusCode, reservation: &model::Reservation, service: &Service) -> Response {
    versioned(status, reservation.version, Reservation::of(reservation, service.now()))
}

/// Book capacity
///
/// The reply comes once the reservation is on disk. Movable reservations may be moved to make room for it.
/// A refusal is a 409 with `shortfall`, `proved` and `offers`.
#[utoipa::path(post, path = "/v1/reservations", tag = "reservations", params(KeyHeader), request_body = Request,
    responses((status = CREATED, description = "Booked", body = Reservation)))]
async fn book(
    State(service): State<Service>,
    caller: Caller,
    conditions: Conditions,
    body: Body,
) -> Reply {
    let reservation =
        service.bookings()?.book(caller, body.parse::<Request>()?.into(), conditions.key).await?;
    let location = [(header::LOCATION, format!("/v1/reservations/{}", reservation.id))];
    Ok((location, render(StatusCode::CREATED, &reservation, &service)).into_response())
}

/// List reservations
///
/// In order of id: the caller's own, and all in the plans that the caller may see. A page of large
/// reservations may have fewer than `limit`.
#[utoipa::path(get, path = "/v1/reservations", tag = "reservations", params(ReservationQuery),
    responses((status = OK, description = "One page", body = Page<Reservation>)))]
async fn list_reservations(
    State(service): State<Service>,
    caller: Caller,
    Query(query): Query<ReservationQuery>,
) -> Reply {
    let ReservationQuery { plan, owner, state, from, to, limit, cursor } = query;
    let (after, limit) = Paging { limit, cursor }.bounds()?;
    if from.zip(to).is_some_and(|(from, to)| to <= from) {
        return Err(Invalid::new("to", "must be after `from`").into());
    }
    let now = service.now();
    let filter = Filter { plan, owner, state, from, to, after, limit };
    let found = service.bookings()?.reservations(&caller, &filter, now).await?;
    let page = move || Page::listing(found.map(|one| Reservation::of(&one, now)), |one| one.id);
    Ok(Json::large(page).await)
}

/// Read a reservation
#[utoipa::path(get, path = "/v1/reservations/{id}", tag = "reservations", params(("id" = ReservationId, Path)),
    responses((status = OK, description = "Its current version", body = Reservation)))]
async fn get_reservation(State(service): State<Service>, caller: Caller, id: Named) -> Reply {
    let reservation = service.bookings()?.reservation(&caller, id.existing()?).await?;
    Ok(render(StatusCode::OK, &reservation, &service))
}

/// Replace a reservation's request
///
/// It keeps its time if the new request allows that. Its old allocation counts as free room. If the
/// new request is refused, the old one stands.
#[utoipa::path(put, path = "/v1/reservations/{id}", tag = "reservations",
    params(("id" = ReservationId, Path), KeyHeader, IfMatchHeader), request_body = Request,
    responses((status = OK, description = "Updated", body = Reservation)))]
async fn update_reservation(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    conditions: Conditions,
    body: Body,
) -> Reply {
    let id = id.existing()?;
    let request: Request = body.parse_ignoring(Reservation::READ_ONLY)?;
    let reservation = service
        .bookings()?
        .change(caller, id, Edit::Replace(Box::new(request.into())), conditions)
        .await?;
    Ok(render(StatusCode::OK, &reservation, &service))
}

/// Cancel a reservation
///
/// What has been delivered stays on record. The call may be repeated.
#[utoipa::path(delete, path = "/v1/reservations/{id}", tag = "reservations",
    params(("id" = ReservationId, Path), KeyHeader, IfMatchHeader),
    responses((status = OK, description = "Cancelled, or already over", body = Reservation)))]
async fn cancel_reservation(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    conditions: Conditions,
) -> Reply {
    let reservation =
        service.bookings()?.change(caller, id.existing()?, Edit::Cancel, conditions).await?;
    Ok(render(StatusCode::OK, &reservation, &service))
}

/// Ask what a request would get
///
/// Nothing is held. If the request would be refused, the answer says why, and has its nearest
/// alternatives.
#[utoipa::path(post, path = "/v1/offers", tag = "reservations", request_body = Request,
    responses((status = OK, description = "Perhaps none", body = Offers)))]
async fn find_offers(
    State(service): State<Service>,
    caller: Caller,
    body: Body,
) -> Reply<Json<Offers>> {
    Ok(Json(service.bookings()?.offers(caller, body.parse::<Request>()?.into()).await?.into()))
}
