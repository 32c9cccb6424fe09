//! Where the occurrences of a reservation lie. A one-off has just one.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{
    Allocation, Clocks, Duration, Interval, MAX_OCCURRENCES, MAX_PLACEMENTS, Placement,
    Reservation, Schedule, Status, Timestamp,
};

/// What a recurring reservation has besides its allocation, which is the pattern that its
/// occurrences repeat. Nothing here grows as the horizon moves on.
#[derive(Debug, Clone)]
pub struct Series {
    pub schedule: Arc<Schedule>,
    /// The key of the occurrence that the pattern is for. Earlier ones do not follow it.
    pub since: Timestamp,
    /// Those that differ from the pattern: moved, on other nodes, at risk, or cut short.
    apart: BTreeMap<Timestamp, Occurrence>,
    /// None of those lies further from its key.
    reach: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Occurrence {
    pub key: Timestamp,
    pub allocation: Allocation,
    pub at_risk: bool,
}

impl PartialEq for Series {
    fn eq(&self, other: &Self) -> bool {
        (self.since, &self.apart) == (other.since, &other.apart)
    }
}

impl Eq for Series {}

impl Occurrence {
    pub fn span(&self) -> Interval {
        Placement::span(&self.allocation).unwrap_or(Interval::new(self.key, self.key))
    }

    pub fn has_begun(&self, now: Timestamp) -> bool {
        self.span().start < now
    }

    /// The same for another key, and exactly as much later.
    pub fn repeated_at(&self, key: Timestamp) -> Self {
        Self { key, allocation: shifted(&self.allocation, key - self.key), at_risk: self.at_risk }
    }

    /// What of it lies before the instant.
    pub fn until(mut self, instant: Timestamp) -> Self {
        self.allocation.retain(|placement| placement.start < instant);
        self.allocation.iter_mut().for_each(|placement| placement.end = placement.end.min(instant));
        self
    }
}

fn shifted(allocation: &Allocation, by: Duration) -> Allocation {
    let later =
        |one: &Placement| Placement { start: one.start + by, end: one.end + by, ..one.clone() };
    allocation.iter().map(later).collect()
}

impl Reservation {
    /// Those that lie in the interval, in no particular order. There may be no end to them.
    pub fn occurrences(&self, interval: Interval) -> impl Iterator<Item = Occurrence> {
        self.occurrences_among(Interval::ALWAYS, interval)
    }

    /// The same, and for a series only those with these keys.
    pub fn occurrences_among(
        &self,
        keys: Interval,
        interval: Interval,
    ) -> impl Iterator<Item = Occurrence> {
        let only = self.series.is_none().then(|| self.whole());
        let end = self.cut_off();
        let during = interval.until(end);
        let all = self.apart_near(keys, during).cloned().chain(self.regular(keys, during));
        let all = only.into_iter().chain(all.map(move |one| one.until(end)));
        all.filter(move |one| one.span().overlaps(interval))
    }

    /// The occurrences that differ from the pattern, by key.
    pub fn apart(&self) -> impl Iterator<Item = &Occurrence> {
        self.series.iter().flat_map(|series| series.apart.values())
    }

    pub fn apart_at(&self, key: Timestamp) -> Option<&Occurrence> {
        self.series.as_ref()?.apart.get(&key)
    }

    /// Whether two versions can differ only in their exceptions, and in what they have apart.
    pub fn has_pattern_of(&self, other: &Self) -> bool {
        let (Some(one), Some(another)) = (&self.series, &other.series) else { return false };
        self.terms.is_placed_like(&other.terms)
            && self.allocation == other.allocation
            && self.status.is_cancelled() == other.status.is_cancelled()
            && (one.since, one.schedule.clocks()) == (another.since, another.schedule.clocks())
    }

    /// The instant after which a cancelled series has nothing.
    fn cut_off(&self) -> Timestamp {
        if self.status.is_cancelled() { self.updated_at } else { Timestamp::MAX }
    }

    /// The only occurrence of a one-off.
    pub fn whole(&self) -> Occurrence {
        let allocation = self.allocation.clone();
        Occurrence { key: self.terms.earliest_start, allocation, at_risk: self.status.is_at_risk() }
    }

    fn apart_near(&self, keys: Interval, interval: Interval) -> impl Iterator<Item = &Occurrence> {
        self.series.iter().flat_map(move |series| {
            let near = Interval::new(interval.start - series.reach, interval.end + series.reach);
            let Interval { start, end } = near.within(keys);
            series.apart.range(start..end.max(start)).map(|(_, one)| one)
        })
    }

    /// Those that follow the pattern, in order.
    fn regular(&self, keys: Interval, interval: Interval) -> impl Iterator<Item = Occurrence> {
        self.series.iter().flat_map(move |series| {
            let pattern = self.pattern();
            // Both the pattern and an occurrence may lie across a change of the clocks.
            let sway = series.schedule.clocks().map(Clocks::sway).unwrap_or_default().times(2);
            let near = Interval::new(
                interval.start - (pattern.end - series.since) - sway + Duration::TICK,
                interval.end - (pattern.start - series.since) + sway,
            );
            let keys = series.schedule.keys(near.within(keys).since(series.since));
            keys.filter(|key| self.follows_pattern(*key)).map(|key| self.by_pattern(key))
        })
    }

    fn follows_pattern(&self, key: Timestamp) -> bool {
        let is_apart = |series: &Series| key < series.since || series.apart.contains_key(&key);
        !self.series.as_deref().is_some_and(is_apart) && !self.terms.is_skipped(key)
    }

    /// Where an occurrence may run. One that is not moved always has time for the pattern.
    pub fn window_of(&self, key: Timestamp) -> Interval {
        let Some(series) = &self.series else { return self.terms.window() };
        self.terms.moved(key).unwrap_or_else(|| {
            let window = self.terms.regular_window(&series.schedule, key);
            window.hull(Interval::starting(key, self.pattern().length()))
        })
    }

    fn pattern(&self) -> Interval {
        Placement::span(&self.allocation).expect("a series has a pattern")
    }

    /// How much later than the pattern an occurrence comes. That of a rule starts at the same
    /// time by the clock, or sooner if it would else end after its window.
    fn shift(&self, series: &Series, key: Timestamp) -> Duration {
        let Series { schedule, since, .. } = series;
        if schedule.clocks().is_none() || key == *since {
            return key - *since;
        }
        let pattern = self.pattern();
        if pattern.start == *since {
            return key - *since;
        }
        let by_clock = schedule.after(key, schedule.between(*since, pattern.start));
        let latest = self.terms.regular_window(schedule, key).end - pattern.length();
        by_clock.min(latest).max(key) - pattern.start
    }

    /// Where the pattern would put that occurrence.
    pub fn by_pattern(&self, key: Timestamp) -> Occurrence {
        let by = self.series.as_ref().map_or(Duration::ZERO, |series| self.shift(series, key));
        Occurrence { key, allocation: shifted(&self.allocation, by), at_risk: false }
    }

    pub fn occurrence(&self, key: Timestamp) -> Option<Occurrence> {
        self.occurrences_among(Interval::starting(key, Duration::TICK), Interval::ALWAYS).next()
    }

    /// Those in the interval, by start.
    pub fn occurrences_in_order(&self, interval: Interval) -> impl Iterator<Item = Occurrence> {
        let end = self.cut_off();
        let during = interval.until(end);
        let order = |one: &Occurrence| (one.span().start, one.key);
        let mut apart: Vec<_> = self.apart_near(Interval::ALWAYS, during).collect();
        apart.sort_by_cached_key(|one| order(one));
        let all = apart
            .into_iter()
            .cloned()
            .merge_by(self.regular(Interval::ALWAYS, during), move |a, b| order(a) <= order(b));
        let only = self.series.is_none().then(|| self.whole());
        let all = only.into_iter().chain(all.map(move |one| one.until(end)));
        all.filter(move |one| one.span().overlaps(interval))
    }

    /// The first start of an occurrence from that instant on.
    pub fn next_start(&self, since: Timestamp) -> Option<Timestamp> {
        if self.status.is_cancelled() {
            return None;
        }
        let later = Interval::ALWAYS.since(since);
        let starts = |one: &Occurrence| Some(one.span().start).filter(|start| *start >= since);
        let next = match &self.series {
            None => self.allocation.first().map(|first| first.start).filter(|at| *at >= since),
            Some(_) => self.regular(Interval::ALWAYS, later).find_map(|one| starts(&one)),
        };
        let sooner = self.apart_near(Interval::ALWAYS, later.until(next.unwrap_or(later.end)));
        sooner.filter_map(starts).chain(next).min()
    }

    /// An occurrence, as a one-off in its own window.
    pub fn alone(&self, occurrence: Occurrence) -> Self {
        let status = match self.status {
            Status::Granted | Status::AtRisk => Status::placed(occurrence.at_risk),
            other => other,
        };
        Self {
            terms: self.terms.once_within(self.window_of(occurrence.key)),
            span: occurrence.span(),
            allocation: occurrence.allocation,
            status,
            series: None,
            reason: None,
            ..*self
        }
    }

    /// Makes it a series in which all but the `others` repeat the pattern.
    pub fn set_pattern(
        &mut self,
        schedule: Arc<Schedule>,
        pattern: Occurrence,
        others: impl IntoIterator<Item = Occurrence>,
    ) {
        let since = pattern.key;
        let apart = BTreeMap::new();
        let reach = Duration::ZERO;
        self.series = Some(Series { schedule, since, apart, reach }.into());
        self.allocation = pattern.allocation;
        others.into_iter().for_each(|other| self.set_occurrence(other));
    }

    /// For a schedule that differs from the old one only in its end.
    pub fn set_schedule(&mut self, schedule: Arc<Schedule>) {
        if let Some(series) = &mut self.series {
            series.schedule = schedule;
        }
    }

    pub fn set_occurrence(&mut self, occurrence: Occurrence) {
        let key = occurrence.key;
        self.forget_occurrence(key);
        let is_on_schedule = self.series.as_ref().is_some_and(|series| series.schedule.has(key));
        let is_usual =
            is_on_schedule && self.follows_pattern(key) && occurrence == self.by_pattern(key);
        if !is_usual {
            self.set_apart(occurrence);
        }
    }

    /// Keeps an occurrence apart, even if it is what the pattern gives.
    pub fn set_apart(&mut self, occurrence: Occurrence) {
        let key = occurrence.key;
        let span = occurrence.span();
        if let Some(series) = &mut self.series {
            series.reach = series.reach.max(span.end - key).max(key - span.start);
            series.apart.insert(key, occurrence);
        }
    }

    /// Leaves an occurrence to the pattern.
    pub fn forget_occurrence(&mut self, key: Timestamp) {
        if let Some(series) = &mut self.series {
            series.apart.remove(&key);
        }
    }

    /// Whether a series has far more within some stretch of that length than a new one may. The
    /// slack is for one that has gained nodes, or whose plan has got a longer horizon.
    pub fn is_too_dense(&self, length: Duration, since: Timestamp) -> bool {
        const SLACK: usize = 4;
        self.series.as_ref().is_some_and(|series| {
            let most = MAX_OCCURRENCES.min(MAX_PLACEMENTS / self.allocation.len());
            series.schedule.has_more_than(SLACK * most, length, since)
        })
    }

    /// How many placements it holds in memory and in the tables.
    pub fn placements(&self) -> usize {
        self.allocation.len() + self.apart().map(|one| one.allocation.len()).sum::<usize>()
    }

    /// Whether some gang has begun and not ended.
    pub fn is_running(&self, now: Timestamp) -> bool {
        let current = self.occurrences(Interval::starting(now, Duration::TICK));
        current.flat_map(|one| one.allocation).any(|placement| placement.is_running(now))
    }

    /// Whether an occurrence that is not over has lost its room.
    pub fn is_at_risk(&self, now: Timestamp) -> bool {
        if self.series.is_none() {
            return self.status.is_at_risk();
        }
        !self.status.is_cancelled() && self.apart().any(|one| one.at_risk && now < one.span().end)
    }

    /// Brings the span and the risk of a series in line with its occurrences.
    pub fn sum_up(&mut self, now: Timestamp) {
        let Some(series) = &self.series else { return };
        if self.status.is_cancelled() {
            return;
        }
        let first = self.regular(Interval::ALWAYS, Interval::ALWAYS).next().map(|one| one.span());
        let last = match series.schedule.backwards() {
            None => Some(Interval::new(Timestamp::LAST, Timestamp::LAST)),
            Some(keys) => {
                let mut keys = keys.take_while(|key| *key >= series.since);
                keys.find(|key| self.follows_pattern(*key)).map(|key| self.by_pattern(key).span())
            }
        };
        let spans = self.apart().map(Occurrence::span).chain(first).chain(last);
        self.span = spans.reduce(Interval::hull).unwrap_or(Interval::new(now, now));
        self.status = Status::placed(self.is_at_risk(now));
    }
}
