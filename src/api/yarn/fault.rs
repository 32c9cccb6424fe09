//! Errors as YARN tells them.

use axum::{
    extract::Request,
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::Format;
use crate::{model::Invalid, service::Error, wire::Problem};

/// Our names of fields, and YARN's.
const FIELDS: [(&str, &str); 7] = [
    ("earliest_start", "arrival"),
    ("stages", "reservation-request"),
    (".containers", ".num-containers"),
    (".gang", ".min-concurrency"),
    (".resources", ".capability"),
    ("recurrence.every", "recurrence"),
    ("recurrence", "recurrence-expression"),
];

/// A status and its headers. [`envelop`] adds the body, in the format that the call asked for.
pub struct Fault(Box<Response>);

#[derive(Clone)]
struct Message(String);

impl Fault {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::saying(status.into_response(), message.into())
    }

    fn saying(mut response: Response, message: String) -> Self {
        response.extensions_mut().insert(Message(message));
        Self(response.into())
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        *self.0
    }
}

/// To YARN's clients, all that is wrong with a call or stands in its way is a 400.
impl From<Box<Problem>> for Fault {
    fn from(problem: Box<Problem>) -> Self {
        let renamed = |field: &String| {
            FIELDS.iter().fold(field.clone(), |field, (ours, theirs)| field.replace(ours, theirs))
        };
        let message = match &problem.field {
            Some(field) => format!("{}: {}", renamed(field), problem.detail),
            None => problem.detail.clone(),
        };
        match problem.status {
            403 | 404 | 409 | 422 => Self::new(StatusCode::BAD_REQUEST, message),
            _ => Self::saying(problem.into_response(), message),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Box::<Problem>::from(error).into()
    }
}

impl From<Invalid> for Fault {
    fn from(invalid: Invalid) -> Self {
        Self::new(StatusCode::BAD_REQUEST, invalid.to_string())
    }
}

pub async fn envelop(format: Format, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let Some(Message(message)) = response.extensions_mut().remove() else { return response };
    let class = match response.status().as_u16() {
        400 => "org.apache.hadoop.yarn.webapp.BadRequestException",
        401 => "org.apache.hadoop.security.authorize.AuthorizationException",
        404 => "org.apache.hadoop.yarn.webapp.NotFoundException",
        405 => "javax.ws.rs.NotAllowedException",
        415 => "javax.ws.rs.NotSupportedException",
        503 => "javax.ws.rs.ServiceUnavailableException",
        _ => "javax.ws.rs.WebApplicationException",
    };
    // It may quote the call, and XML cannot hold control characters.
    let message = message.replace(char::is_control, " ");
    let exception =
        json!({"exception": class.rsplit('.').next(), "message": message, "javaClassName": class});
    let (document, body) = format.wrapped("RemoteException", &exception).into_parts();
    response.headers_mut().extend(document.headers);
    response.map(|_| body)
}
