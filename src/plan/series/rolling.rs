//! Keeping series counted as far as the horizon, which moves on with the clock.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    model::{Duration, Interval, Reservation, ReservationId, Terms, Timestamp},
    plan::{Plan, repair::Cause, tenant::Tenant},
};

/// For each series, the key of its first occurrence that the timelines do not count yet.
#[derive(Debug, Clone, Default)]
pub struct Rolling {
    next: BTreeMap<ReservationId, Timestamp>,
    queue: BTreeSet<(Timestamp, ReservationId)>,
}

impl Rolling {
    /// The keys that are counted.
    pub fn keys(&self, id: ReservationId) -> Interval {
        Interval::ALWAYS.until(self.next.get(&id).copied().unwrap_or(Timestamp::MIN))
    }

    pub fn series(&self) -> impl ExactSizeIterator<Item = (ReservationId, Interval)> {
        self.next.iter().map(|(id, next)| (*id, Interval::ALWAYS.until(*next)))
    }

    #[inline]
    pub fn next_key(&self) -> Timestamp {
        self.queue.first().map_or(Timestamp::MAX, |(key, _)| *key)
    }

    pub fn set(&mut self, id: ReservationId, next: Timestamp) {
        self.remove(id);
        self.next.insert(id, next);
        self.queue.insert((next, id));
    }

    pub fn remove(&mut self, id: ReservationId) {
        if let Some(old) = self.next.remove(&id) {
            self.queue.remove(&(old, id));
        }
    }
}

impl Plan {
    /// The key up to which occurrences must be counted.
    pub(super) fn bound(&self, terms: &Terms, now: Timestamp) -> Timestamp {
        let moved = terms.moves().last().map(|(key, _)| key + Duration::TICK);
        (now + self.settings().horizon).max(moved.unwrap_or(Timestamp::MIN))
    }

    /// Notes that the caller counts a series as far as the horizon.
    pub(in crate::plan) fn roll_to_horizon(&mut self, reservation: &Reservation, now: Timestamp) {
        if let Some(series) = &reservation.series {
            let beyond = Interval::ALWAYS.since(self.bound(&reservation.terms, now));
            let next =
                series.schedule.keys(beyond).next().filter(|_| !reservation.status.is_cancelled());
            self.rolling.set(reservation.id, next.unwrap_or(Timestamp::MAX));
        }
    }

    /// The reservation itself, or those of its counted occurrences that lie in the interval.
    pub(in crate::plan) fn tenants_of(
        &self,
        reservation: &Arc<Reservation>,
        interval: Interval,
    ) -> Vec<Tenant> {
        if reservation.series.is_none() {
            let is_there = reservation.status.was_placed() && reservation.span.overlaps(interval);
            return is_there.then(|| Tenant::whole(reservation)).into_iter().collect();
        }
        let counted = reservation.occurrences_among(self.rolling.keys(reservation.id), interval);
        counted.map(|one| Tenant::of(reservation, one)).collect()
    }

    /// Counts the occurrences that the horizon has reached. Nothing but other series can be there.
    #[cold]
    pub(in crate::plan) fn roll(&mut self, now: Timestamp) {
        let remembered = Interval::ALWAYS.since(now - self.settings().lookback());
        let mut reached = Vec::new();
        while let Some(&(next, id)) = self.rolling.queue.first()
            && next < now + self.settings().horizon
        {
            let series = self.agenda.get(id).expect("a rolling series is on the agenda").clone();
            self.roll_to_horizon(&series, now);
            reached.push((self.rolling.keys(id).since(next), series));
        }
        // Seniors first, and one occurrence at a time: after a load these are all that there are.
        reached.sort_by_key(|(_, series)| (Reverse(series.terms.priority), series.id));
        let mut unseated = Vec::new();
        for (keys, series) in reached {
            for one in series.occurrences_among(keys, remembered) {
                let tenant = Tenant::of(&series, one);
                self.charge(&tenant.terms, &tenant.allocation, Timestamp::MIN, 1);
                if tenant.is_live(now)
                    && !tenant.status.is_at_risk()
                    && self.seat(&tenant, false, now).is_none()
                {
                    unseated.push(tenant);
                }
            }
        }
        self.repair(unseated, Cause::Clash, now);
    }
}
