//! Carrying promises over to new settings, and mending those that lose their room.

use std::{cmp::Reverse, sync::Arc};

use super::{Plan, agent::Task, tidy};
use crate::model::{
    Allocation, Groups, Interval, Placement, PlanVersion, Reservation, ReservationEvent, Timestamp,
};

/// What became of a reservation whose room changed.
#[derive(Debug, Clone)]
pub struct Repair {
    pub event: ReservationEvent,
    pub reservation: Arc<Reservation>,
    /// It lost its time, not just its nodes.
    pub is_hit: bool,
}

/// Who gets room first. Of equals, one that can go elsewhere yields to one that cannot.
fn seniority(reservation: &Reservation, now: Timestamp) -> impl Ord + use<> {
    let Reservation { at_risk, terms, id, .. } = reservation;
    (*at_risk, Reverse(terms.priority), can_move(reservation, now), *id)
}

fn can_move(reservation: &Reservation, now: Timestamp) -> bool {
    reservation.terms.movable && now < reservation.span.start
}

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
        let forgotten = past.iter().filter(|old| self.reservation(old.id).is_none());
        let (mut live, ended): (Vec<_>, Vec<_>) =
            self.reservations().chain(forgotten).partition(|reservation| reservation.is_live(now));
        ended.into_iter().for_each(|reservation| plan.load(reservation.clone(), now));
        live.sort_by_cached_key(|reservation| seniority(reservation, now));
        live.retain(|reservation| {
            plan.charge(reservation, Interval::ALWAYS, 1);
            plan.agenda.insert(Arc::clone(reservation), now);
            reservation.at_risk || plan.seat(reservation, false, now).is_none()
        });
        let repairs =
            live.into_iter().filter_map(|displaced| plan.repair(displaced, now)).collect();
        (plan, repairs)
    }

    /// Gives room that has become free to reservations that are at risk.
    pub fn restore(&mut self, now: Timestamp) -> Vec<Repair> {
        let mut waiting: Vec<_> =
            self.agenda.at_risk().filter(|r| r.is_live(now)).cloned().collect();
        waiting.sort_by_cached_key(|reservation| seniority(reservation, now));
        waiting.iter().filter_map(|reservation| self.repair(reservation, now)).collect()
    }

    /// Finds room for a reservation that holds none: at its own time, or else in its window.
    fn repair(&mut self, old: &Reservation, now: Timestamp) -> Option<Repair> {
        use ReservationEvent::{AtRisk, Moved, Restored};

        let (allocation, is_hit) = match self.seat(old, true, now) {
            Some(allocation) => (Some(allocation), false),
            None => (self.move_elsewhere(old, now), true),
        };
        let (event, reason) = match (&allocation, old.at_risk) {
            (None, true) => return None,
            (None, false) => (AtRisk, "the plan no longer has room for it"),
            (Some(_), true) => (Restored, "the plan has room for it again"),
            (Some(_), false) if is_hit => (Moved, "the plan no longer has room at its old time"),
            (Some(_), false) => (Moved, "the plan's nodes changed"),
        };
        let next = Reservation {
            at_risk: event == AtRisk,
            reason: Some(reason.into()),
            ..old.next_version(now)
        };
        let next = next.with_allocation(allocation.unwrap_or_else(|| old.allocation.clone()));
        Some(Repair { event, reservation: self.keep(next, now), is_hit: is_hit && !old.at_risk })
    }

    /// Takes room at the reservation's own times. Containers that run on a node cannot leave it.
    fn seat(
        &mut self,
        old: &Reservation,
        may_change_nodes: bool,
        now: Timestamp,
    ) -> Option<Allocation> {
        let has_nodes = self.free.has_nodes();
        let (past, live): (Vec<_>, Vec<_>) = old.allocation.iter().partition(|p| p.end <= now);
        let wanted = live.iter().map(|placement| {
            Some((self.task(&old.terms, placement.stage.into())?, self.position(placement)))
        });
        let wanted: Vec<(Task, _)> = wanted.collect::<Option<_>>()?;
        let mut agent = self.agent(&old.terms.owner, false, now);
        agent.accounts.clear();
        let mut starts = Vec::new();
        let seated = agent.attempt(|agent| {
            live.iter().zip(&wanted).all(|(placement, (task, node))| {
                let mut pin = |node| {
                    agent.pin(task, placement.interval().since(now), placement.containers, node)
                };
                let was_on_a_node = placement.node.is_some();
                let can_stay = if has_nodes { node.is_some() } else { !was_on_a_node };
                let may_leave =
                    may_change_nodes && (placement.start >= now || was_on_a_node != has_nodes);
                let seated = (can_stay && pin(*node)) || (may_leave && pin(None));
                starts.resize(agent.holds.len(), placement.start);
                seated
            })
        });
        let holds = seated.then_some(agent.holds)?;
        let live = holds
            .iter()
            .zip(starts)
            .map(|(hold, start)| Placement { start, ..self.placement(hold) });
        Some(tidy(past.into_iter().cloned().chain(live).collect()))
    }

    fn move_elsewhere(&mut self, old: &Reservation, now: Timestamp) -> Option<Allocation> {
        let window = self.window(&old.terms, Some(old), now).ok().filter(|_| can_move(old, now))?;
        let search = self.search(&old.terms, window).ok()?;
        self.charge(old, Interval::ALWAYS, -1);
        let holds = self.hold(&search, &old.terms, true, now);
        if holds.is_none() {
            self.charge(old, Interval::ALWAYS, 1);
        }
        Some(self.allocation(&holds?))
    }
}
