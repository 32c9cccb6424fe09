//! The versions of a thing on which a change may be made.

/// What an `If-Match` header names.
pub type Versions = u32;
