//! Placing the gangs of one stage.

use smallvec::smallvec;

use super::{Agent, Hold, Task};
use crate::{
    model::Interval,
    plan::{
        demand::{Demand, times},
        direction::Direction,
        quota::Query,
        seating::{Seats, seated},
        task::Pin,
    },
};

impl Agent<'_> {
    /// Places each gang in the first slot that has room. Gangs are alike, so on a plan that is
    /// only a total no other choice would fit more of them.
    #[inline]
    pub fn place(&mut self, task: &Task, window: Interval, direction: Direction) -> bool {
        self.attempt(|agent| {
            let mut window = window.since(task.not_before);
            let mut left = task.gangs;
            while left > 0 {
                let Some(slot) = agent.first_slot(task, window, direction) else {
                    agent.stuck.get_or_insert_with(|| (task.stage, agent.holds.to_vec()));
                    return false;
                };
                let taken = agent.fill(task, slot, left);
                left -= taken;
                window = match taken {
                    0 => direction.past(slot, window),
                    _ => direction.from(slot, window),
                };
            }
            true
        })
    }

    /// The first slot for one gang, taken alone. Each constraint in turn moves it on, until none
    /// does.
    #[inline]
    pub(super) fn first_slot_once(
        &mut self,
        task: &Task,
        mut window: Interval,
        direction: Direction,
    ) -> Option<Interval> {
        let need = &task.need();
        let length = task.length;
        let mut on_nodes = None;
        while self.budget.spend(1) {
            let found = self.pool.total.first_fit(need, length, window, direction)?;
            window = self.grid.align(direction.from(found, window), length);
            if self.is_bound() {
                let query = Query { need, length, window, direction, now: self.now };
                let slot = self.quotas.next_candidate(&self.accounts, query, &mut self.budget)?;
                window = direction.from(slot, window);
            }
            if self.pool.has_nodes()
                && on_nodes != Some(found)
                && direction.first_slot(window, length)? == found
            {
                let slot =
                    self.pool.first_fit_on_nodes(task, window, direction, &mut self.budget)?;
                window = direction.from(slot, window);
                on_nodes = Some(slot);
            }
            if direction.first_slot(window, length)? == found {
                return Some(found);
            }
        }
        None
    }

    #[inline]
    pub(super) fn is_bound(&self) -> bool {
        self.obeys_policy && !self.accounts.is_empty()
    }

    pub fn policy_allows(&mut self, size: &Demand, containers: u32, slot: Interval) -> bool {
        let need = times(size, containers);
        !self.is_bound()
            || self
                .quotas
                .broken_by(&self.accounts, &need, slot, self.now, &mut self.budget)
                .is_none()
    }

    /// Takes as many gangs as fit, `most` at most, in a slot that has room for one. Only a
    /// series may get none, if its occurrences stand in each other's way.
    #[inline]
    pub(super) fn fill(&mut self, task: &Task, slot: Interval, most: u32) -> u32 {
        let seats: Seats = if most == 1 && !self.pool.has_nodes() {
            smallvec![(None, task.gang)]
        } else {
            self.pool.seats(task, slot, most * task.gang, &mut self.budget)
        };
        let mut gangs = 1;
        let mut too_many = seated(&seats) / task.gang + 1;
        while gangs + 1 < too_many {
            let middle = gangs.midpoint(too_many);
            if self.policy_allows(&task.size, middle * task.gang, slot) {
                gangs = middle;
            } else {
                too_many = middle;
            }
        }
        while gangs > 0 && !self.take_and_repeat(task, slot, &seats, gangs * task.gang) {
            gangs /= 2;
        }
        self.cut_corners |= gangs == 0;
        gangs
    }

    /// Takes the first `left` of the seats.
    #[inline]
    pub(super) fn take_seats(
        &mut self,
        task: &Task,
        interval: Interval,
        seats: &Seats,
        mut left: u32,
        repeat: u32,
    ) {
        for &(node, room) in seats {
            let containers = room.min(left);
            if containers > 0 {
                let size = times(&task.size, 1);
                self.take(Hold { stage: task.stage, size, interval, containers, node, repeat });
                left -= containers;
            }
        }
    }

    /// Takes exactly this slot, on or off the plan's grid: on one node, or else on any.
    pub fn pin(&mut self, pin: &Pin) -> bool {
        let &Pin { ref task, slot, containers, node } = pin;
        let seats = match node {
            Some(_) => smallvec![(node, self.pool.room_on(node, slot, &task.size).min(containers))],
            None => self.pool.seats(task, slot, containers, &mut self.budget),
        };
        let fits = seated(&seats) == containers && self.policy_allows(&task.size, containers, slot);
        if fits {
            self.take_seats(task, slot, &seats, containers, 0);
        } else {
            self.stuck.get_or_insert_with(|| (task.stage, self.holds.to_vec()));
        }
        fits
    }
}
