//! Carrying promises over to new settings.

use std::sync::Arc;

use super::{Plan, Repair, repair::Cause, tenant::Tenant};
use crate::model::{Groups, Interval, PlanVersion, Reservation, Timestamp};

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
        let remembered = Interval::ALWAYS.since(now - plan.settings().lookback());
        let forgotten = past.iter().filter(|old| self.reservation(old.id).is_none());
        let mut tenants = Vec::new();
        for reservation in self.reservations().chain(forgotten) {
            plan.agenda.insert(reservation.clone(), now);
            if plan.agenda.get(reservation.id).is_some() {
                plan.roll_to_horizon(reservation, now);
            }
            tenants.extend(plan.tenants_of(reservation, remembered));
        }
        tenants.sort_by_cached_key(Tenant::seniority);
        tenants.retain(|tenant| {
            plan.charge(&tenant.terms, &tenant.allocation, Timestamp::MIN, 1);
            tenant.is_live(now) && (tenant.at_risk || plan.seat(tenant, false, now).is_none())
        });
        plan.repair(tenants, Cause::Capacity, now);
        plan.serve_waitlist(now);
        let repairs = self.repairs.iter().cloned().chain(plan.take_repairs()).collect();
        (plan, repairs)
    }
}
