//! Extending and shrinking a reservation where it is.

use serde::{Deserialize, Serialize};

use super::{Duration, Invalid, Terms, request::MAX_CONTAINERS};

/// A change to the stage that ends last. The reservation keeps its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resize {
    /// The deadline moves too, if it has to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extend_by: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shorten_by: Option<Duration>,
    /// How many containers it is to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub containers: Option<u32>,
}

impl Resize {
    pub fn apply(self, terms: &Terms, stage: usize) -> Result<Terms, Invalid> {
        if self == Self::default() {
            return Err(Invalid::new("body", "give `extend_by`, `shorten_by` or `containers`"));
        }
        let mut terms = terms.clone();
        let stage = &mut terms.stages[stage];
        let longest = stage.duration + self.extend_by.unwrap_or_default();
        if self.shorten_by >= Some(longest) {
            return Err(Invalid::new("shorten_by", format!("must be less than {longest}")));
        }
        stage.duration = longest - self.shorten_by.unwrap_or_default();
        let containers = self.containers.unwrap_or(stage.containers);
        stage.gang = if stage.gang == stage.containers { containers } else { stage.gang };
        stage.containers = containers;
        if !(1..=MAX_CONTAINERS).contains(&containers) {
            return Err(Invalid::new("containers", format!("must be from 1 to {MAX_CONTAINERS}")));
        }
        if !containers.is_multiple_of(stage.gang) {
            return Err(Invalid::new(
                "containers",
                format!("must be whole gangs of {}", stage.gang),
            ));
        }
        Ok(terms)
    }
}
