//! The document that signs a browser in.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::Timestamp;

/// A one-time link to the web page.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Link {
    /// What follows the server's address.
    pub path: String,
    pub expires_at: Timestamp,
}
