//! Making room by moving several in time at once: the times are worked out on the plan's total, and
//! then taken on the nodes and within the policy.

use super::{
    conflicts::{Block, untangle},
    shuffle::Shuffle,
};
use crate::{
    model::{Combine, Duration, Interval, Terms},
    plan::{agent::Holds, budget::Budget, demand::times, search::Search, task::Pin},
};

/// How often the neighbours of neighbours are drawn in.
const MOST_RINGS: usize = 8;
/// Untangling looks this far to either side of the request, or less if that has too many steps.
const MARGIN: Duration = Duration::DAY.times(4);
const MOST_STEPS: usize = 8192;

/// Containers that run together, and may be given another time.
struct Part {
    /// The resident whose they are, or `None` for the guest.
    owner: Option<usize>,
    pin: Pin,
    /// Where they may go, unless they must stay.
    leeway: Option<Interval>,
}

/// Whether each of so many parts can move without regard to the others.
fn is_loose(terms: &Terms, parts: usize) -> bool {
    parts == 1 || matches!(terms.combine, Combine::All | Combine::Any)
}

impl Shuffle<'_, '_> {
    /// `shape` is one way in which the guest could fit.
    pub fn untangled(&mut self, shape: &Holds) -> Option<Holds> {
        if self.guest.search.shifts.is_some() {
            return None;
        }
        let span = shape.iter().map(|hold| hold.interval).reduce(Interval::hull)?;
        let region = self.invite_in_rings(span)?;
        let mut parts = self.guest_parts(shape);
        parts.extend(self.resident_parts());
        let blocks: Vec<_> = parts.iter().map(|part| self.block(part, region)).collect();

        let mut budget = Budget::of(self.scale.work);
        let grid = &self.decision.plan.grid;
        let slots = untangle(&self.decision.plan.free.total, &blocks, grid, &mut budget);
        self.decision.work += budget.spent();
        let placed: Vec<_> = parts.into_iter().zip(slots?).collect();
        // Where the clocks change, one block may end between two starts.
        if placed.iter().any(|(part, slot)| *slot != part.pin.slot && !grid.has(slot.start)) {
            return None;
        }

        let mut own = Vec::new();
        let mut moved = Vec::new();
        for placed in placed.chunk_by(|a, b| a.0.owner == b.0.owner) {
            let has_moved = placed.iter().any(|(part, slot)| *slot != part.pin.slot);
            let pins = placed.iter().map(|(part, slot)| Pin { slot: *slot, ..part.pin.clone() });
            match placed[0].0.owner {
                None => own.extend(pins),
                Some(resident) if has_moved => moved.push((resident, pins.collect())),
                Some(_) => {}
            }
        }
        let pinned = Search { obeys_policy: self.guest.search.obeys_policy, ..Search::of(own) };
        self.with_evictions(&pinned, moved)
    }

    /// Draws in the neighbours of neighbours, and returns the time in which they all could go.
    fn invite_in_rings(&mut self, span: Interval) -> Option<Interval> {
        let mut region = self.region(span)?;
        self.invite(region);
        for _ in 1..MOST_RINGS {
            match self.region(span) {
                Some(wider) if wider.length() > region.length() => region = wider,
                _ => break,
            }
            self.invite(region);
        }
        Some(region)
    }

    /// The time around the guest in which its neighbours could go.
    fn region(&self, span: Interval) -> Option<Interval> {
        let leeways = self.residents.iter().filter_map(|resident| self.decision.leeway(resident));
        let widest = leeways.fold(self.guest.search.reach(), Interval::hull);
        let margins = (0..8).map(|halved| Duration::from_millis(MARGIN.millis() >> halved));
        margins
            .map(|margin| Interval::new(span.start - margin, span.end + margin).within(widest))
            .find(|region| self.decision.free.total.steps(*region, MOST_STEPS).len() < MOST_STEPS)
    }

    fn guest_parts(&self, shape: &Holds) -> Vec<Part> {
        let search = self.guest.search;
        let gangs = search.gangs_of(shape);
        let count = gangs.len() + search.pinned.len() + usize::from(search.begun.is_some());
        let leeway = is_loose(self.guest.terms, count).then_some(search.window);
        let pinned =
            search.pinned.iter().map(|pin| Part { owner: None, pin: pin.clone(), leeway: None });
        pinned.chain(gangs.into_iter().map(|pin| Part { owner: None, pin, leeway })).collect()
    }

    fn resident_parts(&self) -> Vec<Part> {
        let is_on_grid = |pin: &Pin| {
            self.decision.grid.has(pin.slot.start) && pin.slot.length() == pin.task.length
        };
        let mut parts = Vec::new();
        for (index, resident) in self.residents.iter().enumerate() {
            let Some(leeway) = self.decision.leeway(resident) else { continue };
            let pins = self.decision.pins(resident, self.decision.now).unwrap_or_default();
            if is_loose(&resident.terms, pins.len()) && pins.iter().all(is_on_grid) {
                let part = |pin| Part { owner: Some(index), pin, leeway: Some(leeway) };
                parts.extend(pins.into_iter().map(part));
            }
        }
        parts
    }

    fn block(&self, Part { owner, pin, leeway }: &Part, region: Interval) -> Block {
        let window = leeway.map_or(pin.slot, |leeway| {
            let open = leeway.since(pin.task.not_before).within(region);
            self.decision.grid.align(open, pin.slot.length()).hull(pin.slot)
        });
        let need = times(&pin.task.size, pin.containers);
        Block { need, slot: pin.slot, window, is_new: owner.is_none() }
    }
}
