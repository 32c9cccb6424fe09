//! `/v1/plans` and `/v1/apply`.

use axum::{extract::State, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Json, Reply,
    body::Body,
    extract::{Named, Query},
    openapi::IfMatchHeader,
    versioned,
};
use crate::{
    model::{Caller, Configuration, Duration, Interval, PlanName},
    service::{self, Conditions, Error, Manner, Service},
    wire::{
        self, Applied, ApplyOptions, Availability, Convert, Force, Items, Outcome, Plan,
        PlanSettings, Reservation, TargetHealth, TimeRange,
    },
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(list_plans))
        .routes(routes!(get_plan, set_plan, remove_plan))
        .routes(routes!(get_availability))
        .routes(routes!(get_target))
        .routes(routes!(apply))
}

/// List the plans that the caller may see or book in
#[utoipa::path(get, path = "/v1/plans", tag = "plans",
    responses((status = OK, description = "In order of name", body = Items<Plan>)))]
async fn list_plans(State(service): State<Service>, caller: Caller) -> Reply<Json<Items<Plan>>> {
    Ok(Json(service.settings()?.plans(&caller).into_iter().map(Plan::from).collect()))
}

/// Read a plan
#[utoipa::path(get, path = "/v1/plans/{name}", tag = "plans", params(("name" = PlanName, Path)),
    responses((status = OK, description = "Its current settings", body = Plan)))]
async fn get_plan(State(service): State<Service>, caller: Caller, name: Named) -> Reply {
    let plan = service.settings()?.plan(&caller, &name.existing()?)?;
    Ok(versioned(StatusCode::OK, plan.version, Plan::from(plan)))
}

/// Add or replace a plan
///
/// Shrinking it below what is booked is a 409, unless forced. Reservations then move if they may,
/// and the rest of those that lose their room are marked at risk.
#[utoipa::path(put, path = "/v1/plans/{name}", tag = "plans",
    params(("name" = PlanName, Path), Force, IfMatchHeader), request_body = PlanSettings,
    responses((status = OK, description = "Replaced", body = Plan), (status = CREATED, description = "Added", body = Plan)))]
async fn set_plan(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
    Query(Force { force }): Query<Force>,
    Conditions { version, .. }: Conditions,
    body: Body,
) -> Reply {
    let name: PlanName = name.allowed("name")?;
    let settings: PlanSettings = body.parse_ignoring(Plan::READ_ONLY)?;
    let plans = [(name.clone(), settings.into())].into();
    let configuration = Configuration { plans, ..Configuration::default() };
    let manner = Manner { force, version, ..Manner::default() };
    let (status, mut applied) =
        apply_one(&service, caller, configuration, manner, &format!("plans.{name}.")).await?;
    let plan = applied.plans.remove(0);
    Ok(versioned(status, plan.version, Plan::from(plan)))
}

/// Applies a configuration of one thing, whose fields the caller knows without their `prefix`.
pub async fn apply_one(
    service: &Service,
    caller: Caller,
    configuration: Configuration,
    manner: Manner,
    prefix: &str,
) -> Reply<(StatusCode, service::Applied)> {
    let applied =
        service.settings()?.apply(caller, configuration, manner).await.map_err(|mut error| {
            if let Error::Invalid(invalid) = &mut error {
                invalid.field = invalid.field.trim_start_matches(prefix).into();
            }
            error
        })?;
    let is_new = applied.effects[0].outcome == Outcome::Created;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, applied))
}

/// Remove a plan
///
/// Its history is kept. While it has live reservations the answer is 409, unless forced, which cancels them.
#[utoipa::path(delete, path = "/v1/plans/{name}", tag = "plans",
    params(("name" = PlanName, Path), Force, IfMatchHeader),
    responses((status = OK, description = "The plan as it last was", body = Plan)))]
async fn remove_plan(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
    Query(Force { force }): Query<Force>,
    Conditions { version, .. }: Conditions,
) -> Reply<Json<Plan>> {
    let manner = Manner { force, version, ..Manner::default() };
    Ok(Json(service.settings()?.remove_plan(caller, name.existing()?, manner).await?.into()))
}

/// Read a plan's capacity and load over time
#[utoipa::path(get, path = "/v1/plans/{name}/availability", tag = "plans", params(("name" = PlanName, Path), TimeRange),
    responses((status = OK, description = "Steps that cover the interval", body = Items<Availability>)))]
async fn get_availability(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
    Query(range): Query<TimeRange>,
) -> Reply<Json<Items<Availability>>> {
    let from = range.from.unwrap_or_else(|| service.now());
    let interval = Interval::new(from, range.to.unwrap_or(from + Duration::DAY.times(7)));
    let steps = service
        .calendars()?
        .availability(&caller, name.existing()?, interval)
        .await?
        .into_iter()
        .map(|step| {
            let mut reserved = step.capacity.clone();
            reserved -= &step.free;
            let Interval { start, end } = step.interval;
            Availability { start, end, capacity: step.capacity, reserved, free: step.free }
        });
    Ok(Json(steps.collect()))
}

/// Read how a plan's delivery is going
#[utoipa::path(get, path = "/v1/plans/{name}/target", tag = "plans", params(("name" = PlanName, Path)),
    responses((status = OK, description = "As of the follower's last pass", body = TargetHealth)))]
async fn get_target(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
) -> Reply<Json<TargetHealth>> {
    Ok(Json(service.targets()?.health(caller, name.existing()?).await?.into()))
}

/// Add or replace groups, queues and plans in one step
///
/// Either all changes are made or none. What the body does not name stays as it is,
/// and so do the `capacity_changes` of a plan that is given none.
#[utoipa::path(post, path = "/v1/apply", tag = "plans", params(ApplyOptions), request_body = wire::Configuration,
    responses((status = OK, description = "What changed, or would", body = Applied)))]
async fn apply(
    State(service): State<Service>,
    caller: Caller,
    Query(ApplyOptions { dry_run, force }): Query<ApplyOptions>,
    body: Body,
) -> Reply {
    let manner = Manner { dry_run, force, version: None, is_from_file: true };
    let configuration = body.parse::<wire::Configuration>()?.into();
    let applied = service.settings()?.apply(caller, configuration, manner).await?;
    let service::Applied { effects, repairs, withdrawals, .. } = applied;
    let cleared = service.nodes()?.cleared_by(withdrawals).await?.convert();
    let now = service.now();
    let rendering = Json::large(move || {
        let hit = repairs.iter().filter(|repair| repair.is_hit);
        let hit = hit.map(|repair| Reservation::of(&repair.reservation, now)).collect();
        Json(Applied { items: effects, hit, cleared })
    });
    Ok(rendering.await)
}
