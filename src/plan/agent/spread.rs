//! Placing where the plan is least busy, which keeps large holes open for others.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{Agent, Task};
use crate::{
    model::{Combine, Duration, Interval},
    plan::direction::Direction,
};

/// A long window is sampled, so that the cost does not grow with it.
const MOST_SLOTS: i64 = 256;

impl Agent<'_> {
    /// Failing is not a refusal: the caller then packs the tasks tightly.
    pub(super) fn spread(&mut self, tasks: &[Task], combine: Combine, window: Interval) -> bool {
        let stuck = self.stuck.take();
        let mut rest = tasks.iter().fold(Duration::ZERO, |sum, task| sum + task.length);
        let done = self.attempt(|agent| match combine {
            Combine::All => tasks.iter().all(|task| agent.spread_gangs(task, window)),
            Combine::Any => tasks.iter().any(|task| agent.spread_gangs(task, window)),
            Combine::Order => tasks.iter().enumerate().all(|(index, task)| {
                // Each stage gets an equal part of the slack that is left.
                let open = agent.span(0).map_or(window, |before| window.since(before.end));
                let slack = (open.length() - rest).millis() / (tasks.len() - index) as i64;
                rest = rest - task.length;
                let part =
                    Interval::starting(open.start, task.length + Duration::from_millis(slack));
                agent.spread_gangs(task, part)
            }),
            Combine::OrderNoGap => tasks.first().is_some_and(|first| {
                let quietest = agent.slots_by_room(first, rest, window).pop();
                quietest.is_some_and(|(_, Reverse(slot))| {
                    agent.without_gap(tasks, window.since(slot.start), Direction::Forward)
                })
            }),
        });
        self.stuck = stuck;
        done
    }

    fn spread_gangs(&mut self, task: &Task, window: Interval) -> bool {
        let mut slots = self.slots_by_room(task, task.length, window.since(task.not_before));
        let at_a_time = (task.gangs / (8 * slots.len().max(1) as u32)).max(1);
        self.attempt(|agent| {
            let mut left = task.gangs;
            while left > 0
                && let Some((_, Reverse(slot))) = slots.pop()
            {
                if agent.first_slot(task, slot, Direction::Forward).is_some() {
                    let taken = agent.fill(task, slot, at_a_time.min(left));
                    left -= taken;
                    if taken > 0 {
                        slots.push((agent.room(task, slot), Reverse(slot)));
                    }
                }
            }
            agent.place(&Task { gangs: left, ..task.clone() }, window, Direction::Forward)
        })
    }

    /// Slots that do not overlap, the roomiest on top, and of equals the earliest.
    fn slots_by_room(
        &self,
        task: &Task,
        length: Duration,
        window: Interval,
    ) -> BinaryHeap<(i128, Reverse<Interval>)> {
        let window = self.grid.align(window, length);
        let count = window.length().millis() / length.millis();
        let slots = (0..count).step_by((count / MOST_SLOTS).max(0) as usize + 1);
        let slots =
            slots.map(|index| Interval::starting(window.start + length.times(index), length));
        slots.map(|slot| (self.room(task, slot), Reverse(slot))).collect()
    }

    /// In thousandths of a gang, by the scarcest resource.
    fn room(&self, task: &Task, slot: Interval) -> i128 {
        let each = task.need().into_iter().map(|(column, need)| {
            i128::from(self.pool.total.least(slot, column)) * 1000 / i128::from(need)
        });
        each.min().unwrap_or(0)
    }
}
