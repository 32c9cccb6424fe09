//! The tree behind a timeline. Methods are told where the node's time ends; only its parent knows.

use std::{
    hint::black_box,
    iter::successors,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use super::Amounts;
use crate::{
    model::{Amount, Interval, Timestamp},
    plan::{demand::Demand, direction::Direction},
};

/// A leaf's entries are steps; a branch's are children.
#[derive(Debug, Clone)]
pub struct Node<const WIDTH: usize> {
    len: usize,
    starts: [Timestamp; WIDTH],
    /// In a leaf, a row for each column. In a branch three: see [`LOW`], [`HIGH`] and [`OWED`].
    rows: Box<[[Amount; WIDTH]]>,
    children: Vec<Arc<Self>>,
}

/// The extremes below a child, with what it is owed counted in.
const LOW: usize = 0;
const HIGH: usize = 1;
/// What has been added to all of a child's time, but not yet passed down to it.
const OWED: usize = 2;

impl<const WIDTH: usize> Node<WIDTH> {
    /// One addition makes at most two new entries in a node, so this many always leave room.
    const MOST_ENTRIES: usize = WIDTH - 2;

    /// It must get an entry before it is part of a tree.
    pub fn empty(rows: usize) -> Self {
        Self {
            len: 0,
            starts: [Timestamp::MIN; WIDTH],
            rows: vec![[0; WIDTH]; rows].into(),
            children: Vec::new(),
        }
    }

    /// The branch over these children.
    pub fn above(children: Vec<Arc<Self>>) -> Self {
        let mut branch = Self::empty(3 * children[0].columns());
        branch.len = children.len();
        branch.children = children;
        for index in 0..branch.len {
            branch.starts[index] = branch.children[index].starts[0];
            branch.summarise_all(index);
        }
        branch
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds a last step to a leaf. Columns that the amounts leave out are zero.
    pub fn push_step(&mut self, start: Timestamp, amounts: &[Amount]) {
        self.starts[self.len] = start;
        for (row, amount) in self.rows.iter_mut().zip(amounts) {
            row[self.len] = *amount;
        }
        self.len += 1;
    }

    /// Whether the last step of a leaf has these amounts.
    pub fn ends_with(&self, amounts: &[Amount]) -> bool {
        self.len > 0
            && self.rows.iter().zip(amounts).all(|(row, amount)| row[self.len - 1] == *amount)
    }

    /// A child that no other copy of the timeline shares.
    #[inline]
    fn child_mut(&mut self, index: usize) -> &mut Self {
        Arc::make_mut(&mut self.children[index])
    }

    fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    pub fn columns(&self) -> usize {
        if self.is_leaf() { self.rows.len() } else { self.rows.len() / 3 }
    }

    #[inline]
    fn row(&self, column: usize, extreme: usize) -> &[Amount; WIDTH] {
        &self.rows[if self.is_leaf() { column } else { 3 * column + extreme }]
    }

    /// In a very large plan the lower nodes are rarely in the cache, and a search would wait for
    /// their lines one after another. This asks for those of a whole level at once.
    pub fn warm(&self, interval: Interval) {
        let touched = &self.children[self.overlapping(interval)];
        // Of many, a search mostly enters only the first and the last.
        let children =
            || touched.iter().step_by(if touched.len() > 8 { touched.len() - 1 } else { 1 });
        let lines = children().fold(0, |mut all, child| {
            for at in (0..WIDTH).step_by(8) {
                all |= child.starts[at].millis();
                child.rows.iter().take(3).for_each(|row| all |= row[at]);
            }
            child.children.iter().fold(all, |all, below| all | Arc::as_ptr(below) as i64)
        });
        black_box(lines);
        children().filter(|child| !child.is_leaf()).for_each(|child| child.warm(interval));
    }

    #[inline]
    pub fn is_deep(&self) -> bool {
        successors(Some(self), |node| node.children.first().map(Arc::as_ref)).nth(3).is_some()
    }

    /// The entry that holds an instant, or the nearest.
    #[inline]
    fn index(&self, instant: Timestamp) -> usize {
        self.starts[1..self.len].partition_point(|start| *start <= instant)
    }

    #[inline]
    fn entry(&self, index: usize, end: Timestamp) -> Interval {
        let next = if index + 1 < self.len { self.starts[index + 1] } else { end };
        Interval::new(self.starts[index], next)
    }

    #[inline]
    fn overlapping(&self, interval: Interval) -> Range<usize> {
        let after = self.starts[..self.len].partition_point(|start| *start < interval.end);
        self.index(interval.start)..after
    }

    /// Reports, in order, each entry within `watched` that lacks some of `need`. `on_short` says
    /// what to watch from then on, which must lie further along, or stops the walk.
    pub fn walk(
        &self,
        end: Timestamp,
        need: &Demand,
        direction: Direction,
        watched: &mut Interval,
        on_short: &mut impl FnMut(Interval) -> Option<Interval>,
    ) -> ControlFlow<()> {
        let (mut index, stride) = match direction {
            Direction::Forward => (self.index(watched.start), 1),
            Direction::Backward => (self.overlapping(*watched).end.wrapping_sub(1), -1),
        };
        while index < self.len {
            let entry = self.entry(index, end);
            if entry.within(*watched).is_empty() {
                break;
            }
            let below = |extreme| need.iter().any(|&(c, need)| self.row(c, extreme)[index] < need);
            if below(LOW) {
                if self.is_leaf() || below(HIGH) {
                    *watched =
                        on_short(entry).map_or(ControlFlow::Break(()), ControlFlow::Continue)?;
                } else {
                    let mut need = Demand::from_slice(need);
                    need.iter_mut().for_each(|(c, need)| *need -= self.row(*c, OWED)[index]);
                    self.children[index].walk(entry.end, &need, direction, watched, on_short)?;
                }
            }
            index = index.wrapping_add_signed(stride);
        }
        ControlFlow::Continue(())
    }

    pub fn least(&self, end: Timestamp, interval: Interval, column: usize) -> Amount {
        let lows = self.overlapping(interval).map(|index| {
            let entry = self.entry(index, end);
            if self.is_leaf() || interval.covers(entry) {
                return self.row(column, LOW)[index];
            }
            self.row(column, OWED)[index] + self.children[index].least(entry.end, interval, column)
        });
        lows.min().unwrap_or(Amount::MAX)
    }

    pub fn add_up(&self, instant: Timestamp, amounts: &mut Amounts) {
        let index = self.index(instant);
        amounts.iter_mut().enumerate().for_each(|(c, amount)| *amount += self.row(c, OWED)[index]);
        if let Some(child) = self.children.get(index) {
            child.add_up(instant, amounts);
        }
    }

    pub fn visit(
        &self,
        end: Timestamp,
        interval: Interval,
        owed: &Amounts,
        on_step: &mut impl FnMut(Interval, Amounts) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.overlapping(interval).try_for_each(|index| {
            let entry = self.entry(index, end);
            let sums = owed.iter().enumerate().map(|(c, owed)| owed + self.row(c, OWED)[index]);
            match self.children.get(index) {
                Some(child) => child.visit(entry.end, interval, &sums.collect(), on_step),
                None => on_step(entry.within(interval), sums.collect()),
            }
        })
    }

    pub fn add(&mut self, end: Timestamp, interval: Interval, demand: &Demand, count: i64) {
        if self.is_leaf() {
            let first = self.cut(interval.start);
            let after = if interval.end < end { self.cut(interval.end) } else { self.len };
            for &(column, each) in demand {
                self.rows[column][first..after].iter_mut().for_each(|held| *held += each * count);
            }
            self.join(after);
            self.join(first);
            return;
        }
        let touched = self.overlapping(interval);
        for index in touched.clone() {
            let entry = self.entry(index, end);
            if interval.covers(entry) {
                for &(column, each) in demand {
                    self.rows[3 * column..][..3]
                        .iter_mut()
                        .for_each(|row| row[index] += each * count);
                }
            } else {
                self.child_mut(index).add(entry.end, interval, demand, count);
                demand.iter().for_each(|&(column, _)| self.summarise(index, column));
            }
        }
        self.rebalance(touched.end - 1);
        if touched.len() > 1 {
            self.rebalance(touched.start);
        }
    }

    pub fn forget_before(&mut self, instant: Timestamp) {
        let gone = self.index(instant);
        self.shift(gone, 0);
        self.starts[0] = Timestamp::MIN;
        if !self.is_leaf() {
            self.children.drain(..gone);
            self.child_mut(0).forget_before(instant);
            self.summarise_all(0);
        }
    }

    /// Adds a level to a root that is too full, and drops levels that have only one child.
    #[inline]
    pub fn reroot(&mut self) {
        if self.len > Self::MOST_ENTRIES {
            let child = std::mem::replace(self, Self::empty(0));
            *self = Self::above(vec![child.into()]);
            self.rebalance(0);
        }
        while self.children.len() == 1 {
            self.pass_down(0);
            *self = Arc::unwrap_or_clone(self.children.remove(0));
        }
    }

    /// Makes a step start at `instant`, unless the leaf starts later.
    #[inline]
    fn cut(&mut self, instant: Timestamp) -> usize {
        let index = self.index(instant);
        if self.starts[index] >= instant {
            return index;
        }
        self.shift(index, index + 1);
        self.starts[index + 1] = instant;
        index + 1
    }

    /// Drops a step that changes nothing.
    #[inline]
    fn join(&mut self, index: usize) {
        if (1..self.len).contains(&index)
            && self.rows.iter().all(|row| row[index - 1] == row[index])
        {
            self.shift(index + 1, index);
        }
    }

    /// Moves the entries from `from` on, but not the children, so that they begin at `to`.
    #[inline]
    fn shift(&mut self, from: usize, to: usize) {
        self.starts.copy_within(from..self.len, to);
        self.rows.iter_mut().for_each(|row| row.copy_within(from..self.len, to));
        self.len = self.len + to - from;
    }

    /// Moves the entries of `other` from `from` on to the end of this node.
    fn take_from(&mut self, other: &mut Self, from: usize) {
        let source = from..other.len;
        let target = self.len..self.len + other.len - from;
        self.starts[target.clone()].copy_from_slice(&other.starts[source.clone()]);
        for (row, other) in self.rows.iter_mut().zip(&other.rows) {
            row[target.clone()].copy_from_slice(&other[source.clone()]);
        }
        self.children.extend(other.children.drain(from.min(other.children.len())..));
        self.len = target.end;
        other.len = from;
    }

    #[inline]
    fn summarise(&mut self, index: usize, column: usize) {
        let child = &self.children[index];
        let extremes = child.row(column, LOW)[..child.len].iter().zip(child.row(column, HIGH));
        let (low, high) = extremes
            .fold((Amount::MAX, Amount::MIN), |(low, high), (l, h)| (low.min(*l), high.max(*h)));
        let rows = &mut self.rows[3 * column..][..3];
        rows[LOW][index] = low + rows[OWED][index];
        rows[HIGH][index] = high + rows[OWED][index];
    }

    fn summarise_all(&mut self, index: usize) {
        (0..self.columns()).for_each(|column| self.summarise(index, column));
    }

    fn pass_down(&mut self, index: usize) {
        let columns = self.columns();
        let child = Arc::make_mut(&mut self.children[index]);
        let per_column = child.rows.len() / columns;
        for (column, rows) in child.rows.chunks_mut(per_column).enumerate() {
            let owed = std::mem::take(&mut self.rows[3 * column + OWED][index]);
            rows.iter_mut().flat_map(|row| &mut row[..child.len]).for_each(|held| *held += owed);
        }
    }

    /// Splits a child that is too full, or merges one that is nearly empty into a neighbour.
    #[inline]
    fn rebalance(&mut self, index: usize) {
        let len = |index: usize| self.children.get(index).map_or(WIDTH, |child| child.len);
        if len(index) > Self::MOST_ENTRIES && index < self.len {
            self.split(index);
        } else if len(index) <= WIDTH / 4 {
            let fits = |left: &usize| len(*left) + len(left.wrapping_add(1)) <= WIDTH * 3 / 4;
            if let Some(left) = [index, index.wrapping_sub(1)].into_iter().find(fits) {
                self.merge(left);
            }
        }
    }

    fn split(&mut self, index: usize) {
        let child = self.child_mut(index);
        let mut right = Self::empty(child.rows.len());
        right.take_from(child, child.len / 2);
        self.shift(index, index + 1);
        self.starts[index + 1] = right.starts[0];
        self.children.insert(index + 1, right.into());
        self.summarise_all(index);
        self.summarise_all(index + 1);
    }

    fn merge(&mut self, left: usize) {
        self.pass_down(left);
        self.pass_down(left + 1);
        let mut right = Arc::unwrap_or_clone(self.children.remove(left + 1));
        self.shift(left + 2, left + 1);
        let child = self.child_mut(left);
        let seam = child.len;
        child.take_from(&mut right, 0);
        if child.is_leaf() {
            child.join(seam);
        }
        self.summarise_all(left);
    }

    #[cfg(test)]
    pub fn count_steps(&self) -> usize {
        if self.is_leaf() {
            self.len
        } else {
            self.children.iter().map(|child| child.count_steps()).sum()
        }
    }
}
