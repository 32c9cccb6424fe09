//! The parts of the OpenAPI document that no single route gives.

use std::collections::BTreeMap;

use utoipa::{
    IntoParams, OpenApi,
    openapi::{
        Array, Content, Object, Ref, RefOr, ResponseBuilder, Schema,
        schema::{ArrayItems, Discriminator},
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
    /// The ETag last seen, or a list of them. If it is stale, the answer is 412 and nothing changes.
    #[param(rename = "If-Match", nullable = false)]
    tag: Option<String>,
}

/// Adds the bearer scheme, and the problem document as every route's way to fail.
pub fn complete(document: &mut utoipa::openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", bearer);
    for (name, schema) in &mut components.schemas {
        refer_to_items(name, schema);
    }
    let variants: Vec<_> = components
        .schemas
        .iter_mut()
        .flat_map(|(name, schema)| name_variants(name, schema))
        .collect();
    components.schemas.extend(variants);
    let named = components.schemas.clone();
    for schema in components.schemas.values_mut() {
        join_parts(schema, &named);
    }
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

/// A `Page_Reservation` has a copy of `Reservation`, of which a generated client makes a second type.
fn refer_to_items(name: &str, schema: &mut RefOr<Schema>) {
    if let Some(("Items" | "Page", item)) = name.split_once('_')
        && let RefOr::T(Schema::Object(list)) = schema
    {
        list.properties.insert("items".into(), Array::new(Ref::from_schema_name(item)).into());
    }
}

/// Takes the variants out of a tagged enum, as schemas with names such as `TargetBuiltin`.
fn name_variants(name: &str, schema: &mut RefOr<Schema>) -> Vec<(String, RefOr<Schema>)> {
    let RefOr::T(Schema::OneOf(choice)) = schema else { return Vec::new() };
    let Some(tags) = choice.items.iter().map(tag_of).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let mut variants = Vec::new();
    for (variant, (field, tag)) in choice.items.iter_mut().zip(tags) {
        let words = tag.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
        let variant_name = format!("{name}{}", words.collect::<String>());
        let reference = Ref::from_schema_name(&variant_name);
        let discriminator = choice.discriminator.get_or_insert_with(|| Discriminator::new(field));
        discriminator.mapping.insert(tag, reference.ref_location.clone());
        variants.push((variant_name, std::mem::replace(variant, reference.into())));
    }
    variants
}

/// The field that can have only one value, and that value.
fn tag_of(variant: &RefOr<Schema>) -> Option<(String, String)> {
    let RefOr::T(Schema::Object(object)) = variant else { return None };
    object.properties.iter().find_map(|(field, schema)| {
        let RefOr::T(Schema::Object(schema)) = schema else { return None };
        let [only] = &schema.enum_values.as_ref()?[..] else { return None };
        Some((field.clone(), only.as_str()?.into()))
    })
}

/// Makes one object of a document that has another flattened into it. As `allOf`, it would fail
/// the part that allows no further fields.
fn join_parts(schema: &mut RefOr<Schema>, named: &BTreeMap<String, RefOr<Schema>>) {
    let parts = match schema {
        RefOr::T(Schema::AllOf(parts)) => parts,
        RefOr::T(Schema::Object(object)) => {
            for field in object.properties.values_mut() {
                join_parts(field, named);
            }
            return;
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
