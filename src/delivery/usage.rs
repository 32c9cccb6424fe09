//! What becomes of one slot: how much of it is asked for and delivered, and whether it lies idle.

use super::amounts::Amounts;
use crate::model::{Duration, Timestamp};

/// What a target sees of a slot at one instant.
#[derive(Debug, Clone, Default)]
pub struct Reading<A> {
    /// Nothing, while it is not open.
    pub owed: A,
    /// What its work has or waits for.
    pub asked: A,
    /// What its work has.
    pub delivered: A,
    /// Whether work waits that `asked` does not count, because it fits none of the containers.
    pub has_misfits: bool,
    /// The plan's idle rule.
    pub idle_limit: Option<Duration>,
}

/// The readings of one slot so far.
#[derive(Debug, Default)]
pub struct Usage<A> {
    recorded: Option<Record<A>>,
    idle_since: Option<Timestamp>,
    is_warned: bool,
    release_at: Option<Timestamp>,
}

/// How much of what a slot is owed its work asks for, and has.
#[derive(Debug, Clone, PartialEq)]
pub struct Record<A> {
    pub asked: A,
    pub delivered: A,
}

/// What a reading calls for.
#[derive(Debug)]
pub struct Findings<A> {
    /// To be put on record, if it differs from the last.
    pub record: Option<Record<A>>,
    /// If its owner is to be warned now: when the slot will be released.
    pub warning: Option<Timestamp>,
    /// When the idle rule needs another reading.
    pub due: Option<Timestamp>,
}

impl<A: Amounts> Usage<A> {
    pub fn note(&mut self, reading: &Reading<A>, now: Timestamp) -> Findings<A> {
        let mut findings = Findings { record: self.record(reading), warning: None, due: None };
        let is_idle = reading.owed.has_any() && !reading.asked.has_any() && !reading.has_misfits;
        match reading.idle_limit {
            Some(limit) if is_idle => self.count_idle_time(limit, &mut findings, now),
            _ => *self = Self { recorded: self.recorded.take(), ..Self::default() },
        }
        findings
    }

    /// Whether it has been idle for as long as its plan allows.
    pub fn is_to_be_released(&self, now: Timestamp) -> bool {
        self.release_at.is_some_and(|release| release <= now)
    }

    /// What it is owed and asks for, but does not have.
    pub fn undelivered(&self) -> A {
        self.recorded.as_ref().map(|last| last.asked.above(&last.delivered)).unwrap_or_default()
    }

    fn record(&mut self, reading: &Reading<A>) -> Option<Record<A>> {
        let record = Record {
            asked: reading.asked.at_most(&reading.owed),
            delivered: reading.delivered.at_most(&reading.owed),
        };
        let is_news = match &self.recorded {
            Some(last) => *last != record,
            None => reading.owed.has_any(),
        };
        is_news.then(|| self.recorded.insert(record).clone())
    }

    fn count_idle_time(&mut self, limit: Duration, findings: &mut Findings<A>, now: Timestamp) {
        let since = *self.idle_since.get_or_insert(now);
        let half_way = since + Duration::from_millis(limit.millis() / 2);
        let release = since + limit;
        if half_way <= now && !self.is_warned {
            self.is_warned = true;
            findings.warning = Some(release);
        }
        self.release_at = Some(release);
        findings.due = [half_way, release].into_iter().find(|at| *at > now);
    }
}
