//! What an application wants.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Constraint;
use crate::model::{Invalid, Labels, NodeName, RackName, Resources, Tag, text::words};

const MAX_CONTAINERS: u32 = 100_000_000;
const MAX_GANG: u32 = 100_000;
const MAX_PLACES: usize = 1000;
const MAX_TAGS: usize = 32;
const MAX_LAUNCH_BYTES: usize = 128 << 10;
const MAX_TOTAL_BYTES: usize = 4 << 20;

words! {
    /// A signal that a container may ask for.
    Signal {
        Usr1 = "USR1",
        Usr2 = "USR2",
        Hup = "HUP",
        Int = "INT",
        Term = "TERM",
    }
}

/// So many containers of one size, where they should go, and what they run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ask {
    /// Tells a driver's asks apart.
    pub name: Tag,
    /// The size of one container.
    pub resources: Resources,
    /// How many in all, those already granted included. So a repeat never asks for more.
    pub containers: u32,
    /// How many must start together. Default: all of a job's, and one of a driver's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gang: Option<u32>,
    /// Among one application's asks, the larger goes first.
    pub priority: i32,
    /// The nodes to prefer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<NodeName>,
    /// The racks to prefer after those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub racks: Vec<RackName>,
    /// Run on those hosts and racks, or not at all.
    pub strict: bool,
    /// The nodes never to use.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub avoid: BTreeSet<NodeName>,
    /// What a node must have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    /// What constraints know these containers by.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<Tag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint: Option<Constraint>,
    /// A driver's ask is rejected after so many failed tries, a second apart; 0 waits for ever.
    /// Default: 3 if it has tags or a constraint, else 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tries: Option<u32>,
    /// The program and its arguments. With none, the container only holds its room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The folder to run in, if the node has it. Default: a folder of the container's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    /// Sent one grace period before the container's reservation or time limit ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice_signal: Option<Signal>,
}

impl Default for Ask {
    fn default() -> Self {
        Self {
            name: Tag::MAIN,
            resources: Resources::default(),
            containers: 1,
            gang: None,
            priority: 0,
            hosts: Vec::new(),
            racks: Vec::new(),
            strict: false,
            avoid: BTreeSet::new(),
            labels: Labels::new(),
            tags: BTreeSet::new(),
            constraint: None,
            tries: None,
            command: Vec::new(),
            env: BTreeMap::new(),
            directory: None,
            notice_signal: None,
        }
    }
}

impl Ask {
    pub fn new(resources: Resources, containers: u32) -> Self {
        Self { resources, containers, ..Self::default() }
    }

    pub fn names_places(&self) -> bool {
        !self.hosts.is_empty() || !self.racks.is_empty()
    }

    /// Bounds all asks of an attempt together, given their length as JSON.
    pub fn check_total(field: &str, length: usize) -> Result<(), Invalid> {
        if length > MAX_TOTAL_BYTES {
            let most = MAX_TOTAL_BYTES >> 20;
            let detail =
                format!("an attempt's asks may have at most {most} MiB, written out as JSON");
            return Err(Invalid::new(field, detail));
        }
        Ok(())
    }

    pub fn check(&self) -> Result<(), Invalid> {
        if self.resources.is_zero() {
            return Err(Invalid::new("resources", "ask for more than zero of some resource"));
        }
        if let Some(gang) =
            self.gang.filter(|gang| *gang == 0 || !self.containers.is_multiple_of(*gang))
        {
            return Err(Invalid::new(
                "gang",
                format!("{} containers do not make whole gangs of {gang}", self.containers),
            ));
        }
        if self.strict && !self.names_places() {
            return Err(Invalid::new("strict", "name the hosts or racks to keep to"));
        }
        let environment = self.env.iter().flat_map(|(name, value)| [("env", name), ("env", value)]);
        let texts = self
            .command
            .iter()
            .map(|word| ("command", word))
            .chain(environment)
            .chain(self.directory.iter().map(|path| ("directory", path)));
        if let Some((field, _)) = texts.clone().find(|(_, text)| text.contains('\0')) {
            return Err(Invalid::new(
                field,
                "holds a NUL character, which no program can be given",
            ));
        }
        if self.env.keys().any(|name| name.is_empty() || name.contains('=')) {
            return Err(Invalid::new("env", "a variable needs a name, with no '=' in it"));
        }
        if self.directory.as_ref().is_some_and(|path| !path.starts_with('/')) {
            return Err(Invalid::new("directory", "must be an absolute path"));
        }
        let limits = [
            ("containers", self.containers as usize, MAX_CONTAINERS as usize, "containers"),
            ("gang", self.gang.unwrap_or(1) as usize, MAX_GANG as usize, "containers in a gang"),
            (
                "hosts",
                self.hosts.len() + self.racks.len() + self.avoid.len(),
                MAX_PLACES,
                "hosts and racks",
            ),
            ("tags", self.tags.len(), MAX_TAGS, "tags"),
            ("labels", self.labels.len(), MAX_TAGS, "labels"),
            (
                "command",
                texts.map(|(_, text)| text.len() + 1).sum(),
                MAX_LAUNCH_BYTES,
                "bytes of command and environment",
            ),
        ];
        match limits.into_iter().find(|(_, count, most, _)| count > most) {
            Some((field, _, most, unit)) => {
                Err(Invalid::new(field, format!("an ask may have at most {most} {unit}")))
            }
            None => Ok(()),
        }
    }
}
