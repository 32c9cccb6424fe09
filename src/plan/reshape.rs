//! Carrying promises over to new settings.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashMap;

use super::{Plan, Repair, repair::Cause, tenant::Tenant};
use crate::model::{Groups, Interval, NodeName, Placement, PlanVersion, Reservation, Timestamp};

impl Plan {
    /// This plan under other settings. `past` has ended reservations that the new rules look
    /// back on. The plan itself is untouched, so the caller may still turn the change down.
    pub fn reshaped(
        &self,
        version: PlanVersion,
        groups: &Groups,
        past: &[Arc<Reservation>],
        now: Timestamp,
    ) -> (Self, Vec<Repair>) {
        let mut plan = Self::new(version, groups);
        if plan.settings().target.kind() == self.settings().target.kind() {
            plan.running = self.running.clone();
        }
        let unseated = match plan.counts_like(self, now) {
            true => plan.copy_books(self, now),
            false => plan.count_anew(self, past, now),
        };
        let repairs = plan.seat_in_turn(unseated, now);
        (plan, self.repairs.iter().cloned().chain(repairs).collect())
    }

    pub(super) fn seat_in_turn(&mut self, tenants: Vec<Tenant>, now: Timestamp) -> Vec<Repair> {
        let unseated = self.seat_where_they_were(tenants, now);
        self.repair(unseated, Cause::Capacity, now);
        self.serve_waitlist(now);
        self.take_repairs()
    }

    /// By seniority. Returns the live ones that are left without room.
    fn seat_where_they_were(&mut self, mut tenants: Vec<Tenant>, now: Timestamp) -> Vec<Tenant> {
        tenants.sort_by_cached_key(Tenant::seniority);
        tenants.retain(|tenant| {
            tenant.is_live(now)
                && (tenant.status.is_at_risk() || self.seat(tenant, false, now).is_none())
        });
        tenants
    }

    /// Charges every tenant, and returns those that cannot stay where they were.
    pub(super) fn count_anew(
        &mut self,
        old: &Self,
        past: &[Arc<Reservation>],
        now: Timestamp,
    ) -> Vec<Tenant> {
        let remembered = Interval::ALWAYS.since(now - self.settings().lookback());
        let forgotten = past.iter().filter(|ended| old.reservation(ended.id).is_none());
        let mut all: Vec<_> = old.reservations().chain(forgotten).collect();
        // Neighbours in time share what the cache holds of the timelines.
        all.sort_by_cached_key(|reservation| reservation.span.start);
        for reservation in &all {
            self.agenda.insert(Arc::clone(reservation), now);
            if self.agenda.get(reservation.id).is_some() {
                self.roll_to_horizon(reservation, now);
            }
            for tenant in self.tenants_of(reservation, remembered) {
                self.charge(&tenant.terms, &tenant.allocation, Timestamp::MIN, 1);
            }
        }
        // One reservation at a time, since the tenants of all series at once may be millions.
        all.sort_by_key(|reservation| (Reverse(reservation.terms.priority), reservation.id));
        let mut unseated = Vec::new();
        for reservation in all {
            let tenants = self.tenants_of(reservation, Interval::ALWAYS.since(now));
            unseated.extend(self.seat_where_they_were(tenants, now));
        }
        unseated
    }

    fn counts_like(&self, old: &Self, now: Timestamp) -> bool {
        let (new, was) = (self.settings(), old.settings());
        (new.target.delivers(), new.grace, new.horizon)
            == (was.target.delivers(), was.grace, was.horizon)
            && (&self.columns, self.free.has_nodes()) == (&old.columns, old.free.has_nodes())
            && self.quotas.has_accounts_of(&old.quotas)
            && old.rolling.next_key() >= now + was.horizon
    }

    /// Comes to what counting anew would, but unseats only those who may no longer fit. In a large
    /// plan, one node more or less then holds up bookings for far less time.
    fn copy_books(&mut self, old: &Self, now: Timestamp) -> Vec<Tenant> {
        (self.agenda, self.rolling) = (old.agenda.stirred_copy(), old.rolling.clone());
        self.quotas.copy_accounts(&old.quotas);
        self.free.copy_bookings(&self.capacity, &old.free, &old.capacity);
        let future = Interval::ALWAYS.since(now);
        let troubled = self.troubled(old, future);
        let is_hit = |placement: &Placement| {
            let stretch = troubled.get(&placement.node.as_ref());
            stretch.is_some_and(|stretch| stretch.overlaps(placement.interval()))
        };
        let may_be_hit = |one: &&Arc<Reservation>| {
            one.series.is_some() || one.status.is_at_risk() || one.allocation.iter().any(is_hit)
        };
        let suspects: Vec<_> = match troubled.is_empty() {
            true => old.agenda.at_risk().collect(),
            false => old.reservations().filter(may_be_hit).collect(),
        };
        let tenants = suspects.into_iter().flat_map(|one| self.tenants_of(one, future));
        let tenants: Vec<_> = tenants
            .filter(|one| one.status.is_at_risk() || one.allocation.iter().any(is_hit))
            .collect();
        for tenant in tenants.iter().filter(|one| !one.status.is_at_risk()) {
            self.occupy(&tenant.terms, &tenant.allocation, now, -1);
        }
        tenants
    }

    /// By node, or under `None` for a total: when what is placed there may not be able to stay.
    fn troubled<'a>(
        &self,
        old: &'a Self,
        future: Interval,
    ) -> HashMap<Option<&'a NodeName>, Interval> {
        let on_nodes = old.settings().nodes.iter().filter_map(|was| {
            let is_alike = |position: &usize| {
                let node = &self.settings().nodes[*position];
                (&node.rack, &node.labels) == (&was.rack, &was.labels)
            };
            let stretch = match self.free.position(&was.name).filter(is_alike) {
                Some(position) => self.free.nodes[position].overdrawn(future)?,
                None => future,
            };
            Some((Some(&was.name), stretch))
        });
        let on_total = self.free.total.overdrawn(future).filter(|_| !self.free.has_nodes());
        on_nodes.chain(on_total.map(|stretch| (None, stretch))).collect()
    }
}
