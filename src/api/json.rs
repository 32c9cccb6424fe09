//! A reply of JSON.

use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

/// It takes only the API's documents, and none of the model's structs, which have no schema.
pub struct Json<T>(pub T);

impl<T: Serialize + ToSchema> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}
