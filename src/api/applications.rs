//! `/v1/applications`.

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Json, Reply,
    body::Body,
    caller::{AsDriver, Waiter},
    extract::{Named, Query},
    openapi::KeyHeader,
};
use crate::{
    model::{
        Caller, Invalid,
        cluster::{ApplicationId, Ask},
        json_length,
    },
    scheduler::Wishes,
    service::{ApplicationChange, Conditions, Described, Service},
    store::ApplicationFilter,
    wire::{
        Allocate, Allocated, Application, ApplicationPatch, ApplicationQuery, ApplicationRequest,
        Container, Convert, Follow, Logs, Page, Paging,
    },
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(submit, list_applications))
        .routes(routes!(get_application, amend_application, kill_application))
        .routes(routes!(list_containers))
        .routes(routes!(get_logs))
        .routes(routes!(allocate))
}

fn render(
    Described { application: one, is_open, waiting, safe_until, attempts, trimmed, token }: Described,
) -> Application {
    Application {
        id: one.id,
        name: one.request.name.clone(),
        owner: one.owner,
        state: one.state,
        queue: one.queue,
        reservation: one.request.reservation,
        priority: one.priority,
        waiting,
        time_limit: one.request.time_limit,
        safe_until,
        attempt: one.attempt,
        attempts: attempts.convert(),
        exit_code: one.exit_code,
        reason: one.reason,
        submitted_at: one.submitted_at,
        started_at: one.started_at,
        ended_at: one.ended_at,
        request: is_open.then(|| one.request.convert()),
        trimmed: trimmed.convert(),
        token,
    }
}

/// Submit an application
///
/// A repeat with the same key submits nothing, and gets the first application as it is now.
#[utoipa::path(post, path = "/v1/applications", tag = "applications", params(KeyHeader), request_body = ApplicationRequest,
    responses((status = CREATED, description = "Accepted", body = Application)))]
async fn submit(
    State(service): State<Service>,
    caller: Caller,
    conditions: Conditions,
    body: Body,
) -> Reply {
    let request: ApplicationRequest = body.parse()?;
    let application =
        render(service.applications()?.submit(caller, request.into(), conditions.key).await?);
    let location = [(header::LOCATION, format!("/v1/applications/{}", application.id))];
    Ok((StatusCode::CREATED, location, Json(application)).into_response())
}

/// List applications
///
/// In order of id: the caller's own, and all in the queues that the caller may submit to.
#[utoipa::path(get, path = "/v1/applications", tag = "applications", params(ApplicationQuery),
    responses((status = OK, description = "One page", body = Page<Application>)))]
async fn list_applications(
    State(service): State<Service>,
    caller: Caller,
    Query(query): Query<ApplicationQuery>,
) -> Reply<Json<Page<Application>>> {
    let ApplicationQuery { owner, queue, reservation, state, live, newest_first, limit, cursor } =
        query;
    let (after, limit) = Paging { limit, cursor }.bounds()?;
    let filter = ApplicationFilter {
        owner,
        queue,
        reservation,
        state,
        only_live: live == Some(true),
        newest_first: newest_first == Some(true),
        after,
        limit,
    };
    let found = service.applications()?.list(caller, &filter).await?;
    Ok(Page::listing(found.map(render), |one| one.id))
}

/// Read an application, and why it waits
#[utoipa::path(get, path = "/v1/applications/{id}", tag = "applications", params(("id" = ApplicationId, Path)),
    responses((status = OK, description = "As it is now", body = Application)))]
async fn get_application(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
) -> Reply<Json<Application>> {
    Ok(Json(render(service.applications()?.get(&caller, id.existing()?).await?)))
}

/// Move an application to another queue, or change its priority
#[utoipa::path(patch, path = "/v1/applications/{id}", tag = "applications", params(("id" = ApplicationId, Path)), request_body = ApplicationPatch,
    responses((status = OK, description = "Changed", body = Application)))]
async fn amend_application(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    body: Body,
) -> Reply<Json<Application>> {
    let ApplicationPatch { queue, priority } = body.parse()?;
    Ok(Json(render(
        service
            .applications()?
            .change(caller, id.existing()?, ApplicationChange::Amend { queue, priority })
            .await?,
    )))
}

/// Kill an application
///
/// Its containers get their grace period. The call may be repeated.
#[utoipa::path(delete, path = "/v1/applications/{id}", tag = "applications", params(("id" = ApplicationId, Path)),
    responses((status = OK, description = "Killed, or already over", body = Application)))]
async fn kill_application(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
) -> Reply<Json<Application>> {
    Ok(Json(render(
        service.applications()?.change(caller, id.existing()?, ApplicationChange::Kill).await?,
    )))
}

/// List an application's containers, past and present
#[utoipa::path(get, path = "/v1/applications/{id}/containers", tag = "applications", params(("id" = ApplicationId, Path), Paging),
    responses((status = OK, description = "One page", body = Page<Container>)))]
async fn list_containers(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
    Query(paging): Query<Paging>,
) -> Reply<Json<Page<Container>>> {
    let (after, limit) = paging.bounds()?;
    let found =
        service.applications()?.containers(&caller, id.existing()?, after, limit + 1).await?;
    Ok(Page::of(found.iter().map(Container::from).collect(), limit, |one| one.id))
}

/// Read what an application printed
///
/// For its owner and administrators.
#[utoipa::path(get, path = "/v1/applications/{id}/logs", tag = "applications", params(("id" = ApplicationId, Path), Follow),
    responses((status = OK, description = "What came after the cursor", body = Logs)))]
async fn get_logs(
    State(service): State<Service>,
    Waiter(caller): Waiter,
    id: Named,
    Query(Follow { cursor, wait }): Query<Follow>,
) -> Reply<Json<Logs>> {
    let printed = service.applications()?.output(&caller, id.existing()?, cursor, wait).await?;
    Ok(Json(Logs {
        items: printed.chunks.convert(),
        cursor: printed.cursor,
        complete: printed.is_complete,
    }))
}

/// Ask for containers, release them, and get news
///
/// For the token of the application's present attempt.
#[utoipa::path(post, path = "/v1/applications/{id}/allocate", tag = "applications", params(("id" = ApplicationId, Path)), request_body = Allocate,
    responses((status = OK, description = "The news", body = Allocated)))]
async fn allocate(
    State(service): State<Service>,
    driver: AsDriver,
    body: Body,
) -> Reply<Json<Allocated>> {
    let Allocate { sequence, mut asks, spec, each, release, finish, wait } = body.parse()?;
    match (spec, each) {
        (Some(spec), Some(each)) => {
            let expansion = spec.asks(&each);
            Ask::check_total("each", expansion.len() * json_length(&each))?;
            asks.extend(expansion);
        }
        (None, None) => {}
        _ => return Err(Invalid::new("each", "give `spec` and `each` together").into()),
    }
    let wishes = Wishes { sequence, asks, release, finish };
    let answer =
        service.applications()?.allocate(&driver.token, driver.application, wishes, wait).await?;
    let containers = |list: &[_]| list.iter().map(Container::from).collect();
    Ok(Json(Allocated {
        next: sequence + 1,
        granted: containers(&answer.granted),
        stopping: containers(&answer.stopping),
        ended: containers(&answer.ended),
        rejected: answer.rejected.clone().convert(),
        trimmed: answer.trimmed.clone().convert(),
        pending: answer.pending,
    }))
}
