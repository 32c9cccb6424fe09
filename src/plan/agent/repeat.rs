//! The occurrences of a series. They share their times within their windows, so each is one more
//! constraint on a slot, and whatever is taken in the first is taken in all.

use super::{Agent, Task};
use crate::{
    model::{Duration, Interval},
    plan::{
        direction::Direction,
        seating::{Seats, seated},
    },
};

impl Agent<'_> {
    /// The first slot in which every occurrence has room for one gang.
    #[inline]
    pub(super) fn first_slot(
        &mut self,
        task: &Task,
        window: Interval,
        direction: Direction,
    ) -> Option<Interval> {
        let mut slot = self.first_slot_once(task, window, direction)?;
        let Some(shifts) = self.shifts.clone() else { return Some(slot) };
        let is_plain = !self.pool.has_nodes() && !self.is_bound() && self.grid.is_fine();
        let need = task.need();
        let mut agreed = 1;
        for &shift in shifts.iter().chain(&[Duration::ZERO]).cycle() {
            if agreed > shifts.len() {
                break;
            }
            let rest = direction.from(slot, window).shifted(shift);
            let found = if is_plain {
                self.budget
                    .spend(1)
                    .then(|| self.pool.total.first_fit(&need, task.length, rest, direction))??
            } else {
                self.first_slot_once(task, rest, direction)?
            };
            agreed = if found == slot.shifted(shift) { agreed + 1 } else { 1 };
            slot = found.shifted(Duration::ZERO - shift);
        }
        Some(slot)
    }

    /// Takes so many of the seats in every occurrence or, if one lacks room, in none.
    #[inline]
    pub(super) fn take_and_repeat(
        &mut self,
        task: &Task,
        slot: Interval,
        seats: &Seats,
        containers: u32,
    ) -> bool {
        let keep = self.holds.len();
        self.take_seats(task, slot, seats, containers, 0);
        let repeats = self.shifts.as_ref().map_or(0, |shifts| shifts.len());
        if self.holds.len() + (self.holds.len() - keep) * repeats > self.most_holds {
            self.give_back(keep);
            self.budget.use_up();
            return false;
        }
        let Some(shifts) = self.shifts.clone() else { return true };
        let first: Seats =
            self.holds[keep..].iter().map(|hold| (hold.node, hold.containers)).collect();
        self.holds.reserve(first.len() * shifts.len());
        // The slot was found for one gang, so on a total only its own occurrences can be in the way.
        let is_checked = containers == task.gang && !self.pool.has_nodes() && !self.is_bound();
        let mut last = slot;
        let done = shifts.iter().zip(1..).all(|(by, repeat)| {
            let before = std::mem::replace(&mut last, slot.shifted(*by));
            if is_checked && before.end <= last.start {
                self.take_seats(task, last, &first, containers, repeat);
                return true;
            }
            self.repeat(task, last, &first, repeat)
        });
        if !done {
            self.give_back(keep);
        }
        done
    }

    /// An occurrence goes on the nodes of the first, or else on any.
    fn repeat(&mut self, task: &Task, slot: Interval, first: &Seats, repeat: u32) -> bool {
        let containers = seated(first);
        let has_room = |&(node, count)| self.pool.room_on(node, slot, &task.size) >= count;
        let others = (!first.iter().all(has_room))
            .then(|| self.pool.seats(task, slot, containers, &mut self.budget));
        let seats = others.as_ref().unwrap_or(first);
        let fits = self.budget.spend(first.len())
            && seated(seats) == containers
            && self.policy_allows(&task.size, containers, slot);
        if fits {
            self.take_seats(task, slot, seats, containers, repeat);
        }
        fits
    }
}
