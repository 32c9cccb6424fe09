//! A reply of JSON.

use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::runtime::at_leisure;

/// It takes only the API's documents, and none of the model's structs, which have no schema.
pub struct Json<T>(pub T);

impl<T: Serialize + ToSchema> Json<T> {
    /// For a document that may be megabytes long. It is made and written out on another thread,
    /// so that no other call waits for that.
    pub async fn large(make: impl FnOnce() -> Self + Send + 'static) -> Response {
        at_leisure(|| make().into_response()).await
    }
}

impl<T: Serialize + ToSchema> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}
