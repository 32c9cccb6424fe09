//! Other nodes for a slot that has begun. Only work that runs ties it to a node.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Plan, counting::tidy, resident::Resident};
use crate::model::{
    Allocation, Duration, Interval, NodeName, Placement, Reservation, ReservationId, Timestamp,
};

/// By node, the reservations whose work runs there.
pub type Running = HashMap<NodeName, Vec<ReservationId>>;

impl Plan {
    /// Where work has left a slot that is at risk, the next [`Self::advance`] tries other nodes.
    pub fn note_running(&mut self, running: Option<Arc<Running>>, now: Timestamp) {
        let tied_before = self.ties_at_risk(now);
        self.running = running;
        if self.ties_at_risk(now) < tied_before {
            self.retries.no_later_than(now, now);
        }
    }

    /// How many placements that are at risk now have work that keeps them on their nodes.
    fn ties_at_risk(&self, now: Timestamp) -> usize {
        let ties = self.near().filter(|near| near.status.is_at_risk()).map(|near| {
            let lost = near.occurrences(Interval::starting(now, Duration::TICK));
            let placements = lost.filter(|one| one.at_risk).flat_map(|one| one.allocation);
            placements.filter(|placement| self.may_have_work(near.id, placement)).count()
        });
        ties.sum()
    }

    fn may_have_work(&self, id: ReservationId, placement: &Placement) -> bool {
        let (Some(running), Some(node)) = (&self.running, &placement.node) else { return true };
        running.get(node).is_some_and(|there| there.contains(&id))
    }

    /// The resident as if what has begun, but has no work, began now. That frees it from its nodes.
    pub(super) fn untied(&self, resident: &Resident, now: Timestamp) -> Resident {
        let is_under_way = |one: &Placement| one.is_running(now);
        if !resident.allocation.iter().any(is_under_way) {
            return resident.clone();
        }
        let has_work = |one: &Placement| is_under_way(one) && self.may_have_work(resident.id, one);
        let is_tied_to_rack = |stage: u16| {
            resident.terms.stages[usize::from(stage)].same_rack
                && resident.allocation.iter().any(|one| one.stage == stage && has_work(one))
        };
        let mut view = Reservation::clone(resident);
        for placement in &mut view.allocation {
            if is_under_way(placement) && !has_work(placement) && !is_tied_to_rack(placement.stage)
            {
                placement.start = now;
            }
        }
        Resident { view: view.into(), occurrence: resident.occurrence }
    }
}

impl Resident {
    /// Its allocation so far, and `new` from now on. What has been delivered stays where it was.
    pub(super) fn continued_as(&self, new: Allocation, now: Timestamp) -> Allocation {
        let rest = |allocation: &Allocation| {
            let coming = allocation.iter().filter(|one| one.end > now);
            tidy(coming.map(|one| Placement { start: one.start.max(now), ..one.clone() }).collect())
        };
        let new_rest = rest(&new);
        if new_rest == rest(&self.allocation) {
            return self.allocation.clone();
        }
        let past = self.allocation.iter().filter(|one| one.start < now).map(|one| {
            let mut delivered = one.clone();
            if one.end > now {
                delivered.end = now;
                delivered.resources = Some(one.size(&self.terms).clone().into());
            }
            delivered
        });
        tidy(past.chain(new_rest).collect())
    }
}
