//! The parts of the OpenAPI document that no single route gives.

use std::collections::BTreeMap;

use utoipa::{
    IntoParams, OpenApi,
    openapi::{
        Array, Content, Object, Ref, RefOr, ResponseBuilder, Schema,
        schema::ArrayItems,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::problem::MEDIA_TYPE;
use crate::wire::Problem;

#[derive(OpenApi)]
#[openapi(
    info(title = "earmark", description = "Books cluster capacity ahead of time, and then delivers it."),
    security(("token" = [])),
    components(schemas(Problem)),
    tags(
        (name = "reservations", description = "Booking capacity"),
        (name = "plans", description = "The calendars of pools, and their policies"),
        (name = "queues", description = "The scheduler's tree"),
        (name = "nodes", description = "The machines that run containers"),
        (name = "applications", description = "Jobs, and programs with drivers of their own"),
        (name = "history", description = "Events, reports and metrics"),
        (name = "people", description = "Tokens, groups and Unix accounts"),
        (name = "health", description = "For load balancers; needs no token"),
    )
)]
pub struct Document;

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes what `Conditions` reads")]
pub struct KeyHeader {
    /// For a day, a repeat of the call with this key gets the first outcome.
    #[param(rename = "Idempotency-Key", min_length = 1, max_length = 255, nullable = false)]
    key: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes what `Conditions` reads")]
pub struct IfMatchHeader {
    /// The ETag last seen. If it is stale, the answer is 412 and nothing changes.
    #[param(rename = "If-Match", nullable = false)]
    tag: Option<String>,
}

/// Adds the bearer scheme, and the problem document as every route's way to fail.
pub fn complete(document: &mut utoipa::openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", bearer);
    let named = components.schemas.clone();
    components.schemas.values_mut().for_each(|schema| join_parts(schema, &named));
    for item in document.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete]
                .into_iter()
                .flatten()
        {
            for (statuses, description) in [
                ("4XX", "The call is wrong, or is refused"),
                ("5XX", "The server cannot answer now"),
            ] {
                let content = Content::new(Some(Ref::from_schema_name("Problem")));
                let response =
                    ResponseBuilder::new().description(description).content(MEDIA_TYPE, content);
                operation.responses.responses.insert(statuses.into(), response.into());
            }
        }
    }
}

/// Makes one object of a document that has another flattened into it. As `allOf`, it would fail
/// the part that allows no further fields.
fn join_parts(schema: &mut RefOr<Schema>, named: &BTreeMap<String, RefOr<Schema>>) {
    let parts = match schema {
        RefOr::T(Schema::AllOf(parts)) => parts,
        RefOr::T(Schema::Object(object)) => {
            return object.properties.values_mut().for_each(|field| join_parts(field, named));
        }
        RefOr::T(Schema::Array(Array { items: ArrayItems::RefOrSchema(item), .. })) => {
            return join_parts(item, named);
        }
        _ => return,
    };
    let mut whole = Object::new();
    whole.description = parts.description.take();
    for part in &parts.items {
        let part = match part {
            RefOr::Ref(Ref { ref_location: to, .. }) => &named[to.rsplit('/').next().unwrap_or(to)],
            inline => inline,
        };
        if let RefOr::T(Schema::Object(object)) = part {
            whole.properties.extend(object.properties.clone());
            whole.required.extend(object.required.clone());
        }
    }
    *schema = whole.into();
}
