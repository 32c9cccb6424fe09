//! The four ways to combine stages.

use super::{Agent, Task};
use crate::{
    model::{Combine, Duration, Interval, Prefer},
    plan::direction::Direction,
};

impl Agent<'_> {
    /// Places the tasks as preferred or, rather than refuse, in the other direction or any way.
    #[inline]
    pub fn allocate(
        &mut self,
        tasks: &[Task],
        combine: Combine,
        prefer: Prefer,
        window: Interval,
    ) -> bool {
        let direction = match prefer {
            Prefer::Spread if self.spread(tasks, combine, window) => return true,
            Prefer::Earliest | Prefer::Spread => Direction::Forward,
            Prefer::Latest => Direction::Backward,
        };
        if let [Task { gangs: 1, .. }] = tasks
            && (combine != Combine::OrderNoGap || self.span(0).is_none())
        {
            return self.place(&tasks[0], window, direction);
        }
        [direction, direction.reversed()].into_iter().any(|direction| match combine {
            Combine::All => self.all(tasks, window, direction),
            Combine::Any => self.any(tasks, window, direction),
            Combine::Order => self.in_order(tasks, window, direction),
            Combine::OrderNoGap => self.without_gap(tasks, window, direction),
        }) || self.backtrack(tasks, combine, window)
    }

    /// A stage that finds no room goes first in the next round.
    fn all(&mut self, tasks: &[Task], window: Interval, direction: Direction) -> bool {
        let mut order: Vec<&Task> = tasks.iter().collect();
        let keep = self.holds.len();
        for _ in 0..=tasks.len() {
            let Some(failed) = order.iter().position(|task| !self.place(task, window, direction))
            else {
                return true;
            };
            self.give_back(keep);
            if failed == 0 {
                break;
            }
            order[..=failed].rotate_right(1);
        }
        false
    }

    /// The stage that starts first (or ends last) wins, and of equals the one listed first.
    fn any(&mut self, tasks: &[Task], window: Interval, direction: Direction) -> bool {
        let keep = self.holds.len();
        let ranked = tasks.iter().filter_map(|task| {
            let span = self.place(task, window, direction).then(|| self.span(keep))??;
            self.give_back(keep);
            Some((direction.rank(span), task))
        });
        let best = ranked.min_by_key(|(rank, _)| *rank);
        best.is_some_and(|(_, task)| self.place(task, window, direction))
    }

    fn in_order(&mut self, tasks: &[Task], mut window: Interval, direction: Direction) -> bool {
        self.attempt(|agent| {
            let place = |task| {
                let before = agent.holds.len();
                let placed = agent.place(task, window, direction);
                window = agent.span(before).map_or(window, |span| direction.past(span, window));
                placed
            };
            match direction {
                Direction::Forward => tasks.iter().all(place),
                Direction::Backward => tasks.iter().rev().all(place),
            }
        })
    }

    /// A gap means that the chain began too soon by at least that much, so it slides on.
    pub(super) fn without_gap(
        &mut self,
        tasks: &[Task],
        mut window: Interval,
        direction: Direction,
    ) -> bool {
        let keep = self.holds.len();
        while self.in_order(tasks, window, direction) {
            let (Some(span), Some(gap)) = (self.span(keep), self.longest_gap()) else {
                return true;
            };
            self.give_back(keep);
            window = direction.skip(gap, direction.from(span, window));
        }
        false
    }

    fn longest_gap(&self) -> Option<Duration> {
        let mut intervals: Vec<_> = self.intervals(0).collect();
        intervals.sort_unstable();
        let mut busy_until = intervals.first()?.start;
        let gaps = intervals.iter().map(|interval| {
            let gap = interval.start - busy_until;
            busy_until = busy_until.max(interval.end);
            gap
        });
        gaps.max().filter(|gap| *gap > Duration::ZERO)
    }
}
