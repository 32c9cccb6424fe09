//! Quick proofs that the gangs which are left cannot fit, which cut off most of a search.

use super::{Agent, Task, backtrack::Tree};
use crate::{
    model::{Interval, Timestamp},
    plan::direction::Direction,
};

/// Adding up the free room of a window with more steps costs more than it saves.
const MOST_STEPS: usize = 64;

impl Agent<'_> {
    /// For a series: in the window of each occurrence, and with one gang at the same place in all.
    pub(super) fn may_fit_each_time(&mut self, tree: &Tree) -> bool {
        let shifts = self.shifts.clone().unwrap_or_default();
        let has_shared_slot = |agent: &mut Self, task: &Task| {
            agent.first_slot(task, tree.window.since(task.not_before), Direction::Forward).is_some()
        };
        self.may_fit(tree, tree.window)
            && (shifts.is_empty() || tree.tasks.iter().all(|task| has_shared_slot(self, task)))
            && shifts.iter().all(|by| self.may_fit(tree, tree.window.shifted(*by)))
    }

    pub(super) fn may_fit(&mut self, tree: &Tree, whole: Interval) -> bool {
        let mut window = whole;
        for task in tree.tasks.iter().filter(|task| task.gangs > 0) {
            let Some(end) = self.soonest_end(task, window.since(task.not_before)) else {
                return false;
            };
            if tree.combine.is_ordered() {
                window = window.since(end);
            }
        }
        self.has_volume(&tree.tasks, whole)
    }

    /// When the task would end if it were alone, and nodes and policy bound only its first gang.
    fn soonest_end(&mut self, task: &Task, mut window: Interval) -> Option<Timestamp> {
        let mut slot = self.first_slot_once(task, window, Direction::Forward);
        let total = &mut self.pool.total;
        let need = task.need();
        let mut taken = Vec::new();
        let mut left = task.gangs;
        while let Some(found) = slot
            && self.budget.spend(2)
        {
            let gangs = total.how_many(found, &need).min(left);
            left -= gangs;
            if left == 0 {
                break;
            }
            total.add(found, &need, -i64::from(gangs));
            taken.push((found, gangs));
            window = window.since(found.start);
            slot = total.first_fit(&need, task.length, window, Direction::Forward);
        }
        taken.into_iter().for_each(|(slot, gangs)| total.add(slot, &need, gangs.into()));
        if left == 0 { slot.map(|last| last.end) } else { None }
    }

    /// Whether the window has as much of each resource, times time, as the tasks need.
    fn has_volume(&mut self, tasks: &[Task], window: Interval) -> bool {
        let steps = self.pool.total.steps(window, MOST_STEPS);
        self.budget.spend(steps.len());
        if steps.is_empty() || steps.len() >= MOST_STEPS {
            return true;
        }
        let mut volumes = vec![0_i128; self.pool.total.columns()];
        for (step, amounts) in &steps {
            for (volume, free) in volumes.iter_mut().zip(amounts) {
                *volume += i128::from(*free.max(&0)) * i128::from(step.length().millis());
            }
        }
        for task in tasks {
            let time = i128::from(task.length.millis()) * i128::from(task.gangs);
            task.need().iter().for_each(|&(c, need)| volumes[c] -= i128::from(need) * time);
        }
        volumes.iter().all(|left| *left >= 0)
    }
}
