//! Moves that are tried out on the plan's own timelines, and then all kept or all undone.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Guest, Scale, made_way_for};
use crate::{
    model::{Allocation, Combine, Interval, ReservationEvent},
    plan::{
        agent::Holds,
        decision::{Amendment, Decision},
        resident::{Resident, has_same_times},
        search::{Effort, Failure, Search},
        task::Pin,
    },
};

pub struct Shuffle<'a, 'plan> {
    pub decision: &'a mut Decision<'plan>,
    pub guest: Guest<'a>,
    pub residents: Vec<Resident>,
    pub scale: Scale,
    /// The residents that are not at home, and where they are, if anywhere. One that is nowhere is
    /// still charged for its home, so that it can always go back as far as the policy goes.
    away: BTreeMap<usize, Option<Allocation>>,
    stop_at: usize,
}

impl<'a, 'plan> Shuffle<'a, 'plan> {
    pub fn new(
        decision: &'a mut Decision<'plan>,
        guest: Guest<'a>,
        residents: Vec<Resident>,
        scale: Scale,
    ) -> Self {
        Self {
            stop_at: decision.work + scale.work,
            scale,
            decision,
            guest,
            residents,
            away: BTreeMap::new(),
        }
    }

    /// Widens the circle of those that may be moved.
    pub fn invite(&mut self, region: Interval) {
        let known: BTreeSet<_> = self.residents.iter().map(Resident::name).collect();
        let (found, _) = self.decision.neighbours(self.guest, region, self.scale);
        self.residents.extend(found.into_iter().filter(|other| !known.contains(&other.name())));
    }

    /// Where the guest would go if each resident kept only what it must hold wherever it is put.
    /// If that leaves no room, no moves do.
    pub fn best_case(&mut self) -> Result<Holds, Failure> {
        let mut cores = Vec::new();
        for index in 0..self.residents.len() {
            let resident = &self.residents[index];
            let leeway = self.decision.leeway(resident);
            let is_optional =
                resident.terms.combine == Combine::Any && resident.terms.stages.len() > 1;
            for Pin { task, slot, containers, .. } in
                self.decision.pins(resident, self.decision.now).unwrap_or_default()
            {
                let core = leeway.map_or(slot, |window| {
                    Interval::new(window.end - task.length, window.start + task.length).within(slot)
                });
                let may_go = is_optional && leeway.is_some();
                if !may_go {
                    cores.push((core, task.size, i64::from(containers)));
                }
            }
            self.lift(index);
        }
        cores
            .iter()
            .for_each(|(core, size, count)| self.decision.plan.free.total.add(*core, size, -count));
        let shape = self.decision.probe(self.guest.search, self.guest.terms);
        cores
            .iter()
            .for_each(|(core, size, count)| self.decision.plan.free.total.add(*core, size, *count));
        self.undo(None);
        shape
    }

    /// Tries each resident alone, the least important first.
    pub fn with_one_move(&mut self) -> Option<Holds> {
        let stop_at = self.decision.work.midpoint(self.stop_at);
        for index in self.least_important_first() {
            self.lift(index);
            let holds = self.decision.hold(self.guest.search, self.guest.terms).ok();
            if holds.is_some() && self.rehouse(index) {
                return holds;
            }
            self.undo(holds);
            if self.decision.work > stop_at {
                break;
            }
        }
        None
    }

    /// Puts the guest and the `moved` in place. Whoever is in the way goes elsewhere, and may
    /// push others out in turn, but nobody is pushed twice.
    pub fn with_evictions(
        &mut self,
        search: &Search,
        moved: Vec<(usize, Vec<Pin>)>,
    ) -> Option<Holds> {
        moved.iter().for_each(|(index, _)| self.lift(*index));
        let mut homeless: VecDeque<_> =
            moved.into_iter().map(|(index, pins)| (index, Search::of(pins))).collect();
        let mut holds = None;
        let terms = self.guest.terms;
        let mut all_housed = self.evicting(search, &mut homeless, |shuffle| {
            holds = shuffle.decision.hold(search, terms).ok();
            holds.is_some()
        });
        while all_housed && let Some((index, target)) = homeless.pop_front() {
            all_housed = self.put(index, &target)
                || self.rehouse(index)
                || self.evicting(&target, &mut homeless, |shuffle| shuffle.put(index, &target));
        }
        if !all_housed {
            self.undo(holds.take());
        }
        holds
    }

    /// Lifts more and more of those in the way until `take` succeeds. Those of them that then
    /// cannot go back are homeless.
    fn evicting(
        &mut self,
        search: &Search,
        homeless: &mut VecDeque<(usize, Search)>,
        mut take: impl FnMut(&mut Self) -> bool,
    ) -> bool {
        if take(self) {
            return true;
        }
        let in_the_way = self.in_the_way(search);
        self.decision.work += self.residents.len();
        let mut lifted = 0;
        loop {
            if lifted == in_the_way.len() || self.decision.work > self.stop_at {
                return false;
            }
            let more = in_the_way.len().min(lifted + 1 + lifted / 4);
            in_the_way[lifted..more].iter().for_each(|index| self.lift(*index));
            lifted = more;
            if take(self) {
                break;
            }
        }
        for &index in in_the_way[..lifted].iter().rev() {
            let resident = &self.residents[index];
            if self.decision.seat_where_it_was(resident) {
                self.away.remove(&index);
            } else {
                let search = self.decision.same_time(resident, self.decision.now);
                homeless.push_back((index, search.expect("what holds room has its tasks")));
            }
        }
        true
    }

    /// Node by node, the least crowded first, since only a whole node makes room for a large
    /// container.
    fn in_the_way(&self, search: &Search) -> Vec<usize> {
        let mut found = self.least_important_first();
        found.retain(|at| !self.away.contains_key(at) && search.touches(self.residents[*at].span));
        let node = |index: usize| &self.residents[index].allocation[0].node;
        let mut crowds = foldhash::HashMap::<_, usize>::default();
        found.iter().for_each(|index| *crowds.entry(node(*index)).or_default() += 1);
        found.sort_by_cached_key(|index| (crowds[node(*index)], node(*index)));
        found
    }

    fn least_important_first(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.residents.len()).collect();
        order.sort_by_cached_key(|index| std::cmp::Reverse(self.residents[*index].seniority()));
        order
    }

    fn lift(&mut self, index: usize) {
        let resident = &self.residents[index];
        let before = self.decision.work;
        self.decision.lift(resident);
        // The bound is on searching. The scale has already bounded how many there are to lift.
        self.stop_at += self.decision.work - before - 1;
        self.away.insert(index, None);
    }

    /// Finds a lifted resident other nodes or, if it is movable, another time.
    fn rehouse(&mut self, index: usize) -> bool {
        let resident = &self.residents[index];
        if let Some(allocation) = self.decision.seat_on_any_nodes(resident) {
            self.away.insert(index, Some(allocation));
            return true;
        }
        let leeway = self.decision.leeway(resident);
        let search = leeway.and_then(|window| self.decision.search(&resident.terms, window).ok());
        search.is_some_and(|search| self.put(index, &Search { effort: Effort::Quick, ..search }))
    }

    fn put(&mut self, index: usize, search: &Search) -> bool {
        let resident = &self.residents[index];
        let allocation = self
            .decision
            .relocate(resident, |decision| decision.hold(search, &resident.terms).ok());
        let is_housed = allocation.is_some();
        self.away.insert(index, allocation);
        is_housed
    }

    fn undo(&mut self, holds: Option<Holds>) {
        let now = self.decision.now;
        let plan = &mut *self.decision.plan;
        plan.give_back(self.guest.terms, holds.unwrap_or_default(), now);
        for (index, elsewhere) in std::mem::take(&mut self.away) {
            let home = &self.residents[index];
            if let Some(elsewhere) = elsewhere {
                plan.free_room(&home.terms, &elsewhere, now);
                plan.refund(&home.terms, &elsewhere);
                plan.charge(&home.terms, &home.allocation);
            }
            plan.take_room(&home.terms, &home.allocation, now);
        }
    }

    pub fn commit(self) {
        let now = self.decision.now;
        if self.decision.retries.is_anyone_due() {
            // What has moved may have left more room than the guest takes.
            self.decision.plan.retries.no_later_than(now, now);
        }
        for (index, allocation) in self.away {
            let resident = &self.residents[index];
            let allocation = allocation.expect("everyone has been housed");
            if allocation != resident.allocation {
                let is_hit = !has_same_times(&resident.allocation, &allocation);
                let reason = made_way_for(self.guest.id, is_hit);
                let amendment = Amendment { event: ReservationEvent::Moved, reason, is_hit };
                self.decision.plan.retries.note_freed(&resident.allocation);
                self.decision.amend(resident, Some(allocation), amendment);
            }
        }
    }
}
