//! How a request repeats.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Duration, Interval, Invalid, Label, Schedule, Terms, Timestamp};

const MAX_EXCEPTIONS: usize = 1000;

/// Repeats the request's window. An occurrence is known by its key, which is when its window opens
/// by this rule. With neither `count` nor `until`, the series goes on until it is cancelled.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recurrence {
    /// A fixed period. Give this or `rule`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Duration>,
    /// An iCalendar rule such as `FREQ=WEEKLY;BYDAY=MO,WE`, counted from `earliest_start`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Label>,
    /// The zone whose clocks the rule follows, such as `Europe/Berlin`. Default: UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<Label>,
    /// How many occurrences there are, the skipped ones included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    /// No occurrence's window opens after this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The keys of occurrences that are left out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skip: BTreeSet<Timestamp>,
    /// By key, the occurrences that have a window of their own.
    #[serde(rename = "move", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Window>)]
    pub moves: BTreeMap<Timestamp, Window>,
}

/// When one occurrence may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub earliest_start: Timestamp,
    pub deadline: Timestamp,
}

impl From<Window> for Interval {
    fn from(window: Window) -> Self {
        Self::new(window.earliest_start, window.deadline)
    }
}

impl Recurrence {
    /// Returns its schedule.
    pub(super) fn check(&self, first: Timestamp) -> Result<Schedule, Invalid> {
        let schedule = Schedule::new(self, first)?;
        if self.skip.len() + self.moves.len() > MAX_EXCEPTIONS {
            let detail = format!("at most {MAX_EXCEPTIONS} occurrences may be skipped or moved");
            return Err(Invalid::new("recurrence.skip", detail));
        }
        let skipped = self.skip.iter().map(|key| ("recurrence.skip", key));
        for (field, key) in skipped.chain(self.moves.keys().map(|key| ("recurrence.move", key))) {
            if !schedule.has(*key) {
                let next = schedule.keys(Interval::ALWAYS.since(*key)).next();
                let next = next.map(|next| format!("; the next is {next}")).unwrap_or_default();
                return Err(Invalid::new(field, format!("no occurrence has the key {key}{next}")));
            }
        }
        match self.skip.iter().find(|key| self.moves.contains_key(key)) {
            Some(key) => Err(Invalid::new("recurrence.move", format!("{key} is also skipped"))),
            None => Ok(schedule),
        }
    }

    pub(super) fn has_same_rule(&self, other: &Self) -> bool {
        (self.every, &self.rule, &self.time_zone, self.count, self.until)
            == (other.every, &other.rule, &other.time_zone, other.count, other.until)
    }

    /// Skips an occurrence, or gives it a window of its own.
    pub fn except(&mut self, key: Timestamp, window: Option<Window>) {
        self.reinstate(key);
        self.skip.extend(window.is_none().then_some(key));
        self.moves.extend(window.map(|window| (key, window)));
    }

    pub fn reinstate(&mut self, key: Timestamp) {
        self.skip.remove(&key);
        self.moves.remove(&key);
    }
}

impl Terms {
    pub fn schedule(&self) -> Result<Option<Schedule>, Invalid> {
        self.recurrence.as_ref().map(|rule| rule.check(self.earliest_start)).transpose()
    }

    /// Whether the occurrence is neither skipped nor moved.
    pub fn is_regular(&self, key: Timestamp) -> bool {
        let is_exception = |r: &Recurrence| r.skip.contains(&key) || r.moves.contains_key(&key);
        !self.recurrence.as_deref().is_some_and(is_exception)
    }

    pub fn moves(&self) -> impl DoubleEndedIterator<Item = (Timestamp, Interval)> {
        let moves = self.recurrence.iter().flat_map(|recurrence| &recurrence.moves);
        moves.map(|(key, window)| (*key, Interval::from(*window)))
    }

    pub fn exceptions(&self) -> impl Iterator<Item = Timestamp> {
        self.recurrence.iter().flat_map(|r| r.skip.iter().chain(r.moves.keys())).copied()
    }

    /// The window of an occurrence, unless it is skipped.
    pub fn window_of(&self, key: Timestamp) -> Option<Interval> {
        let regular = Interval::starting(key, self.window().length());
        let Some(recurrence) = &self.recurrence else { return Some(regular) };
        let window = recurrence.moves.get(&key).map_or(regular, |moved| (*moved).into());
        (!recurrence.skip.contains(&key)).then_some(window)
    }

    /// One occurrence, as the terms of a one-off.
    pub fn of_occurrence(&self, key: Timestamp) -> Self {
        let window = self.window_of(key).unwrap_or(Interval::new(key, key));
        Self {
            plan: self.plan.clone(),
            name: self.name.clone(),
            owner: self.owner.clone(),
            earliest_start: window.start,
            deadline: window.end,
            stages: self.stages.clone(),
            shared_with: Vec::new(),
            namespace: self.namespace.clone(),
            recurrence: None,
            ..*self
        }
    }
}
