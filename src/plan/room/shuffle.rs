//! Moves that are tried out on the plan's own timelines, and then all kept or all undone.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Guest;
use crate::{
    model::{Allocation, Combine, Interval, ReservationEvent, Timestamp},
    plan::{
        Plan,
        agent::Holds,
        search::{Effort, Failure, Search},
        task::Pin,
        tenant::{Amendment, Tenant},
    },
};

pub struct Shuffle<'a> {
    pub plan: &'a mut Plan,
    pub guest: Guest<'a>,
    pub tenants: Vec<Tenant>,
    pub now: Timestamp,
    /// The tenants that are not at home, and where they are, if anywhere. One that is nowhere is
    /// still charged for its home, so that it can always go back as far as the policy goes.
    away: BTreeMap<usize, Option<Allocation>>,
    stop_at: usize,
}

impl<'a> Shuffle<'a> {
    pub fn new(
        plan: &'a mut Plan,
        guest: Guest<'a>,
        tenants: Vec<Tenant>,
        work: usize,
        now: Timestamp,
    ) -> Self {
        Self { stop_at: plan.work + work, plan, guest, tenants, now, away: BTreeMap::new() }
    }

    /// Widens the circle of those that may be moved.
    pub fn invite(&mut self, region: Interval) {
        let known: BTreeSet<_> = self.tenants.iter().map(Tenant::name).collect();
        let (found, _) = self.plan.neighbours(self.guest, region, self.now);
        self.tenants.extend(found.into_iter().filter(|other| !known.contains(&other.name())));
    }

    /// Where the guest would go if each tenant kept only what it must hold wherever it is put.
    /// If that leaves no room, no moves do.
    pub fn best_case(&mut self) -> Result<Holds, Failure> {
        let mut cores = Vec::new();
        for index in 0..self.tenants.len() {
            let tenant = &self.tenants[index];
            let leeway = self.plan.leeway(tenant, self.now);
            let is_optional = tenant.terms.combine == Combine::Any && tenant.terms.stages.len() > 1;
            for Pin { task, slot, containers, .. } in
                self.plan.pins(tenant, self.now).unwrap_or_default()
            {
                let core = leeway.map_or(slot, |window| {
                    Interval::new(window.end - task.length, window.start + task.length).within(slot)
                });
                let may_go = is_optional && leeway.is_some();
                cores.extend((!may_go).then_some((core, task.size, i64::from(containers))));
            }
            self.lift(index);
        }
        cores.iter().for_each(|(core, size, count)| self.plan.free.total.add(*core, size, -count));
        let shape = self.plan.probe(self.guest.search, self.guest.terms, self.now);
        cores.iter().for_each(|(core, size, count)| self.plan.free.total.add(*core, size, *count));
        self.undo(None);
        shape
    }

    /// Tries each tenant alone, the least important first.
    pub fn with_one_move(&mut self) -> Option<Holds> {
        let stop_at = self.plan.work.midpoint(self.stop_at);
        for index in self.least_important_first() {
            self.lift(index);
            let holds = self.plan.hold(self.guest.search, self.guest.terms, self.now).ok();
            if holds.is_some() && self.rehouse(index) {
                return holds;
            }
            self.undo(holds);
            if self.plan.work > stop_at {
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
        let (terms, now) = (self.guest.terms, self.now);
        let mut all_housed = self.evicting(search, &mut homeless, |shuffle| {
            holds = shuffle.plan.hold(search, terms, now).ok();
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
        self.plan.work += self.tenants.len();
        let mut lifted = 0;
        loop {
            if lifted == in_the_way.len() || self.plan.work > self.stop_at {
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
            let tenant = &self.tenants[index];
            if self.plan.seat(tenant, false, self.now).is_some() {
                self.away.remove(&index);
            } else {
                let search = self.plan.same_time(tenant, self.now);
                homeless.push_back((index, search.expect("what holds room has its tasks")));
            }
        }
        true
    }

    /// Node by node, the least crowded first, since only a whole node makes room for a large
    /// container.
    fn in_the_way(&self, search: &Search) -> Vec<usize> {
        let mut found = self.least_important_first();
        found.retain(|at| !self.away.contains_key(at) && search.touches(self.tenants[*at].span));
        let node = |index: usize| &self.tenants[index].allocation[0].node;
        let mut crowds = BTreeMap::<_, usize>::new();
        found.iter().for_each(|index| *crowds.entry(node(*index)).or_default() += 1);
        found.sort_by_key(|index| (crowds[node(*index)], node(*index)));
        found
    }

    fn least_important_first(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.tenants.len()).collect();
        order.sort_by_key(|index| std::cmp::Reverse(self.tenants[*index].seniority()));
        order
    }

    fn lift(&mut self, index: usize) {
        self.plan.work += 1;
        self.plan.occupy(&self.tenants[index].terms, &self.tenants[index].allocation, self.now, -1);
        self.away.insert(index, None);
    }

    /// Finds a lifted tenant other nodes or, if it is movable, another time.
    fn rehouse(&mut self, index: usize) -> bool {
        let tenant = &self.tenants[index];
        if let Some(allocation) = self.plan.seat(tenant, true, self.now) {
            self.away.insert(index, Some(allocation));
            return true;
        }
        let leeway = self.plan.leeway(tenant, self.now);
        let search = leeway.and_then(|window| self.plan.search(&tenant.terms, window).ok());
        search.is_some_and(|search| self.put(index, &Search { effort: Effort::Quick, ..search }))
    }

    fn put(&mut self, index: usize, search: &Search) -> bool {
        let (tenant, now) = (&self.tenants[index], self.now);
        let allocation = self.plan.relocate(tenant, |plan| {
            let holds = plan.hold(search, &tenant.terms, now).ok()?;
            Some(plan.allocation(&holds))
        });
        let is_housed = allocation.is_some();
        self.away.insert(index, allocation);
        is_housed
    }

    pub fn undo(&mut self, holds: Option<Holds>) {
        self.plan.give_back(self.guest.terms, holds.unwrap_or_default(), self.now);
        for (index, elsewhere) in std::mem::take(&mut self.away) {
            let Tenant { view: home, .. } = &self.tenants[index];
            if let Some(elsewhere) = elsewhere {
                self.plan.occupy(&home.terms, &elsewhere, self.now, -1);
                self.plan.charge(&home.terms, &elsewhere, Timestamp::MIN, -1);
                self.plan.charge(&home.terms, &home.allocation, Timestamp::MIN, 1);
            }
            self.plan.occupy(&home.terms, &home.allocation, self.now, 1);
        }
    }

    pub fn commit(self) {
        if self.plan.retry_due < Timestamp::MAX {
            // What has moved may have left more room than the guest takes.
            self.plan.retry_due = self.now;
        }
        for (index, allocation) in self.away {
            let tenant = &self.tenants[index];
            let allocation = allocation.expect("everyone has been housed");
            if allocation != tenant.allocation {
                let is_hit = !tenant.has_same_times(&allocation);
                let what = if is_hit { "its time" } else { "its nodes" };
                let reason =
                    format!("{what} changed to make room for reservation {}", self.guest.id);
                let amendment = Amendment { event: ReservationEvent::Moved, reason, is_hit };
                self.plan.note_freed(&tenant.allocation);
                self.plan.amend(tenant, Some(allocation), amendment, self.now);
            }
        }
    }
}
