//! `/v1/tokens`, `/v1/groups`, `/v1/accounts` and `/v1/whoami`.

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Json, Reply, body::Body, extract::Named, plans::apply_one};
use crate::{
    model::{Caller, Configuration, GroupName, TokenId, UserName},
    service::{Manner, Service},
    wire::{
        self, AccountRequest, Convert, Group, GroupRequest, Items, Mapping, NewToken, RevokedToken,
        Token, TokenRequest,
    },
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(whoami))
        .routes(routes!(create_token, list_tokens))
        .routes(routes!(revoke_token))
        .routes(routes!(list_accounts))
        .routes(routes!(set_account, remove_account))
        .routes(routes!(list_groups))
        .routes(routes!(set_group, remove_group))
}

/// Say whose token this is
#[utoipa::path(get, path = "/v1/whoami", tag = "people", responses((status = OK, description = "The caller", body = wire::Caller)))]
async fn whoami(caller: Caller) -> Json<wire::Caller> {
    Json(caller.into())
}

/// Make a token
#[utoipa::path(post, path = "/v1/tokens", tag = "people", request_body = TokenRequest,
    responses((status = CREATED, description = "With its secret, shown only here", body = NewToken)))]
async fn create_token(State(service): State<Service>, caller: Caller, body: Body) -> Reply {
    let (details, token) = service.tokens()?.create(caller, body.parse()?).await?;
    Ok((
        StatusCode::CREATED,
        [(header::CACHE_CONTROL, "no-store")],
        Json(NewToken { token, details: details.into() }),
    )
        .into_response())
}

/// List tokens: everyone's for an administrator, else the caller's
///
/// Of those that have expired or were revoked, it has the newest 1,000.
#[utoipa::path(get, path = "/v1/tokens", tag = "people", responses((status = OK, description = "Oldest first", body = Items<Token>)))]
async fn list_tokens(State(service): State<Service>, caller: Caller) -> Reply<Json<Items<Token>>> {
    Ok(Json(Items { items: service.tokens()?.list(&caller).await?.convert() }))
}

/// Revoke a token, and those that it made for the same user
#[utoipa::path(delete, path = "/v1/tokens/{id}", tag = "people", params(("id" = TokenId, Path)),
    responses((status = OK, description = "Revoked", body = RevokedToken)))]
async fn revoke_token(
    State(service): State<Service>,
    caller: Caller,
    id: Named,
) -> Reply<Json<RevokedToken>> {
    let (details, also_revoked) = service.tokens()?.revoke(caller, id.existing()?).await?;
    Ok(Json(RevokedToken { details: details.into(), also_revoked }))
}

/// List groups: all for an administrator, else those that the caller is in
#[utoipa::path(get, path = "/v1/groups", tag = "people", responses((status = OK, description = "In order of name", body = Items<Group>)))]
async fn list_groups(State(service): State<Service>, caller: Caller) -> Reply<Json<Items<Group>>> {
    Ok(Json(
        service
            .settings()?
            .groups(&caller)
            .into_iter()
            .map(|(name, members)| Group { name, members })
            .collect(),
    ))
}

/// Add a group, or replace its members
#[utoipa::path(put, path = "/v1/groups/{name}", tag = "people", params(("name" = GroupName, Path)), request_body = GroupRequest,
    responses((status = OK, description = "Replaced", body = Group), (status = CREATED, description = "Added", body = Group)))]
async fn set_group(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
    body: Body,
) -> Reply<(StatusCode, Json<Group>)> {
    let name: GroupName = name.allowed("name")?;
    let GroupRequest { members } = body.parse_ignoring(Group::READ_ONLY)?;
    let configuration = Configuration {
        groups: [(name.clone(), members.clone())].into(),
        ..Configuration::default()
    };
    let (status, _) =
        apply_one(&service, caller, configuration, Manner::default(), &format!("groups.{name}."))
            .await?;
    Ok((status, Json(Group { name, members })))
}

/// Remove a group that no plan names
#[utoipa::path(delete, path = "/v1/groups/{name}", tag = "people", params(("name" = GroupName, Path)),
    responses((status = NO_CONTENT, description = "Removed")))]
async fn remove_group(
    State(service): State<Service>,
    caller: Caller,
    name: Named,
) -> Reply<StatusCode> {
    service.settings()?.remove_group(caller, name.existing()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List Unix accounts: everyone's for an administrator, else the caller's
#[utoipa::path(get, path = "/v1/accounts", tag = "people", responses((status = OK, description = "In order of user", body = Items<Mapping>)))]
async fn list_accounts(
    State(service): State<Service>,
    caller: Caller,
) -> Reply<Json<Items<Mapping>>> {
    Ok(Json(
        service
            .accounts()?
            .list(&caller)
            .into_iter()
            .map(|(user, account)| Mapping { user, account })
            .collect(),
    ))
}

/// Give a user the Unix account that their commands run under
#[utoipa::path(put, path = "/v1/accounts/{user}", tag = "people", params(("user" = UserName, Path)), request_body = AccountRequest,
    responses((status = OK, description = "Set", body = Mapping)))]
async fn set_account(
    State(service): State<Service>,
    caller: Caller,
    user: Named,
    body: Body,
) -> Reply<Json<Mapping>> {
    let user: UserName = user.allowed("user")?;
    let AccountRequest { account } = body.parse_ignoring(&["user"])?;
    service.accounts()?.set(caller, user.clone(), Some(account.clone())).await?;
    Ok(Json(Mapping { user, account }))
}

/// Take a user's Unix account away
#[utoipa::path(delete, path = "/v1/accounts/{user}", tag = "people", params(("user" = UserName, Path)),
    responses((status = NO_CONTENT, description = "Removed")))]
async fn remove_account(
    State(service): State<Service>,
    caller: Caller,
    user: Named,
) -> Reply<StatusCode> {
    service.accounts()?.set(caller, user.existing()?, None).await?;
    Ok(StatusCode::NO_CONTENT)
}
