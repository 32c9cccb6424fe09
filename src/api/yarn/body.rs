//! Reading a body as leniently as YARN does: JSON or XML, with or without a root name, numbers as
//! strings, one item in place of a list, and unknown fields ignored.

use std::{fmt::Display, str::FromStr};

use axum::{
    extract::{FromRequest, Request},
    http::{StatusCode, header},
};
use encoding_rs::UTF_8;
use serde_json::{Map, Value};

use super::{Fault, Format, Reply};
use crate::{api, input::whole_number, model::Invalid, xml::Element};

/// Ten times a definition with the most stages.
pub const LONGEST: usize = 1 << 20;

pub struct Body(Value);

/// An object, and the path to it.
pub struct Fields<'a> {
    path: String,
    values: &'a Map<String, Value>,
}

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Fault;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        // A page of another site can send other types, or none, without the browser asking first.
        let media_type = request.headers().get(header::CONTENT_TYPE);
        let format = media_type.and_then(|value| Format::of(value.to_str().ok()?));
        let bytes = api::body::read(request, LONGEST).await?;
        let read = match format {
            Some(Format::Json) => serde_json::from_str(&UTF_8.decode(&bytes).0)
                .map_err(|error| format!("the body is not JSON: {error}")),
            Some(Format::Xml) => Element::read(&bytes)
                .map(|root| value_of(Element { children: vec![root], ..Element::default() }))
                .map_err(|error| format!("the body is not XML: {error}")),
            None => {
                let advice = "send the Content-Type application/json or application/xml";
                return Err(Fault::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, advice));
            }
        };
        read.map(Self).map_err(|message| Fault::new(StatusCode::BAD_REQUEST, message))
    }
}

fn value_of(element: Element) -> Value {
    if element.children.is_empty() {
        return element.text.trim().into();
    }
    let mut fields = Map::new();
    for mut child in element.children {
        match (
            fields.entry(std::mem::take(&mut child.name)).or_insert(Value::Null),
            value_of(child),
        ) {
            (first @ Value::Null, value) => *first = value,
            (Value::Array(items), value) => items.push(value),
            (first, second) => *first = vec![first.take(), second].into(),
        }
    }
    fields.into()
}

impl Body {
    pub fn has_root_name(&self) -> bool {
        self.0.get("reservation-id").is_none()
    }

    pub fn context(&self, root: &str) -> Result<Fields<'_>, Invalid> {
        let inner = if self.has_root_name() { self.0.get(root) } else { None };
        let values = inner.unwrap_or(&self.0).as_object();
        let values = values.ok_or_else(|| Invalid::new(root, "must have fields"))?;
        Ok(Fields { path: String::new(), values })
    }
}

impl<'a> Fields<'a> {
    pub fn wrong(&self, name: &str, detail: impl Display) -> Invalid {
        Invalid::new(format!("{}{name}", self.path), detail.to_string())
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let parsed = match self.values.get(name) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::String(text)) if text.contains(char::REPLACEMENT_CHARACTER) => {
                return Err(self.wrong(name, "is not valid text; send UTF-8"));
            }
            Some(Value::String(text)) => text.trim().parse(),
            Some(Value::Number(number)) => number.to_string().parse(),
            Some(_) => return Err(self.wrong(name, "must be one text or number")),
        };
        parsed.map(Some).map_err(|error| self.wrong(name, error))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Invalid> {
        self.optional(name)?.ok_or_else(|| self.wrong(name, "is required"))
    }

    pub fn number<T: TryFrom<i128>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let Some(text) = self.optional::<String>(name)? else { return Ok(None) };
        whole_number(&text).map(Some).map_err(|error| self.wrong(name, error))
    }

    pub fn required_number<T: TryFrom<i128>>(&self, name: &str) -> Result<T, Invalid> {
        self.number(name)?.ok_or_else(|| self.wrong(name, "is required"))
    }

    pub fn objects(&self, name: &str) -> Result<Vec<Self>, Invalid> {
        match self.values.get(name) {
            None | Some(Value::Null) => Ok(Vec::new()),
            // An empty element of XML.
            Some(Value::String(text)) if text.is_empty() => Ok(Vec::new()),
            Some(Value::Array(items)) => {
                let items = items.iter().enumerate();
                items.map(|(index, item)| self.inner(&format!("{name}[{index}]"), item)).collect()
            }
            Some(only) => Ok(vec![self.inner(name, only)?]),
        }
    }

    pub fn object(&self, name: &str) -> Result<Self, Invalid> {
        let only = <[_; 1]>::try_from(self.objects(name)?);
        only.map(|[only]| only).map_err(|_| self.wrong(name, "is required, once"))
    }

    fn inner(&self, name: &str, value: &'a Value) -> Result<Self, Invalid> {
        let values = value.as_object().ok_or_else(|| self.wrong(name, "must have fields"))?;
        Ok(Self { path: format!("{}{name}.", self.path), values })
    }
}
