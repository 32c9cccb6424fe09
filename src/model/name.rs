//! Names and short texts.

use std::{fmt, str::FromStr};

use compact_str::CompactString;
use utoipa::ToSchema;

use super::{ParseError, text::serde_as_text};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $most:literal, $rule:literal, $allowed:expr $(, $fold:ident)?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(CompactString);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                if !(1..=$most).contains(&text.chars().count()) || !text.chars().all($allowed) {
                    return Err(ParseError::new(text, concat!("must be 1 to ", $most, " ", $rule)));
                }
                Ok(Self(CompactString::new(text)$(.$fold())?))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        serde_as_text!($name, "a string");
    };
}

/// Whether a character may stand in one part of a queue's path.
pub(super) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-".contains(c)
}

fn is_personal(c: char) -> bool {
    c.is_alphanumeric() || "_-.@+$'".contains(c)
}

name!(
    /// The name of a plan.
    PlanName, 64, "letters, digits, '_' or '-'", is_plain
);
name!(
    /// The name of a node.
    NodeName, 253, "letters, digits, '_', '-' or '.'", |c| is_plain(c) || c == '.'
);
name!(
    /// The name of a resource, such as `cpu`, `memory` or `gpu.a100`. Letter case is ignored.
    ResourceName, 128, "letters, digits, '_', '-', '.' or '/'",
    |c| is_plain(c) || "./".contains(c), to_ascii_lowercase
);
name!(
    /// The name of a user.
    UserName, 128, "letters, digits or any of _ - . @ + $ '", is_personal
);
name!(
    /// The name of a group of users.
    GroupName, 128, "letters, digits or any of _ - . @ + $ '", is_personal
);
name!(
    /// One line of free text.
    Label, 200, "characters, none of them a control character", |c| !c.is_control()
);
name!(
    /// A recurrence rule of iCalendar.
    RuleText, 300, "characters, none of them a control character", |c| !c.is_control()
);
name!(
    /// What a client calls one change, so that it can safely send that change again.
    IdempotencyKey, 255, "printable ASCII characters", |c| c == ' ' || c.is_ascii_graphic()
);

name!(
    /// The name of a rack.
    RackName, 128, "letters, digits, '_', '-', '.' or '/'", |c| is_plain(c) || "./".contains(c)
);
name!(
    /// The name of a node's label.
    LabelName, 317, "letters, digits, '_', '-', '.' or '/'", |c| is_plain(c) || "./".contains(c)
);
name!(
    /// What a container, an application or an ask is known by.
    Tag, 64, "letters, digits, '_', '-' or '.'", |c| is_plain(c) || c == '.'
);
name!(
    /// The name of a Unix account.
    AccountName, 64, "letters, digits or any of _ - . @ $", |c| is_plain(c) || ".@$".contains(c)
);
name!(
    /// The name of a namespace in Kubernetes.
    NamespaceName, 63, "small letters, digits or '-'",
    |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'
);

pub type Labels = std::collections::BTreeMap<LabelName, Label>;

pub fn has_labels(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(name, value)| labels.get(name) == Some(value))
}

impl Tag {
    pub const MAIN: Self = Self(CompactString::const_new("main"));
}

impl Default for PlanName {
    fn default() -> Self {
        Self(CompactString::const_new("default"))
    }
}

impl ResourceName {
    pub const CPU: Self = Self(CompactString::const_new("cpu"));
    pub const MEMORY: Self = Self(CompactString::const_new("memory"));
    pub const GPU: Self = Self(CompactString::const_new("gpu"));
}

impl UserName {
    /// Whom the first token belongs to.
    pub const ADMIN: Self = Self(CompactString::const_new("admin"));
    /// Who is on record for what the server does by itself.
    pub const SERVER: Self = Self(CompactString::const_new("earmark"));
}
