//! Carrying the books over to new settings, and finding who cannot stay where they are.
//!
//! Everyone is first counted as they stand, even where that overdraws a node. Only those who are
//! there at such a time are then unseated, so the search for room follows the size of the change.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Plan, Reshaping, agenda::FIRST_RANK, census::Census, resident::Resident};
use crate::model::{Groups, Interval, NodeName, Placement, PlanVersion, Reservation, Timestamp};

/// By node, or under `None` for a total: when what is placed there may not be able to stay.
type Trouble<'a> = HashMap<Option<&'a NodeName>, Interval>;

impl Plan {
    /// Prepares this plan under other settings, and leaves it untouched. `past` has ended
    /// reservations that the new rules look back on.
    pub fn reshape(
        &self,
        version: PlanVersion,
        groups: &Groups,
        past: &[Arc<Reservation>],
        now: Timestamp,
    ) -> Reshaping {
        let mut next = Self::new(version, groups);
        if next.counts_like(self, now) {
            next.copy_books(self);
        } else {
            next.count_anew(self, past, now);
        }
        let unseated = next.unseat_the_troubled(self, now);
        Reshaping::new(self, next, unseated, now)
    }

    fn counts_like(&self, old: &Self, now: Timestamp) -> bool {
        self.columns == old.columns
            && self.agenda.is_kept_like(&old.agenda)
            && self.quotas.has_accounts_of(&old.quotas)
            && self.settings().horizon == old.settings().horizon
            && old.has_counted_until(now + self.settings().horizon)
    }

    fn has_counted_until(&self, instant: Timestamp) -> bool {
        self.rolling.next_key().is_none_or(|key| key >= instant)
    }

    fn copy_books(&mut self, old: &Self) {
        self.agenda = old.agenda.clone();
        self.rolling = old.rolling.clone();
        self.quotas.copy_accounts(&old.quotas);
        self.free.copy_bookings(&self.capacity, &old.free, &old.capacity);
    }

    fn count_anew(&mut self, old: &Self, past: &[Arc<Reservation>], now: Timestamp) {
        // What was live when the past was read, and is no longer there, has been cancelled since.
        let forgotten =
            past.iter().filter(|one| !one.is_live(now) && old.reservation(one.id).is_none());
        let remembered = self.remembered(now);
        let mut census = Census::default();
        for reservation in old.reservations().chain(forgotten) {
            if self.agenda.insert(reservation.clone(), now) {
                self.roll_to_horizon(reservation, now);
            }
            for one in self.counted(reservation, remembered) {
                census.add(self, &reservation.terms, &one.allocation, one.at_risk);
            }
        }
        census.enter_in(self);
    }

    /// Frees the room of all who may no longer fit. Returns them, and those who were at risk.
    fn unseat_the_troubled(&mut self, old: &Self, now: Timestamp) -> Vec<Resident> {
        let future = Interval::ALWAYS.since(now);
        let trouble = self.trouble(old, future);
        let is_all_troubled =
            self.free.has_nodes() != old.free.has_nodes() || !self.columns.includes(&old.columns);
        // Nobody has yet seen whether those fit that the horizon has just reached.
        let has_new_occurrences = !old.has_counted_until(now + self.settings().horizon);
        let is_hit = |placement: &Placement| {
            let stretch = trouble.get(&placement.node.as_ref());
            stretch.is_some_and(|stretch| stretch.overlaps(placement.interval()))
        };
        let is_troubled = |one: &Reservation| {
            is_all_troubled || one.status.is_at_risk() || one.allocation.iter().any(is_hit)
        };
        let is_new = |one: &Resident| {
            one.occurrence.is_some_and(|key| !old.rolling.keys(one.id).contains(key))
        };

        let suspects: Vec<_> = if trouble.is_empty() && !is_all_troubled && !has_new_occurrences {
            self.agenda.at_risk(FIRST_RANK).collect()
        } else {
            self.reservations().filter(|one| one.series.is_some() || is_troubled(one)).collect()
        };
        let residents = suspects.into_iter().flat_map(|one| self.residents_of(one, future));
        let unseated: Vec<_> = residents.filter(|one| is_troubled(one) || is_new(one)).collect();
        for resident in unseated.iter().filter(|one| !one.status.is_at_risk()) {
            self.free_room(&resident.terms, &resident.allocation, now);
        }
        unseated
    }

    fn trouble<'a>(&self, old: &'a Self, future: Interval) -> Trouble<'a> {
        let mut trouble = Trouble::default();
        for was in &old.settings().nodes {
            let is_alike = |position: &usize| {
                let node = &self.settings().nodes[*position];
                node.rack == was.rack && node.labels == was.labels
            };
            let stretch = match self.free.position(&was.name).filter(is_alike) {
                Some(position) => self.free.nodes[position].overdrawn(future),
                None => Some(future),
            };
            trouble.extend(stretch.map(|stretch| (Some(&was.name), stretch)));
        }
        if !self.free.has_nodes() {
            trouble.extend(self.free.total.overdrawn(future).map(|stretch| (None, stretch)));
        }
        trouble
    }
}
