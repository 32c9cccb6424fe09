//! The two ways in which input is wrong: by itself, or in its place.

/// Text that is not a value of the type asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub String);

impl ParseError {
    /// Quotes only the start of the text, which may be as long as a whole request body.
    pub(crate) fn new(text: &str, complaint: &str) -> Self {
        let shown: String = text.chars().take(64).collect();
        let more = if shown.len() < text.len() { "..." } else { "" };
        Self(format!("{shown:?}{more} {complaint}"))
    }
}

/// A value that cannot be used, and the field that holds it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {detail}")]
pub struct Invalid {
    /// A path such as `stages[0].gang`.
    pub field: String,
    pub detail: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { field: shortened(field.into()), detail: shortened(detail.into()) }
    }

    /// The same complaint, seen from the document that holds this one.
    pub fn within(self, parent: impl std::fmt::Display) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }
}

/// A complaint of serde's may quote a name as long as a whole request body.
fn shortened(text: String) -> String {
    match text.char_indices().nth(1000) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
