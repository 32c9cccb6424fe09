//! What holds room and is seated, moved or put at risk as one: a one-off reservation, or one
//! occurrence of a series.

use std::{cmp::Reverse, collections::BTreeMap, ops::Deref, sync::Arc};

use super::{Plan, search::Search, task::Pin, tidy};
use crate::model::{
    Allocation, Interval, Occurrence, Placement, Reservation, ReservationEvent, ReservationId,
    Status, Timestamp,
};

/// The most that are considered for one move. It bounds the work in a very large plan.
const MOST_TENANTS: usize = 4000;

#[derive(Debug, Clone)]
pub(super) struct Tenant {
    /// An occurrence is seen as a one-off in its own window.
    pub view: Arc<Reservation>,
    pub occurrence: Option<Timestamp>,
}

pub(super) type TenantName = (ReservationId, Option<Timestamp>);

/// A change to a reservation that its owner did not ask for.
#[derive(Debug, Clone)]
pub(super) struct Amendment {
    pub event: ReservationEvent,
    pub reason: String,
    pub is_hit: bool,
}

/// What became of a reservation without its owner's doing.
#[derive(Debug, Clone)]
pub struct Repair {
    pub event: ReservationEvent,
    /// The version that it replaces.
    pub before: Arc<Reservation>,
    pub reservation: Arc<Reservation>,
    /// It lost its time, not just its nodes.
    pub is_hit: bool,
}

impl Deref for Tenant {
    type Target = Reservation;

    fn deref(&self) -> &Reservation {
        &self.view
    }
}

impl Tenant {
    pub fn whole(reservation: &Arc<Reservation>) -> Self {
        Self { view: reservation.clone(), occurrence: None }
    }

    pub fn of(series: &Reservation, occurrence: Occurrence) -> Self {
        Self { occurrence: Some(occurrence.key), view: series.alone(occurrence).into() }
    }

    pub fn name(&self) -> TenantName {
        (self.id, self.occurrence)
    }

    /// Smaller for whoever gets room first.
    pub fn seniority(&self) -> (bool, Reverse<i32>, TenantName) {
        (self.status.is_at_risk(), Reverse(self.terms.priority), self.name())
    }

    pub fn has_same_times(&self, other: &Allocation) -> bool {
        let off_nodes = |allocation: &Allocation| {
            tidy(allocation.iter().map(|p| Placement { node: None, ..p.clone() }).collect())
        };
        off_nodes(&self.allocation) == off_nodes(other)
    }
}

impl Plan {
    /// The reservations that have changed without their owners' doing since the last call, in
    /// the order of their versions.
    pub fn take_repairs(&mut self) -> Vec<Repair> {
        std::mem::take(&mut self.repairs)
    }

    /// Those that hold room in the interval and start no sooner than `since`, less the one-offs
    /// that can change neither time nor node. Also returns whether that is all of them.
    pub(super) fn tenants(
        &mut self,
        interval: Interval,
        since: Timestamp,
        with_series: bool,
    ) -> (Vec<Tenant>, bool) {
        let one_offs = self.agenda.flexible(interval, since).map(Tenant::whole);
        let occurrences =
            self.rolling.series().take_while(|_| with_series).flat_map(|(id, keys)| {
                let series = self.agenda.get(id).expect("a rolling series is on the agenda");
                let held = series.occurrences_among(keys, interval).filter(|one| !one.at_risk);
                held.map(|one| Tenant::of(series, one)).filter(|one| since <= one.span.start)
            });
        let seated = one_offs.chain(occurrences).filter(|one| !self.unseated.contains(&one.name()));
        let tenants: Vec<_> = seated.take(MOST_TENANTS).collect();
        self.work += 4 * tenants.len() + self.rolling.series().len();
        let is_everyone = tenants.len() < MOST_TENANTS;
        (tenants, is_everyone)
    }

    /// What is still to come of a tenant, at its own times. Containers that run keep their node.
    pub(super) fn pins(&self, tenant: &Reservation, now: Timestamp) -> Option<Vec<Pin>> {
        let mut pins = Vec::new();
        for placement in tenant.allocation.iter().filter(|placement| placement.end > now) {
            let task = self.task(&tenant.terms, placement.stage.into())?;
            let (slot, containers) = (placement.interval().since(now), placement.containers);
            if self.is_bound_to_node(placement, now) {
                pins.push(Pin { task, slot, containers, node: Some(self.position(placement)?) });
            } else {
                Pin::gather(&mut pins, &task, slot, containers);
            }
        }
        Some(pins)
    }

    fn is_bound_to_node(&self, placement: &Placement, now: Timestamp) -> bool {
        placement.start < now && placement.node.is_some() && self.free.has_nodes()
    }

    /// Takes room at a tenant's own times, with no charge. It keeps as many of its nodes as it can.
    pub(super) fn seat(
        &mut self,
        tenant: &Reservation,
        may_change_nodes: bool,
        now: Timestamp,
    ) -> Option<Allocation> {
        // Each placement that is still to come, and whether its node may still be used.
        let mut wanted = Vec::new();
        for placement in tenant.allocation.iter().filter(|placement| placement.end > now) {
            let task = self.task(&tenant.terms, placement.stage.into())?;
            let (node, is_bound) =
                (self.position(placement), self.is_bound_to_node(placement, now));
            let is_there =
                if self.free.has_nodes() { node.is_some() } else { placement.node.is_none() };
            let suits = is_there && (is_bound || self.is_on_site(tenant, placement, &task));
            let (slot, containers) = (placement.interval().since(now), placement.containers);
            wanted.push((placement, Pin { task, slot, containers, node }, suits, is_bound));
        }
        let mut agent = self.agent(&tenant.terms.owner, now);
        agent.accounts.clear();
        let mut leaving: Vec<_> = (0..wanted.len()).collect();
        leaving.retain(|index| !(wanted[*index].2 && agent.pin(&wanted[*index].1)));
        let shares_rack = |stage: u16| tenant.terms.stages[usize::from(stage)].same_rack;
        if leaving.iter().any(|index| shares_rack(wanted[*index].0.stage)) {
            // Part of a gang cannot change racks.
            agent.give_back(0);
            leaving = (0..wanted.len()).collect();
            leaving.retain(|index| {
                let (placement, pin, suits, is_bound) = &wanted[*index];
                !(*suits && (*is_bound || !shares_rack(placement.stage)) && agent.pin(pin))
            });
        }
        let stayed =
            wanted.iter().enumerate().filter(|(index, _)| leaving.binary_search(index).is_err());
        let past = tenant.allocation.iter().filter(|placement| placement.end <= now);
        let mut allocation: Allocation =
            past.chain(stayed.map(|(_, one)| one.0)).cloned().collect();
        let mut runs = BTreeMap::new();
        for (placement, pin, ..) in leaving.iter().map(|index| &wanted[*index]) {
            let run = runs.entry((placement.interval(), placement.stage));
            run.or_insert(Pin { containers: 0, node: None, ..pin.clone() }).containers +=
                pin.containers;
        }
        let may_leave = leaving.iter().all(|index| may_change_nodes && !wanted[*index].3);
        let (first, mut starts) = (agent.holds.len(), Vec::new());
        let is_seated = may_leave
            && runs.iter().all(|((interval, _), pin)| {
                let is_seated = agent.pin(pin);
                starts.resize(agent.holds.len() - first, interval.start);
                is_seated
            });
        if !is_seated {
            agent.give_back(0);
        }
        let (holds, work) = (agent.holds, agent.budget.spent());
        self.work += work + wanted.len();
        let moved = is_seated.then(|| holds[first..].iter().zip(starts))?;
        allocation.extend(moved.map(|(hold, start)| Placement { start, ..self.placement(hold) }));
        Some(tidy(allocation))
    }

    /// Takes new room, within the policy, for a tenant that has not begun and holds none.
    pub(super) fn relocate(
        &mut self,
        tenant: &Reservation,
        find: impl FnOnce(&mut Self) -> Option<Allocation>,
    ) -> Option<Allocation> {
        self.charge(&tenant.terms, &tenant.allocation, Timestamp::MIN, -1);
        let allocation = find(self);
        if allocation.is_none() {
            self.charge(&tenant.terms, &tenant.allocation, Timestamp::MIN, 1);
        }
        allocation
    }

    /// The search for other nodes at the same times, which no policy can object to.
    pub(super) fn same_time(&self, tenant: &Reservation, now: Timestamp) -> Option<Search> {
        Some(Search::of(self.pins(tenant, now)?).ignoring_policy())
    }

    /// Notes a tenant's new allocation, or with `None` that it is at risk. All that one call does
    /// to one reservation makes one version, once [`Self::seal`] has run.
    pub(super) fn amend(
        &mut self,
        tenant: &Tenant,
        allocation: Option<Allocation>,
        amendment: Amendment,
        now: Timestamp,
    ) {
        let at_risk = allocation.is_none();
        let allocation = allocation.unwrap_or_else(|| tenant.allocation.clone());
        let known = self.amended.remove(&tenant.id);
        let is_first = known.is_none();
        let current = || self.agenda.get(tenant.id).expect("a tenant is on the agenda").clone();
        let before = known.as_ref().map_or_else(current, |(before, _)| before.clone());
        let version = |old: &Reservation| old.version + u32::from(is_first);
        match tenant.occurrence {
            Some(key) => {
                let series = self.agenda.draft(tenant.id);
                (series.version, series.updated_at) = (version(series), now);
                series.set_occurrence(Occurrence { key, allocation, at_risk });
            }
            None => {
                let old = self.agenda.get(tenant.id).expect("a tenant is on the agenda");
                let next = Reservation {
                    version: version(old),
                    status: Status::placed(at_risk),
                    ..old.next_version(now)
                };
                self.keep(next.with_allocation(allocation), now);
            }
        }
        let gravity = |one: &Amendment| (one.event == ReservationEvent::AtRisk, one.is_hit);
        let known = known.map(|(_, old)| old).filter(|old| gravity(old) >= gravity(&amendment));
        self.amended.insert(tenant.id, (before, known.unwrap_or(amendment)));
    }

    #[inline]
    pub(super) fn seal(&mut self, now: Timestamp) {
        while let Some((id, (before, Amendment { event, reason, is_hit }))) =
            self.amended.pop_first()
        {
            let mut next = Reservation::clone(self.agenda.draft(id));
            next.reason = Some(reason.into());
            self.rewrite_pattern(&mut next, now);
            next.sum_up(now);
            let reservation = self.keep(next, now);
            self.repairs.push(Repair { event, before, reservation, is_hit });
        }
    }
}
