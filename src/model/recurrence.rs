//! How a request repeats.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Clocks, Duration, Interval, Invalid, Label, RuleText, Schedule, Terms, Timestamp};

const MAX_EXCEPTIONS: usize = 1000;

/// Repeats the request's window. An occurrence is known by its key, which is when its window opens
/// by this rule. With neither `count` nor `until`, the series goes on until it is cancelled.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recurrence {
    /// A fixed period. Give this or `rule`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Duration>,
    /// An iCalendar rule such as `FREQ=WEEKLY;BYDAY=MO,WE`, counted from `earliest_start`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleText>,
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
    pub moves: BTreeMap<Timestamp, Window>,
}

/// When one occurrence may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

impl From<Interval> for Window {
    fn from(interval: Interval) -> Self {
        Self { earliest_start: interval.start, deadline: interval.end }
    }
}

impl Recurrence {
    /// Returns its schedule.
    pub fn check(&self, first: Timestamp, clocks: Option<Clocks>) -> Result<Schedule, Invalid> {
        let schedule = Schedule::new(self, first, clocks)?;
        if schedule.next(first).is_none() {
            return Err(Invalid::new("recurrence", "has no occurrence from `earliest_start` on"));
        }
        if self.skip.len() + self.moves.len() > MAX_EXCEPTIONS {
            let detail = format!("at most {MAX_EXCEPTIONS} occurrences may be skipped or moved");
            return Err(Invalid::new("recurrence.skip", detail));
        }
        let skipped = self.skip.iter().map(|key| ("recurrence.skip", key));
        for (field, key) in skipped.chain(self.moves.keys().map(|key| ("recurrence.move", key))) {
            if !schedule.has(*key) {
                let next = schedule.next(*key);
                let next = next.map(|next| format!("; the next is {next}")).unwrap_or_default();
                return Err(Invalid::new(field, format!("no occurrence has the key {key}{next}")));
            }
        }
        match self.skip.iter().find(|key| self.moves.contains_key(key)) {
            Some(key) => Err(Invalid::new("recurrence.move", format!("{key} is also skipped"))),
            None => Ok(schedule),
        }
    }

    /// Whether it has the same keys, as far as both go.
    pub fn repeats_like(&self, other: &Self) -> bool {
        let endless = |recurrence: &Self| recurrence.rule.as_ref().map(RuleText::without_end);
        (self.every, endless(self), &self.time_zone)
            == (other.every, endless(other), &other.time_zone)
    }

    pub fn has_same_keys(&self, other: &Self) -> bool {
        (self.every, &self.rule, &self.time_zone, self.count, self.until)
            == (other.every, &other.rule, &other.time_zone, other.count, other.until)
    }

    /// Makes it open-ended, however its end was given.
    pub fn forget_end(&mut self) {
        self.count = None;
        self.until = None;
        if let Some(rule) = &mut self.rule
            && let Ok(endless) = rule.without_end().parse()
        {
            *rule = endless;
        }
    }

    /// Skips an occurrence, or gives it a window of its own.
    pub fn except(&mut self, key: Timestamp, window: Option<Window>) {
        self.reinstate(key);
        if let Some(window) = window {
            self.moves.insert(key, window);
        } else {
            self.skip.insert(key);
        }
    }

    pub fn reinstate(&mut self, key: Timestamp) {
        self.skip.remove(&key);
        self.moves.remove(&key);
    }
}

impl RuleText {
    /// Whether it has a `COUNT` or an `UNTIL`.
    pub fn has_end(&self) -> bool {
        self.parts().any(is_end)
    }

    fn without_end(&self) -> String {
        self.parts().filter(|part| !is_end(part)).join(";").to_ascii_uppercase()
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        let parts = self.as_str().rsplit(':').next().unwrap_or_default().split(';');
        parts.map(str::trim).filter(|part| !part.is_empty())
    }
}

fn is_end(part: &str) -> bool {
    let name = part.split('=').next().unwrap_or_default().trim();
    name.eq_ignore_ascii_case("COUNT") || name.eq_ignore_ascii_case("UNTIL")
}

impl Terms {
    /// By its zone's present data.
    pub fn schedule(&self) -> Result<Option<Schedule>, Invalid> {
        self.recurrence.as_ref().map(|rule| rule.check(self.earliest_start, None)).transpose()
    }

    pub fn is_skipped(&self, key: Timestamp) -> bool {
        self.recurrence.as_ref().is_some_and(|recurrence| recurrence.skip.contains(&key))
    }

    /// The window of its own that an occurrence has been given.
    pub fn moved(&self, key: Timestamp) -> Option<Interval> {
        self.recurrence.as_ref()?.moves.get(&key).map(|window| (*window).into())
    }

    /// Whether the occurrence is neither skipped nor moved.
    pub fn is_regular(&self, key: Timestamp) -> bool {
        !self.is_skipped(key) && self.moved(key).is_none()
    }

    pub fn moves(&self) -> impl DoubleEndedIterator<Item = (Timestamp, Interval)> {
        let moves = self.recurrence.iter().flat_map(|recurrence| &recurrence.moves);
        moves.map(|(key, window)| (*key, Interval::from(*window)))
    }

    pub fn exceptions(&self) -> impl Iterator<Item = Timestamp> {
        self.recurrence.iter().flat_map(|r| r.skip.iter().chain(r.moves.keys())).copied()
    }

    /// The window of an occurrence that has not been moved. A rule's closes by the clock, unless
    /// the stages need more time than that leaves.
    pub fn regular_window(&self, schedule: &Schedule, key: Timestamp) -> Interval {
        let exact = Interval::starting(key, self.window().length());
        if schedule.clocks().is_none() || self.is_exact() {
            return exact;
        }
        let close = schedule.after(key, schedule.between(self.earliest_start, self.deadline));
        Interval::new(key, close.max(key + self.least_time()))
    }

    /// Whether its window is as long as it is when the clocks do not change.
    pub fn has_usual_window(&self, schedule: &Schedule, key: Timestamp) -> bool {
        if schedule.clocks().is_none() || self.is_exact() {
            return true;
        }
        let usual = schedule.between(self.earliest_start, self.deadline).max(self.least_time());
        self.regular_window(schedule, key).length() == usual
    }

    /// One occurrence, as the terms of a one-off.
    pub fn once_within(&self, window: Interval) -> Self {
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
