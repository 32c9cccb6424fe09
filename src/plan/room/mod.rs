//! Making room for a request by moving others: in time if they are movable, and otherwise only
//! from node to node.
//!
//! Every move disturbs an owner, so the attempts come in order of how many they tend to need.

mod conflicts;
mod shuffle;

use self::{
    conflicts::{Block, untangle},
    shuffle::Shuffle,
};
use super::{
    Plan,
    agent::Holds,
    budget::Budget,
    demand::times,
    direction::Direction,
    search::{Effort, Failure, Search},
    task::{Pin, Task},
    tenant::Tenant,
};
use crate::model::{Combine, Duration, Interval, ReservationId, Terms, Timestamp};

/// The most work on the plan's timelines for one request, and again the most in untangling.
const MOST_WORK: usize = 200_000;
/// How often the neighbours of neighbours are drawn in.
const MOST_RINGS: usize = 8;
/// Untangling looks this far to either side of the request, or less if that has too many steps.
const MARGIN: Duration = Duration::DAY.times(4);
const MOST_STEPS: usize = 8192;

/// What wants room.
#[derive(Clone, Copy)]
pub(super) struct Guest<'a> {
    pub id: ReservationId,
    pub terms: &'a Terms,
    pub search: &'a Search,
}

impl Plan {
    /// Finds room and takes it, if need be by moving others.
    #[inline]
    pub(super) fn hold_or_make_room(
        &mut self,
        guest: Guest<'_>,
        now: Timestamp,
    ) -> Result<Holds, Failure> {
        self.hold(guest.search, guest.terms, now)
            .or_else(|failure| self.make_room(guest, failure, true, now))
    }

    /// For a guest whose own search has failed. Unless it `is_for_real`, it leaves everything as
    /// it was.
    #[cold]
    pub(super) fn make_room(
        &mut self,
        guest: Guest<'_>,
        failure: Failure,
        is_for_real: bool,
        now: Timestamp,
    ) -> Result<Holds, Failure> {
        let Search { effort, tasks, window, .. } = guest.search;
        let is_over_total = |task: &Task| {
            self.free
                .total
                .first_fit(&task.need(), task.length, *window, Direction::Forward)
                .is_none()
        };
        // Other nodes are no help where the total is short.
        let is_hopeless =
            !self.agenda.has_movable() && !tasks.is_empty() && tasks.iter().all(is_over_total);
        if *effort == Effort::Quick || is_hopeless {
            return Err(failure);
        }
        let search = &Search { effort: Effort::Quick, ..guest.search.clone() };
        let guest = Guest { search, ..guest };
        let (mut tenants, is_everyone) = self.neighbours(guest, search.reach(), now);
        tenants.retain(|tenant| search.touches(tenant.span));
        if tenants.is_empty() {
            return Err(Failure { is_proved: failure.is_proved && is_everyone, ..failure });
        }
        let mut shuffle = Shuffle::new(self, guest, tenants, MOST_WORK, now);
        let shape = shuffle.best_case();
        let shape = shape.map_err(|best| Failure {
            lacks_room: failure.lacks_room || best.lacks_room,
            is_proved: best.is_proved && is_everyone,
        })?;
        let holds = shuffle.with_one_move().or_else(|| shuffle.untangled(&shape));
        let holds = holds.or_else(|| shuffle.with_evictions(search, Vec::new()));
        let holds = holds.ok_or(Failure { is_proved: false, ..failure })?;
        if is_for_real {
            shuffle.commit();
        } else {
            shuffle.undo(Some(holds.clone()));
        }
        Ok(holds)
    }

    /// The tenants in the interval that could give way, and whether that is all of them.
    fn neighbours(
        &mut self,
        guest: Guest<'_>,
        interval: Interval,
        now: Timestamp,
    ) -> (Vec<Tenant>, bool) {
        let (mut tenants, is_everyone) =
            self.tenants(interval, self.thaw(now), self.free.has_nodes());
        tenants.retain(|other| other.id != guest.id);
        (tenants, is_everyone)
    }

    /// Whatever starts sooner stays where it is, and nothing is moved to before then.
    fn thaw(&self, now: Timestamp) -> Timestamp {
        (now + self.settings().freeze.max(Duration::TICK)).max(self.soonest(now))
    }

    /// Where a tenant may be moved to, if anywhere. Occurrences keep the times that they share.
    fn leeway(&self, tenant: &Tenant, now: Timestamp) -> Option<Interval> {
        let window = self.window(&tenant.terms, Some(tenant), now).ok();
        let is_movable = tenant.terms.movable && tenant.occurrence.is_none();
        Some(window.filter(|_| is_movable)?.since(self.thaw(now)))
    }
}

impl Shuffle<'_> {
    /// Works out times on the plan's total, and then takes them on the nodes and within the
    /// policy. `shape` is one way in which the guest could fit.
    fn untangled(&mut self, shape: &Holds) -> Option<Holds> {
        let Guest { terms, search, .. } = self.guest;
        let grid = self.plan.grid.clone();
        let span = shape.iter().map(|hold| hold.interval).reduce(Interval::hull)?;
        let mut region = self.region(span).filter(|_| search.shifts.is_none())?;
        for ring in 1..=MOST_RINGS {
            self.invite(region);
            match self
                .region(span)
                .filter(|wider| ring < MOST_RINGS && wider.length() > region.length())
            {
                Some(wider) => region = wider,
                None => break,
            }
        }

        // Each block, with the tenant whose it is and the pin that would take it.
        let (mut blocks, mut owners) = (Vec::new(), Vec::new());
        let mut add = |owner: Option<usize>, pin: Pin, window: Option<Interval>| {
            let window = window.map_or(pin.slot, |window| {
                let open = window.since(pin.task.not_before).within(region);
                grid.align(open, pin.slot.length()).hull(pin.slot)
            });
            let need = times(&pin.task.size, pin.containers);
            blocks.push(Block { need, slot: pin.slot, window, is_new: owner.is_none() });
            owners.push((owner, pin));
        };
        let is_loose = |terms: &Terms, parts: usize| {
            parts == 1 || matches!(terms.combine, Combine::All | Combine::Any)
        };
        search.pinned.iter().for_each(|pin| add(None, pin.clone(), None));
        let gangs = search.gangs_of(shape);
        let parts = gangs.len() + search.pinned.len() + usize::from(search.begun.is_some());
        let window = is_loose(terms, parts).then_some(search.window);
        gangs.into_iter().for_each(|pin| add(None, pin, window));
        for (index, tenant) in self.tenants.iter().enumerate() {
            let Some(leeway) = self.plan.leeway(tenant, self.now) else { continue };
            let pins = self.plan.pins(tenant, self.now).unwrap_or_default();
            let is_on_grid =
                |pin: &Pin| grid.has(pin.slot.start) && pin.slot.length() == pin.task.length;
            if is_loose(&tenant.terms, pins.len()) && pins.iter().all(is_on_grid) {
                pins.into_iter().for_each(|pin| add(Some(index), pin, Some(leeway)));
            }
        }

        let mut budget = Budget::of(MOST_WORK);
        let slots = untangle(&self.plan.free.total, &blocks, &grid, &mut budget);
        self.plan.work += budget.spent();
        let mut targets: Vec<(Option<usize>, Vec<Pin>, bool)> = Vec::new();
        for ((owner, pin), slot) in owners.into_iter().zip(slots?) {
            if targets.last().is_none_or(|(last, ..)| *last != owner) {
                targets.push((owner, Vec::new(), false));
            }
            let (_, pins, has_moved) = targets.last_mut()?;
            // Where the clocks change, one block may end between two starts.
            if slot != pin.slot && !grid.has(slot.start) {
                return None;
            }
            *has_moved |= slot != pin.slot;
            pins.push(Pin { slot, ..pin });
        }
        let pinned =
            Search { obeys_policy: search.obeys_policy, ..Search::of(targets.remove(0).1) };
        let moved = targets.into_iter().filter(|(.., has_moved)| *has_moved);
        self.with_evictions(&pinned, moved.filter_map(|(at, pins, _)| Some((at?, pins))).collect())
    }

    /// The time around the guest in which its neighbours could go.
    fn region(&self, span: Interval) -> Option<Interval> {
        let leeways = self.tenants.iter().filter_map(|tenant| self.plan.leeway(tenant, self.now));
        let widest = leeways.fold(self.guest.search.reach(), Interval::hull);
        let margins = (0..8).map(|halved| Duration::from_millis(MARGIN.millis() >> halved));
        margins
            .map(|margin| Interval::new(span.start - margin, span.end + margin).within(widest))
            .find(|region| self.plan.free.total.steps(*region, MOST_STEPS).len() < MOST_STEPS)
    }
}
