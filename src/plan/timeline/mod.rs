//! Amounts over time: a step function with one column for each resource.
//!
//! A sorted array is the fastest thing for a small plan, but a change to a large one moves half
//! of it. So the steps lie in the short arrays of a wide tree. A branch knows the lowest and
//! highest amount below each child, which lets a search skip it, and keeps an addition that
//! covers a whole child to itself. Cost follows the steps that a query touches and the logarithm
//! of the rest. Copies share their nodes, and a change copies only those on its way down.

mod builder;
mod node;
#[cfg(test)]
mod tests;

use std::{ops::ControlFlow, sync::Arc};

use smallvec::{SmallVec, smallvec};

pub use self::builder::Builder;
use self::node::Node;
use super::{demand::Demand, direction::Direction};
use crate::model::{Amount, Duration, Interval, Timestamp};

/// One amount for each column.
pub type Amounts = SmallVec<[Amount; 4]>;

const USUAL_WIDTH: usize = 32;

pub type Timeline = Tree<USUAL_WIDTH>;

/// A timeline whose nodes have at most `WIDTH` entries.
#[derive(Debug, Clone)]
pub struct Tree<const WIDTH: usize> {
    root: Arc<Node<WIDTH>>,
}

impl<const WIDTH: usize> Tree<WIDTH> {
    /// Zero at all times.
    pub fn new(columns: usize) -> Self {
        let mut root = Node::empty(columns);
        root.push_step(Timestamp::MIN, &[]);
        Self { root: root.into() }
    }

    pub fn columns(&self) -> usize {
        self.root.columns()
    }

    /// Whether it is a copy of the other, and neither has been changed since.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.root, &other.root)
    }

    /// Adds `demand` so many times; a negative count takes it away.
    #[inline]
    pub fn add(&mut self, interval: Interval, demand: &Demand, count: i64) {
        if !interval.is_empty() {
            let root = Arc::make_mut(&mut self.root);
            root.add(Timestamp::MAX, interval, demand, count);
            root.reroot();
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    pub fn subtract_all(&mut self, other: &Self) {
        self.add_times(other, -1);
    }

    fn add_times(&mut self, other: &Self, count: i64) {
        for (step, amounts) in other.steps(Interval::ALWAYS, usize::MAX) {
            self.add(step, &amounts.into_iter().enumerate().collect(), count);
        }
    }

    /// From the first instant of the window at which a column is below zero, to the last.
    pub fn overdrawn(&self, window: Interval) -> Option<Interval> {
        let short = |column| self.short_stretches((column, 0), window, usize::MAX);
        (0..self.root.columns()).flat_map(short).reduce(Interval::hull)
    }

    /// Frees the steps before `instant`. What is then read of that time means nothing.
    pub fn forget_before(&mut self, instant: Timestamp) {
        let root = Arc::make_mut(&mut self.root);
        root.forget_before(instant);
        root.reroot();
    }

    /// Fetches the steps of an interval into the cache, if the timeline is so large that they may
    /// not be there.
    #[inline]
    pub fn warm(&self, interval: Interval) {
        if self.root.is_deep() && !interval.is_empty() {
            self.root.warm(interval);
        }
    }

    /// The lowest amount of one column in an interval that is not empty.
    pub fn least(&self, interval: Interval, column: usize) -> Amount {
        self.root.least(Timestamp::MAX, interval, column)
    }

    /// How many of `size` fit all through the interval.
    pub fn how_many(&self, interval: Interval, size: &Demand) -> u32 {
        self.parts(interval, size, 1).try_into().unwrap_or(u32::MAX)
    }

    /// The same in so many parts of `size`, but 0 if not even one whole fits.
    #[inline]
    pub fn parts(&self, interval: Interval, size: &Demand, parts: Amount) -> Amount {
        let fewest = size.iter().try_fold(Amount::MAX, |fewest, &(column, each)| {
            let least = self.least(interval, column);
            (least >= each).then(|| fewest.min(least.saturating_mul(parts) / each))
        });
        fewest.unwrap_or(0)
    }

    pub fn amounts_at(&self, instant: Timestamp) -> Amounts {
        let mut amounts = smallvec![0; self.columns()];
        self.root.add_up(instant, &mut amounts);
        amounts
    }

    /// The first slot of the window, going that way, in which every column has what `need` lists.
    #[inline]
    pub fn first_fit(
        &self,
        need: &Demand,
        length: Duration,
        window: Interval,
        direction: Direction,
    ) -> Option<Interval> {
        self.first_fit_since(Timestamp::MIN, need, length, window, direction)
    }

    /// The same, where anything fits before `since`.
    #[inline]
    pub fn first_fit_since(
        &self,
        since: Timestamp,
        need: &Demand,
        length: Duration,
        window: Interval,
        direction: Direction,
    ) -> Option<Interval> {
        let mut slot = direction.first_slot(window, length)?;
        let mut watched = slot.since(since);
        let mut slide = |short: Interval| {
            slot = direction.first_slot(direction.past(short.since(since), window), length)?;
            Some(slot.since(since))
        };
        let walked = self.root.walk(Timestamp::MAX, need, direction, &mut watched, &mut slide);
        walked.is_continue().then_some(slot)
    }

    /// The first stretches of the window, `most` at most, in which one column is below `need`.
    pub fn short_stretches(
        &self,
        (column, need): (usize, Amount),
        window: Interval,
        most: usize,
    ) -> Vec<Interval> {
        let mut stretches: Vec<Interval> = Vec::new();
        let mut note = |short: Interval| {
            let short = short.within(window);
            match stretches.last_mut() {
                Some(last) if last.end == short.start => last.end = short.end,
                _ => stretches.push(short),
            }
            (stretches.len() <= most).then_some(window.since(short.end))
        };
        let need = smallvec![(column, need)];
        let _ =
            self.root.walk(Timestamp::MAX, &need, Direction::Forward, &mut { window }, &mut note);
        stretches.truncate(most);
        stretches
    }

    /// The steps that cover the interval, equal neighbours merged. It stops after `most`.
    pub fn steps(&self, interval: Interval, most: usize) -> Vec<(Interval, Amounts)> {
        let mut steps: Vec<(Interval, Amounts)> = Vec::new();
        let nothing = smallvec![0; self.root.columns()];
        let _ = self.root.visit(Timestamp::MAX, interval, &nothing, &mut |step, amounts| {
            let full = steps.len() == most;
            match steps.last_mut() {
                Some(last) if last.1 == amounts => last.0.end = step.end,
                _ if full => return ControlFlow::Break(()),
                _ => steps.push((step, amounts)),
            }
            ControlFlow::Continue(())
        });
        steps
    }

    /// The amounts at an instant, and when they next change.
    pub fn at(&self, instant: Timestamp) -> (Amounts, Timestamp) {
        let (step, amounts) = self.steps(Interval::ALWAYS.since(instant), 1).remove(0);
        (amounts, step.end)
    }
}
