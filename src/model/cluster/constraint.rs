//! Where a container may go, given the tags of those already there, in YARN's text syntax.

use std::{collections::BTreeMap, fmt, str::FromStr};

use utoipa::ToSchema;

use super::{ApplicationId, Ask};
use crate::model::{Label, LabelName, ParseError, Tag, text::serde_as_text};

const MAX_LENGTH: usize = 4096;
const MAX_DEPTH: usize = 16;

/// The constraint on every container that has a tag.
pub type Constraints = BTreeMap<Tag, Constraint>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Node,
    Rack,
}

/// Whose containers count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Namespace {
    Own,
    Others,
    All,
    Application(ApplicationId),
    Tagged(Tag),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TagSelector {
    pub namespace: Namespace,
    pub tag: Tag,
}

/// Such as `NOTIN,NODE,db` or `AND(IN,RACK,all/db:CARDINALITY,NODE,web,0,1)`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Constraint {
    /// For each selector, the scope has from `least` to `most` such containers, not counting the new one.
    Count {
        scope: Scope,
        selectors: Vec<TagSelector>,
        least: u32,
        most: u32,
    },
    Label {
        name: LabelName,
        value: Label,
        is_equal: bool,
    },
    And(Vec<Self>),
    Or(Vec<Self>),
}

/// Several asks in one line, such as `db=3,NOTIN,NODE,db:web=6,IN,RACK,db`.
#[derive(Debug, Clone, PartialEq, Eq, ToSchema)]
#[schema(value_type = String)]
pub struct Spec(Vec<(Tag, u32, Option<Constraint>)>);

/// Splits at the colons that no bracket encloses.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ':' && depth == 0
    })
}

fn within_length(text: &str) -> Result<&str, ParseError> {
    if text.len() > MAX_LENGTH {
        return Err(ParseError::new(text, "is over 4096 bytes long"));
    }
    Ok(text)
}

impl Constraint {
    fn parse(text: &str, depth: usize) -> Result<Self, ParseError> {
        let text = text.trim();
        let wrong = |complaint| ParseError::new(text, complaint);
        if let Some((word, rest)) = text.split_once('(') {
            let inner = rest
                .strip_suffix(')')
                .ok_or_else(|| wrong("has a bracket that is not closed at its end"))?;
            if depth == MAX_DEPTH {
                return Err(wrong("is nested over 16 deep"));
            }
            let inner =
                parts(inner).map(|part| Self::parse(part, depth + 1)).collect::<Result<_, _>>()?;
            return match &*word.trim().to_ascii_uppercase() {
                "AND" => Ok(Self::And(inner)),
                "OR" => Ok(Self::Or(inner)),
                _ => Err(wrong("has a bracket that follows neither AND nor OR")),
            };
        }
        if !text.contains([',', ':', ')'])
            && let Some((name, value)) = text.split_once('=')
        {
            let (name, is_equal) =
                name.strip_suffix('!').map_or((name, true), |name| (name, false));
            return Ok(Self::Label {
                name: name.trim().parse()?,
                value: value.trim().parse()?,
                is_equal,
            });
        }
        let words: Vec<_> = text.split(',').map(str::trim).collect();
        let number = |word: &str| {
            word.parse().map_err(|_| wrong("must end in the least and the most, as whole numbers"))
        };
        let (tags, least, most) = match (&*words[0].to_ascii_uppercase(), &words[..]) {
            ("IN", [_, _, tags @ ..]) => (tags, 1, u32::MAX),
            ("NOTIN", [_, _, tags @ ..]) => (tags, 0, 0),
            ("CARDINALITY", [_, _, tags @ .., least, most]) => {
                (tags, number(least)?, number(most)?)
            }
            _ => {
                return Err(wrong(
                    "is not a constraint such as NOTIN,NODE,db or CARDINALITY,RACK,web,0,3",
                ));
            }
        };
        let scope = match &*words[1].to_ascii_uppercase() {
            "NODE" => Scope::Node,
            "RACK" => Scope::Rack,
            _ => return Err(wrong("has a scope that is neither NODE nor RACK")),
        };
        if tags.is_empty() || least > most {
            return Err(wrong("needs a tag, and a least that is not above the most"));
        }
        Ok(Self::Count {
            scope,
            selectors: tags.iter().map(|tag| selector(tag)).collect::<Result<_, _>>()?,
            least,
            most,
        })
    }
}

fn selector(text: &str) -> Result<TagSelector, ParseError> {
    let (namespace, tag) = text.rsplit_once('/').unwrap_or(("self", text));
    let namespace = match namespace.split_once('/').unwrap_or((namespace, "")) {
        ("self", "") => Namespace::Own,
        ("not-self", "") => Namespace::Others,
        ("all", "") => Namespace::All,
        ("app-id", id) => Namespace::Application(id.parse()?),
        ("app-tag", tag) => Namespace::Tagged(tag.parse()?),
        _ => {
            return Err(ParseError::new(
                namespace,
                "is not self, not-self, all, app-id/ID or app-tag/TAG",
            ));
        }
    };
    Ok(TagSelector { namespace, tag: tag.parse()? })
}

impl FromStr for Constraint {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(within_length(text)?, 0)
    }
}

/// Never longer than what it was read from, so that it always reads back.
impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |parts: &[Self]| parts.iter().map(Self::to_string).collect::<Vec<_>>().join(":");
        match self {
            Self::And(parts) => write!(f, "AND({})", list(parts)),
            Self::Or(parts) => write!(f, "OR({})", list(parts)),
            Self::Label { name, value, is_equal } => {
                write!(f, "{name}{}{value}", if *is_equal { "=" } else { "!=" })
            }
            Self::Count { scope, selectors, least, most } => {
                let (word, bounds) = match (least, most) {
                    (1, &u32::MAX) => ("IN", String::new()),
                    (0, 0) => ("NOTIN", String::new()),
                    _ => ("CARDINALITY", format!(",{least},{most}")),
                };
                write!(f, "{word},{}", if *scope == Scope::Node { "NODE" } else { "RACK" })?;
                for TagSelector { namespace, tag } in selectors {
                    match namespace {
                        Namespace::Own => write!(f, ",{tag}"),
                        Namespace::Others => write!(f, ",not-self/{tag}"),
                        Namespace::All => write!(f, ",all/{tag}"),
                        Namespace::Application(id) => write!(f, ",app-id/{id}/{tag}"),
                        Namespace::Tagged(label) => write!(f, ",app-tag/{label}/{tag}"),
                    }?;
                }
                f.write_str(&bounds)
            }
        }
    }
}

serde_as_text!(Constraint, "a constraint such as \"NOTIN,NODE,db\"");

impl utoipa::ToSchema for Constraint {}

impl utoipa::PartialSchema for Constraint {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        String::schema()
    }
}

impl Spec {
    /// One ask for each entry, named and tagged after it, and otherwise like `each`.
    pub fn asks(&self, each: &Ask) -> impl ExactSizeIterator<Item = Ask> {
        self.0.iter().map(|(tag, containers, constraint)| {
            let mut ask = Ask {
                name: tag.clone(),
                containers: *containers,
                constraint: constraint.clone(),
                ..each.clone()
            };
            ask.tags.insert(tag.clone());
            ask
        })
    }
}

impl FromStr for Spec {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let entries = parts(within_length(text)?).map(|entry| {
            let (head, constraint) =
                entry.split_once(',').map_or((entry, None), |(head, rest)| (head, Some(rest)));
            let counted = head
                .split_once('=')
                .and_then(|(tag, count)| Some((tag, count.trim().parse().ok()?)));
            let (tag, count) =
                counted.ok_or_else(|| ParseError::new(entry, "does not start with TAG=COUNT"))?;
            Ok((tag.trim().parse()?, count, constraint.map(str::parse).transpose()?))
        });
        entries.collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (tag, count, constraint)) in self.0.iter().enumerate() {
            write!(f, "{}{tag}={count}", if index == 0 { "" } else { ":" })?;
            if let Some(constraint) = constraint {
                write!(f, ",{constraint}")?;
            }
        }
        Ok(())
    }
}

serde_as_text!(Spec, "asks such as \"db=3,NOTIN,NODE,db:web=6\"");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_text_syntax_is_read_in_any_case() {
        let spec: Spec = "db=3, notin,node,db : web=6,And(in,rack,app-tag/prod/db:cardinality,NODE,web,0,1:os != mac):x=1".parse().unwrap();
        assert_eq!(
            spec.to_string(),
            "db=3,NOTIN,NODE,db:web=6,AND(IN,RACK,app-tag/prod/db:CARDINALITY,NODE,web,0,1:os!=mac):x=1"
        );
        let deep = format!("{}a=b{}", "OR(".repeat(17), ")".repeat(17));
        for text in [
            "",
            "IN,NODE",
            "IN,ROOM,db",
            "CARDINALITY,NODE,db,2,1",
            "AND(IN,NODE,db",
            "NOT(a=b)",
            "IN,NODE,them/db",
            &deep,
        ] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]

        #[test]
        fn whatever_is_read_reads_back(text in r"(AND\(|or\(|\)|:|,|IN,NODE,a|NOTIN,RACK,all/b|CARDINALITY,NODE,a,1,2|a!?=b| |=){1,7}") {
            if let Ok(constraint) = text.parse::<Constraint>() {
                prop_assert_eq!(constraint.to_string().parse(), Ok(constraint));
            }
        }
    }
}
