//! Answering in JSON or in XML.

use std::{collections::BTreeMap, convert::Infallible};

use axum::{
    extract::FromRequestParts,
    http::{header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Xml,
}

/// What the caller would rather have, and else JSON.
impl<S: Sync> FromRequestParts<S> for Format {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let headers = parts.headers.get_all(header::ACCEPT).iter();
        let ranges = headers.filter_map(|value| value.to_str().ok()).flat_map(|all| all.split(','));
        let rated = ranges.filter_map(|range| {
            let quality = range.split(';').find_map(|part| part.trim().strip_prefix("q="));
            Some((Self::of(range)?, quality.map_or(Some(1.0), |q| q.parse::<f32>().ok())?))
        });
        let best =
            rated.fold((Self::Json, 0.0), |best, next| if next.1 > best.1 { next } else { best });
        Ok(best.0)
    }
}

impl Format {
    pub fn of(media_type: &str) -> Option<Self> {
        match &*media_type.split(';').next()?.trim().to_ascii_lowercase() {
            "application/json" => Some(Self::Json),
            "application/xml" | "text/xml" => Some(Self::Xml),
            _ => None,
        }
    }

    /// A document that has its root name in JSON too.
    pub fn wrapped(self, root: &str, document: &impl Serialize) -> Response {
        match self {
            Self::Json => self.bare(root, &BTreeMap::from([(root, document)])),
            Self::Xml => self.bare(root, document),
        }
    }

    pub fn bare(self, root: &str, document: &impl Serialize) -> Response {
        let (media_type, body) = match self {
            Self::Json => {
                let json = serde_json::to_string(document).expect("our documents are JSON");
                ("application/json;charset=utf-8", json)
            }
            Self::Xml => {
                let mut xml = String::from(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
                quick_xml::se::to_writer_with_root(&mut xml, root, document)
                    .expect("our documents are XML");
                ("application/xml;charset=utf-8", xml)
            }
        };
        ([(header::CONTENT_TYPE, media_type)], body).into_response()
    }
}
